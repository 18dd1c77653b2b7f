//! What the emulator counts of each kernel, on the work of one block or cluster.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;
use tilewright::host::emulator::Report;
use tilewright::{Device, Ptx, Stream};

use super::direct::{self, Direct};
use super::probe::{CONVERSIONS, FOLDS, Planned, Probe, Work};

/// A size that every algorithm takes, and that can be split.
const ANY_SIZE: [usize; 3] = [512, 256, 256];

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Emulated {
    pub(super) global_bytes: u64,
    pub(super) least_global_bytes: usize,
    pub(super) bank_conflicts: u64,
    /// Those that go when K is halved.
    pub(super) main_loop_bank_conflicts: u64,
    pub(super) wasted_sectors: u64,
    /// Those of a block, like the next.
    #[serde(skip)]
    pub(super) threads: usize,
    #[serde(skip)]
    pub(super) shared_bytes: usize,
}

/// What a step of a kernel's main loop does.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// It multiplies operands whose elements have this many bits.
    Product([usize; 2]),
    #[cfg_attr(not(feature = "attention"), allow(dead_code))]
    Attention,
}

/// How a kernel is reached.
pub(super) enum Route {
    Operation(Reached),
    Direct(Direct),
    /// A conversion has no plan to name its kernel, so it has been run already.
    Conversion(Emulated),
}

/// An operation's kernel, and the first probe that reaches it.
pub(super) struct Reached {
    pub(super) probe: Probe,
    pub(super) planned: Planned,
}

/// By the kernel's name, for at least those that are `wanted`.
pub(super) fn routes(wanted: &[&Ptx]) -> Result<BTreeMap<String, Route>> {
    let directs = direct::kernels().into_iter();
    let mut routes =
        BTreeMap::from_iter(directs.map(|own| (own.name.to_owned(), Route::Direct(own))));
    // Finding the others takes seconds.
    if wanted.iter().all(|ptx| routes.contains_key(ptx.entry())) {
        return Ok(routes);
    }
    let device = Device::emulator();
    for probe in Probe::all() {
        for planned in probe.plan(&device, ANY_SIZE, None)? {
            let route = routes.entry(planned.kernel.clone());
            route.or_insert(Route::Operation(Reached { probe, planned }));
        }
    }
    let stream = Stream::new(&device)?;
    for conversion in CONVERSIONS {
        for transposes in [false, true] {
            let least_bytes = conversion(&stream, transposes)?;
            for report in stream.take_reports() {
                let route = Route::Conversion(Emulated::new(&report, least_bytes));
                routes.entry(report.kernel).or_insert(route);
            }
        }
    }
    for fold in FOLDS {
        let least_bytes = fold(&stream)?;
        let report = stream.take_reports().swap_remove(0);
        let route = Route::Conversion(Emulated::new(&report, least_bytes));
        routes.insert(report.kernel, route);
    }
    Ok(routes)
}

impl Reached {
    pub(super) fn emulate(&self) -> Result<Emulated> {
        let device = Device::emulator();
        let stream = Stream::new(&device)?;
        let [rows, columns, depth] = self.planned.tile;
        // Enough steps to go round a pipeline, of which a convolution has nine for each of these.
        let steps = match self.probe.work {
            Work::Convolution { .. } | Work::Depthwise { .. } => 1,
            _ => 5,
        };
        let run = |doubling: usize| {
            // A cluster needs a tile for each of its blocks.
            for tiles in [1, 2, 4] {
                let size = [tiles * rows, columns, doubling * steps * depth.max(16)];
                let planned =
                    self.probe
                        .plan(&device, size, Some((&self.planned.kernel, &stream)))?;
                if let Some(planned) = planned.into_iter().find(|found| found.report.is_some()) {
                    return anyhow::Ok(planned.report.zip(Some(planned.least_bytes)));
                }
            }
            Ok(None)
        };
        Emulated::by_doubling(|doubling| {
            run(doubling)?.context("a problem of its own tile's size does not get it")
        })
    }
}

impl Emulated {
    /// `run` multiplies a problem's K by its argument, and gives its launch and its least bytes.
    pub(super) fn by_doubling(
        mut run: impl FnMut(usize) -> Result<(Report, usize)>,
    ) -> Result<Self> {
        let (deep, least_bytes) = run(2)?;
        let mut emulated = Self::new(&deep, least_bytes);
        if emulated.bank_conflicts > 0 {
            let shallow = run(1)?.0.traffic("").bank_conflicts;
            emulated.main_loop_bank_conflicts = emulated.bank_conflicts.saturating_sub(shallow);
        }
        Ok(emulated)
    }

    fn new(report: &Report, least_global_bytes: usize) -> Self {
        let traffic = report.traffic("");
        Self {
            global_bytes: traffic.global_bytes_read + traffic.global_bytes_written,
            least_global_bytes,
            bank_conflicts: traffic.bank_conflicts,
            main_loop_bank_conflicts: 0,
            wasted_sectors: traffic.wasted_sectors,
            threads: report.threads as usize,
            shared_bytes: report.shared_bytes as usize,
        }
    }
}
