//! Folding taps into channels, which makes a convolution of few channels a dense product.

use std::fmt;

use tilewright_device::Slide;

/// Which taps move into the channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fold {
    /// The innermost axes whose taps all do.
    whole_axes: usize,
    /// Whether the next axis is cut into blocks of its stride, as in space-to-depth. The filter is
    /// then padded with zeros to whole blocks.
    by_stride: bool,
}

/// What a fold does along one axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Crease {
    /// The outputs of this slide are the folded image's positions, and its taps go into the channels.
    pub(super) of_image: Slide,
    /// The same for the filter.
    pub(super) of_filter: Slide,
    /// How the folded filter slides over the folded image.
    pub(super) rest: Slide,
}

impl Fold {
    /// It moves no tap.
    pub(super) const NONE: Self = Self {
        whole_axes: 0,
        by_stride: false,
    };

    /// Each that differs from the others, and from none, for a filter that slides so.
    pub(super) fn all(slides: [Slide; 3]) -> impl Iterator<Item = Self> {
        (0..3)
            .flat_map(move |done| {
                let Slide {
                    taps,
                    stride,
                    dilation,
                    ..
                } = slides[2 - done];
                let by_stride = Self {
                    whole_axes: done,
                    by_stride: true,
                };
                let whole = Self {
                    whole_axes: done + 1,
                    by_stride: false,
                };
                let has_blocks = dilation == 1 && (2..taps).contains(&stride);
                [has_blocks.then_some(by_stride), (taps > 1).then_some(whole)]
            })
            .flatten()
    }

    pub(super) fn creases(self, slides: [Slide; 3], extents: [usize; 3]) -> [Crease; 3] {
        [0, 1, 2].map(|axis| {
            let slide = slides[axis];
            let blocks = |outputs, taps| Slide {
                taps,
                stride: taps,
                ..Slide::pointwise(outputs)
            };
            if axis + self.whole_axes >= 3 {
                Crease {
                    of_image: slide,
                    of_filter: blocks(1, slide.taps),
                    rest: Slide::pointwise(slide.outputs),
                }
            } else if axis + self.whole_axes == 2 && self.by_stride {
                let taps = slide.taps.div_ceil(slide.stride);
                Crease {
                    of_image: Slide {
                        padding: slide.padding,
                        ..blocks(slide.outputs + taps - 1, slide.stride)
                    },
                    of_filter: blocks(taps, slide.stride),
                    rest: Slide {
                        taps,
                        ..Slide::pointwise(slide.outputs)
                    },
                }
            } else {
                Crease {
                    of_image: Slide::pointwise(extents[axis]),
                    of_filter: Slide::pointwise(slide.taps),
                    rest: slide,
                }
            }
        })
    }

    /// The axis that is cut into blocks.
    pub(super) fn blocked_axis(self) -> Option<usize> {
        self.by_stride.then(|| 2 - self.whole_axes)
    }
}

impl fmt::Display for Fold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = ["the width", "the height", "the depth"];
        let whole = axes[..self.whole_axes].iter().map(|axis| axis.to_string());
        let blocked = (self.by_stride).then(|| format!("each stride of {}", axes[self.whole_axes]));
        write!(
            f,
            "taps folded into channels along {}",
            Vec::from_iter(whole.chain(blocked)).join(" and ")
        )
    }
}
