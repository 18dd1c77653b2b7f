//! What the host works out for a [`Halo`](super::Halo), so that a kernel has only to follow it.

use core::marker::PhantomData;

use tilewright_layout::launch::DeviceSlice;
use tilewright_layout::{
    Const, Divisor, Element, Invariant, LayoutError, StridedBatch, Tensor, unroll,
};

use super::boxes::Boxes;
use super::counting::{Divides, Small, divisor};
use super::operand::{Lanes, Operand, Span};
use super::{LANES, THREADS};
use crate::{Argument, ByRows, Major, Patches};

/// Both operands of a grouped convolution, cut into pieces: what the host passes for a
/// kernel that convolves in small groups.
#[derive(Clone, Copy, Debug)]
pub struct HaloPlan<'a, T, M = ByRows> {
    pub(super) images: DeviceSlice<'a, T>,
    pub(super) other: DeviceSlice<'a, T>,
    other_strides: [usize; 3],
    boxes: Boxes,
    splits: usize,
    row_steps: Option<[usize; 4]>,
    major: Invariant<M>,
}

impl<'a, T: Element, M: Major> HaloPlan<'a, T, M> {
    /// Chooses the boxes. With [`ByRows`], `other` is the filters, of shape (filters of a group,
    /// columns, groups). Otherwise it is the output's gradient, with pixels in place of columns.
    ///
    /// # Errors
    /// If `other` has another shape, the stencil's pitch is not its channels, or there are about
    /// 2³¹ filters or pieces, or more.
    pub fn new(
        images: Patches<'a, T>,
        other: Tensor<DeviceSlice<'a, T>, StridedBatch>,
    ) -> Result<Self, LayoutError> {
        const { assert!(matches!(size_of::<T>(), 2 | 4) && align_of::<T>() == size_of::<T>()) };
        let (stencil, (filters, depth, groups)) = (*images.stencil(), other.shape());
        let is_gradient = M::CONTIGUOUS_MODE == 0;
        let summed = [stencil.columns(), stencil.pixels()][usize::from(is_gradient)];
        let [.., channels, all_groups] = stencil.shape;
        for (expected, found) in [
            (channels, stencil.pitch),
            (summed, depth),
            (all_groups, groups),
        ] {
            if expected != found {
                return Err(LayoutError::ExtentMismatch { expected, found });
            }
        }
        // The last run hangs over.
        if filters.saturating_mul(groups.max(1)) > i32::MAX as usize - THREADS {
            return Err(LayoutError::Overflow);
        }
        let plan = Self {
            images: *images.memory(),
            other: *other.storage(),
            other_strides: other.descriptor().strides().into(),
            boxes: Boxes::new(stencil, filters, size_of::<T>(), is_gradient),
            splits: 1,
            row_steps: None,
            major: PhantomData,
        };
        plan.split(1)
    }

    /// Divides each sum into parts, each with a plane of the output.
    ///
    /// # Errors
    /// If that makes more than `i32::MAX` pieces.
    pub fn split(mut self, splits: usize) -> Result<Self, LayoutError> {
        self.splits = splits.max(1);
        match self.pieces().max(self.splits) > i32::MAX as usize {
            true => Err(LayoutError::Overflow),
            false => Ok(self),
        }
    }

    /// Numbers the result's rows by these steps for an image, and along its depth, height and width,
    /// where by default they follow on. The result can then be a view of larger images.
    ///
    /// The numbers wrap at 2³².
    #[must_use]
    pub const fn with_row_steps(mut self, steps: [usize; 4]) -> Self {
        self.row_steps = Some(steps);
        self
    }

    /// What a step of one digit adds to the number of a pixel or of a column.
    fn weight(&self, side: usize, digit: usize) -> u32 {
        let inner = self.boxes.extents()[side].into_iter().take(digit);
        let given = self.row_steps.filter(|_| side == 0);
        given.map_or(inner.fold(1, usize::wrapping_mul), |steps| steps[3 - digit]) as u32
    }

    /// The pieces of work, of which a block takes one at a time.
    pub fn pieces(&self) -> usize {
        let boxes = self.boxes.count(self.boxes.kept());
        (boxes.saturating_mul(self.boxes.runs())).saturating_mul(self.splits)
    }

