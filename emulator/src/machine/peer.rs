//! Another block's shared memory, which exists only while that block runs, and the asynchronous
//! writes to it: `st.async`, `red.async` and bulk copies.

use super::address::SharedPlace;
use super::signal::{Signal, Work};
use super::transfer::linear_size;
use super::{Cluster, Step};
use crate::FaultKind;
use crate::check::{Actor, Effect, Outcome, SharedAccess, Stamp};
use crate::decode::combine;
use crate::lanes;
use crate::memory::little_endian;
use crate::program::{Address, PeerSource, PeerWrite, Reduction, Scope};

/// A use of a block's shared memory that must be over before the block exits.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub(super) actor: Actor,
    /// Its thread's time, unless it is asynchronous.
    pub(super) time: Option<u32>,
    /// The agent and time of a phase that ends only after it.
    pub(super) phase: Option<(u32, u32)>,
}

/// A write in flight.
pub(super) struct Delivery {
    target: SharedPlace,
    size: usize,
    /// Where a bulk copy reads; the others have their `bytes`.
    pub(super) source: Option<SharedPlace>,
    bytes: [u8; 24],
    reduction: Option<Reduction>,
}

impl Delivery {
    fn effect(&self) -> Effect {
        self.reduction.map_or(Effect::Write, |_| Effect::Update)
    }

    /// The offset and size of each piece of at most 16 bytes.
    fn pieces(&self) -> impl Iterator<Item = (u32, usize)> + use<> {
        let size = self.size;
        (0..size as u32)
            .step_by(16)
            .map(move |done| (done, size.min(16)))
    }
}

