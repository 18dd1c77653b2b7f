//! Grouped products: each run of A's rows has its own matrix of B.

use core::marker::PhantomData;

use tilewright_device::thread::{block_idx_x, grid_dim_x};
use tilewright_device::{
    Argument, ByRows, Delivery, GlobalTensor, LdsTile, Matrices, Panels, TileOrder, Work,
};
use tilewright_layout::transform::{Tiler, Window};
use tilewright_layout::{Count, Element, Layout, StaticExtent};

use super::{Loader, Operand, Schedule, Tiling, TmaLoader};

/// The schedule for groups of rows of any sizes, which only the device knows.
///
/// Each group has its own grid of tiles `T`, in `Order`, and blocks take the tiles of all in turn.
/// A needs a [`GroupLoader`], and the result, which is one matrix, a [`RaggedStore`](super::RaggedStore).
///
/// An end counts as at least the one before and at most the rows. Rows past the last end are sums
/// of no steps. A group must have under 2³¹ tiles.
#[derive(Argument)]
#[argument(host = GroupsHost)]
pub struct Groups<T, Order> {
    /// Each group's last row + 1.
    pub ends: GlobalTensor<i32, Layout<usize, usize>>,
    /// The rows of all the groups, N and K.
    pub extents: (u32, u32, u32),
    /// Holds no value.
    pub tiles: PhantomData<(T, Order)>,
}

impl<T: Tiling, Order: TileOrder> Schedule for Groups<T, Order> {
    #[inline(always)]
    fn for_each<Cluster: Count>(&self, mut visit: impl FnMut(Work)) {
        const { assert!(Cluster::COUNT == 1, "groups are not dealt to clusters") };
        let ((rows, columns, depth), groups) = (self.extents, self.ends.size() as u32);
        let columns = columns.div_ceil(T::N::COUNT as u32);
        // This block's next tile, counted from the group's first.
        let mut number = block_idx_x().get() as u32;
        let (mut group, mut start) = (0, 0);
        while group <= groups {
            let (mut end, mut steps) = (rows, 0);
            if group < groups {
                end = (self.ends.get(group as usize).max(start as i32) as u32).min(rows);
                steps = depth.div_ceil(T::K::COUNT as u32);
            }
            let grid = ((end - start).div_ceil(T::M::COUNT as u32), columns);
            while number < grid.0 * grid.1 {
                let (row, column) = Order::tile(number, grid);
                let tile = (row as usize, column as usize);
                let mut work = Work::new(tile, group as usize, 0..steps as usize);
                (work.plane, work.group) = (0, Some(start as usize..end as usize));
                visit(work);
                number += grid_dim_x().get() as u32;
            }
            (number, group, start) = (number - grid.0 * grid.1, group + 1, end);
        }
    }
}

/// A row-major A whose tiles start at any row, for [`Groups`].
///
/// A group's last tile brings the next group's rows too. They meet only sums that are not stored.
#[derive(Argument)]
#[argument(host = GroupLoaderHost)]
pub struct GroupLoader<T: Element, Rows: StaticExtent, K: StaticExtent> {
    /// Of shape (rows, K, groups), with a stride of zero between the groups.
    pub rows: TmaLoader<T, (Rows, K), ByRows>,
}

impl<T: Element, Rows: StaticExtent, K: StaticExtent> Operand for GroupLoader<T, Rows, K> {
    type Element = T;
    type Major = ByRows;
    const PRODUCERS: usize = 1;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        self.rows.extents()
    }

    #[inline]
    fn prepare(&self) {
        self.rows.prepare();
    }
}

type Staged<T, Rows, K> = Panels<T, (Rows, K), ByRows>;

impl<T: Element, Rows: StaticExtent, K: StaticExtent, Threads: Count, Cluster: Count>
    Loader<Staged<T, Rows, K>, Delivery<Threads, Cluster>> for GroupLoader<T, Rows, K>
{
    #[inline]
    fn load(
        &self,
        tile: (usize, usize),
        matrix: usize,
        staged: &mut LdsTile<T, Staged<T, Rows, K>>,
        delivery: &mut Delivery<Threads, Cluster>,
    ) {
        self.rows.load(tile, matrix, staged, delivery);
    }

    #[inline(always)]
    fn load_rows(
        &self,
        work: &Work,
    ) -> impl FnMut(usize, &mut LdsTile<T, Staged<T, Rows, K>>, &mut Delivery<Threads, Cluster>)
    {
        let top = work.group.as_ref().map_or(0, |group| group.start) + work.row * Rows::SIZE;
        move |step, staged, delivery| {
            let tile = (Window::new(top as isize, Rows::VALUE), K::VALUE.tile(step));
            delivery.copy(&self.rows.matrix(work.batch).transform(tile), staged);
        }
    }
}
