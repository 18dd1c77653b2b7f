//! Who last wrote, and who has since read, each byte of a block's shared memory.

use super::{Actor, GRANULE, Order, Outcome, Problem, Stamp, byte_mask};
use crate::lanes::{self, Mask};
use crate::{Checks, FaultKind};

/// How far back a list is searched for a record that a new one replaces.
const RECENT: usize = 4;
/// Lists this long are cleared of replaced records before they grow.
const CROWDED: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    Read,
    Write,
    Update,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SharedAccess {
    pub(crate) actor: Actor,
    pub(crate) stamp: Stamp,
    pub(crate) effect: Effect,
    /// Atomic or volatile, so that it does not race with others that are.
    pub(crate) strong: bool,
    /// Made by TMA or `wgmma`.
    pub(crate) async_proxy: bool,
    /// A write of the values that are already there, which harms no other write.
    pub(crate) unchanged: bool,
}

#[derive(Debug, Clone, Copy)]
struct Record {
    stamp: Stamp,
    lanes: Mask,
    pc: u32,
    warp: u16,
    bytes: u16,
    writes: bool,
}

#[derive(Clone, Default)]
struct Granule {
    /// Several cover one byte only if they wrote the same value.
    writes: Vec<Record>,
    reads: Vec<Record>,
    strong: Vec<Record>,
    initialized: u16,
}

pub(crate) struct SharedShadow {
    granules: Vec<Granule>,
    checks: Checks,
    /// Held back, since a write that comes later shows the read to be a race instead.
    pub(crate) uninitialized_read: Option<Box<Problem>>,
}

impl SharedAccess {
    pub(crate) fn new(actor: Actor, stamp: Stamp, effect: Effect) -> Self {
        Self {
            actor,
            stamp,
            effect,
            strong: false,
            async_proxy: false,
            unchanged: false,
        }
    }

    fn race(&self, offset: u32, other: &Record, lanes: Mask) -> Box<Problem> {
        let this = if self.effect == Effect::Read {
            "read"
        } else {
            "write"
        };
        let that = if other.writes { "write" } else { "read" };
        let why = match other.stamp {
            Stamp::Thread(_) => "with no barrier between them",
            Stamp::Agent { .. } => {
                "that is asynchronous, with no wait for it that this thread has seen"
            }
            Stamp::InFlight { .. } => "by a copy that is still in flight",
        };
        let message = format!("a {this} at shared address {offset:#x} meets a {that} {why}");
        self.actor
            .conflict(other.actor(lanes), FaultKind::SharedRace, message)
    }
}

impl Record {
    fn actor(&self, mask: Mask) -> Actor {
        Actor {
            warp: self.warp,
            lane: lanes::first(mask) as u8,
            pc: self.pc,
            cluster: None,
        }
    }

    fn unseen(&self, order: &Order, observer: Actor) -> Mask {
        order.unseen(self.warp, self.lanes, self.stamp, observer)
    }

    /// Of two records with the same key, the later one stands for both.
    fn key(&self) -> (u16, Mask, u16, bool, Option<u32>) {
        let agent = if let Stamp::Agent { agent, .. } = self.stamp {
            Some(agent)
        } else {
            None
        };
        (self.warp, self.lanes, self.bytes, self.writes, agent)
    }

    fn add_to(self, list: &mut Vec<Self>) {
        let in_flight = matches!(self.stamp, Stamp::InFlight { .. });
        for old in list
            .iter_mut()
            .rev()
            .take(if in_flight { 0 } else { RECENT })
        {
            if (old.warp, old.bytes, old.pc, old.stamp)
                == (self.warp, self.bytes, self.pc, self.stamp)
            {
                old.lanes |= self.lanes;
                return;
            } else if old.key() == self.key() {
                *old = self;
                return;
            }
        }
        if list.len() >= CROWDED && list.len() == list.capacity() {
            list.reverse();
            list.sort_by_key(Self::key);
            list.dedup_by_key(|record| record.key());
            list.reserve(list.len());
        }
        list.push(self);
    }
}

impl SharedShadow {
    pub(crate) fn new(size: u32, checks: Checks) -> Self {
        let wanted = checks.shared_races || checks.proxy_fences || checks.uninitialized_shared;
        let count = if wanted {
            size.div_ceil(GRANULE as u32)
        } else {
            0
        };
        Self {
            granules: vec![Granule::default(); count as usize],
            checks,
            uninitialized_read: None,
        }
    }

