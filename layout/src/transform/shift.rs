//! Views at a signed offset, which may hang over either end of a mode.

use super::{Facts, Motion, Transform, axis};
use crate::launch::argument_by_fields;
use crate::position::MAX_EXTENT;
use crate::shape::gcd;
use crate::unroll::{LeafCount, unroll};
use crate::{Const, Extent, LayoutError, Position, Shape};

/// `Length` positions from a signed run-time start. Those outside the mode are invalid.
///
/// ```
/// use tilewright_layout::transform::Window;
/// use tilewright_layout::{Const, Layout, Tensor};
///
/// let signal = Tensor::new(&[1, 2, 3, 4][..], Layout::packed(4))?;
/// let taps = signal.slice(Window::new(-1, Const::<3>)).to_registers();
/// assert_eq!(taps.as_slice(), [0, 1, 2]);
/// # Ok::<(), tilewright_layout::LayoutError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Window<Length, Unit = Const<1>> {
    start: isize,
    length: Length,
    unit: Unit,
}

impl<Length: Extent> Window<Length> {
    /// The window `start..start + length`.
    #[inline]
    pub const fn new(start: isize, length: Length) -> Self {
        Self {
            start,
            length,
            unit: Const,
        }
    }
}

impl<Length: Extent, const UNIT: usize> Window<Length, Const<UNIT>> {
    /// The window that starts at `units * unit`, which keeps vectors of up to that width.
    #[inline]
    pub const fn aligned(units: isize, unit: Const<UNIT>, length: Length) -> Self {
        const { assert!(UNIT <= i32::MAX as usize, "a window's unit must fit an i32") };
        Self {
            start: units.saturating_mul(UNIT as isize),
            length,
            unit,
        }
    }
}

impl<E: Extent> Window<E, E> {
    /// The window on a tile. One too far away for a position lies just before the mode instead.
    #[inline]
    pub(super) fn of_tile(extent: E, index: usize) -> Self {
        let is_near = index <= (MAX_EXTENT - 1) / extent.get().max(1);
        let tiles = if is_near { index as isize } else { -1 };
        Self {
            start: tiles.wrapping_mul(extent.get() as isize),
            length: extent,
            unit: extent,
        }
    }
}

/// Whether a position can hold it. One that saturated cannot.
#[inline]
fn fits(offset: isize) -> bool {
    offset.unsigned_abs() < MAX_EXTENT
}

impl<Length: Extent, Unit: Extent, Lower: Shape> Transform<Lower> for Window<Length, Unit> {
    type Upper = Length;
    const FACTS: Facts<Self> = Facts::trusted(false)
        .moving_axis::<Lower>(Motion::Signed)
        .with_run(0, 0, gcd(Unit::FACTOR, Length::FACTOR));

    #[inline]
    fn upper(&self, lower: Lower) -> Result<Length, LayoutError> {
        axis(lower)?;
        fits(self.start)
            .then_some(self.length)
            .ok_or(LayoutError::Overflow)
    }

    #[inline]
    fn lower(&self, position: Position, lower: Lower) -> Lower::Point {
        lower.split(position + Position::new(self.start))
    }

    #[inline]
    fn is_valid(&self, position: Position, lower: Lower) -> bool {
        (position + Position::new(self.start)).is_within(lower.size())
    }

    fn longest_axis(&self, lower: Lower) -> usize {
        lower.size().max(self.start.unsigned_abs())
    }
}

/// Adds a signed offset to each leaf of the shape `S`: CK's multi-index offset.
///
/// The shape stays, and what is shifted outside it is invalid.
#[derive(Clone, Copy, Debug)]
pub struct Shift<S: Shape>(pub S::MultiIndex);

impl<S: Shape> Transform<S> for Shift<S> {
    type Upper = S;
    const FACTS: Facts<Self> = {
        let (mut facts, mut leaf) = (Facts::trusted(false).moving(Motion::Signed), 0);
        while leaf < S::LEAVES.count {
            facts = facts.with_run(leaf, leaf, 1);
            leaf += 1;
        }
        facts
    };

    #[inline]
    fn upper(&self, lower: S) -> Result<S, LayoutError> {
        let mut all_fit = true;
        unroll::<LeafCount<S>>(|leaf| all_fit &= fits(S::multi_index_leaf(self.0, leaf)));
        all_fit.then_some(lower).ok_or(LayoutError::Overflow)
    }

    #[inline]
    fn lower(&self, point: S::Point, _: S) -> S::Point {
        S::point(0, |leaf| {
            S::position(point, leaf) + Position::new(S::multi_index_leaf(self.0, leaf))
        })
    }

    #[inline]
    fn is_valid(&self, point: S::Point, lower: S) -> bool {
        lower.contains(self.lower(point, lower))
    }

    fn longest_axis(&self, _: S) -> usize {
        let offsets = (0..S::LEAVES.count).map(|leaf| S::multi_index_leaf(self.0, leaf));
        offsets.map(isize::unsigned_abs).max().unwrap_or(0)
    }
}

argument_by_fields!([Length, Unit] Window<Length, Unit> { start: isize, length: Length, unit: Unit });
argument_by_fields!([S: Shape] Shift<S> { 0: S::MultiIndex });
