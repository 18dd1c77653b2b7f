//! The function that a product's result ends with.

use core::f64::consts::FRAC_1_SQRT_2;

use num_complex::Complex;
use tilewright_device::math::Gate;
use tilewright_device::{Argument, WgmmaWidth, math};

use super::{Slab, Step, Sums, Tiling};

/// A function of each element of a result. Implement it to fuse your own into [`Linear`](super::Linear).
pub trait Activate<Sum>: for<'a> Argument<Host<'a> = Self> {
    /// Applies it to a run of elements.
    fn apply<const N: usize>(&self, values: [Sum; N]) -> [Sum; N];
}

/// The stock activations. All keep a NaN and +∞, and all but `Identity` give 0 for −∞.
///
/// In `f32`, the smooth ones are within 5·10⁻⁷·|x|. That says little of `Gelu`'s negative tail,
/// which is 1% off at −5 and has no right digit below −5.5. In `f64` the tails keep 12 digits.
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
    gate: Gate,
}

/// From here down, every smooth activation is zero even in `f64`.
const VANISHED: f64 = -1000.0;
/// Below this x, 1 + erf(x/√2) would lose more than a digit or two.
const TAIL: f64 = -2.0;
/// 1/√(2π).
const PEAK_DENSITY: f64 = 0.398_942_280_401_432_7;

impl From<Activation> for RunTimeActivation {
    fn from(activation: Activation) -> Self {
        let q: &[f64] = match activation {
            Activation::Gelu => &Gate::GELU,
            Activation::GeluTanh => &Gate::GELU_TANH,
            _ => &[1.0],
        };
        Self {
            kind: activation as u32,
            gate: Gate::new(q),
        }
    }
}

impl RunTimeActivation {
    #[inline]
    fn is(&self, activation: Activation) -> bool {
        self.kind == activation as u32
    }

    #[inline]
    fn gated_f64(&self, x: f64) -> f64 {
        let x = if x < VANISHED { VANISHED } else { x };
        if self.is(Activation::Gelu) {
            return match x < TAIL {
                true => gelu_tail(x),
                false => 0.5 * x * (1.0 + math::erf_f64(x * FRAC_1_SQRT_2)),
            };
        }
        let q = match self.is(Activation::GeluTanh) {
            true => math::fma(Gate::GELU_TANH[1] * x, x, Gate::GELU_TANH[0]),
            false => 1.0,
        };
        // `exp_f64` stops short of the subnormal numbers, which its square reaches.
        let root = math::exp_f64(-0.5 * x.abs() * q);
        let numerator = if x < 0.0 { x * root * root } else { x };
        numerator / math::fma(root, root, 1.0)
    }
}

/// x·Φ(x) by Laplace's continued fraction, Φ(−z) = φ(z)/(z + 1/(z + 2/(z + …))).
#[inline]
fn gelu_tail(x: f64) -> f64 {
    let (z, square) = (-x, x * x);
    // So many terms leave only the error of rounding.
    let mut term = f64::from((10.0 + 400.0 / square) as u32);
    let (mut above, mut below) = (z, 1.0);
    while term > 0.0 {
        (above, below) = (math::fma(z, above, term * below), above);
        term -= 1.0;
    }
    // The exponential magnifies what rounding took from the square, so that is put back.
    let scale = PEAK_DENSITY * (1.0 - 0.5 * math::fma(x, x, -square));
    let root = math::exp_f64(-0.25 * square);
    x * below / above * scale * root * root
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
        activated!(self, values, math::relu, |x| self.gate.apply(x))
    }
}

impl<T: Tiling<N: WgmmaWidth>> Step<T, f32> for RunTimeActivation {
    #[inline(always)]
    fn apply(&mut self, _: &Slab<'_, T>, sums: Sums<T, f32>) -> Sums<T, f32> {
        activated!(self, sums, math::relu, |x| self.gate.apply(x))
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
