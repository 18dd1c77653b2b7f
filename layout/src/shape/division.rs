//! Exact division of static shapes, in types.

use core::ops::{Add, Mul};

use typenum::{B0, B1, UInt, UTerm};

use super::quotient::Over;
use super::{Const, Product, SizeOf, StaticShape, Sum, for_each_rank};

/// A static tile shape that the thread shape `Threads` divides, mode by mode.
///
/// It is the one bound that a partition needs in generic code: `Tile: DivisibleBy<T::Grid>` for a
/// [`ThreadLayout`](crate::ThreadLayout) `T`. An extent of the threads may face a nested mode.
#[diagnostic::on_unimplemented(
    message = "tile extent `{Self}` is not divisible by thread extent `{Threads}`",
    label = "each mode of a static tile needs a thread extent that divides it",
    note = "extents may be any number to 512, multiples of 16 to 4096, and of 512 to 65536"
)]
pub trait DivisibleBy<Threads>: StaticShape {
    /// The shape of one thread's share, nested like `Threads`.
    type Quotient: StaticShape;
}

/// The shape of one thread's share of `Tile`, among threads of shape `Threads`.
pub type Quotient<Tile, Threads> = <Tile as DivisibleBy<Threads>>::Quotient;

/// A static shape whose size is known as a typenum number.
#[diagnostic::on_unimplemented(
    message = "extent `{Self}` is generic, or is not one of those that can be divided at compile time",
    note = "they are any number to 512, multiples of 16 to 4096, and of 512 to 65536"
)]
pub trait KnownExtent {
    type Number;
}

/// [`KnownExtent`] for one side of a division, whose error can so give the whole clause.
#[diagnostic::on_unimplemented(
    message = "extent `{Self}` is generic, or is not one of those that can be divided at compile time",
    label = "if it is generic, add `where {Tile}: DivisibleBy<{Threads}>`",
    note = "a known extent may be any number to 512, a multiple of 16 to 4096, or of 512 to 65536"
)]
pub trait KnownIn<Tile, Threads> {
    type Number;
}

#[diagnostic::do_not_recommend]
impl<E: KnownExtent, Tile, Threads> KnownIn<Tile, Threads> for E {
    type Number = E::Number;
}

/// A typenum number that is known as a [`Const`].
#[diagnostic::on_unimplemented(
    message = "a thread's extent is not one of those that division can give at compile time",
    note = "they are any number to 512, multiples of 16 to 4096, and of 512 to 65536"
)]
pub trait ToConst {
    type Const: StaticShape;
}

macro_rules! number {
    ($value:literal, $number:ty) => {
        impl KnownExtent for Const<$value> {
            type Number = $number;
        }

        impl ToConst for $number {
            type Const = Const<$value>;
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/numbers.rs"));

impl KnownExtent for () {
    type Number = typenum::U1;
}

impl<A: KnownExtent<Number: Mul<B::Number>>, B: KnownExtent> KnownExtent for Product<A, B> {
    type Number = typenum::Prod<A::Number, B::Number>;
}

impl<A: KnownExtent<Number: Add<B::Number>>, B: KnownExtent> KnownExtent for Sum<A, B> {
    type Number = typenum::Sum<A::Number, B::Number>;
}

impl<S: KnownExtent> KnownExtent for SizeOf<S> {
    type Number = S::Number;
}

/// The result of a division that leaves no remainder.
#[diagnostic::on_unimplemented(
    message = "tile extent `{Tile}` is not divisible by thread extent `{Threads}`",
    label = "each mode of a static tile needs a thread extent that divides it"
)]
pub trait Exact<Tile, Threads> {
    type Number;
}

#[diagnostic::do_not_recommend]
impl<Tile, Threads> Exact<Tile, Threads> for UTerm {
    type Number = Self;
}

#[diagnostic::do_not_recommend]
impl<Tile, Threads, N, B> Exact<Tile, Threads> for UInt<N, B> {
    type Number = Self;
}

impl<Tile, const N: usize, Dividend, Divisor, Result> DivisibleBy<Const<N>> for Tile
where
    Tile: StaticShape + KnownIn<Tile, Const<N>, Number = Dividend>,
    Const<N>: KnownIn<Tile, Const<N>, Number = Divisor>,
    Dividend: Over<Divisor, Output = Result>,
    Result: Exact<Tile, Const<N>, Number: ToConst>,
{
    type Quotient = <Result::Number as ToConst>::Const;
}

macro_rules! tuple_division {
    ([$A:ident $B:ident $a:ident $b:ident] $([$As:ident $Bs:ident $as:ident $bs:ident])*) => {
        impl<$A, $($As),*> KnownExtent for ($A, $($As,)*)
        where
            Product<$A, ($($As,)*)>: KnownExtent,
        {
            type Number = <Product<$A, ($($As,)*)> as KnownExtent>::Number;
        }

        impl<$A: DivisibleBy<$B>, $B, $($As: DivisibleBy<$Bs>, $Bs),*> DivisibleBy<($B, $($Bs,)*)>
            for ($A, $($As,)*)
        {
            type Quotient = ($A::Quotient, $($As::Quotient,)*);
        }
    };
}

for_each_rank!(tuple_division);
