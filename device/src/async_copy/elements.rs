//! Copies of single elements, for sources in which the types show no way to coalesce cheaply.

use core::marker::PhantomData;

use bytemuck::Zeroable;
use tilewright_layout::algebra::DynLayout;
use tilewright_layout::storage::{Storage, Store};
use tilewright_layout::{
    Count, Counted, Descriptor, Position, Root, Shape, StaticLayout, StaticShape, Tensor, unroll,
};

use super::{copy_async, is_asynchronous};
use crate::group::writer_among;
use crate::memory::load_element;
use crate::static_layout::{flat, pair};
use crate::{LdsStorage, ptx};

/// The most elements that a thread holds between its loads and its stores.
const MOST_IN_REGISTERS: usize = 64;

/// Which of these copies suits a source behind `D`, if any.
pub(super) struct Strategy<Threads, D>(PhantomData<(Threads, D)>);

impl<Threads: Count, D: Descriptor<Shape: StaticShape>> Strategy<Threads, D> {
    const IS_EVEN_MATRIX: bool = D::Shape::LEAVES.count() == 2
        && D::Shape::SIZE.is_multiple_of(Threads::COUNT)
        && D::Shape::SIZE <= MOST_IN_REGISTERS * Threads::COUNT;

    /// Only the strides' values tell which way is contiguous.
    pub(super) const FOLLOWS_STRIDES: bool = Self::IS_EVEN_MATRIX
        && !D::RUN.is_known()
        && D::AXES.is_linear()
        && D::AXES.starts_within_root()
        && D::AXES.ends_with_root()
        && D::AXES.root_leaf(0).is_some()
        && D::AXES.root_leaf(1).is_some()
        && Self::deals_whole_lines(0)
        && Self::deals_whole_lines(1);

    /// Each row has an address of its own, as in an im2col view. A thread that keeps to one row has
    /// one to remember, not dozens.
    pub(super) const KEEPS_TO_ROWS: bool = Self::IS_EVEN_MATRIX
        && D::RUN.width() == 1
        && !D::AXES.is_box()
        && Self::deals_whole_lines(0);

    const fn deals_whole_lines(mode: usize) -> bool {
        Threads::COUNT.is_multiple_of(D::Shape::LEAVES.factor(mode))
    }
}

/// The thread-value layout that deals a matrix's elements out one by one, mode `FIRST` fastest.
///
/// It counts the turns that this takes.
struct InTurns<Threads, D, const FIRST: usize>(PhantomData<(Threads, D)>);

impl<Threads: Count, D: Descriptor<Shape: StaticShape>, const FIRST: usize>
    InTurns<Threads, D, FIRST>
{
    const LINE: usize = D::Shape::LEAVES.factor(FIRST);
}

impl<Threads: Count, D: Descriptor<Shape: StaticShape>, const FIRST: usize> Count
    for InTurns<Threads, D, FIRST>
{
    const COUNT: usize = D::Shape::SIZE / Threads::COUNT;
}

impl<Threads: Count, D: Descriptor<Shape: StaticShape>, const FIRST: usize> StaticLayout
    for InTurns<Threads, D, FIRST>
{
    type Shape = (Counted<Threads>, Counted<Self>);
    const LAYOUT: DynLayout = if FIRST == 0 {
        flat([(Threads::COUNT, 1), (Self::COUNT, Threads::COUNT)])
    } else {
        let (rows, spacing) = (D::Shape::LEAVES.factor(0), Threads::COUNT / Self::LINE);
        pair(
            flat([(Self::LINE, rows), (spacing, 1)]),
            DynLayout::leaf(Self::COUNT, spacing),
        )
    };
}

/// Copies from the array at `address`, with neighbouring threads along the first mode.
#[inline]
pub(super) fn down<Threads: Count, S: Storage, D, U, E>(
    thread: usize,
    source: &Tensor<S, D>,
    address: u64,
    target: &mut Tensor<U, E>,
) where
    D: Descriptor<Shape: StaticShape>,
    U: LdsStorage + Store<Element = S::Element>,
    E: Descriptor<Shape = D::Shape>,
{
    let own = source.view().partition::<InTurns<Threads, D, 0>>(thread);
    let locate = |turn: usize| match own.locate(turn) {
        Some(offset) => (offset.address::<S::Element>(address), true),
        None => (0, false),
    };
    // SAFETY: a valid element lies inside its storage.
    unsafe { gather::<Threads, D, _, _, 0>(thread, locate, target) }
}

