//! Convolutions whose groups are too small for a tile of tensor cores.
//!
//! A block copies a box of the images, with the halo that its taps reach, for a run of neighbouring
//! groups. Every tap then reads shared memory. A thread sums eight neighbouring filters, whatever
//! groups they are in, so that it loads and stores whole vectors.

mod boxes;
mod counting;
mod operand;
mod piece;
mod plan;

use core::marker::PhantomData;

use counting::for_each_step;
pub use piece::{HaloPiece, HaloSums};
use plan::Geometry;
pub use plan::HaloPlan;
use tilewright_layout::launch::{Decoder, Encoder};
use tilewright_layout::{Element, Invariant};

use crate::thread::{block_dim_x, block_idx_x, grid_dim_x};
use crate::{Argument, ByRows, ConvertFrom, Major, Shared};

const THREADS: usize = 256;
/// Two blocks fit the 99 KB of a consumer card.
const SHARED_BYTES: usize = 48 << 10;
/// The filters that a thread sums.
const LANES: usize = 8;
/// The pixels that it sums them at.
const PIXELS: usize = 4;
/// Or the most columns, in a filter's gradient. Fives cover 9, 25 and 49 taps with little to spare.
const GRADIENT_ROWS: usize = 5;

/// Both operands of a convolution in small groups, of a type with two or four bytes.
///
/// With [`ByRows`] the result has a row for each pixel. With [`ByColumns`](crate::ByColumns) it has
/// one for each column of the [`Stencil`](crate::Stencil), and is the filter's gradient. The host
/// passes a [`HaloPlan`].
#[doc(hidden)]
#[derive(Debug)]
pub struct Halo<T, M = ByRows> {
    images: u64,
    other: u64,
    geometry: Geometry,
    types: Invariant<(T, M)>,
}

impl<T: Element, M: Major> Halo<T, M>
where
    f32: ConvertFrom<T>,
{
    /// Visits this block's share of the pieces, which the whole grid shares.
    ///
    /// # Panics
    /// Unless the block has [`HaloTile::THREADS`] threads.
    #[inline]
    #[track_caller]
    pub fn for_each_piece(&self, tile: &mut HaloTile, mut visit: impl FnMut(HaloPiece<'_, T, M>)) {
        assert!(
            block_dim_x().get() == THREADS,
            "a halo needs a block of 256 threads"
        );
        let pieces = block_idx_x().get() as u32..self.geometry.pieces;
        let mut resident = None;
        for_each_step(pieces, grid_dim_x().get() as u32, |number| {
            visit(HaloPiece::new(self, number, tile.address, &mut resident));
        });
    }
}

impl<T: Element, M: Major> Argument for Halo<T, M> {
    type Host<'a> = HaloPlan<'a, T, M>;
    const WORDS: usize = 2 + Geometry::WORDS;

    fn encode<E: Encoder>(plan: HaloPlan<'_, T, M>, encoder: &mut E) -> Result<(), E::Error> {
        encoder.address(plan.images.address())?;
        encoder.address(plan.other.address())?;
        Geometry::encode(plan.geometry(), encoder)
    }

    #[inline]
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
        Self {
            images: decoder.word(),
            other: decoder.word(),
            // SAFETY: `encode` wrote it next.
            geometry: unsafe { Geometry::decode(decoder) },
            types: PhantomData,
        }
    }
}

/// The shared memory that a block works on a [`Halo`] in.
#[doc(hidden)]
#[derive(Debug)]
pub struct HaloTile {
    address: u32,
}

impl HaloTile {
    /// The threads of that block.
    pub const THREADS: usize = THREADS;
}

// SAFETY: every plan fits these bytes, and a piece writes what it reads.
unsafe impl Shared for HaloTile {
    const BYTES: usize = SHARED_BYTES;
    const ALIGN: usize = 128;

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self { address }
    }
}
