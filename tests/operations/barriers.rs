//! The emulator catches the removal of any barrier, fence or wait that the Hopper GEMM needs.

use std::marker::PhantomData;
use std::num::NonZeroUsize;

use tilewright::host::emulator::ClusterOrder;
use tilewright::host::{EmulatedGpu, Result};
use tilewright::layout::launch::Kernel;
use tilewright::layout::{Const, Layout, Multiple, Tensor};
use tilewright::{Activation, Device, DeviceTensor, KERNELS, Ptx, Stream};
use tilewright_kernels::gemm::{
    AddBiasHost, AddScaledHost, Division, EitherHost, ReducedHost, Scale, Shares,
};
// It has every part: two teams, a reduction, and each kind of store.
use tilewright_kernels::stock::hopper::hopper_gemm_tf32_row_col_128x128 as Gemm;

/// The starts of the statements that order anything.
const ORDERING: [&str; 10] = [
    "bar.",
    "cp.async.bulk.commit_group",
    "cp.async.bulk.wait_group",
    "fence.",
    "griddepcontrol.wait",
    "mbarrier.arrive",
    "mbarrier.try_wait",
    "wgmma.commit_group",
    "wgmma.fence",
    "wgmma.wait_group",
];

/// Those that it does not need, in alphabetical order.
const SPARE: [&str; 12] = [
    // Two stages and a turn are handed on after a warp barrier, in case lanes read for themselves.
    "bar.warp.sync",
    "bar.warp.sync",
    "bar.warp.sync",
    // After each kind of TMA store, only so that `ptxas` sees the warp converge.
    "bar.warp.sync",
    "bar.warp.sync",
    // Each kind waits at the end for the stores of both. The test removes the pair as well.
    FINAL_WAIT,
    FINAL_WAIT,
    // The acquire after the last arrival is needed only if two parts arrive at once.
    "fence.acq_rel.gpu",
    // After `mbarrier.init`, where the block's barrier is enough by the manual.
    "fence.proxy.async",
    // The consumers' own is needed only if K is 0, when they never wait for the producer.
    "griddepcontrol.wait",
    // Later steps continue in the same accumulators, which needs no fence.
    "wgmma.fence",
    // LLVM peels the first step, which has no earlier product to wait for.
    "wgmma.wait_group.sync.aligned 1",
];
const FINAL_WAIT: &str = "cp.async.bulk.wait_group.read 0";

#[derive(Clone, Copy, PartialEq)]
enum Store {
    TmaByRows,
    TmaByColumns,
    Threads,
}

/// A row-major matrix as a batch of one, with the batch last. With no rows, the batch is empty.
fn matrix(device: &Device, rows: usize, columns: usize) -> DeviceTensor<f32> {
    let shape = [rows, columns, rows.min(1)];
    DeviceTensor::zeros_strided(device, &shape, &[columns, 1, rows * columns]).unwrap()
}

