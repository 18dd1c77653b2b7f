//! What tensors hold, and conversions between number types.

use std::fmt;

use num_complex::{Complex32, Complex64};
use tilewright_layout::{bf16, e4m3, e5m2, f16};

use crate::sealed::Sealed;

/// A type that host tensors hold: `bool`, or any [`bytemuck::Pod`], which one's own types can derive.
pub trait Plain: bytemuck::NoUninit + bytemuck::Zeroable + Send + Sync {}

impl<T: bytemuck::NoUninit + bytemuck::Zeroable + Send + Sync> Plain for T {}

/// A number type, which has a [`DType`] and converts to every other.
pub trait Scalar: Plain + PartialEq + fmt::Debug + fmt::Display + Sealed {
    /// Its name at run time.
    const DTYPE: DType;
    /// The type of its real part.
    type Real: Scalar;

    #[doc(hidden)]
    fn widen(self) -> Wide;
    #[doc(hidden)]
    fn narrow(wide: Wide) -> Self;

    /// Converts as `as` does: floats round to nearest even, saturate into integers, and integers
    /// wrap. A real type takes the real part, and `bool` whether the value is not zero.
    /// A finite number saturates into [`e4m3`] and [`e5m2`].
    #[inline]
    fn cast<U: Scalar>(self) -> U {
        U::narrow(self.widen())
    }
}

/// Holds every scalar exactly.
#[derive(Clone, Copy, Debug)]
#[allow(unreachable_pub, reason = "hidden methods of `Scalar` name it")]
pub enum Wide {
    Integer(i128),
    Complex(f64, f64),
}

/// Rounds to odd, after which rounding to a narrower type is as if from the exact value.
#[inline]
fn sticky_f32(wide: Wide) -> f32 {
    let near = f32::narrow(wide);
    let side = match wide {
        Wide::Integer(exact) => exact.abs().cmp(&(near.abs() as i128)) as i32,
        Wide::Complex(exact, _) => exact
            .abs()
            .partial_cmp(&near.abs().into())
            .map_or(0, |side| side as i32),
    };
    match near.to_bits() {
        even if even % 2 == 0 => f32::from_bits(even.wrapping_add_signed(side)),
        _ => near,
    }
}

macro_rules! primitive {
    ($wide:ident) => {
        match $wide {
            Wide::Integer(value) => value as Self,
            Wide::Complex(real, _) => real as Self,
        }
    };
}

macro_rules! scalars {
    (
        |$value:ident, $wide:ident|
        $($($variant:ident $name:literal $type:ty: $real:ty),+ => $widen:expr, $narrow:expr;)*
    ) => {
        /// The type of a tensor's elements, as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $($(#[doc = concat!("`", stringify!($type), "`.")] $variant,)+)*
        }

        impl DType {
            /// Its name, such as `bf16`.
            pub const fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)+)* }
            }

            /// The size of one element.
            pub const fn bytes(self) -> usize {
                self.memory_layout().size()
            }

            pub(crate) const fn memory_layout(self) -> std::alloc::Layout {
                match self { $($(Self::$variant => std::alloc::Layout::new::<$type>(),)+)* }
            }
        }

        $($(
            impl Sealed for $type {}

            impl Scalar for $type {
                const DTYPE: DType = DType::$variant;
                type Real = $real;

                #[inline]
                #[allow(clippy::useless_conversion, reason = "only for `f64`")]
                fn widen(self) -> Wide {
                    let $value = self;
                    $widen
                }

                #[inline]
                fn narrow($wide: Wide) -> Self {
                    $narrow
                }
            }
        )+)*
    };
}

scalars! {
    |value, wide|
    Bool "bool" bool: Self =>
        Wide::Integer(value.into()), Complex64::narrow(wide) != Complex64::ZERO;
    I8 "i8" i8: Self, I16 "i16" i16: Self, I32 "i32" i32: Self, I64 "i64" i64: Self,
    U8 "u8" u8: Self, U16 "u16" u16: Self, U32 "u32" u32: Self, U64 "u64" u64: Self =>
        Wide::Integer(value.into()), primitive!(wide);
    F16 "f16" f16: Self, Bf16 "bf16" bf16: Self =>
        Wide::Complex(value.into(), 0.0), Self::from_f32(sticky_f32(wide));
    F32 "f32" f32: Self, F64 "f64" f64: Self =>
        Wide::Complex(value.into(), 0.0), primitive!(wide);
    C32 "c32" Complex32: f32, C64 "c64" Complex64: f64 =>
        Wide::Complex(value.re.into(), value.im.into()),
        Self::new(Scalar::narrow(wide), match wide {
            Wide::Integer(_) => 0.0,
            Wide::Complex(_, imaginary) => imaginary.cast(),
        });
    E4m3 "e4m3" e4m3: Self, E5m2 "e5m2" e5m2: Self =>
        Wide::Complex(value.into(), 0.0), Self::from_f32(sticky_f32(wide));
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
