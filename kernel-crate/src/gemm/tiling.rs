//! How a product is cut into the work of one block.

use core::marker::PhantomData;

use tilewright_device::TileGrid;
use tilewright_layout::{Const, StaticExtent, StaticShape};

/// The extents of a block's tile, and the depth of its pipeline.
pub trait Tiling {
    /// Rows of D.
    type M: StaticExtent;
    /// Columns of D.
    type N: StaticExtent;
    /// The depth of one step of the main loop.
    type K: StaticExtent;
    /// How many steps' operands fit in shared memory at once.
    type Stages: StaticExtent;
}

/// The [`Tiling`] of a shape (M, N, K), as in `Tiles<shape!(128, 256, 64), 4>`.
#[derive(Debug)]
pub struct Tiles<Shape, const STAGES: usize>(PhantomData<Shape>);

impl<M: StaticExtent, N: StaticExtent, K: StaticExtent, const STAGES: usize> Tiling
    for Tiles<(M, N, K), STAGES>
{
    type M = M;
    type N = N;
    type K = K;
    type Stages = Const<STAGES>;
}

/// The shape of a tile of A.
pub type TileA<T> = (<T as Tiling>::M, <T as Tiling>::K);
/// The shape of a tile of B.
pub type TileB<T> = (<T as Tiling>::N, <T as Tiling>::K);
/// The shape of a tile of D.
pub type TileD<T> = (<T as Tiling>::M, <T as Tiling>::N);

/// What [`Shares::new`](super::Shares::new) takes for `[m, n, k, matrices]` in tiles of `T`: the rows of
/// tiles, the columns of tiles, the steps along K and the matrices.
pub const fn tile_counts<T: Tiling>([m, n, k, matrices]: [usize; 4]) -> [usize; 4] {
    [
        m.div_ceil(T::M::SIZE),
        n.div_ceil(T::N::SIZE),
        k.div_ceil(T::K::SIZE),
        matrices,
    ]
}

/// The work of multiplying two operands, each product cut into `splits` along K.
#[inline]
pub(super) fn grid<T: Tiling>(
    a: &impl super::Operand,
    b: &impl super::Operand,
    splits: usize,
) -> TileGrid {
    TileGrid::of_product(a.extents(), b.extents(), <(T::M, T::N, T::K)>::VALUE).split(splits)
}
