//! Which elements a convolution multiplies, for the float64 checks of `conv` and `bench`.

use tilewright::ConvPass;

/// The image, the filters and the forward result, as places in arrays of three.
const X: usize = 0;
const W: usize = 1;
const Y: usize = 2;

/// A pass's operands in the order that it takes them, and then its result, out of X, W and Y.
/// A gradient stands in for the tensor whose shape it has. Applied twice, it changes nothing.
pub(crate) fn in_order<T>(pass: ConvPass, [x, w, y]: [T; 3]) -> [T; 3] {
    match pass {
        ConvPass::Forward => [x, w, y],
        ConvPass::InputGradient => [y, w, x],
        ConvPass::FilterGradient => [x, y, w],
    }
}

/// One pass of a convolution of packed, channels-last tensors.
pub(crate) struct Terms {
    pass: ConvPass,
    batch: usize,
    /// Those of one group.
    channels: usize,
    filters: usize,
    /// The last extents of X, W and Y.
    widths: [usize; 3],
    /// A lower rank starts with axes of one element.
    axes: [Axis; 3],
}

#[derive(Clone, Copy)]
struct Axis {
    /// In X, W and Y.
    extents: [usize; 3],
    stride: usize,
    padding: usize,
    dilation: usize,
}

impl Terms {
    /// The shapes are those of X, W and Y, and must agree. The options are the stride, the padding
    /// before and the dilation, each as one number or one for each axis.
    pub(crate) fn new(
        pass: ConvPass,
        shapes: [&[usize]; 3],
        options: [&[usize]; 3],
        groups: usize,
    ) -> Self {
        let last = shapes[X].len() - 1;
        let axis = |of_three: usize| {
            let own = (of_three + last).checked_sub(4);
            let [stride, padding, dilation] = own.map_or([1, 0, 1], |axis| {
                options.map(|values| values[axis.min(values.len() - 1)])
            });
            Axis {
                extents: shapes.map(|shape| own.map_or(1, |axis| shape[1 + axis])),
                stride,
                padding,
                dilation,
            }
        };
        Self {
            pass,
            batch: shapes[X][0],
            channels: shapes[W][last],
            filters: shapes[W][0] / groups,
            widths: shapes.map(|shape| shape[last]),
            axes: std::array::from_fn(axis),
        }
    }

    /// The most terms that an element of the result has.
    pub(crate) fn depth(&self) -> usize {
        let counts = self.axes.iter().map(|axis| axis.most_meetings(self.pass));
        counts.fold(self.run_length(), usize::saturating_mul)
    }

    /// Visits the offsets in the two operands of each term of an element of the result.
    pub(crate) fn for_each(&self, index: &[usize], mut visit: impl FnMut([usize; 2])) {
        let (pass, length, last) = (self.pass, self.run_length(), index.len() - 1);
        if length == 0 {
            return;
        }
        let [size_x, size_w, size_y] = [X, W, Y].map(|tensor| {
            (self.axes.iter()).fold(self.widths[tensor], |size, axis| {
                size * axis.extents[tensor]
            })
        });
        let (outer, inner, channels, filters) =
            (index[0], index[last], self.channels, self.filters);
        let (starts, steps) = match pass {
            ConvPass::Forward => {
                let first_channel = inner / filters * channels;
                ([outer * size_x + first_channel, inner * size_w], [1, 1])
            }
            ConvPass::InputGradient => {
                let first_filter = inner / channels * filters;
                let in_w = first_filter * size_w + inner % channels;
                ([outer * size_y + first_filter, in_w], [1, size_w])
            }
            ConvPass::FilterGradient => {
                let channel = outer / filters * channels + inner;
                ([channel, outer], [size_x, size_y])
            }
        };
        let mut position = [0; 3];
        position[4 - last..].copy_from_slice(&index[1..last]);
        let ([first, second, _], [depth, height, width]) = (in_order(pass, [X, W, Y]), self.axes);
        for d in depth.meetings(pass, position[0]) {
            for h in height.meetings(pass, position[1]) {
                for w in width.meetings(pass, position[2]) {
                    let offset = |of: usize| {
                        let row = d[of] * height.extents[of] + h[of];
                        (row * width.extents[of] + w[of]) * self.widths[of]
                    };
                    let (a, b) = (starts[0] + offset(first), starts[1] + offset(second));
                    for step in 0..length {
                        visit([a + step * steps[0], b + step * steps[1]]);
                    }
                }
            }
        }
    }

    /// The extent of the summed axis that is not spatial.
    const fn run_length(&self) -> usize {
        match self.pass {
            ConvPass::Forward => self.channels,
            ConvPass::InputGradient => self.filters,
            ConvPass::FilterGradient => self.batch,
        }
    }
}

impl Axis {
    /// The places in X, W and Y that belong together, of which the result's is `position`.
    fn meetings(self, pass: ConvPass, position: usize) -> impl Iterator<Item = [usize; 3]> {
        let is_over_outputs = pass == ConvPass::FilterGradient;
        (0..self.extents[if is_over_outputs { Y } else { W }]).filter_map(move |next| {
            let (tap, output) = match pass {
                ConvPass::Forward => (next, position),
                ConvPass::FilterGradient => (position, next),
                ConvPass::InputGradient => {
                    let start = (position + self.padding).checked_sub(next * self.dilation)?;
                    (
                        next,
                        start
                            .is_multiple_of(self.stride)
                            .then(|| start / self.stride)?,
                    )
                }
            };
            let pixel = (output * self.stride + tap * self.dilation).checked_sub(self.padding)?;
            (pixel < self.extents[X] && output < self.extents[Y]).then_some([pixel, tap, output])
        })
    }

    fn most_meetings(&self, pass: ConvPass) -> usize {
        let [_, taps, outputs] = self.extents;
        match pass {
            ConvPass::Forward => taps,
            ConvPass::FilterGradient => outputs,
            // The taps that meet one pixel are whole strides apart.
            ConvPass::InputGradient => (0..taps)
                .filter(|tap| (tap * self.dilation).is_multiple_of(self.stride))
                .count(),
        }
    }
}

/// Each pass sums the same products of an element of X, one of W and one of Y, in another order.
#[test]
fn the_three_passes_have_the_same_terms() {
    let shapes: [&[usize]; 3] = [&[2, 4, 9, 5, 6], &[4, 2, 3, 3, 3], &[2, 3, 4, 2, 4]];
    let triples = |pass| {
        let terms = Terms::new(pass, shapes, [&[1, 2, 3], &[0, 1, 2], &[1, 2, 2]], 2);
        let (shape, mut triples, mut most) = (in_order(pass, shapes)[2], Vec::new(), 0);
        for offset in 0..shape.iter().product() {
            let place = |axis: usize| offset / shape[axis + 1..].iter().product::<usize>();
            let index = Vec::from_iter((0..5).map(|axis| place(axis) % shape[axis]));
            let before = triples.len();
            terms.for_each(&index, |[a, b]| {
                triples.push(in_order(pass, [a, b, offset]))
            });
            most = most.max(triples.len() - before);
        }
        assert!((1..=terms.depth()).contains(&most), "{pass:?}: {most}");
        triples.sort();
        triples
    };
    let forward = triples(ConvPass::Forward);
    // Along the axes, 6, 10 and 4 pairs of a tap and an output miss the padding.
    assert_eq!(forward.len(), 2 * 4 * 3 * (6 * 10 * 4));
    assert!(triples(ConvPass::InputGradient) == forward);
    assert!(triples(ConvPass::FilterGradient) == forward);
}
