//! Products with 4-bit weights, which are unpacked in registers on their way to the tensor cores.
//!
//! The kernels compute the transposed result, Wᵀ·Aᵀ. The weights are then the left operand, the only
//! one that `wgmma` takes from registers, and a batch of a few rows fills the instruction's short
//! side. So a tiling's M counts columns of the weights, and its N rows of the activations.
//!
//! On Hopper, [`Unpacking`] is a main loop for [`warpgroup_gemm`](crate::gemm::warpgroup_gemm).
//! [`multistage_int4_gemm`] takes the same weights, schedules and finishes on Ampere and later.

pub mod format;

mod hopper;
mod multistage;
mod parts;
mod unpack;
mod weights;

pub use hopper::{TmaWeights, Unpacking};
pub use multistage::{VectorWeights, multistage_int4_gemm};
pub use parts::FirstColumns;
pub use weights::{Depth, Int4Tiling, Weights, WeightsHost};
