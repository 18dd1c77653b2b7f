//! The gradient of an image, as forward convolutions that multiply no inserted zeros.
//!
//! With a stride, a pixel is seen by only some of the taps, and which depends on its position modulo
//! the stride. The pixels that share those taps are a phase, and are a convolution of stride 1.

use tilewright_device::Slide;
use tilewright_layout::gcd;

use super::array::Comb;
use crate::{Error, Result};

/// Each is planned and launched by itself.
const MOST_PHASES: usize = 4096;

/// A phase along one axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Phase {
    pub(super) pixels: Comb,
    pub(super) taps: Comb,
    /// How those taps slide over the gradient of the result.
    pub(super) slide: Slide,
}

impl Phase {
    /// Every phase of an image of these extents, and whether they leave out any pixel.
    pub(super) fn all(slides: [Slide; 3], extents: [usize; 3]) -> Result<(Vec<[Self; 3]>, bool)> {
        let axes = [0, 1, 2].map(|axis| Self::along(slides[axis], extents[axis]));
        let has_gaps = (0..3).any(|axis| axes[axis].len() < slides[axis].stride.min(extents[axis]));
        let counts = axes.each_ref().map(Vec::len);
        if counts.into_iter().fold(1, usize::saturating_mul) > MOST_PHASES {
            return Err(Error::Option {
                option: "number of phases along each axis, which is the smaller of the stride and the filter,",
                values: counts.to_vec(),
                expected: "at most 4096 in all",
            });
        }
        let mut phases = Vec::new();
        for &depth in &axes[0] {
            for &height in &axes[1] {
                phases.extend(axes[2].iter().map(|&width| [depth, height, width]));
            }
        }
        Ok((phases, has_gaps))
    }

    /// All the phases of an axis with no dilation at once. The first slide cuts the filter into blocks
    /// that have a tap for each phase, and the second moves those over the gradient of the result.
    pub(super) fn merged(forward: Slide, extent: usize) -> [Slide; 2] {
        let (stride, padding) = (forward.stride as isize, forward.padding);
        // Pixel `m·stride + j` takes tap `u·stride + j + padding` from output `m − u`.
        let first = (-padding).div_euclid(stride);
        let last = (forward.taps as isize - 1 - padding).div_euclid(stride);
        let blocks = Slide {
            outputs: (last + 1 - first) as usize,
            taps: forward.stride,
            stride: forward.stride,
            dilation: 1,
            padding: -(first * stride + padding),
        };
        let slide = Slide {
            outputs: extent.div_ceil(forward.stride),
            taps: blocks.outputs,
            stride: 1,
            dilation: -1,
            padding: first,
        };
        [blocks, slide]
    }

    fn along(forward: Slide, extent: usize) -> Vec<Self> {
        let (stride, dilation) = (forward.stride as isize, forward.dilation);
        let common = gcd(forward.stride, dilation as usize) as isize;
        let period = (stride / common) as usize;
        let phase = |start: usize| {
            // At output `o`, this tap reads pixel `o·stride + shift`.
            let shift = start as isize * dilation - forward.padding;
            let pixels = Comb {
                start: shift.rem_euclid(stride) as usize,
                step: forward.stride,
            };
            let taps = Comb {
                start,
                step: period,
            };
            let slide = Slide {
                outputs: pixels.count(extent),
                taps: taps.count(forward.taps),
                stride: 1,
                dilation: -dilation / common,
                padding: shift.div_euclid(stride),
            };
            (slide.outputs > 0).then_some(Self {
                pixels,
                taps,
                slide,
            })
        };
        (0..period.min(forward.taps)).filter_map(phase).collect()
    }
}
