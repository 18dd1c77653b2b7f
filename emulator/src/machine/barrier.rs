//! The barriers of a warp, a block and a cluster.

use std::rc::Rc;

use super::collective::tally;
use super::warp::Wait;
use super::{Cluster, Flow, Step};
use crate::FaultKind;
use crate::check::{Arrivals, Clock, Layer, Outcome};
use crate::lanes::{self, Mask};
use crate::program::{Barrier, Scope};

#[derive(Default)]
pub(super) struct BlockBarrier {
    /// For each warp of the block, the lanes that have arrived, and those of them that wait.
    arrived: [Mask; 32],
    pub(super) waiting: [Mask; 32],
    /// A bit for each warp that has arrived whole.
    pub(super) warps: u32,
    /// The threads that it expects; none for the whole block.
    pub(super) threads: Option<u32>,
    is_open: bool,
    votes: (u32, u32),
    clock: Clock,
    arrivals: Arrivals,
    /// The arrivals of its previous use, and a bit for each warp that waited for them.
    previous: (Arrivals, u32),
}

#[derive(Default)]
pub(super) struct ClusterBarrier {
    /// Its entry in clocks. A thread that has seen it knows that every block has started.
    pub(super) agent: u32,
    pub(super) phase: u32,
    arriving: Clock,
    completed: Clock,
}

impl ClusterBarrier {
    pub(super) fn new(agent: u32) -> Self {
        let mut barrier = Self {
            agent,
            ..Self::default()
        };
        barrier.arriving.raise(Layer::Visible, agent, 1);
        barrier
    }
}

