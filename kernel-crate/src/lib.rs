//! The stock kernels of tilewright, and the parts that they are made of.
//!
//! They use only what any kernel crate can use, and any kernel crate can instantiate them with
//! parts of its own.
#![no_std]
#![forbid(unsafe_code)]

pub mod attention;
pub mod conv;
#[cfg(feature = "convert")]
#[doc(hidden)]
pub mod elementwise;
pub mod gemm;
pub mod int4;
#[cfg(feature = "fp8")]
#[doc(hidden)]
pub mod quantize;
#[cfg(any(
    feature = "attention",
    feature = "fp8",
    feature = "gemm",
    feature = "int4"
))]
#[doc(hidden)]
pub mod stock;
