//! Parts of a computed layout's value, from which the type of its shape is made.

use core::marker::PhantomData;

use super::unwrap;
use crate::algebra::DynLayout;
use crate::{At, Count, Counted, NewMode, StaticExtent, StaticLayout, StaticShape, Whole};

/// A layout with no shape type yet.
pub trait Value {
    const LAYOUT: DynLayout;
}

/// The value of a static layout.
pub struct Of<L>(PhantomData<L>);

/// A top-level mode of a value.
pub struct Sub<V, const I: usize>(PhantomData<V>);

/// Counts the coordinates of a value.
pub struct Size<V>(PhantomData<V>);

/// The size of a value, as an extent.
pub(super) type SizeAt<V> = Counted<Size<V>>;

impl<L: StaticLayout> Value for Of<L> {
    const LAYOUT: DynLayout = L::LAYOUT;
}

impl<V: Value, const I: usize> Value for Sub<V, I> {
    const LAYOUT: DynLayout = unwrap(V::LAYOUT.try_mode(I));
}

impl Value for NewMode {
    const LAYOUT: DynLayout = DynLayout::leaf(1, 0);
}

impl<V: Value> Count for Size<V> {
    const COUNT: usize = V::LAYOUT.size();
}

/// What [`modes!`](crate::modes) writes, as a way into a layout's value.
pub trait ModePath {
    #[doc(hidden)]
    type In<V: Value>: Value;
}

impl ModePath for Whole {
    type In<V: Value> = V;
}

impl ModePath for NewMode {
    type In<V: Value> = Self;
}

impl<const I: usize, Then: ModePath> ModePath for At<I, Then> {
    type In<V: Value> = Then::In<Sub<V, I>>;
}

/// A static shape whose rank is in its type: an extent, or a tuple.
pub trait ModeSizes {
    #[doc(hidden)]
    type In<V: Value>: StaticShape;
}

impl<E: StaticExtent> ModeSizes for E {
    type In<V: Value> = SizeAt<V>;
}

/// A static shape whose modes can follow another's in one tuple.
pub trait Unpack {
    type After<First: StaticShape>: StaticShape;
}

impl<E: StaticExtent> Unpack for E {
    type After<First: StaticShape> = (First, E);
}

macro_rules! tuple_unpack {
    ($(($($A:ident)*))*) => {$(
        impl<$($A: StaticShape),*> Unpack for ($($A,)*) {
            type After<First: StaticShape> = (First, $($A,)*);
        }
    )*};
}

tuple_unpack!((A)(A B)(A B C)(A B C D));

/// A static shape that pairs up with `Other`, mode by mode.
#[diagnostic::on_unimplemented(
    message = "shapes `{Self}` and `{Other}` are not tuples of one rank"
)]
pub trait Zip<Other> {
    /// A pair for each mode.
    type Output: StaticShape;
}

macro_rules! tuple_values {
    ($($A:ident $B:ident $index:literal)*) => {
        impl<$($A: Value),*> Value for ($($A,)*) {
            const LAYOUT: DynLayout = unwrap(DynLayout::tuple(&[$($A::LAYOUT),*]));
        }

        impl<$($A: ModePath),*> ModePath for ($($A,)*) {
            type In<V: Value> = ($($A::In<V>,)*);
        }

        impl<$($A),*> ModeSizes for ($($A,)*) {
            type In<V: Value> = ($(SizeAt<Sub<V, $index>>,)*);
        }

        impl<$($A: StaticShape, $B: StaticShape),*> Zip<($($B,)*)> for ($($A,)*) {
            type Output = ($(($A, $B),)*);
        }
    };
}

macro_rules! for_each_prefix {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $A:ident $B:ident $index:literal $($rest:tt)*) => {
        tuple_values!($($done)* $A $B $index);
        for_each_prefix!([$($done)* $A $B $index] $($rest)*);
    };
}

for_each_prefix!([] A0 B0 0 A1 B1 1 A2 B2 2 A3 B3 3 A4 B4 4 A5 B5 5 A6 B6 6 A7 B7 7);
