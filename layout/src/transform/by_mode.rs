//! Tuples of transforms, and the two simplest entries: `..` and an index.

use core::ops::RangeFull;

use super::{Facts, Motion, Transform};
use crate::shape::{Prepend, for_each_rank};
use crate::{Const, Coordinate, LayoutError, Position, Shape};

/// Passes a mode through.
impl<Lower: Shape> Transform<Lower> for RangeFull {
    type Upper = Lower;
    const FACTS: Facts<Self> = Facts::trusted(true)
        .moving(Motion::Forward)
        .tiling()
        .with_leaves(0, 0, Lower::LEAVES.count);

    #[inline]
    fn upper(&self, lower: Lower) -> Result<Lower, LayoutError> {
        Ok(lower)
    }

    #[inline]
    fn lower(&self, point: Lower::Point, _: Lower) -> Lower::Point {
        point
    }
}

/// Freezes a mode at an index, which drops it from the shape.
impl<Lower: Shape> Transform<Lower> for usize {
    type Upper = ();
    const FACTS: Facts<Self> = Facts::trusted(true).moving(Motion::Forward);

    #[inline]
    fn upper(&self, lower: Lower) -> Result<(), LayoutError> {
        self.locate(lower).map(drop)
    }

    #[inline]
    fn lower(&self, (): (), lower: Lower) -> Lower::Point {
        lower.split(Position::ZERO + *self)
    }

    fn longest_axis(&self, _: Lower) -> usize {
        *self
    }
}

/// Freezes a mode at a static index, which is checked at compile time if the mode is static too.
impl<Lower: Shape, const N: usize> Transform<Lower> for Const<N> {
    type Upper = ();
    const FACTS: Facts<Self> = Facts::trusted(true).moving(Motion::Forward);

    #[inline]
    fn upper(&self, lower: Lower) -> Result<(), LayoutError> {
        self.locate(lower).map(drop)
    }

    #[inline]
    fn lower(&self, (): (), lower: Lower) -> Lower::Point {
        lower.split(Position::step(N))
    }

    fn longest_axis(&self, _: Lower) -> usize {
        N
    }
}

impl Transform<()> for () {
    type Upper = ();
    const FACTS: Facts<Self> = Facts::trusted(true).moving(Motion::Forward).tiling();

    #[inline]
    fn upper(&self, (): ()) -> Result<(), LayoutError> {
        Ok(())
    }

    #[inline]
    fn lower(&self, (): (), (): ()) {}
}

macro_rules! tuple_transform {
    ([$L:ident $T:ident $l:ident $t:ident] $([$Ls:ident $Ts:ident $ls:ident $ts:ident])*) => {
        #[diagnostic::do_not_recommend]
        impl<$L: Shape, $T: Transform<$L>, $($Ls: Shape, $Ts: Copy,)* Rest: Shape>
            Transform<($L, $($Ls,)*)> for ($T, $($Ts,)*)
        where
            ($($Ts,)*): Transform<($($Ls,)*), Upper = Rest>,
            $T::Upper: Prepend<Rest>,
        {
            type Upper = <$T::Upper as Prepend<Rest>>::Output;
            const FACTS: Facts<Self> = Facts::beside(
                $T::FACTS,
                $L::LEAVES.count,
                $T::Upper::LEAVES.count,
                <($($Ts,)*) as Transform<($($Ls,)*)>>::FACTS,
            );

            #[inline]
            fn upper(&self, ($l, $($ls,)*): ($L, $($Ls,)*)) -> Result<Self::Upper, LayoutError> {
                let ($t, $($ts,)*) = *self;
                Ok($t.upper($l)?.prepend(($($ts,)*).upper(($($ls,)*))?))
            }

            #[inline]
            fn fits(&self, ($l, $($ls,)*): ($L, $($Ls,)*)) -> bool {
                let ($t, $($ts,)*) = *self;
                $t.fits($l) & ($($ts,)*).fits(($($ls,)*))
            }

            #[inline]
            #[track_caller]
            fn upper_or_panic(&self, ($l, $($ls,)*): ($L, $($Ls,)*)) -> Self::Upper {
                let ($t, $($ts,)*) = *self;
                $t.upper_or_panic($l).prepend(($($ts,)*).upper_or_panic(($($ls,)*)))
            }

            #[inline]
            fn lower(
                &self,
                point: <Self::Upper as Shape>::Point,
                ($l, $($ls,)*): ($L, $($Ls,)*),
            ) -> ($L::Point, $($Ls::Point,)*) {
                let ($t, $($ts,)*) = *self;
                let (first, rest) = $T::Upper::unprepend(point);
                let ($($ls,)*) = ($($ts,)*).lower(rest, ($($ls,)*));
                ($t.lower(first, $l), $($ls,)*)
            }

            #[inline]
            fn is_valid(&self, point: <Self::Upper as Shape>::Point, ($l, $($ls,)*): ($L, $($Ls,)*)) -> bool {
                let ($t, $($ts,)*) = *self;
                let (first, rest) = $T::Upper::unprepend(point);
                $t.is_valid(first, $l) & ($($ts,)*).is_valid(rest, ($($ls,)*))
            }

            #[inline]
            fn may_alias(&self, ($l, $($ls,)*): ($L, $($Ls,)*)) -> bool {
                let ($t, $($ts,)*) = *self;
                $t.may_alias($l) || ($($ts,)*).may_alias(($($ls,)*))
            }

            fn longest_axis(&self, ($l, $($ls,)*): ($L, $($Ls,)*)) -> usize {
                let ($t, $($ts,)*) = *self;
                $t.longest_axis($l).max(($($ts,)*).longest_axis(($($ls,)*)))
            }
        }
    };
}

for_each_rank!(tuple_transform);
