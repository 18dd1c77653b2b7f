//! Reductions over a block.

use core::marker::PhantomData;

use tilewright_layout::{Const, Element, Packed, unroll};

use crate::thread::{WARP_SIZE, block_dim_x, sync_threads, thread_idx_x};
use crate::{LdsTile, Shared, ThreadGroup, warp};

/// A place for each warp that a block can have.
type Partials<T> = LdsTile<T, Packed<Const<WARP_SIZE>>>;

/// The shared memory through which a block's threads combine values of `T`.
///
/// ```
/// use tilewright_device::prelude::*;
///
/// #[kernel(threads = 256)]
/// pub fn largest(values: Vector<f32>, mut result: VectorMut<f32>, #[shared] mut block: BlockReducer<f32>) {
///     let mine = values.get(thread_idx_x());
///     result.set(0, block.reduce(mine, f32::max));
/// }
/// ```
#[derive(Debug)]
pub struct BlockReducer<T> {
    address: u32,
    element: PhantomData<T>,
}

impl<T: Element> BlockReducer<T> {
    /// Combines the values of all the block's threads, and gives each the result.
    ///
    /// They must all call it together, and may call it again at once. `combine` should be
    /// associative and commutative. Its order is fixed, so a sum of floats is the same in every run.
    ///
    /// # Panics
    /// If the block is not made of whole warps.
    #[inline]
    #[track_caller]
    pub fn reduce(&mut self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let (warps, lane) = (
            block_dim_x().get() / WARP_SIZE,
            Const::<WARP_SIZE>::thread(),
        );
        // SAFETY: these are the bytes that it was placed in.
        let mut partials = unsafe { Partials::<T>::place(self.address) };

        let partial = warp::reduce_neighbours::<Const<5>, T>(value, &combine);
        if lane == 0 {
            partials.set(thread_idx_x() / WARP_SIZE, partial);
        }
        sync_threads();
        let mut total = partials.get(lane.min(warps - 1));
        sync_threads();

        // `combine` has no identity to pad with, so lanes past the last warp are left out.
        unroll::<Const<5>>(|bit| {
            let above = warp::shuffle_down(total, 1 << bit);
            if lane + (1 << bit) < warps {
                total = combine(total, above);
            }
        });
        warp::broadcast(total).get()
    }
}

// SAFETY: it reaches memory only as that tile.
unsafe impl<T: Element> Shared for BlockReducer<T> {
    const BYTES: usize = Partials::<T>::BYTES;
    const ALIGN: usize = Partials::<T>::ALIGN;

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self {
            address,
            element: PhantomData,
        }
    }
}
