//! Sets a launch up, and spreads its clusters over host threads.

mod schedule;
mod variables;
mod worker;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering};

use tilewright_isa::Gpu;

use schedule::Schedule;
pub(crate) use variables::link;
use variables::{load, place_shared};
use worker::{Share, work};

use crate::check::{Ledger, Sequences};
use crate::launch::{gpu_for, registers_at_launch, resident_clusters, volume};
use crate::machine::Counter;
use crate::program::Program;
use crate::{ClusterOrder, Entry, Error, Launch, Memory, Module, Options, Report};

/// The system keeps the start of shared memory, so a null shared address is out of bounds.
pub(crate) const SHARED_START: u32 = Gpu::H100.limits.reserved_shared_bytes as u32;

/// What all the clusters of a launch have in common.
pub(crate) struct Grid<'a> {
    pub(crate) program: &'a Program,
    pub(crate) memory: &'a Memory,
    pub(crate) entry: &'a Entry,
    pub(crate) launch: &'a Launch,
    pub(crate) options: &'a Options,
    pub(crate) gpu: &'a Gpu,
    pub(crate) cluster: [u32; 3],
    /// Each variable's address in its own state space.
    pub(crate) addresses: Vec<u64>,
    pub(crate) shared_end: u32,
    /// Each thread's registers at the start, if `setmaxnreg` can change them.
    pub(crate) registers: Option<u32>,
    /// The instruction that a survey leaves out.
    pub(crate) omitted: Option<u32>,
    pub(crate) ledger: Ledger,
    pub(crate) sequences: Sequences,
    /// The clusters in the order that they start, if that is a shuffle.
    shuffled: Vec<u64>,
    /// The most clusters that are resident at once.
    capacity: u64,
    schedule: Schedule,
    /// The turn of the first cluster that has failed. Later ones give up, and earlier ones go on, so that
    /// a fault of one cluster is reported whatever the host's timing.
    first_failure: AtomicU64,
}

pub(crate) fn run(
    module: &Module,
    memory: &mut Memory,
    launch: &Launch,
    options: &Options,
) -> Result<Report, Error> {
    let refuse = |message| Error::Launch {
        kernel: launch.entry.clone(),
        message,
    };
    let entry = module.entry(&launch.entry).ok_or_else(|| {
        let names: Vec<_> = module.entries().iter().map(|entry| &entry.name).collect();
        refuse(format!("the module's entries are {names:?}"))
    })?;
    let (program, gpu) = (&module.program, gpu_for(module.target()));
    let mut addresses = load(module, memory)?;
    let static_shared = place_shared(program, entry, &mut addresses);
    let cluster = launch.validate(entry, gpu, static_shared).map_err(refuse)?;
    let clusters = volume(launch.grid) / volume(cluster);
    let mut shuffled = Vec::new();
    if let ClusterOrder::Shuffled(seed) = options.cluster_order {
        shuffled.extend(0..clusters);
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        shuffled.sort_by_cached_key(|&index| hasher.hash_one((seed, index)));
    }
    let shared_end = SHARED_START + static_shared as u32 + launch.shared_bytes;
    let registers = registers_at_launch(program, entry);
    let capacity = options.resident_clusters.map_or_else(
        || {
            resident_clusters(
                gpu,
                volume(cluster),
                volume(launch.block),
                shared_end,
                registers,
            )
        },
        |count| count.get() as u64,
    );
    memory.reset_watches();
    // Each repeat watches one more allocation from the start, so there are few.
    let attempt = |memory: &mut Memory, omitted| loop {
        if let Some(progress) = &options.progress {
            progress.start(volume(launch.grid));
        }
        let grid = Grid {
            program,
            memory,
            entry,
            launch,
            options,
            gpu,
            cluster,
            addresses: addresses.clone(),
            shared_end,
            registers,
            omitted,
            ledger: Ledger::default(),
            sequences: Sequences::default(),
            shuffled: shuffled.clone(),
            capacity,
            schedule: Schedule::new(clusters, capacity, options.instruction_budget / 8),
            first_failure: AtomicU64::new(u64::MAX),
        };
        let shares = grid.run_clusters();
        if !grid.ledger.has_missed_reads() {
            let totals = grid.totals(&shares);
            return Ok::<_, Error>((grid.report(shares, &totals), totals, grid.ledger));
        }
        grid.ledger.undo(memory)?;
    };
    if let Some(survey) = &options.survey {
        if !options.checks.global_conflicts {
            return Err(refuse("a survey needs the check `global_conflicts`".into()));
        }
        survey.conduct(program, entry, |omitted| {
            let (report, totals, ledger) = attempt(memory, omitted)?;
            ledger.undo(memory)?;
            Ok(report.ok().map(|_| totals))
        })?;
    }
    attempt(memory, None)?.0
}

