//! What names one element of a shape.

use super::sealed::Sealed;
use super::{Const, Extent, Shape, for_each_rank};
use crate::error::{fail, or_panic};
use crate::position::MAX_EXTENT;
use crate::{LayoutError, Position, message};

/// An element of the shape `S`: a 1-D index, or a tuple with a coordinate for each mode.
///
/// In `((2, 3), 4)`, `17`, `(5, 2)` and `((1, 2), 2)` are the same element.
///
/// It is sealed, because accesses trust the point that it gives.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a coordinate of shape `{S}`",
    label = "its rank or nesting differs from the shape's",
    note = "a coordinate is one `usize` or `Const<N>`, or a tuple with a coordinate for each mode"
)]
pub trait Coordinate<S: Shape>: Copy + Sealed {
    /// Its position along each leaf.
    ///
    /// # Errors
    /// If it lies outside the shape.
    fn locate(self, shape: S) -> Result<S::Point, LayoutError>;

    /// As `locate`, but it panics. In a kernel, a point that has shared a `Result` with an error is
    /// taken apart and put together again, at dozens of instructions for each access.
    #[doc(hidden)]
    #[inline]
    #[track_caller]
    fn point_in(self, shape: S) -> S::Point {
        or_panic(self.locate(shape))
    }
}

impl<S: Shape> Coordinate<S> for usize {
    #[inline]
    fn locate(self, shape: S) -> Result<S::Point, LayoutError> {
        if self >= shape.size() {
            Err(LayoutError::IndexOutOfRange {
                index: self,
                extent: shape.size(),
            })
        } else if self > MAX_EXTENT {
            Err(LayoutError::Overflow)
        } else {
            Ok(shape.split(Position::step(self)))
        }
    }

    #[inline]
    fn point_in(self, shape: S) -> S::Point {
        if self >= shape.size() || self > MAX_EXTENT {
            refuse(self, shape.size());
        }
        shape.split(Position::step(self))
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn refuse(index: usize, extent: usize) -> ! {
    fail(index.locate(extent).err().unwrap_or(LayoutError::Overflow))
}

impl<S: Shape, const N: usize> Coordinate<S> for Const<N> {
    #[inline]
    fn locate(self, shape: S) -> Result<S::Point, LayoutError> {
        const {
            if S::Size::IS_STATIC && N >= S::Size::FACTOR {
                message!(
                    "index {N} is out of range for a mode of extent {}",
                    S::Size::FACTOR
                )
                .panic();
            }
        }
        N.locate(shape)
    }
}

impl Coordinate<()> for () {
    #[inline]
    fn locate(self, (): ()) -> Result<(), LayoutError> {
        Ok(())
    }
}

macro_rules! tuple_coordinate {
    ($([$S:ident $C:ident $mode:ident $coordinate:ident])*) => {
        #[diagnostic::do_not_recommend]
        impl<$($S: Shape, $C: Coordinate<$S>),*> Coordinate<($($S,)*)> for ($($C,)*) {
            #[inline]
            fn locate(self, ($($mode,)*): ($($S,)*)) -> Result<($($S::Point,)*), LayoutError> {
                let ($($coordinate,)*) = self;
                Ok(($($coordinate.locate($mode)?,)*))
            }

            #[inline]
            fn point_in(self, ($($mode,)*): ($($S,)*)) -> ($($S::Point,)*) {
                let ($($coordinate,)*) = self;
                ($($coordinate.point_in($mode),)*)
            }
        }
    };
}

for_each_rank!(tuple_coordinate);
