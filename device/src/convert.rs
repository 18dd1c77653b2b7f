//! Conversions between element types, by the GPU's own instructions.

use tilewright_layout::{Element, StaticShape, VgprTensor, bf16, e4m3, e5m2, f16};

use crate::ptx;

/// An element type that values of `Source` round to, to nearest even.
///
/// [`e4m3`] and [`e5m2`] need sm_89 or later. What is too large for them saturates, infinities too.
pub trait ConvertFrom<Source: Element>: Element {
    /// Converts two values, which for 8- and 16-bit types is one instruction.
    fn convert_pair(pair: [Source; 2]) -> [Self; 2];

    /// Converts one value.
    #[inline]
    fn convert(value: Source) -> Self {
        Self::convert_pair([value; 2])[0]
    }

    /// Converts a tensor in registers.
    #[inline]
    fn convert_all<S: StaticShape>(source: &VgprTensor<Source, S>) -> VgprTensor<Self, S> {
        let values = source.as_slice();
        VgprTensor::from_fn(|index| {
            Self::convert_pair([values[index & !1], values[(index | 1).min(S::SIZE - 1)]])
                [index % 2]
        })
    }
}

impl<T: Element> ConvertFrom<T> for T {
    #[inline]
    fn convert_pair(pair: [T; 2]) -> [T; 2] {
        pair
    }
}

macro_rules! from_f32 {
    ($($half:ident),*) => {$(
        impl ConvertFrom<f32> for $half {
            #[inline]
            fn convert_pair([low, high]: [f32; 2]) -> [Self; 2] {
                let packed: u32;
                // SAFETY: it touches only its operands.
                unsafe {
                    ptx!(
                        concat!("cvt.rn.", stringify!($half), "x2.f32 {}, {}, {};"),
                        out(reg32) packed,
                        in(reg32) high,
                        in(reg32) low,
                        options(pure, nomem),
                    );
                }
                bytemuck::cast(packed)
            }
        }
    )*};
}

from_f32!(f16, bf16);

macro_rules! float8 {
    ($($byte:ident),*) => {$(
        impl ConvertFrom<f32> for $byte {
            #[inline]
            fn convert_pair([low, high]: [f32; 2]) -> [Self; 2] {
                let packed: u16;
                // SAFETY: it touches only its operands.
                unsafe {
                    ptx!(
                        concat!("cvt.rn.satfinite.", stringify!($byte), "x2.f32 {}, {}, {};"),
                        out(reg16) packed,
                        in(reg32) high,
                        in(reg32) low,
                        options(pure, nomem),
                    );
                }
                bytemuck::cast(packed)
            }
        }

        impl ConvertFrom<$byte> for f16 {
            #[inline]
            fn convert_pair(pair: [$byte; 2]) -> [f16; 2] {
                let packed: u32;
                // SAFETY: it touches only its operands.
                unsafe {
                    ptx!(
                        concat!("cvt.rn.f16x2.", stringify!($byte), "x2 {}, {};"),
                        out(reg32) packed,
                        in(reg16) bytemuck::cast::<_, u16>(pair),
                        options(pure, nomem),
                    );
                }
                bytemuck::cast(packed)
            }
        }

        impl ConvertFrom<$byte> for f32 {
            #[inline]
            fn convert_pair(pair: [$byte; 2]) -> [f32; 2] {
                Self::convert_pair(f16::convert_pair(pair))
            }
        }
    )*};
}

float8!(e4m3, e5m2);

impl ConvertFrom<bf16> for f32 {
    #[inline]
    fn convert_pair(pair: [bf16; 2]) -> [f32; 2] {
        pair.map(|value| f32::from_bits(u32::from(value.to_bits()) << 16))
    }
}

impl ConvertFrom<f16> for f32 {
    #[inline]
    fn convert_pair(pair: [f16; 2]) -> [f32; 2] {
        pair.map(|value| {
            let wide: f32;
            // SAFETY: it touches only its operands.
            unsafe { ptx!("cvt.f32.f16 {}, {};", out(reg32) wide, in(reg16) value.to_bits(), options(pure, nomem)) };
            wide
        })
    }
}
