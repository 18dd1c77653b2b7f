//! Which kernel takes a product, and how K is divided.
//!
//! The estimate only ranks them. Its constants are assumed, from the counts in docs/int4.md and the
//! rates of the GEMM's cost function, and are in cycles of one multiprocessor.

use tilewright_kernels::gemm::Division;
use tilewright_kernels::stock::int4::Schedule;
use tilewright_layout::launch::Arch;

use super::launch::{MENU, Product, Variant};
use crate::{Error, Result};

/// To unpack one row of a tile's 128 columns of weights.
const UNPACK: f64 = 4.0;
/// A trip to L2 and back.
const ROUND_TRIP: f64 = 560.0;
/// To move the sums of one row of activations out of a multiprocessor, or into one.
const ROW_OF_SUMS: f64 = 12.0;
/// One block adds up a tile's parts in turn, so more would not pay.
const MOST_PARTS: usize = 16;
/// What a counter of parts holds.
const MOST_PARTS_COUNTED: usize = 0xffff;

#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Choice {
    pub(super) variant: &'static Variant,
    pub(super) shares: Schedule,
    /// Those that are launched.
    pub(super) blocks: usize,
}

impl Choice {
    pub(super) fn best(
        product: &Product,
        arch: Arch,
        multiprocessors: usize,
        splits: Option<usize>,
    ) -> Result<Self> {
        let variants = MENU
            .iter()
            .filter(|variant| variant.arch == arch && variant.dtype == product.d.dtype);
        let works = variants.map(|variant| Work::new(variant, product, multiprocessors));
        let all = works.flat_map(|work| {
            let parts = splits.map_or(1..=MOST_PARTS, |parts| {
                let parts = parts.min(MOST_PARTS_COUNTED);
                parts..=parts
            });
            let divisions = parts
                .map(Division::Split)
                .chain(splits.is_none().then_some(Division::Stream));
            divisions.map(move |division| (work.cycles(division), work, division))
        });
        let best = all.min_by(|one, other| one.0.total_cmp(&other.0));
        let (_, work, division) = best.expect("each architecture has kernels for both types");

        let shares =
            Schedule::new(work.tiles, division, work.resident, 1).map_err(|_| Error::TooLarge {
                what: "the number of tiles",
                extent: work.tiles[0] * work.tiles[1],
            })?;
        let blocks = match arch {
            Arch::Sm90a => shares.blocks().min(work.resident),
            // More than two may fit a multiprocessor, and then the GPU deals them out better.
            _ => shares.blocks(),
        };
        Ok(Self {
            variant: work.variant,
            shares,
            blocks,
        })
    }
}

/// A product in one kernel's tiles.
#[derive(Clone, Copy)]
struct Work {
    variant: &'static Variant,
    /// Along N, M and K, and the one matrix.
    tiles: [usize; 4],
    /// The blocks that run at once.
    resident: usize,
    step_cycles: f64,
    /// To read all the weights once. Sharing the steps more evenly gains nothing below that.
    reading_cycles: f64,
    /// To move a tile's sums once.
    sums_cycles: f64,
}

impl Work {
    fn new(variant: &'static Variant, product: &Product, multiprocessors: usize) -> Self {
        let ([columns, rows, depth], [m, k, _]) = (variant.tile, product.a.extents);
        // The blocks of a multiprocessor, and its multiply-adds and its bytes of DRAM in a cycle.
        let (together, peak, bandwidth) = match variant.arch {
            Arch::Sm90a => (1, 2048.0, 14.0),
            _ => (2, 1024.0, 10.0),
        };
        let tensor = (columns * rows) as f64 / peak;
        Self {
            variant,
            tiles: [
                product.format.n().div_ceil(columns),
                m.div_ceil(rows),
                k.div_ceil(depth),
                1,
            ],
            resident: together * multiprocessors,
            step_cycles: (together * depth) as f64 * UNPACK.hypot(tensor),
            reading_cycles: (k * product.format.n() / 2) as f64
                / (bandwidth * multiprocessors as f64),
            sums_cycles: ROUND_TRIP + rows.min(m) as f64 * ROW_OF_SUMS,
        }
    }

    /// The time of the busiest block.
    fn cycles(&self, division: Division) -> f64 {
        let [across, down, steps, _] = self.tiles.map(|count| count.max(1) as f64);
        let waves = across * down / self.resident as f64;
        // Its steps, and how often it moves a tile's sums: once to finish, and once for each part.
        let (own_steps, moves) = match division {
            Division::Split(parts) => {
                let length = (steps / parts as f64).ceil();
                let parts = (steps / length).ceil();
                let pieces = (waves * parts).ceil();
                let for_parts = if parts > 1.0 { parts + 1.0 } else { 0.0 };
                (pieces * length, pieces * (1.0 + for_parts))
            }
            _ => (
                (waves * steps).ceil(),
                waves.ceil() + (1.0 / waves).ceil() + 3.0,
            ),
        };
        (own_steps * self.step_cycles).max(self.reading_cycles) + moves * self.sums_cycles
    }
}
