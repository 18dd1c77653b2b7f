//! Divisions and loops over 31-bit numbers, in as few instructions and registers as can be.

use core::ops::Range;

use tilewright_layout::{Divisor, Extent, Position};

use crate::{Argument, ptx};

/// A number that the host has prepared for dividing by.
pub(super) trait Divides: Copy {
    /// The quotient and the remainder.
    fn split(self, number: u32) -> (u32, u32);
}

pub(super) fn divisor(value: usize) -> Divisor {
    Divisor::new(value).expect("it was checked to be countable")
}

impl Divides for Divisor {
    #[inline]
    fn split(self, number: u32) -> (u32, u32) {
        let (quotient, remainder) = self.divide(Position::new(number as isize));
        (quotient.get() as u32, remainder.get() as u32)
    }
}

/// A divisor for places in shared memory. They have at most 15 bits, so it needs no shift.
#[derive(Argument, Clone, Copy, Debug)]
pub(super) struct Small {
    pub(super) value: u32,
    multiplier: u32,
}

impl Small {
    pub(super) fn new(value: usize) -> Self {
        assert!((1..=1 << 15).contains(&value), "it fits shared memory");
        Self {
            value: value as u32,
            multiplier: (1_u32 << 31).div_ceil(value as u32),
        }
    }
}

impl Divides for Small {
    #[inline]
    fn split(self, number: u32) -> (u32, u32) {
        let quotient = ((u64::from(2 * number) * u64::from(self.multiplier)) >> 32) as u32;
        (quotient, number - quotient * self.value)
    }
}

/// Steps through some numbers, in a loop that is not unrolled.
#[inline(always)]
pub(super) fn for_each_step(numbers: Range<u32>, step: u32, mut visit: impl FnMut(u32)) {
    let mut number = numbers.start;
    while number < numbers.end {
        visit(number);
        number += step;
        // SAFETY: it touches nothing. LLVM then cannot count the turns, and `ptxas` will not.
        unsafe { ptx!(".pragma \"nounroll\"; /* {} */", inout(reg32) number, options(nomem)) };
    }
}

/// Hides a value from the compiler, so that what follows from it holds no registers outside a loop.
#[inline(always)]
pub(super) fn opaque(mut value: u32) -> u32 {
    // SAFETY: it is only a comment.
    unsafe { ptx!("/* {} */", inout(reg32) value, options(nomem)) };
    value
}
