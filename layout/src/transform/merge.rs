//! Transforms that give the same elements another shape.

use super::{Facts, Transform, axis, counts_along_the_mode};
use crate::error::check_extent;
use crate::launch::argument_by_fields;
use crate::shape::for_each_rank;
use crate::unroll::{LeafCount, unroll};
use crate::{Extent, LayoutError, Position, Shape, message};

/// Merges a nested mode into one extent, leftmost leaf fastest.
///
/// The extent is static if the mode is, and otherwise a `usize`. A kernel divides by every leaf but
/// the last, so make the run-time ones [`Divisor`](crate::Divisor)s.
#[derive(Clone, Copy, Debug)]
pub struct Merge;

impl<Lower: Shape> Transform<Lower> for Merge {
    type Upper = <Lower::Size as Extent>::IfStatic<Lower::Size>;
    const FACTS: Facts<Self> = Facts::trusted(true).with_leaves(0, 0, 1);

    #[inline]
    fn upper(&self, lower: Lower) -> Result<Self::Upper, LayoutError> {
        Ok(Lower::Size::if_static(lower.total()))
    }

    #[inline]
    fn lower(&self, position: Position, lower: Lower) -> Lower::Point {
        lower.split(position)
    }
}

/// A tuple whose modes [`Tensor::merged`](crate::Tensor::merged) can merge.
pub trait MergeModes: Shape {
    /// A [`Merge`] for each mode.
    type Transform: Transform<Self>;
    /// Its value.
    const TRANSFORM: Self::Transform;
}

macro_rules! merge_for {
    ($mode:ident) => {
        Merge
    };
}

macro_rules! tuple_merge {
    ($([$M:ident $_T:ident $_t:ident $_u:ident])*) => {
        impl<$($M: Shape),*> MergeModes for ($($M,)*) {
            type Transform = ($(merge_for!($M),)*);
            const TRANSFORM: Self::Transform = ($(merge_for!($M),)*);
        }
    };
}

for_each_rank!(tuple_merge);

/// Splits a mode into a shape of the same size.
#[derive(Clone, Copy, Debug)]
pub struct Unmerge<S, const LAST_FASTEST: bool = false>(S);

impl<S: Shape> Unmerge<S> {
    /// The leftmost leaf runs fastest, so this undoes a [`Merge`].
    #[inline]
    pub const fn new(shape: S) -> Self {
        Self(shape)
    }
}

impl<S: Shape> Unmerge<S, true> {
    /// The last leaf runs fastest, as in CK's `unmerge` and NumPy's `reshape`.
    #[inline]
    pub const fn last_fastest(shape: S) -> Self {
        Self(shape)
    }
}

impl<S: Shape, const LAST_FASTEST: bool, Lower: Shape> Transform<Lower>
    for Unmerge<S, LAST_FASTEST>
{
    type Upper = S;
    const FACTS: Facts<Self> = {
        if S::Size::IS_STATIC && Lower::Size::IS_STATIC {
            check_static_extent(S::Size::FACTOR, Lower::Size::FACTOR);
        }
        match S::LEAVES.count {
            0 => Facts::trusted(true),
            count => {
                let fastest = if LAST_FASTEST { count - 1 } else { 0 };
                Facts::trusted(true).with_run(0, fastest, S::LEAVES.factor[fastest])
            }
        }
    };

    #[inline]
    fn upper(&self, lower: Lower) -> Result<S, LayoutError> {
        check_extent(self.0.size(), axis(lower)?).map(|()| self.0)
    }

    #[inline]
    fn lower(&self, point: S::Point, lower: Lower) -> Lower::Point {
        if !LAST_FASTEST {
            return lower.split(self.0.join(point));
        }
        let mut index = Position::ZERO;
        unroll::<LeafCount<S>>(|leaf| index = index * self.0.leaf(leaf) + S::position(point, leaf));
        lower.split(index)
    }

    counts_along_the_mode!();
}

/// The same extents, leaf by leaf, in other types or another nesting. Every vector survives.
///
/// It makes a checked `usize` a `Const<N>`, a [`Multiple`](crate::Multiple) or a
/// [`Divisor`](crate::Divisor), or gives two tensors the one shape type that a copy needs.
#[derive(Clone, Copy, Debug)]
pub struct Retype<S>(pub S);

impl<S: Shape, Lower: Shape> Transform<Lower> for Retype<S> {
    type Upper = S;
    const FACTS: Facts<Self> = {
        let (upper, lower) = (S::LEAVES, Lower::LEAVES);
        if upper.count != lower.count {
            message!(
                "a shape of {} extents cannot be retyped as one of {}",
                lower.count,
                upper.count
            )
            .panic();
        }
        let mut leaf = 0;
        while leaf < upper.count {
            if upper.is_static[leaf] && lower.is_static[leaf] {
                check_static_extent(upper.factor[leaf], lower.factor[leaf]);
            }
            leaf += 1;
        }
        Facts::trusted(true).with_leaves(0, 0, upper.count)
    };

    #[inline]
    fn upper(&self, lower: Lower) -> Result<S, LayoutError> {
        let mut checked = Ok(());
        unroll::<LeafCount<S>>(|leaf| {
            checked = checked.and(check_extent(self.0.leaf(leaf), lower.leaf(leaf)))
        });
        checked.map(|()| self.0)
    }

    #[inline]
    fn lower(&self, point: S::Point, _: Lower) -> Lower::Point {
        Lower::point(0, |leaf| S::position(point, leaf))
    }
}

const fn check_static_extent(expected: usize, found: usize) {
    if expected != found {
        message!("an extent of {expected} is needed, but the mode has {found}").panic();
    }
}

argument_by_fields!([] Merge {});
argument_by_fields!([S, const LAST_FASTEST: bool] Unmerge<S, LAST_FASTEST> { 0: S });
argument_by_fields!([S] Retype<S> { 0: S });