/// The coordinates of the `index`th point of a box, x fastest.
pub(crate) fn coordinates(index: u64, extents: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

impl Grid<'_> {
    pub(crate) fn clusters(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.launch.grid[axis] / self.cluster[axis])
    }

    pub(crate) fn block_index(&self, cluster: u64, rank: usize) -> [u32; 3] {
        let (outer, inner) = (
            coordinates(cluster, self.clusters()),
            coordinates(rank as u64, self.cluster),
        );
        [0, 1, 2].map(|axis| outer[axis] * self.cluster[axis] + inner[axis])
    }

    /// The index of the cluster that starts at this turn.
    pub(crate) fn cluster_at(&self, turn: u64) -> u64 {
        match self.options.cluster_order {
            ClusterOrder::Forward => turn,
            ClusterOrder::Reversed => volume(self.clusters()) - 1 - turn,
            ClusterOrder::Shuffled(_) => self.shuffled[turn as usize],
        }
    }

    /// Whether the cluster of this turn need not go on.
    pub(crate) fn is_abandoned(&self, turn: u64) -> bool {
        self.first_failure.load(Ordering::Relaxed) < turn || self.ledger.has_missed_reads()
    }

    fn run_clusters(&self) -> Vec<Share> {
        let threads = (self.options.host_threads)
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..volume(self.clusters())
                .min(self.capacity)
                .min(threads as u64))
                .map(|_| scope.spawn(|| work(self)))
                .collect();
            let mut shares = vec![work(self)];
            shares.extend(helpers.into_iter().map(|helper| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }));
            shares
        })
    }

    /// Why no cluster will end another's wait.
    fn explain_deadlock(&self) -> String {
        let blocks = |clusters| clusters * volume(self.cluster);
        let (resident, gpu) = (blocks(self.capacity), self.gpu.name);
        match blocks(volume(self.clusters()) - self.schedule.started()) {
            0 => "every block that has not ended is waiting".into(),
            late if self.options.resident_clusters.is_some() => format!(
                "the {resident} resident blocks are all waiting, and {late} more start only when those end"
            ),
            late => format!(
                "an {gpu} holds at most {resident} of these blocks at once, which are all waiting, and {late} more start only when those end"
            ),
        }
    }

    /// Each instruction's counts, over all the host threads.
    fn totals(&self, shares: &[Share]) -> Vec<Counter> {
        let mut totals = vec![Counter::default(); self.program.code.len()];
        for share in shares {
            for (total, counter) in totals.iter_mut().zip(&share.counters) {
                total.executions += counter.executions;
                total.traffic += counter.traffic;
            }
        }
        totals
    }

    fn report(&self, mut shares: Vec<Share>, totals: &[Counter]) -> Result<Report, Error> {
        let mut outputs: Vec<_> = shares
            .iter_mut()
            .flat_map(|share| share.outputs.drain(..))
            .collect();
        outputs.sort();
        let output = outputs
            .into_iter()
            .filter(|&(turn, _)| !self.is_abandoned(turn))
            .map(|(_, text)| text)
            .collect();
        // Clusters that wait for one that has failed are not at fault.
        let faults = shares.iter_mut().flat_map(|share| {
            let stalls = share.stalls.drain(..).map(|stall| (true, stall));
            stalls.chain(share.faults.drain(..).map(|fault| (false, fault)))
        });
        if let Some((_, (_, mut fault))) =
            faults.min_by_key(|&(is_stall, (turn, _))| (is_stall, turn))
        {
            fault.output = output;
            return Err(Error::Fault(fault));
        }
        let ran = (0..).zip(totals).filter(|(_, total)| total.executions > 0);
        let profile = ran.map(|(pc, total)| total.profile(self.program, pc));
        Ok(Report {
            kernel: self.entry.name.clone(),
            threads: self.launch.block.iter().product(),
            shared_bytes: self.shared_end - SHARED_START,
            output,
            profile: profile.collect(),
        })
    }
}
