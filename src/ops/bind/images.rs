//! The loaders of convolutions, and the images and filters that each takes.

use tilewright_device::{GatheredPatches, Major, Patches};
use tilewright_host::Scalar;
use tilewright_kernels::gemm::{FilterLoader, FilterLoaderHost, PatchLoader};
use tilewright_layout::launch::DeviceSlice;
use tilewright_layout::{Divisor, Element, Layout, StaticExtent};

use super::{Bind, Feed, Loads, lend};
use crate::Result;
use crate::ops::job::{Source, SourceView};

/// The source must be an im2col view of elements as large as `T`, whose memory lives for `'a`.
pub(in crate::ops) fn patches<'a, T: Element>(source: &Source) -> Result<Patches<'a, T>> {
    let SourceView::Patches { stencil, .. } = source.view else {
        unreachable!("it takes only images");
    };
    // SAFETY: the stencil has the shape and the strides of a live tensor at this address.
    let memory = unsafe { DeviceSlice::from_raw_parts(source.matrices.address, stencil.span()) };
    Ok(Patches::new(memory, stencil)?)
}

pub(super) fn is_image<T: Scalar, M: Major>(source: &Source) -> bool {
    let has_pixels_along_k = M::CONTIGUOUS_MODE == 0;
    source.matrices.dtype == T::DTYPE
        && matches!(source.view, SourceView::Patches { is_transposed, .. } if is_transposed == has_pixels_along_k)
}

impl<T, const V: usize, M> Loads for GatheredPatches<T, V, M> {
    const FEED: Feed = if V > 1 { Feed::Gather } else { Feed::Elements };
}

impl<T: Scalar + Element, const V: usize, M: Major> Bind<Source> for GatheredPatches<T, V, M> {
    fn takes(source: &Source) -> bool {
        is_image::<T, M>(source) && source.is_gathered_in(V)
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        patches(source)
    }
}

impl<T, Tile, M> Loads for PatchLoader<T, Tile, M> {
    const FEED: Feed = Feed::Bulk;
}

impl<T: Scalar + Element, Lines: StaticExtent, K: StaticExtent, M: Major> Bind<Source>
    for PatchLoader<T, (Lines, K), M>
{
    /// Every stock tile has panels of 128 bytes.
    fn takes(source: &Source) -> bool {
        is_image::<T, M>(source)
            && source.matrices.address.address.is_multiple_of(16)
            && matches!(source.view, SourceView::Patches { stencil, .. }
                if stencil.check_for_tma::<T>(128 / size_of::<T>()).is_ok())
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        patches(source)
    }
}

impl<T: Element, N: StaticExtent, K: StaticExtent> Loads for FilterLoader<T, N, K> {
    const FEED: Feed = Feed::Bulk;
}

impl<T: Scalar + Element, N: StaticExtent, K: StaticExtent> Bind<Source> for FilterLoader<T, N, K> {
    fn takes(source: &Source) -> bool {
        let has_whole_taps = match source.view {
            SourceView::Taps { channels, pitch } => {
                (channels * size_of::<T>()).is_multiple_of(16) && pitch.is_multiple_of(K::SIZE)
            }
            view => matches!(view, SourceView::Strided),
        };
        has_whole_taps && source.matrices.dtype == T::DTYPE && source.matrices.has_aligned_lines(1)
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        let ([filters, depth, groups], [filter, _, group]) =
            (source.matrices.extents, source.matrices.strides);
        // Filters that need no padding are one long tap.
        let (channels, pitch) = match source.view {
            SourceView::Taps { channels, pitch } => (channels, pitch),
            _ => (depth, depth),
        };
        let layout = Layout::try_new(
            (filters, channels, depth / pitch, groups),
            (filter, 1, channels, group),
        )?;
        Ok(FilterLoaderHost {
            weights: lend(source.matrices.address, layout)?,
            steps: Divisor::new(pitch.div_ceil(K::SIZE))?,
        })
    }
}
