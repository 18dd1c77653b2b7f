//! Matrix products: `mma.sync`, `wgmma` and plain multiply-adds, as atoms of one trait.

mod atom;
mod fma;
mod mma_sync;
mod registers;
mod wgmma;

pub use atom::{Mma, MmaOperand, MmaSums, MmaTile};
pub use fma::{FmaA, FmaB, FmaC, MultiplyAdd};
pub use mma_sync::{MmaElement, MmaSync, TensorCoreElement};
pub use wgmma::*;
