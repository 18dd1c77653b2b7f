//! Tuples of shapes. Each is treated as its first mode and the tuple of the rest.

use core::fmt;

use const_format::formatcp;
use generic_array::{GenericArray, arr};

use super::division::KnownExtent;
use super::sealed::Sealed;
use super::{Const, Extent, Leaves, Mode, Product, Shape, StaticShape, Strides};
use crate::algebra::{AlgebraError, DynLayout, MAX_DEPTH};
use crate::computed::unwrap;
use crate::{Element, LayoutError, Position};

/// Calls a macro for each rank from one to eight, with two type names and two value names a mode.
macro_rules! for_each_rank {
    ($callback:ident) => {
        $crate::shape::for_each_rank!($callback
            [A7 B7 a7 b7] [A6 B6 a6 b6] [A5 B5 a5 b5] [A4 B4 a4 b4]
            [A3 B3 a3 b3] [A2 B2 a2 b2] [A1 B1 a1 b1] [A0 B0 a0 b0]);
    };
    ($callback:ident $only:tt) => { $callback!($only); };
    ($callback:ident $first:tt $($rest:tt)+) => {
        $callback!($first $($rest)+);
        $crate::shape::for_each_rank!($callback $($rest)+);
    };
}
pub(crate) use for_each_rank;

impl Sealed for () {}

/// The shape of a single element, which is what indexing every mode leaves.
impl Shape for () {
    type Point = ();
    type MultiIndex = ();
    type Rank = typenum::U0;
    type Size = Const<1>;
    type Packed<First: Extent> = ();
    const RANK: usize = 0;
    const DEPTH: usize = 0;
    const LEAVES: Leaves = Leaves::NONE;

    #[inline]
    fn split(self, _: Position) {}

    #[inline]
    fn mode_sizes(self) -> GenericArray<usize, Self::Rank> {
        arr![]
    }

    #[inline]
    fn with_leaf_values(_: usize, _: impl Fn(usize) -> usize + Copy) -> Result<(), LayoutError> {
        Ok(())
    }

    #[inline]
    fn split_off(self, index: Position) -> (Position, ()) {
        (index, ())
    }

    #[inline]
    fn to_multi_index((): ()) {}

    #[inline]
    fn multi_index_leaf((): (), _: usize) -> isize {
        0
    }

    #[inline]
    fn join(self, (): ()) -> Position {
        Position::ZERO
    }

    #[inline]
    fn total(self) -> Const<1> {
        Const
    }

    #[inline]
    fn packed<First: Extent>(self, _: First) {}

    #[inline]
    fn leaf(self, _: usize) -> usize {
        1
    }

    #[inline]
    fn position((): (), _: usize) -> Position {
        Position::ZERO
    }

    #[inline]
    fn point(_: usize, _: impl Fn(usize) -> Position + Copy) {}

    fn write(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("()")
    }
}

impl Strides<()> for () {
    const LAYOUT: DynLayout = unwrap(DynLayout::tuple(&[]));

    fn to_dyn(self, (): ()) -> Result<DynLayout, AlgebraError> {
        DynLayout::tuple(&[])
    }
}

const fn depth_around(modes: &[usize]) -> usize {
    let (mut deepest, mut mode) = (0, 0);
    while mode < modes.len() {
        if modes[mode] > deepest {
            deepest = modes[mode];
        }
        mode += 1;
    }
    if deepest >= MAX_DEPTH {
        panic!("{}", formatcp!("a shape may nest at most {MAX_DEPTH} deep"));
    }
    deepest + 1
}

/// Puts a shape before the modes of the tuple `Rest`, unless it is `()`, a mode that was dropped.
#[doc(hidden)]
pub trait Prepend<Rest: Shape>: Shape {
    type Output: Shape;
    fn prepend(self, rest: Rest) -> Self::Output;
    fn unprepend(point: <Self::Output as Shape>::Point) -> (Self::Point, Rest::Point);
}

impl<Rest: Shape> Prepend<Rest> for () {
    type Output = Rest;

    #[inline]
    fn prepend(self, rest: Rest) -> Rest {
        rest
    }

    #[inline]
    fn unprepend(point: Rest::Point) -> ((), Rest::Point) {
        ((), point)
    }
}

/// The type of the packed strides: each mode starts where those before it end.
macro_rules! packed_type {
    ($first:ty; [$($done:ty,)*]) => { ($($done,)*) };
    ($first:ty; [$($done:ty,)*] $mode:ident $($rest:ident)*) => {
        packed_type!(Product<$first, $mode::Size>; [$($done,)* $mode::Packed<$first>,] $($rest)*)
    };
}

macro_rules! array_type {
    ($element:ty;) => { $element };
    ($element:ty; $mode:ident $($rest:ident)*) => { array_type!($mode::Array<$element>; $($rest)*) };
}

