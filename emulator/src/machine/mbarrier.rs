//! Barriers in shared memory, and the asynchronous work that signals them.

use super::address::{Place, SharedPlace};
use super::transfer::Transfer;
use super::warp::Wait;
use super::{Cluster, Flow, Step};
use crate::FaultKind;
use crate::check::{Actor, Clock, Effect, Outcome, SharedAccess, Stamp};
use crate::lanes::{self, Mask};
use crate::program::{Address, MbarrierOp};

/// Stands in shared memory for the opaque object, so that overwriting one is noticed.
const MARKER: [u8; 8] = *b"mbarrier";
/// The limit on a count of arrivals or of bytes.
const MAX_COUNT: i64 = (1 << 20) - 1;

#[derive(Default)]
pub(super) struct Mbarrier {
    expected: i64,
    pub(super) pending: i64,
    pub(super) bytes: i64,
    pub(super) phase: u32,
    /// Its entry in clocks, which counts phases.
    agent: u32,
    is_awaited: bool,
    arriving: Clock,
    completed: Clock,
}

/// Work in flight that ends with a signal to an mbarrier.
pub(super) struct Signal<'a> {
    pub(super) actor: Actor,
    pub(super) barrier: SharedPlace,
    pub(super) work: Work<'a>,
}

pub(super) enum Work<'a> {
    BulkLoad(SharedPlace, Transfer<'a>),
    /// The thread's first `count` of `cp.async`, which it handed over at `time`.
    Copies {
        count: u64,
        time: u32,
    },
}

impl Mbarrier {
    fn change(&mut self, actor: Actor, arrivals: i64, bytes: i64) -> Outcome {
        let invalid = |message| Err(actor.problem(FaultKind::InvalidOperand, message));
        if arrivals > self.pending {
            return invalid(format!(
                "{arrivals} more arrive at an mbarrier whose phase has {} arrivals left of {}",
                self.pending, self.expected
            ));
        }
        self.pending -= arrivals;
        self.bytes += bytes;
        if self.bytes.abs() > MAX_COUNT {
            return invalid(format!(
                "an mbarrier cannot count {} bytes; its limit is {MAX_COUNT}",
                self.bytes
            ));
        }
        if self.pending == 0 && self.bytes == 0 {
            (self.phase, self.pending, self.is_awaited) = (self.phase + 1, self.expected, false);
            self.arriving.raise(self.agent, self.phase);
            self.completed.clone_from(&self.arriving);
        }
        Ok(())
    }
}

