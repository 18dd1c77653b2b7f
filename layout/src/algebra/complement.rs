//! The complement: the offsets at which copies of a layout fill memory.

use super::builder::grown_size;
use super::coalesce::Leaves;
use super::{AlgebraError, DynLayout};

impl DynLayout {
    /// The increasing layout whose offsets, added to those of `self`, give each of `0..size` once.
    ///
    /// `size` is rounded up to whole copies of `self`. Modes of stride 0 are ignored.
    ///
    /// # Errors
    /// If the size of `self` is 0, if its modes overlap, or if they leave gaps that no layout fills.
    pub const fn complement(&self, size: usize) -> Result<Self, AlgebraError> {
        let (mut gaps, span) = attempt!(self.gaps(false));
        gaps.push(size.div_ceil(span), span);
        gaps.to_layout()
    }

    /// Where at least `count` copies can start without overlapping. Unlike a complement, they may
    /// leave padding unused.
    pub(super) const fn room_for(&self, count: usize) -> Result<Self, AlgebraError> {
        let (mut gaps, span) = attempt!(self.gaps(true));
        let by_size = attempt!(grown_size(self.size, count)).div_ceil(span);
        let by_count = count.div_ceil(attempt!(gaps.to_layout()).size);
        gaps.push(
            if by_size > by_count {
                by_size
            } else {
                by_count
            },
            span,
        );
        gaps.to_layout()
    }

    /// The modes that fit between those of `self`, and the span of both together.
    const fn gaps(&self, allows_padding: bool) -> Result<(Leaves, usize), AlgebraError> {
        if self.size == 0 {
            return Err(AlgebraError::Empty);
        }
        let leaves = Leaves::of(self);
        let order = leaves.by_stride();
        let mut gaps = Leaves::new();
        // The last leaf placed, which with the gaps so far covers `0..span`.
        let (mut extent, mut stride, mut span) = (1, 1, 1);
        let mut i = 0;
        while i < leaves.count {
            let next_stride = leaves.strides[order[i]];
            if next_stride > 0 {
                if next_stride < span {
                    return Err(AlgebraError::ModesOverlap {
                        extent,
                        stride,
                        next_stride,
                    });
                }
                if !allows_padding && !next_stride.is_multiple_of(span) {
                    return Err(AlgebraError::UnevenGap {
                        extent,
                        stride,
                        next_stride,
                    });
                }
                gaps.push(next_stride / span, span);
                (extent, stride) = (leaves.extents[order[i]], next_stride);
                span = attempt!(grown_size(stride, extent));
            }
            i += 1;
        }
        Ok((gaps, span))
    }
}
