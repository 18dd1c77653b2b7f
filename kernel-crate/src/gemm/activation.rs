//! The function that a product's result ends with.

use core::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use num_complex::Complex;
use tilewright_device::{Argument, WgmmaWidth, math};

use super::{Slab, Step, Sums, Tiling};

/// A function of each element of a result. Implement it to fuse your own into [`Linear`](super::Linear).
pub trait Activate<Sum>: for<'a> Argument<Host<'a> = Self> {
    /// Applies it to a run of elements.
    fn apply<const N: usize>(&self, values: [Sum; N]) -> [Sum; N];
}

/// The stock activations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// x.
    #[default]
    Identity,
    /// max(x, 0), which keeps a NaN. Not for complex types.
    Relu,
    /// x·Φ(x), with the error function rather than tanh. For real floats only.
    Gelu,
    /// GELU in its tanh form, x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2. For real floats only.
    GeluTanh,
    /// x·σ(x), also called swish. For real floats only.
    Silu,
}

/// An [`Activation`] that is chosen at launch. It is also a [`Step`].
///
/// In `f32`, the smooth ones are all x·σ(x·q(x²)) for some polynomial q. The two special functions
/// bound their speed, so they share their code and differ in its coefficients.
#[derive(Argument, Clone, Copy, Debug)]
pub struct RunTimeActivation {
    kind: u32,
    /// Those of q from the constant on, times −log₂e.
    coefficients: (f32, f32, f32, f32, f32, f32, f32),
}

/// The q of GELU's tanh form, as (1 + tanh z)/2 = σ(2z).
const TANH_FORM: [f64; 2] = [1.595_769_121_605_730_8, 0.071_354_816_272_600_25];
/// A minimax fit, with which σ(x·q(x²)) is within 3·10⁻⁸ of Φ(x).
const ERF_FORM: [f64; 7] = [
    1.595_769_88,
    7.266_616_91e-2,
    -6.518_995_17e-5,
    -1.106_123_87e-4,
    7.929_488_76e-6,
    -2.645_266_71e-7,
    3.512_341_23e-9,
];
/// Past this x², either GELU's gate is within 3·10⁻⁸ of 0 or 1, and q is held at its value there.
const LARGEST_SQUARE: f32 = 30.25;

impl From<Activation> for RunTimeActivation {
    fn from(activation: Activation) -> Self {
        let q: &[f64] = match activation {
            Activation::Gelu => &ERF_FORM,
            Activation::GeluTanh => &TANH_FORM,
            _ => &[1.0],
        };
        let scaled = |power| q.get(power).map_or(0.0, |own| (-LOG2_E * own) as f32);
        Self {
            kind: activation as u32,
            coefficients: core::array::from_fn(scaled).into(),
        }
    }
}

impl RunTimeActivation {
    #[inline]
    fn is(&self, activation: Activation) -> bool {
        self.kind == activation as u32
    }

    #[inline]
    fn gated(&self, x: f32) -> f32 {
        let square = (x * x).min(LARGEST_SQUARE);
        let (c0, c1, c2, c3, c4, c5, c6) = self.coefficients;
        let horner = |sum, coefficient| math::fma(sum, square, coefficient);
        let q = horner(
            horner(horner(horner(horner(horner(c6, c5), c4), c3), c2), c1),
            c0,
        );
        x * math::recip(1.0 + math::exp2(x * q))
    }

    #[inline]
    fn gated_f64(&self, x: f64) -> f64 {
        if self.is(Activation::Gelu) {
            return 0.5 * x * (1.0 + math::erf_f64(x * FRAC_1_SQRT_2));
        }
        let q = match self.is(Activation::GeluTanh) {
            true => math::fma(TANH_FORM[1] * x, x, TANH_FORM[0]),
            false => 1.0,
        };
        x / (1.0 + math::exp_f64(-x * q))
    }
}

/// Applies an activation to anything that has a `map`, with one branch for all its elements.
macro_rules! activated {
    ($activation:ident, $values:ident, $relu:expr $(, $gated:expr)?) => {
        if $activation.is(Activation::Relu) {
            $values.map($relu)
        } $(else if !$activation.is(Activation::Identity) {
            $values.map($gated)
        })? else {
            $values
        }
    };
}

impl Activate<f32> for RunTimeActivation {
    #[inline]
    fn apply<const N: usize>(&self, values: [f32; N]) -> [f32; N] {
        activated!(self, values, math::relu, |x| self.gated(x))
    }
}

impl<T: Tiling<N: WgmmaWidth>> Step<T, f32> for RunTimeActivation {
    #[inline(always)]
    fn apply(&mut self, _: &Slab<'_, T>, sums: Sums<T, f32>) -> Sums<T, f32> {
        activated!(self, sums, math::relu, |x| self.gated(x))
    }
}

impl Activate<f64> for RunTimeActivation {
    #[inline]
    fn apply<const N: usize>(&self, values: [f64; N]) -> [f64; N] {
        activated!(self, values, |x| if x < 0.0 { 0.0 } else { x }, |x| self
            .gated_f64(x))
    }
}

impl Activate<i32> for RunTimeActivation {
    #[inline]
    fn apply<const N: usize>(&self, values: [i32; N]) -> [i32; N] {
        activated!(self, values, |x| x.max(0))
    }
}

impl<T: Tiling<N: WgmmaWidth>> Step<T, i32> for RunTimeActivation {
    #[inline(always)]
    fn apply(&mut self, _: &Slab<'_, T>, sums: Sums<T, i32>) -> Sums<T, i32> {
        activated!(self, sums, |x| x.max(0))
    }
}

impl<T> Activate<Complex<T>> for RunTimeActivation {
    #[inline]
    fn apply<const N: usize>(&self, values: [Complex<T>; N]) -> [Complex<T>; N] {
        values
    }
}
