//! Descriptors: functions from a coordinate to an offset and whether it is valid.
//!
//! A descriptor is a [`Root`], which lays coordinates out in storage, under any number of
//! [transforms](crate::Transform), each of which maps coordinates to those below it.

mod axes;
mod conversion;
mod lanes;
mod layout;
mod pieces;
mod static_layout;
mod swizzle;
mod transformed;

pub use axes::Axes;
pub use lanes::Lanes;
pub use layout::{ColumnMajor, Layout, Packed, RowMajor, Strided, StridedBatch};
pub(crate) use pieces::Pieces;
pub use static_layout::{Static, StaticLayout};
pub use swizzle::{Swizzle, Swizzled};
pub use transformed::Transformed;

use crate::offset::Distance;
use crate::shape::sealed::Sealed;
use crate::unroll::{LeafCount, unroll};
use crate::{LayoutError, Offset, Position, Shape, Transform};

/// The [`Point`](Shape::Point) of a descriptor's shape.
pub type PointOf<D> = <<D as Descriptor>::Shape as Shape>::Point;

/// Maps each coordinate of a shape to an offset, or marks it invalid: padding, or past an edge.
///
/// To add a mapping of your own, implement [`Transform`] or [`StaticLayout`].
pub trait Descriptor: Copy + Sealed {
    /// The coordinates that it takes.
    type Shape: Shape;
    /// The layout under all its transforms.
    type Root: Root;

    /// The most elements that one instruction may move.
    const RUN: Run;
    /// Whether it is its own root, or a tile of its root whose only ragged edge is the root's.
    /// Instructions that are given just a corner and a size, such as TMA's, need that.
    const IS_BOX: bool;
    /// Whether every coordinate is known to be valid.
    const IS_TOTAL: bool;
    #[doc(hidden)]
    const IS_ROOT: bool;
    #[doc(hidden)]
    const AXES: Axes = Axes::UNKNOWN;

    /// Its shape.
    fn shape(&self) -> Self::Shape;

    /// [`RUN`](Self::RUN), where the type has no name at hand.
    #[inline]
    fn run(&self) -> Run {
        Self::RUN
    }

    /// Its root.
    fn root(&self) -> Self::Root;

    /// The root's point for a point inside this shape, and whether it is valid.
    fn to_root(&self, point: PointOf<Self>) -> (PointOf<Self::Root>, bool);

    /// Whether two coordinates may share an offset.
    fn may_alias(&self) -> bool;

    /// Adds a transform, or a tuple with one for each mode.
    ///
    /// ```
    /// use tilewright_layout::transform::Pad;
    /// use tilewright_layout::{Descriptor, Layout};
    ///
    /// let framed = Layout::row_major((4, 6)).through((.., Pad::new(1, 1)))?;
    /// assert_eq!(framed.shape(), (4, 8));
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    ///
    /// # Errors
    /// If it does not fit the shape, or its own shape is too large.
    #[inline]
    fn through<T: Transform<Self::Shape>>(
        self,
        transform: T,
    ) -> Result<Transformed<Self, T>, LayoutError> {
        Transformed::new(self, transform)
    }
}

/// A descriptor that is valid everywhere and gives offsets itself.
pub trait Root: Descriptor<Root = Self> {
    /// The offset of a point inside the shape.
    #[inline]
    fn locate(&self, point: PointOf<Self>) -> Offset {
        Offset::new(self.distance(point, 1))
    }

    /// The offset times `scale`.
    #[doc(hidden)]
    fn distance(&self, point: PointOf<Self>, scale: usize) -> Distance;

    /// The offset in a position's own width, for a layout that lies over a mode.
    #[doc(hidden)]
    #[inline]
    fn position(&self, point: PointOf<Self>) -> Position {
        Position::of_offset(self.distance(point, 1))
    }

    /// The offset of the first step along a leaf.
    #[doc(hidden)]
    #[inline]
    fn leaf_step(&self, leaf: usize) -> usize {
        let step = Self::Shape::point(0, |other| Position::ZERO + usize::from(other == leaf));
        self.locate(step).get()
    }

    /// The number of elements that its storage must hold: CK's element-space size.
    fn cosize(&self) -> usize;
}

/// Where a descriptor is contiguous.
///
/// `width` divides the extent of `leaf`. Each group of `width` positions along it, starting at a
/// multiple of `width`, lies at consecutive offsets that start at such a multiple too, and is valid
/// or invalid as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub(crate) leaf: usize,
    pub(crate) width: usize,
    /// Whether neighbours along `leaf` are neighbours in memory, which matters at a width of 1 too.
    pub(crate) is_known: bool,
}

impl Run {
    pub(crate) const SCALAR: Self = Self {
        leaf: 0,
        width: 1,
        is_known: false,
    };

    pub(crate) const fn new(leaf: usize, width: usize) -> Self {
        Self {
            leaf,
            width,
            is_known: true,
        }
    }

    /// The leaf of the shape, counting from the left.
    pub const fn leaf(self) -> usize {
        self.leaf
    }

    /// Whether neighbours along the leaf are known to be neighbours in memory.
    #[doc(hidden)]
    pub const fn is_known(self) -> bool {
        self.is_known
    }

    /// The number of elements, which is 1 where nothing is known.
    pub const fn width(self) -> usize {
        self.width
    }
}

/// Tells the compiler that a kernel may count along each leaf in 32 bits.
///
/// # Safety
/// No extent may be past `i32::MAX`.
#[inline]
unsafe fn assume_extents_fit<S: Shape>(shape: S) {
    // SAFETY: the caller's promise is the same.
    unroll::<LeafCount<S>>(|leaf| unsafe {
        core::hint::assert_unchecked(shape.leaf(leaf) <= i32::MAX as usize)
    });
}

/// The methods that every root has in common.
macro_rules! root_descriptor {
    () => {
        type Root = Self;
        const IS_BOX: bool = true;
        const IS_TOTAL: bool = true;
        const IS_ROOT: bool = true;

        #[inline]
        fn root(&self) -> Self {
            *self
        }

        #[inline]
        fn to_root(&self, point: PointOf<Self>) -> (PointOf<Self>, bool) {
            (point, true)
        }
    };
}
use root_descriptor;
