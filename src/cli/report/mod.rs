//! `tilewright report`: what can be known of the stock kernels with no GPU.

mod assembler;
mod emulated;
mod occupancy;
mod probe;
mod table;
mod triton;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use tilewright::host::Order;
use tilewright::{Algorithm, Arch, KERNELS, Ptx};

use crate::files::{check_writable, write_json};
use crate::output::is_named;
use crate::target::arch_parser;
use crate::terminal::progress;
use assembler::Assembled;
use emulated::{Emulated, Reached, Route};
use probe::Work;

/// Counts the stock kernels' registers, instructions, issue cycles and memory traffic. Needs ptxas, but no GPU
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Takes only the kernels whose names hold one of these
    names: Vec<String>,
    /// Assembles all that it can run for this architecture [default: each kernel's own]
    #[arg(long, value_parser = arch_parser())]
    arch: Option<Arch>,
    /// Also lists the instructions of each main loop
    #[arg(long)]
    loops: bool,
    /// Also writes every figure to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(Serialize)]
struct Findings {
    ptxas: String,
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Kernel {
    name: &'static str,
    arch: &'static str,
    tile: Option<[usize; 3]>,
    #[serde(flatten)]
    assembled: Assembled,
    emulated: Emulated,
    triton: Option<&'static Assembled>,
}

pub(crate) fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let Arguments { names, arch, .. } = arguments;
    let chosen = Vec::from_iter(KERNELS.iter().filter(|kernel| {
        is_named(kernel.entry(), names)
            && (*arch != Some(Arch::Sm80) || kernel.arch() == Arch::Sm80)
    }));
    ensure!(
        !chosen.is_empty(),
        "no stock kernel has a name that holds {}",
        names.join(" or ")
    );
    (arguments.json.as_deref()).map_or(Ok(()), check_writable)?;
    let ptxas = tilewright_sass::ptxas_version()?;
    let bar = progress(chosen.len());
    let routes = emulated::routes()?;
    let kernels = chosen.par_iter().with_max_len(1).map(|&kernel| {
        let name = kernel.entry();
        bar.set_message(name);
        let route = routes.get(name).context("no probe reaches it");
        let examined =
            route.and_then(|route| examine(kernel, arch.unwrap_or(kernel.arch()), route));
        bar.inc(1);
        examined.with_context(|| format!("cannot report on {name}"))
    });
    let mut kernels: Vec<_> = kernels.collect::<Result<_>>()?;
    bar.finish_and_clear();
    kernels.sort_by_key(|kernel| kernel.name);

    let findings = Findings { ptxas, kernels };
    let saved = (arguments.json.as_deref()).map_or(Ok(()), |path| write_json(path, &findings));
    if arguments.loops {
        (findings.kernels.iter()).try_for_each(|kernel| table::write_loops(kernel, out))?;
    }
    table::write(&findings, out)?;
    saved
}

fn examine(kernel: &Ptx, arch: Arch, route: &Route) -> Result<Kernel> {
    let (emulated, product) = match route {
        Route::Operation(reached) => (reached.emulate()?, Some(reached)),
        Route::Conversion(emulated) => (*emulated, None),
    };
    let product = product.filter(|reached| reached.probe.work != Work::PartialSums);
    let shape = product.map(|Reached { planned, .. }| (planned.tile, planned.element_bytes));
    let assembled = assembler::assemble(kernel.for_gpu(), arch, emulated.block, shape)?;
    let triton = product.and_then(|reached| triton_peer(kernel, reached, &assembled));
    Ok(Kernel {
        name: kernel.entry(),
        arch: arch.name(),
        tile: shape.map(|(tile, _)| tile),
        triton: triton.map(|peer| peer.assemble(arch)).transpose()?,
        assembled,
        emulated,
    })
}

/// Triton's product with the same tile, orders and warps, for a kernel that takes aligned operands.
fn triton_peer(
    kernel: &Ptx,
    Reached { probe, planned }: &Reached,
    ours: &Assembled,
) -> Option<&'static triton::Product> {
    let (Work::Product([a, b]), Some(main_loop)) = (probe.work, &ours.main_loop) else {
        return None;
    };
    triton::PRODUCTS.iter().find(|theirs| {
        probe.algorithm != Algorithm::Flexible
            && main_loop.product.contains("MMA")
            && theirs.arch == kernel.arch().name()
            && (theirs.element_bytes, theirs.tile) == (planned.element_bytes, planned.tile)
            && theirs.k_major == [a == Order::RowMajor, b == Order::ColumnMajor]
            && theirs.warps == main_loop.multiplying.warps
    })
}
