//! Convolution, which is a GEMM whose left operand is an im2col view of the image.
//!
//! The stock kernels take that view as a [`PatchLoader`](crate::gemm::PatchLoader) or as
//! [`GatheredPatches`](tilewright_device::GatheredPatches). [`im2col`] builds it in two dimensions
//! from the layout algebra alone, for any code that takes a descriptor.

mod grouped;

pub use grouped::{grouped_conv, grouped_filter_gradient};
use tilewright_device::Slide;
use tilewright_layout::transform::{Embed, Merge, Pad, Regroup};
use tilewright_layout::{
    Const, Descriptor, Divisor, Layout, LayoutError, Multiple, Transformed, modes,
};

/// An image of shape (N, H, W, C, groups), whose channels are contiguous in vectors of `V`.
pub type Image<const V: usize> = Layout<
    (usize, usize, usize, Divisor<V>, usize),
    (Multiple<V>, Multiple<V>, Multiple<V>, Const<1>, Multiple<V>),
>;

/// How a filter moves along one axis of an image.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    /// The positions of the filter.
    pub outputs: usize,
    /// The extent of the filter.
    pub taps: usize,
    /// The distance between its positions.
    pub stride: usize,
    /// The distance between its taps.
    pub dilation: usize,
    /// The zeros on each side of the image.
    pub padding: usize,
}

impl From<Sweep> for Slide {
    fn from(sweep: Sweep) -> Self {
        Self {
            outputs: sweep.outputs,
            taps: sweep.taps,
            stride: sweep.stride,
            dilation: sweep.dilation.try_into().unwrap_or(isize::MAX),
            padding: sweep.padding.try_into().unwrap_or(isize::MAX),
        }
    }
}

type Taps = Embed<Layout<(Divisor, Divisor), (usize, usize)>>;
type Keep = core::ops::RangeFull;
type Padded<D> = Transformed<D, (Keep, Pad, Pad, Keep, Keep)>;
type Swept<D> = Transformed<D, (Keep, Taps, Taps, Keep, Keep)>;
type Grouped<D> = Transformed<D, Regroup<modes!(([2, 0], [1, 0], 0), (3, [2, 1], [1, 1]), 4)>>;

/// An [`Image`] as a batch of shape (N·P·Q, R·S·C, groups), with Q and C fastest.
pub type Im2col<const V: usize> =
    Transformed<Grouped<Swept<Padded<Image<V>>>>, (Merge, Merge, Keep)>;

/// The im2col view of an image. Make it on the host, so that the kernel neither checks nor divides.
///
/// # Errors
/// If an extent of the view is too large.
pub fn im2col<const V: usize>(
    image: Image<V>,
    [down, across]: [Sweep; 2],
) -> Result<Im2col<V>, LayoutError> {
    let pad = |sweep: Sweep| Pad::new(sweep.padding, sweep.padding);
    let taps = |sweep: Sweep| {
        let shape = (Divisor::new(sweep.outputs)?, Divisor::new(sweep.taps)?);
        Layout::try_new(shape, (sweep.stride, sweep.dilation)).map(Embed)
    };
    image
        .through((.., pad(down), pad(across), .., ..))?
        .through((.., taps(down)?, taps(across)?, .., ..))? // (N, (P, R), (Q, S), C, groups)
        .through(Regroup::new())? // ((Q, P, N), (C, S, R), groups)
        .through((Merge, Merge, ..))
}
