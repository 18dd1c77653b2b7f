//! Shapes and strides as types: nested tuples of static and run-time extents.

mod coordinate;
mod counted;
mod derived;
mod division;
mod divisor;
mod extent;
mod leaves;
mod quotient;
mod select;
mod tuple;

use core::fmt::{self, Debug};

use generic_array::{ArrayLength, GenericArray};

pub use coordinate::Coordinate;
pub use counted::Counted;
pub use derived::{Product, SizeOf, Sum};
pub use division::{DivisibleBy, Quotient};
pub use divisor::Divisor;
pub use extent::{Const, Extent, Multiple, StaticExtent};
pub use leaves::{Leaves, gcd};
pub(crate) use select::Picks;
pub use select::{At, HasMode, NewMode, Selected, Selection, Whole};
pub use tuple::Prepend;
pub(crate) use tuple::for_each_rank;

use crate::algebra::DynLayout;
use crate::launch::Argument;
use crate::unroll::{LeafCount, unroll};
use crate::{Element, LayoutError, Position};

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// An [`Extent`], or a tuple of up to eight shapes. Strides have the same form.
///
/// A 1-D index runs the leftmost mode fastest.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "a shape is `Const<N>`, `usize`, `Multiple<N>` or a tuple of up to eight shapes"
)]
pub trait Shape:
    Copy + Debug + PartialEq + for<'a> Argument<Host<'a> = Self> + sealed::Sealed
{
    /// A [`Position`] for each leaf, nested like the shape.
    type Point: Copy + Debug;
    /// An `isize` for each leaf, nested like the shape.
    type MultiIndex: Copy + Debug + PartialEq + for<'a> Argument<Host<'a> = Self::MultiIndex>;
    /// [`RANK`](Self::RANK) as a type.
    type Rank: ArrayLength;
    /// The number of elements, which is static if every leaf is.
    type Size: Extent;
    /// Strides that leave no gaps, leftmost fastest, starting with `First`.
    type Packed<First: Extent>: Strides<Self>;

    /// The number of top-level modes. An extent has one.
    const RANK: usize;
    /// How deep its tuples nest. An extent has depth zero.
    const DEPTH: usize;
    #[doc(hidden)]
    const LEAVES: Leaves;

    /// The number of elements, or `usize::MAX` if that overflows.
    #[inline]
    fn size(self) -> usize {
        self.total().get()
    }

    /// The size of each top-level mode.
    fn mode_sizes(self) -> GenericArray<usize, Self::Rank>;

    /// The point of a 1-D index. Its leftmost mode runs fastest, and its last has no end.
    fn split(self, index: Position) -> Self::Point;

    /// The 1-D index of a point.
    fn join(self, point: Self::Point) -> Position;

    /// Whether the point names an element.
    #[inline]
    fn contains(self, point: Self::Point) -> bool {
        let mut inside = true;
        unroll::<LeafCount<Self>>(|leaf| {
            inside &= Self::position(point, leaf).is_within(self.leaf(leaf))
        });
        inside
    }

    /// The modes that [`modes!`](crate::modes) names.
    ///
    /// ```
    /// use tilewright_layout::{Shape, modes};
    ///
    /// let shape = ((2_usize, 3_usize), 4_usize);
    /// assert_eq!(shape.select::<modes!(0)>().size(), 6);
    /// assert_eq!(shape.select::<modes!(1, [0, 1])>(), (4, 3));
    /// ```
    #[inline]
    fn select<P: Selection<Self>>(self) -> P::Output {
        P::select(self)
    }

    /// [`RANK`](Self::RANK), where the type has no name at hand.
    #[inline]
    fn rank(self) -> usize {
        Self::RANK
    }

    /// [`DEPTH`](Self::DEPTH), where the type has no name at hand.
    #[inline]
    fn depth(self) -> usize {
        Self::DEPTH
    }

    /// What an index has left after all the leaves, and its point. Each leaf divides by itself,
    /// since a product of extents has no multiplier and may not fit a position.
    #[doc(hidden)]
    fn split_off(self, index: Position) -> (Position, Self::Point);
    /// Builds it from the values of the leaves numbered from `first`, if its types allow them.
    #[doc(hidden)]
    fn with_leaf_values(
        first: usize,
        leaf: impl Fn(usize) -> usize + Copy,
    ) -> Result<Self, LayoutError>;
    #[doc(hidden)]
    fn to_multi_index(point: Self::Point) -> Self::MultiIndex;
    #[doc(hidden)]
    fn multi_index_leaf(index: Self::MultiIndex, leaf: usize) -> isize;
    #[doc(hidden)]
    fn total(self) -> Self::Size;
    #[doc(hidden)]
    fn packed<First: Extent>(self, first: First) -> Self::Packed<First>;
    /// The extent of a leaf, counting from the left.
    #[doc(hidden)]
    fn leaf(self, leaf: usize) -> usize;
    #[doc(hidden)]
    fn position(point: Self::Point, leaf: usize) -> Position;
    /// Builds a point from the positions of the leaves numbered from `first`.
    #[doc(hidden)]
    fn point(first: usize, position: impl Fn(usize) -> Position + Copy) -> Self::Point;
    /// Writes it in CuTe's notation.
    #[doc(hidden)]
    fn write(self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

/// A shape that can be a mode of another: any but `()`.
pub trait Mode: Shape {}

/// A shape whose every extent is known at compile time. It is zero-sized.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has a run-time extent, but a static shape is needed here",
    note = "registers and shared tiles are sized at compile time: use `Const<N>` or `shape!(..)`"
)]
pub trait StaticShape: Mode {
    /// Nested arrays with one element for each coordinate.
    #[doc(hidden)]
    type Array<T: Element>: Element;
    /// Its only value.
    const VALUE: Self;
    /// The number of elements.
    const SIZE: usize;
}

/// Strides that nest exactly as the shape `S` does.
#[diagnostic::on_unimplemented(
    message = "strides `{Self}` do not match shape `{S}`",
    note = "a layout needs one stride for each extent, nested in the same way"
)]
pub trait Strides<S: Shape>: Shape {
    /// The layout as a value, with each run-time leaf replaced by its known factor.
    #[doc(hidden)]
    const LAYOUT: DynLayout;
    #[doc(hidden)]
    fn to_dyn(self, shape: S) -> Result<DynLayout, crate::algebra::AlgebraError>;
}

/// The point a constant distance further along one leaf.
#[inline]
pub(crate) fn advance<Sh: Shape>(point: Sh::Point, along: usize, by: usize) -> Sh::Point {
    Sh::point(0, |leaf| {
        Sh::position(point, leaf) + Position::step(if leaf == along { by } else { 0 })
    })
}

/// Displays a shape in CuTe's notation.
pub(crate) struct Notation<S>(pub(crate) S);

impl<S: Shape> fmt::Display for Notation<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write(f)
    }
}

/// The type of a static shape.
///
/// ```
/// use tilewright_layout::{Const, StaticShape, shape};
///
/// type Tile = shape!(128, (8, 8));
/// let _: (Const<128>, (Const<8>, Const<8>)) = Tile::VALUE;
/// assert_eq!(Tile::SIZE, 8192);
/// ```
#[macro_export]
macro_rules! shape {
    (($($mode:tt),+ $(,)?)) => { ($($crate::shape!($mode),)+) };
    ($extent:tt) => { $crate::Const<$extent> };
    ($($mode:tt),+ $(,)?) => { ($($crate::shape!($mode),)+) };
}
