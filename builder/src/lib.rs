//! Compiles Rust kernels to PTX from a build script.
//!
//! ```no_run
//! // build.rs
//! tilewright_builder::Build::new("kernel-crate").compile();
//! ```
//!
//! The package then has its kernels from `tilewright_layout::include_ptx!()`.
//!
//! | Variable | Effect |
//! |---|---|
//! | `TILEWRIGHT_CACHE_DIR` | Where `core` for the GPU is kept, in place of the user's cache folder |
//! | `TILEWRIGHT_CLIPPY` | If set, clippy also runs on the device target, with warnings denied |

#[cfg(feature = "compile")]
mod build;
#[cfg(feature = "compile")]
mod cache;
#[cfg(feature = "compile")]
mod cargo;
mod export;
#[cfg(feature = "compile")]
mod halves;
#[cfg(feature = "compile")]
mod inputs;
#[cfg(feature = "compile")]
mod output;
#[cfg(feature = "compile")]
mod parallel;
#[cfg(feature = "compile")]
mod ptx;
#[cfg(feature = "compile")]
mod rustc;
#[cfg(feature = "compile")]
mod shim;
#[cfg(feature = "compile")]
mod sources;
#[cfg(feature = "compile")]
mod sysroot;
#[cfg(feature = "compile")]
mod unit;

#[cfg(feature = "compile")]
pub use build::Build;
pub use export::export_sources;