    /// Checks and records an access that lies within 16 aligned bytes.
    pub(crate) fn access(
        &mut self,
        order: &Order,
        offset: u32,
        size: usize,
        access: &SharedAccess,
    ) -> Outcome {
        self.check(order, offset, size, access)?;
        let Some(granule) = self.granules.get_mut(offset as usize / GRANULE as usize) else {
            return Ok(());
        };
        let SharedAccess {
            actor,
            stamp,
            effect,
            ..
        } = *access;
        let (bytes, writes) = (byte_mask(offset.into(), size), effect != Effect::Read);
        let record = Record {
            stamp,
            lanes: 1 << actor.lane,
            pc: actor.pc,
            warp: actor.warp,
            bytes,
            writes,
        };
        granule.initialized |= if writes { bytes } else { 0 };
        if access.strong {
            record.add_to(&mut granule.strong);
        } else if writes {
            let repeats = |old: &Record| {
                self.checks.shared_races && old.writes && old.unseen(order, actor) != 0
            };
            for list in [&mut granule.writes, &mut granule.reads, &mut granule.strong] {
                list.retain_mut(|old| {
                    old.bytes &= if old.bytes & bytes == 0 || repeats(old) {
                        u16::MAX
                    } else {
                        !bytes
                    };
                    old.bytes != 0
                });
            }
            record.add_to(&mut granule.writes);
        } else {
            record.add_to(&mut granule.reads);
        }
        Ok(())
    }

    /// Checks an access without recording it.
    pub(crate) fn check(
        &mut self,
        order: &Order,
        offset: u32,
        size: usize,
        access: &SharedAccess,
    ) -> Outcome {
        let Some(granule) = self.granules.get(offset as usize / GRANULE as usize) else {
            return Ok(());
        };
        let bytes = byte_mask(offset.into(), size);
        if self.checks.shared_races {
            granule.check_races(order, offset, bytes, access)?;
        }
        if self.checks.proxy_fences && access.async_proxy {
            granule.check_fences(order, offset, bytes, access.actor)?;
        }
        let missing = bytes & !granule.initialized;
        if self.checks.uninitialized_shared && access.effect != Effect::Write && missing != 0 {
            self.uninitialized_read.get_or_insert_with(|| {
                let address = offset - offset % GRANULE as u32 + missing.trailing_zeros();
                access.actor.problem(
                    FaultKind::Uninitialized,
                    format!("nothing has written shared address {address:#x}"),
                )
            });
        }
        Ok(())
    }

    /// The copy that `actor` started to this granule has landed.
    pub(crate) fn land(&mut self, offset: u32, size: usize, actor: Actor, stamp: Stamp) {
        let Some(granule) = self.granules.get_mut(offset as usize / GRANULE as usize) else {
            return;
        };
        let bytes = byte_mask(offset.into(), size);
        for record in &mut granule.writes {
            let own = (record.warp, record.lanes) == (actor.warp, 1 << actor.lane);
            if own && record.bytes & bytes != 0 && matches!(record.stamp, Stamp::InFlight { .. }) {
                record.stamp = stamp;
            }
        }
    }
}

impl Granule {
    fn check_races(
        &self,
        order: &Order,
        offset: u32,
        bytes: u16,
        access: &SharedAccess,
    ) -> Outcome {
        let (actor, writes) = (access.actor, access.effect != Effect::Read);
        let overlaps = |record: &&Record| record.bytes & bytes != 0;
        let mut seen = 0;
        let mut suspect = None;
        for old in self.writes.iter().filter(overlaps) {
            let unseen = old.unseen(order, actor);
            if !writes && unseen != old.lanes {
                seen |= old.bytes;
            } else if unseen != 0 {
                let harmless = match old.stamp {
                    Stamp::InFlight { origin } => origin.is_some() && old.stamp == access.stamp,
                    _ => access.unchanged,
                };
                if writes && !harmless {
                    return Err(access.race(offset, old, unseen));
                }
                suspect = Some(old);
            }
        }
        // A read needs only one of several writes of the same value in its past.
        if suspect.is_some()
            && !writes
            && let Some(old) = self
                .writes
                .iter()
                .find(|old| old.bytes & bytes & !seen != 0)
        {
            return Err(access.race(offset, old, old.lanes));
        }
        let reads = if writes { &self.reads[..] } else { &[] };
        let strong = if access.strong { &[] } else { &self.strong[..] };
        for old in reads
            .iter()
            .chain(strong)
            .filter(overlaps)
            .filter(|old| writes || old.writes)
        {
            let unseen = old.unseen(order, actor);
            if unseen != 0 {
                return Err(access.race(offset, old, unseen));
            }
        }
        Ok(())
    }

    fn check_fences(&self, order: &Order, offset: u32, bytes: u16, actor: Actor) -> Outcome {
        for old in self
            .writes
            .iter()
            .chain(&self.strong)
            .filter(|old| old.writes && old.bytes & bytes != 0)
        {
            if let Stamp::Thread(time) = old.stamp
                && !order.is_fenced(old.warp, old.lanes, time, actor)
            {
                let message = format!(
                    "the thread that wrote shared address {offset:#x} must execute `fence.proxy.async` \
                     after its write and before the barrier that hands it over"
                );
                return Err(actor.conflict(
                    old.actor(old.lanes),
                    FaultKind::MissingProxyFence,
                    message,
                ));
            }
        }
        Ok(())
    }
}
