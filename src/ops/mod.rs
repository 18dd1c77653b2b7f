//! The stock operations: each checks its arguments, chooses a kernel, and prepares its launches.
//!
//! An operation comes down to a `route` of one `job` or several. Each `variant` that takes a job gives
//! some `strategy`s, and those with the lowest `cost` become a `recipe`. With tensors and a workspace,
//! that makes a `plan`.

mod algorithm;
mod arrangement;
mod bind;
#[cfg_attr(not(feature = "conv"), allow(dead_code, unreachable_pub))]
mod conv;
mod cost;
#[allow(unused, reason = "a build may have none of the families that use it")]
mod direct;
mod gemm;
mod job;
mod options;
mod plan;
mod problem;
mod recipe;
mod route;
mod strategy;
#[cfg(feature = "tune")]
mod tuning;
mod variant;
mod view;

pub use algorithm::Algorithm;
#[cfg(feature = "conv")]
pub use conv::{Conv, ConvInput, ConvPass};
#[cfg(feature = "gemm")]
pub use gemm::{Gemm, GemmInput, Structure, gemm};
pub use plan::Plan;
pub use recipe::Recipe;
pub use tilewright_kernels::gemm::Activation;
#[cfg(feature = "tune")]
pub use tuning::Tuning;
