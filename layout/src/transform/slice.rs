//! Slices: parts of a mode that lie wholly inside it.

use core::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use super::{Facts, Motion, Transform, Window, axis, counts_along_the_mode};
use crate::launch::argument_by_fields;
use crate::shape::{for_each_rank, gcd};
use crate::{Const, Extent, LayoutError, Position, Shape, message};

/// `Length` positions from `Start`. A static length stays static, and vectors survive as far as
/// their width is known to divide both. [`range!`](crate::range) writes a wholly static one.
#[derive(Clone, Copy, Debug)]
pub struct Slice<Start, Length> {
    start: Start,
    length: Length,
}

impl<Start: Extent, Length: Extent> Slice<Start, Length> {
    /// The slice `start..start + length`.
    #[inline]
    pub const fn new(start: Start, length: Length) -> Self {
        Self { start, length }
    }
}

/// A [`Slice`](crate::transform::Slice) with static bounds, checked at compile time against a
/// static mode.
///
/// ```
/// use tilewright_layout::{VgprTensor, range, shape};
///
/// let tile = VgprTensor::<u32, shape!(4, 8)>::from_fn(|index| index as u32);
/// let part: VgprTensor<u32, shape!(2, 8)> = tile.slice((range!(1..3), ..)).to_registers();
/// assert_eq!(part.get((0, 1)), 5);
/// ```
#[macro_export]
macro_rules! range {
    ($start:tt..$end:tt) => {
        $crate::transform::Slice::new($crate::Const::<$start>, $crate::Const::<{ $end - $start }>)
    };
}

#[inline]
fn check_range(start: usize, end: usize, extent: usize) -> Result<(), LayoutError> {
    if start <= end && end <= extent {
        Ok(())
    } else {
        Err(LayoutError::SliceOutOfRange { start, end, extent })
    }
}

impl<Start: Extent, Length: Extent, Lower: Shape> Transform<Lower> for Slice<Start, Length> {
    type Upper = Length;
    const FACTS: Facts<Self> = {
        let least_start = if Start::IS_STATIC { Start::FACTOR } else { 0 };
        let least_end = least_start.saturating_add(Length::FACTOR);
        if Length::IS_STATIC && Lower::Size::IS_STATIC && least_end > Lower::Size::FACTOR {
            message!(
                "range {least_start}..{least_end} is out of range for a mode of extent {}",
                Lower::Size::FACTOR
            )
            .panic();
        }
        // A width of zero would say that an empty slice is the whole mode.
        let width = match gcd(Start::FACTOR, Length::FACTOR) {
            0 => 1,
            width => width,
        };
        Facts::trusted(true)
            .moving_axis::<Lower>(Motion::Forward)
            .with_run(0, 0, width)
    };

    #[inline]
    fn upper(&self, lower: Lower) -> Result<Length, LayoutError> {
        let start = self.start.get();
        check_range(start, start.saturating_add(self.length.get()), axis(lower)?)?;
        Ok(self.length)
    }

    #[inline]
    fn lower(&self, position: Position, lower: Lower) -> Lower::Point {
        lower.split(if Start::IS_STATIC {
            position + Position::step(Start::FACTOR)
        } else {
            position + self.start.get()
        })
    }

    counts_along_the_mode!();
}

/// One of Rust's ranges, as a transform. Its extent is known at run time only.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    start: usize,
    end: usize,
    /// It ends with the mode instead.
    is_open: bool,
}

impl Bounds {
    /// Reads a range.
    #[inline]
    pub fn new(range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let (end, is_open) = match range.end_bound() {
            Bound::Included(&last) => (last.saturating_add(1), false),
            Bound::Excluded(&end) => (end, false),
            Bound::Unbounded => (0, true),
        };
        Self {
            start,
            end,
            is_open,
        }
    }
}

impl<Lower: Shape> Transform<Lower> for Bounds {
    type Upper = usize;
    const FACTS: Facts<Self> = Facts::trusted(true)
        .moving_axis::<Lower>(Motion::Forward)
        .with_run(0, 0, 1);

    #[inline]
    fn upper(&self, lower: Lower) -> Result<usize, LayoutError> {
        let extent = axis(lower)?;
        let end = if self.is_open { extent } else { self.end };
        check_range(self.start, end, extent)?;
        Ok(end - self.start)
    }

    #[inline]
    fn lower(&self, position: Position, lower: Lower) -> Lower::Point {
        lower.split(position + self.start)
    }

    counts_along_the_mode!();
}

argument_by_fields!([Start, Length] Slice<Start, Length> { start: Start, length: Length });
argument_by_fields!([] Bounds { start: usize, end: usize, is_open: bool });

/// What [`Tensor::slice`](crate::Tensor::slice) takes: an index, a range, a [`Slice`], a
/// [`Window`], or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a slice",
    note = "a slice is a `usize`, `Const<N>`, a range of `usize`, `range!(a..b)`, a `Slice`, a `Window` or a tuple of them"
)]
pub trait Slicer {
    /// The same as a transform, which unlike Rust's ranges is `Copy`.
    type Transform: Copy;

    /// Converts it.
    fn into_transform(self) -> Self::Transform;
}

macro_rules! slicers {
    ($transform:ty, $convert:path: $([$($generics:tt)*] $slicer:ty),*) => {$(
        impl<$($generics)*> Slicer for $slicer {
            type Transform = $transform;

            #[inline]
            fn into_transform(self) -> $transform {
                $convert(self)
            }
        }
    )*};
}

slicers! {
    Self, core::convert::identity:
    [] usize, [] RangeFull, [const N: usize] Const<N>,
    [Start: Copy, Length: Copy] Slice<Start, Length>, [Length: Copy, Unit: Copy] Window<Length, Unit>
}

slicers! {
    Bounds, Bounds::new:
    [] Range<usize>, [] RangeFrom<usize>, [] RangeTo<usize>, [] RangeInclusive<usize>,
    [] RangeToInclusive<usize>
}

macro_rules! tuple_slicer {
    ($([$T:ident $_T:ident $slicer:ident $_slicer:ident])*) => {
        impl<$($T: Slicer),*> Slicer for ($($T,)*) {
            type Transform = ($($T::Transform,)*);

            #[inline]
            fn into_transform(self) -> Self::Transform {
                let ($($slicer,)*) = self;
                ($($slicer.into_transform(),)*)
            }
        }
    };
}

for_each_rank!(tuple_slicer);
