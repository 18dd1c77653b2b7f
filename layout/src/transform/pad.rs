//! Padding: invalid elements around a mode.

use super::{Facts, Motion, Transform, axis};
use crate::launch::argument_by_fields;
use crate::shape::{for_each_rank, gcd};
use crate::{Const, Extent, LayoutError, Multiple, Position, Shape, Sum};

/// Adds invalid elements before and after a mode. The extent is static if all three are, and
/// otherwise a `usize`.
#[derive(Clone, Copy, Debug)]
pub struct Pad<Before = usize, After = Before> {
    before: Before,
    after: After,
}

impl<Before: Extent, After: Extent> Pad<Before, After> {
    /// Pads by these amounts.
    #[inline]
    pub const fn new(before: Before, after: After) -> Self {
        Self { before, after }
    }
}

type Padded<Before, Size, After> = Sum<Before, Sum<Size, After>>;

impl<Before: Extent, After: Extent, Lower: Shape> Transform<Lower> for Pad<Before, After> {
    type Upper = <Padded<Before, Lower::Size, After> as Extent>::IfStatic<
        Padded<Before, Lower::Size, After>,
    >;
    const FACTS: Facts<Self> = Facts::trusted(false)
        .moving_axis::<Lower>(Motion::Signed)
        .with_run(0, 0, gcd(Before::FACTOR, After::FACTOR));

    #[inline]
    fn upper(&self, lower: Lower) -> Result<Self::Upper, LayoutError> {
        let padded = Sum(self.before, Sum(lower.total(), self.after));
        Ok(Padded::<Before, Lower::Size, After>::if_static(padded))
    }

    #[inline]
    fn lower(&self, position: Position, lower: Lower) -> Lower::Point {
        lower.split(position - self.before.get())
    }

    #[inline]
    fn is_valid(&self, position: Position, lower: Lower) -> bool {
        (position - self.before.get()).is_within(lower.size())
    }
}

/// Adds invalid elements after a mode, up to a multiple of `N`.
#[derive(Clone, Copy, Debug)]
pub struct PadTo<const N: usize>;

impl<const N: usize, Lower: Shape> Transform<Lower> for PadTo<N> {
    type Upper = Multiple<N>;
    const FACTS: Facts<Self> = {
        assert!(N != 0, "cannot pad to a multiple of 0");
        Facts::trusted(Lower::Size::FACTOR.is_multiple_of(N))
            .moving_axis::<Lower>(Motion::Forward)
            .with_run(0, 0, N)
    };

    #[inline]
    fn upper(&self, lower: Lower) -> Result<Multiple<N>, LayoutError> {
        let padded = axis(lower)?.checked_next_multiple_of(N);
        padded.map(Multiple).ok_or(LayoutError::Overflow)
    }

    #[inline]
    fn lower(&self, position: Position, lower: Lower) -> Lower::Point {
        lower.split(position)
    }

    #[inline]
    fn is_valid(&self, position: Position, lower: Lower) -> bool {
        (const { <Self as Transform<Lower>>::FACTS.is_total }) || position.is_within(lower.size())
    }
}

argument_by_fields!([Before, After] Pad<Before, After> { before: Before, after: After });
argument_by_fields!([const N: usize] PadTo<N> {});

/// A tile shape that [`Tensor::pad_to`](crate::Tensor::pad_to) takes.
pub trait Padding {
    /// A [`PadTo`] for each extent.
    type Transform: Copy;
    /// Its value.
    const TRANSFORM: Self::Transform;
}

impl<const N: usize> Padding for Const<N> {
    type Transform = PadTo<N>;
    const TRANSFORM: PadTo<N> = PadTo;
}

macro_rules! tuple_padding {
    ($([$T:ident $_T:ident $_t:ident $_u:ident])*) => {
        impl<$($T: Padding),*> Padding for ($($T,)*) {
            type Transform = ($($T::Transform,)*);
            const TRANSFORM: Self::Transform = ($($T::TRANSFORM,)*);
        }
    };
}

for_each_rank!(tuple_padding);
