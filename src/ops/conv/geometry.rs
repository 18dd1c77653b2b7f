//! The checks of a convolution's shapes and options, which give the extents that follow from them.

use tilewright_device::Slide;

use crate::{Error, Result};

/// The gather keeps the deepest positions to mark what lies outside.
const MOST_DEPTH: usize = 1 << 29;

/// How the filter moves, as the caller gave it.
#[derive(Clone, Debug)]
pub(super) struct Geometry {
    pub(super) stride: Vec<usize>,
    pub(super) padding: Vec<usize>,
    pub(super) padding_after: Option<Vec<usize>>,
    pub(super) dilation: Vec<usize>,
    pub(super) groups: usize,
}

impl Default for Geometry {
    fn default() -> Self {
        Self {
            stride: vec![1],
            padding: vec![0],
            padding_after: None,
            dilation: vec![1],
            groups: 1,
        }
    }
}

impl Geometry {
    /// The slides along the depth, the height and the width, for shapes of one rank from 3 to 5.
    pub(super) fn slides(&self, image: &[usize], filter: &[usize]) -> Result<[Slide; 3]> {
        let (rank, groups) = (image.len() - 2, self.groups);
        let (channels, filters, filter_channels) = (image[rank + 1], filter[0], filter[rank + 1]);
        if groups == 0
            || !filters.is_multiple_of(groups)
            || filter_channels.checked_mul(groups) != Some(channels)
        {
            return Err(Error::Groups {
                groups,
                channels,
                filters,
                filter_channels,
            });
        }
        let stride = per_axis("stride", &self.stride, 1, rank)?;
        let before = per_axis("padding", &self.padding, 0, rank)?;
        let after = self.padding_after.as_ref().unwrap_or(&self.padding);
        let after = per_axis("padding after the image", after, 0, rank)?;
        let dilation = per_axis("dilation", &self.dilation, 1, rank)?;

        let mut slides = [Slide::pointwise(1); 3];
        for (index, place) in (3 - rank..3).enumerate() {
            let (taps, dilation) = (filter[1 + index], dilation[index]);
            let padded = image[1 + index].saturating_add(before[index] + after[index]);
            if padded > i32::MAX as usize {
                return Err(Error::TooLarge {
                    what: "a side of the padded image",
                    extent: padded,
                });
            }
            if place == 0 && padded > MOST_DEPTH {
                return Err(Error::Option {
                    option: "depth of the padded image",
                    values: vec![padded],
                    expected: "at most 536870912",
                });
            }
            let last_tap = taps
                .checked_sub(1)
                .and_then(|last| last.checked_mul(dilation));
            let room = last_tap.and_then(|last| padded.checked_sub(last)?.checked_sub(1));
            let axis = ["depth", "height", "width"][place];
            let room = room.ok_or(Error::Filter {
                axis,
                taps,
                dilation,
                padded,
            })?;
            slides[place] = Slide {
                outputs: room / stride[index] + 1,
                taps,
                stride: stride[index],
                dilation: dilation as isize,
                padding: before[index] as isize,
            };
        }
        Ok(slides)
    }
}

fn per_axis(
    option: &'static str,
    values: &[usize],
    least: usize,
    rank: usize,
) -> Result<Vec<usize>> {
    let expected = match *values {
        _ if values.iter().any(|&value| value < least) => "at least 1",
        _ if values.iter().any(|&value| value > i32::MAX as usize) => "at most 2147483647",
        [each] => return Ok(vec![each; rank]),
        _ if values.len() == rank => return Ok(values.to_vec()),
        _ => [
            "one number, for the width",
            "one number, or one each for the height and the width",
            "one number, or one each for the depth, the height and the width",
        ][rank - 1],
    };
    Err(Error::Option {
        option,
        values: values.to_vec(),
        expected,
    })
}
