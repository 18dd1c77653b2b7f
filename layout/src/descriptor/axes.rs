//! What is known of a view that is a box in its root, for copies that take a corner and a size.

use crate::algebra::MAX_LEAVES;
use crate::shape::gcd;
use crate::transform::{Facts, Motion};

/// How the leaves of a descriptor lie along those of its root.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Axes {
    motion: Motion,
    /// The root multiplies each position by a stride.
    is_linear: bool,
    /// Its invalid points are known to be just those outside the root.
    ends_with_root: bool,
    axes: [Option<Axis>; MAX_LEAVES],
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    root_leaf: usize,
    /// A factor of its origin, or zero if it is the root's whole leaf.
    unit: usize,
}

impl Axes {
    pub(crate) const UNKNOWN: Self = Self {
        motion: Motion::Other,
        is_linear: false,
        ends_with_root: false,
        axes: [None; MAX_LEAVES],
    };

    pub(crate) const fn of_root(leaves: usize, is_linear: bool) -> Self {
        let (mut axes, mut root_leaf) = ([None; MAX_LEAVES], 0);
        while root_leaf < leaves {
            axes[root_leaf] = Some(Axis { root_leaf, unit: 0 });
            root_leaf += 1;
        }
        Self {
            motion: Motion::Forward,
            is_linear,
            ends_with_root: true,
            axes,
        }
    }

    /// What remains of them under a transform of a shape with this many leaves.
    pub(crate) const fn under<T>(&self, facts: &Facts<T>, leaves: usize) -> Self {
        let (mut axes, mut are_whole, mut leaf) = ([None; MAX_LEAVES], true, 0);
        while leaf < leaves {
            let run = facts.runs[leaf];
            are_whole &= matches!(self.axes[leaf], Some(Axis { unit: 0, .. }));
            if let (true, Some(axis)) = (run.is_known, self.axes[leaf]) {
                let unit = gcd(axis.unit, run.width);
                axes[run.leaf] = Some(Axis { unit, ..axis });
            }
            leaf += 1;
        }
        Self {
            motion: self.motion.and(facts.motion),
            is_linear: self.is_linear,
            ends_with_root: self.ends_with_root && (facts.is_total || are_whole),
            axes,
        }
    }

    /// Whether each leaf steps along one of the root's from an origin, and is valid in one range.
    pub const fn is_box(&self) -> bool {
        !matches!(self.motion, Motion::Other)
    }

    /// Whether it is a box that cannot start before its root does.
    pub const fn starts_within_root(&self) -> bool {
        matches!(self.motion, Motion::Forward)
    }

    /// Whether it is a box whose invalid points are known to be just those outside the root.
    pub const fn ends_with_root(&self) -> bool {
        self.is_box() && self.ends_with_root
    }

    /// Whether the root multiplies each position by a stride.
    pub const fn is_linear(&self) -> bool {
        self.is_linear
    }

    /// The root's leaf that a leaf of a box steps along, unless it is a new one of extent 1.
    pub const fn root_leaf(&self, leaf: usize) -> Option<usize> {
        match self.axes[leaf] {
            Some(axis) => Some(axis.root_leaf),
            None => None,
        }
    }

    /// Whether the origin of a leaf of a box is known to be a multiple of `factor`.
    pub const fn starts_at_multiple(&self, leaf: usize, factor: usize) -> bool {
        matches!(self.axes[leaf], Some(axis) if axis.unit.is_multiple_of(factor))
    }
}
