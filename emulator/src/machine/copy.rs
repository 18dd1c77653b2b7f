//! `cp.async`: each copy lands when its thread waits for its group, and no sooner.

use std::collections::VecDeque;

use super::address::{Place, SharedPlace};
use super::profile::Request;
use super::{Cluster, Step};
use crate::FaultKind;
use crate::check::{Actor, Effect, Outcome, SharedAccess, Stamp};
use crate::lanes;
use crate::program::{Address, CopyOp, Space};

/// Asynchronous operations that finish in the order that they were started, a group at a time.
pub(super) struct Groups<T> {
    pending: VecDeque<T>,
    finished: u64,
    /// How many operations had been started when each unfinished group was committed.
    ends: VecDeque<u64>,
    /// The same for the latest finished group.
    finished_end: u64,
}

pub(super) struct PendingCopy {
    target: SharedPlace,
    size: usize,
    bytes: [u8; 16],
}

impl<T> Default for Groups<T> {
    fn default() -> Self {
        Self {
            pending: VecDeque::new(),
            finished: 0,
            ends: VecDeque::new(),
            finished_end: 0,
        }
    }
}

impl<T> Groups<T> {
    pub(super) fn start(&mut self, operation: T) {
        self.pending.push_back(operation);
    }

    pub(super) fn started(&self) -> u64 {
        self.finished + self.pending.len() as u64
    }

    pub(super) fn commit(&mut self) {
        self.ends.push_back(self.started());
    }

    /// How many operations must have finished for only `keep` groups to be left.
    pub(super) fn due(&self, keep: usize) -> u64 {
        self.ends
            .iter()
            .rev()
            .nth(keep)
            .copied()
            .unwrap_or(self.finished_end)
    }

    /// The oldest operation, unless `count` have finished already.
    pub(super) fn finish_next(&mut self, count: u64) -> Option<T> {
        while let Some(end) = self.ends.pop_front_if(|end| *end <= self.finished) {
            self.finished_end = end;
        }
        let operation = self.pending.pop_front_if(|_| self.finished < count)?;
        self.finished += 1;
        Some(operation)
    }

    /// The unfinished groups, and the `size` of each unfinished operation.
    pub(super) fn backlog(&self, size: impl Fn(&T) -> usize) -> usize {
        self.ends.len() + self.pending.iter().map(size).sum::<usize>()
    }

    /// Each unfinished operation with its number, from 1.
    pub(super) fn unfinished(&mut self) -> impl DoubleEndedIterator<Item = (u64, &mut T)> {
        let first = self.finished + 1;
        self.pending
            .iter_mut()
            .enumerate()
            .map(move |(index, operation)| (first + index as u64, operation))
    }
}

impl Cluster<'_> {
    pub(super) fn copy(&mut self, step: Step<'_>, op: &CopyOp) -> Outcome {
        let (commit, keep) = match *op {
            CopyOp::Start {
                target,
                source,
                size,
                ignore,
            } => {
                let skipping =
                    ignore.map_or(0, |ignore| self.warps[step.warp].holds(ignore, step.lanes));
                return self.start_copies(step, target, source, size, skipping);
            }
            CopyOp::Commit => (true, usize::MAX),
            CopyOp::Wait { commit, keep } => (commit, keep),
        };
        for lane in lanes::each(step.lanes) {
            let copies = &mut self.warps[step.warp].threads[lane].copies;
            if commit {
                copies.commit();
            }
            let due = copies.due(keep);
            self.land_copies(step.actor(lane), due, self.order.time(step.warp));
        }
        Ok(())
    }

    fn start_copies(
        &mut self,
        step: Step<'_>,
        target: Address,
        source: Address,
        size: usize,
        skipping: lanes::Mask,
    ) -> Outcome {
        let warp = &self.warps[step.warp];
        let (targets, sources, counts) = (
            warp.addresses(target),
            warp.addresses(source),
            warp.words(step.instruction.sources[0]),
        );
        let (mut reads, mut writes, mut unread) = (Request::new(size), Request::new(size), 0);
        for lane in lanes::each(step.lanes) {
            let (actor, count) = (
                step.actor(lane),
                if skipping >> lane & 1 != 0 {
                    0
                } else {
                    counts[lane] as usize
                },
            );
            if count > size {
                return Err(actor.problem(
                    FaultKind::InvalidOperand,
                    format!("it reads {count} bytes for a copy of {size}"),
                ));
            }
            let target = self.locate_shared(actor, Space::Shared, targets[lane], size, size)?;
            writes.add(lane, Place::Shared(target));
            let mut bytes = [0; 16];
            if count > 0 {
                self.require_predecessor(actor)?;
                let place = self.locate(actor, Space::Global, sources[lane], count, size)?;
                bytes = (self.read(actor, place, count, None)? & u128::MAX >> (128 - 8 * count))
                    .to_le_bytes();
                reads.add(lane, place);
                unread += (size - count) as u64;
            }
            let stamp = Stamp::InFlight {
                origin: Some(if count > 0 {
                    sources[lane] as u32 | 1
                } else {
                    0
                }),
            };
            let unchanged = *self.shared(target, size) == bytes[..size];
            self.note_shared(
                target,
                size,
                &SharedAccess {
                    unchanged,
                    ..SharedAccess::new(actor, stamp, Effect::Write)
                },
            )?;
            self.warps[step.warp].threads[lane]
                .copies
                .start(PendingCopy {
                    target,
                    size,
                    bytes,
                });
        }
        let traffic = &mut self.counters[step.pc as usize].traffic;
        reads.count(Effect::Read, traffic);
        writes.count(Effect::Write, traffic);
        traffic.global_bytes_read -= unread;
        Ok(())
    }

    /// Lands the thread's first `count` copies, as writes that it made at `time`.
    pub(super) fn land_copies(&mut self, actor: Actor, count: u64, time: u32) {
        while let Some(PendingCopy {
            target,
            size,
            bytes,
        }) = self.warps[usize::from(actor.warp)].threads[usize::from(actor.lane)]
            .copies
            .finish_next(count)
        {
            self.shared(target, size).copy_from_slice(&bytes[..size]);
            self.blocks[target.block].shadow.land(
                target.offset,
                size,
                actor,
                Effect::Write,
                Stamp::Thread(time),
            );
        }
    }
}
