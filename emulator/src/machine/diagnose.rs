//! Puts names to a fault's threads, and explains a cluster in which nothing can move.

use std::collections::BTreeMap;

use super::Cluster;
use super::warp::{Path, Wait};
use crate::check::{Actor, Problem};
use crate::grid::coordinates;
use crate::lanes::{self, Mask};
use crate::program::RANK_SHIFT;
use crate::{Fault, FaultKind, Site};

/// The lines of a deadlock's report, and the ranges in a list of threads.
const MAX_LISTED: usize = 12;

/// Lanes of warps of the cluster.
type Threads = Vec<(usize, Mask)>;

impl Cluster<'_> {
    pub(super) fn fault(&self, problem: Problem) -> Box<Fault> {
        Box::new(Fault {
            kind: problem.kind,
            message: problem.message,
            kernel: self.grid.entry.name.clone(),
            site: self.site(problem.actor, true),
            other: problem.other.map(|other| self.site(other, false)),
            output: String::new(),
        })
    }

    /// A thread that `is_there` still, in a function with no lines, is placed at its call.
    fn site(&self, actor: Actor, is_there: bool) -> Site {
        let (program, warp, lane) = (
            self.grid.program,
            usize::from(actor.warp),
            usize::from(actor.lane),
        );
        let instruction = &program.code[actor.pc as usize];
        let calls = self.warps[warp].threads[lane]
            .stack
            .calls()
            .filter(|_| is_there);
        Site {
            block: self.grid.block_index(
                actor.cluster.map_or(self.index, u64::from),
                warp / self.warps_per_block,
            ),
            thread: coordinates(
                (warp % self.warps_per_block * 32 + lane) as u64,
                self.grid.launch.block,
            ),
            opcode: instruction.opcode.to_string(),
            ptx_line: instruction.line,
            source: std::iter::once(actor.pc)
                .chain(calls)
                .find_map(|pc| program.source_line(pc)),
        }
    }

    pub(super) fn explain_stall(&self) -> Box<Problem> {
        let paths = || {
            self.warps
                .iter()
                .enumerate()
                .flat_map(|(index, warp)| warp.paths.iter().map(move |path| (index, path)))
        };
        let actor = |(warp, path): (usize, &Path)| Actor {
            warp: warp as u16,
            lane: lanes::first(path.lanes) as u8,
            pc: path.pc,
            cluster: None,
        };
        let mut waiters: BTreeMap<(usize, u32, String), (Actor, Threads)> = BTreeMap::new();
        for (warp, path) in paths() {
            let key = (
                warp / self.warps_per_block,
                path.pc,
                self.describe_wait(warp, path),
            );
            waiters
                .entry(key)
                .or_insert((actor((warp, path)), Vec::new()))
                .1
                .push((warp, path.lanes));
        }
        let lines = waiters
            .iter()
            .take(MAX_LISTED)
            .map(|((_, _, what), (first, threads))| {
                let Site {
                    opcode,
                    ptx_line,
                    source,
                    ..
                } = self.site(*first, true);
                let source = source
                    .map(|source| format!("{source}, "))
                    .unwrap_or_default();
                format!(
                    "\n  - {} at `{opcode}` ({source}PTX line {ptx_line}) {what}",
                    self.name_threads(threads)
                )
            });
        let message = format!("no thread can go on:{}", lines.collect::<String>());

        // Threads that wait for others that have exited, or that wait elsewhere for them in turn,
        // have diverged. Any other stall is a deadlock.
        let on_mbarrier = paths().find(|(_, path)| matches!(path.wait, Some(Wait::Mbarrier(_))));
        let diverged = paths().find(|&(warp, path)| {
            let abandoned = self
                .missing(warp, path)
                .iter()
                .any(|&(other, lanes)| lanes & !self.warps[other].alive != 0);
            abandoned
                || on_mbarrier.is_none()
                    && matches!(path.wait, Some(Wait::Lanes(_) | Wait::Warpgroup))
        });
        let starved = paths().find(|(_, path)| matches!(path.wait, Some(Wait::Registers { .. })));
        let diverged = diverged.filter(|_| starved.is_none());
        let kind = if diverged.is_some() {
            FaultKind::Divergence
        } else {
            FaultKind::Deadlock
        };
        diverged
            .or(starved)
            .or(on_mbarrier)
            .or(paths().next())
            .map(actor)
            .unwrap_or_default()
            .problem(kind, message)
    }

    /// The threads that a path is known to be waiting for.
    fn missing(&self, warp: usize, path: &Path) -> Threads {
        let block = warp / self.warps_per_block;
        let mut threads: Threads = match path.wait {
            Some(Wait::Lanes(lanes)) => vec![(warp, lanes)],
            Some(Wait::Barrier(id)) => {
                let barrier = &self.blocks[block].barriers[id];
                let everyone = barrier
                    .threads
                    .is_none_or(|count| count as usize == 32 * self.warps_per_block);
                let warps = self
                    .warps_of(block)
                    .filter(|&other| everyone || other == warp);
                warps
                    .map(|other| {
                        (
                            other,
                            self.expected(other) & !barrier.waiting[other % self.warps_per_block],
                        )
                    })
                    .collect()
            }
            Some(Wait::ClusterBarrier) => (0..self.warps.len())
                .map(|other| (other, self.absent_from_cluster_barrier(other)))
                .collect(),
            Some(Wait::Warpgroup) => {
                let (index, first) = self.warpgroup_of(warp);
                let arrived = self.blocks[block].warpgroups[index].arrived;
                (0..4)
                    .filter(|&quarter| arrived[quarter] != Some(path.pc))
                    .map(|quarter| (first + quarter, Mask::MAX))
                    .collect()
            }
            _ => Vec::new(),
        };
        threads.retain(|&(_, lanes)| lanes != 0);
        threads
    }

    fn describe_wait(&self, warp: usize, path: &Path) -> String {
        let missing = self.missing(warp, path);
        let exited = missing
            .iter()
            .all(|&(other, lanes)| lanes & self.warps[other].alive == 0);
        let whom = format!(
            "{}{}",
            self.name_threads(&missing),
            if exited { " (exited)" } else { "" }
        );
        match path.wait {
            Some(Wait::Mbarrier(address)) if let Some(barrier) = self.mbarriers.get(&address) => {
                format!(
                    "wait for the mbarrier at shared address {:#x}, whose phase {} lacks {} arrivals and {} bytes",
                    address % (1 << RANK_SHIFT),
                    barrier.phase,
                    barrier.pending,
                    barrier.bytes
                )
            }
            Some(Wait::Registers { wanted, free }) => format!(
                "wait for {wanted} more registers each, and the block's pool has {free}: it started with {} for each thread",
                self.grid.registers.unwrap_or(0)
            ),
            Some(Wait::Barrier(id)) if missing.is_empty() => {
                let barrier = &self.blocks[warp / self.warps_per_block].barriers[id];
                format!(
                    "wait at barrier {id}, which {} of {} threads have reached",
                    32 * barrier.warps.count_ones(),
                    barrier.threads.unwrap_or(0)
                )
            }
            Some(Wait::Barrier(id)) => format!("wait at barrier {id} for {whom}"),
            _ if missing.is_empty() => "spin".into(),
            _ => format!("wait for {whom}"),
        }
    }

    /// Such as `threads 0-31, 64`, by their linear index in their block.
    fn name_threads(&self, threads: &Threads) -> String {
        let mut numbers: Vec<(usize, usize)> = threads
            .iter()
            .flat_map(|&(warp, mask)| {
                lanes::each(mask).map(move |lane| {
                    (
                        warp / self.warps_per_block,
                        warp % self.warps_per_block * 32 + lane,
                    )
                })
            })
            .collect();
        numbers.sort_unstable();
        let blocks = numbers.chunk_by(|a, b| a.0 == b.0).map(|in_block| {
            let ranges = in_block
                .chunk_by(|a, b| a.1 + 1 == b.1)
                .enumerate()
                .take(MAX_LISTED + 1)
                .map(|(index, run)| match run {
                    _ if index == MAX_LISTED => "...".into(),
                    [(_, first), .., (_, last)] => format!("{first}-{last}"),
                    _ => run[0].1.to_string(),
                });
            let ranges = ranges.collect::<Vec<_>>().join(", ");
            match self.blocks.len() {
                1 => format!("threads {ranges}"),
                _ => format!(
                    "threads {ranges} of block {:?}",
                    self.grid.block_index(self.index, in_block[0].0)
                ),
            }
        });
        blocks.collect::<Vec<_>>().join(" and ")
    }
}
