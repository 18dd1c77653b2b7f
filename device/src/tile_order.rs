//! The order in which persistent blocks visit the tiles of a matrix.

use core::ops::Range;

use tilewright_layout::Extent;
use tilewright_layout::transform::Covers;

use crate::Argument;
use crate::thread::{block_idx_x, grid_dim_x};

/// The tiles of a batch of products, each a sum over steps along K.
#[derive(Argument, Clone, Copy, Debug)]
pub struct TileGrid {
    rows: usize,
    columns: usize,
    steps: usize,
    batches: usize,
    splits: usize,
}

impl TileGrid {
    /// The grid for A of shape (M, K, matrices) and B of shape (N, K, matrices), in tiles of (M, N, K).
    #[inline]
    pub fn of_product(
        a: (usize, usize, usize),
        b: (usize, usize, usize),
        tile: (impl Extent, impl Extent, impl Extent),
    ) -> Self {
        let (rows, columns, steps) = tile.count((a.0, b.0, a.1));
        Self {
            rows,
            columns,
            steps,
            batches: a.2,
            splits: 1,
        }
    }

    /// Cuts each tile's steps into this many pieces of work, each with a partial sum of its own.
    #[inline]
    pub const fn split(self, splits: usize) -> Self {
        Self { splits, ..self }
    }

    /// The number of pieces of work.
    #[inline]
    pub const fn pieces(&self) -> usize {
        self.rows
            .saturating_mul(self.columns)
            .saturating_mul(self.batches)
            .saturating_mul(self.splits)
    }
}

/// One piece of a block's work: some steps along K of one tile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Work {
    /// The tile's row in the grid.
    pub row: usize,
    /// The tile's column in the grid.
    pub column: usize,
    /// The operands' index in their batch.
    pub batch: usize,
    /// The result's index in its batch, where the splits of one product lie side by side.
    pub plane: usize,
    /// The steps along K to sum over.
    pub steps: Range<usize>,
    /// Its place among the pieces whose sums must be added up to make the tile's.
    pub part: Part,
    /// In a grouped product, the rows of A and of the result that the grid covers, instead of all.
    pub group: Option<Range<usize>>,
}

impl Work {
    /// The work on the tile at (row, column) of one matrix, whose sums are a result of their own.
    #[inline]
    pub const fn new((row, column): (usize, usize), batch: usize, steps: Range<usize>) -> Self {
        Self {
            row,
            column,
            batch,
            plane: batch,
            steps,
            part: Part::WHOLE,
            group: None,
        }
    }

    /// Each of its steps. It counts in 32 bits, which halves a main loop's own work.
    #[inline]
    pub fn each_step(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        (self.steps.start as u32..self.steps.end as u32).map(|step| step as usize)
    }
}

/// One of the partial sums of a tile that is divided along K.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Which it is, in the order of their steps.
    pub index: usize,
    /// How many the tile has.
    pub count: usize,
    first_slot: usize,
}

impl Part {
    /// The only part of a tile that is not divided.
    pub const WHOLE: Self = Self::new(0, 1, 0);

    /// One of `count` parts, which have the slots of a workspace from `first_slot` on.
    #[inline]
    pub const fn new(index: usize, count: usize, first_slot: usize) -> Self {
        Self {
            index,
            count,
            first_slot,
        }
    }

    /// The slot in which this tile's part `index` waits for the others.
    #[inline]
    pub const fn slot(&self, index: usize) -> usize {
        self.first_slot + index
    }
}

/// A numbering of a grid of tiles. Blocks take the numbers in turn, so tiles that are near in the
/// order are worked on at the same time.
pub trait TileOrder {
    /// The (row, column) of the tile with this number, in a grid of `tiles`.
    fn tile(number: u32, tiles: (u32, u32)) -> (u32, u32);

    /// Visits this block's share of the work.
    ///
    /// # Panics
    /// If there are more than `i32::MAX` pieces in all.
    #[inline(always)]
    #[track_caller]
    fn for_each(grid: TileGrid, mut visit: impl FnMut(Work)) {
        let count = grid.pieces();
        assert!(
            count <= i32::MAX as usize,
            "there are too many tiles to number"
        );
        let [rows, columns, steps, splits] =
            [grid.rows, grid.columns, grid.steps, grid.splits].map(|n| n as u32);
        let (tiles, splits) = ((rows * columns).max(1), splits.max(1));
        let share = steps.div_ceil(splits);
        // An iterator's `Option` would hide from `ptxas` that the loop is uniform.
        let mut number = block_idx_x().get() as u32;
        while number < count as u32 {
            let (row, column) = Self::tile(number % tiles, (rows, columns));
            let plane = number / tiles;
            let first = plane % splits * share;
            visit(Work {
                row: row as usize,
                column: column as usize,
                batch: (plane / splits) as usize,
                plane: plane as usize,
                steps: first as usize..(first + share).min(steps) as usize,
                part: Part::WHOLE,
                group: None,
            });
            number += grid_dim_x().get() as u32;
        }
    }
}

/// Runs down bands of `ROWS` tiles, column by column, and turns round for the next band.
///
/// The tiles in flight then form a near square, so that each operand tile that one block brings
/// into L2 serves many others, and each band starts on the columns that the last one left there.
#[derive(Debug)]
pub struct Bands<const ROWS: u32>;

impl<const ROWS: u32> TileOrder for Bands<ROWS> {
    #[inline]
    fn tile(number: u32, (rows, columns): (u32, u32)) -> (u32, u32) {
        const { assert!(ROWS > 0, "a band needs at least one row") };
        let band = number / ROWS / columns.max(1);
        let within = number - band * ROWS * columns;
        let height = (rows - band * ROWS).clamp(1, ROWS);
        let (column, row) = (within / height, within % height);
        (
            band * ROWS + row,
            if band.is_multiple_of(2) {
                column
            } else {
                columns - 1 - column
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_visit_every_tile_once() {
        for (rows, columns) in (1..=11).flat_map(|rows| (1..=5).map(move |columns| (rows, columns)))
        {
            let mut seen = [[0; 5]; 11];
            for number in 0..rows * columns {
                let (row, column) = Bands::<4>::tile(number, (rows, columns));
                assert!(row < rows && column < columns);
                seen[row as usize][column as usize] += 1;
            }
            assert!(seen.as_flattened().iter().all(|&visits| visits <= 1));
        }
    }

    #[test]
    fn a_wave_of_an_h100_is_nearly_square() {
        let wave = || (0..132).map(|number| Bands::<16>::tile(number, (64, 32)));
        assert_eq!(wave().map(|(row, _)| row).max(), Some(15));
        assert_eq!(wave().map(|(_, column)| column).max(), Some(8));
    }
}
