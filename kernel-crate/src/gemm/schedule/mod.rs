//! Which block does which tile, and which of its steps along K.

use core::marker::PhantomData;

use tilewright_device::thread::{block_idx_x, grid_dim_x};
use tilewright_device::{Argument, Part, TileOrder, Work};
use tilewright_layout::{Count, Divisor, Extent, Invariant, LayoutError, Position};

use super::{Tiling, tile_counts};

/// The part of a GEMM that deals out its work.
pub trait Schedule: Argument {
    /// Visits this block's work, in clusters of `Cluster` blocks. Every role must get the same.
    fn for_each<Cluster: Count>(&self, visit: impl FnMut(Work));

    /// Whether it has work for all of these [`tile_counts`]. A kernel panics
    /// if its operands have more, since that part of the result would be left out.
    #[inline]
    fn covers(&self, _tiles: [usize; 4]) -> bool {
        true
    }
}

/// Refuses a schedule that has too little work for a product of operands of these extents.
#[inline(always)]
pub(crate) fn check_covers<T: Tiling>(
    schedule: &impl Schedule,
    a: (usize, usize, usize),
    b: (usize, usize, usize),
) {
    // An operand may count its padding along K, which meets only zeros in the other.
    let tiles = tile_counts::<T>([a.0, b.0, a.1.min(b.1), a.2.min(b.2)]);
    assert!(
        schedule.covers(tiles),
        "the schedule has too few tiles for the operands: take its counts from `tile_counts`, with the kernel's tiling"
    );
}

/// How [`Shares`] divides each tile's steps along K.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Division {
    /// Split-K: each tile has at most this many parts, which [`Reduced`](super::Reduced) adds up.
    Split(usize),
    /// The same, but each part is a result of its own. No part is empty, so a matrix takes
    /// [`Shares::planes`] neighbouring planes of the batch, which may be fewer.
    Planes(usize),
    /// Stream-K: every block gets as many steps. The tiles of the last two waves are cut wherever
    /// that needs, and [`Reduced`](super::Reduced) adds up their parts.
    Stream,
}

/// The stock schedule, which the host prepares: tiles in `Order`, whole or divided along K.
///
/// The steps of the divided tiles are laid end to end and cut into equal shares. Each other tile
/// is one share. Clusters take the shares in turn and never wait for each other.
#[derive(Argument, Debug)]
pub struct Shares<Order> {
    cluster: u32,
    /// The grid of one matrix, where a row is a cluster's rows of tiles.
    grid: (u32, u32),
    per_matrix: Divisor,
    steps: u32,
    /// The distance between tiles where they lie end to end, which is at least `steps`.
    pitch: Divisor,
    /// The steps in a share.
    length: Divisor,
    divided_tiles: u32,
    divided_shares: u32,
    shares: u32,
    /// The planes of each matrix, or 0 if parts are added up.
    planes: u32,
    order: Invariant<Order>,
}

// Deriving these would ask the same of `Order`.
impl<Order> Clone for Shares<Order> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Order> Copy for Shares<Order> {}

impl<Order> Shares<Order> {
    /// The schedule for `[rows, columns, steps, matrices]` of tiles, on at most `blocks` blocks in
    /// clusters of `cluster`. Take those from [`tile_counts`].
    ///
    /// # Errors
    /// If `cluster` does not divide the rows, or there are over `i32::MAX` shares or divided steps.
    pub fn new(
        [rows, columns, steps, matrices]: [usize; 4],
        division: Division,
        blocks: usize,
        cluster: usize,
    ) -> Result<Self, LayoutError> {
        let number = |value: usize| Divisor::<1>::new(value).map(|_| value as u32);
        if cluster == 0 || !rows.is_multiple_of(cluster) {
            return Err(LayoutError::NotAMultiple {
                value: rows,
                factor: cluster,
            });
        }
        let (rows, clusters) = (rows / cluster, (blocks / cluster).max(1));
        let per_matrix = rows.saturating_mul(columns);
        let tiles = number(per_matrix.saturating_mul(matrices))? as usize;
        let (divided, length, pitch) = match division {
            _ if steps <= 1 => (0, 1, 1),
            Division::Split(parts) | Division::Planes(parts) => {
                let length = steps.div_ceil(parts.max(1));
                let divided = if length < steps { tiles } else { 0 };
                (divided, length, steps.next_multiple_of(length))
            }
            Division::Stream => {
                let divided = match tiles % clusters {
                    0 => 0,
                    rest => tiles.min(rest + clusters),
                };
                (
                    divided,
                    divided.saturating_mul(steps).div_ceil(clusters).max(1),
                    steps,
                )
            }
        };
        let divided_shares = (number(divided.saturating_mul(pitch))? as usize).div_ceil(length);
        Ok(Self {
            cluster: number(cluster)?,
            grid: (number(rows)?, number(columns)?),
            per_matrix: Divisor::new(per_matrix)?,
            steps: number(steps)?,
            pitch: Divisor::new(pitch)?,
            length: Divisor::new(length)?,
            divided_tiles: divided as u32,
            divided_shares: divided_shares as u32,
            shares: number(divided_shares + tiles - divided)?,
            planes: match division {
                Division::Planes(_) => (pitch / length) as u32,
                _ => 0,
            },
            order: PhantomData,
        })
    }

