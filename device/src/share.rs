//! Loops that share elements out among threads, and stay loops, for work too long to unroll.

use tilewright_layout::{Count, StaticExtent};

use crate::group::writer_among;
use crate::ptx;
use crate::thread::{block_dim_x, grid_dim_x, index_1d};

/// Visits this thread's share of the (row, column) of a tile, in runs of `N` columns.
///
/// `Threads` consecutive threads share the tile, neighbours taking neighbouring runs. The column
/// that `visit` gets counts in runs.
///
/// # Panics
/// If the block lacks some of the threads.
#[doc(hidden)]
#[inline]
#[track_caller]
pub fn for_each_run<Threads: Count, Rows: StaticExtent, Columns: StaticExtent, const N: usize>(
    _: (Rows, Columns),
    mut visit: impl FnMut((usize, usize)),
) {
    const {
        assert!(
            Columns::SIZE.is_multiple_of(N),
            "the runs must divide a row of the tile"
        )
    };
    let runs = (Columns::SIZE / N) as u32;
    let mut number = writer_among(Threads::COUNT) as u32;
    while number < Rows::SIZE as u32 * runs {
        visit(((number / runs) as usize, (number % runs) as usize));
        number += Threads::COUNT as u32;
    }
}

/// Visits each number below `count` in a loop that the compiler does not unroll.
///
/// It keeps work that is long and seldom done from being compiled once for each turn.
#[inline(always)]
pub fn for_each_rolled(count: usize, mut visit: impl FnMut(usize)) {
    let mut number = 0_u32;
    while (number as usize) < count {
        visit(number as usize);
        number += 1;
        if count > 1 {
            // SAFETY: it touches nothing. LLVM then cannot count the turns, and `ptxas` will not.
            unsafe { ptx!(".pragma \"nounroll\"; /* {} */", inout(reg32) number, options(nomem)) };
        }
    }
}

/// Visits this thread's share of the coordinates of a shape, which the whole grid shares.
///
/// Neighbouring threads take neighbours along the first mode.
#[inline]
pub fn for_each_in_grid<const RANK: usize>(
    extents: [usize; RANK],
    mut visit: impl FnMut([usize; RANK]),
) {
    let size = extents.iter().product();
    let mut number = index_1d();
    while number < size {
        let mut rest = number;
        visit(extents.map(|extent| {
            let position = rest % extent.max(1);
            rest /= extent.max(1);
            position
        }));
        number += grid_dim_x().get() * block_dim_x().get();
    }
}
