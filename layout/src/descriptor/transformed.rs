//! One link in a chain of transforms.

use super::{Axes, Descriptor, PointOf, Run, assume_extents_fit};
use crate::error::{fail, or_panic};
use crate::launch::{Argument, ArgumentError, Decoder, Encoder};
use crate::position::MAX_EXTENT;
use crate::shape::sealed::Sealed;
use crate::unroll::{LeafCount, unroll};
use crate::{LayoutError, Shape, Transform};

/// The descriptor `D` seen through the transform `T`.
///
/// It is a kernel's [`Argument`] if both are, so a host can build and check a chain once.
pub struct Transformed<D: Descriptor, T: Transform<D::Shape>> {
    lower: D,
    transform: T,
    shape: T::Upper,
}

impl<D: Descriptor, T: Transform<D::Shape>> Transformed<D, T> {
    /// Applies the transform.
    ///
    /// # Errors
    /// If it does not fit the descriptor's shape, or its own shape is too large.
    #[inline]
    pub fn new(lower: D, transform: T) -> Result<Self, LayoutError> {
        let shape = transform.upper(lower.shape())?;
        Self::check(shape).map(|()| Self {
            lower,
            transform,
            shape,
        })
    }

    /// As [`new`](Self::new), with no value passing through a `Result`.
    #[inline]
    #[track_caller]
    pub(crate) fn new_or_panic(lower: D, transform: T) -> Self {
        // One branch for all the modes. It implies each of their own checks, which then fold away.
        if !transform.fits(lower.shape()) {
            fail(
                transform
                    .upper(lower.shape())
                    .err()
                    .unwrap_or(LayoutError::Overflow),
            );
        }
        let shape = transform.upper_or_panic(lower.shape());
        or_panic(Self::check(shape));
        Self {
            lower,
            transform,
            shape,
        }
    }

    #[inline]
    fn check(shape: T::Upper) -> Result<(), LayoutError> {
        const { (T::Upper::DEPTH, T::FACTS.is_total) };
        // A kernel's shapes may be larger than its positions, so long as no leaf is.
        let mut fits = cfg!(target_arch = "nvptx64") || shape.size() <= MAX_EXTENT;
        unroll::<LeafCount<T::Upper>>(|leaf| fits &= shape.leaf(leaf) <= MAX_EXTENT);
        fits.then_some(()).ok_or(LayoutError::Overflow)
    }

    /// The descriptor under the transform.
    #[inline]
    pub const fn lower(&self) -> &D {
        &self.lower
    }

    /// The transform.
    #[inline]
    pub const fn transform(&self) -> &T {
        &self.transform
    }
}

impl<D: Descriptor, T: Transform<D::Shape>> Sealed for Transformed<D, T> {}

impl<D: Descriptor, T: Transform<D::Shape>> Descriptor for Transformed<D, T> {
    type Shape = T::Upper;
    type Root = D::Root;
    const RUN: Run = T::FACTS.carry(D::RUN);
    const IS_BOX: bool = D::IS_BOX && T::FACTS.is_tiling && (D::IS_ROOT || T::FACTS.is_total);
    const IS_TOTAL: bool = D::IS_TOTAL && T::FACTS.is_total;
    const IS_ROOT: bool = false;
    const AXES: Axes = D::AXES.under(&T::FACTS, D::Shape::LEAVES.count);

    #[inline]
    fn shape(&self) -> T::Upper {
        self.shape
    }

    #[inline]
    fn root(&self) -> D::Root {
        self.lower.root()
    }

    #[inline]
    fn to_root(&self, point: PointOf<Self>) -> (PointOf<D::Root>, bool) {
        let shape = self.lower.shape();
        let mut below = self.transform.lower(point, shape);
        let mut valid = self.transform.is_valid(point, shape);
        if const { !T::FACTS.is_trusted } {
            let unchecked = below;
            below = D::Shape::point(0, |leaf| D::Shape::position(unchecked, leaf).collapsed());
            valid &= shape.contains(below);
        }
        let (root, valid_below) = self.lower.to_root(below);
        (root, valid & valid_below)
    }

    #[inline]
    fn may_alias(&self) -> bool {
        self.transform.may_alias(self.lower.shape()) || self.lower.may_alias()
    }
}

impl<D: Descriptor, T: Transform<D::Shape>> Clone for Transformed<D, T> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Descriptor, T: Transform<D::Shape>> Copy for Transformed<D, T> {}

impl<D: Descriptor, T: Transform<D::Shape>> core::fmt::Debug for Transformed<D, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Transformed")
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}

impl<D, T> Argument for Transformed<D, T>
where
    D: Descriptor + for<'a> Argument<Host<'a> = D>,
    T: Transform<D::Shape> + for<'a> Argument<Host<'a> = T>,
{
    type Host<'a> = Self;
    const WORDS: usize = <(D, T, T::Upper)>::WORDS;

    fn encode<E: Encoder>(host: Self, encoder: &mut E) -> Result<(), E::Error> {
        ArgumentError::check_extents(host.shape)?;
        ArgumentError::check_axis(host.transform.longest_axis(host.lower.shape()))?;
        <(D, T, T::Upper)>::encode((host.lower, host.transform, host.shape), encoder)
    }

    #[inline]
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
        // SAFETY: `encode` wrote these three, and checked the extents.
        unsafe {
            let (lower, transform, shape) = <(D, T, T::Upper)>::decode(decoder);
            assume_extents_fit(shape);
            Self {
                lower,
                transform,
                shape,
            }
        }
    }
}
