//! A product in flight, which owns its accumulators and holds its operands until they are read.

use core::marker::PhantomData;
use core::ops::Deref;

use tilewright_layout::{
    Const, Count, Descriptor, Static, StaticExtent, StaticLayout, Tensor, VgprTensor, unroll,
};

use super::descriptor::{Operand, STEP_BYTES};
use super::instruction::{Operands, WgmmaElement, WgmmaWidth};
use crate::{Distribution, Fragment, LdsStorage, WarpgroupTile, collective_ptx, ptx};

/// The number of warpgroups that share a tile of `Rows` rows, 64 to each.
#[derive(Debug)]
pub struct Warpgroups<Rows>(PhantomData<Rows>);

impl<Rows: StaticExtent> Count for Warpgroups<Rows> {
    const COUNT: usize = {
        assert!(
            Rows::SIZE > 0 && Rows::SIZE.is_multiple_of(64),
            "a tile for wgmma needs a multiple of 64 rows"
        );
        Rows::SIZE / 64
    };
}

type Sums<T, N> =
    VgprTensor<<T as WgmmaElement>::Accumulator, <WarpgroupTile<N> as Distribution>::Values>;

/// A 64 × `N` sum of products that a warpgroup's tensor cores are working on.
///
/// The sums cannot be read until [`finish`](Self::finish), and the `Buffers` that the operands lie
/// in, such as a pipeline's [`Stage`](crate::Stage), are held until the hardware is done with them.
/// All the warpgroup's threads must call each method together.
#[must_use = "only `finish` waits for the tensor cores"]
pub struct WarpgroupProduct<T: WgmmaElement, N: WgmmaWidth, Buffers> {
    batch: WgmmaBatch<T, N>,
    in_use: Option<Buffers>,
}

impl<T: WgmmaElement, N: WgmmaWidth, Buffers: Deref> WarpgroupProduct<T, N, Buffers> {
    /// An empty sum.
    #[inline]
    pub fn new() -> Self {
        // The first instruction overwrites the sums, so zeroing them would be wasted.
        let sums = Sums::<T, N>::from_fn(|_| {
            let anything: u32;
            // SAFETY: any bits are a sum.
            unsafe { ptx!("/* {} */", out(reg32) anything, options(nomem)) };
            bytemuck::cast(anything)
        });
        Self {
            batch: WgmmaBatch {
                sums,
                is_started: false,
                element: PhantomData,
            },
            in_use: None,
        }
    }

    /// Has `multiply` start products of tiles in `buffers`.
    ///
    /// It returns when the previous call's products are done, and drops their buffers, so the
    /// tensor cores always have work queued.
    #[inline]
    pub fn add(
        &mut self,
        buffers: Buffers,
        multiply: impl FnOnce(&mut WgmmaBatch<T, N>, &Buffers::Target),
    ) {
        // SAFETY: these only order and count the instructions between them.
        unsafe {
            collective_ptx!("wgmma.fence.sync.aligned;");
            multiply(&mut self.batch, &buffers);
            collective_ptx!("wgmma.commit_group.sync.aligned;");
            collective_ptx!("wgmma.wait_group.sync.aligned 1;");
        }
        self.in_use = Some(buffers);
    }

    /// Waits for every product, drops the last buffers, and gives the sums.
    #[inline]
    pub fn finish(self) -> Fragment<T::Accumulator, WarpgroupTile<N>> {
        // SAFETY: a wait changes no memory.
        unsafe { collective_ptx!("wgmma.wait_group.sync.aligned 0;") };
        // The compiler thinks that the sums were ready at once. This keeps their uses below the wait.
        let mut sums = self.batch.sums.map(|sum| {
            let mut sum: u32 = bytemuck::cast(sum);
            // SAFETY: it is only a comment.
            unsafe { ptx!("/* {} */", inout(reg32) sum) };
            bytemuck::cast(sum)
        });
        drop(self.in_use);
        if !self.batch.is_started {
            core::hint::cold_path();
            // Written out, so that it stays a branch rather than a select for each sum.
            sums = Sums::<T, N>::from_fn(|_| {
                let zero: u32;
                // SAFETY: it touches only its operand.
                unsafe { ptx!("mov.b32 {}, 0;", out(reg32) zero, options(nomem)) };
                bytemuck::cast(zero)
            });
        }
        Fragment::new(sums)
    }
}

impl<T: WgmmaElement, N: WgmmaWidth, Buffers: Deref> Default for WarpgroupProduct<T, N, Buffers> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

/// Where [`WarpgroupProduct::add`] takes products.
pub struct WgmmaBatch<T: WgmmaElement, N: WgmmaWidth> {
    sums: Sums<T, N>,
    is_started: bool,
    element: PhantomData<T>,
}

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
        const {
            Operand::<T, LayoutA>::check(64, K::SIZE);
            Operand::<T, LayoutB>::check(N::SIZE, K::SIZE);
        }
        let (a, b) = (Operand::new(a), Operand::new(b));
        unroll::<Steps<T, K>>(|step| {
            let depth = step * STEP_BYTES / size_of::<T>();
            // SAFETY: the descriptors come from tiles of these shapes, and the product owns
            // the sums and holds the buffers until its wait.
            unsafe {
                N::multiply::<(T, LayoutA, LayoutB)>(
                    self.sums.as_mut_slice(),
                    a.descriptor(depth),
                    b.descriptor(depth),
                    self.is_started,
                );
            }
            self.is_started = true;
        });
    }
}

impl<T: WgmmaElement, A: StaticLayout, B: StaticLayout> Operands for (T, A, B) {
    type Element = T;
    const A_IS_TRANSPOSED: bool = Operand::<T, A>::IS_TRANSPOSED;
    const B_IS_TRANSPOSED: bool = Operand::<T, B>::IS_TRANSPOSED;
}

/// The number of instructions that cover `K` elements of `T`.
struct Steps<T, K>(PhantomData<(T, K)>);

impl<T, K: StaticExtent> Count for Steps<T, K> {
    const COUNT: usize = K::SIZE * size_of::<T>() / STEP_BYTES;
}