impl Cluster<'_> {
    /// Checks that `block`, if it is another's, is known to have started and has not exited.
    pub(super) fn require_running(&self, actor: Actor, block: usize) -> Outcome {
        if !self.checks.shared_races || block == self.warps[usize::from(actor.warp)].block {
            return Ok(());
        }
        let (kind, why) = if !self.order.has_observed(actor, self.barrier.agent, 1)
            && !self.order.has_heard_from(actor, block)
        {
            (
                FaultKind::PeerNotStarted,
                "and no barrier of the cluster shows that it has started",
            )
        } else if self.blocks[block].threads_left == 0 {
            (FaultKind::EarlyExit, "which has exited")
        } else {
            return Ok(());
        };
        let message = format!("it uses the shared memory of the block of rank {block}, {why}");
        Err(actor.problem(kind, message))
    }

    /// Notes a thread's access to what may be another block's shared memory.
    #[inline]
    pub(super) fn visit(
        &mut self,
        actor: Actor,
        block: usize,
        phase: Option<(u32, u32)>,
    ) -> Outcome {
        if self.blocks.len() > 1 && block != self.warps[usize::from(actor.warp)].block {
            self.require_running(actor, block)?;
            let time = Some(self.order.time(actor.warp.into()));
            self.expect_visit(block, Visit { actor, time, phase });
        }
        Ok(())
    }

    fn expect_visit(&mut self, block: usize, visit: Visit) {
        if self.checks.shared_races {
            let key = (visit.actor.entry(), visit.phase.map(|(agent, _)| agent));
            self.blocks[block].visits.insert(key, visit);
        }
    }

    /// The last thread of a block has exited, and each visit must be in the past of one of them.
    pub(super) fn check_visits(&self, step: Step<'_>) -> Outcome {
        let block = &self.blocks[step.block];
        let is_over = |visit: &&Visit| {
            let thread = visit.time.map(|time| (visit.actor.entry(), time));
            let phase = visit.phase.map(|(agent, time)| (agent as usize, time));
            (thread.into_iter().chain(phase))
                .any(|(entry, time)| block.farewell.has_outlasted(entry, time))
        };
        let message =
            "nothing keeps the block from exiting before another block has used its shared memory";
        match block.visits.values().find(|visit| !is_over(visit)) {
            Some(visit) => Err(step
                .leader()
                .conflict(visit.actor, FaultKind::EarlyExit, message)),
            None => Ok(()),
        }
    }

    pub(super) fn write_to_peer(&mut self, step: Step<'_>, op: &PeerWrite) -> Outcome {
        for lane in lanes::each(step.lanes) {
            let lanes = 1 << lane;
            self.start_delivery(Step { lanes, ..step }, op)?;
        }
        self.effects += 1;
        Ok(())
    }

    fn start_delivery(&mut self, step: Step<'_>, op: &PeerWrite) -> Outcome {
        let (actor, lane, sources) = (
            step.leader(),
            lanes::first(step.lanes),
            &step.instruction.sources,
        );
        let (warp, mut bytes) = (&self.warps[step.warp], [0; 24]);
        let locate = |address: Address, size: usize| {
            self.locate_shared(
                actor,
                address.space,
                warp.addresses(address)[lane],
                size,
                size.clamp(1, 16),
            )
        };
        let (size, source) = match op.source {
            PeerSource::Registers(element) => {
                for (index, &source) in sources.iter().enumerate() {
                    bytes[index * element.bytes()..][..8]
                        .copy_from_slice(&warp[source][lane].to_le_bytes());
                }
                (sources.len() * element.bytes(), None)
            }
            PeerSource::Shared(address) => {
                let size = linear_size(actor, warp.word(sources[0], lane))?;
                (size, Some(locate(address, size)?))
            }
        };
        let (target, barrier) = (locate(op.target, size)?, locate(op.barrier, 8)?);
        if barrier.block != target.block {
            let message = "the mbarrier and the destination are in different blocks";
            return Err(actor.problem(FaultKind::InvalidOperand, message));
        }
        self.use_mbarrier(step, barrier)?;
        self.require_running(actor, target.block)?;
        let delivery = Delivery {
            target,
            size,
            source,
            bytes,
            reduction: op.reduction,
        };
        let access = |effect| SharedAccess {
            async_proxy: source.is_some(),
            scope: (effect == Effect::Update).then_some(Scope::Cluster),
            ..SharedAccess::new(actor, Stamp::InFlight { origin: None }, effect)
        };
        for (done, size) in delivery.pieces() {
            if let Some(source) = source {
                self.note_shared(source.at(source.offset + done), size, &access(Effect::Read))?;
            }
            self.note_shared(
                target.at(target.offset + done),
                size,
                &access(delivery.effect()),
            )?;
        }
        let traffic = &mut self.counters[step.pc as usize].traffic;
        traffic.shared_bytes_read += source.map_or(0, |_| size as u64);
        traffic.shared_bytes_written += size as u64;
        self.send(
            barrier,
            Signal {
                actor,
                work: Work::Delivery(delivery),
            },
        )
    }

    /// Makes a write, which is over at this time of this agent. Returns its size.
    pub(super) fn land_delivery(
        &mut self,
        actor: Actor,
        delivery: &Delivery,
        (agent, time): (u32, u32),
    ) -> usize {
        let Delivery {
            target,
            size,
            source,
            ..
        } = *delivery;
        let bytes = match source {
            Some(source) => self.shared(source, size).to_vec(),
            None => delivery.bytes[..size].to_vec(),
        };
        let old = self.shared(target, size);
        if let Some(Reduction {
            combine: operation,
            element: Some(element),
        }) = delivery.reduction
        {
            let (update, width) = (combine(operation, element, false), element.bytes());
            for (old, new) in old.chunks_mut(width).zip(bytes.chunks(width)) {
                let combined = update(little_endian(old), little_endian(new), 0);
                old.copy_from_slice(&combined.to_le_bytes()[..width]);
            }
        } else {
            old.copy_from_slice(&bytes);
        }
        let places = source.map(|source| (source, Effect::Read));
        for (place, effect) in places.into_iter().chain([(target, delivery.effect())]) {
            let shadow = &mut self.blocks[place.block].shadow;
            for (done, size) in delivery.pieces() {
                shadow.land(
                    place.offset + done,
                    size,
                    actor,
                    effect,
                    Stamp::Agent { agent, time },
                );
            }
        }
        if let Some(source) = source.filter(|source| source.block != target.block) {
            self.expect_visit(
                source.block,
                Visit {
                    actor,
                    time: None,
                    phase: Some((agent, time)),
                },
            );
        }
        size
    }
}
