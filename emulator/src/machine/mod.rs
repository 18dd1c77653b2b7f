//! Runs one cluster: its warps take turns, each until it has to wait.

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
mod matrix;
mod mbarrier;
mod printf;
mod profile;
mod special;
mod transfer;
mod warp;
mod wgmma;

use rustc_hash::FxHashMap;

use barrier::{BlockBarrier, ClusterBarrier};
use mbarrier::{Mbarrier, Signal};
pub(crate) use profile::Counter;
use warp::{Wait, Warp};
use wgmma::Warpgroup;

use crate::check::{Actor, Clock, Handovers, Order, Outcome, SharedShadow};
use crate::grid::Grid;
use crate::lanes::{self, Mask};
use crate::launch::volume;
use crate::program::Instruction;
use crate::{Checks, Fault, FaultKind};

/// The most instructions that a warp runs in one turn.
const TURN: u32 = 4096;
/// Waits on mbarriers time out after this many rounds even while other warps run.
const ROUNDS_PER_TIMEOUT: u64 = 64;
/// Threads that time out this often with nothing changing are deadlocked.
const FRUITLESS_TIMEOUTS: u32 = 256;

pub(crate) struct Cluster<'a> {
    grid: &'a Grid<'a>,
    index: u64,
    /// How many clusters started before it.
    turn: u64,
    checks: Checks,
    blocks: Vec<Block<'a>>,
    /// The warps of all the blocks, in order.
    warps: Vec<Warp<'a>>,
    warps_per_block: usize,
    barrier: ClusterBarrier,
    /// By their address in the cluster's shared memory.
    mbarriers: FxHashMap<u32, Mbarrier>,
    /// Copies that will signal an mbarrier, oldest first.
    signals: Vec<Signal<'a>>,
    order: Order,
    handovers: Handovers,
    /// The previous kernel's entry in clocks, if it may still be running.
    predecessor: Option<u32>,
    /// Counts what could end another thread's wait.
    effects: u64,
    counters: &'a mut [Counter],
    output: Vec<u8>,
}

struct Block<'a> {
    /// Indexed by shared address.
    shared: Vec<u8>,
    shadow: SharedShadow,
    barriers: [BlockBarrier; 16],
    warpgroups: Vec<Warpgroup<'a>>,
    threads_left: u32,
    executed: u64,
    /// The time of each other block's thread's latest access to this one's shared memory.
    visitors: FxHashMap<(u16, u8), (Actor, u32)>,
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
    pub(crate) fn new(grid: &'a Grid<'a>, turn: u64, counters: &'a mut [Counter]) -> Self {
        let index = grid.cluster_at(turn);
        let (threads, blocks) = (
            volume(grid.launch.block) as u32,
            volume(grid.cluster) as usize,
        );
        let (warps_per_block, checks) = (threads.div_ceil(32) as usize, grid.options.checks);
        let mut order = Order::new(blocks * warps_per_block);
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
            visitors: FxHashMap::default(),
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
        Self {
            grid,
            index,
            turn,
            checks,
            warps: (0..blocks * warps_per_block).map(warp).collect(),
            blocks: (0..blocks).map(block).collect(),
            warps_per_block,
            barrier: ClusterBarrier::default(),
            mbarriers: FxHashMap::default(),
            signals: Vec::new(),
            order,
            handovers: Handovers::new(index as u32, warps_per_block as u16),
            predecessor,
            effects: 0,
            counters,
            output: Vec::new(),
        }
    }

    /// Returns what the cluster printed, and its fault.
    pub(crate) fn run(mut self) -> (String, Option<Box<Fault>>) {
        let stop = self.run_rounds().err();
        // What follows a read of garbage is mostly its consequence, but a race is its cause.
        let garbage = self
            .blocks
            .iter_mut()
            .find_map(|block| block.shadow.uninitialized_read.take());
        let is_race = stop
            .as_ref()
            .is_some_and(|problem| problem.kind == FaultKind::SharedRace);
        let problem = if is_race { stop } else { garbage.or(stop) };
        (
            String::from_utf8_lossy(&self.output).into_owned(),
            problem.map(|problem| self.fault(*problem)),
        )
    }

    fn run_rounds(&mut self) -> Outcome {
        (0..self.warps.len()).for_each(|warp| self.start(warp));
        let (mut round, mut timeouts, mut effects) = (0, 0, 0);
        while self.blocks.iter().any(|block| block.threads_left > 0)
            && !self.grid.is_abandoned(self.turn)
        {
            round += 1;
            let mut progressed = false;
            for warp in 0..self.warps.len() {
                progressed |= self.take_turn(warp)?;
            }
            progressed |= self.deliver_awaited_signals()?;
            if !progressed {
                timeouts = if effects == self.effects {
                    timeouts + 1
                } else {
                    0
                };
                effects = self.effects;
                if timeouts > FRUITLESS_TIMEOUTS {
                    return Err(self.explain_stall());
                }
            }
            if !progressed || round % ROUNDS_PER_TIMEOUT == 0 {
                self.warps.iter_mut().for_each(Warp::time_out);
            }
        }
        Ok(())
    }

    /// Returns whether any instruction finished.
    fn take_turn(&mut self, warp: usize) -> Outcome<bool> {
        let (code, block) = (&self.grid.program.code, warp / self.warps_per_block);
        let mut executed = 0;
        self.warps[warp].wake();
        while executed < TURN
            && let Some(path) = self.warps[warp].next_path()
        {
            let instruction = &code[path.pc as usize];
            self.warps[warp].select(instruction.function);
            let lanes = instruction.guard.map_or(path.lanes, |guard| {
                self.warps[warp].holds(guard, path.lanes)
            });
            let step = Step {
                warp,
                block,
                lanes,
                pc: path.pc,
                instruction,
            };
            if self.blocks[block].executed + u64::from(executed)
                >= self.grid.options.instruction_budget
            {
                let budget = self.grid.options.instruction_budget;
                let message = format!(
                    "the block is still running after its budget of {budget} warp instructions"
                );
                return Err(step
                    .actor(lanes::first(path.lanes))
                    .problem(FaultKind::EndlessLoop, message));
            }
            let (staying, leaving) = match if lanes == 0 {
                Flow::Next
            } else {
                self.execute(step)?
            } {
                Flow::Next => (0, 0),
                Flow::Redirected => (0, lanes),
                Flow::Blocked(staying, wait) => {
                    self.warps[warp].block(path, staying, wait);
                    (staying, 0)
                }
            };
            executed += u32::from(staying != path.lanes);
            self.counters[path.pc as usize].executions += u64::from(staying != lanes);
            let onward = path.lanes & !staying & !leaving;
            if onward != 0 {
                self.warps[warp].go(code, path.pc, path.pc + 1, onward);
            }
        }
        self.blocks[block].executed += u64::from(executed);
        Ok(executed > 0)
    }

    fn warps_of(&self, block: usize) -> std::ops::Range<usize> {
        block * self.warps_per_block..(block + 1) * self.warps_per_block
    }
}
