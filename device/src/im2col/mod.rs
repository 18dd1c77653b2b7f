//! The im2col view of a batch of images, which turns a convolution into a matrix product.
//!
//! One [`Stencil`] describes the view. TMA's map and the threads' gather both follow from it.

mod digits;
mod gather;
mod halo;
mod pixels;
mod stencil;
mod tma;

pub use gather::{GatheredPatches, PatchWalk};
pub use halo::{Halo, HaloPiece, HaloPlan, HaloSums, HaloTile};
pub use pixels::{Images, TmaPixelsMut};
pub use stencil::{Patches, Slide, Stencil};
pub use tma::{PatchTile, TmaPatches};
