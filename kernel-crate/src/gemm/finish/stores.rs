//! The ends of a finish, by which sums leave their registers.

use tilewright_device::thread::sync_warp;
use tilewright_device::{
    Argument, ByRows, ConvertFrom, Fragment, GlobalTensorMut, LdsTile, Matrices, Overlay, Panels,
    StoreQueue, SumTile, TmaBatchMut, TmaPixelsMut, TmaStorage, Warpgroup, WarpgroupTile,
    WgmmaWidth, Window, copy, for_each_rolled,
};
use tilewright_layout::storage::Storage;
use tilewright_layout::{
    Const, Coordinates, Descriptor, Element, RowMajor, StaticLayout, StridedBatch, Tensor,
};

use super::{Finish, Slab, Sums};
use crate::gemm::output::drain;
use crate::gemm::{Either, Output, Tiling};

/// A batch of `Out`, to which sums are rounded and stored by TMA, `Width` columns at a time.
///
/// The stores go on while the warpgroup starts its next tile. `Width` must divide the tile's, and
/// the result's rows (or columns, by `Major`) must be whole, aligned vectors of 16 bytes.
pub type TmaStore<Out, Width, Major = ByRows> =
    TmaBatchMut<Out, Panels<Out, (Const<64>, Width), Major>>;

impl<T, Sum, Out, L, Width> Finish<T, Sum> for TmaBatchMut<Out, L>
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Element,
    Out: ConvertFrom<Sum>,
    L: StaticLayout<Shape = (Const<64>, Width)>,
    Width: WgmmaWidth,
{
    type Staging = StoreQueue<Out, L>;

    #[inline]
    fn prepare(&self) {
        if self.shape().2 > 0 {
            self.storage().prefetch_map();
        }
    }

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>, queue: &mut Self::Staging) {
        let rows = slab.of(self.matrix(slab.work.plane)); // (64, N)
        store_blocks(&sums, rows, slab.warpgroup, queue);
    }
}

/// Rounds a warpgroup's sums, and stores them by TMA in blocks as wide as the queue's tiles.
#[inline(always)]
pub(super) fn store_blocks<Sum, S, N: WgmmaWidth, Width: WgmmaWidth>(
    sums: &Fragment<Sum, WarpgroupTile<N>>,
    mut rows: Tensor<S, impl Descriptor<Shape = (Const<64>, N)>>,
    warpgroup: Warpgroup,
    queue: &mut StoreQueue<S::Element, S::Staged>,
) where
    Sum: Element,
    S: TmaStorage<Element: ConvertFrom<Sum>, Staged: StaticLayout<Shape = (Const<64>, Width)>>,
{
    sums.for_each_columns::<Width>(|block, sums| {
        let target = rows.view_mut().tile::<(Const<64>, Width)>((0, block)); // (64, Width)
        queue.store(warpgroup, target, |staged| {
            copy(&sums.convert::<S::Element>(), staged)
        });
    });
    // If one thread's branch ran on into the loop over tiles, `ptxas` would take that to diverge.
    sync_warp();
}

/// As [`TmaStore`], to any view of some images, whose pixels are the rows of one result.
///
/// With a stride, the gradient of an image has a product for each such view.
pub type PixelStore<Out, Width> = TmaPixelsMut<Out, Panels<Out, (Const<64>, Width), ByRows>>;

impl<T, Sum, Out, Width> Finish<T, Sum> for PixelStore<Out, Width>
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Element,
    Out: ConvertFrom<Sum>,
    Width: WgmmaWidth,
{
    type Staging = StoreQueue<Out, Panels<Out, (Const<64>, Width), ByRows>>;

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>, queue: &mut Self::Staging) {
        sums.for_each_columns::<Width>(|block, sums| {
            let (rows, columns, _) = slab.block::<Width>(block);
            let corner = (rows.start, columns.start / Width::SIZE);
            self.store(queue, slab.warpgroup, corner, |staged| {
                copy(&sums.convert::<Out>(), staged)
            });
        });
        sync_warp();
    }
}

