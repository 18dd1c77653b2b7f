//! Loops that are unrolled by construction.
//!
//! One index into a register array that the compiler cannot fold moves the whole array to local
//! memory, so such loops do not rely on the optimiser's thresholds.

use core::marker::PhantomData;

/// A number known at compile time, which generic code can compute.
pub trait Count {
    /// The number.
    const COUNT: usize;
}

/// A static shape counts its elements.
impl<S: crate::StaticShape> Count for S {
    const COUNT: usize = S::SIZE;
}

/// The most steps that are unrolled: a thread has fewer registers than this.
const MOST_UNROLLED: usize = 256;

/// Calls `step` with each number below `C::COUNT`, as straight-line code in a kernel.
#[inline(always)]
pub fn unroll<C: Count>(mut step: impl FnMut(usize)) {
    macro_rules! sixteen {
        ($($row:literal)*) => {$(
            if const { C::COUNT > 16 * $row } {
                unroll_row::<C, $row>(&mut step);
            }
        )*};
    }
    if const { cfg!(target_arch = "nvptx64") && C::COUNT <= MOST_UNROLLED } {
        sixteen!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    } else {
        (0..C::COUNT).for_each(step);
    }
}

#[inline(always)]
fn unroll_row<C: Count, const ROW: usize>(step: &mut impl FnMut(usize)) {
    macro_rules! sixteen {
        ($($column:literal)*) => {$(
            if const { C::COUNT > 16 * ROW + $column } {
                step(16 * ROW + $column);
            }
        )*};
    }
    sixteen!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

/// The number of leaves in a shape.
pub(crate) struct LeafCount<S>(PhantomData<S>);

impl<S: crate::Shape> Count for LeafCount<S> {
    const COUNT: usize = S::LEAVES.count;
}
