//! A warp's registers, and the paths into which its lanes have diverged.

use std::cmp::Reverse;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::bulk::BulkStores;
use super::call::Stack;
use super::copy::{Groups, PendingCopy};
use super::watchdog::Distances;
use crate::check::{Actor, RegisterShadow};
use crate::lanes::{self, Lanes, Mask};
use crate::program::{Address, Instruction, Predicate, Register};

/// A loop that has polled memory this often lets the other paths and warps run.
const POLLS_PER_YIELD: u32 = 16;

/// Lanes that are at the same instruction and the same depth of calls.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) pc: u32,
    pub(super) lanes: Mask,
    pub(super) wait: Option<Wait>,
    priority: (Reverse<usize>, u32),
}

/// Why a path cannot go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// For these lanes of its own warp.
    Lanes(Mask),
    Barrier(usize),
    ClusterBarrier,
    Mbarrier(u32),
    Warpgroup,
    /// For this many more registers for each thread, of which the pool has `free`.
    Registers {
        wanted: u32,
        free: u32,
    },
    /// It may be spinning on what another path will write.
    Turn,
}

#[derive(Default)]
pub(super) struct Thread<'a> {
    pub(super) stack: Stack,
    pub(super) copies: Groups<PendingCopy>,
    pub(super) stores: BulkStores<'a>,
    /// The mask of the `bar.warp.sync` that it is waiting at.
    pub(super) sync_mask: Mask,
    /// The phase of the cluster's barrier that it has arrived at and not yet waited for.
    pub(super) cluster_phase: Option<u32>,
}

#[derive(Default)]
pub(super) struct Warp<'a> {
    /// Its block's rank in the cluster.
    pub(super) block: usize,
    pub(super) present: Mask,
    pub(super) alive: Mask,
    pub(super) paths: Vec<Path>,
    /// The registers of each function that has been called, end to end.
    pub(super) registers: Vec<Lanes>,
    pub(super) bases: Vec<Option<usize>>,
    /// Where the running function's registers start.
    pub(super) base: usize,
    pub(super) threads: [Thread<'a>; 32],
    /// Lanes that have arrived at a barrier, and those of them that it has let go.
    parked: Mask,
    released: Mask,
    /// The threads that voted yes, and all that voted, at the latest barrier.
    pub(super) votes: (u32, u32),
    /// Lanes whose wait on an mbarrier is to return false.
    pub(super) timed_out: Mask,
    /// How often in a row each test has failed early, by its instruction and its mbarrier.
    pub(super) failed_tests: FxHashMap<(u32, u32), u32>,
    pub(super) polls: u32,
    pub(super) distances: Distances,
    /// The registers of each thread by the latest `setmaxnreg`, and that instruction.
    pub(super) budget: Option<(u32, Actor)>,
    /// The number of the last `wgmma` in each committed group.
    pub(super) wgmma_groups: Groups<u32>,
    pub(super) lent: RegisterShadow,
}

impl Warp<'_> {
    pub(super) fn new(block: usize, present: Mask, functions: usize) -> Self {
        Self {
            block,
            present,
            alive: present,
            bases: vec![None; functions],
            ..Self::default()
        }
    }

    pub(super) fn select(&mut self, function: usize) {
        self.base = self.bases[function].unwrap_or(0);
    }

    pub(super) fn wake(&mut self) {
        self.paths.iter_mut().for_each(|path| path.wait = None);
    }

    pub(super) fn time_out(&mut self) {
        let waiting = self
            .paths
            .iter()
            .filter(|path| matches!(path.wait, Some(Wait::Mbarrier(_))));
        self.timed_out = waiting.fold(0, |lanes, path| lanes | path.lanes);
    }

    /// Takes out the path that is furthest behind, of those that can run.
    pub(super) fn next_path(&mut self) -> Option<Path> {
        let ready = self
            .paths
            .iter()
            .enumerate()
            .filter(|(_, path)| path.wait.is_none());
        let (index, _) = ready.min_by_key(|(_, path)| path.priority)?;
        Some(self.paths.swap_remove(index))
    }

    pub(super) fn block(&mut self, path: Path, lanes: Mask, wait: Wait) {
        if lanes != 0 {
            self.paths.push(Path {
                lanes,
                wait: Some(wait),
                ..path
            });
        }
    }

    /// Moves lanes within a function.
    pub(super) fn go(&mut self, code: &[Instruction], from: u32, to: u32, lanes: Mask) {
        let (from, target) = (&code[from as usize], &code[to as usize]);
        let loops = target.rank <= from.rank;
        let yields = loops && self.polls >= POLLS_PER_YIELD;
        if yields {
            self.polls = 0;
        }
        self.place(
            to,
            if loops { target.loop_rank } else { target.rank },
            lanes,
            yields.then_some(Wait::Turn),
        );
    }

    /// Puts lanes at an instruction, joining any that are there already.
    pub(super) fn place(&mut self, pc: u32, rank: u32, lanes: Mask, wait: Option<Wait>) {
        let priority = (
            Reverse(self.threads[lanes::first(lanes)].stack.depth()),
            rank,
        );
        match self
            .paths
            .iter_mut()
            .find(|path| path.pc == pc && path.priority.0 == priority.0)
        {
            Some(path) => {
                *path = Path {
                    pc,
                    lanes: path.lanes | lanes,
                    wait,
                    priority,
                }
            }
            None => self.paths.push(Path {
                pc,
                lanes,
                wait,
                priority,
            }),
        }
    }

    /// Notes lanes at a barrier, and returns those that have only now arrived.
    pub(super) fn park(&mut self, lanes: Mask) -> Mask {
        let fresh = lanes & !self.parked;
        self.parked |= fresh;
        fresh
    }

    pub(super) fn release(&mut self, lanes: Mask) {
        self.released |= lanes;
    }

    /// Lets the released ones of `lanes` leave their barrier, and returns those that must stay.
    pub(super) fn unpark(&mut self, lanes: Mask) -> Mask {
        let leaving = lanes & self.released;
        self.parked &= !leaving;
        self.released &= !leaving;
        lanes & !leaving
    }

    pub(super) fn is_parked(&self, lanes: Mask) -> bool {
        self.parked & lanes == lanes
    }

    /// The lanes of `mask` in which the predicate is true.
    pub(super) fn holds(&self, predicate: Predicate, mask: Mask) -> Mask {
        let values = &self[predicate.register];
        lanes::select(mask, |lane| (values[lane] & 1 != 0) != predicate.negated)
    }

    pub(super) fn word(&self, register: Register, lane: usize) -> u32 {
        self[register][lane] as u32
    }

    pub(super) fn words(&self, register: Register) -> Lanes {
        self[register].map(|value| u64::from(value as u32))
    }

    pub(super) fn addresses(&self, address: Address) -> Lanes {
        self[address.base].map(|base| base.wrapping_add(address.offset) & address.mask)
    }

    pub(super) fn set(&mut self, register: Register, mask: Mask, value: impl Fn(usize) -> u64) {
        let target = &mut self[register];
        lanes::each(mask).for_each(|lane| target[lane] = value(lane));
    }
}

impl Index<Register> for Warp<'_> {
    type Output = Lanes;

    fn index(&self, register: Register) -> &Lanes {
        &self.registers[self.base + register as usize]
    }
}

impl IndexMut<Register> for Warp<'_> {
    fn index_mut(&mut self, register: Register) -> &mut Lanes {
        &mut self.registers[self.base + register as usize]
    }
}
