//! A compile-time layout tensor DSL for GPU kernels, testable with no GPU.
//!
//! This package has the stock operations, and gathers what a host program needs:
//!
//! | For | See |
//! |---|---|
//! | Products and convolutions | [`Gemm`], [`Conv`], [`Plan`], [`Recipe`] |
//! | 8-bit floats, and groups of rows | [`ScaledGemm`], [`Quantize`], [`GroupedGemm`] |
//! | Attention | [`Attention`] |
//! | Products with 4-bit weights | [`Int4Gemm`], [`Int4Format`] |
//! | Transposes and changes of type | [`convert`], [`converted`] |
//! | Matrices that multiply with `*` | [`matrix`] |
//! | A GPU or the emulator | [`Device`], [`Stream`], [`Sequence`] |
//! | Timing kernels on a GPU | [`host::Stopwatch`] |
//! | Memory | [`DeviceTensor`], [`HostTensor`], and the rest of [`host`] |
//! | Calling your function from Python | `export!` and `ffi`, with the feature `ffi` |
//! | Registers, spills, loops and bank conflicts of any kernel | `report`, with the feature of that name |
//! | Shapes, layouts and their algebra | [`layout`] |
//!
//! Kernels are written in a crate of their own, with `tilewright-device` and `tilewright-layout`.

#[cfg(feature = "ffi")]
pub mod ffi;
#[cfg(any(feature = "ffi", feature = "operations"))]
mod footprint;
pub mod matrix;
#[cfg(feature = "report")]
pub mod report;

#[cfg(feature = "convert")]
mod convert;
#[cfg(feature = "operations")]
mod error;
#[cfg(feature = "operations")]
#[cfg_attr(not(feature = "gemm"), allow(dead_code, unreachable_pub))]
mod ops;

#[cfg(feature = "convert")]
pub use convert::{convert, converted};
#[cfg(feature = "operations")]
pub use error::{Error, Result};
#[cfg(feature = "operations")]
pub use ops::*;
pub use tilewright_host as host;
pub use tilewright_host::{
    Complex32, Complex64, Device, DeviceTensor, HostTensor, Sequence, Stream, bf16, e4m3, e5m2, f16,
};
pub use tilewright_layout as layout;
pub use tilewright_layout::launch::{Arch, Ptx};

/// The PTX of the stock kernels that this build's features include. Their names may change.
#[cfg(feature = "convert")]
pub static KERNELS: &[Ptx] = tilewright_layout::include_ptx!();

#[cfg(all(doctest, feature = "gemm"))]
#[doc = include_str!("../docs/operations.md")]
struct OperationsPage;

#[cfg(all(doctest, feature = "attention"))]
#[doc = include_str!("../docs/attention.md")]
struct AttentionPage;

#[cfg(all(doctest, feature = "ffi"))]
#[doc = include_str!("../docs/python.md")]
struct PythonPage;

#[cfg(all(doctest, feature = "fp8"))]
#[doc = include_str!("../docs/fp8.md")]
struct Fp8Page;

#[cfg(all(doctest, feature = "grouped"))]
#[doc = include_str!("../docs/grouped.md")]
struct GroupedPage;

#[cfg(all(doctest, feature = "conv"))]
#[doc = include_str!("../docs/convolution.md")]
struct ConvolutionPage;

#[cfg(all(doctest, feature = "int4"))]
#[doc = include_str!("../docs/int4.md")]
struct Int4Page;

#[cfg(all(doctest, feature = "convert", feature = "gemm"))]
#[doc = include_str!("../docs/host.md")]
struct HostManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/performance.md")]
struct PerformancePage;

#[cfg(all(doctest, feature = "report"))]
#[doc = include_str!("../docs/report.md")]
struct ReportPage;
