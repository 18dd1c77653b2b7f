//! Composition, exact or refused.
//!
//! An index into the outer layout is a number in mixed radix, with a digit for each leaf, and the
//! outer layout is linear in those digits. So offsets add for as long as no digit carries. Each
//! inner leaf is cut into runs that do not carry, and the largest digits of all runs are added up
//! to show that no combination of them carries either.

use super::builder::Builder;
use super::coalesce::Leaves;
use super::layout::Token;
use super::{AlgebraError, DynLayout, MAX_LEAVES, Tiler};

impl DynLayout {
    /// The layout `self ∘ inner`: it has `inner`'s modes, and maps `i` to
    /// `self.offset(inner.offset(i))`. Past its size, `self` runs on along its last leaf.
    ///
    /// ```
    /// use tilewright_layout::algebra::DynLayout;
    ///
    /// let outer: DynLayout = "(6,2):(8,2)".parse()?;
    /// let composed = outer.composition(&"(4,3):(3,1)".parse()?)?;
    /// assert_eq!(composed.to_string(), "((2,2),3):((24,2),8)");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a mode of `inner` does not split evenly over the modes of `self`, if its modes together
    /// carry from one mode of `self` into the next, or if the result is past the limits.
    pub const fn composition(&self, inner: &Self) -> Result<Self, AlgebraError> {
        let mut outer = attempt!(Outer::new(self));
        let mut builder = Builder::new();
        let (mut token, mut leaf) = (0, 0);
        while token < inner.token_count {
            match inner.tokens[token] {
                Token::Open => builder.open(),
                Token::Close => builder.close(),
                Token::Leaf => {
                    attempt!(outer.compose(inner.extents[leaf], inner.strides[leaf], &mut builder));
                    leaf += 1;
                }
            }
            token += 1;
        }
        builder.finish()
    }

    /// [`composition`](Self::composition) with a tiler. Modes that a by-mode tiler does not reach
    /// are dropped, as in CuTe.
    ///
    /// # Errors
    /// As for `composition`, or if the tiler has more modes than the layout.
    pub const fn composition_by(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        if !tiler.is_by_mode() {
            return if tiler.skips() {
                Ok(*self)
            } else {
                self.composition(tiler.layout())
            };
        }
        let rank = attempt!(tiler.rank_within(self));
        let mut builder = Builder::new();
        builder.open();
        let mut i = 0;
        while i < rank {
            builder.append(&attempt!(self.mode(i).composition_by(&tiler.mode(i))));
            i += 1;
        }
        builder.close();
        builder.finish()
    }
}

/// The outer layout of a composition, as digits.
struct Outer {
    /// Every leaf but the last, which has no end.
    bounded: Leaves,
    last_stride: usize,
    /// The largest value that the runs so far can give each digit together.
    reach: [usize; MAX_LEAVES],
}

impl Outer {
    const fn new(layout: &DynLayout) -> Result<Self, AlgebraError> {
        let mut bounded = Leaves::new();
        let mut i = 0;
        while i + 1 < layout.leaf_count {
            if layout.extents[i] == 0 {
                return Err(AlgebraError::Empty);
            }
            bounded.push(layout.extents[i], layout.strides[i]);
            i += 1;
        }
        let mut last_stride = layout.strides[i];
        if bounded.count > 0 {
            let before = bounded.count - 1;
            let stride = bounded.strides[before];
            if bounded.extents[before] as u128 * stride as u128 == last_stride as u128 {
                bounded.count = before;
                last_stride = stride;
            }
        }
        Ok(Self {
            bounded,
            last_stride,
            reach: [0; MAX_LEAVES],
        })
    }

    /// Writes the image of the inner leaf `extent:stride`.
    const fn compose(
        &mut self,
        extent: usize,
        stride: usize,
        builder: &mut Builder,
    ) -> Result<(), AlgebraError> {
        let mut runs = Leaves::new();
        let (mut left, mut step) = (extent, stride);
        loop {
            let Run {
                length: run,
                outer_extent,
                offset,
            } = self.longest_run(left, step);
            let fits = offset <= usize::MAX as u128;
            if extent <= 1 {
                builder.leaf(extent, if fits { offset as usize } else { 0 });
                return Ok(());
            }
            if !fits {
                return Err(AlgebraError::OffsetOverflow { extent, stride });
            }
            if left % run != 0 {
                return Err(AlgebraError::UnevenSplit {
                    extent,
                    stride,
                    outer_extent,
                    run,
                });
            }
            attempt!(self.claim(run, step));
            runs.push(run, offset as usize);
            left /= run;
            if left == 1 {
                runs.write(builder);
                return Ok(());
            }
            step *= run;
        }
    }

    /// The multiples of `step`, at most `limit` of them, before a digit carries.
    const fn longest_run(&self, limit: usize, step: usize) -> Run {
        let mut run = Run {
            length: limit,
            outer_extent: 0,
            offset: 0,
        };
        let (mut rest, mut i) = (step, 0);
        while i < self.bounded.count && rest > 0 {
            let extent = self.bounded.extents[i];
            let digit = rest % extent;
            if digit > 0 && (extent - 1) / digit + 1 < run.length {
                run.length = (extent - 1) / digit + 1;
                run.outer_extent = extent;
            }
            run.offset += (digit * self.bounded.strides[i]) as u128;
            rest /= extent;
            i += 1;
        }
        run.offset += rest as u128 * self.last_stride as u128;
        run
    }

    /// Adds a run's largest digits to those of the runs before it.
    const fn claim(&mut self, length: usize, step: usize) -> Result<(), AlgebraError> {
        let (mut rest, mut i) = (step, 0);
        while i < self.bounded.count && rest > 0 {
            let outer_extent = self.bounded.extents[i];
            // No overflow: this is at most the inner layout's largest offset.
            let reach = self.reach[i] + rest % outer_extent * (length - 1);
            if reach >= outer_extent {
                return Err(AlgebraError::ModesCarry {
                    reach,
                    outer_extent,
                });
            }
            self.reach[i] = reach;
            rest /= outer_extent;
            i += 1;
        }
        Ok(())
    }
}

struct Run {
    length: usize,
    /// The extent of the digit that ends the run, if one does.
    outer_extent: usize,
    /// The outer offset of one step.
    offset: u128,
}