    /// How many blocks to launch, given the most that run at once.
    ///
    /// If it can be, it is a number with which each block keeps its filters from piece to piece.
    pub fn blocks(&self, resident: usize) -> usize {
        let runs = self.boxes.runs().max(1);
        match resident / runs * runs {
            blocks if blocks * 8 >= resident * 7 => blocks,
            _ => resident.next_multiple_of(runs).saturating_mul(4),
        }
        .min(self.pieces())
    }

    /// The boxes that a whole sum runs over. More splits than this leave some with nothing to add.
    pub fn steps(&self) -> usize {
        self.boxes.count(1 - self.boxes.kept())
    }

    pub(super) fn geometry(&self) -> Geometry {
        let (boxes, stencil) = (&self.boxes, &self.boxes.stencil);
        let (halo, summed) = (boxes.halo(), 1 - boxes.kept());
        // The bytes in the halo for a step of each digit. A flipped filter starts from the far end.
        let mut bytes = [[0; 4], [size_of::<T>() as isize, 0, 0, 0]];
        let (mut pitch, mut first_tap) = (boxes.pixel_bytes(), 0);
        let slides = [0, 1, 2].map(|axis| {
            let (slide, [_, stride, dilation]) = (stencil.slides[2 - axis], boxes.spacing(axis));
            let behind = (boxes.sizes[1][axis + 1] - 1) * usize::from(slide.dilation < 0);
            bytes[0][axis] = (stride * pitch) as isize;
            bytes[1][axis + 1] = (dilation * pitch) as isize * slide.dilation.signum();
            first_tap += behind * dilation * pitch;
            pitch *= halo[axis];
            let start = (behind as isize * slide.dilation).wrapping_sub(slide.padding);
            (slide.stride as u32, slide.dilation as u32, start as u32)
        });
        bytes[0][3] = pitch as isize;

        let [kept, summed] = [boxes.kept(), summed].map(|side| Side {
            digits: [0, 1, 2, 3]
                .map(|digit| Digit {
                    extent: boxes.extents()[side][digit] as u32,
                    size: Small::new(boxes.sizes[side][digit]),
                    boxes: divisor(boxes.counts(side)[digit]),
                    bytes: bytes[side][digit] as u32,
                    weight: self.weight(side, digit),
                })
                .into(),
            size: boxes.size(side) as u32,
            boxes: divisor(boxes.count(side)),
        });
        let [other_start, table_start, _] = boxes.shared_bytes().map(|end| end as u32);
        Geometry {
            images: self.images_operand(),
            other: self.other_operand(),
            kept,
            summed,
            slides: slides.into(),
            pattern: boxes.pattern.bit(),
            channels_in_load: boxes.pattern.load().0 as u32,
            filters: divisor(boxes.filters),
            groups: stencil.shape[5] as u32,
            vectors: Small::new(boxes.lanes / LANES),
            runs: divisor(boxes.runs()),
            sets: Small::new(boxes.sets()),
            rows: boxes.rows() as u32,
            slices: boxes.slices() as u32,
            splits: self.splits as u32,
            steps_in_split: self.steps().div_ceil(self.splits) as u32,
            pieces: self.pieces() as u32,
            group_bytes: (boxes.sizes[1][0] * size_of::<T>()) as u32,
            first_tap: first_tap as u32,
            other_start,
            table_start,
        }
    }

    fn images_operand(&self) -> Operand {
        let (boxes, stencil) = (&self.boxes, &self.boxes.stencil);
        let spans = [0, 1, 2, 3].map(|axis| Span {
            extent: stencil.shape[3 - axis],
            stride: stencil.strides[3 - axis],
            size: boxes.halo()[axis],
            step: if axis < 3 { boxes.spacing(axis)[0] } else { 1 },
        });
        let part = boxes.sizes[1][0];
        let size = boxes.groups() * part;
        let has_whole_groups = boxes.lanes.is_multiple_of(boxes.filters);
        let lanes = Lanes {
            extents: [stencil.shape[4], stencil.shape[5]],
            strides: [stencil.strides[4], stencil.strides[5]],
            part,
            size,
            granule: if has_whole_groups { size } else { part },
        };
        let address = self.images.address().address;
        Operand::new::<T>(address, spans, lanes, boxes.pixel_bytes())
    }

