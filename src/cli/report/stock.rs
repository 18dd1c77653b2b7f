//! The report on the stock kernels.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;
use tilewright::host::Order;
use tilewright::report::{Kernel, Options, sass};
use tilewright::{Algorithm, Arch, KERNELS, Ptx};

use super::emulated::{self, Emulated, Reached, Route, Step};
use super::probe::Work;
use super::{Arguments, Findings, triton};
use crate::output::is_named;
use crate::terminal::progress;

#[derive(Serialize)]
pub(super) struct Stock {
    #[serde(flatten)]
    pub(super) kernel: Kernel,
    pub(super) tile: Option<[usize; 3]>,
    pub(super) emulated: Emulated,
    pub(super) triton: Option<&'static Value>,
}

pub(super) fn examine_all(names: &[String], arguments: &Arguments) -> Result<Findings<Stock>> {
    ensure!(
        arguments.threads.is_none() && arguments.shared_bytes.is_none(),
        "--threads and --shared-bytes are for files of PTX, and none is given"
    );
    let arch = match arguments.arch.as_deref() {
        None => None,
        Some("sm_80") => Some(Arch::Sm80),
        Some("sm_90a") => Some(Arch::Sm90a),
        Some(other) => bail!("the stock kernels are reported for sm_80 or sm_90a, not {other}"),
    };
    let chosen = Vec::from_iter(KERNELS.iter().filter(|kernel| {
        is_named(kernel.entry(), names) && (arch != Some(Arch::Sm80) || kernel.arch() == Arch::Sm80)
    }));
    ensure!(
        !chosen.is_empty(),
        "no stock kernel has a name that holds {}. A file's name needs a `.` or a `/`",
        names.join(" or ")
    );
    let ptxas = sass::ptxas_version()?;
    let bar = progress(chosen.len());
    let routes = emulated::routes(&chosen)?;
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
    kernels.sort_by(|first, second| first.kernel.name.cmp(&second.kernel.name));
    Ok(Findings { ptxas, kernels })
}

fn examine(ptx: &Ptx, arch: Arch, route: &Route) -> Result<Stock> {
    let (emulated, shape) = match route {
        Route::Operation(reached @ Reached { probe, planned }) => {
            let step = Step::Product([8 * planned.element_bytes; 2]);
            let shape = (probe.work != Work::PartialSums).then_some((planned.tile, step));
            (reached.emulate()?, shape)
        }
        Route::Direct(direct) => {
            let (emulated, step) = direct.emulate(ptx)?;
            (emulated, direct.tile.zip(step))
        }
        Route::Conversion(emulated) => (*emulated, None),
    };
    let kernel = assemble(ptx, arch, &emulated, shape)?;
    Ok(Stock {
        tile: shape.map(|(tile, _)| tile),
        triton: match route {
            Route::Operation(reached) => triton_peer(ptx, reached, &kernel),
            _ => None,
        },
        kernel,
        emulated,
    })
}

/// A kernel with a main loop has a `shape`: its tile, and what a step does.
fn assemble(
    ptx: &Ptx,
    arch: Arch,
    block: &Emulated,
    shape: Option<([usize; 3], Step)>,
) -> Result<Kernel> {
    let mut options = Options::default();
    options.arch = Some(arch.name().to_owned());
    options.threads = Some(block.threads);
    // A `#[shared]` parameter is dynamic, and a stock kernel has no other shared memory.
    options.dynamic_shared_bytes = Some(block.shared_bytes);
    options.gemm = shape.map(|(tile @ [queries, keys, size], step)| {
        let (tile, element_bytes) = match step {
            Step::Product([_, bits]) => (tile, bits / 8),
            // Its accumulators are the scores and the sums of the values, side by side.
            Step::Attention => ([queries, keys + size, size], 2),
        };
        sass::Gemm {
            tile,
            element_bytes,
            threads: block.threads,
        }
    });
    let mut kernel = Kernel::of_ptx(ptx.for_gpu(), &options)?.swap_remove(0);
    match (shape, &mut kernel.main_loop, &mut kernel.issue_cycles) {
        // The counts of a product take each wait for a step, but here a trip is one step.
        (Some((_, Step::Attention)), Some(found), cycles) => {
            let trips = found.producer.iter().chain([&found.multiplying]);
            let issued: usize = trips.map(|trip| trip.warps * trip.instructions).sum();
            let products = found.multiplying.warps * found.products;
            found.instructions_per_product = issued as f64 / products as f64;
            *cycles = None;
        }
        // They take A's elements to be as wide as B's, which 4-bit weights are not.
        (Some(([rows, columns, _], Step::Product([a, b]))), _, Some(cycles)) => {
            cycles.load = cycles.load * (rows * a + columns * b) / ((rows + columns) * b);
        }
        _ => {}
    }
    Ok(kernel)
}

/// Triton's product with the same tile, orders and warps, for a kernel that takes aligned operands.
fn triton_peer(
    ptx: &Ptx,
    Reached { probe, planned }: &Reached,
    ours: &Kernel,
) -> Option<&'static Value> {
    let (Work::Product([a, b]), Some(main_loop)) = (probe.work, &ours.main_loop) else {
        return None;
    };
    let peer = triton::PRODUCTS.iter().find(|theirs| {
        probe.algorithm != Algorithm::Flexible
            && main_loop.product.contains("MMA")
            && theirs.arch == ptx.arch().name()
            && theirs.counts["arch"] == ours.arch
            && (theirs.element_bytes, theirs.tile) == (planned.element_bytes, planned.tile)
            && theirs.k_major == [a == Order::RowMajor, b == Order::ColumnMajor]
            && theirs.warps == main_loop.multiplying.warps
    });
    peer.map(|theirs| &theirs.counts)
}
