//! What a group of threads does together.

use core::iter::StepBy;
use core::marker::PhantomData;
use core::ops::Range;

use tilewright_layout::algebra::DynLayout;
use tilewright_layout::storage::{Load, Store};
use tilewright_layout::{
    Descriptor, Element, Position, Shape, SizeOf, Static, StaticLayout, StaticShape, Tensor,
    Threads,
};

use crate::thread::{WARP_SIZE, block_dim_x, thread_idx_x};

/// Threads that share work: a number, as `Const<256>`, or a layout, as `layout!((8, 32):(32, 1))`.
///
/// A group is a whole block, or each of the equal runs of threads that it divides into. So
/// `Const<32>` is this thread's warp.
///
/// ```
/// use tilewright_device::prelude::*;
///
/// type Threads = Const<128>;
///
/// #[kernel(threads = Threads::COUNT)]
/// pub fn duplicate(source: Matrix<f32>, target: MatrixMut<f32>) {
///     let source = source.tile::<shape!(16, 64)>(block_index());
///     Threads::copy(&source, &mut target.tile::<shape!(16, 64)>(block_index()));
/// }
/// ```
///
/// # Panics
/// Each function panics if the group does not divide the block, since some work would be left undone.
pub trait ThreadGroup: Threads + Sized {
    /// This thread's index in its group.
    #[inline]
    #[track_caller]
    fn thread() -> usize {
        if !block_dim_x().get().is_multiple_of(Self::COUNT) {
            does_not_divide(Self::COUNT, block_dim_x().get());
        }
        thread_idx_x() % Self::COUNT
    }

    /// This thread's (row, column), in a group that is a layout of two modes.
    #[inline]
    #[track_caller]
    fn coordinate() -> (usize, usize)
    where
        Self: StaticLayout,
    {
        coordinate_of::<Self>(Self::thread())
    }

    /// Copies a static tile, in the widest vectors that both tensors allow. Invalid elements read as
    /// zero, and are not written.
    ///
    /// Each thread moves its own part and waits for no other, so put a barrier before reading the
    /// target. [`Tensor::copy_with`] says which part is whose.
    #[inline]
    #[track_caller]
    fn copy<T: Element, Tile: StaticShape>(
        source: &Tensor<impl Load<Element = T>, impl Descriptor<Shape = Tile>>,
        target: &mut Tensor<impl Store<Element = T>, impl Descriptor<Shape = Tile>>,
    ) {
        source.copy_with::<Self>(Self::thread(), target);
    }

    /// This thread's share of a range of any length. Neighbouring threads take neighbouring indices.
    #[inline]
    #[track_caller]
    fn share_of(range: Range<usize>) -> StepBy<Range<usize>> {
        (range.start.saturating_add(Self::thread())..range.end).step_by(Self::COUNT)
    }
}

impl<T: Threads> ThreadGroup for T {}

/// Panics if the block has fewer than the `count` threads that read a tile together. Each reader may
/// be alone in using its share, so the last group need not be whole.
#[inline]
#[track_caller]
pub(crate) fn check_readers(count: usize) {
    if block_dim_x().get() < count {
        does_not_divide(count, block_dim_x().get());
    }
}

/// Panics if the block ends before this thread's group of `count` does, which would leave part of
/// their work undone.
#[inline]
#[track_caller]
pub(crate) fn check_writers(count: usize) {
    if block_dim_x().get() < (thread_idx_x() / count + 1) * count {
        does_not_divide(count, block_dim_x().get());
    }
}

/// This thread's index among `count` [readers](check_readers).
#[inline]
#[track_caller]
pub(crate) fn reader_among(count: usize) -> usize {
    check_readers(count);
    thread_idx_x() % count
}

/// This thread's index among `count` [writers](check_writers).
#[inline]
#[track_caller]
pub(crate) fn writer_among(count: usize) -> usize {
    check_writers(count);
    thread_idx_x() % count
}

/// Panics unless the block has exactly the `threads` that `needer` needs.
#[inline(always)]
#[track_caller]
pub(crate) fn check_block(needer: &'static str, threads: usize) {
    if block_dim_x().get() != threads {
        is_another_block(needer, threads, block_dim_x().get());
    }
}

/// This warp's (row, column), where the block's warps stand as the layout `Warps` says.
///
/// # Panics
/// If the block has another number of warps.
#[inline]
#[track_caller]
pub fn warp_coordinate<Warps: StaticLayout>() -> (usize, usize) {
    check_block("the warps of this layout", Warps::Shape::SIZE * WARP_SIZE);
    coordinate_of::<Warps>(thread_idx_x() / WARP_SIZE)
}

/// The 1-D index of each place of a layout of threads.
struct Inverse<L>(PhantomData<L>);

impl<L: StaticLayout> StaticLayout for Inverse<L> {
    type Shape = SizeOf<L::Shape>;
    const LAYOUT: DynLayout = {
        let inverse = L::LAYOUT.right_inverse();
        assert!(
            L::Shape::RANK == 2 && inverse.size() == L::Shape::SIZE && L::SWIZZLE.bits() == 0,
            "a coordinate needs an unswizzled layout of two modes that counts from 0 without gaps"
        );
        inverse
    };
}

#[inline]
fn coordinate_of<L: StaticLayout>(place: usize) -> (usize, usize) {
    let index = Static::<Inverse<L>>::locate_unswizzled(Position::ZERO + place).get() as u32;
    let rows = L::Shape::VALUE.mode_sizes()[0] as u32;
    ((index % rows) as usize, (index / rows) as usize)
}

#[cold]
#[inline(never)]
#[track_caller]
fn does_not_divide(group: usize, block: usize) -> ! {
    panic!("a group of {group} threads does not divide a block of {block}")
}

#[cold]
#[inline(never)]
#[track_caller]
fn is_another_block(needer: &str, threads: usize, block: usize) -> ! {
    panic!("{needer} need a block of {threads} threads, but this has {block}")
}
