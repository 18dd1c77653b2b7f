//! Arithmetic by the GPU's own instructions. The approximate ones flush subnormals to zero.
//!
//! For other functions, or full precision, a kernel crate can use `libm`.

mod activation;

use core::f32::consts::{LN_2, LOG2_E};

#[doc(hidden)]
pub use activation::Gate;
pub use activation::{gelu, gelu_tanh, relu, silu};
use num_complex::Complex;
use tilewright_layout::Element;

use crate::{compiler, ptx};

/// A type that products are summed in.
pub trait Summable: Element + PartialEq {
    /// Computes `self * factor + addend`, with one rounding for real floats and wrapping for integers.
    fn mul_add(self, factor: Self, addend: Self) -> Self;

    /// Computes `self * factor`.
    fn times(self, factor: Self) -> Self;

    /// Computes `self + addend`.
    fn plus(self, addend: Self) -> Self;
}

#[deprecated(note = "renamed to `Summable`")]
#[doc(hidden)]
pub use Summable as Scalar;

macro_rules! floats {
    ($($float:ty: $fma:ident),*) => {$(
        impl Summable for $float {
            #[inline]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                compiler::$fma(self, factor, addend)
            }

            #[inline]
            fn times(self, factor: Self) -> Self {
                self * factor
            }

            #[inline]
            fn plus(self, addend: Self) -> Self {
                self + addend
            }
        }

        impl Summable for Complex<$float> {
            #[inline]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                let re = fma(-self.im, factor.im, fma(self.re, factor.re, addend.re));
                Self::new(re, fma(self.im, factor.re, fma(self.re, factor.im, addend.im)))
            }

            #[inline]
            fn times(self, factor: Self) -> Self {
                self * factor
            }

            #[inline]
            fn plus(self, addend: Self) -> Self {
                self + addend
            }
        }
    )*};
}

floats!(f32: fma_f32, f64: fma_f64);

impl Summable for i32 {
    #[inline]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.times(factor).plus(addend)
    }

    #[inline]
    fn times(self, factor: Self) -> Self {
        self.wrapping_mul(factor)
    }

    #[inline]
    fn plus(self, addend: Self) -> Self {
        self.wrapping_add(addend)
    }
}

/// Computes `a * b + c` in one instruction. Rust never fuses the two operators itself.
#[inline]
pub fn fma<T: Summable>(a: T, b: T, c: T) -> T {
    a.mul_add(b, c)
}

macro_rules! one_instruction {
    ($($(#[$doc:meta])* $name:ident: $instruction:literal,)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(x: f32) -> f32 {
            let result;
            // SAFETY: it touches only its operands.
            unsafe { ptx!(concat!($instruction, ".f32 {}, {};"), out(reg32) result, in(reg32) x, options(pure, nomem)) };
            result
        }
    )*};
}

one_instruction! {
    /// 2 to the power `x`, within 2 units in the last place.
    exp2: "ex2.approx.ftz",
    /// The logarithm to base 2, within about 2⁻²².
    log2: "lg2.approx.ftz",
    /// `1 / x`, within 1 unit in the last place.
    recip: "rcp.approx.ftz",
    /// `1 / √x`, within a relative 2⁻²².
    rsqrt: "rsqrt.approx.ftz",
    /// The square root, correctly rounded.
    sqrt: "sqrt.rn",
    /// The hyperbolic tangent, within a relative 2⁻¹¹.
    tanh: "tanh.approx",
    /// The sine, within about 2⁻²⁰ from −π to π. The error grows with `x` beyond that.
    sin: "sin.approx.ftz",
    /// The cosine, within about 2⁻²⁰ from −π to π. The error grows with `x` beyond that.
    cos: "cos.approx.ftz",
    /// The largest integer that is not above `x`.
    floor: "cvt.rmi.f32",
    /// The smallest integer that is not below `x`.
    ceil: "cvt.rpi.f32",
}

/// The natural logarithm, as accurate as [`log2`].
#[inline]
pub fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}

/// e to the power `x`. Its relative error grows with `x`, to about `|x|` times 2⁻²³.
#[inline]
pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

/// The complementary error function, within 10⁻⁶ and with no branch.
#[inline]
pub fn erfc(x: f32) -> f32 {
    // Formula 7.1.26 of Abramowitz and Stegun's handbook, highest power first.
    const COEFFICIENTS: [f32; 5] = [
        1.061_405_4,
        -1.453_152,
        1.421_413_8,
        -0.284_496_72,
        0.254_829_6,
    ];
    let t = recip(fma(x.abs(), 0.327_591_1, 1.0));
    let polynomial = COEFFICIENTS
        .into_iter()
        .reduce(|sum, coefficient| fma(sum, t, coefficient));
    let tail = polynomial.unwrap_or_default() * t * exp(-x * x);
    if x < 0.0 { 2.0 - tail } else { tail }
}

/// e to the power `x` in double precision, for `x` held to ±708. `libm`'s needs a stack.
#[doc(hidden)]
#[inline]
pub fn exp_f64(x: f64) -> f64 {
    /// Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    /// What `LN_2` lacks of ln 2.
    const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
    let x = x.clamp(-708.0, 708.0);
    let shifted = fma(x, core::f64::consts::LOG2_E, ROUNDER);
    let power = shifted - ROUNDER;
    let rest = fma(power, -LN_2_REST, fma(power, -core::f64::consts::LN_2, x));
    let series = (1..=13)
        .rev()
        .fold(1.0, |sum, n| fma(sum, rest * (1.0 / f64::from(n)), 1.0));
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// The error function in double precision, within 10⁻¹⁴. It takes about 20 + 3x² turns of a loop.
#[inline]
pub fn erf_f64(x: f64) -> f64 {
    /// Past this, the function rounds to ±1.
    const SATURATED: f64 = 6.0;
    if x.abs() >= SATURATED {
        return 1.0_f64.copysign(x);
    }
    // erf(x) = 2/√π · Σ x(2x²)ⁿ/(2n+1)!! / Σ x²ⁿ/n!, where no terms cancel. `libm`'s needs a stack.
    let (mut odd_term, mut odd_sum, mut term, mut sum, mut n) = (x, x, 1.0, 1.0, 0.0);
    while term > sum * f64::EPSILON / 4.0 {
        n += 1.0;
        odd_term *= x * x / (n + 0.5);
        term *= x * x / n;
        odd_sum += odd_term;
        sum += term;
    }
    core::f64::consts::FRAC_2_SQRT_PI * odd_sum / sum
}
