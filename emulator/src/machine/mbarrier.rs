//! Barriers in shared memory.

use std::collections::VecDeque;

use super::address::SharedPlace;
use super::signal::{Signal, Work};
use super::warp::Wait;
use super::{Cluster, Flow, Step};
use crate::FaultKind;
use crate::check::{Actor, Arrivals, Clock, Effect, Layer, Outcome, SharedAccess};
use crate::lanes::{self, Mask};
use crate::program::{Address, MbarrierOp, Scope, Strength};

/// Stands in shared memory for the opaque object, so that overwriting one is noticed.
const MARKER: [u8; 8] = *b"mbarrier";
/// The limit on a count of arrivals or of bytes.
const MAX_COUNT: i64 = (1 << 20) - 1;
/// A test may always fail. It does so this often, to show what the kernel does then.
const FAILED_TESTS: u32 = 32;

#[derive(Default)]
pub(super) struct Mbarrier<'a> {
    expected: i64,
    pub(super) pending: i64,
    pub(super) bytes: i64,
    pub(super) phase: u32,
    /// Its entry in clocks, which counts phases from `start`.
    agent: u32,
    start: u32,
    pub(super) is_awaited: bool,
    /// The work in flight that will signal it, oldest first.
    pub(super) signals: VecDeque<Signal<'a>>,
    current: Phase,
    completed: Phase,
}

#[derive(Default)]
struct Phase {
    /// What any wait acquires, of this phase and the earlier ones.
    near: Clock,
    /// What other blocks released, which a wait acquires only at the scope of the cluster.
    far: Clock,
    arrivals: Arrivals,
    has_signals: bool,
}

impl Mbarrier<'_> {
    /// The agent and the time that stand for the end of the current phase.
    pub(super) fn end_of_phase(&self) -> (u32, u32) {
        (self.agent, self.start + self.phase + 1)
    }

    /// Asynchronous work is over.
    pub(super) fn signal(&mut self, actor: Actor, arrivals: i64, bytes: usize) -> Outcome {
        self.current.has_signals = true;
        self.change(actor, arrivals, -(bytes as i64))
    }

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
            let (agent, time) = self.end_of_phase();
            (self.phase, self.pending, self.is_awaited) = (self.phase + 1, self.expected, false);
            self.current.near.raise(Layer::Visible, agent, time);
            let next = Phase {
                near: self.current.near.clone(),
                far: self.current.far.clone(),
                ..Phase::default()
            };
            self.completed = std::mem::replace(&mut self.current, next);
        }
        Ok(())
    }
}

impl<'a> Cluster<'a> {
    pub(super) fn mbarrier(
        &mut self,
        step: Step<'_>,
        address: Address,
        op: MbarrierOp,
        strength: Strength,
    ) -> Outcome<Flow> {
        let mut flow = (0, Wait::Turn);
        for (at, lanes) in lanes::groups(step.lanes, self.warps[step.warp].addresses(address)) {
            let step = Step { lanes, ..step };
            let place = self.locate_shared(step.leader(), address.space, at, 8, 8)?;
            self.effects += u64::from(!matches!(op, MbarrierOp::Wait { .. }));
            match op {
                MbarrierOp::Init => self.initialize_mbarrier(step, place)?,
                MbarrierOp::Invalidate => {
                    self.live_mbarrier(step.leader(), place)?;
                    self.replace_mbarrier(step.leader(), place, [0xff; 8])?;
                }
                MbarrierOp::Wait { parity } => {
                    let staying = self.wait_for_phase(step, place, parity, strength)?;
                    if staying != 0 {
                        flow = (flow.0 | staying, Wait::Mbarrier(place.address()));
                    }
                }
                _ => self.change_mbarrier(step, place, op, strength)?,
            }
        }
        Ok(Flow::Blocked(flow.0, flow.1))
    }

