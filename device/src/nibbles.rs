//! Turning 4-bit integers into 16-bit floats with no conversion instruction.

use core::ops::{Add, Mul, Sub};

use tilewright_layout::{StaticShape, VgprTensor, bf16, f16, unroll};

use crate::math::Summable;
use crate::{Distribution, Fragment, ptx};

/// A 16-bit float that [`Fragment::from_nibbles`] can make.
pub trait NibbleFloat:
    Summable + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// The power of two whose last bit is worth 1. With `q` in its lowest bits, it is `BASE + q`.
    const BASE: Self;
}

impl NibbleFloat for f16 {
    const BASE: Self = Self::from_f32_const(1024.0);
}

impl NibbleFloat for bf16 {
    const BASE: Self = Self::from_f32_const(128.0);
}

/// The lowest nibble of each half of a word.
const NIBBLES: u32 = 0x000f_000f;

impl<T: NibbleFloat, L: Distribution> Fragment<T, L> {
    /// Makes [`T::BASE`](NibbleFloat::BASE) + q of each 4-bit integer q in this thread's `words`, in
    /// under one instruction for each.
    ///
    /// Each word gives eight values in turn, from its nibbles 0, 4, 1, 5, 2, 6, 3 and 7, where 0 is the
    /// lowest. Subtract the base along with a zero point: for a whole number, that is exact.
    ///
    /// ```
    /// use tilewright_device::prelude::*;
    /// use tilewright_device::NibbleFloat;
    /// use tilewright_layout::VgprTensor;
    ///
    /// /// The weights q − 8.
    /// fn centred(word: VgprTensor<u32, Const<1>>) -> Fragment<f16, MmaA<f16, Const<16>, Const<16>>> {
    ///     Fragment::from_nibbles(&word) - (f16::BASE + f16::from_f32_const(8.0))
    /// }
    /// ```
    #[inline]
    pub fn from_nibbles<Words: StaticShape>(words: &VgprTensor<u32, Words>) -> Self {
        const {
            assert!(
                8 * Words::SIZE == L::Values::SIZE,
                "a thread needs one word for every eight of its values"
            )
        };
        let base: u32 = bytemuck::cast([T::BASE; 2]);
        let pair = |shifted: u32| {
            let pair: u32;
            // SAFETY: it touches only its operands. The table is that of `(a & b) | c`.
            unsafe {
                ptx!(
                    "lop3.b32 {}, {}, {}, {}, 0xea;",
                    out(reg32) pair, in(reg32) shifted, const NIBBLES, in(reg32) base,
                    options(pure, nomem),
                );
            }
            pair
        };
        let mut fragment = Self::zeros();
        unroll::<Words>(|index| {
            let word = words.as_slice()[index];
            fragment.set_words(index, [0, 4, 8, 12].map(|shift| pair(word >> shift)));
        });
        fragment
    }
}
