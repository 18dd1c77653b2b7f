//! Sets a launch up, and spreads its clusters over host threads.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::check::{Ledger, Sequences};
use crate::launch::{Limits, volume};
use crate::machine::{Cluster, Counter};
use crate::program::{Constant, FUNCTION_WINDOW, Program, Space};
use crate::{
    ClusterOrder, Entry, Error, Fault, InstructionProfile, Launch, Memory, Module, Options, Report,
};

/// The system keeps the start of shared memory, so a null shared address is out of bounds.
pub(crate) const SHARED_START: u32 = 1024;

/// What all the clusters of a launch have in common.
pub(crate) struct Grid<'a> {
    pub(crate) program: &'a Program,
    pub(crate) memory: &'a Memory,
    pub(crate) entry: &'a Entry,
    pub(crate) launch: &'a Launch,
    pub(crate) options: &'a Options,
    pub(crate) limits: &'a Limits,
    pub(crate) cluster: [u32; 3],
    /// Each variable's address in its own state space.
    pub(crate) addresses: Vec<u64>,
    pub(crate) shared_end: u32,
    pub(crate) ledger: Ledger,
    pub(crate) sequences: Sequences,
    /// The clusters in the order that they start, if that is a shuffle.
    shuffled: Vec<u64>,
    next_turn: AtomicU64,
    /// The turn of the first cluster that has failed. Later ones give up, and earlier ones go on, so that
    /// a fault of one cluster is reported whatever the host's timing.
    first_failure: AtomicU64,
}

/// What one host thread's clusters came to, each with its turn.
struct Share {
    counters: Vec<Counter>,
    outputs: Vec<(u64, String)>,
    fault: Option<(u64, Box<Fault>)>,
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
    let (program, limits) = (&module.program, Limits::of(module.target()));
    let mut addresses = load(module, memory)?;
    let static_shared = place_shared(program, entry, &mut addresses);
    let cluster = launch
        .validate(entry, limits, static_shared)
        .map_err(refuse)?;
    let clusters = volume(launch.grid) / volume(cluster);
    let mut shuffled = Vec::new();
    if let ClusterOrder::Shuffled(seed) = options.cluster_order {
        shuffled.extend(0..clusters);
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        shuffled.sort_by_cached_key(|&index| hasher.hash_one((seed, index)));
    }
    memory.reset_watches();
    // Each repeat watches one more allocation from the start, so there are few.
    loop {
        let grid = Grid {
            program,
            memory,
            entry,
            launch,
            options,
            limits,
            cluster,
            addresses: addresses.clone(),
            shared_end: SHARED_START + static_shared as u32 + launch.shared_bytes,
            ledger: Ledger::default(),
            sequences: Sequences::default(),
            shuffled: shuffled.clone(),
            next_turn: AtomicU64::new(0),
            first_failure: AtomicU64::new(u64::MAX),
        };
        let shares = grid.run_clusters();
        if !grid.ledger.has_missed_reads() {
            return grid.report(shares);
        }
        grid.ledger.undo(memory)?;
    }
}

/// The addresses of the module's global and constant variables, which its first launch allocates.
fn load(module: &Module, memory: &mut Memory) -> Result<Vec<u64>, Error> {
    if let Some(addresses) = memory.modules.get(&module.id) {
        return Ok(addresses.clone());
    }
    let variables = &module.program.variables;
    let mut addresses = vec![0; variables.len()];
    let in_memory = || {
        variables
            .iter()
            .enumerate()
            .filter(|(_, variable)| variable.space != Space::Shared)
    };
    for (index, variable) in in_memory() {
        addresses[index] = memory.allocate(variable.size.unwrap_or(0))?;
    }
    for (index, variable) in in_memory() {
        let mut bytes = vec![0; variable.size.unwrap_or(0) as usize];
        for (element, &(constant, shift)) in bytes
            .chunks_mut(variable.element_bytes)
            .zip(&variable.initial)
        {
            element.copy_from_slice(
                &(link(constant, &addresses) >> shift).to_le_bytes()[..element.len()],
            );
        }
        memory.write(addresses[index], &bytes)?;
    }
    memory.modules.insert(module.id, addresses.clone());
    Ok(addresses)
}

