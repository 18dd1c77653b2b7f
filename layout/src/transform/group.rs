//! Every `N`th position of a mode, where its vectors start.

use core::ops::RangeFull;

use super::{Facts, Transform};
use crate::launch::argument_by_fields;
use crate::shape::for_each_rank;
use crate::{Const, DivisibleBy, Divisor, Extent, HasMode, LayoutError, Multiple, Position, Shape};

/// Keeps the first of every `N` positions of an extent.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Group<const N: usize>;

/// An extent that can be counted in groups of `N`.
#[diagnostic::on_unimplemented(
    message = "extent `{Self}` cannot be cut into vectors of {N}",
    note = "that needs a `Const`, a `Multiple` or a `Divisor` that the width divides",
    note = "if it is a generic `Const`, add `where {Self}: DivisibleBy<Const<{N}>, Quotient: Extent>`"
)]
#[doc(hidden)]
pub trait Groups<const N: usize>: Extent {
    /// The number of groups, which is static if the extent is.
    type Count: Extent;
}

#[diagnostic::do_not_recommend]
impl<const M: usize, const N: usize> Groups<N> for Const<M>
where
    Self: DivisibleBy<Const<N>, Quotient: Extent> + Extent,
{
    type Count = <Self as DivisibleBy<Const<N>>>::Quotient;
}

impl<const M: usize, const N: usize> Groups<N> for Multiple<M> {
    type Count = usize;
}

impl<const M: usize, const N: usize> Groups<N> for Divisor<M> {
    type Count = usize;
}

impl<const N: usize> Groups<N> for usize {
    type Count = usize;
}

impl<E: Groups<N>, const N: usize> Transform<E> for Group<N> {
    type Upper = E::Count;
    const FACTS: Facts<Self> = {
        assert!(N != 0, "a vector needs at least one element");
        Facts::trusted(true)
    };

    #[inline]
    fn upper(&self, lower: E) -> Result<E::Count, LayoutError> {
        E::Count::from_value(Multiple::<N>::new(lower.get())?.get() / N)
    }

    #[inline]
    fn lower(&self, position: Position, _: E) -> Position {
        position * N
    }
}

argument_by_fields!([const N: usize] Group<N> {});

/// A shape whose mode `MODE` can be counted in groups of `N`.
#[diagnostic::on_unimplemented(message = "shape `{Self}` has no mode {MODE} to cut into vectors")]
pub trait GroupMode<const MODE: usize, const N: usize>: HasMode<MODE> {
    /// The transform that keeps the first position of each group.
    type Transform: Transform<Self>;
    /// Its value.
    const TRANSFORM: Self::Transform;
}

impl<E: Groups<N>, const N: usize> GroupMode<0, N> for E {
    type Transform = Group<N>;
    const TRANSFORM: Group<N> = Group;
}

macro_rules! pass {
    ($mode:ident) => {
        RangeFull
    };
}

macro_rules! group_mode {
    ([$($Before:ident)*] [] $indices:tt) => {};
    ([$($Before:ident)*] [$M:ident $($After:ident)*] [$index:literal $($next:literal)*]) => {
        impl<$($Before: Shape,)* $M: Groups<N>, $($After: Shape,)* const N: usize> GroupMode<$index, N>
            for ($($Before,)* $M, $($After,)*)
        where
            ($(pass!($Before),)* Group<N>, $(pass!($After),)*): Transform<Self>,
        {
            type Transform = ($(pass!($Before),)* Group<N>, $(pass!($After),)*);
            const TRANSFORM: Self::Transform = ($(pass!($Before),)* Group, $(pass!($After),)*);
        }

        group_mode!([$($Before)* $M] [$($After)*] [$($next)*]);
    };
}

macro_rules! tuple_group {
    ($([$M:ident $_T:ident $_t:ident $_u:ident])*) => {
        group_mode!([] [$($M)*] [0 1 2 3 4 5 6 7]);
    };
}

for_each_rank!(tuple_group);
