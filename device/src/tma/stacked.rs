//! One shared tile that is filled from two tensors.

use tilewright_layout::{Count, Descriptor, Element, StaticExtent, Tensor};

use super::TmaStorage;
use crate::barrier::fence_if_touched;
use crate::{AsyncSource, ByRows, Delivery, LdsStorage, LdsTile, Panels, Shared};

type ByRowsOf<T, Rows, K> = Panels<T, (Rows, K), ByRows>;

/// Two TMA tiles fill the upper and the lower half of a shared tile, which one `wgmma` then reads.
#[diagnostic::do_not_recommend]
impl<T, S, D, Half, Rows, K, Threads, Cluster>
    AsyncSource<LdsTile<T, ByRowsOf<T, Rows, K>>, Delivery<Threads, Cluster>>
    for (Tensor<S, D>, Tensor<S, D>)
where
    T: Element,
    S: TmaStorage<Element = T, Staged = ByRowsOf<T, Half, K>>,
    D: Descriptor<Shape = (Half, K)>,
    Half: StaticExtent,
    Rows: StaticExtent,
    K: StaticExtent,
    Threads: Count,
    Cluster: Count,
{
    #[inline]
    fn start_copy(
        &self,
        target: &mut LdsTile<T, ByRowsOf<T, Rows, K>>,
        delivery: &mut Delivery<Threads, Cluster>,
    ) {
        const {
            assert!(
                2 * Half::SIZE == Rows::SIZE,
                "each of two stacked tiles must have half the rows of the shared tile"
            );
            assert!(
                matches!(K::SIZE * size_of::<T>(), 32 | 64 | 128),
                "the rows of stacked tiles must have 32, 64 or 128 bytes"
            );
        };
        fence_if_touched(target);
        let upper = target.storage().async_address();
        let lower = upper + LdsTile::<T, S::Staged>::BYTES as u32;
        // SAFETY: the target is one panel, so its halves are tiles that lie one after the other.
        // Each has a multiple of 8 rows, which is the period of the swizzle.
        let [mut upper, mut lower] =
            [upper, lower].map(|address| unsafe { LdsTile::<T, S::Staged>::place(address) });
        self.0.start_copy(&mut upper, delivery);
        self.1.start_copy(&mut lower, delivery);
    }
}
