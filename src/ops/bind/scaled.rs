//! The parts of products that have scales or groups of rows.

use std::marker::PhantomData;

use tilewright_device::{GlobalTensorMut, WgmmaWidth};
use tilewright_host::Scalar;
use tilewright_kernels::gemm::{
    GroupLoader, GroupLoaderHost, Groups, GroupsHost, RaggedStore, RaggedStoreHost, ScaleColumns,
    ScaleColumnsHost, Scaled, ScaledHost, TmaStore,
};
use tilewright_layout::launch::Argument;
use tilewright_layout::{Element, Layout, StaticExtent, StridedBatch};

use super::{Bind, Feed, Loads, lend, read, write};
use crate::Result;
use crate::ops::arrangement::Deal;
use crate::ops::job::{Source, SourceView, Target};

impl<O: Argument + Loads> Loads for Scaled<O> {
    const FEED: Feed = O::FEED;
}

impl<O: Bind<Source>> Bind<Source> for Scaled<O> {
    fn takes(source: &Source) -> bool {
        matches!(source.view, SourceView::Scaled(_)) && O::takes(&Source::strided(source.matrices))
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        let scales = match source.view {
            SourceView::Scaled(scales) => scales,
            _ => source.matrices.absent(),
        };
        Ok(ScaledHost {
            elements: O::bind(source)?,
            scales: read(&scales)?,
        })
    }
}

impl<T: Element, Rows: StaticExtent, K: StaticExtent> Loads for GroupLoader<T, Rows, K> {
    const FEED: Feed = Feed::Bulk;
}

impl<T: Scalar + Element, Rows: StaticExtent, K: StaticExtent> Bind<Source>
    for GroupLoader<T, Rows, K>
{
    fn takes(source: &Source) -> bool {
        let rows = &source.matrices;
        source.is_strided() && rows.dtype == T::DTYPE && rows.has_aligned_lines(1)
    }

    fn bind<'a>(source: &Source) -> Result<Self::Host<'a>> {
        let rows = read(&source.matrices)?;
        Ok(GroupLoaderHost { rows })
    }
}

impl<T, Order> Bind<Deal> for Groups<T, Order> {
    fn bind<'a>(deal: &Deal) -> Result<Self::Host<'a>> {
        let (ends, extents) = deal
            .groups
            .expect("only a grouped product has this schedule");
        Ok(GroupsHost {
            ends: lend(
                ends.address,
                Layout::try_new(ends.extents[0], ends.strides[0])?,
            )?,
            extents: extents.map(|extent| extent as u32).into(),
            tiles: PhantomData,
        })
    }
}

impl<Store: Bind<Target>> Bind<Target> for (ScaleColumns, Store) {
    fn takes(target: &Target) -> bool {
        Store::takes(target)
    }

    fn bind<'a>(target: &Target) -> Result<Self::Host<'a>> {
        let factors = read(&target.column_scales)?;
        Ok((ScaleColumnsHost { factors }, Store::bind(target)?))
    }
}

impl<Out: Scalar + Element, Width: WgmmaWidth> Bind<Target> for RaggedStore<Out, Width> {
    fn takes(target: &Target) -> bool {
        <GlobalTensorMut<Out, StridedBatch> as Bind<Target>>::takes(target)
    }

    fn bind<'a>(target: &Target) -> Result<Self::Host<'a>> {
        let by_tma = match <TmaStore<Out, Width> as Bind<Target>>::takes(target) {
            true => target.d,
            false => target.d.absent(),
        };
        Ok(RaggedStoreHost {
            by_tma: write(&by_tma)?,
            by_threads: write(&target.d)?,
        })
    }
}