    /// The most blocks that have any work.
    pub const fn blocks(&self) -> usize {
        self.shares as usize * self.cluster as usize
    }

    /// The planes of the result that each matrix takes.
    pub fn planes(&self) -> usize {
        self.planes.max(1) as usize
    }

    /// The slots that the parts of its tiles need: every [`Part::slot`] is below this.
    pub fn slots(&self) -> usize {
        let (tiles, shares) = (self.divided_tiles as usize, self.divided_shares as usize);
        match self.planes {
            0 => (shares + tiles.min(shares)) * self.cluster as usize,
            _ => 0,
        }
    }
}

impl<Order: TileOrder> Shares<Order> {
    /// Visits the work of one of `blocks` blocks.
    #[inline(always)]
    fn for_block(&self, block: u32, blocks: u32, cluster: u32, mut visit: impl FnMut(Work)) {
        let divide = |number: u32, by: Divisor| {
            let (quotient, remainder) = by.divide(Position::new(number as isize));
            (quotient.get() as u32, remainder.get() as u32)
        };
        let (pitch, length) = (self.pitch.get() as u32, self.length.get() as u32);
        let (mut share, rank) = (block / cluster, block % cluster);
        // The steps of this share that earlier work has taken.
        let mut taken = 0;
        while share < self.shares {
            let whole = share
                .wrapping_sub(self.divided_shares)
                .wrapping_add(self.divided_tiles);
            let (mut tile, mut start, mut end) = (whole, 0, self.steps);
            let (mut index, mut count, mut first_slot) = (0, 1, 0);
            let is_divided = share < self.divided_shares;
            if is_divided {
                (tile, start) = divide(share * length + taken, self.pitch);
                end = pitch.min(start + length - taken);
                taken += end - start;
                let first = divide(tile * pitch, self.length).0;
                let last = divide(tile * pitch + self.steps - 1, self.length).0;
                (index, count) = (share - first, last + 1 - first);
                // Either sum leaves room for a tile's parts before the next tile's.
                first_slot = (first + tile.min(first)) * cluster + rank * count;
            }
            if !is_divided || taken == length || tile + 1 == self.divided_tiles {
                (share, taken) = (share + blocks / cluster, 0);
            }

            let (batch, within) = divide(tile, self.per_matrix);
            let (row, column) = Order::tile(within, self.grid);
            let tile = ((row * cluster + rank) as usize, column as usize);
            let steps = start as usize..end.min(self.steps) as usize;
            let mut work = Work::new(tile, batch as usize, steps);
            let (plane, index, count) = match self.planes {
                0 => (batch, index, count),
                planes => (batch * planes + index, 0, 1),
            };
            work.plane = plane as usize;
            work.part = Part::new(index as usize, count as usize, first_slot as usize);
            visit(work);
        }
    }
}

impl<Order: TileOrder> Schedule for Shares<Order> {
    #[inline(always)]
    fn for_each<Cluster: Count>(&self, visit: impl FnMut(Work)) {
        assert!(
            self.cluster as usize == Cluster::COUNT,
            "the schedule is for another size of cluster"
        );
        let (block, blocks) = (block_idx_x().get() as u32, grid_dim_x().get() as u32);
        self.for_block(block, blocks, Cluster::COUNT as u32, visit);
    }

    #[inline]
    fn covers(&self, tiles: [usize; 4]) -> bool {
        let [rows, columns, steps, matrices] = tiles;
        let own_tiles = (self.shares - self.divided_shares + self.divided_tiles) as usize;
        let is_empty = rows == 0 || columns == 0 || matrices == 0;
        is_empty
            || rows <= self.grid.0 as usize * self.cluster as usize
                && columns <= self.grid.1 as usize
                && steps <= self.steps as usize
                && matrices * self.per_matrix.get() <= own_tiles
    }
}

#[cfg(test)]
mod tests;
