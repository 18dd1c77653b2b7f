//! Asynchronous work that ends with a signal to an mbarrier. It lands only once a thread waits there.

use super::address::SharedPlace;
use super::peer::Delivery;
use super::transfer::Transfer;
use super::{Cluster, Step};
use crate::FaultKind;
use crate::check::{Actor, Outcome, Stamp};

pub(super) struct Signal<'a> {
    pub(super) actor: Actor,
    pub(super) work: Work<'a>,
}

pub(super) enum Work<'a> {
    BulkLoad(SharedPlace, Transfer<'a>),
    Delivery(Delivery),
    /// The thread's first `count` of `cp.async`, which it handed over at `time`.
    Copies {
        count: u64,
        time: u32,
    },
}

impl Signal<'_> {
    pub(super) fn backlog(&self) -> usize {
        match &self.work {
            Work::BulkLoad(_, transfer) => transfer.backlog(),
            Work::Delivery(_) | Work::Copies { .. } => 2,
        }
    }
}

impl<'a> Cluster<'a> {
    pub(super) fn send(&mut self, barrier: SharedPlace, signal: Signal<'a>) -> Outcome {
        self.live_mbarrier(signal.actor, barrier)?
            .signals
            .push_back(signal);
        Ok(())
    }

    /// Lands the work that some thread is waiting for, and no other. Returns whether there was any.
    pub(super) fn deliver_awaited_signals(&mut self) -> Outcome<bool> {
        let due = (self.mbarriers.iter())
            .filter(|(_, barrier)| barrier.is_awaited && !barrier.signals.is_empty());
        let places: Vec<_> = due.map(|(&address, _)| SharedPlace::of(address)).collect();
        for &place in &places {
            while let Some(signal) = (self.mbarriers.get_mut(&place.address()))
                .filter(|barrier| barrier.is_awaited)
                .and_then(|barrier| barrier.signals.pop_front())
            {
                self.deliver(place, signal)?;
            }
        }
        Ok(!places.is_empty())
    }

    fn deliver(&mut self, place: SharedPlace, Signal { actor, work }: Signal<'_>) -> Outcome {
        self.effects += 1;
        let (agent, time) = self.live_mbarrier(actor, place)?.end_of_phase();
        let (arrivals, bytes) = match &work {
            Work::BulkLoad(target, transfer) => {
                self.land_bulk_load(actor, *target, transfer, Stamp::Agent { agent, time })?;
                (0, transfer.size)
            }
            Work::Delivery(delivery) => (0, self.land_delivery(actor, delivery, (agent, time))),
            Work::Copies { count, time } => {
                self.land_copies(actor, *count, *time);
                (1, 0)
            }
        };
        self.live_mbarrier(actor, place)?
            .signal(actor, arrivals, bytes)
    }

    /// The last thread of a block has exited, and nothing in flight may use its shared memory.
    pub(super) fn check_signals(&self, step: Step<'_>) -> Outcome {
        for (&address, barrier) in self.mbarriers.iter().filter(|_| self.checks.shared_races) {
            for signal in &barrier.signals {
                let what = match &signal.work {
                    Work::Copies { .. } => continue,
                    _ if SharedPlace::of(address).block == step.block => "writing",
                    Work::Delivery(Delivery {
                        source: Some(source),
                        ..
                    }) if source.block == step.block => "reading",
                    _ => continue,
                };
                let message = format!(
                    "the block exits while an asynchronous copy may still be {what} its shared memory"
                );
                return Err(step
                    .leader()
                    .conflict(signal.actor, FaultKind::EarlyExit, message));
            }
        }
        Ok(())
    }
}
