//! How an operand gets from global memory into the pipeline.

use core::marker::PhantomData;

use tilewright_device::{
    Argument, AsyncCopies, Delivery, GlobalTensor, LdsTile, Major, MajorOf, Matrices, Panels,
    TmaBatch, TmaStorage, Work,
};
use tilewright_layout::transform::Tiler;
use tilewright_layout::{
    Const, Count, Descriptor, Element, Mode, StaticExtent, StaticLayout, StaticShape,
};

/// A batch of matrices of shape (M or N, K, matrices) that a product reads.
pub trait Operand: Argument {
    /// The type of its elements.
    type Element: Element;
    /// The mode that should be contiguous in shared memory, for its copies to be wide.
    type Major: Major;
    /// How many threads of a producer warpgroup it needs: 1 or 128.
    const PRODUCERS: usize = 128;
    /// How many blocks of a cluster load each of its tiles together.
    const SHARERS: usize = 1;

    /// Its shape.
    fn extents(&self) -> (usize, usize, usize);

    /// Does what can be done before the first tile is wanted, without touching its elements.
    #[inline]
    fn prepare(&self) {}
}

/// An operand that a pipeline's `Copies` can bring into shared tiles of layout `Staged`.
pub trait Loader<Staged: StaticLayout, Copies>: Operand {
    /// Starts loading a tile of one matrix. Whatever lies outside it must arrive as zero.
    fn load(
        &self,
        tile: (usize, usize),
        matrix: usize,
        staged: &mut LdsTile<Self::Element, Staged>,
        copies: &mut Copies,
    );

    /// Gives what loads the tile `first` and then each after it along K, whose step it is told.
    ///
    /// The main loops call this once for a tile of the result, so a loader can work out here what
    /// all its steps share.
    #[inline(always)]
    fn load_from(
        &self,
        first: (usize, usize),
        matrix: usize,
    ) -> impl FnMut(usize, &mut LdsTile<Self::Element, Staged>, &mut Copies) {
        move |step, staged, copies| self.load((first.0, step), matrix, staged, copies)
    }

    /// As [`load_from`](Self::load_from), for the tiles that `work` needs of a left operand.
    ///
    /// # Panics
    /// If the work is a group's, which takes a [`GroupLoader`](super::GroupLoader).
    #[inline(always)]
    fn load_rows(
        &self,
        work: &Work,
    ) -> impl FnMut(usize, &mut LdsTile<Self::Element, Staged>, &mut Copies) {
        assert!(work.group.is_none(), "groups of rows need `GroupLoader`");
        self.load_from((work.row, work.steps.start), work.batch)
    }
}

/// The producer threads that two operands need.
#[doc(hidden)]
#[derive(Debug)]
pub struct Producers<A, B>(PhantomData<(A, B)>);

impl<A: Operand, B: Operand> Count for Producers<A, B> {
    const COUNT: usize = if A::PRODUCERS > B::PRODUCERS {
        A::PRODUCERS
    } else {
        B::PRODUCERS
    };
}

/// The blocks that share an operand's tiles.
#[doc(hidden)]
#[derive(Debug)]
pub struct Sharers<O>(PhantomData<O>);

impl<O: Operand> Count for Sharers<O> {
    const COUNT: usize = O::SHARERS;
}

/// A batch of `T` that TMA loads in tiles of shape `Tile`, each for `Sharers` blocks at once.
///
/// `Major` is [`ByRows`](tilewright_device::ByRows) if K is its contiguous mode.
pub type TmaLoader<T, Tile, Major, Sharers = Const<1>> =
    TmaBatch<T, Panels<T, Tile, Major>, Sharers>;

impl<T: Element, Rows: StaticExtent, K: StaticExtent, M: Major, Sharers: Count> Operand
    for TmaLoader<T, (Rows, K), M, Sharers>
{
    type Element = T;
    type Major = M;
    const PRODUCERS: usize = 1;
    const SHARERS: usize = Sharers::COUNT;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        self.shape()
    }

    #[inline]
    fn prepare(&self) {
        if !self.is_empty() {
            self.storage().prefetch_map();
        }
    }
}

impl<
    T: Element,
    Rows: StaticExtent,
    K: StaticExtent,
    M: Major,
    Sharers: Count,
    Threads: Count,
    Cluster: Count,
> Loader<Panels<T, (Rows, K), M>, Delivery<Threads, Cluster>>
    for TmaLoader<T, (Rows, K), M, Sharers>
{
    #[inline]
    fn load(
        &self,
        tile: (usize, usize),
        matrix: usize,
        staged: &mut LdsTile<T, Panels<T, (Rows, K), M>>,
        delivery: &mut Delivery<Threads, Cluster>,
    ) {
        delivery.copy(&self.matrix(matrix).tile::<(Rows, K)>(tile), staged);
    }
}

/// A batch of `T` behind any descriptor of three modes, such as an im2col view.
///
/// It starts at a multiple of 16 bytes, and moves by `cp.async` in the widest vectors that `D` allows.
pub type VectorLoader<T, D> = GlobalTensor<T, D, 16>;

impl<T, D, Rows, K, Batch, const ALIGN: usize> Operand for GlobalTensor<T, D, ALIGN>
where
    T: Element,
    D: Descriptor<Shape = (Rows, K, Batch)> + for<'a> Argument<Host<'a> = D>,
    Rows: Mode,
    K: Mode,
    Batch: Mode,
{
    type Element = T;
    type Major = MajorOf<D>;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        let (rows, depth, batch) = self.shape();
        (rows.size(), depth.size(), batch.size())
    }
}

impl<T, D, Rows, K, Batch, const ALIGN: usize, Staged, TileRows, TileK, Copies>
    Loader<Staged, Copies> for GlobalTensor<T, D, ALIGN>
where
    T: Element,
    D: Descriptor<Shape = (Rows, K, Batch)> + for<'a> Argument<Host<'a> = D>,
    Rows: Mode,
    K: Mode,
    Batch: Mode,
    Staged: StaticLayout<Shape = (TileRows, TileK)>,
    TileRows: StaticExtent,
    TileK: StaticExtent,
    Copies: AsyncCopies,
{
    #[inline]
    fn load(
        &self,
        tile: (usize, usize),
        matrix: usize,
        staged: &mut LdsTile<T, Staged>,
        copies: &mut Copies,
    ) {
        // As one transform, it has one check in the main loop.
        let (rows, depth) = <(TileRows, TileK)>::VALUE.tile(tile);
        copies.copy(&self.transform((rows, depth, matrix)), staged);
    }
}
