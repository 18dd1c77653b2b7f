//! What a step of a matrix product costs the tensor cores and the memory system.

use std::collections::HashMap;

use crate::Instruction;
use crate::instruction::Wgmma;

const THREADS_IN_A_WARPGROUP: usize = 128;
/// What `wgmma` reads of shared memory in a cycle.
const SHARED_BYTES_IN_A_CYCLE: usize = 128;
/// Whatever its type, a `wgmma` takes this much along K from each row of A and column of B.
const WGMMA_DEPTH_BYTES: usize = 32;
const WGMMA_ROWS: usize = 64;
/// These two are fitted to cuBLAS's published times on an H100, and are not the hardware's own.
const LOADED_BYTES_IN_A_MICROSECOND: usize = 100_000;
const CYCLES_IN_A_MICROSECOND: usize = 1_600;

/// What machine code does not say of the matrix product that it computes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Gemm {
    /// The rows and columns of a tile of the result, and the length of a step along K.
    pub tile: [usize; 3],
    /// The size of an element of A and B.
    pub element_bytes: usize,
    /// In a block.
    pub threads: usize,
}

impl Gemm {
    /// The warpgroups whose accumulators make up a tile. In a ping-pong kernel the block has more.
    pub(crate) fn warpgroups_in_a_step(&self, accumulators: usize) -> usize {
        let [rows, columns, _] = self.tile;
        let in_block = self.threads / THREADS_IN_A_WARPGROUP;
        match rows * columns / (THREADS_IN_A_WARPGROUP * accumulators.max(1)) {
            // More than the block has: each takes its rows in parts, with the same accumulators.
            count if count > in_block && rows.is_multiple_of(WGMMA_ROWS) => rows / WGMMA_ROWS,
            count => count,
        }
        .max(1)
    }

    /// The cycles in which a step's tiles of A and B reach a multiprocessor.
    pub(crate) fn load_cycles(&self) -> usize {
        let [rows, columns, depth] = self.tile;
        let bytes = (rows + columns) * depth * self.element_bytes;
        bytes * CYCLES_IN_A_MICROSECOND / LOADED_BYTES_IN_A_MICROSECOND
    }
}

/// The accumulators that each thread has for the `wgmma` among these instructions.
pub(crate) fn accumulators<'a>(instructions: impl IntoIterator<Item = &'a Instruction>) -> usize {
    let products = instructions.into_iter().filter_map(Instruction::as_wgmma);
    let widths: HashMap<_, _> = products
        .map(|next| (next.accumulators, next.width))
        .collect();
    WGMMA_ROWS * widths.values().sum::<usize>() / THREADS_IN_A_WARPGROUP
}

impl Wgmma<'_> {
    /// It multiplies two columns a cycle, unless reading its operands takes longer.
    pub(crate) fn tensor_cycles(&self) -> usize {
        let rows_read = WGMMA_ROWS * usize::from(self.has_a_in_shared_memory);
        let reading = (rows_read + self.width) * WGMMA_DEPTH_BYTES / SHARED_BYTES_IN_A_CYCLE;
        reading.max(self.width / 2)
    }
}
