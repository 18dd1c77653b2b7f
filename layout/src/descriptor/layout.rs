//! A shape with strides.

use core::fmt;

use super::{
    Axes, Descriptor, PointOf, Root, Run, StaticLayout, assume_extents_fit, root_descriptor,
};
use crate::algebra::DynLayout;
use crate::error::or_panic;
use crate::launch::{Argument, ArgumentError, Decoder, Encoder};
use crate::offset::Distance;
use crate::position::MAX_EXTENT;
use crate::shape::sealed::Sealed;
use crate::shape::{Leaves, Notation, gcd};
use crate::unroll::{LeafCount, unroll};
use crate::{
    Const, Coordinate, Extent, LayoutError, Position, Selected, Selection, Shape, StaticShape,
    Strides,
};

/// A shape and its strides, in any mix of static and run-time values. A static one is zero-sized.
///
/// ```
/// use tilewright_layout::{Const, Layout};
///
/// let layout = Layout::new(((Const::<2>, 3), 4), ((Const::<1>, 8), Const::<2>));
/// assert_eq!(layout.to_string(), "((2,3),4):((1,8),2)");
/// assert_eq!(layout.offset(((1, 2), 3)), 23);
/// assert_eq!(layout.offset((5, 3)), 23);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout<S, D> {
    shape: S,
    strides: D,
}

/// The layout of `S` that leaves no gaps, leftmost mode fastest.
pub type Packed<S> = Layout<S, <S as Shape>::Packed<Const<1>>>;

/// A matrix with run-time extents and strides.
pub type Strided = Layout<(usize, usize), (usize, usize)>;

/// A batch of matrices with run-time extents and strides: (rows, columns, matrices).
pub type StridedBatch = Layout<(usize, usize, usize), (usize, usize, usize)>;

/// A matrix whose rows are contiguous and `Pitch` elements apart.
pub type RowMajor<Rows = usize, Columns = usize, Pitch = usize> =
    Layout<(Rows, Columns), (Pitch, Const<1>)>;

/// A matrix whose columns are contiguous and `Pitch` elements apart.
pub type ColumnMajor<Rows = usize, Columns = usize, Pitch = usize> =
    Layout<(Rows, Columns), (Const<1>, Pitch)>;

impl<S: Shape> Layout<S, ()> {
    /// The layout with default strides: no gaps, leftmost mode fastest.
    ///
    /// # Panics
    /// Where [`try_packed`](Self::try_packed) gives an error.
    #[inline]
    #[track_caller]
    pub fn packed(shape: S) -> Packed<S> {
        or_panic(Self::try_packed(shape))
    }

    /// As [`packed`](Self::packed).
    ///
    /// # Errors
    /// As [`try_new`](Layout::try_new).
    #[inline]
    pub fn try_packed(shape: S) -> Result<Packed<S>, LayoutError> {
        Layout::try_new(shape, shape.packed(Const))
    }
}

impl<Rows: Extent, Columns: Extent> RowMajor<Rows, Columns, Columns> {
    /// The matrix whose rows lie end to end.
    ///
    /// ```
    /// use tilewright_layout::Layout;
    ///
    /// assert_eq!(Layout::row_major((3, 5)).to_string(), "(3,5):(5,1)");
    /// assert_eq!(Layout::packed((3, 5)).to_string(), "(3,5):(1,3)");
    /// ```
    ///
    /// # Panics
    /// Where [`try_new`](Self::try_new) gives an error.
    #[inline]
    #[track_caller]
    pub fn row_major(shape: (Rows, Columns)) -> Self {
        Self::new(shape, (shape.1, Const))
    }
}

impl<S: Shape, D: Strides<S>> Layout<S, D> {
    /// Pairs a shape with its strides.
    ///
    /// # Panics
    /// Where [`try_new`](Self::try_new) gives an error.
    #[inline]
    #[track_caller]
    pub fn new(shape: S, strides: D) -> Self {
        or_panic(Self::try_new(shape, strides))
    }

    /// Pairs a shape with its strides.
    ///
    /// # Errors
    /// If its size or its largest offset is past `isize::MAX`, or in a kernel an extent is past
    /// `i32::MAX`.
    #[inline]
    pub fn try_new(shape: S, strides: D) -> Result<Self, LayoutError> {
        const { S::DEPTH };
        let layout = Self { shape, strides };
        let mut fits = shape.size().max(layout.cosize()) <= isize::MAX as usize;
        unroll::<LeafCount<S>>(|leaf| fits &= shape.leaf(leaf) <= MAX_EXTENT);
        if fits {
            Ok(layout)
        } else {
            Err(LayoutError::Overflow)
        }
    }

    /// Its shape.
    #[inline]
    pub const fn shape(&self) -> S {
        self.shape
    }

    /// Its strides.
    #[inline]
    pub const fn strides(&self) -> D {
        self.strides
    }