    pub(super) fn live_mbarrier(
        &mut self,
        actor: Actor,
        place: SharedPlace,
    ) -> Outcome<&mut Mbarrier<'a>> {
        let intact = *self.shared(place, 8) == MARKER;
        self.mbarriers.get_mut(&place.address()).filter(|_| intact).ok_or_else(|| {
            let message = format!(
                "there is no mbarrier at shared address {:#x}: it is not initialised, or is invalidated or overwritten",
                place.offset
            );
            actor.problem(FaultKind::Uninitialized, message)
        })
    }

    /// Checks that there is an mbarrier here, and that the lanes have seen its initialisation.
    pub(super) fn use_mbarrier(&mut self, step: Step<'_>, place: SharedPlace) -> Outcome {
        for lane in lanes::each(step.lanes) {
            let access = SharedAccess {
                scope: Some(Scope::Cluster),
                ..self.now(step.actor(lane), Effect::Read)
            };
            self.note_shared(place, 8, &access)?;
        }
        self.live_mbarrier(step.leader(), place).map(|_| ())
    }

    fn initialize_mbarrier(&mut self, step: Step<'_>, place: SharedPlace) -> Outcome {
        let actor = step.leader();
        let count = self.warps[step.warp]
            .word(step.instruction.sources[0], actor.lane.into())
            .into();
        if !(1..=MAX_COUNT).contains(&count) {
            let message = format!("an mbarrier cannot expect {count} arrivals");
            return Err(actor.problem(FaultKind::InvalidOperand, message));
        }
        self.replace_mbarrier(actor, place, MARKER)?;
        // It takes over its predecessor's agent, or a loop that makes barriers would grow each clock.
        let earlier = self
            .mbarriers
            .get(&place.address())
            .map(Mbarrier::end_of_phase);
        let (agent, start) = earlier.unwrap_or_else(|| (self.order.new_agent(), 0));
        let barrier = Mbarrier {
            expected: count,
            pending: count,
            agent,
            start,
            ..Mbarrier::default()
        };
        self.mbarriers.insert(place.address(), barrier);
        Ok(())
    }

    fn replace_mbarrier(&mut self, actor: Actor, place: SharedPlace, bytes: [u8; 8]) -> Outcome {
        let earlier = self.mbarriers.get(&place.address());
        if let Some(signal) = earlier.and_then(|barrier| barrier.signals.front())
            && self.checks.shared_races
        {
            let message = "it ends the life of an mbarrier that a copy in flight will signal";
            return Err(actor.conflict(signal.actor, FaultKind::SharedRace, message));
        }
        let access = SharedAccess {
            initializes: bytes == MARKER,
            unchanged: *self.shared(place, 8) == bytes,
            ..self.now(actor, Effect::Write)
        };
        self.note_shared(place, 8, &access)?;
        self.shared(place, 8).copy_from_slice(&bytes);
        Ok(())
    }

    fn change_mbarrier(
        &mut self,
        step: Step<'_>,
        place: SharedPlace,
        op: MbarrierOp,
        strength: Strength,
    ) -> Outcome {
        self.use_mbarrier(step, place)?;
        let phase = self.live_mbarrier(step.leader(), place)?.end_of_phase();
        lanes::each(step.lanes)
            .try_for_each(|lane| self.visit(step.actor(lane), place.block, Some(phase)))?;
        let time = self.order.time(step.warp);
        self.release_to_mbarrier(step, place, strength);
        let (barrier, warp) = (
            self.mbarriers.entry(place.address()).or_default(),
            &mut self.warps[step.warp],
        );
        let counts =
            (step.instruction.sources.first()).map_or([0; 32], |&source| warp.words(source));
        for lane in lanes::each(step.lanes) {
            let (actor, count) = (step.actor(lane), counts[lane] as i64);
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
                    let count = warp.threads[lane].copies.started();
                    let work = Work::Copies { count, time };
                    barrier.signals.push_back(Signal { actor, work });
                }
                MbarrierOp::ExpectBytes => barrier.change(actor, 0, count)?,
                _ => barrier.change(actor, 0, -count)?,
            }
        }
        Ok(())
    }

    /// Hands over the lanes' past, or if the operation is relaxed, what their fences have released.
    fn release_to_mbarrier(&mut self, step: Step<'_>, place: SharedPlace, strength: Strength) {
        let Step { warp, lanes, .. } = step;
        let phase = &mut self.mbarriers.entry(place.address()).or_default().current;
        phase.arrivals.add(&self.order, step.leader(), lanes);
        if place.block == step.block && strength.releases {
            return self.order.release(warp, lanes, &mut phase.near);
        }
        let mut released = Clock::default();
        self.handovers
            .fenced(warp, lanes, Scope::Block)
            .for_each(|clock| released.join(clock));
        if strength.releases {
            self.order.release(warp, lanes, &mut released);
        }
        self.order
            .release_initializations(warp, lanes, &mut phase.near);
        if place.block == step.block {
            phase.near.join(&released);
        } else if strength.releases && strength.scope > Some(Scope::Block) {
            phase.far.join(&released);
        } else {
            phase.near.join_narrowly(&released);
            self.handovers
                .fenced(warp, lanes, Scope::Cluster)
                .for_each(|clock| phase.far.join(clock));
        }
    }

    /// Returns the lanes that go on waiting, which they do until they are timed out.
    fn wait_for_phase(
        &mut self,
        step: Step<'_>,
        place: SharedPlace,
        parity: bool,
        strength: Strength,
    ) -> Outcome<Mask> {
        let tokens = self.warps[step.warp].words(step.instruction.sources[0]);
        // One that is not initialised yet may be soon, and then the check below names the race.
        let phase = self
            .live_mbarrier(step.leader(), place)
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
        let mut done = lanes::select(step.lanes, is_over);
        let mut leaving = done | step.lanes & self.warps[step.warp].timed_out;
        if phase.is_some() && self.fails_early(step, place, done == step.lanes) {
            (done, leaving) = (0, step.lanes);
        } else if let Some(barrier) = self.mbarriers.get_mut(&place.address()) {
            barrier.is_awaited |= done != step.lanes;
        }
        if leaving != 0 {
            self.use_mbarrier(
                Step {
                    lanes: leaving,
                    ..step
                },
                place,
            )?;
        }
        if done != 0 {
            self.acquire_from_mbarrier(
                Step {
                    lanes: done,
                    ..step
                },
                place,
                strength,
            );
        }
        let warp = &mut self.warps[step.warp];
        warp.timed_out &= !step.lanes;
        warp.set(step.instruction.targets[0], leaving, |lane| {
            (done >> lane & 1).into()
        });
        Ok(step.lanes & !leaving)
    }

    /// Whether a test fails at once, as it may unless its thread knows that the phase is over.
    fn fails_early(&mut self, step: Step<'_>, place: SharedPlace, is_over: bool) -> bool {
        if step.instruction.is_retried {
            return false;
        }
        let (barrier, actor) = (&self.mbarriers[&place.address()], step.leader());
        let Phase {
            arrivals,
            has_signals,
            ..
        } = &barrier.completed;
        let is_known =
            self.order
                .has_outlasted(actor, barrier.agent, barrier.start + barrier.phase)
                || !has_signals && arrivals.unknown(&self.order, actor, step.lanes).is_none();
        let warp = &mut self.warps[step.warp];
        let failures = warp
            .failed_tests
            .entry((step.pc, place.offset))
            .or_default();
        let fails = *failures < FAILED_TESTS && !(is_over && is_known);
        if fails || is_over {
            *failures = if fails { *failures + 1 } else { 0 };
        }
        fails
    }

    fn acquire_from_mbarrier(&mut self, step: Step<'_>, place: SharedPlace, strength: Strength) {
        let (Step { warp, lanes, .. }, barrier) = (step, &self.mbarriers[&place.address()]);
        let Phase { near, far, .. } = &barrier.completed;
        if !strength.acquires {
            let time = barrier.start + barrier.phase;
            self.order
                .observe_in(Layer::Performed, warp, lanes, barrier.agent, time);
            let mut narrow = near.clone();
            narrow.join_narrowly(far);
            self.handovers.observe(warp, lanes, Scope::Block, narrow);
        } else {
            self.order.acquire_narrowly(warp, lanes, near, far);
        }
        if far.is_empty() {
            return;
        }
        if strength.acquires && strength.scope > Some(Scope::Block) {
            self.order.acquire(warp, lanes, far);
        } else {
            self.handovers
                .observe(warp, lanes, Scope::Cluster, far.clone());
        }
    }
}
