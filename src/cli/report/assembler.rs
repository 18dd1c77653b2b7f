//! What a kernel's machine code says of it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use tilewright::Arch;
use tilewright_sass::{Gemm, IssueCycles, MainLoop};

use super::occupancy::Occupancy;

/// What a launch gives each block.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Block {
    pub(super) threads: usize,
    pub(super) shared_bytes: usize,
}

#[derive(Debug, Serialize)]
pub(super) struct Assembled {
    #[serde(flatten)]
    pub(super) block: Block,
    /// At entry. `setmaxnreg` then moves them between warpgroups.
    pub(super) registers: usize,
    pub(super) stack_bytes: usize,
    /// Stores and loads together.
    pub(super) spill_bytes: usize,
    pub(super) generic_accesses: usize,
    pub(super) warnings: Vec<String>,
    pub(super) occupancy: Occupancy,
    pub(super) instructions: usize,
    /// The names of the instructions that it has.
    pub(super) uses: BTreeSet<String>,
    pub(super) main_loop: Option<MainLoop>,
    /// For a kernel that uses `wgmma`.
    pub(super) issue_cycles: Option<IssueCycles>,
    /// Wall time.
    pub(super) ptxas_seconds: f64,
}

/// A kernel that is a matrix product has a tile, and the bytes of its operands' elements.
pub(super) fn assemble(
    ptx: &str,
    arch: Arch,
    block: Block,
    product: Option<([usize; 3], usize)>,
) -> Result<Assembled> {
    let kernel = tilewright_sass::assemble(ptx, arch.name())?;
    let gemm = product.map(|(tile, element_bytes)| Gemm {
        tile,
        element_bytes,
        threads: block.threads,
    });
    let code = kernel.code.instructions();
    Ok(Assembled {
        block,
        registers: kernel.registers,
        stack_bytes: kernel.stack_bytes,
        spill_bytes: kernel.spill_bytes,
        generic_accesses: code.iter().filter(|next| next.is_generic_access()).count(),
        warnings: kernel.warnings,
        occupancy: Occupancy::of(arch, block.threads, kernel.registers, block.shared_bytes),
        instructions: code.len(),
        uses: code.iter().map(|next| next.name().to_owned()).collect(),
        main_loop: gemm.and_then(|gemm| kernel.code.main_loop(&gemm)),
        issue_cycles: gemm.and_then(|gemm| kernel.code.issue_cycles(&gemm)),
        ptxas_seconds: kernel.ptxas_time.as_secs_f64(),
    })
}
