//! Which block attends which tile of queries.

use core::marker::PhantomData;

use tilewright_device::Argument;
use tilewright_device::thread::{block_idx_x, grid_dim_x};
use tilewright_layout::{Count, Divisor, Extent, LayoutError, Position};

use super::Mask;
use crate::gemm::Tiling;

/// The keys and values that blocks work on at one time should fit in this much of the L2 cache.
const CACHED_BYTES: usize = 32 << 20;

/// The leading extents of Q, K and V.
#[derive(Clone, Copy, Debug)]
pub struct HeadCounts {
    /// The sequences.
    pub batch: usize,
    /// The heads of Q.
    pub heads: usize,
    /// The neighbouring heads of Q that share one head of K and V.
    pub group: usize,
}

/// A numbering of the tiles of queries of all heads, for the tiling `T`. The host makes it.
///
/// Under a causal mask a later tile has more keys. So the heads are cut into bands that fit in the
/// cache, and the numbers run through a band from its short tiles to its long ones, and back through
/// the next, to end on short ones. Neighbouring numbers then always have about the same work.
#[derive(Argument, Debug)]
pub struct Schedule<T> {
    mask: Mask,
    tasks: u32,
    /// The tiles of one head.
    tiles: u32,
    heads: Divisor,
    group: Divisor,
    band_tasks: Divisor,
    /// The heads of a band, and of the one that has fewer, which comes after `whole_bands` others.
    band: Divisor,
    rest: Divisor,
    whole_bands: u32,
    tiling: PhantomData<T>,
}

/// One tile of queries.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Task {
    /// Its sequence.
    pub batch: usize,
    /// Its head of Q.
    pub head: usize,
    /// Its head of K and V.
    pub key_head: usize,
    /// Its index among the tiles of its head.
    pub tile: usize,
    /// The tiles of keys that any of its queries sees. The others are never loaded.
    pub steps: u32,
}

impl<T: Tiling> Schedule<T> {
    /// The schedule for these heads, each of which has the queries and the keys of `mask`.
    ///
    /// # Errors
    /// If there are more than `i32::MAX` tiles or heads in all.
    pub fn new(counts: HeadCounts, mask: Mask) -> Result<Self, LayoutError> {
        let (queries, keys) = mask.pairs().shape();
        let (heads, tiles) = (
            counts.batch.saturating_mul(counts.heads),
            queries.div_ceil(T::M::COUNT),
        );
        let tasks =
            i32::try_from(heads.saturating_mul(tiles)).map_err(|_| LayoutError::Overflow)?;
        let cached = CACHED_BYTES / (2 * size_of::<u16>() * T::K::COUNT) / keys.max(1);
        let band = match mask.keys_seen_by(0) as usize == keys {
            true => 1,
            false => counts.group.saturating_mul(cached).min(heads).max(1),
        };
        Ok(Self {
            mask,
            tasks: tasks as u32,
            tiles: tiles as u32,
            heads: Divisor::new(counts.heads)?,
            group: Divisor::new(counts.group)?,
            band_tasks: Divisor::new(band * tiles)?,
            band: Divisor::new(band)?,
            rest: Divisor::new(heads % band)?,
            whole_bands: (heads / band) as u32,
            tiling: PhantomData,
        })
    }

    /// The mask that it was made for.
    #[inline]
    pub const fn mask(&self) -> Mask {
        self.mask
    }

    /// The number of tasks.
    #[inline]
    pub const fn tasks(&self) -> usize {
        self.tasks as usize
    }

    /// The task with this number, which must be less than [`tasks`](Self::tasks).
    #[inline]
    pub fn task(&self, number: usize) -> Task {
        let (band, within) = divide(self.tasks - 1 - number as u32, self.band_tasks);
        let height = if band < self.whole_bands {
            self.band
        } else {
            self.rest
        };
        let (column, row) = divide(within, height);
        let tile = if band.is_multiple_of(2) {
            column
        } else {
            self.tiles - 1 - column
        };
        let (batch, head) = divide(band * self.band.get() as u32 + row, self.heads);
        let last_query = (tile + 1) * T::M::COUNT as u32 - 1;
        Task {
            batch: batch as usize,
            head: head as usize,
            key_head: divide(head, self.group).0 as usize,
            tile: tile as usize,
            steps: self
                .mask
                .keys_seen_by(last_query)
                .div_ceil(T::N::COUNT as u32),
        }
    }

    /// The number of the task that one of `blocks` persistent blocks takes in a wave, if it is less
    /// than [`tasks`](Self::tasks). Every other wave is dealt backwards, which evens out the blocks' work.
    #[inline]
    pub const fn deal(wave: u32, block: u32, blocks: u32) -> u32 {
        wave * blocks
            + if wave.is_multiple_of(2) {
                block
            } else {
                blocks - 1 - block
            }
    }

    /// Visits this block's share of the tasks.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(Task)) {
        let (block, blocks) = (block_idx_x().get() as u32, grid_dim_x().get() as u32);
        // An iterator's `Option` would hide from `ptxas` that the loop is uniform.
        let (mut wave, mut number) = (0, block);
        while number < self.tasks {
            visit(self.task(number as usize));
            wave += 1;
            number = Self::deal(wave, block, blocks);
        }
    }
}

#[inline]
fn divide(number: u32, divisor: Divisor) -> (u32, u32) {
    let (quotient, remainder) = divisor.divide(Position::new(number as isize));
    (quotient.get() as u32, remainder.get() as u32)
}
