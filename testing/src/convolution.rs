//! Convolutions of any rank and their gradients, in float64 and by their definition.

use num_complex::Complex64;

use crate::reference::Sum;

/// The shapes and options of a convolution with channels-last tensors.
#[derive(Clone, Debug)]
pub struct Convolution {
    /// (N, spatial extents, C).
    pub image: Vec<usize>,
    /// (K, spatial extents, C / groups).
    pub filters: Vec<usize>,
    /// The distance between the filter's positions, along each axis.
    pub stride: Vec<usize>,
    /// The zeros before the image.
    pub padding: Vec<usize>,
    /// The zeros after it.
    pub padding_after: Vec<usize>,
    /// The distance between the filter's taps.
    pub dilation: Vec<usize>,
    /// The groups of channels.
    pub groups: usize,
}

impl Convolution {
    /// With this stride and this padding along every axis. The channels tell the groups.
    pub fn new(image: &[usize], filters: &[usize], stride: usize, padding: usize) -> Self {
        let rank = image.len() - 2;
        Self {
            image: image.to_vec(),
            filters: filters.to_vec(),
            stride: vec![stride; rank],
            padding: vec![padding; rank],
            padding_after: vec![padding; rank],
            dilation: vec![1; rank],
            groups: image[rank + 1].checked_div(filters[rank + 1]).unwrap_or(1),
        }
    }

    /// (N, the positions at which the whole filter fits along each axis, K).
    pub fn result_shape(&self) -> Vec<usize> {
        let positions = (0..self.stride.len()).map(|axis| {
            let reach = (self.filters[1 + axis] - 1) * self.dilation[axis];
            let padded = self.padding[axis] + self.image[1 + axis] + self.padding_after[axis];
            let starts = (0..padded).step_by(self.stride[axis]);
            starts.filter(|start| start + reach < padded).count()
        });
        Vec::from_iter(
            [self.image[0]]
                .into_iter()
                .chain(positions)
                .chain([self.filters[0]]),
        )
    }

    /// The shapes of X, W and Y.
    pub fn shapes(&self) -> [Vec<usize>; 3] {
        [
            self.image.clone(),
            self.filters.clone(),
            self.result_shape(),
        ]
    }

    /// The cross-correlation of an image with filters.
    pub fn apply(&self, image: &[Complex64], filters: &[Complex64]) -> Vec<Sum> {
        self.derivative(2, [image, filters])
    }

    /// The derivative of Σ x·w·y by X, W or Y, which `by` numbers, from the other two in order.
    pub fn derivative(&self, by: usize, [first, second]: [&[Complex64]; 2]) -> Vec<Sum> {
        let mut sums = vec![Sum::default(); self.shapes()[by].iter().product()];
        let (of_first, of_second) = [(1, 2), (0, 2), (0, 1)][by];
        self.for_each_term(|at| sums[at[by]].add(first[at[of_first]], second[at[of_second]]));
        sums
    }

    /// Visits the places in X, W and Y of each multiply-add.
    fn for_each_term(&self, mut visit: impl FnMut([usize; 3])) {
        let (result, rank) = (self.result_shape(), self.stride.len());
        let (channels, filters, depth) = (
            self.image[rank + 1],
            self.filters[0],
            self.filters[rank + 1],
        );
        let taps: usize = self.filters[1..=rank].iter().product();
        let pixel = |mut output: usize, mut tap: usize| {
            let (mut pixel, mut weight) = (0, 1);
            for axis in (0..rank).rev() {
                let [outputs, taps, extent] =
                    [&result, &self.filters, &self.image].map(|own| own[1 + axis]);
                let padded =
                    output % outputs * self.stride[axis] + tap % taps * self.dilation[axis];
                pixel += weight
                    * padded
                        .checked_sub(self.padding[axis])
                        .filter(|&at| at < extent)?;
                (output, tap, weight) = (output / outputs, tap / taps, weight * extent);
            }
            Some(output * weight + pixel)
        };
        for output in 0..result[..=rank].iter().product() {
            for (tap, pixel) in (0..taps).filter_map(|tap| Some((tap, pixel(output, tap)?))) {
                for filter in 0..filters {
                    let x = pixel * channels + filter / (filters / self.groups) * depth;
                    let w = (filter * taps + tap) * depth;
                    (0..depth).for_each(|channel| {
                        visit([x + channel, w + channel, output * filters + filter])
                    });
                }
            }
        }
    }
}
