//! Tilers as types.

use super::unwrap;
use super::value::{SizeAt, Sub, Value};
use crate::algebra::{DynLayout, Tiler};
use crate::message;
use crate::{Const, StaticLayout, StaticShape};

/// What a static layout is composed with, divided by or multiplied by.
///
/// A static layout applies to the whole, `Const<N>` is `N:1`, and a tuple of up to four tilers has
/// one for each mode. So `shape!(3, 4)` is CuTe's `<3:1,4:1>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a static tiler",
    note = "a tiler is a static layout, `Const<N>`, `Skip`, or a tuple of up to four tilers"
)]
pub trait StaticTiler {
    /// The shape of one tile.
    type Tile: StaticShape;
    /// Its value.
    const TILER: Tiler;
    /// The shape of `V`, with an extent for each layout in the tiler.
    #[doc(hidden)]
    type Sizes<V: Value>: StaticShape;
    #[doc(hidden)]
    type Divided<V: Value>: StaticShape;
    #[doc(hidden)]
    type Multiplied<V: Value>: StaticShape;
}

/// A tuple of tilers. Its rank is in its type, so results can be unpacked by it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of tilers",
    note = "a tiled or flat divide, or a flat product, of static layouts needs a tiler for each mode, such as `shape!(3, 4)`"
)]
pub trait ModeTiler: StaticTiler {
    /// The shapes of those divides, from the zipped divide's second mode.
    #[doc(hidden)]
    type Tiled<Rest: Value>: StaticShape;
    #[doc(hidden)]
    type Flat<Rest: Value>: StaticShape;
    /// The shape of a flat product, from the zipped product's first mode.
    #[doc(hidden)]
    type FlatCopies<Block: Value>: StaticShape;
}

/// The layout of `L`, for an operation that has no meaning under a swizzle.
pub(super) const fn unswizzled<L: StaticLayout>() -> DynLayout {
    if L::SWIZZLE.bits() != 0 {
        message!(
            "this operation cannot take the swizzled layout {} o {}",
            L::SWIZZLE,
            L::LAYOUT
        )
        .panic();
    }
    L::LAYOUT
}

macro_rules! single_tiler {
    () => {
        type Sizes<V: Value> = SizeAt<V>;
        type Divided<V: Value> = (Self::Tile, SizeAt<Sub<V, 1>>);
        type Multiplied<V: Value> = (SizeAt<Sub<V, 0>>, Self::Tile);
    };
}

#[diagnostic::do_not_recommend]
impl<L: StaticLayout> StaticTiler for L {
    type Tile = L::Shape;
    const TILER: Tiler = Tiler::whole(&unswizzled::<L>());
    single_tiler!();
}

impl<const N: usize> StaticTiler for Const<N> {
    type Tile = Self;
    const TILER: Tiler = Tiler::whole(&DynLayout::leaf(N, 1));
    single_tiler!();
}

/// CuTe's `_`: a tiler that leaves its mode as it is, in a [`LogicalDivide`](super::LogicalDivide)
/// or a [`LogicalProduct`](super::LogicalProduct).
#[derive(Debug)]
pub enum Skip {}

impl StaticTiler for Skip {
    type Tile = Const<1>;
    const TILER: Tiler = Tiler::SKIP;
    type Sizes<V: Value> = SizeAt<V>;
    type Divided<V: Value> = SizeAt<V>;
    type Multiplied<V: Value> = SizeAt<V>;
}

/// The value of `T`, for an operation whose result has the tiler's shape.
pub(super) const fn unskipped<T: StaticTiler>() -> Tiler {
    assert!(
        !T::TILER.skips(),
        "a static composition has its tiler's shape, so give the mode's size in place of `Skip`"
    );
    T::TILER
}

macro_rules! tuple_tiler {
    ($($T:ident $index:literal)*) => {
        impl<$($T: StaticTiler),*> StaticTiler for ($($T,)*) {
            type Tile = ($($T::Tile,)*);
            const TILER: Tiler = unwrap(Tiler::tuple(&[$($T::TILER),*]));
            type Sizes<V: Value> = ($($T::Sizes<Sub<V, $index>>,)*);
            type Divided<V: Value> = ($($T::Divided<Sub<V, $index>>,)*);
            type Multiplied<V: Value> = ($($T::Multiplied<Sub<V, $index>>,)*);
        }

        impl<$($T: StaticTiler),*> ModeTiler for ($($T,)*) {
            type Tiled<Rest: Value> = (Self::Tile, $($T::Sizes<Sub<Rest, $index>>,)*);
            type Flat<Rest: Value> = ($($T::Tile,)* $($T::Sizes<Sub<Rest, $index>>,)*);
            type FlatCopies<Block: Value> = ($($T::Sizes<Sub<Block, $index>>,)* $($T::Tile,)*);
        }
    };
}

tuple_tiler!(A 0);
tuple_tiler!(A 0 B 1);
tuple_tiler!(A 0 B 1 C 2);
tuple_tiler!(A 0 B 1 C 2 D 3);
