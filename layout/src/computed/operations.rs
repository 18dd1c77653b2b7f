//! One type for each operation.

use core::marker::PhantomData;

use super::tiler::{unskipped, unswizzled};
use super::value::{Of, SizeAt, Sub, Unpack, Value};
use super::{ModePath, ModeSizes, ModeTiler, StaticTiler, Zip, unwrap};
use crate::algebra::{AlgebraError, DynLayout, DynSwizzle, Nested};
use crate::message;
use crate::{Const, Selection, SizeOf, Static, StaticLayout, StaticShape, Strides};

/// The result, or a compile error that gives the reason and then the first operand.
const fn answer<L: StaticLayout>(
    operation: &str,
    result: Result<DynLayout, AlgebraError>,
) -> DynLayout {
    match result {
        Ok(layout) => layout,
        Err(error) => message!("{operation} is refused: {error} (of layout {})", L::LAYOUT).panic(),
    }
}

macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $name:ident<$L:ident $(, $Operand:ident)*> where [$($bounds:tt)*] {
            shape: $shape:ty,
            layout: $layout:expr,
            $(swizzle: $swizzle:expr,)?
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<$L $(, $Operand)*>(PhantomData<($L, $($Operand,)*)>);

        impl<$L: StaticLayout $(, $Operand)*> StaticLayout for $name<$L $(, $Operand)*>
        where
            $($bounds)*
        {
            type Shape = $shape;
            const LAYOUT: DynLayout = $layout;
            $(const SWIZZLE: DynSwizzle = $swizzle;)?
        }
    )*};
}

operations! {
    /// `L` taking the coordinates `S`, which must have its size and cut it evenly. That gives a
    /// computed layout a shape that can be written down, and that registers can have.
    Reshaped<L, S> where [S: StaticShape] {
        shape: S,
        layout: answer::<L>("reshaping", L::LAYOUT.composition(&packed_like::<L, S>())),
        swizzle: L::SWIZZLE,
    }

    /// The modes of `L` that [`modes!`](crate::modes) names.
    Select<L, P> where [P: ModePath + Selection<L::Shape, Output: StaticShape>] {
        shape: P::Output,
        layout: <P::In<Of<L>>>::LAYOUT,
        swizzle: L::SWIZZLE,
    }

    /// The same function of a 1-D index, with the fewest leaves.
    Coalesce<L> where [] {
        shape: SizeOf<L::Shape>,
        layout: L::LAYOUT.coalesce(),
        swizzle: L::SWIZZLE,
    }

    /// `L(T(i))`, with the shape of the tiler `T`.
    Composition<L, T> where [T: StaticTiler] {
        shape: T::Tile,
        layout: answer::<L>("composition", L::LAYOUT.composition_by(&unskipped::<T>())),
        swizzle: L::SWIZZLE,
    }

    /// Where copies of `L` start, to fill the offsets below the size of the shape `Size`.
    Complement<L, Size> where [Size: StaticShape] {
        shape: SizeAt<Of<Self>>,
        layout: answer::<L>("complement", unswizzled::<L>().complement(Size::SIZE)),
    }

    /// Each part of `L` that the tiler `T` faces, as (within a tile, which tile).
    LogicalDivide<L, T> where [T: StaticTiler] {
        shape: T::Divided<Of<Self>>,
        layout: answer::<L>("logical_divide", L::LAYOUT.logical_divide(&T::TILER)),
        swizzle: L::SWIZZLE,
    }

    /// `L` as (the tile, the tiles).
    ZippedDivide<L, T> where [T: StaticTiler] {
        shape: (T::Tile, T::Sizes<Sub<Of<Self>, 1>>),
        layout: answer::<L>("zipped_divide", L::LAYOUT.zipped_divide(&T::TILER)),
        swizzle: L::SWIZZLE,
    }

    /// A [`ZippedDivide`] with its second mode unpacked.
    TiledDivide<L, T> where [T: ModeTiler] {
        shape: T::Tiled<Sub<Of<ZippedDivide<L, T>>, 1>>,
        layout: answer::<L>("tiled_divide", L::LAYOUT.tiled_divide(&T::TILER)),
        swizzle: L::SWIZZLE,
    }

    /// A [`ZippedDivide`] with both modes unpacked.
    FlatDivide<L, T> where [T: ModeTiler] {
        shape: T::Flat<Sub<Of<ZippedDivide<L, T>>, 1>>,
        layout: answer::<L>("flat_divide", L::LAYOUT.flat_divide(&T::TILER)),
        swizzle: L::SWIZZLE,
    }

    /// Each part of `L` that the tiler `T` faces, as (itself, its copies).
    LogicalProduct<L, T> where [T: StaticTiler] {
        shape: T::Multiplied<Of<Self>>,
        layout: answer::<L>("logical_product", L::LAYOUT.logical_product(&T::TILER)),
        swizzle: L::SWIZZLE,
    }

    /// `L` repeated by the tiler `T`, as (itself, its copies).
    ZippedProduct<L, T> where [T: StaticTiler] {
        shape: (T::Sizes<Sub<Of<Self>, 0>>, T::Tile),
        layout: answer::<L>("zipped_product", L::LAYOUT.zipped_product(&T::TILER)),
        swizzle: L::SWIZZLE,
    }

    /// A [`ZippedProduct`] with its second mode unpacked.
    TiledProduct<L, T> where [T: StaticTiler<Tile: Unpack>] {
        shape: <T::Tile as Unpack>::After<T::Sizes<Sub<Of<ZippedProduct<L, T>>, 0>>>,
        layout: answer::<L>("tiled_product", L::LAYOUT.tiled_product(&T::TILER)),
        swizzle: L::SWIZZLE,
    }

    /// A [`ZippedProduct`] with both modes unpacked.
    FlatProduct<L, T> where [T: ModeTiler] {
        shape: T::FlatCopies<Sub<Of<ZippedProduct<L, T>>, 0>>,
        layout: answer::<L>("flat_product", L::LAYOUT.flat_product(&T::TILER)),
        swizzle: L::SWIZZLE,
    }

    /// Whole blocks `L`, arranged as the layout `Copies`.
    BlockedProduct<L, Copies> where [Copies: StaticLayout, L::Shape: Zip<Copies::Shape>] {
        shape: <L::Shape as Zip<Copies::Shape>>::Output,
        layout: answer::<L>("blocked_product", L::LAYOUT.blocked_product(&unswizzled::<Copies>())),
        swizzle: L::SWIZZLE,
    }

    /// The blocks of a [`BlockedProduct`], interleaved.
    RakedProduct<L, Copies> where [Copies: StaticLayout<Shape: Zip<L::Shape>>] {
        shape: <Copies::Shape as Zip<L::Shape>>::Output,
        layout: answer::<L>("raked_product", L::LAYOUT.raked_product(&unswizzled::<Copies>())),
        swizzle: L::SWIZZLE,
    }

    /// The index in `L` of each offset 0, 1, 2, … up to the first gap.
    RightInverse<L> where [] {
        shape: SizeAt<Of<Self>>,
        layout: unswizzled::<L>().right_inverse(),
    }

    /// The index in `L` of every offset that it has.
    LeftInverse<L> where [] {
        shape: SizeAt<Of<Self>>,
        layout: answer::<L>("left_inverse", unswizzled::<L>().left_inverse()),
    }

    /// The bytes that `L` lays out in elements of type `From`, in elements of type `To`.
    Recast<L, From, To> where [L::Shape: ModeSizes] {
        shape: <L::Shape as ModeSizes>::In<Of<Self>>,
        layout: *unwrap(Static::<L>::VALUE.recast(8 * size_of::<From>(), 8 * size_of::<To>())).layout(),
        swizzle: unwrap(Static::<L>::VALUE.recast(8 * size_of::<From>(), 8 * size_of::<To>())).swizzle(),
    }
}

