//! The activation functions of neural networks. All keep a NaN and +∞, and give 0 for −∞.

use core::f64::consts::LOG2_E;

use super::{exp2, fma};
use crate::{Argument, ptx};

/// max(x, 0), which keeps a NaN.
#[inline]
pub fn relu(x: f32) -> f32 {
    let result;
    // SAFETY: it touches only its operands.
    unsafe {
        ptx!("max.NaN.f32 {}, {}, 0f00000000;", out(reg32) result, in(reg32) x, options(pure, nomem))
    };
    result
}

/// SiLU, `x / (1 + e⁻ˣ)`, within 5·10⁻⁷·|x|. It keeps a NaN and +∞, and gives 0 for −∞.
#[inline]
pub fn silu(x: f32) -> f32 {
    logistic_gate(x, x * -LOG2_E as f32)
}

/// GELU, `x·Φ(x)`, within 5·10⁻⁷·|x|. It keeps a NaN and +∞, and gives 0 for −∞.
#[inline]
pub fn gelu(x: f32) -> f32 {
    const { Gate::new(&Gate::GELU) }.apply(x)
}

/// GELU in its tanh form, `x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2`, as accurate as [`gelu`].
#[inline]
pub fn gelu_tanh(x: f32) -> f32 {
    let [constant, quadratic] = const { [scaled(Gate::GELU_TANH[0]), scaled(Gate::GELU_TANH[1])] };
    logistic_gate(x, x * fma(x * x, quadratic, constant))
}

/// x·σ(x·q(x²)) for a polynomial q, which is the form of every smooth activation here.
///
/// It holds the coefficients of q from the constant on, times −log₂e.
#[derive(Argument, Clone, Copy, Debug)]
pub struct Gate((f32, f32, f32, f32, f32, f32, f32));

impl Gate {
    /// A minimax fit, with which σ(x·q(x²)) is within 3·10⁻⁸ of Φ(x).
    pub const GELU: [f64; 7] = [
        1.595_769_88,
        7.266_616_91e-2,
        -6.518_995_17e-5,
        -1.106_123_87e-4,
        7.929_488_76e-6,
        -2.645_266_71e-7,
        3.512_341_23e-9,
    ];
    /// The q of GELU's tanh form, as (1 + tanh z)/2 = σ(2z).
    pub const GELU_TANH: [f64; 2] = [1.595_769_121_605_730_8, 0.071_354_816_272_600_25];

    /// The gate of a q with up to seven coefficients, from the constant on.
    pub const fn new(q: &[f64]) -> Self {
        let (mut all, mut power) = ([0.0; 7], 0);
        while power < q.len() {
            all[power] = scaled(q[power]);
            power += 1;
        }
        let [c0, c1, c2, c3, c4, c5, c6] = all;
        // A leading zero times an x² that overflows would be NaN. This is too small to matter otherwise.
        Self((c0, c1, c2, c3, c4, c5, c6.min(-f32::MIN_POSITIVE)))
    }

    /// Its value at `x`.
    #[inline]
    pub fn apply(&self, x: f32) -> f32 {
        let square = x * x;
        let (c0, c1, c2, c3, c4, c5, c6) = self.0;
        let horner = |sum, coefficient| fma(sum, square, coefficient);
        let q = horner(
            horner(horner(horner(horner(horner(c6, c5), c4), c3), c2), c1),
            c0,
        );
        logistic_gate(x, x * q)
    }
}

const fn scaled(coefficient: f64) -> f32 {
    (-LOG2_E * coefficient) as f32
}

/// `x / (1 + 2^power)`. If the power is +∞, even an `x` of −∞ gives 0.
#[inline]
fn logistic_gate(x: f32, power: f32) -> f32 {
    let (gate, finite): (f32, f32);
    // One statement keeps them in this order. In the other, `ptxas` spills a large fragment.
    // SAFETY: it touches only its operands.
    unsafe {
        ptx!(
            "rcp.approx.ftz.f32 {}, {};",
            "max.NaN.f32 {}, {}, 0fFF7FFFFF;",
            out(reg32) gate,
            in(reg32) 1.0 + exp2(power),
            out(reg32) finite,
            in(reg32) x,
            options(pure, nomem),
        );
    }
    finite * gate
}