    fn other_operand(&self) -> Operand {
        let (boxes, summed) = (&self.boxes, 1 - self.boxes.kept());
        let [filter_stride, mut next_stride, group_stride] = self.other_strides;
        let spans = [0, 1, 2, 3].map(|digit| {
            let (extent, stride) = (boxes.extents()[summed][digit], next_stride);
            next_stride = stride.wrapping_mul(extent);
            Span {
                extent,
                stride,
                size: boxes.sizes[summed][digit],
                step: 1,
            }
        });
        let lanes = Lanes {
            extents: [boxes.filters, boxes.stencil.shape[5]],
            strides: [filter_stride, group_stride],
            part: boxes.filters,
            size: boxes.lanes,
            granule: boxes.lanes,
        };
        let address = self.other.address().address;
        Operand::new::<T>(address, spans, lanes, boxes.lanes * size_of::<T>())
    }
}

/// The stride, the dilation, and where the first halo starts.
type Slide = (u32, u32, u32);

/// The [`Boxes`] in a kernel's terms. Signed distances wrap.
#[derive(Argument, Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub(super) images: Operand,
    pub(super) other: Operand,
    pub(super) kept: Side,
    pub(super) summed: Side,
    /// Along the width, the height and the depth.
    pub(super) slides: (Slide, Slide, Slide),
    pub(super) pattern: u32,
    pub(super) channels_in_load: u32,
    pub(super) filters: Divisor,
    pub(super) groups: u32,
    /// The threads across a run.
    pub(super) vectors: Small,
    pub(super) runs: Divisor,
    pub(super) sets: Small,
    pub(super) rows: u32,
    pub(super) slices: u32,
    pub(super) splits: u32,
    pub(super) steps_in_split: u32,
    pub(super) pieces: u32,
    /// These are in shared memory, where the halo comes first.
    pub(super) group_bytes: u32,
    pub(super) first_tap: u32,
    pub(super) other_start: u32,
    pub(super) table_start: u32,
}

/// The pixels or the columns.
#[derive(Argument, Clone, Copy, Debug)]
pub(super) struct Side {
    digits: (Digit, Digit, Digit, Digit),
    /// That of a box.
    pub(super) size: u32,
    pub(super) boxes: Divisor,
}

#[derive(Argument, Clone, Copy, Debug)]
struct Digit {
    extent: u32,
    size: Small,
    boxes: Divisor,
    bytes: u32,
    weight: u32,
}

/// A pixel or a column of a box.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    /// Its part of an element's offset in the halo, which is the sum of a pixel's and a column's.
    pub(super) bytes: u32,
    /// Its number among all the pixels or columns.
    pub(super) number: u32,
    pub(super) is_inside: bool,
}

impl Side {
    /// The digits of a box's first place.
    #[inline]
    pub(super) fn origin(&self, number: u32) -> [u32; 4] {
        let (digits, mut origin) = (
            <[Digit; 4]>::from(self.digits),
            split(number, self.digits, |d| d.boxes),
        );
        unroll::<Const<4>>(|digit| origin[digit] *= digits[digit].size.value);
        origin
    }

    /// A place past the box's last is outside, but has the bytes of its first.
    #[inline]
    pub(super) fn place(&self, origin: [u32; 4], index: u32) -> Place {
        let is_inside = index < self.size;
        let within = split(if is_inside { index } else { 0 }, self.digits, |d| d.size);
        let mut place = Place {
            bytes: 0,
            number: 0,
            is_inside,
        };
        unroll::<Const<4>>(|turn| {
            let (digit, within) = (<[Digit; 4]>::from(self.digits)[3 - turn], within[3 - turn]);
            let at = origin[3 - turn] + within;
            place.bytes = place.bytes.wrapping_add(within.wrapping_mul(digit.bytes));
            place.number = place.number.wrapping_add(at.wrapping_mul(digit.weight));
            place.is_inside &= at < digit.extent;
        });
        place
    }
}

#[inline]
fn split<D: Divides>(
    number: u32,
    digits: (Digit, Digit, Digit, Digit),
    radix: fn(Digit) -> D,
) -> [u32; 4] {
    let (rest, first) = radix(digits.0).split(number);
    let (rest, second) = radix(digits.1).split(rest);
    let (fourth, third) = radix(digits.2).split(rest);
    [first, second, third, fourth]
}
