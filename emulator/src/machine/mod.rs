//! The state of one cluster, and the instructions that change it.

mod access;
mod address;
mod barrier;
mod bulk;
mod call;
mod collective;
mod copy;
mod descriptor;
mod diagnose;
mod execute;
mod global;
mod map;
mod matrix;
mod mbarrier;
mod peer;
mod polls;
mod pool;
mod printf;
mod profile;
mod signal;
mod special;
mod transfer;
mod turns;
mod warp;
mod watchdog;
mod wgmma;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use barrier::{BlockBarrier, ClusterBarrier};
use mbarrier::Mbarrier;
use peer::Visit;
use polls::Polls;
pub(crate) use profile::Counter;
pub(crate) use turns::{Ending, Pause};
use warp::{Wait, Warp};
use watchdog::{Spent, Watchdog};
use wgmma::Warpgroup;

use crate::Checks;
use crate::check::{Actor, Clock, Handovers, Order, Sequences, SharedShadow};
use crate::grid::Grid;
use crate::lanes::{self, Mask};
use crate::launch::volume;
use crate::program::Instruction;

pub(crate) struct Cluster<'a> {
    grid: &'a Grid<'a>,
    index: u64,
    /// How many clusters started before it.
    pub(crate) turn: u64,
    checks: Checks,
    blocks: Vec<Block<'a>>,
    /// The warps of all the blocks, in order.
    warps: Vec<Warp<'a>>,
    warps_per_block: usize,
    barrier: ClusterBarrier,
    /// By their address in the cluster's shared memory.
    mbarriers: FxHashMap<u32, Mbarrier<'a>>,
    order: Order,
    handovers: Handovers,
    /// The release sequences of variables in shared memory.
    shared_sequences: Rc<Sequences>,
    polls: Polls<'a>,
    watchdog: Watchdog,
    /// The previous kernel's entry in clocks, if it may still be running.
    predecessor: Option<u32>,
    /// Counts what could end another thread's wait.
    effects: u64,
    /// Its host thread's, while it runs.
    counters: Vec<Counter>,
    output: Vec<u8>,
}

struct Block<'a> {
    /// Indexed by shared address.
    shared: Vec<u8>,
    shadow: SharedShadow,
    barriers: [BlockBarrier; 16],
    warpgroups: Vec<Warpgroup<'a>>,
    threads_left: u32,
    /// Its warp instructions, which is what its clocks show.
    executed: u64,
    spent: Spent,
    /// The registers that `setmaxnreg` has freed in each register file, for each thread of a warp.
    free_registers: [u32; 4],
    /// The latest use of its shared memory by each thread of another block, and through each mbarrier.
    visits: FxHashMap<(usize, Option<u32>), Visit>,
    /// What its threads had seen when they exited.
    farewell: Clock,
}

/// Some lanes of a warp at an instruction.
#[derive(Clone, Copy)]
struct Step<'a> {
    warp: usize,
    block: usize,
    lanes: Mask,
    pc: u32,
    instruction: &'a Instruction,
}

/// Where a step's lanes go.
enum Flow {
    Next,
    /// These stay to try again, and the rest go on.
    Blocked(Mask, Wait),
    /// The instruction has sent them on itself.
    Redirected,
}

impl Step<'_> {
    fn actor(&self, lane: usize) -> Actor {
        Actor {
            warp: self.warp as u16,
            lane: lane as u8,
            pc: self.pc,
            cluster: None,
        }
    }

    fn leader(&self) -> Actor {
        self.actor(lanes::first(self.lanes))
    }
}

impl<'a> Cluster<'a> {
    pub(crate) fn new(grid: &'a Grid<'a>, turn: u64) -> Self {
        let index = grid.cluster_at(turn);
        let (threads, blocks) = (
            volume(grid.launch.block) as u32,
            volume(grid.cluster) as usize,
        );
        let (warps_per_block, checks) = (threads.div_ceil(32) as usize, grid.options.checks);
        let mut order = Order::new(blocks, warps_per_block);
        let predecessor =
            (grid.launch.starts_early && checks.global_conflicts).then(|| order.new_agent());
        let block = |_| Block {
            shared: vec![0xff; grid.shared_end as usize],
            shadow: SharedShadow::new(grid.shared_end, checks),
            barriers: Default::default(),
            warpgroups: (0..threads / 128)
                .map(|_| Warpgroup::new(order.new_agent()))
                .collect(),
            threads_left: threads,
            executed: 0,
            spent: Spent::default(),
            free_registers: [0; 4],
            visits: FxHashMap::default(),
            farewell: Clock::default(),
        };
        let warp = |warp| {
            let count = (threads - 32 * (warp % warps_per_block) as u32).min(32);
            Warp::new(
                warp / warps_per_block,
                Mask::MAX >> (32 - count),
                grid.program.functions.len(),
            )
        };
        let mut cluster = Self {
            grid,
            index,
            turn,
            checks,
            warps: (0..blocks * warps_per_block).map(warp).collect(),
            blocks: (0..blocks).map(block).collect(),
            warps_per_block,
            barrier: ClusterBarrier::new(order.new_agent()),
            mbarriers: FxHashMap::default(),
            order,
            handovers: Handovers::new(index as u32, warps_per_block as u16),
            shared_sequences: Rc::default(),
            polls: Polls::default(),
            watchdog: Watchdog::default(),
            predecessor,
            effects: 0,
            counters: Vec::new(),
            output: Vec::new(),
        };
        (0..cluster.warps.len()).for_each(|warp| cluster.start(warp));
        cluster
    }

    fn warps_of(&self, block: usize) -> std::ops::Range<usize> {
        block * self.warps_per_block..(block + 1) * self.warps_per_block
    }
}
