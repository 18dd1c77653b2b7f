//! Numbers whose type is known only at run time.

use tilewright_device::{Argument, ConvertFrom};
use tilewright_layout::{bf16, e4m3, e5m2, f16};

const BOOL: u8 = 0;
const SIGNED: u8 = 1;
const UNSIGNED: u8 = 2;
const FLOAT: u8 = 3;
const BRAIN_FLOAT: u8 = 4;
const COMPLEX: u8 = 5;
const E4M3: u8 = 6;
const E5M2: u8 = 7;

/// How the bits of an element are read.
#[derive(Argument, Clone, Copy, Debug)]
pub struct NumberType {
    class: u8,
    bytes: u8,
}

/// Holds a number of any type exactly.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Signed(i64),
    Unsigned(u64),
    Complex(f64, f64),
}

macro_rules! cast {
    ($number:expr => $type:ty) => {
        match $number {
            Number::Signed(value) => value as $type,
            Number::Unsigned(value) => value as $type,
            Number::Complex(real, _) => real as $type,
        }
    };
}

macro_rules! classes {
    ($($(#[$doc:meta])* $name:ident: $class:ident,)*) => {$(
        $(#[$doc])*
        pub const fn $name(bytes: u8) -> Self {
            Self { class: $class, bytes }
        }
    )*};
}

impl NumberType {
    /// `bool`.
    pub const BOOL: Self = Self {
        class: BOOL,
        bytes: 1,
    };
    /// `bf16`.
    pub const BF16: Self = Self {
        class: BRAIN_FLOAT,
        bytes: 2,
    };
    /// `e4m3`.
    pub const E4M3: Self = Self {
        class: E4M3,
        bytes: 1,
    };
    /// `e5m2`.
    pub const E5M2: Self = Self {
        class: E5M2,
        bytes: 1,
    };

    classes! {
        /// A signed integer of 1, 2, 4 or 8 bytes.
        signed: SIGNED,
        /// An unsigned integer of 1, 2, 4 or 8 bytes.
        unsigned: UNSIGNED,
        /// An IEEE float of 2, 4 or 8 bytes.
        float: FLOAT,
        /// A pair of floats of 8 or 16 bytes together.
        complex: COMPLEX,
    }

    pub(super) const fn bytes(self) -> u8 {
        self.bytes
    }

    /// Reads an element from its low and high 64 bits.
    pub(super) fn decode(self, [low, high]: [u64; 2]) -> Number {
        let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
        let unused = 64_u32.saturating_sub(8 * u32::from(self.bytes));
        match (self.class, self.bytes) {
            (BOOL | UNSIGNED, _) => Number::Unsigned(low),
            (SIGNED, _) => Number::Signed((low << unused) as i64 >> unused),
            (E4M3, _) => Number::Complex(e4m3::from_bits(low as u8).into(), 0.0),
            (E5M2, _) => Number::Complex(e5m2::from_bits(low as u8).into(), 0.0),
            (BRAIN_FLOAT, _) => Number::Complex(single(low << 16), 0.0),
            (FLOAT, 2) => Number::Complex(f32::convert(f16::from_bits(low as u16)).into(), 0.0),
            (FLOAT, 4) => Number::Complex(single(low), 0.0),
            (COMPLEX, 8) => Number::Complex(single(low), single(low >> 32)),
            _ => Number::Complex(f64::from_bits(low), f64::from_bits(high)),
        }
    }

    /// The low and high 64 bits of a number in this type, converted as `as` does.
    pub(super) fn encode(self, number: Number) -> [u64; 2] {
        let (single, double) = (cast!(number => f32), cast!(number => f64));
        let imaginary = if let Number::Complex(_, imaginary) = number {
            imaginary
        } else {
            0.0
        };
        let low = match (self.class, self.bytes) {
            (BOOL, _) => u64::from(double != 0.0 || imaginary != 0.0),
            (SIGNED, 1) => cast!(number => i8) as u64,
            (SIGNED, 2) => cast!(number => i16) as u64,
            (SIGNED, 4) => cast!(number => i32) as u64,
            (SIGNED, _) => cast!(number => i64) as u64,
            (UNSIGNED, 1) => cast!(number => u8).into(),
            (UNSIGNED, 2) => cast!(number => u16).into(),
            (UNSIGNED, 4) => cast!(number => u32).into(),
            (UNSIGNED, _) => cast!(number => u64),
            (E4M3, _) => e4m3::from_f32(number.rounded_to_odd()).to_bits().into(),
            (E5M2, _) => e5m2::from_f32(number.rounded_to_odd()).to_bits().into(),
            (BRAIN_FLOAT, _) => bf16::convert(number.rounded_to_odd()).to_bits().into(),
            (FLOAT, 2) => f16::convert(number.rounded_to_odd()).to_bits().into(),
            (FLOAT, 4) => single.to_bits().into(),
            (COMPLEX, 8) => join([single.to_bits(), (imaginary as f32).to_bits()]),
            _ => double.to_bits(),
        };
        [low, imaginary.to_bits()]
    }
}

impl Number {
    /// Rounding this to 8 or 16 bits gives what rounding the exact value would.
    fn rounded_to_odd(self) -> f32 {
        let near = cast!(self => f32);
        let (is_above, is_below) = match self {
            Self::Signed(exact) => compare(exact.unsigned_abs(), near.abs() as u64),
            Self::Unsigned(exact) => compare(exact, near as u64),
            Self::Complex(exact, _) => compare(exact.abs(), near.abs().into()),
        };
        match near.to_bits() {
            even if even % 2 == 0 => {
                f32::from_bits(even + u32::from(is_above) - u32::from(is_below))
            }
            _ => near,
        }
    }
}

fn compare<T: PartialOrd>(exact: T, near: T) -> (bool, bool) {
    (exact > near, exact < near)
}

pub(super) fn join([low, high]: [u32; 2]) -> u64 {
    u64::from(low) | u64::from(high) << 32
}
