//! What the type of a shape says about its leaves, as a value for `const fn`s.

use const_format::formatcp;

use crate::algebra::MAX_LEAVES;

/// The leaves of a shape from left to right.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Leaves {
    pub(crate) count: usize,
    /// A static leaf's value, or a known factor of a run-time one.
    pub(crate) factor: [usize; MAX_LEAVES],
    pub(crate) is_static: [bool; MAX_LEAVES],
}

impl Leaves {
    pub(crate) const NONE: Self = Self {
        count: 0,
        factor: [1; MAX_LEAVES],
        is_static: [true; MAX_LEAVES],
    };

    /// How many there are.
    pub const fn count(&self) -> usize {
        self.count
    }

    /// A static leaf's value, or a known factor of a run-time one.
    pub const fn factor(&self, leaf: usize) -> usize {
        self.factor[leaf]
    }

    pub(crate) const fn one(factor: usize, is_static: bool) -> Self {
        let mut leaves = Self::NONE;
        leaves.count = 1;
        leaves.factor[0] = factor;
        leaves.is_static[0] = is_static;
        leaves
    }

    pub(crate) const fn then(mut self, other: &Self) -> Self {
        if self.count + other.count > MAX_LEAVES {
            panic!(
                "{}",
                formatcp!("a shape may have at most {MAX_LEAVES} leaves")
            );
        }
        let mut leaf = 0;
        while leaf < other.count {
            self.factor[self.count] = other.factor[leaf];
            self.is_static[self.count] = other.is_static[leaf];
            self.count += 1;
            leaf += 1;
        }
        self
    }

    /// The product of the factors of the leaves before `leaf`: its weight in a 1-D index.
    pub(crate) const fn place(&self, leaf: usize) -> usize {
        if leaf == 0 {
            1
        } else {
            self.place(leaf - 1) * self.factor[leaf - 1]
        }
    }
}

/// The greatest common divisor, where everything divides zero.
/// The greatest common divisor. `num-integer`'s is not a `const fn`.
#[inline]
pub const fn gcd(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
