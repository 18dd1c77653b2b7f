//! The same memory, seen as elements of another width.

use super::builder::grown_size;
use super::{AlgebraError, DynLayout};
use crate::shape::gcd;

impl DynLayout {
    /// The layout of the same bytes in elements of `to_bits`, with the same nesting. The mode of
    /// stride 1 shrinks or grows.
    ///
    /// ```
    /// use tilewright_layout::algebra::DynLayout;
    ///
    /// let halves: DynLayout = "(8,64):(64,1)".parse()?;
    /// assert_eq!(halves.recast(16, 128)?.to_string(), "(8,8):(8,1)");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a width is 0; if a wider element would be misaligned, or hold bytes that the layout does
    /// not; or if narrower elements have no mode of stride 1 to go in.
    pub const fn recast(&self, from_bits: usize, to_bits: usize) -> Result<Self, AlgebraError> {
        if from_bits == 0 || to_bits == 0 {
            return Err(AlgebraError::ZeroWidth);
        }
        let common = gcd(from_bits, to_bits);
        attempt!(self.split_elements(from_bits / common)).join_elements(to_bits / common)
    }

    /// The first leaf of this stride whose extent is 1, or is not.
    const fn find_leaf(&self, stride: usize, single: bool) -> Option<usize> {
        let mut i = 0;
        while i < self.leaf_count {
            if self.strides[i] == stride && (self.extents[i] == 1) == single {
                return Some(i);
            }
            i += 1;
        }
        None
    }

    const fn split_elements(&self, parts: usize) -> Result<Self, AlgebraError> {
        if parts == 1 {
            return Ok(*self);
        }
        // A leaf `1:1` comes first: it is what a mode that became one wide element left behind.
        let ((Some(unit), _) | (None, Some(unit))) =
            (self.find_leaf(1, true), self.find_leaf(1, false))
        else {
            return Err(AlgebraError::NoUnitStride { parts });
        };
        let (mut extents, mut strides, mut i) = (self.extents, self.strides, 0);
        while i < self.leaf_count {
            if i == unit {
                extents[i] = attempt!(grown_size(extents[i], parts));
            } else {
                strides[i] = attempt!(grown_size(strides[i], parts));
            }
            i += 1;
        }
        self.with_leaves(&extents, &strides)
    }

    const fn join_elements(&self, run: usize) -> Result<Self, AlgebraError> {
        let refusal = Err(AlgebraError::NotContiguous { run });
        let (mut extents, mut strides) = (self.extents, self.strides);
        // Leaves of stride 1, then of that leaf's extent and so on, make up the wide element.
        let mut joined = 1;
        while joined < run {
            let Some(leaf) = self.find_leaf(joined, false) else {
                return refusal;
            };
            let needed = run / joined;
            let taken = if extents[leaf].is_multiple_of(needed) {
                needed
            } else if needed.is_multiple_of(extents[leaf]) {
                extents[leaf]
            } else {
                return refusal;
            };
            extents[leaf] /= taken;
            joined *= taken;
            strides[leaf] = joined;
        }
        let mut i = 0;
        while i < self.leaf_count {
            if extents[i] > 1 && !strides[i].is_multiple_of(run) {
                return refusal;
            }
            strides[i] /= run;
            i += 1;
        }
        self.with_leaves(&extents, &strides)
    }
}