/// Has `blocks` blocks, one at a time, do `tiles` tiles of six steps.
fn run(
    ptx: &'static str,
    tiles: usize,
    splits: usize,
    blocks: usize,
    store: Store,
    order: ClusterOrder,
) -> Result<()> {
    let mut gpu = EmulatedGpu::default();
    (gpu.options.resident_clusters, gpu.options.cluster_order) = (NonZeroUsize::new(1), order);
    let (device, rows) = (Device::emulate(gpu), 128 * tiles);
    let (a, b, nothing) = (
        matrix(&device, rows, 192),
        matrix(&device, 128, 192),
        matrix(&device, 0, 8),
    );
    let result = |own| matrix(&device, if own == store { rows } else { 0 }, 128);
    let (mut by_rows, mut by_threads) = (result(Store::TmaByRows), result(Store::Threads));
    let columns = if store == Store::TmaByColumns { 128 } else { 0 };
    let mut by_columns = matrix(&device, columns, rows).permute(&[1, 0, 2])?;

    let schedule = Shares::new([tiles, 1, 6, 1], Division::Split(splits), blocks, 1)?;
    let (slots, slab) = (schedule.slots(), 64 * 128);
    let mut parts = DeviceTensor::<f32>::zeros(&device, &[slots * 2 * slab])?;
    let mut arrivals = DeviceTensor::<u64>::zeros(&device, &[2, slots.max(1)])?;
    let strides = (Const, Const, Const, Multiple::new(slab)?);
    let layout = Layout::try_new((Const, Const, Const, 2 * slots), strides)?;

    let stores = EitherHost {
        first: by_rows.lend_mut()?,
        second: EitherHost {
            first: by_columns.lend_mut()?,
            second: by_threads.lend_mut()?,
        },
    };
    let (factor, addend) = (0.0, nothing.lend()?);
    let c = AddScaledHost {
        factor,
        addend,
        width: PhantomData,
    };
    let bias = AddBiasHost {
        bias: addend,
        is_for_rows: false,
    };
    let matrix_bias = AddScaledHost {
        factor,
        addend,
        width: PhantomData,
    };
    let end = (Activation::Identity.into(), stores);
    let finish = ReducedHost {
        parts: Tensor::new(parts.device_slice_mut(), layout)?,
        arrivals: arrivals.lend_mut()?,
        then: (Scale::by(1.0), (c, (bias, (matrix_bias, end)))),
    };
    let kernels = [Ptx::new(Gemm::ENTRY, Gemm::ARCH, ptx, ptx)];
    let arguments = (a.lend()?, b.lend()?, schedule, finish);
    // SAFETY: only the emulator runs it, where a race is an error and no more.
    let launch = unsafe {
        device
            .prepare::<Gemm>(&kernels, blocks, arguments)?
            .start_early()
    };
    Stream::new(&device)?.run(&launch)
}

/// Each team reuses its staging for a second tile, and each part of a tile is the last in some run.
fn run_every_path(ptx: String) -> Result<()> {
    let ptx = &*ptx.leak();
    run(ptx, 1, 3, 3, Store::TmaByRows, ClusterOrder::Forward)?;
    run(ptx, 1, 3, 3, Store::TmaByRows, ClusterOrder::Reversed)?;
    let stores = [Store::TmaByRows, Store::TmaByColumns, Store::Threads];
    (stores.into_iter()).try_for_each(|store| run(ptx, 3, 1, 1, store, ClusterOrder::Forward))
}

#[test]
fn none_can_be_removed_unnoticed() {
    let kernel = KERNELS.iter().find(|ptx| ptx.entry() == Gemm::ENTRY);
    let ptx = kernel.unwrap().for_emulator();
    run_every_path(ptx.to_owned()).unwrap();

    let mut starts = Vec::from_iter(ORDERING.iter().flat_map(|start| ptx.match_indices(start)));
    starts.retain(|&(at, _)| ptx[..at].ends_with([' ', '\t']));
    let mut unnoticed = Vec::new();
    for &(at, start) in &starts {
        let end = at + ptx[at..].find(';').unwrap();
        let substitute = match start {
            "mbarrier.try_wait" => "setp.eq.u32 ended, 0, 0",
            _ => "nanosleep.u32 0",
        };
        match run_every_path([&ptx[..at], substitute, &ptx[end..]].concat()) {
            Ok(()) => unnoticed.push((&ptx[at..end], at)),
            Err(error) => assert!(error.fault().is_some(), "{error}"),
        }
    }
    unnoticed.sort_unstable();
    let are_spare = (unnoticed.iter().zip(SPARE)).all(|(found, spare)| found.0.starts_with(spare));
    assert!(
        are_spare && unnoticed.len() == SPARE.len(),
        "{unnoticed:#?}"
    );
    assert!(starts.len() > 30, "only {} were found", starts.len());

    let mut with_neither = ptx.to_owned();
    for &(_, at) in (unnoticed.iter().rev()).filter(|(found, _)| *found == FINAL_WAIT) {
        with_neither.replace_range(at..at + FINAL_WAIT.len(), "nanosleep.u32 0");
    }
    assert!(run_every_path(with_neither).unwrap_err().fault().is_some());
}
