//! One host thread's part of a launch.
//!
//! It runs a cluster until that ends or waits for another. Only then does it start a further one,
//! so a kernel whose clusters never wait has one in memory for each host thread.

use std::sync::atomic::Ordering;

use super::Grid;
use crate::Fault;
use crate::launch::volume;
use crate::machine::{Cluster, Counter, Ending, Pause};

/// What one host thread's clusters came to, each with its turn.
#[derive(Default)]
pub(super) struct Share {
    pub(super) counters: Vec<Counter>,
    pub(super) outputs: Vec<(u64, String)>,
    pub(super) faults: Vec<(u64, Box<Fault>)>,
    /// The report on each cluster that was waiting when none could go on.
    pub(super) stalls: Vec<(u64, Box<Fault>)>,
}

struct Worker<'a> {
    grid: &'a Grid<'a>,
    waiting: Vec<Cluster<'a>>,
    /// Those that were woken and went back to waiting. They are left until nothing else can run, or
    /// each arrival at a grid's barrier would wake all the earlier ones.
    rewaiting: Vec<Cluster<'a>>,
    share: Share,
}

pub(super) fn work(grid: &Grid<'_>) -> Share {
    let (schedule, _seat) = (&grid.schedule, grid.schedule.join());
    let mut worker = Worker {
        grid,
        waiting: Vec::new(),
        rewaiting: Vec::new(),
        share: Share {
            counters: vec![Counter::default(); grid.program.code.len()],
            ..Share::default()
        },
    };
    loop {
        let (epoch, next) = (schedule.epoch(), schedule.started());
        let has_more = next < volume(grid.clusters()) && !grid.is_abandoned(next);
        if let Some(index) = worker.waiting.iter().rposition(Cluster::may_go_on) {
            let cluster = worker.waiting.swap_remove(index);
            let paused = worker.run(cluster).0;
            worker.rewaiting.extend(paused);
            schedule.announce(0);
        } else if has_more && let Some(turn) = schedule.admit() {
            let paused = worker.run(Cluster::new(grid, turn)).0;
            worker.waiting.extend(paused);
            schedule.announce(0);
        } else if !has_more && worker.waiting.is_empty() && worker.rewaiting.is_empty() {
            return worker.share;
        } else if schedule.vote(epoch, worker.poll_again()) {
            return worker.give_up();
        }
    }
}

impl<'a> Worker<'a> {
    /// Returns the cluster if it has not ended, and the effort that it took if it only waited.
    fn run(&mut self, mut cluster: Cluster<'a>) -> (Option<Cluster<'a>>, u64) {
        let (grid, turn) = (self.grid, cluster.turn);
        match cluster.run(&mut self.share.counters) {
            Pause::Waiting { idle_effort } => {
                if idle_effort.is_none() {
                    grid.schedule.announce(0);
                }
                (Some(cluster), idle_effort.unwrap_or(0))
            }
            Pause::Ended(ending) => {
                if let Some(fault) = self.keep_output(turn, ending) {
                    grid.first_failure.fetch_min(turn, Ordering::Relaxed);
                    self.share.faults.push((turn, fault));
                } else if let Some(progress) = &grid.options.progress {
                    progress.advance(volume(grid.cluster));
                }
                grid.schedule.announce(1);
                (None, 0)
            }
        }
    }

    fn keep_output(&mut self, turn: u64, ending: Ending) -> Option<Box<Fault>> {
        if !ending.output.is_empty() {
            self.share.outputs.push((turn, ending.output));
        }
        ending.fault
    }

    /// A cluster may give up waiting, or have other work to do meanwhile.
    fn poll_again(&mut self) -> u64 {
        self.rewaiting.append(&mut self.waiting);
        let mut total = 0;
        for cluster in std::mem::take(&mut self.rewaiting) {
            let (paused, effort) = self.run(cluster);
            self.waiting.extend(paused);
            total += effort;
        }
        total
    }

    fn give_up(mut self) -> Share {
        let why = self.grid.explain_deadlock();
        for mut cluster in std::mem::take(&mut self.waiting) {
            let stall = self.keep_output(cluster.turn, cluster.give_up(&why));
            (self.share.stalls).extend(stall.map(|stall| (cluster.turn, stall)));
        }
        self.share
    }
}
