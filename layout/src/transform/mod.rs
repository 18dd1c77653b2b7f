//! Coordinate transforms, after Composable Kernel's. Every view of a tensor is one.
//!
//! A transform gives an *upper* shape to its user and maps each of its points to the *lower* shape
//! that it was applied to. A tuple of transforms is a transform too, mode by mode, at any nesting.
//! In one, `..` passes a mode through and an index freezes it. A transform of one axis takes a
//! nested mode by its 1-D index.
//!
//! This is the im2col view of an NHWC image, of shape (N·P·Q, R·S·C) with Q and C fastest. The host
//! builds it, and a kernel that takes it as an argument neither checks nor divides.
//!
//! ```
//! use tilewright_layout::transform::{Embed, Merge, Pad, Regroup};
//! use tilewright_layout::{Const, Descriptor, Divisor, Layout, Multiple, Tensor, modes};
//!
//! let (n, h, w, c) = (2_usize, 5_usize, 5_usize, Divisor::<8>::new(16)?);
//! let pitch = |elements| Multiple::<8>::new(elements);
//! let image = Layout::new((n, h, w, c), (pitch(400)?, pitch(80)?, pitch(16)?, Const::<1>));
//!
//! // Three outputs and three taps each way, with a stride of 2 and a dilation of 1.
//! let three = Divisor::<1>::new(3)?;
//! let (pad, taps) = (Pad::new(1, 1), Embed(Layout::new((three, three), (2, 1))));
//! let im2col = image
//!     .through((.., pad, pad, ..))?
//!     .through((.., taps, taps, ..))? // (N, (P, R), (Q, S), C)
//!     .through(Regroup::<modes!(([2, 0], [1, 0], 0), (3, [2, 1], [1, 1]))>::new())?
//!     .through((Merge, Merge))?;
//! assert_eq!(im2col.shape(), (18, 144));
//! assert_eq!((im2col.run().leaf(), im2col.run().width()), (1, 8));
//!
//! let pixels: Vec<i32> = (0..800).collect();
//! let matrix = Tensor::new(&pixels[..], im2col)?;
//! assert_eq!(matrix.get_or((0, 0), -1), -1); // Padding.
//! assert_eq!(matrix.get((1, 4 * 16 + 3)), 2 * 16 + 3); // The middle tap of the second output.
//! # Ok::<(), tilewright_layout::LayoutError>(())
//! ```

mod by_mode;
mod embed;
mod facts;
mod group;
mod merge;
mod pad;
mod partition;
mod regroup;
mod shift;
mod slice;
mod tile;
mod xor;

pub use embed::{Broadcast, Embed};
#[doc(hidden)]
pub use facts::Facts;
pub(crate) use facts::Motion;
pub use group::{Group, GroupMode, Groups};
pub use merge::{Merge, MergeModes, Retype, Unmerge};
pub use pad::{Pad, PadTo, Padding};
pub use partition::Partition;
pub use regroup::{Regroup, Transpose};
pub use shift::{Shift, Window};
pub use slice::{Bounds, Slice, Slicer};
pub use tile::{Covers, Tile, Tiler};
pub use xor::Xor;

use crate::error::or_panic;
use crate::position::MAX_EXTENT;
use crate::{LayoutError, Shape};

/// A mapping from the points of a new shape to those of the shape `Lower`.
///
/// A point that lands outside the lower shape is invalid, so a transform cannot reach memory that
/// its tensor could not.
///
/// ```
/// use tilewright_layout::{Extent, Layout, LayoutError, Position, Tensor, Transform};
///
/// #[derive(Clone, Copy)]
/// struct Diagonal;
///
/// impl<N: Extent> Transform<(N, N)> for Diagonal {
///     type Upper = N;
///
///     fn upper(&self, (rows, _): (N, N)) -> Result<N, LayoutError> {
///         Ok(rows)
///     }
///
///     fn lower(&self, i: Position, _: (N, N)) -> (Position, Position) {
///         (i, i)
///     }
/// }
///
/// let matrix = Tensor::new(&[1, 2, 3, 4][..], Layout::packed((2, 2)))?;
/// assert_eq!(matrix.transform(Diagonal).get(1), 4);
/// # Ok::<(), LayoutError>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not apply to shape `{Lower}`",
    label = "its rank or nesting differs from the shape's",
    note = "a tuple of slices, tiles or transforms needs one entry for each mode"
)]
pub trait Transform<Lower: Shape>: Copy {
    /// The shape that it presents.
    type Upper: Shape;

    #[doc(hidden)]
    const FACTS: Facts<Self> = Facts::UNKNOWN;

    /// The shape that it presents over `lower`.
    ///
    /// # Errors
    /// If it does not fit `lower`.
    fn upper(&self, lower: Lower) -> Result<Self::Upper, LayoutError>;

    /// The lower point for a point inside the upper shape.
    fn lower(&self, point: <Self::Upper as Shape>::Point, lower: Lower) -> Lower::Point;

    /// Whether the point names an element. Invalid ones read as a fill value and ignore writes.
    #[inline]
    fn is_valid(&self, point: <Self::Upper as Shape>::Point, lower: Lower) -> bool {
        let _ = (point, lower);
        true
    }

    /// Whether two points may land on the same lower point, which a mutable view refuses.
    #[inline]
    fn may_alias(&self, lower: Lower) -> bool {
        let _ = lower;
        false
    }

    /// Whether [`upper`](Self::upper) succeeds, with no branch from one mode to the next.
    #[doc(hidden)]
    #[inline]
    fn fits(&self, lower: Lower) -> bool {
        self.upper(lower).is_ok()
    }

    /// [`upper`](Self::upper), or a panic. In a kernel, values that share a `Result` with an error's
    /// are selected at run time, so a tuple unwraps each of its modes by itself.
    #[doc(hidden)]
    #[inline]
    #[track_caller]
    fn upper_or_panic(&self, lower: Lower) -> Self::Upper {
        or_panic(self.upper(lower))
    }

    /// The largest position that it counts to, other than along a leaf of either shape. A launch
    /// checks that against a kernel's 32 bits.
    #[doc(hidden)]
    fn longest_axis(&self, lower: Lower) -> usize {
        let _ = lower;
        0
    }
}

/// The extent of a mode that is taken as one axis, however it nests.
#[inline]
fn axis<Lower: Shape>(lower: Lower) -> Result<usize, LayoutError> {
    match lower.size() {
        extent @ ..=MAX_EXTENT => Ok(extent),
        _ => Err(LayoutError::Overflow),
    }
}

/// The method of a transform that takes its mode as one axis.
macro_rules! counts_along_the_mode {
    () => {
        fn longest_axis(&self, lower: Lower) -> usize {
            lower.size()
        }
    };
}
use counts_along_the_mode;