impl Cluster<'_> {
    pub(super) fn mbarrier(
        &mut self,
        step: Step<'_>,
        address: Address,
        op: MbarrierOp,
    ) -> Outcome<Flow> {
        let mut flow = (0, Wait::Turn);
        for (at, lanes) in lanes::groups(step.lanes, self.warps[step.warp].addresses(address)) {
            let step = Step { lanes, ..step };
            let place = self.locate_shared(step.leader(), address.space, at, 8, 8)?;
            if let MbarrierOp::Wait { parity } = op {
                let staying = self.wait_for_phase(step, place, parity)?;
                flow = if staying == 0 {
                    flow
                } else {
                    (flow.0 | staying, Wait::Mbarrier(place.address()))
                };
            } else {
                self.effects += 1;
                self.change_mbarrier(step, place, op)?;
            }
        }
        Ok(Flow::Blocked(flow.0, flow.1))
    }

    /// Checks that there is an mbarrier here, and that the lanes have seen its initialisation.
    pub(super) fn use_mbarrier(&mut self, step: Step<'_>, place: SharedPlace) -> Outcome {
        for lane in lanes::each(step.lanes) {
            let access = SharedAccess {
                strong: true,
                ..self.now(step.actor(lane), Effect::Read)
            };
            self.note_shared(place, 8, &access)?;
        }
        live(self, step.leader(), place).map(|_| ())
    }

    fn change_mbarrier(&mut self, step: Step<'_>, place: SharedPlace, op: MbarrierOp) -> Outcome {
        let sources = &step.instruction.sources;
        let counts = sources
            .first()
            .map_or([0; 32], |&source| self.warps[step.warp].words(source))
            .map(|count| count as i64);
        let (leader, count) = (step.leader(), counts[lanes::first(step.lanes)]);
        match op {
            MbarrierOp::Init if !(1..=MAX_COUNT).contains(&count) => {
                return Err(leader.problem(
                    FaultKind::InvalidOperand,
                    format!("an mbarrier cannot expect {count} arrivals"),
                ));
            }
            MbarrierOp::Init => {
                let barrier = Mbarrier {
                    expected: count,
                    pending: count,
                    agent: self.order.new_agent(),
                    ..Mbarrier::default()
                };
                self.mbarriers.insert(place.address(), barrier);
                return self.write(leader, Place::Shared(place), &MARKER, None);
            }
            MbarrierOp::Invalidate => {
                live(self, leader, place)?;
                return self.write(leader, Place::Shared(place), &[0xff; 8], None);
            }
            _ => self.use_mbarrier(step, place)?,
        }
        lanes::each(step.lanes).try_for_each(|lane| self.visit(step.actor(lane), place))?;
        let time = self.order.time(step.warp);
        let (barrier, warp) = (
            self.mbarriers.entry(place.address()).or_default(),
            &mut self.warps[step.warp],
        );
        if !matches!(op, MbarrierOp::ExpectBytes) {
            self.order
                .release(step.warp, step.lanes, &mut barrier.arriving);
        }
        for lane in lanes::each(step.lanes) {
            let (actor, count) = (step.actor(lane), counts[lane]);
            match op {
                MbarrierOp::Arrive {
                    expects_bytes,
                    drops,
                } => {
                    let (arrivals, bytes) = if expects_bytes {
                        (1, count)
                    } else {
                        (count, 0)
                    };
                    warp[step.instruction.targets[0]][lane] =
                        (barrier.pending as u64) << 32 | u64::from(barrier.phase);
                    barrier.expected -= if drops { arrivals } else { 0 };
                    barrier.change(actor, arrivals, bytes)?;
                }
                MbarrierOp::ArriveAfterCopies { counted } => {
                    barrier.pending += i64::from(!counted);
                    let work = Work::Copies {
                        count: warp.threads[lane].copies.started(),
                        time,
                    };
                    self.signals.push(Signal {
                        actor,
                        barrier: place,
                        work,
                    });
                }
                MbarrierOp::ExpectBytes => barrier.change(actor, 0, count)?,
                _ => barrier.change(actor, 0, -count)?,
            }
        }
        Ok(())
    }

    /// Returns the lanes that go on waiting. A wait fails only when it is timed out.
    fn wait_for_phase(
        &mut self,
        step: Step<'_>,
        place: SharedPlace,
        parity: bool,
    ) -> Outcome<Mask> {
        let tokens = self.warps[step.warp].words(step.instruction.sources[0]);
        // One that is not initialised yet may be soon, and then the check below names the race.
        let phase = live(self, step.leader(), place)
            .ok()
            .map(|barrier| u64::from(barrier.phase));
        let is_over = |lane: usize| {
            phase.is_some_and(|phase| {
                if parity {
                    (phase ^ tokens[lane]) & 1 != 0
                } else {
                    phase > tokens[lane]
                }
            })
        };
        let done = lanes::select(step.lanes, is_over);
        let leaving = done | step.lanes & self.warps[step.warp].timed_out;
        if leaving != 0 {
            self.use_mbarrier(
                Step {
                    lanes: leaving,
                    ..step
                },
                place,
            )?;
        }
        if let Some(barrier) = self.mbarriers.get_mut(&place.address()) {
            barrier.is_awaited |= done != step.lanes;
            self.order.acquire(step.warp, done, &barrier.completed);
        }
        let warp = &mut self.warps[step.warp];
        warp.timed_out &= !step.lanes;
        warp.set(step.instruction.targets[0], leaving, |lane| {
            (done >> lane & 1).into()
        });
        Ok(step.lanes & !leaving)
    }

    /// Lands the work that some thread is waiting for, and no other. Returns whether there was any.
    pub(super) fn deliver_awaited_signals(&mut self) -> Outcome<bool> {
        let before = self.signals.len();
        for signal in std::mem::take(&mut self.signals) {
            if !self
                .mbarriers
                .get(&signal.barrier.address())
                .is_some_and(|barrier| barrier.is_awaited)
            {
                self.signals.push(signal);
                continue;
            }
            self.effects += 1;
            let Mbarrier { agent, phase, .. } = *live(self, signal.actor, signal.barrier)?;
            let (arrivals, bytes) = match &signal.work {
                Work::BulkLoad(target, transfer) => {
                    self.land_bulk_load(
                        signal.actor,
                        *target,
                        transfer,
                        Stamp::Agent {
                            agent,
                            time: phase + 1,
                        },
                    )?;
                    (0, -(transfer.size as i64))
                }
                Work::Copies { count, time } => {
                    self.land_copies(signal.actor, *count, *time);
                    (1, 0)
                }
            };
            live(self, signal.actor, signal.barrier)?.change(signal.actor, arrivals, bytes)?;
        }
        Ok(self.signals.len() < before)
    }
}

fn live<'c>(
    cluster: &'c mut Cluster<'_>,
    actor: Actor,
    place: SharedPlace,
) -> Outcome<&'c mut Mbarrier> {
    let intact = *cluster.shared(place, 8) == MARKER;
    cluster.mbarriers.get_mut(&place.address()).filter(|_| intact).ok_or_else(|| {
        let message = format!("there is no mbarrier at shared address {:#x}: it is not initialised, or is invalidated or overwritten", place.offset);
        actor.problem(FaultKind::Uninitialized, message)
    })
}