/// Whole copies of `L` that fill the shape `S`, which may have more modes, such as stages.
///
/// They run along the leftmost mode first, or along the mode of the least number in `Order`.
///
/// ```
/// use tilewright_layout::computed::TileToShape;
/// use tilewright_layout::{Static, layout, shape};
///
/// type Across = TileToShape<layout!((2, 4):(4, 1)), shape!(4, 8), shape!(1, 0)>;
/// assert_eq!(Static::<Across>::new().to_string(), "((2,2),(4,2)):((4,16),(1,8))");
/// ```
#[derive(Debug)]
pub struct TileToShape<L, S, Order = Const<0>>(PhantomData<(L, S, Order)>);

impl<L: StaticLayout, S: StaticShape, Order: StaticShape> StaticLayout
    for TileToShape<L, S, Order>
{
    type Shape = S;
    const LAYOUT: DynLayout = answer::<L>(
        "tile_to_shape",
        L::LAYOUT.tile_to_shape_in_order(&packed::<S>(), &packed::<Order>()),
    );
    const SWIZZLE: DynSwizzle = L::SWIZZLE;
}

const fn packed<S: StaticShape>() -> DynLayout {
    <S::Packed<Const<1>> as Strides<S>>::LAYOUT
}

/// The packed layout of `S`, which must have the size of `L`.
const fn packed_like<L: StaticLayout, S: StaticShape>() -> DynLayout {
    let packed = packed::<S>();
    if packed.size() != L::LAYOUT.size() {
        message!(
            "layout {} cannot take shape {}, whose size differs",
            L::LAYOUT,
            Nested::shape(&packed)
        )
        .panic();
    }
    packed
}