/// The value of a constant that is the same for every thread.
pub(crate) fn link(constant: Constant, addresses: &[u64]) -> u64 {
    match constant {
        Constant::Value(value) => value,
        Constant::Variable { index, offset } => addresses[index].wrapping_add(offset),
        Constant::Function(index) => FUNCTION_WINDOW + 16 * index as u64,
        Constant::Frame(_) | Constant::Special(..) => 0,
    }
}

/// Lays out the shared variables that `entry` can reach, and returns the bytes before the dynamic part.
fn place_shared(program: &Program, entry: &Entry, addresses: &mut [u64]) -> u64 {
    let mut functions = vec![false; program.functions.len()];
    let mut variables = vec![false; program.variables.len()];
    let mut pending = vec![Constant::Function(entry.function)];
    while let Some(constant) = pending.pop() {
        match constant {
            Constant::Function(index) if !std::mem::replace(&mut functions[index], true) => {
                pending.extend(
                    program.functions[index]
                        .constants
                        .iter()
                        .map(|&(_, constant)| constant),
                );
            }
            Constant::Variable { index, .. } if !std::mem::replace(&mut variables[index], true) => {
                pending.extend(
                    program.variables[index]
                        .initial
                        .iter()
                        .map(|&(constant, _)| constant),
                );
            }
            _ => {}
        }
    }
    let shared = program
        .variables
        .iter()
        .enumerate()
        .filter(|&(index, variable)| variables[index] && variable.space == Space::Shared);
    let (dynamic, fixed): (Vec<_>, Vec<_>) =
        shared.partition(|(_, variable)| variable.size.is_none());
    let mut end = u64::from(SHARED_START);
    for (index, variable) in fixed {
        addresses[index] = end.next_multiple_of(variable.alignment);
        end = addresses[index] + variable.size.unwrap_or(0);
    }
    end = dynamic.iter().fold(end, |end, (_, variable)| {
        end.next_multiple_of(variable.alignment.max(16))
    });
    dynamic
        .into_iter()
        .for_each(|(index, _)| addresses[index] = end);
    end - u64::from(SHARED_START)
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
        let threads = (self.options.resident_clusters)
            .or(self.options.host_threads)
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..volume(self.clusters()).min(threads as u64))
                .map(|_| scope.spawn(|| self.work()))
                .collect();
            let mut shares = vec![self.work()];
            shares.extend(helpers.into_iter().map(|helper| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }));
            shares
        })
    }

    fn work(&self) -> Share {
        let mut share = Share {
            counters: vec![Counter::default(); self.program.code.len()],
            outputs: Vec::new(),
            fault: None,
        };
        loop {
            let turn = self.next_turn.fetch_add(1, Ordering::Relaxed);
            if turn >= volume(self.clusters()) || self.is_abandoned(turn) {
                return share;
            }
            let (output, fault) = Cluster::new(self, turn, &mut share.counters).run();
            if !output.is_empty() {
                share.outputs.push((turn, output));
            }
            if let Some(fault) = fault {
                self.first_failure.fetch_min(turn, Ordering::Relaxed);
                share.fault = Some((turn, fault));
            }
        }
    }

    fn report(&self, mut shares: Vec<Share>) -> Result<Report, Error> {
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
        if let Some((_, mut fault)) = shares
            .iter_mut()
            .filter_map(|share| share.fault.take())
            .min_by_key(|&(turn, _)| turn)
        {
            fault.output = output;
            return Err(Error::Fault(fault));
        }
        let profile = self
            .program
            .code
            .iter()
            .enumerate()
            .filter_map(|(pc, instruction)| {
                let mut total = Counter::default();
                for share in &shares {
                    total.executions += share.counters[pc].executions;
                    total.traffic += share.counters[pc].traffic;
                }
                (total.executions > 0).then(|| InstructionProfile {
                    opcode: instruction.opcode.to_string(),
                    ptx_line: instruction.line,
                    source: self.program.source_line(pc as u32),
                    executions: total.executions,
                    traffic: total.traffic,
                })
            });
        Ok(Report {
            kernel: self.entry.name.clone(),
            threads: self.launch.block.iter().product(),
            shared_bytes: self.shared_end - SHARED_START,
            output,
            profile: profile.collect(),
        })
    }
}