    /// The number of coordinates.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape.size()
    }

    /// One past its largest offset: CK's element-space size. An empty layout's is zero.
    #[inline]
    pub fn cosize(&self) -> usize {
        let mut cosize = 1_usize;
        unroll::<LeafCount<S>>(|leaf| cosize = cosize.saturating_add(self.reach(leaf)));
        if self.size() == 0 { 0 } else { cosize }
    }

    /// The offset of a coordinate.
    ///
    /// # Panics
    /// If it lies outside the shape.
    #[inline]
    #[track_caller]
    pub fn offset(&self, coordinate: impl Coordinate<S>) -> usize {
        self.locate(coordinate.point_in(self.shape)).get()
    }

    /// The layout of the modes that [`modes!`](crate::modes) names.
    ///
    /// # Panics
    /// If it repeats modes until its size overflows.
    #[inline]
    #[track_caller]
    pub fn select<P>(&self) -> Layout<Selected<S, P>, Selected<D, P>>
    where
        P: Selection<S> + Selection<D, Output: Strides<Selected<S, P>>>,
    {
        Layout::new(self.shape.select::<P>(), self.strides.select::<P>())
    }

    /// How far the last position of a leaf lies from its first.
    #[inline]
    fn reach(&self, leaf: usize) -> usize {
        self.shape
            .leaf(leaf)
            .saturating_sub(1)
            .saturating_mul(self.strides.leaf(leaf))
    }

    /// Whether each stride clears all that the strides up to it can reach, as ordinary ones do.
    #[inline]
    fn strides_nest(&self) -> bool {
        (0..S::LEAVES.count).all(|leaf| {
            let stride = self.strides.leaf(leaf);
            let below: usize = (0..S::LEAVES.count)
                .filter(|&other| other != leaf && self.strides.leaf(other) <= stride)
                .map(|other| self.reach(other))
                .sum();
            self.shape.leaf(leaf) == 1 || stride > below
        })
    }
}

impl StridedBatch {
    /// The layout of one matrix, and the distance from each to the next.
    #[inline]
    pub const fn matrices(&self) -> (Strided, usize) {
        let (shape, strides) = (self.shape, self.strides);
        (
            Layout {
                shape: (shape.0, shape.1),
                strides: (strides.0, strides.1),
            },
            strides.2,
        )
    }
}

impl<S: StaticShape, D: Strides<S> + StaticShape> Default for Layout<S, D> {
    #[inline]
    fn default() -> Self {
        Self::new(S::VALUE, D::VALUE)
    }
}

impl<S: StaticShape, D: Strides<S> + StaticShape> StaticLayout for Layout<S, D> {
    type Shape = S;
    const LAYOUT: DynLayout = D::LAYOUT;
}

/// The widest run along a leaf whose stride is a static 1.
const fn widest_run(shape: &Leaves, strides: &Leaves) -> Run {
    let mut best = Run::SCALAR;
    let mut leaf = 0;
    while leaf < shape.count {
        if strides.is_static[leaf] && strides.factor[leaf] == 1 {
            let mut width = shape.factor[leaf];
            let mut other = 0;
            while other < shape.count {
                if other != leaf && !(shape.is_static[other] && shape.factor[other] == 1) {
                    width = gcd(width, strides.factor[other]);
                }
                other += 1;
            }
            let is_trivial = shape.is_static[leaf] && shape.factor[leaf] <= 1;
            if width > best.width || (width == 1 && !best.is_known && !is_trivial) {
                best = Run::new(leaf, width);
            }
        }
        leaf += 1;
    }
    best
}

impl<S, D> Sealed for Layout<S, D> {}

impl<S: Shape, D: Strides<S>> Descriptor for Layout<S, D> {
    type Shape = S;
    const RUN: Run = widest_run(&S::LEAVES, &D::LEAVES);
    const AXES: Axes = Axes::of_root(S::LEAVES.count, true);
    root_descriptor!();

    #[inline]
    fn shape(&self) -> S {
        self.shape
    }

    #[inline]
    fn may_alias(&self) -> bool {
        if self.size() == 0 || self.strides_nest() {
            return false;
        }
        // The exact test is a search, which has no place in a kernel.
        cfg!(target_arch = "nvptx64")
            || self
                .strides
                .to_dyn(self.shape)
                .and_then(|layout| layout.is_injective())
                != Ok(true)
    }
}

impl<S: Shape, D: Strides<S>> Root for Layout<S, D> {
    #[inline]
    fn distance(&self, point: S::Point, scale: usize) -> Distance {
        let mut distance = Distance::ZERO;
        unroll::<LeafCount<S>>(|leaf| {
            distance =
                distance.plus(S::position(point, leaf).times_stride(self.strides.leaf(leaf)));
        });
        distance.times(scale)
    }

    #[inline]
    fn position(&self, point: S::Point) -> Position {
        let mut sum = Position::ZERO;
        unroll::<LeafCount<S>>(|leaf| {
            sum = sum + S::position(point, leaf) * self.strides.leaf(leaf)
        });
        sum
    }

    #[inline]
    fn cosize(&self) -> usize {
        Self::cosize(self)
    }
}

impl<S: Shape, D: Strides<S>> fmt::Display for Layout<S, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", Notation(self.shape), Notation(self.strides))
    }
}

impl<S: Shape, D: Strides<S>> Argument for Layout<S, D> {
    type Host<'a> = Self;
    const WORDS: usize = <(S, D)>::WORDS;

    fn encode<E: Encoder>(host: Self, encoder: &mut E) -> Result<(), E::Error> {
        ArgumentError::check_extents(host.shape)?;
        <(S, D)>::encode((host.shape, host.strides), encoder)
    }

    #[inline]
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
        // SAFETY: `encode` wrote this pair.
        let (shape, strides) = unsafe { <(S, D)>::decode(decoder) };
        // SAFETY: `encode` checked each extent.
        unsafe { assume_extents_fit(shape) };
        Self { shape, strides }
    }
}

/// The type of a static layout, in CuTe's notation. Without strides it is packed.
///
/// ```
/// use tilewright_layout::layout;
///
/// type Threads = layout!((8, 32):(32, 1));
/// assert_eq!(Threads::default().offset((1, 2)), 34);
/// assert_eq!(size_of::<Threads>(), 0);
/// ```
#[macro_export]
macro_rules! layout {
    ($shape:tt : $strides:tt) => { $crate::Layout<$crate::shape!($shape), $crate::shape!($strides)> };
    ($shape:tt) => { $crate::Packed<$crate::shape!($shape)> };
}
