//! The window of an im2col map: the pixels that its boxes walk over.

use std::ops::Range;

use super::{MAX_RANK, TensorMap};

const MAX_CHANNELS: u32 = 256;
const MAX_PIXELS: u32 = 1024;

/// Its corners, along the width, the height and the depth.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Window {
    pub(super) lower: Vec<i32>,
    pub(super) upper: Vec<i32>,
}

/// The bits of one axis's corner or offset. All the axes share 16.
pub(super) fn axis_bits(axes: usize) -> usize {
    16 / axes
}

impl Window {
    /// Checks what `cuTensorMapEncodeIm2col` asks for and `cuTensorMapEncodeTiled` does not.
    pub(super) fn validate(&self, map: &TensorMap) -> Result<(), String> {
        let (Self { lower, upper }, rank) = (self, map.extents.len());
        if !(3..=MAX_RANK).contains(&rank) {
            return Err(format!(
                "the rank of an im2col map is {rank}, and must be from 3 to {MAX_RANK}"
            ));
        }
        let (axes, channels, pixels) = (rank - 2, map.box_extents[0], map.box_extents[1]);
        let most = 1 << (axis_bits(axes) - 1);
        let corners = || format!("the corners {lower:?} and {upper:?}");
        Err(if [lower.len(), upper.len()] != [axes; 2] {
            format!("{} must each have {axes} numbers at rank {rank}", corners())
        } else if (lower.iter().chain(upper)).any(|corner| !(-most..most).contains(corner)) {
            let last = most - 1;
            format!(
                "{} must be from -{most} to {last} at rank {rank}",
                corners()
            )
        } else if self.spans(map).any(|span| span.is_empty()) {
            let image = &map.extents[1..=axes];
            format!("{} leave no pixel of an image of {image:?}", corners())
        } else if !(1..=MAX_CHANNELS).contains(&channels) {
            format!("the box has {channels} channels, and must have from 1 to {MAX_CHANNELS}")
        } else if !(1..=MAX_PIXELS).contains(&pixels) {
            format!("the box has {pixels} pixels, and must have from 1 to {MAX_PIXELS}")
        } else {
            return Ok(());
        })
    }

    /// The positions that it covers along each spatial axis.
    fn spans(&self, map: &TensorMap) -> impl Iterator<Item = Range<i64>> {
        (self.lower.iter().zip(&self.upper).zip(&map.extents[1..]))
            .map(|((&lower, &upper), &extent)| lower.into()..extent as i64 + i64::from(upper))
    }

    /// Checks a copy that starts at this pixel and image.
    pub(crate) fn admit(
        &self,
        map: &TensorMap,
        start: &[i64],
        offsets: &[i64],
        stores: bool,
    ) -> Result<(), String> {
        let (Self { lower, upper }, axes) = (self, self.lower.len());
        let most = (1 << axis_bits(axes)) - 1;
        let overhangs =
            lower.iter().any(|&corner| corner < 0) || upper.iter().any(|&corner| corner > 0);
        Err(if stores && overhangs {
            format!(
                "a store's window must lie within the image, and its corners are {lower:?} and {upper:?}"
            )
        } else if (self.spans(map).zip(start)).any(|(span, position)| !span.contains(position)) {
            let (pixel, spans) = (&start[..axes], self.spans(map).collect::<Vec<_>>());
            format!("the box starts at the pixel {pixel:?}, outside the map's window {spans:?}")
        } else if offsets.iter().any(|&offset| offset > most) {
            let rank = axes + 2;
            format!("the im2col offsets {offsets:?} must be from 0 to {most} at rank {rank}")
        } else {
            return Ok(());
        })
    }

    /// The rows of a box, one for each pixel. At the window's end an axis turns back and carries
    /// into the next, and the last into the images.
    pub(super) fn walk(&self, map: &TensorMap, start: &[i64], offsets: &[i64]) -> Vec<Option<u64>> {
        let spans: Vec<_> = self.spans(map).collect();
        let mut position = start.to_vec();
        let next = |_| {
            let shifts = offsets.iter().chain(std::iter::repeat(&0));
            let row = map.row_offset(position.iter().zip(shifts).map(|(at, shift)| at + shift));
            for (axis, at) in position.iter_mut().enumerate() {
                *at += i64::from(map.element_strides[1 + axis]);
                match spans.get(axis) {
                    Some(span) if *at >= span.end => *at = span.start,
                    _ => break,
                }
            }
            row
        };
        (0..map.box_extents[1]).map(next).collect()
    }
}
