//! A static layout's leaves, cut so that each lies within one leaf of a shape.

use crate::algebra::{DynLayout, MAX_LEAVES};
use crate::shape::{Leaves, gcd};
use crate::{Position, descriptor::Run, message};

/// One digit of the position along a leaf of the shape, and the stride that it carries.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub(crate) leaf: usize,
    /// The digit's weight in that position.
    pub(crate) place: usize,
    pub(crate) extent: usize,
    pub(crate) stride: usize,
    is_last: bool,
}

impl Piece {
    /// This digit of a position. The piece is a constant once its loop is unrolled.
    #[inline]
    pub(crate) fn digit(self, position: Position) -> Position {
        let above = if self.place == 1 {
            position
        } else {
            divide(position, self.place).0
        };
        if self.is_last {
            above
        } else {
            divide(above, self.extent).1
        }
    }
}

#[inline]
fn divide(position: Position, by: usize) -> (Position, Position) {
    if by.is_power_of_two() {
        position.split_bits(by.trailing_zeros())
    } else {
        position.split_by(by)
    }
}

/// A layout as a sum of digits times strides.
#[derive(Clone, Copy)]
pub(crate) struct Pieces {
    pub(crate) count: usize,
    pub(crate) pieces: [Piece; 2 * MAX_LEAVES],
}

impl Pieces {
    /// Cuts `layout` along the leaves of a static shape of the same size.
    pub(crate) const fn new(layout: &DynLayout, shape: &Leaves) -> Self {
        let blank = Piece {
            leaf: 0,
            place: 1,
            extent: 1,
            stride: 0,
            is_last: true,
        };
        let mut cut = Self {
            count: 0,
            pieces: [blank; 2 * MAX_LEAVES],
        };
        if layout.size() != shape.place(shape.count) {
            mismatch(layout, shape);
        }
        let flat = layout.coalesce();
        let (mut source, mut taken) = (0, 1);
        let mut leaf = 0;
        while leaf < shape.count {
            let mut place = 1;
            while place < shape.factor[leaf] {
                let (wanted, offered) =
                    (shape.factor[leaf] / place, flat.leaf_extent(source) / taken);
                let extent = if wanted < offered { wanted } else { offered };
                if wanted % extent != 0 || offered % extent != 0 {
                    mismatch(layout, shape);
                }
                let stride = flat.leaf_stride(source) * taken;
                cut.pieces[cut.count] = Piece {
                    leaf,
                    place,
                    extent,
                    stride,
                    is_last: extent == wanted,
                };
                cut.count += 1;
                place *= extent;
                (source, taken) = if extent == offered {
                    (source + 1, 1)
                } else {
                    (source, taken * extent)
                };
            }
            leaf += 1;
        }
        cut
    }

    /// The widest run that starts a leaf.
    pub(crate) const fn run(&self) -> Run {
        let mut unit = 0;
        while unit < self.count && !(self.pieces[unit].stride == 1 && self.pieces[unit].place == 1)
        {
            unit += 1;
        }
        if unit == self.count {
            return Run::SCALAR;
        }
        let mut width = self.pieces[unit].extent;
        let mut other = 0;
        while other < self.count {
            if other != unit {
                width = gcd(width, self.pieces[other].stride);
            }
            other += 1;
        }
        Run::new(self.pieces[unit].leaf, width)
    }
}

const fn mismatch(layout: &DynLayout, shape: &Leaves) -> ! {
    let mut start = message!("layout {layout} does not divide into the extents (");
    let mut leaf = 0;
    while leaf < shape.count {
        let comma = if leaf == 0 { "" } else { "," };
        start = message!("{}{comma}{}", start.as_str(), shape.factor[leaf]);
        leaf += 1;
    }
    message!("{})", start.as_str()).panic()
}
