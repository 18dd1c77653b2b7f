//! Exact division of typenum's numbers, from the lowest bit up.
//!
//! With typenum's long division a partition takes four times as long to check. Each operation here
//! has a result, if only [`Inexact`], so that the error comes from the bound that names the extents.

use typenum::{B0, B1, U1, UInt, UTerm};

/// The result of a division that leaves a remainder, or of a subtraction that passes zero.
pub struct Inexact;

/// Declares an operation by its cases: `[parameters] left, right => result`.
macro_rules! operation {
    ($name:ident, $result:ident: $([$($generics:tt)*] $left:ty, $right:ty => $output:ty;)*) => {
        pub trait $name<Right> {
            type Output;
        }
        type $result<Left, Right> = <Left as $name<Right>>::Output;
        $(impl<$($generics)*> $name<$right> for $left {
            type Output = $output;
        })*
    };
}

// Twice a number plus a bit, with no leading zero.
operation! {
    Append, Appended:
    [] UTerm, B0 => UTerm;
    [] UTerm, B1 => U1;
    [N, B, Bit] UInt<N, B>, Bit => UInt<Self, Bit>;
    [Bit] Inexact, Bit => Inexact;
}

operation! {
    Minus, Less:
    [N] N, UTerm => N;
    [M, C] UTerm, UInt<M, C> => Inexact;
    [M, C] Inexact, UInt<M, C> => Inexact;
    [N: Minus<M, Output: Append<B>>, B, M] UInt<N, B>, UInt<M, B0> => Appended<Less<N, M>, B>;
    [N: Minus<M, Output: Append<B0>>, M] UInt<N, B1>, UInt<M, B1> => Appended<Less<N, M>, B0>;
    [N: Minus<M, Output: Minus<U1, Output: Append<B1>>>, M]
        UInt<N, B0>, UInt<M, B1> => Appended<Less<Less<N, M>, U1>, B1>;
}

/// An odd number past 1, whose half is `UInt<D, C>`.
type Odd<D, C> = UInt<UInt<D, C>, B1>;

operation! {
    Over, Divided:
    [N] N, UTerm => Inexact;
    [D, C] UTerm, UInt<D, C> => UTerm;
    [D, C] Inexact, UInt<D, C> => Inexact;
    [N, B] UInt<N, B>, U1 => Self;
    [N: Over<D>, D] UInt<N, B0>, UInt<D, B0> => Divided<N, D>;
    [N, D] UInt<N, B1>, UInt<D, B0> => Inexact;
    [N: Over<Odd<D, C>, Output: Append<B0>>, D, C]
        UInt<N, B0>, Odd<D, C> => Appended<Divided<N, Odd<D, C>>, B0>;
    [N: Minus<UInt<D, C>, Output: Over<Odd<D, C>, Output: Append<B1>>>, D, C]
        UInt<N, B1>, Odd<D, C> => Appended<Divided<Less<N, UInt<D, C>>, Odd<D, C>>, B1>;
}