/// Copies a box of the array at `address`, with neighbouring threads along its shorter stride.
#[inline]
pub(super) fn along_shorter_stride<Threads: Count, S: Storage, D, U, E>(
    thread: usize,
    source: &Tensor<S, D>,
    address: u64,
    target: &mut Tensor<U, E>,
) where
    D: Descriptor<Shape: StaticShape>,
    U: LdsStorage + Store<Element = S::Element>,
    E: Descriptor<Shape = D::Shape>,
{
    let root = source.descriptor().root();
    let (origin, is_valid) = source
        .descriptor()
        .to_root(source.shape().split(Position::ZERO));
    let axis = |mode: usize| {
        let along = const { &D::AXES }.root_leaf(mode).unwrap_or(0);
        let start = RootShape::<D>::position(origin, along).get() as u32;
        let rest = (root.shape().leaf(along) as u32).wrapping_sub(start);
        Axis {
            length: if is_valid { rest } else { 0 },
            stride: root.leaf_step(along),
        }
    };
    let (down, across) = (axis(0), axis(1));
    let corner = root.locate(origin).address::<S::Element>(address);
    // SAFETY: the box starts inside its root or is wholly invalid, and the axes stop at the root's edges.
    unsafe {
        if across.stride == 1 || across.stride <= down.stride {
            walk::<Threads, D, _, _, 1>(thread, corner, across, down, target);
        } else {
            walk::<Threads, D, _, _, 0>(thread, corner, down, across, target);
        }
    }
}

type RootShape<D> = <<D as Descriptor>::Root as Descriptor>::Shape;

/// What a matrix has along one mode, from a tile's corner on.
#[derive(Clone, Copy)]
struct Axis {
    length: u32,
    stride: usize,
}

/// Has each thread keep to one place along `first`, and step a single pointer along `second`.
///
/// # Safety
/// From `corner`, every place within both axes' lengths must hold an element.
#[inline]
unsafe fn walk<Threads: Count, D, U, E, const FIRST: usize>(
    thread: usize,
    corner: u64,
    first: Axis,
    second: Axis,
    target: &mut Tensor<U, E>,
) where
    D: Descriptor<Shape: StaticShape>,
    U: LdsStorage + Store,
    E: Descriptor<Shape = D::Shape>,
{
    let (extent, bytes) = (InTurns::<Threads, D, FIRST>::LINE, size_of::<U::Element>());
    let (place, line, spacing) = (thread % extent, thread / extent, Threads::COUNT / extent);
    let room = if (place as u32) < first.length {
        second.length as i32 - line as i32
    } else {
        0
    };
    let offset = place * first.stride + line * second.stride;
    let mut next = corner.wrapping_add((offset * bytes) as u64);
    let mut stride_bytes = (spacing * second.stride * bytes) as u64;
    // Hoisted out of a main loop, the multiples of the stride would crowd out its sums.
    // SAFETY: it is only a comment.
    unsafe { ptx!("/* {} */", inout(reg64) stride_bytes, options(nomem)) };
    let locate = |turn: usize| {
        let address = next;
        next = next.wrapping_add(stride_bytes);
        (address, ((turn * spacing) as i32) < room)
    };
    // SAFETY: the valid places are within both lengths.
    unsafe { gather::<Threads, D, _, _, FIRST>(thread, locate, target) }
}

/// Fills this thread's share of `target`, from the address and the validity of each turn in order.
///
/// # Safety
/// Each valid address must hold an element.
#[inline]
unsafe fn gather<Threads: Count, D, U, E, const FIRST: usize>(
    thread: usize,
    mut locate: impl FnMut(usize) -> (u64, bool),
    target: &mut Tensor<U, E>,
) where
    D: Descriptor<Shape: StaticShape>,
    U: LdsStorage + Store,
    E: Descriptor<Shape = D::Shape>,
{
    let bytes = size_of::<U::Element>();
    let mut own = target
        .view_mut()
        .partition::<InTurns<Threads, D, FIRST>>(thread);
    if const {
        is_asynchronous(
            size_of::<U::Element>(),
            size_of::<U::Element>(),
            align_of::<U::Element>(),
        )
    } {
        return unroll::<InTurns<Threads, D, FIRST>>(|turn| {
            let (from, is_valid) = locate(turn);
            if let Some(to) = own.locate(turn) {
                // SAFETY: both elements are aligned to their size, and the caller vouches for one.
                unsafe { copy_async(own.storage().address_of(to), from, bytes, is_valid) }
            }
        });
    }
    // All the loads go first, so that their latencies overlap.
    let mut values = [U::Element::zeroed(); MOST_IN_REGISTERS];
    unroll::<InTurns<Threads, D, FIRST>>(|turn| {
        if let (from, true) = locate(turn) {
            // SAFETY: the caller vouches for it.
            values[turn] = unsafe { load_element(from) };
        }
    });
    unroll::<InTurns<Threads, D, FIRST>>(|turn| own.set(turn, values[turn]));
}

/// Writes zeros to this thread's share of `target`.
#[inline]
pub(super) fn clear<Threads: Count, U: Store, E: Descriptor>(target: &mut Tensor<U, E>) {
    for index in (writer_among(Threads::COUNT)..target.size()).step_by(Threads::COUNT) {
        target.set(index, Zeroable::zeroed());
    }
}
