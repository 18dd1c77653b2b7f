//! The stock operations: each checks its arguments, chooses a kernel, and prepares its launches.
//!
//! An operation comes down to a `route` of one `job` or several. Each `variant` that takes a job gives
//! some `strategy`s, and those with the lowest `cost` become a `recipe`. With tensors and a workspace,
//! that makes a `plan`.

mod algorithm;
mod arrangement;
#[cfg(feature = "attention")]
mod attention;
mod bind;
#[cfg_attr(not(feature = "conv"), allow(dead_code, unreachable_pub))]
mod conv;
mod cost;
#[allow(unused, reason = "a build may have none of the families that use it")]
mod direct;
mod gemm;
#[cfg(feature = "grouped")]
mod grouped;
#[cfg(feature = "int4")]
mod int4;
mod job;
mod options;
mod plan;
mod problem;
#[cfg(feature = "fp8")]
mod quantize;
mod recipe;
mod route;
#[cfg(feature = "fp8")]
mod scaled;
mod strategy;
#[cfg(feature = "tune")]
mod tuning;
mod variant;
mod view;

pub use algorithm::Algorithm;
#[cfg(feature = "attention")]
pub use attention::{Attention, AttentionInput};
#[cfg(feature = "conv")]
pub use conv::{Conv, ConvInput, ConvPass};
#[cfg(feature = "gemm")]
pub use gemm::{Gemm, GemmInput, Structure, gemm};
#[cfg(feature = "grouped")]
pub use grouped::GroupedGemm;
#[cfg(feature = "int4")]
pub use int4::{Int4Format, Int4Gemm, Int4Input};
pub use plan::Plan;
#[cfg(feature = "fp8")]
pub use quantize::Quantize;
pub use recipe::Recipe;
#[cfg(feature = "fp8")]
pub use scaled::{Float8, ScaledGemm, Scaling, WideFloat};
pub use tilewright_kernels::gemm::Activation;
#[cfg(feature = "tune")]
pub use tuning::Tuning;
