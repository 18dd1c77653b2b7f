//! The stock operations: each checks its arguments, chooses a kernel, and prepares its launches.
//!
//! An operation comes down to a `job`. Each `variant` that takes it gives some `strategy`s, and the
//! one with the lowest `cost` becomes a `recipe`. With tensors and a workspace, that makes a `plan`.

mod algorithm;
mod arrangement;
mod bind;
#[cfg(feature = "conv")]
mod conv;
mod cost;
mod gemm;
mod job;
mod options;
mod plan;
mod recipe;
mod strategy;
#[cfg(feature = "tune")]
mod tuning;
mod variant;
mod view;

pub use algorithm::Algorithm;
#[cfg(feature = "conv")]
pub use conv::{Conv, ConvInput};
pub use gemm::{Gemm, GemmInput, Structure, gemm};
pub use plan::Plan;
pub use recipe::Recipe;
pub use tilewright_kernels::gemm::Activation;
#[cfg(feature = "tune")]
pub use tuning::Tuning;
