//! The report on the stock kernels.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;
use tilewright::host::Order;
use tilewright::report::{Kernel, Options, sass};
use tilewright::{Algorithm, Arch, KERNELS, Ptx};

use super::emulated::{self, Emulated, Reached, Route};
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
    kernels.sort_by(|first, second| first.kernel.name.cmp(&second.kernel.name));
    Ok(Findings { ptxas, kernels })
}

fn examine(ptx: &Ptx, arch: Arch, route: &Route) -> Result<Stock> {
    let (emulated, product) = match route {
        Route::Operation(reached) => (reached.emulate()?, Some(reached)),
        Route::Conversion(emulated) => (*emulated, None),
    };
    let product = product.filter(|reached| reached.probe.work != Work::PartialSums);
    let shape = product.map(|Reached { planned, .. }| (planned.tile, planned.element_bytes));

    let mut options = Options::default();
    options.arch = Some(arch.name().to_owned());
    options.threads = Some(emulated.threads);
    // A `#[shared]` parameter is dynamic, and a stock kernel has no other shared memory.
    options.dynamic_shared_bytes = Some(emulated.shared_bytes);
    options.gemm = shape.map(|(tile, element_bytes)| sass::Gemm {
        tile,
        element_bytes,
        threads: emulated.threads,
    });
    let kernel = Kernel::of_ptx(ptx.for_gpu(), &options)?.swap_remove(0);
    Ok(Stock {
        tile: shape.map(|(tile, _)| tile),
        triton: product.and_then(|reached| triton_peer(ptx, reached, &kernel)),
        kernel,
        emulated,
    })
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
