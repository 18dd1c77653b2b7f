//! The store for results whose rows come in groups.

use tilewright_device::{Argument, ConvertFrom, GlobalTensorMut, Matrices, Overlay, WgmmaWidth};
use tilewright_layout::transform::{Slice, Tiler};
use tilewright_layout::{Const, Element, StaticShape, StridedBatch};

use super::stores::store_blocks;
use super::{Finish, Slab, Sums, TmaStore};
use crate::gemm::{Either, Tiling};

type ByThreads<Out> = GlobalTensorMut<Out, StridedBatch>;
type StagingOf<F, T, Sum> = <F as Finish<T, Sum>>::Staging;

/// A result that TMA stores where it can, and threads where it would not stop at a group's end.
#[derive(Argument)]
#[argument(host = RaggedStoreHost)]
pub struct RaggedStore<Out: Element, Width: WgmmaWidth> {
    /// The result, or empty along every mode if TMA cannot take it.
    pub by_tma: TmaStore<Out, Width>,
    /// The same result.
    pub by_threads: ByThreads<Out>,
}

impl<T, Sum, Out, Width> Finish<T, Sum> for RaggedStore<Out, Width>
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Element,
    Out: ConvertFrom<Sum>,
    Width: WgmmaWidth,
{
    type Staging =
        Overlay<StagingOf<TmaStore<Out, Width>, T, Sum>, StagingOf<ByThreads<Out>, T, Sum>>;

    #[inline]
    fn prepare(&self) {
        Finish::<T, Sum>::prepare(&self.by_tma);
    }

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>, staging: &mut Self::Staging) {
        let (Overlay(queue, staged), (rows, _, plane)) = (staging, slab.block::<Width>(0));
        if rows.len() == 64 && rows.end <= self.by_tma.shape().0 {
            let rows = Slice::new(rows.start, Const::<64>);
            let tile = (rows, T::N::VALUE.tile(slab.work.column));
            let target = self.by_tma.matrix(plane).transform(tile); // (64, N)
            store_blocks(&sums, target, slab.warpgroup, queue);
        } else if !rows.is_empty() {
            queue.wait(slab.warpgroup);
            self.by_threads.finish(slab, sums, staged);
        }
    }
}

impl<T, Sum, Out, Width, Other> Finish<T, Sum> for Either<RaggedStore<Out, Width>, Other>
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Element,
    Out: ConvertFrom<Sum>,
    Width: WgmmaWidth,
    Other: Finish<T, Sum>,
{
    type Staging = Overlay<StagingOf<RaggedStore<Out, Width>, T, Sum>, Other::Staging>;

    #[inline]
    fn prepare(&self) {
        Finish::<T, Sum>::prepare(&self.first);
        self.second.prepare();
    }

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>, staging: &mut Self::Staging) {
        match self.first.by_threads.shape().2 {
            0 => self.second.finish(slab, sums, &mut staging.1),
            _ => self.first.finish(slab, sums, &mut staging.0),
        }
    }
}
