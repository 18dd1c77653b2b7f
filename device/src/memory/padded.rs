//! Layouts of shared tiles that avoid bank conflicts where [`Panels`] do not apply.

use tilewright_layout::algebra::{DynLayout, DynSwizzle};
use tilewright_layout::{Element, Invariant, StaticExtent, StaticLayout};

use super::{Major, Panels};
use crate::static_layout::{flat, pair, swizzle};

/// A tile whose lines are contiguous, with `gap` elements after each `group` of them.
const fn padded(
    extents: [usize; 2],
    contiguous_mode: usize,
    group: usize,
    gap: usize,
) -> DynLayout {
    let (length, lines) = (extents[contiguous_mode], extents[1 - contiguous_mode]);
    assert!(
        lines.is_multiple_of(group),
        "a padded tile needs whole groups of lines"
    );
    let along = DynLayout::leaf(length, 1);
    let across = flat([(group, length), (lines / group, group * length + gap)]);
    if contiguous_mode == 0 {
        pair(along, across)
    } else {
        pair(across, along)
    }
}

/// The layout of an operand of [`FmaC`](crate::FmaC) in shared memory.
///
/// A thread takes as many lines as a vector has elements, so a gap of one vector follows each such group.
#[derive(Debug)]
pub struct FmaOperandTile<T, Shape, M>(Invariant<(T, Shape, M)>);

impl<T, Rows: StaticExtent, K: StaticExtent, M: Major> StaticLayout
    for FmaOperandTile<T, (Rows, K), M>
{
    type Shape = (Rows, K);
    const LAYOUT: DynLayout = padded(
        [Rows::SIZE, K::SIZE],
        M::CONTIGUOUS_MODE,
        16 / size_of::<T>(),
        16 / size_of::<T>(),
    );
}

/// The layout of an operand of `mma.sync` in shared memory, of shape (M or N, K).
///
/// It is [`Panels`] wherever `ldmatrix` can read it. That instruction transposes only 16-bit
/// elements, so other types that are not contiguous along K are padded for plain loads instead.
/// Nor does it read `f64`, whose panels are swizzled in the 32 bytes that four lanes load.
#[derive(Debug)]
pub struct MmaOperandTile<T, Shape, M>(Invariant<(T, Shape, M)>);

impl<T, Shape, M: Major> MmaOperandTile<T, Shape, M> {
    const IS_PADDED: bool = M::CONTIGUOUS_MODE == 0 && size_of::<T>() != 2;
}

impl<T: Element, Rows: StaticExtent, K: StaticExtent, M: Major> StaticLayout
    for MmaOperandTile<T, (Rows, K), M>
{
    type Shape = (Rows, K);
    const LAYOUT: DynLayout = if Self::IS_PADDED {
        padded(
            [Rows::SIZE, K::SIZE],
            0,
            4_usize.div_ceil(size_of::<T>()),
            32 / size_of::<T>(),
        )
    } else {
        Panels::<T, (Rows, K), M>::LAYOUT
    };
    const SWIZZLE: DynSwizzle = if Self::IS_PADDED {
        DynSwizzle::IDENTITY
    } else if size_of::<T>() == 8 {
        swizzle(1 << (Panels::<T, (Rows, K), M>::SWIZZLE.bits() - 1), 4, 16)
    } else {
        Panels::<T, (Rows, K), M>::SWIZZLE
    };
}

/// The layout in which accumulators pass through shared memory, to be read back by rows.
///
/// Half a warp writes 32 bytes to each of four rows, and the swizzle puts those in different banks.
/// Sums of 8 bytes are written 64 bytes to each of two rows, one apart by the tensor cores and two
/// apart by multiply-adds. No swizzle serves both, so they are padded, and the swizzle is for
/// reading back 64 bytes a lane.
#[doc(hidden)]
#[derive(Debug)]
pub struct SumTile<T, Shape>(Invariant<(T, Shape)>);

impl<T, Rows: StaticExtent, Columns: StaticExtent> StaticLayout for SumTile<T, (Rows, Columns)> {
    type Shape = (Rows, Columns);
    const LAYOUT: DynLayout = if size_of::<T>() == 8 {
        let row = Columns::SIZE;
        let rows = flat([
            (2, row + 8),
            (2, 2 * row + 8),
            (Rows::SIZE / 4, 4 * row + 16),
        ]);
        pair(rows, DynLayout::leaf(row, 1))
    } else {
        flat([(Rows::SIZE, Columns::SIZE), (Columns::SIZE, 1)])
    };
    const SWIZZLE: DynSwizzle = if size_of::<T>() == 8 {
        swizzle(4, 2, 16)
    } else {
        swizzle(4, 32 / size_of::<T>(), Columns::SIZE)
    };
}
