//! Layouts that are computed at compile time.

use core::fmt;
use core::marker::PhantomData;

use super::{Axes, Descriptor, Pieces, PointOf, Root, Run, root_descriptor};
use crate::algebra::{DynLayout, DynSwizzle, DynSwizzled};
use crate::error::or_panic;
use crate::hint::{is_known, opaque};
use crate::launch::{Argument, Decoder, Encoder};
use crate::offset::Distance;
use crate::shape::gcd;
use crate::shape::sealed::Sealed;
use crate::unroll::{Count, unroll};
use crate::{Coordinate, Invariant, Offset, Shape, StaticShape};

/// A type that stands for a layout known at compile time.
///
/// The value may come from any `const fn` of [`algebra`](crate::algebra), so generic code can
/// compute a layout with no bounds on the steps in between. [`Static`] makes it a descriptor.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a static layout",
    note = "every extent and stride must be known at compile time, as in `layout!((8, 32):(32, 1))`"
)]
pub trait StaticLayout {
    /// The coordinates that it takes. The value may nest them more finely.
    type Shape: StaticShape;
    /// The layout before its swizzle.
    const LAYOUT: DynLayout;
    /// The swizzle that is applied to the layout's offsets.
    const SWIZZLE: DynSwizzle = DynSwizzle::IDENTITY;
}

/// The zero-sized descriptor of a [`StaticLayout`].
///
/// ```
/// use tilewright_layout::computed::RightInverse;
/// use tilewright_layout::{Static, layout};
///
/// let inverse = Static::<RightInverse<layout!((4, 8):(8, 1))>>::new();
/// assert_eq!(inverse.to_string(), "(8,4):(4,1)");
/// assert_eq!(inverse.offset(9), 5);
/// ```
pub struct Static<L>(Invariant<L>);

impl<L: StaticLayout> Static<L> {
    pub(crate) const PIECES: Pieces = Pieces::new(&L::LAYOUT, &L::Shape::LEAVES);

    /// The number of elements that its storage must hold.
    pub const COSIZE: usize = if L::SWIZZLE.bits() == 0 {
        L::LAYOUT.cosize()
    } else {
        let shift = L::SWIZZLE.shift();
        let changed = L::SWIZZLE.base()
            + L::SWIZZLE.bits()
            + if shift < 0 { shift.unsigned_abs() } else { 0 };
        L::LAYOUT.cosize().next_multiple_of(1 << changed)
    };

    /// The swizzle repeats after this many elements.
    pub const PERIOD: usize = if L::SWIZZLE.bits() == 0 {
        1
    } else {
        1 << (L::SWIZZLE.base() + L::SWIZZLE.bits() + L::SWIZZLE.shift().unsigned_abs())
    };

    /// The layout and its swizzle, as a value for the [`algebra`](crate::algebra).
    pub const VALUE: DynSwizzled = {
        // Cutting it checks the value against its shape.
        let _ = Self::PIECES;
        DynSwizzled::new(L::SWIZZLE, &L::LAYOUT)
    };

    /// The descriptor.
    #[inline]
    pub const fn new() -> Self {
        Self(PhantomData)
    }

    /// The offset of a coordinate.
    ///
    /// # Panics
    /// If it lies outside the shape.
    #[inline]
    #[track_caller]
    pub fn offset(&self, coordinate: impl Coordinate<L::Shape>) -> usize {
        self.locate(or_panic(coordinate.locate(L::Shape::VALUE)))
            .get()
    }

    /// The offset of a point before the swizzle, which is how TMA and `wgmma` take addresses.
    #[doc(hidden)]
    #[inline]
    pub fn locate_unswizzled(point: PointOf<Self>) -> Offset {
        Offset::new(Self::unswizzled(point))
    }

    #[inline]
    fn unswizzled(point: PointOf<Self>) -> Distance {
        let mut offset = Distance::ZERO;
        unroll::<Self>(|number| {
            let piece = const { &Self::PIECES.pieces }[number];
            let digit = piece.digit(L::Shape::position(point, piece.leaf));
            offset = offset.plus(digit.times_stride(piece.stride));
        });
        offset
    }
}

impl<L: StaticLayout> Count for Static<L> {
    const COUNT: usize = Self::PIECES.count;
}

impl<L> Sealed for Static<L> {}

impl<L: StaticLayout> Descriptor for Static<L> {
    type Shape = L::Shape;
    const RUN: Run = {
        let run = Self::PIECES.run();
        let kept_together = if L::SWIZZLE.bits() == 0 {
            0
        } else {
            1 << L::SWIZZLE.base()
        };
        Run {
            width: gcd(run.width, kept_together),
            ..run
        }
    };
    const AXES: Axes = Axes::of_root(L::Shape::LEAVES.count, false);
    root_descriptor!();

    #[inline]
    fn shape(&self) -> L::Shape {
        L::Shape::VALUE
    }

    #[inline]
    fn may_alias(&self) -> bool {
        const { !matches!(L::LAYOUT.is_injective(), Ok(true)) }
    }
}

impl<L: StaticLayout> Root for Static<L> {
    #[inline]
    fn distance(&self, point: PointOf<Self>, scale: usize) -> Distance {
        let plain = Self::unswizzled(point);
        // Whole periods pass through a swizzle unchanged, so they can remain an immediate.
        let within = plain.step & (Self::PERIOD as isize - 1);
        let swizzled = |offset: isize| L::SWIZZLE.apply(offset as usize).wrapping_mul(scale);
        let is_linear = L::SWIZZLE.bits() != 0 && scale > 1 && scale.is_power_of_two();
        let base = if is_linear && is_known(plain.base & within == 0) {
            // With no carry the sum is an xor, which a swizzle distributes over.
            opaque(swizzled(plain.base)) ^ swizzled(within)
        } else {
            swizzled(plain.base.wrapping_add(within))
        };
        Distance {
            base: base as isize,
            step: (plain.step - within).wrapping_mul(scale as isize),
            ..plain
        }
    }

    #[inline]
    fn cosize(&self) -> usize {
        Self::COSIZE
    }
}

impl<L> Clone for Static<L> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<L> Copy for Static<L> {}

impl<L: StaticLayout> Default for Static<L> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl<L: StaticLayout> fmt::Display for Static<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if L::SWIZZLE.bits() != 0 {
            write!(f, "{} o ", L::SWIZZLE)?;
        }
        write!(f, "{}", L::LAYOUT)
    }
}

impl<L: StaticLayout> fmt::Debug for Static<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<L: StaticLayout> Argument for Static<L> {
    type Host<'a> = Self;
    const WORDS: usize = 0;

    fn encode<E: Encoder>(_: Self, _: &mut E) -> Result<(), E::Error> {
        Ok(())
    }

    #[inline]
    unsafe fn decode(_: &mut Decoder<'_>) -> Self {
        Self::new()
    }
}

impl<L: StaticLayout> StaticLayout for Static<L> {
    type Shape = L::Shape;
    const LAYOUT: DynLayout = L::LAYOUT;
    const SWIZZLE: DynSwizzle = L::SWIZZLE;
}
