//! Whether two coordinates of a layout share an offset.
//!
//! They do when some difference of coordinates `x`, not all zero and with `|x[i]| < extent[i]`,
//! has `Σ x[i]·stride[i] = 0`. That is subset sum in general, so the search has a budget.

use super::coalesce::Leaves;
use super::{AlgebraError, DynLayout, MAX_LEAVES};
use crate::shape::gcd;

/// Small enough for the compiler's interpreter.
const MAX_STEPS: usize = 50_000;

impl DynLayout {
    /// Whether every coordinate has an offset of its own. The answer is exact.
    ///
    /// Layouts in which each stride passes all the offsets of the smaller strides (packed, padded,
    /// transposed or sliced ones) need no search, and neither do layouts of two leaves.
    ///
    /// # Errors
    /// [`AlgebraError::Undecided`] if many modes interleave and 50,000 steps do not settle it.
    pub const fn is_injective(&self) -> Result<bool, AlgebraError> {
        if self.size == 0 {
            return Ok(true);
        }
        if self.size > self.cosize {
            return Ok(false);
        }
        let leaves = Leaves::of(self);
        let order = leaves.by_stride();
        let (mut reach, mut i) = (0, 0);
        while i < leaves.count && leaves.strides[order[i]] > reach {
            reach += (leaves.extents[order[i]] - 1) * leaves.strides[order[i]];
            i += 1;
        }
        if i == leaves.count {
            return Ok(true);
        }
        if some_pair_collides(&leaves) {
            return Ok(false);
        }
        let mut search = Search::new(&leaves, &order);
        // Leaf `i` is the highest on which the two coordinates differ.
        while i < leaves.count {
            if attempt!(search.reaches(i, 0, 1)) {
                return Ok(false);
            }
            i += 1;
        }
        Ok(true)
    }
}

/// Whether a leaf has stride 0, or two leaves meet at a common multiple of their strides.
const fn some_pair_collides(leaves: &Leaves) -> bool {
    let mut i = 0;
    while i < leaves.count {
        if leaves.strides[i] == 0 {
            return true;
        }
        let mut j = 0;
        while j < i {
            let common = gcd(leaves.strides[i], leaves.strides[j]);
            if leaves.strides[i] / common < leaves.extents[j]
                && leaves.strides[j] / common < leaves.extents[i]
            {
                return true;
            }
            j += 1;
        }
        i += 1;
    }
    false
}

/// A leaf, and what the leaves of smaller stride can make up for.
#[derive(Clone, Copy)]
struct Level {
    largest: i128,
    stride: i128,
    reach_below: i128,
    /// The greatest common divisor of this stride and all smaller ones.
    divisor: i128,
    /// Only every `period`th coordinate leaves a remainder that the smaller strides divide.
    period: i128,
    /// The inverse of `stride / divisor`, modulo `period`.
    inverse: i128,
}

struct Search {
    levels: [Level; MAX_LEAVES],
    steps: usize,
}

impl Search {
    const fn new(leaves: &Leaves, order: &[usize]) -> Self {
        let unused = Level {
            largest: 0,
            stride: 0,
            reach_below: 0,
            divisor: 0,
            period: 0,
            inverse: 0,
        };
        let mut levels = [unused; MAX_LEAVES];
        let (mut reach, mut divisor_below, mut i) = (0, leaves.strides[order[0]], 0);
        while i < leaves.count {
            let (largest, stride) = (leaves.extents[order[i]] - 1, leaves.strides[order[i]]);
            let divisor = gcd(divisor_below, stride);
            let period = (divisor_below / divisor) as i128;
            levels[i] = Level {
                largest: largest as i128,
                stride: stride as i128,
                reach_below: reach as i128,
                divisor: divisor as i128,
                period,
                inverse: modular_inverse((stride / divisor) as i128, period),
            };
            reach += largest * stride;
            divisor_below = divisor;
            i += 1;
        }
        Self { levels, steps: 0 }
    }

    /// Whether levels `0..=top` can add up to `target`, with at least `least` steps of `top`.
    const fn reaches(
        &mut self,
        top: usize,
        target: i128,
        least: i128,
    ) -> Result<bool, AlgebraError> {
        let Level {
            largest,
            stride,
            reach_below,
            divisor,
            period,
            inverse,
        } = self.levels[top];
        let low = -(reach_below - target).div_euclid(stride);
        let high = (reach_below + target).div_euclid(stride);
        let low = if low > least { low } else { least };
        let high = if high < largest { high } else { largest };
        let residue =
            (target / divisor).rem_euclid(period) as u128 * inverse as u128 % period as u128;
        let mut x = low + (residue as i128 - low).rem_euclid(period);
        while x <= high {
            if top == 0 {
                return Ok(true);
            }
            if self.steps == MAX_STEPS {
                return Err(AlgebraError::Undecided { steps: MAX_STEPS });
            }
            self.steps += 1;
            let least_below = -self.levels[top - 1].largest;
            if attempt!(self.reaches(top - 1, target - x * stride, least_below)) {
                return Ok(true);
            }
            x += period;
        }
        Ok(false)
    }
}

/// By the extended Euclidean algorithm. `value` and `modulus` have no common factor.
const fn modular_inverse(value: i128, modulus: i128) -> i128 {
    let (mut a, mut b, mut inverse, mut next) = (value, modulus, 1, 0);
    while b != 0 {
        (inverse, next) = (next, inverse - a / b * next);
        (a, b) = (b, a % b);
    }
    inverse.rem_euclid(modulus)
}
