//! The loaders, and the operands that each takes.

use tilewright_device::{GlobalTensor, Major};
use tilewright_host::Scalar;
use tilewright_kernels::gemm::{Flexible, FlexibleHost, TmaLoader, Triangle};
use tilewright_kernels::stock::ampere::{Columns, Rows};
use tilewright_layout::{Const, Count, Element, Layout, Multiple, StaticExtent, StridedBatch};

use super::{Bind, lend, read};
use crate::Result;
use crate::ops::job::{Source, SourceView};
use crate::ops::view::Matrices;

/// How an operand reaches shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ops) enum Feed {
    Bulk,
    Vectors,
    /// Vectors of an im2col view, each with a test of its own.
    Gather,
    Elements,
}

pub(in crate::ops) trait Loads {
    const FEED: Feed;
}

impl<T, Tile, M, Sharers> Loads for TmaLoader<T, Tile, M, Sharers> {
    const FEED: Feed = Feed::Bulk;
}

impl<T, Shape, Strides> Loads for GlobalTensor<T, Layout<Shape, Strides>, 16> {
    const FEED: Feed = Feed::Vectors;
}

impl<T> Loads for GlobalTensor<T, StridedBatch> {
    const FEED: Feed = Feed::Elements;
}

impl<T: Element> Loads for Flexible<T> {
    const FEED: Feed = Feed::Elements;
}

fn is_strided<T: Scalar>(source: &Source) -> bool {
    source.is_strided() && source.matrices.dtype == T::DTYPE
}

impl<T: Scalar + Element, Lines: StaticExtent, K: StaticExtent, M: Major, Sharers: Count>
    Bind<Source> for TmaLoader<T, (Lines, K), M, Sharers>
{
    fn takes(source: &Source) -> bool {
        is_strided::<T>(source) && source.matrices.has_aligned_lines(M::CONTIGUOUS_MODE)
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        read(&source.matrices)
    }
}

impl<T: Scalar + Element, const V: usize> Bind<Source> for Rows<T, V> {
    fn takes(source: &Source) -> bool {
        is_strided::<T>(source) && source.matrices.has_vectors(1)
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        let Matrices {
            address,
            extents: [rows, depth, count],
            strides: [pitch, _, stride],
            ..
        } = source.matrices;
        let strides = (Multiple::new(pitch)?, Const, Multiple::new(stride)?);
        lend(
            address,
            Layout::try_new((rows, Multiple::new(depth)?, count), strides)?,
        )
    }
}

impl<T: Scalar + Element, const V: usize> Bind<Source> for Columns<T, V> {
    fn takes(source: &Source) -> bool {
        is_strided::<T>(source) && source.matrices.has_vectors(0)
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        let Matrices {
            address,
            extents: [rows, depth, count],
            strides: [_, pitch, stride],
            ..
        } = source.matrices;
        let strides = (Const, Multiple::new(pitch)?, Multiple::new(stride)?);
        lend(
            address,
            Layout::try_new((Multiple::new(rows)?, depth, count), strides)?,
        )
    }
}

impl<T: Scalar + Element> Bind<Source> for GlobalTensor<T, StridedBatch> {
    fn takes(source: &Source) -> bool {
        is_strided::<T>(source)
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        read(&source.matrices)
    }
}

impl<T: Scalar + Element> Bind<Source> for Flexible<T> {
    fn takes(source: &Source) -> bool {
        source.matrices.dtype == T::DTYPE
            && matches!(source.view, SourceView::Strided | SourceView::Mirrored(_))
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        let stored = if let SourceView::Mirrored(triangle) = source.view {
            triangle
        } else {
            Triangle::default()
        };
        Ok(FlexibleHost {
            matrices: read(&source.matrices)?,
            stored,
        })
    }
}