impl Cluster<'_> {
    pub(super) fn warp_barrier(&mut self, step: Step<'_>) -> Outcome<Flow> {
        let (expected, mut missing) = (self.expected(step.warp), 0);
        for (members, lanes) in self.member_groups(step)? {
            let warp = &mut self.warps[step.warp];
            lanes::each(warp.park(lanes)).for_each(|lane| warp.threads[lane].sync_mask = members);
            // Lanes meet here even if they came through different instructions.
            let arrived = lanes::select(members, |lane| warp.threads[lane].sync_mask == members);
            missing |= members & expected & !arrived;
            if members & expected & !arrived == 0 {
                lanes::each(arrived).for_each(|lane| warp.threads[lane].sync_mask = 0);
                warp.release(arrived);
                self.order.synchronize(step.warp, arrived);
            }
        }
        Ok(Flow::Blocked(
            self.warps[step.warp].unpark(step.lanes),
            Wait::Lanes(missing),
        ))
    }

    pub(super) fn block_barrier(&mut self, step: Step<'_>, op: &Barrier) -> Outcome<Flow> {
        let invalid = |message| Err(step.leader().problem(FaultKind::InvalidOperand, message));
        let (warp, leader, sources) = (
            &mut self.warps[step.warp],
            lanes::first(step.lanes),
            &step.instruction.sources,
        );
        let (id, threads) = (
            warp.word(sources[0], leader) as usize,
            sources.get(1).map(|&count| warp.word(count, leader)),
        );
        let Some(barrier) = self.blocks[step.block].barriers.get_mut(id) else {
            return invalid(format!(
                "there is no barrier {id}; they are numbered from 0 to 15"
            ));
        };
        let fresh = if op.waits {
            warp.park(step.lanes)
        } else {
            step.lanes
        };
        if fresh != 0 {
            let whole = 32 * self.warps_per_block as u32;
            if sources
                .iter()
                .any(|&source| lanes::groups(step.lanes, warp.words(source)).count() > 1)
            {
                return invalid("the lanes of the warp name different barriers or counts".into());
            } else if let Some(count) = threads.filter(|&count| count == 0 || count % 32 != 0) {
                return invalid(format!(
                    "the count of threads, {count}, is not a positive multiple of 32"
                ));
            } else if barrier.is_open
                && barrier.threads.unwrap_or(whole) != threads.unwrap_or(whole)
            {
                let [earlier, this] =
                    [barrier.threads, threads].map(|count| count.unwrap_or(whole));
                return invalid(format!(
                    "it expects {this} threads at barrier {id}, where others expect {earlier}"
                ));
            }
            let (actor, bit) = (
                step.actor(lanes::first(fresh)),
                1 << (step.warp % self.warps_per_block),
            );
            let (previous, waiters) = &barrier.previous;
            let rival = if barrier.warps & bit != 0 {
                barrier.arrivals.of_warp(actor.warp)
            } else if waiters & bit == 0 && threads != Some(32) {
                previous.unknown(&self.order, actor, fresh)
            } else {
                None
            };
            if let Some(rival) = rival.filter(|_| self.checks.divergence) {
                let message = format!(
                    "nothing shows that barrier {id} has been reset, so this arrival may count towards its previous use"
                );
                return Err(actor.conflict(rival, FaultKind::BarrierReuse, message));
            }
            barrier.arrivals.add(&self.order, actor, fresh);
            self.effects += 1;
            (barrier.threads, barrier.is_open) = (threads, true);
            barrier.arrived[step.warp % self.warps_per_block] |= fresh;
            barrier.waiting[step.warp % self.warps_per_block] |= if op.waits { fresh } else { 0 };
            if let Some((_, predicate)) = op.reduction {
                barrier.votes.0 += warp.holds(predicate, fresh).count_ones();
                barrier.votes.1 += fresh.count_ones();
            }
            self.order.release(step.warp, fresh, &mut barrier.clock);
        }
        self.settle_barrier(step.block, id);
        if !op.waits {
            return Ok(Flow::Next);
        }
        let warp = &mut self.warps[step.warp];
        let (staying, (yes, all)) = (warp.unpark(step.lanes), warp.votes);
        if let Some((vote, _)) = op.reduction {
            warp.set(step.instruction.targets[0], step.lanes & !staying, |_| {
                tally(vote, yes, all)
            });
        }
        Ok(Flow::Blocked(staying, Wait::Barrier(id)))
    }

    /// Counts the warps that have arrived whole, and releases the barrier if they are enough.
    fn settle_barrier(&mut self, block: usize, id: usize) {
        let mut expected_warps = 0;
        for (index, warp) in self.warps_of(block).enumerate() {
            let (expected, barrier) = (self.expected(warp), &mut self.blocks[block].barriers[id]);
            expected_warps += u32::from(expected != 0);
            if barrier.arrived[index] != 0 && expected & !barrier.arrived[index] == 0 {
                barrier.arrived[index] = 0;
                barrier.warps |= 1 << index;
            }
        }
        let barrier = &mut self.blocks[block].barriers[id];
        if !barrier.is_open
            || barrier.warps.count_ones()
                < barrier.threads.map_or(expected_warps, |count| count / 32)
        {
            return;
        }
        let done = std::mem::take(barrier);
        let waiters = (0..32).fold(0, |bits, warp| {
            bits | u32::from(done.waiting[warp] != 0) << warp
        });
        barrier.previous = (done.arrivals, waiters);
        let clock = Rc::new(done.clock);
        for (index, warp) in self.warps_of(block).enumerate() {
            if done.arrived[index] != 0 {
                // Part of a warp counts towards the barrier's next use.
                let next = &mut self.blocks[block].barriers[id];
                (next.arrived[index], next.waiting[index]) =
                    (done.arrived[index], done.waiting[index]);
                (next.threads, next.is_open, next.clock) =
                    (done.threads, true, Clock::clone(&clock));
            } else if done.waiting[index] != 0 {
                self.warps[warp].release(done.waiting[index]);
                self.warps[warp].votes = done.votes;
                self.order.adopt(warp, done.waiting[index], &clock);
            }
        }
    }

    pub(super) fn cluster_arrive(&mut self, step: Step<'_>, releases: bool) -> Outcome {
        for lane in lanes::each(step.lanes) {
            if self.warps[step.warp].threads[lane]
                .cluster_phase
                .replace(self.barrier.phase)
                .is_some()
            {
                return Err(step.actor(lane).problem(
                    FaultKind::InvalidOperand,
                    "the thread arrives twice with no wait between",
                ));
            }
        }
        self.effects += 1;
        let (Step { warp, lanes, .. }, arriving) = (step, &mut self.barrier.arriving);
        if releases {
            self.order.release(warp, lanes, arriving);
        } else {
            self.order.release_initializations(warp, lanes, arriving);
            self.handovers
                .fenced(warp, lanes, Scope::Cluster)
                .for_each(|clock| arriving.join(clock));
        }
        Ok(())
    }

    /// The lanes of a warp that the cluster's barrier is waiting for.
    pub(super) fn absent_from_cluster_barrier(&self, warp: usize) -> Mask {
        lanes::select(self.expected(warp), |lane| {
            self.warps[warp].threads[lane].cluster_phase != Some(self.barrier.phase)
        })
    }

    pub(super) fn cluster_wait(&mut self, step: Step<'_>) -> Outcome<Flow> {
        if (0..self.warps.len()).all(|warp| self.absent_from_cluster_barrier(warp) == 0) {
            self.barrier.phase += 1;
            self.barrier.completed = self.barrier.arriving.clone();
        }
        let (threads, mut leaving) = (&mut self.warps[step.warp].threads, 0);
        for lane in lanes::each(step.lanes) {
            if threads[lane].cluster_phase.is_none() {
                return Err(step.actor(lane).problem(
                    FaultKind::Deadlock,
                    "the thread waits for its own arrival at the cluster's barrier",
                ));
            }
            leaving |= Mask::from(
                threads[lane]
                    .cluster_phase
                    .take_if(|phase| *phase < self.barrier.phase)
                    .is_some(),
            ) << lane;
        }
        self.order
            .acquire(step.warp, leaving, &self.barrier.completed);
        Ok(Flow::Blocked(step.lanes & !leaving, Wait::ClusterBarrier))
    }
}
