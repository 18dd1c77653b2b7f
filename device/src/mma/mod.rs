//! Matrix products: `mma.sync`, `wgmma` and plain multiply-adds.

mod fma;
mod mma_sync;
mod wgmma;

pub use fma::{FmaA, FmaB, FmaC};
pub use mma_sync::MmaElement;
pub use wgmma::{WarpgroupProduct, Warpgroups, WgmmaBatch, WgmmaElement, WgmmaWidth};
