//! XOR swizzles of offsets.

use core::fmt;

use super::AlgebraError;
use crate::message;

/// CuTe's `Swizzle<bits, base, shift>`: XORs one field of an offset's bits into another.
///
/// Both fields are `bits` wide. The lower starts at bit `base`, and the upper `|shift|` bits above
/// that. A positive `shift` changes the lower field, and a negative one the upper. A swizzle is
/// its own inverse.
///
/// ```
/// use tilewright_layout::algebra::DynSwizzle;
///
/// let swizzle = DynSwizzle::new(3, 3, 3)?;
/// assert_eq!(swizzle.apply(0b101_000_111), 0b101_101_111);
/// # Ok::<(), tilewright_layout::algebra::AlgebraError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DynSwizzle {
    bits: u32,
    base: u32,
    shift: i32,
}

impl DynSwizzle {
    /// The swizzle that moves nothing.
    pub const IDENTITY: Self = Self {
        bits: 0,
        base: 0,
        shift: 0,
    };

    /// The swizzle `Sw<bits,base,shift>`.
    ///
    /// # Errors
    /// If the two fields overlap (`|shift| < bits`), or reach the top bit of a `usize`.
    pub const fn new(bits: u32, base: u32, shift: i32) -> Result<Self, AlgebraError> {
        let distance = shift.unsigned_abs();
        if distance < bits {
            return Err(AlgebraError::SwizzleOverlaps { bits, shift });
        }
        if bits as u64 + base as u64 + distance as u64 >= usize::BITS as u64 {
            return Err(AlgebraError::SwizzleTooWide { bits, base, shift });
        }
        Ok(Self { bits, base, shift })
    }

    /// The width of each field, in bits.
    pub const fn bits(&self) -> u32 {
        self.bits
    }

    /// The number of low bits that are left alone.
    pub const fn base(&self) -> u32 {
        self.base
    }

    /// The distance from the field that is changed up to the field that is read.
    pub const fn shift(&self) -> i32 {
        self.shift
    }

    /// The swizzled offset.
    #[inline(always)]
    pub const fn apply(&self, offset: usize) -> usize {
        let lower_field = ((1 << self.bits) - 1) << self.base;
        if self.shift >= 0 {
            offset ^ ((offset >> self.shift) & lower_field)
        } else {
            offset ^ ((offset & lower_field) << -self.shift)
        }
    }
}

impl fmt::Display for DynSwizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(message!("{}", self).as_str())
    }
}

impl fmt::Debug for DynSwizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
