//! A row or a column of an im2col view, as the four digits of a number with mixed radices.

use tilewright_layout::{Divisor, Extent, Position};

use super::Stencil;
use crate::Argument;

/// A row is (width, height, depth, image), and a column (channel, width, height, depth).
pub(super) type Digits = [u32; 4];

/// The radices of one side of the view.
#[derive(Argument, Clone, Copy, Debug)]
pub(super) struct Radices {
    lower: (Divisor, Divisor, Divisor),
    /// The last digit of an index inside the view is below this.
    pub(super) top: u32,
    pub(super) count: u32,
}

impl Radices {
    /// Those of the rows and of the columns, for a stencil that `Patches` has checked.
    pub(super) fn of(stencil: &Stencil) -> [Self; 2] {
        let [depth, height, width] = stencil.slides;
        let rows = [
            width.outputs,
            height.outputs,
            depth.outputs,
            stencil.shape[0],
        ];
        let columns = [stencil.pitch, width.taps, height.taps, depth.taps];
        [rows, columns].map(Self::new)
    }

    /// Each radix and their product must be at most `i32::MAX`.
    pub(super) fn new(radices: [usize; 4]) -> Self {
        let count = radices.into_iter().fold(1, usize::saturating_mul);
        let [first, second, third, _] =
            radices.map(|radix| Divisor::new(radix).expect("it was checked to be countable"));
        Self {
            lower: (first, second, third),
            top: if count == 0 { 0 } else { radices[3] as u32 },
            count: count as u32,
        }
    }

    /// Any index past the end gives the digits of the end.
    #[inline]
    pub(super) fn split(&self, index: usize) -> Digits {
        let mut rest = Position::new(index.min(self.count as usize) as isize);
        let [first, second, third] = <[Divisor; 3]>::from(self.lower).map(|radix| {
            let (quotient, remainder) = radix.divide(rest);
            rest = quotient;
            remainder.get() as u32
        });
        [first, second, third, rest.get() as u32]
    }

    /// Adds with carries, as an odometer does, which takes no division.
    #[inline]
    pub(super) fn add(&self, digits: Digits, step: Digits) -> Digits {
        let mut carry = 0;
        let mut digit = |place: usize, radix: Divisor| {
            let (sum, radix) = (digits[place] + step[place] + carry, radix.get() as u32);
            carry = u32::from(sum >= radix);
            if sum >= radix { sum - radix } else { sum }
        };
        let (first, second, third) = self.lower;
        let (first, second, third) = (digit(0, first), digit(1, second), digit(2, third));
        [
            first,
            second,
            third,
            digits[3].wrapping_add(step[3] + carry),
        ]
    }
}