impl<T, Sum, Out, L, Other> Finish<T, Sum> for Either<TmaPixelsMut<Out, L>, Other>
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Element,
    Out: Element,
    L: StaticLayout,
    TmaPixelsMut<Out, L>: Finish<T, Sum>,
    Other: Finish<T, Sum>,
{
    type Staging = Overlay<<TmaPixelsMut<Out, L> as Finish<T, Sum>>::Staging, Other::Staging>;

    #[inline]
    fn prepare(&self) {
        self.second.prepare();
    }

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>, staging: &mut Self::Staging) {
        match self.first.is_empty() {
            true => self.second.finish(slab, sums, &mut staging.1),
            false => self.first.finish(slab, sums, &mut staging.0),
        }
    }
}

/// Any strides and alignment: neighbouring threads store neighbouring elements, each if it is inside.
impl<T, Sum, Out> Finish<T, Sum> for GlobalTensorMut<Out, StridedBatch>
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Element,
    Out: ConvertFrom<Sum>,
{
    /// The gap after each row puts neighbouring rows in different banks.
    type Staging = LdsTile<Out, RowMajor<Const<64>, Const<32>, Const<40>>>;

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, mut sums: Sums<T, Sum>, staged: &mut Self::Staging) {
        for_each_rolled(slab.blocks::<Const<32>>(), |block| {
            sums.with_columns::<Const<32>>(block, |sums| copy(&sums.convert::<Out>(), staged));
            slab.warpgroup.sync();
            Window::of_mut(self, slab.block::<Const<32>>(block))
                .store::<Const<128>, _, _, _>(staged);
            slab.warpgroup.sync();
        });
    }
}

/// What passes through shared memory at a time on its way to an [`Output`].
type Block = (Const<64>, Const<64>);

/// Makes any [`Output`] a finish: the sums pass through shared memory to be read by rows.
///
/// It is several times as slow as a chain of [steps](super::Step), which stay in registers.
#[derive(Argument)]
#[argument(host = ThroughSharedHost)]
pub struct ThroughShared<O: Argument> {
    /// What takes them.
    pub output: O,
}

impl<T: Tiling<N: WgmmaWidth>, Sum: Element, O: Output<Sum>> Finish<T, Sum> for ThroughShared<O> {
    type Staging = LdsTile<Sum, SumTile<Sum, Block>>;

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, mut sums: Sums<T, Sum>, staged: &mut Self::Staging) {
        let rows = slab.of(Coordinates::of_matrix(self.output.extents())); // (64, N)
        for_each_rolled(rows.tile_count::<Block>().1, |block| {
            sums.with_columns::<Const<64>>(block, |sums| copy(&*sums, staged));
            slab.warpgroup.sync();
            let places = rows.tile::<Block>((0, block));
            drain::<Const<128>, _, _, _>(staged, &places, slab.work.plane, &mut self.output);
            slab.warpgroup.sync();
        });
    }
}

impl<T, Sum, S, D, Other> Finish<T, Sum> for Either<Tensor<S, D>, Other>
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Element,
    S: Storage,
    D: Descriptor<Shape = (usize, usize, usize)>,
    Tensor<S, D>: Finish<T, Sum>,
    Other: Finish<T, Sum>,
{
    type Staging = Overlay<<Tensor<S, D> as Finish<T, Sum>>::Staging, Other::Staging>;

    #[inline]
    fn prepare(&self) {
        assert!(
            self.first.shape().2 == 0 || !self.first.is_empty(),
            "a result that is left out must have no matrices"
        );
        self.first.prepare();
        self.second.prepare();
    }

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>, staging: &mut Self::Staging) {
        // Testing every extent here would hold more registers than the widest tiles can spare.
        match self.first.shape().2 {
            0 => self.second.finish(slab, sums, &mut staging.1),
            _ => self.first.finish(slab, sums, &mut staging.0),
        }
    }
}
