//! A product in flight that is named by the type of its operands.

use core::marker::PhantomData;
use core::ops::Deref;

use tilewright_layout::{
    Const, Count, Descriptor, Invariant, Static, StaticExtent, StaticLayout, Tensor,
};

use super::{InFlight, WgmmaElement, WgmmaSums, WgmmaWidth};
use crate::{Fragment, LdsStorage, WarpgroupTile};

/// The number of warpgroups that share a tile of `Rows` rows, 64 to each.
#[derive(Debug)]
pub struct Warpgroups<Rows>(Invariant<Rows>);

impl<Rows: StaticExtent> Count for Warpgroups<Rows> {
    const COUNT: usize = {
        assert!(
            Rows::SIZE > 0 && Rows::SIZE.is_multiple_of(64),
            "a tile for wgmma needs a multiple of 64 rows"
        );
        Rows::SIZE / 64
    };
}

/// An [`InFlight`] that starts from zero, and whose operands are elements `T` in shared memory.
#[must_use = "only `finish` gives the sums"]
pub struct WarpgroupProduct<T, N: WgmmaWidth, Buffers> {
    /// The bits of the sums, which for every `T` have four bytes.
    bits: InFlight<u32, N, Buffers>,
    element: Invariant<T>,
}

impl<T: WgmmaElement, N: WgmmaWidth, Buffers: Deref> WarpgroupProduct<T, N, Buffers> {
    /// An empty sum.
    #[inline]
    pub fn new() -> Self {
        Self {
            bits: InFlight::new(None),
            element: PhantomData,
        }
    }

    /// As [`InFlight::add`].
    #[inline]
    pub fn add(
        &mut self,
        buffers: Buffers,
        multiply: impl FnOnce(&mut WgmmaBatch<T, N>, &Buffers::Target),
    ) {
        self.bits.add(buffers, |bits, buffers| {
            let mut batch = WgmmaBatch(bits.retyped());
            multiply(&mut batch, buffers);
            *bits = batch.0.retyped();
        });
    }

    /// As [`InFlight::finish`].
    #[inline]
    pub fn finish(self) -> Fragment<T::Accumulator, WarpgroupTile<N>> {
        self.bits.finish().map(bytemuck::cast)
    }
}

impl<T: WgmmaElement, N: WgmmaWidth, Buffers: Deref> Default for WarpgroupProduct<T, N, Buffers> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

/// Where [`WarpgroupProduct::add`] takes products.
pub struct WgmmaBatch<T, N: WgmmaWidth>(WgmmaSums<T, N>);

impl<T: WgmmaElement, N: WgmmaWidth> WgmmaBatch<T, N> {
    /// Adds `a·bᵀ`, for `a` of shape (64, K) and `b` of shape (N, K) in shared memory.
    #[inline]
    pub fn gemm<K, LayoutA, LayoutB>(
        &mut self,
        a: &Tensor<
            impl LdsStorage<Element = T>,
            impl Descriptor<Shape = (Const<64>, K), Root = Static<LayoutA>>,
        >,
        b: &Tensor<
            impl LdsStorage<Element = T>,
            impl Descriptor<Shape = (N, K), Root = Static<LayoutB>>,
        >,
    ) where
        K: StaticExtent,
        LayoutA: StaticLayout,
        LayoutB: StaticLayout,
    {
        let mut sums = self.0.retyped();
        sums.gemm(a, b);
        self.0 = sums.retyped();
    }
}
