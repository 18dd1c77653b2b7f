//! The loaders that make a GEMM a convolution.

use tilewright_device::{
    Argument, AsyncCopies, ByRows, Delivery, GatheredPatches, LdsTile, Major, Panels, TmaPatches,
    TmaStorage, TmaTensor,
};
use tilewright_layout::{
    Count, Divisor, Element, Extent, Layout, Position, StaticExtent, StaticLayout,
};

use super::{Loader, Operand};

/// The im2col view of images of `T`, which TMA loads in tiles of shape `Tile`.
///
/// [`ByRows`] has the pixels along M, for a convolution. [`ByColumns`](tilewright_device::ByColumns)
/// has them along K, for the gradient of its filter.
pub type PatchLoader<T, Tile, Major = ByRows> = TmaPatches<T, Panels<T, Tile, Major>>;

impl<T: Element, Rows: StaticExtent, K: StaticExtent, M: Major> Operand
    for PatchLoader<T, (Rows, K), M>
{
    type Element = T;
    type Major = M;
    const PRODUCERS: usize = 1;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        self.shape()
    }

    #[inline]
    fn prepare(&self) {
        self.prefetch_map();
    }
}

impl<T: Element, Rows: StaticExtent, K: StaticExtent, M: Major, Threads: Count, Cluster: Count>
    Loader<Panels<T, (Rows, K), M>, Delivery<Threads, Cluster>> for PatchLoader<T, (Rows, K), M>
{
    #[inline]
    fn load(
        &self,
        tile: (usize, usize),
        group: usize,
        staged: &mut LdsTile<T, Panels<T, (Rows, K), M>>,
        delivery: &mut Delivery<Threads, Cluster>,
    ) {
        delivery.copy(&self.tile(tile, group), staged);
    }
}

impl<T: Element, const V: usize, M: Major> Operand for GatheredPatches<T, V, M> {
    type Element = T;
    type Major = M;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        self.shape()
    }
}

impl<T: Element, const V: usize, M: Major, Staged: StaticLayout, Copies: AsyncCopies>
    Loader<Staged, Copies> for GatheredPatches<T, V, M>
{
    #[inline]
    fn load(
        &self,
        tile: (usize, usize),
        group: usize,
        staged: &mut LdsTile<T, Staged>,
        copies: &mut Copies,
    ) {
        self.walk(tile, group).copy_next(staged, copies);
    }

    #[inline]
    fn load_from(
        &self,
        first: (usize, usize),
        group: usize,
    ) -> impl FnMut(usize, &mut LdsTile<T, Staged>, &mut Copies) {
        let mut walk = self.walk(first, group);
        move |_, staged, copies| walk.copy_next(staged, copies)
    }
}

/// The layout of filters: (filters of a group, channels, taps, groups).
pub type Weights = Layout<(usize, usize, usize, usize), (usize, usize, usize, usize)>;

/// Filters that TMA loads in tiles of shape (`N`, `K`), as if each tap's channels were padded with
/// zeros to whole steps. So they match a stencil whose pitch is padded alike.
#[derive(Argument)]
#[argument(host = FilterLoaderHost)]
pub struct FilterLoader<T: Element, N: StaticExtent, K: StaticExtent> {
    /// The filters.
    pub weights: TmaTensor<T, Weights, Panels<T, (N, K), ByRows>>,
    /// The steps that cover a tap's channels.
    pub steps: Divisor,
}

impl<T: Element, N: StaticExtent, K: StaticExtent> Operand for FilterLoader<T, N, K> {
    type Element = T;
    type Major = ByRows;
    const PRODUCERS: usize = 1;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        let (filters, _, taps, groups) = self.weights.shape();
        (filters, taps * self.steps.get() * K::SIZE, groups)
    }

    #[inline]
    fn prepare(&self) {
        self.weights.storage().prefetch_map();
    }
}

impl<T: Element, N: StaticExtent, K: StaticExtent, Threads: Count, Cluster: Count>
    Loader<Panels<T, (N, K), ByRows>, Delivery<Threads, Cluster>> for FilterLoader<T, N, K>
{
    #[inline]
    fn load(
        &self,
        (row, step): (usize, usize),
        group: usize,
        staged: &mut LdsTile<T, Panels<T, (N, K), ByRows>>,
        delivery: &mut Delivery<Threads, Cluster>,
    ) {
        let (tap, block) = self.steps.divide(Position::new(step as isize));
        let of_tap = (self.weights.view()).slice((.., .., tap.get() as usize, group)); // (filters, channels)
        delivery.copy(&of_tap.tile::<(N, K)>((row, block.get() as usize)), staged);
    }
}
