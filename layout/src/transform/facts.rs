//! What is known of a transform at compile time.

use core::marker::PhantomData;

use crate::Shape;
use crate::algebra::MAX_LEAVES;
use crate::descriptor::Run;
use crate::shape::gcd;

/// How a transform moves the leaves that it keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Motion {
    /// It adds an origin to each, which is not negative, and is valid in one range of each.
    Forward,
    /// The same, with an origin of either sign.
    Signed,
    /// In any other way.
    Other,
}

impl Motion {
    pub(crate) const fn and(self, other: Self) -> Self {
        if self as u8 > other as u8 {
            self
        } else {
            other
        }
    }
}

/// Promises of the transform `T` that memory safety rests on.
///
/// Only this crate can make one, and `T` stops another transform from borrowing it.
pub struct Facts<T> {
    /// A valid point lands inside the lower shape, so the chain need not check.
    pub(crate) is_trusted: bool,
    /// Every point is valid.
    pub(crate) is_total: bool,
    /// It adds an origin to each mode, which is a multiple of that mode's new extent.
    pub(crate) is_tiling: bool,
    pub(crate) motion: Motion,
    /// For each lower leaf, the upper leaf that walks it, and in groups of what width. A width of
    /// zero sets no limit.
    pub(crate) runs: [Run; MAX_LEAVES],
    transform: PhantomData<fn(T) -> T>,
}

impl<T> Facts<T> {
    pub(crate) const UNKNOWN: Self = Self {
        is_trusted: false,
        is_total: false,
        is_tiling: false,
        motion: Motion::Other,
        runs: [Run::SCALAR; MAX_LEAVES],
        transform: PhantomData,
    };

    pub(crate) const fn trusted(is_total: bool) -> Self {
        Self {
            is_trusted: true,
            is_total,
            ..Self::UNKNOWN
        }
    }

    pub(crate) const fn tiling(self) -> Self {
        Self {
            is_tiling: true,
            ..self
        }
    }

    pub(crate) const fn moving(self, motion: Motion) -> Self {
        Self { motion, ..self }
    }

    /// It moves the mode `Lower` as one axis, which is no plain motion if the mode is nested.
    pub(crate) const fn moving_axis<Lower: Shape>(self, motion: Motion) -> Self {
        if Lower::LEAVES.count == 1 {
            self.moving(motion)
        } else {
            self
        }
    }

    pub(crate) const fn with_run(mut self, lower: usize, upper: usize, width: usize) -> Self {
        self.runs[lower] = Run::new(upper, width);
        self
    }

    /// `count` leaves pass through unchanged, from `lower` on to `upper` on.
    pub(crate) const fn with_leaves(mut self, lower: usize, upper: usize, count: usize) -> Self {
        let mut leaf = 0;
        while leaf < count {
            self = self.with_run(lower + leaf, upper + leaf, 0);
            leaf += 1;
        }
        self
    }

    /// Two transforms side by side. The first takes `lower` leaves and presents `upper`.
    pub(crate) const fn beside<A, B>(
        first: Facts<A>,
        lower: usize,
        upper: usize,
        rest: Facts<B>,
    ) -> Self {
        let mut runs = first.runs;
        let mut leaf = lower;
        while leaf < MAX_LEAVES {
            let run = rest.runs[leaf - lower];
            runs[leaf] = Run {
                leaf: run.leaf + upper,
                ..run
            };
            leaf += 1;
        }
        Self {
            is_trusted: first.is_trusted && rest.is_trusted,
            is_total: first.is_total && rest.is_total,
            is_tiling: first.is_tiling && rest.is_tiling,
            motion: first.motion.and(rest.motion),
            runs,
            transform: PhantomData,
        }
    }

    /// What remains of a lower descriptor's run.
    pub(crate) const fn carry(&self, lower: Run) -> Run {
        let upper = self.runs[lower.leaf];
        if lower.is_known && upper.is_known {
            Run::new(upper.leaf, gcd(lower.width, upper.width))
        } else {
            Run::SCALAR
        }
    }
}
