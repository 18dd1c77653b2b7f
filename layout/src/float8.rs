//! The two 8-bit floats of NVIDIA's tensor cores.
//!
//! The `float8` crate would not do: it takes 448 for infinity, and e5m2's NaNs for numbers.

use core::cmp::Ordering;
use core::fmt;

const SIGN: u8 = 0x80;
const NAN: u8 = 0x7f;

/// How the seven bits after the sign are read.
#[derive(Clone, Copy)]
struct Format {
    fraction_bits: u32,
    bias: u32,
    largest: u8,
    /// What an infinity becomes.
    infinity: u8,
}

impl Format {
    /// The bits of an `f32`'s fraction that this has no room for.
    const fn cut(self) -> u32 {
        23 - self.fraction_bits
    }

    /// The distance between subnormal numbers.
    const fn quantum(self) -> f32 {
        f32::from_bits((128 - self.bias - self.fraction_bits) << 23)
    }

    #[inline]
    const fn decode(self, bits: u8) -> f32 {
        let magnitude = match bits & !SIGN {
            NAN => f32::NAN,
            special if special == self.infinity => f32::INFINITY,
            special if special > self.largest => f32::NAN,
            small if small >> self.fraction_bits == 0 => small as f32 * self.quantum(),
            normal => f32::from_bits(((normal as u32) << self.cut()) + ((127 - self.bias) << 23)),
        };
        f32::from_bits(magnitude.to_bits() | ((bits & SIGN) as u32) << 24)
    }

    #[inline]
    const fn encode(self, value: f32) -> u8 {
        let (sign, magnitude) = ((value.to_bits() >> 24) as u8 & SIGN, value.abs());
        if value.is_nan() || (value.is_infinite() && self.infinity == NAN) {
            NAN
        } else if value.is_infinite() {
            sign | self.infinity
        } else if magnitude >= self.decode(self.largest) {
            sign | self.largest
        } else if magnitude < self.decode(1 << self.fraction_bits) {
            // The last bit of this sum is one quantum, so the addition does the rounding.
            sign | (magnitude + self.quantum() * (1 << 23) as f32).to_bits() as u8
        } else {
            let bits = magnitude.to_bits() - ((127 - self.bias) << 23);
            let is_odd = bits >> self.cut() & 1;
            sign | ((bits + (1 << (self.cut() - 1)) - 1 + is_odd) >> self.cut()) as u8
        }
    }
}

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident: $format:expr) => {
        $(#[$doc])*
        #[allow(non_camel_case_types, reason = "as `f16` and `bf16`")]
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u8);

        // SAFETY: it is a `u8`.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: it is a `u8`, and any bits are a value.
        unsafe impl bytemuck::Pod for $name {}

        impl $name {
            const FORMAT: Format = $format;

            /// Zero.
            pub const ZERO: Self = Self(0);
            /// One.
            pub const ONE: Self = Self::from_f32(1.0);
            /// The largest finite value.
            pub const MAX: Self = Self(Self::FORMAT.largest);
            /// Not a number.
            pub const NAN: Self = Self(NAN);

            /// The number with these bits.
            #[inline]
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its bits.
            #[inline]
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Rounds to nearest even, in software. A finite value past [`MAX`](Self::MAX) saturates.
            #[inline]
            pub const fn from_f32(value: f32) -> Self {
                Self(Self::FORMAT.encode(value))
            }

            /// Its exact value.
            #[inline]
            pub const fn to_f32(self) -> f32 {
                Self::FORMAT.decode(self.0)
            }
        }

        impl From<$name> for f32 {
            #[inline]
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            #[inline]
            fn from(value: $name) -> Self {
                value.to_f32().into()
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    };
}

float8! {
    /// A float with 4 bits of exponent and 3 of fraction, up to 448: PyTorch's `float8_e4m3fn`.
    ///
    /// It has no infinity, so one becomes NaN.
    ///
    /// ```
    /// use tilewright_layout::e4m3;
    ///
    /// assert_eq!([0.3, 1e6].map(|x| e4m3::from_f32(x).to_f32()), [0.3125, 448.0]);
    /// ```
    e4m3: Format { fraction_bits: 3, bias: 7, largest: 0x7e, infinity: NAN }
}

float8! {
    /// A float with 5 bits of exponent and 2 of fraction, up to 57,344: PyTorch's `float8_e5m2`.
    ///
    /// It is the high byte of an `f16`, with its infinities and NaNs.
    ///
    /// ```
    /// use tilewright_layout::e5m2;
    ///
    /// assert_eq!([1.1, 1e6].map(|x| e5m2::from_f32(x).to_f32()), [1.0, 57344.0]);
    /// ```
    e5m2: Format { fraction_bits: 2, bias: 15, largest: 0x7b, infinity: 0x7c }
}
