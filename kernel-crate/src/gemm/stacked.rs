//! What a gated product needs: two matrices as one B, and a result narrower than the product.

use tilewright_device::{ByRows, Delivery, LdsTile, Matrices, Panels};
use tilewright_layout::{Const, Count, Element, StaticExtent};

use super::{Loader, Operand, Slab, Tiling, TmaLoader};

/// Two batches of one shape as a single operand, such as the gate and up weights of SwiGLU.
///
/// Each of its tiles is a tile of shape `Half` from the first, above the same tile of the second.
/// As B, it so puts the two products in the left and right
/// [`halves`](tilewright_device::Fragment::halves) of the accumulators. Both are contiguous along
/// K, and a step along K has 32, 64 or 128 bytes. The host passes a pair of tensors.
pub type Stacked<T, Half, Sharers = Const<1>> = (
    TmaLoader<T, Half, ByRows, Sharers>,
    TmaLoader<T, Half, ByRows, Sharers>,
);

impl<T: Element, Half: StaticExtent, K: StaticExtent, Sharers: Count> Operand
    for Stacked<T, (Half, K), Sharers>
{
    type Element = T;
    type Major = ByRows;
    const PRODUCERS: usize = 1;
    const SHARERS: usize = Sharers::COUNT;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        let (rows, depth, matrices) = self.0.shape();
        (2 * rows, depth, matrices)
    }

    #[inline]
    fn prepare(&self) {
        assert!(
            self.0.shape() == self.1.shape(),
            "stacked operands must have the same shape"
        );
        self.0.prepare();
        self.1.prepare();
    }
}

impl<T, Half, Rows, K, Sharers, Threads, Cluster>
    Loader<Panels<T, (Rows, K), ByRows>, Delivery<Threads, Cluster>>
    for Stacked<T, (Half, K), Sharers>
where
    T: Element,
    Half: StaticExtent,
    Rows: StaticExtent,
    K: StaticExtent,
    Sharers: Count,
    Threads: Count,
    Cluster: Count,
{
    #[inline]
    fn load(
        &self,
        tile: (usize, usize),
        matrix: usize,
        staged: &mut LdsTile<T, Panels<T, (Rows, K), ByRows>>,
        delivery: &mut Delivery<Threads, Cluster>,
    ) {
        let upper = self.0.matrix(matrix).tile::<(Half, K)>(tile);
        let lower = self.1.matrix(matrix).tile::<(Half, K)>(tile);
        delivery.copy(&(upper, lower), staged);
    }
}

impl<'a, T: Tiling> Slab<'a, T> {
    /// The same rows of the same tile, in a result whose tiles have the width of `Narrow`.
    ///
    /// A finish that reduces the number of columns passes this on to its store.
    #[inline]
    pub fn narrowed<Narrow: Tiling<M = T::M>>(&self) -> Slab<'a, Narrow> {
        Slab::new(self.work, self.warpgroup)
    }
}
