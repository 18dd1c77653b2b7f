//! Release and acquire patterns: how a thread hands its past to another through a variable.
//!
//! A release at some scope is posted for that scope and for each narrower one, and an acquire
//! collects from the same. So the two meet exactly if each one's scope holds the other's thread.

use std::rc::Rc;
use std::sync::MutexGuard;

use rustc_hash::FxHashMap;

use super::clock::GridClock;
use super::ledger::Sharded;
use super::{Actor, Clock, Effect, Order};
use crate::lanes::{self, Mask};
use crate::program::{Scope, Strength};

const SCOPES: [Scope; 3] = [Scope::Block, Scope::Cluster, Scope::Gpu];

/// The release sequence of each variable that something was released through.
#[derive(Default)]
pub(crate) struct Sequences(Sharded<Sequence>);

/// Releases that a reader of a variable's present value observes. Atomic updates continue it, and
/// a store by another thread starts the next.
#[derive(Default)]
struct Sequence {
    number: u64,
    /// The cluster, warp and lane of the latest release.
    releaser: (u32, u16, u8),
    /// What was released at `.gpu` scope.
    clock: GridClock,
}

/// A variable, by its generic address. No other host thread makes a strong access to it meanwhile.
pub(crate) struct Variable<'a> {
    address: u64,
    sequences: MutexGuard<'a, FxHashMap<u64, Sequence>>,
}

impl Sequences {
    pub(crate) fn lock(&self, address: u64) -> Variable<'_> {
        Variable {
            address,
            sequences: self.0.lock(address),
        }
    }
}

/// A thread's past at a release.
struct Release {
    clock: Clock,
    /// The same for other clusters, if its scope holds them.
    exported: GridClock,
}

/// What fences make of one thread's relaxed accesses, for each scope.
#[derive(Default)]
struct Fences {
    /// The latest fence, which later writes release.
    released: [Option<Rc<Release>>; 3],
    /// What reads have observed, which the next fence acquires.
    observed: [Option<Rc<Clock>>; 3],
}

/// One cluster's side of the patterns.
pub(crate) struct Handovers {
    cluster: u32,
    warps_per_block: u16,
    /// What was released through a variable for a block, or for the whole cluster, with the
    /// number of its sequence.
    posted: FxHashMap<(u64, Option<u16>), (u64, Clock)>,
    fences: FxHashMap<(u16, u8), Fences>,
}

/// The scopes that an access or a fence covers.
fn scopes(strength: Strength) -> impl Iterator<Item = Scope> {
    SCOPES
        .into_iter()
        .filter(move |&scope| Some(scope) <= strength.scope)
}

impl Handovers {
    pub(crate) fn new(cluster: u32, warps_per_block: u16) -> Self {
        Self {
            cluster,
            warps_per_block,
            posted: FxHashMap::default(),
            fences: FxHashMap::default(),
        }
    }

    fn key(&self, variable: &Variable<'_>, actor: Actor, scope: Scope) -> (u64, Option<u16>) {
        let block = actor.warp / self.warps_per_block;
        (variable.address, (scope == Scope::Block).then_some(block))
    }

    fn release(&self, order: &mut Order, actor: Actor, strength: Strength) -> Rc<Release> {
        let mut clock = Clock::default();
        order.release(actor.warp.into(), 1 << actor.lane, &mut clock);
        let exported = match strength.scope {
            Some(Scope::Gpu) => clock.export(self.cluster),
            _ => GridClock::default(),
        };
        Rc::new(Release { clock, exported })
    }

    /// A strong read observes what was released through the variable.
    pub(crate) fn read(
        &mut self,
        order: &mut Order,
        actor: Actor,
        strength: Strength,
        variable: &Variable<'_>,
    ) {
        let Some(sequence) = variable.sequences.get(&variable.address) else {
            return;
        };
        for scope in scopes(strength) {
            let imported;
            let clock = match self.posted.get(&self.key(variable, actor, scope)) {
                _ if scope == Scope::Gpu => {
                    imported = Clock::import(self.cluster, &sequence.clock);
                    &imported
                }
                Some((number, clock)) if *number == sequence.number => clock,
                _ => continue,
            };
            if strength.acquires {
                order.acquire(actor.warp.into(), 1 << actor.lane, clock);
            } else {
                self.observe(actor.warp.into(), 1 << actor.lane, scope, clock.clone());
            }
        }
    }

    /// A strong write releases the thread's past, or what its fences have released.
    pub(crate) fn write(
        &mut self,
        order: &mut Order,
        actor: Actor,
        strength: Strength,
        effect: Effect,
        variable: &mut Variable<'_>,
    ) {
        let (thread, address) = ((self.cluster, actor.warp, actor.lane), variable.address);
        if effect == Effect::Write
            && let Some(sequence) = variable.sequences.get_mut(&address)
            && sequence.releaser != thread
        {
            sequence.number += 1;
            sequence.clock = GridClock::default();
        }
        let own = strength
            .releases
            .then(|| self.release(order, actor, strength));
        let fences = self.fences.get(&(actor.warp, actor.lane));
        for scope in scopes(strength) {
            let Some(release) = own
                .as_ref()
                .or_else(|| fences?.released[scope as usize].as_ref())
            else {
                continue;
            };
            let key = self.key(variable, actor, scope);
            let sequence = variable.sequences.entry(address).or_default();
            let number = sequence.number;
            sequence.releaser = thread;
            if scope == Scope::Gpu {
                sequence.clock.join(&release.exported);
            } else {
                let posted = self.posted.entry(key).or_default();
                if posted.0 != number {
                    *posted = (number, Clock::default());
                }
                posted.1.join(&release.clock);
            }
        }
    }

    /// What the latest fences of these lanes at `scope` or wider release through a relaxed arrival.
    pub(crate) fn fenced(
        &self,
        warp: usize,
        mask: Mask,
        scope: Scope,
    ) -> impl Iterator<Item = &Clock> {
        lanes::each(mask).filter_map(move |lane| {
            let fences = self.fences.get(&(warp as u16, lane as u8))?;
            Some(&fences.released[scope as usize].as_ref()?.clock)
        })
    }

    /// These lanes have observed `clock`, which their next fence at `scope` or wider acquires.
    pub(crate) fn observe(&mut self, warp: usize, mask: Mask, scope: Scope, clock: Clock) {
        let clock = Rc::new(clock);
        for lane in lanes::each(mask) {
            let fences = self.fences.entry((warp as u16, lane as u8)).or_default();
            match &mut fences.observed[scope as usize] {
                Some(earlier) => Rc::make_mut(earlier).join(&clock),
                none => *none = Some(clock.clone()),
            }
        }
    }

    pub(crate) fn fence(&mut self, order: &mut Order, actor: Actor, strength: Strength) {
        let thread = (actor.warp, actor.lane);
        if let Some(fences) = self.fences.get_mut(&thread).filter(|_| strength.acquires) {
            for clock in scopes(strength).filter_map(|scope| fences.observed[scope as usize].take())
            {
                order.acquire(actor.warp.into(), 1 << actor.lane, &clock);
            }
        }
        if strength.releases {
            let release = self.release(order, actor, strength);
            let fences = self.fences.entry(thread).or_default();
            scopes(strength)
                .for_each(|scope| fences.released[scope as usize] = Some(release.clone()));
        }
    }
}
