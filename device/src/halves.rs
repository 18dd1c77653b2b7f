//! Arithmetic on `f16` and `bf16` by the GPU's own instructions, which take two at a time.
//!
//! Each rounds once, to nearest even, and so gives the bits that the operator gives on the host.
//! The operators on single values belong to the `half` crate, which the builder adapts.

use core::any::TypeId;

use tilewright_layout::{Element, bf16, f16};

use crate::math::Summable;
use crate::ptx;

/// An operator that has an instruction for pairs. Division has none.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Add,
    Sub,
    Mul,
}

#[inline(always)]
pub(crate) fn is_half<T: Element>() -> bool {
    is::<T, f16>() || is::<T, bf16>()
}

#[inline(always)]
fn is<T: Element, U: Element>() -> bool {
    TypeId::of::<T>() == TypeId::of::<U>()
}

macro_rules! instruction {
    ($text:literal, $class:ident, $($operand:expr),*) => {{
        let result;
        // SAFETY: it touches only its operands.
        unsafe { ptx!($text, out($class) result, $(in($class) $operand,)* options(pure, nomem)) };
        result
    }};
}

impl Operation {
    /// Applies it to two pairs of a type that [`is_half`].
    #[inline]
    pub(crate) fn on_pairs<T: Element>(self, left: [T; 2], right: [T; 2]) -> [T; 2] {
        let [a, b]: [u32; 2] = [bytemuck::cast(left), bytemuck::cast(right)];
        // sm_80 has only `fma` for bf16. Adding −0 changes nothing, not even the sign of a zero.
        let fma =
            |a: u32, b: u32, c: u32| instruction!("fma.rn.bf16x2 {}, {}, {}, {};", reg32, a, b, c);
        let twice = |value: bf16| bytemuck::cast([value; 2]);
        let result: u32 = match (is::<T, f16>(), self) {
            // With no rounding named, `ptxas` may fuse a product and a sum.
            (true, Self::Add) => instruction!("add.rn.f16x2 {}, {}, {};", reg32, a, b),
            (true, Self::Sub) => instruction!("sub.rn.f16x2 {}, {}, {};", reg32, a, b),
            (true, Self::Mul) => instruction!("mul.rn.f16x2 {}, {}, {};", reg32, a, b),
            (false, Self::Add) => fma(a, twice(bf16::ONE), b),
            (false, Self::Sub) => fma(b, twice(bf16::NEG_ONE), a),
            (false, Self::Mul) => fma(a, b, twice(bf16::NEG_ZERO)),
        };
        bytemuck::cast(result)
    }
}

/// One value of a type that [`is_half`] in both halves of a register.
///
/// `ptxas` folds this into the instruction that reads it, where LLVM would mask and multiply.
#[inline]
pub(crate) fn in_both_halves<T: Element>(value: T) -> [T; 2] {
    let half: u16 = bytemuck::cast(value);
    let pair: u32;
    // SAFETY: it touches only its operands.
    unsafe {
        ptx!("mov.b32 {0}, {{{1}, {1}}};", out(reg32) pair, in(reg16) half, options(pure, nomem))
    };
    bytemuck::cast(pair)
}

/// Computes `a * b + c` on pairs of a type that [`is_half`].
#[inline]
pub(crate) fn mul_add_pairs<T: Element>(operands: [[T; 2]; 3]) -> [T; 2] {
    let [a, b, c]: [u32; 3] = operands.map(bytemuck::cast);
    let result: u32 = match is::<T, f16>() {
        true => instruction!("fma.rn.f16x2 {}, {}, {}, {};", reg32, a, b, c),
        false => instruction!("fma.rn.bf16x2 {}, {}, {}, {};", reg32, a, b, c),
    };
    bytemuck::cast(result)
}

macro_rules! scalars {
    ($($half:ident: $fma:literal),*) => {$(
        impl Summable for $half {
            #[inline]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                Self::from_bits(instruction!($fma, reg16, self.to_bits(), factor.to_bits(), addend.to_bits()))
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

scalars!(f16: "fma.rn.f16 {}, {}, {}, {};", bf16: "fma.rn.bf16 {}, {}, {}, {};");