macro_rules! tuple_shape {
    ([$A:ident $B:ident $a:ident $b:ident] $([$As:ident $Bs:ident $as:ident $bs:ident])*) => {
        impl<$A: Sealed, $($As: Sealed),*> Sealed for ($A, $($As,)*) {}
        impl<$A: Shape, $($As: Shape),*> Mode for ($A, $($As,)*) {}

        impl<$A: Shape, $($As: Shape),*> Shape for ($A, $($As,)*) {
            type Point = ($A::Point, $($As::Point,)*);
            type MultiIndex = ($A::MultiIndex, $($As::MultiIndex,)*);
            type Rank = <Const<{ [stringify!($a), $(stringify!($as)),*].len() }> as KnownExtent>::Number;
            type Size = Product<$A::Size, <($($As,)*) as Shape>::Size>;
            type Packed<First: Extent> = packed_type!(First; [] $A $($As)*);
            const RANK: usize = 1 + <($($As,)*)>::RANK;
            const DEPTH: usize = depth_around(&[$A::DEPTH, $($As::DEPTH),*]);
            const LEAVES: Leaves = $A::LEAVES $(.then(&$As::LEAVES))*;

            #[inline]
            fn split(self, index: Position) -> Self::Point {
                let ($a, $($as,)*) = self;
                let (rest, first) =
                    if const { Self::RANK == 1 } { (Position::ZERO, $a.split(index)) } else { $a.split_off(index) };
                let ($($bs,)*) = ($($as,)*).split(rest);
                (first, $($bs,)*)
            }

            #[inline]
            fn mode_sizes(self) -> GenericArray<usize, Self::Rank> {
                let ($a, $($as,)*) = self;
                arr![$a.size(), $($as.size()),*]
            }

            #[inline]
            fn with_leaf_values(first: usize, leaf: impl Fn(usize) -> usize + Copy) -> Result<Self, LayoutError> {
                let mode = $A::with_leaf_values(first, leaf)?;
                let ($($as,)*) = Shape::with_leaf_values(first + const { $A::LEAVES.count }, leaf)?;
                Ok((mode, $($as,)*))
            }

            #[inline]
            fn split_off(self, index: Position) -> (Position, Self::Point) {
                let ($a, $($as,)*) = self;
                let (rest, first) = $a.split_off(index);
                let (rest, ($($bs,)*)) = ($($as,)*).split_off(rest);
                (rest, (first, $($bs,)*))
            }

            #[inline]
            fn to_multi_index(($b, $($bs,)*): Self::Point) -> Self::MultiIndex {
                ($A::to_multi_index($b), $($As::to_multi_index($bs),)*)
            }

            #[inline]
            fn multi_index_leaf(($b, $($bs,)*): Self::MultiIndex, leaf: usize) -> isize {
                match leaf.checked_sub(const { $A::LEAVES.count }) {
                    None => $A::multi_index_leaf($b, leaf),
                    Some(leaf) => <($($As,)*)>::multi_index_leaf(($($bs,)*), leaf),
                }
            }

            #[inline]
            fn join(self, ($b, $($bs,)*): Self::Point) -> Position {
                let ($a, $($as,)*) = self;
                $a.join($b) + ($($as,)*).join(($($bs,)*)) * $a.size()
            }

            #[inline]
            fn total(self) -> Self::Size {
                let ($a, $($as,)*) = self;
                Product($a.total(), ($($as,)*).total())
            }

            #[inline]
            fn packed<First: Extent>(self, first: First) -> Self::Packed<First> {
                let ($a, $($as,)*) = self;
                let ($($bs,)*) = ($($as,)*).packed(Product(first, $a.total()));
                ($a.packed(first), $($bs,)*)
            }

            #[inline]
            fn leaf(self, leaf: usize) -> usize {
                let ($a, $($as,)*) = self;
                match leaf.checked_sub(const { $A::LEAVES.count }) {
                    None => $a.leaf(leaf),
                    Some(leaf) => ($($as,)*).leaf(leaf),
                }
            }

            #[inline]
            fn position(($b, $($bs,)*): Self::Point, leaf: usize) -> Position {
                match leaf.checked_sub(const { $A::LEAVES.count }) {
                    None => $A::position($b, leaf),
                    Some(leaf) => <($($As,)*)>::position(($($bs,)*), leaf),
                }
            }

            #[inline]
            fn point(first: usize, position: impl Fn(usize) -> Position + Copy) -> Self::Point {
                let ($($bs,)*) = <($($As,)*)>::point(first + const { $A::LEAVES.count }, position);
                ($A::point(first, position), $($bs,)*)
            }

            fn write(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let ($a, $($as,)*) = self;
                f.write_str("(")?;
                $a.write(f)?;
                $(f.write_str(",")?; $as.write(f)?;)*
                f.write_str(")")
            }
        }

        impl<$A: StaticShape, $($As: StaticShape),*> StaticShape for ($A, $($As,)*) {
            type Array<T: Element> = array_type!(T; $A $($As)*);
            const VALUE: Self = ($A::VALUE, $($As::VALUE,)*);
            const SIZE: usize = Self::Size::FACTOR;
        }

        #[diagnostic::do_not_recommend]
        impl<$A: Shape, $B: Strides<$A>, $($As: Shape, $Bs: Strides<$As>),*>
            Strides<($A, $($As,)*)> for ($B, $($Bs,)*)
        {
            const LAYOUT: DynLayout = unwrap(DynLayout::tuple(&[$B::LAYOUT, $($Bs::LAYOUT),*]));

            fn to_dyn(self, ($a, $($as,)*): ($A, $($As,)*)) -> Result<DynLayout, AlgebraError> {
                let ($b, $($bs,)*) = self;
                DynLayout::tuple(&[$b.to_dyn($a)?, $($bs.to_dyn($as)?),*])
            }
        }

        impl<$A: Mode, $($As: Shape),*> Prepend<($($As,)*)> for $A {
            type Output = ($A, $($As,)*);

            #[inline]
            fn prepend(self, ($($as,)*): ($($As,)*)) -> Self::Output {
                (self, $($as,)*)
            }

            #[inline]
            fn unprepend(
                ($b, $($bs,)*): <Self::Output as Shape>::Point,
            ) -> ($A::Point, <($($As,)*) as Shape>::Point) {
                ($b, ($($bs,)*))
            }
        }
    };
}

for_each_rank!(tuple_shape);
