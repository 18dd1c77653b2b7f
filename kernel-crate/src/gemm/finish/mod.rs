//! What becomes of a tile's sums in [`warpgroup_gemm`](super::warpgroup_gemm).
//!
//! A finish is a chain of steps on registers that ends in a store, written as nested pairs:
//! `(Scale<f32>, (MyStep, TmaStore<bf16, Const<64>>))`.

mod addend;
mod ragged;
mod reduced;
mod steps;
mod stores;

use core::marker::PhantomData;
use core::ops::Range;

pub use addend::Addend;
pub use ragged::{RaggedStore, RaggedStoreHost};
pub use reduced::{Arrivals, PartialSums, Reduced, ReducedHost, Room};
pub use steps::{
    AddBias, AddBiasHost, AddScaled, AddScaledHost, Scale, ScaleColumns, ScaleColumnsHost,
};
pub use stores::{PixelStore, ThroughShared, ThroughSharedHost, TmaStore};
use tilewright_device::{
    Argument, Fragment, Shared, Warpgroup, WarpgroupTile, Warpgroups, WgmmaWidth, Work,
};
use tilewright_layout::storage::Storage;
use tilewright_layout::transform::Tiler;
use tilewright_layout::{
    Const, Count, Descriptor, Element, Invariant, Mode, Tensor, TileOf, Transformed,
};

use super::{TileD, Tiling};

/// A warpgroup's 64 × N sums of a tile `T`.
pub type Sums<T, Sum> = Fragment<Sum, WarpgroupTile<<T as Tiling>::N>>;

/// The end of a GEMM with the tiling `T`, which takes each [`Slab`]'s sums in registers.
pub trait Finish<T: Tiling<N: WgmmaWidth>, Sum: Element>: Argument {
    /// The shared memory that each consumer warpgroup needs for it.
    type Staging: Shared;

    /// Whether it adds up the parts of a tile that is divided along K. If not, such a tile panics.
    const TAKES_PARTS: bool = false;

    /// Does what can be done before the first tile, without touching a tensor's elements.
    #[inline]
    fn prepare(&self) {}

    /// Takes the sums. All the warpgroup's threads call this together.
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>, staging: &mut Self::Staging);
}

/// A change to the sums on their way to a [`Finish`]. The pair `(step, finish)` is a finish again.
///
/// ```
/// use tilewright_device::{Argument, WgmmaWidth};
/// use tilewright_kernels::gemm::{Slab, Step, Sums, Tiling};
///
/// #[derive(Argument)]
/// pub struct Clamp {
///     pub limit: f32,
/// }
///
/// impl<T: Tiling<N: WgmmaWidth>> Step<T, f32> for Clamp {
///     fn apply(&mut self, _: &Slab<'_, T>, sums: Sums<T, f32>) -> Sums<T, f32> {
///         sums.map(|sum| sum.min(self.limit).max(-self.limit))
///     }
/// }
/// ```
pub trait Step<T: Tiling<N: WgmmaWidth>, Sum: Element>: Argument {
    /// Gives the changed sums. All the warpgroup's threads call this together.
    fn apply(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>) -> Sums<T, Sum>;
}

impl<T, Sum, First, Rest> Finish<T, Sum> for (First, Rest)
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Element,
    First: Step<T, Sum>,
    Rest: Finish<T, Sum>,
{
    type Staging = Rest::Staging;

    const TAKES_PARTS: bool = Rest::TAKES_PARTS;

    #[inline]
    fn prepare(&self) {
        self.1.prepare();
    }

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>, staging: &mut Self::Staging) {
        self.1.finish(slab, self.0.apply(slab, sums), staging);
    }
}

/// The 64 rows of a tile `T` that one warpgroup sums.
#[derive(Debug)]
pub struct Slab<'a, T> {
    /// The tile, and its steps along K.
    pub work: &'a Work,
    /// The threads that have it.
    pub warpgroup: Warpgroup,
    /// Which 64 rows of the tile it is.
    pub index: usize,
    tiling: Invariant<T>,
}

/// A [`Slab`]'s part of a `Tensor<S, D>`.
#[doc(hidden)]
pub type SlabOf<S, D, T> =
    TileOf<S, Transformed<D, <TileD<T> as Tiler>::Tile>, (Const<64>, <T as Tiling>::N)>;

impl<'a, T: Tiling> Slab<'a, T> {
    /// The slab that a warpgroup has where a team has one warpgroup for each.
    #[inline]
    pub fn new(work: &'a Work, warpgroup: Warpgroup) -> Self {
        Self {
            work,
            warpgroup,
            index: warpgroup.index() % Warpgroups::<T::M>::COUNT,
            tiling: PhantomData,
        }
    }

    /// Its 64 × N elements of a matrix of the result's shape, which are ragged at the edges.
    ///
    /// # Panics
    /// If the tile lies wholly outside the matrix, or is a group's: those go by [`block`](Self::block).
    #[inline]
    #[track_caller]
    pub fn of<S: Storage, D, Rows: Mode, Columns: Mode>(
        &self,
        matrix: Tensor<S, D>,
    ) -> SlabOf<S, D, T>
    where
        D: Descriptor<Shape = (Rows, Columns)>,
    {
        assert!(
            self.work.group.is_none(),
            "groups of rows need `RaggedStore`"
        );
        let tile = matrix.tile::<TileD<T>>((self.work.row, self.work.column)); // (M, N)
        tile.tile::<(Const<64>, T::N)>((self.index, 0))
    }

    /// How many blocks of `Width` columns cover it.
    #[inline]
    pub fn blocks<Width: Count>(&self) -> usize {
        T::N::COUNT.div_ceil(Width::COUNT)
    }

    /// The rows, the columns and the matrix of one of those, as a
    /// [`Window`](tilewright_device::Window) takes them. The rows end where their group does.
    #[inline]
    pub fn block<Width: Count>(&self, block: usize) -> (Range<usize>, Range<usize>, usize) {
        let (top, left) = (
            self.work.row * T::M::COUNT + self.index * 64,
            self.work.column * T::N::COUNT,
        );
        let columns = left + block * Width::COUNT..left + T::N::COUNT;
        let rows = match &self.work.group {
            Some(group) => group.start + top..group.end.min(group.start + top + 64),
            None => top..top + 64,
        };
        (rows, columns, self.work.plane)
    }
}
