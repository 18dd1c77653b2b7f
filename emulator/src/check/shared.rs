//! Who last wrote, and who has since read, each byte of a block's shared memory.

use super::{Actor, GRANULE, Layer, Order, Outcome, Problem, Stamp, byte_mask};
use crate::lanes::{self, Mask};
use crate::program::Scope;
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
    /// None for a weak access. A strong one does not race with another, if each is in the other's.
    pub(crate) scope: Option<Scope>,
    /// An `mbarrier.init`.
    pub(crate) initializes: bool,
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
    mark: Mark,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    None,
    Initializes,
    /// Strong, but only within its block.
    BlockScope,
    AsyncProxy,
}

#[derive(Clone, Default)]
struct Granule {
    /// Several cover one byte only if they wrote the same value.
    writes: Vec<Record>,
    reads: Vec<Record>,
    strong: Vec<Record>,
    initialized: u16,
    has_block_scope: bool,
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
            scope: None,
            initializes: false,
            async_proxy: false,
            unchanged: false,
        }
    }

    fn race(&self, order: &Order, offset: u32, other: &Record, lanes: Mask) -> Box<Problem> {
        let this = if self.effect == Effect::Read {
            "read"
        } else {
            "write"
        };
        let that = if other.writes { "write" } else { "read" };
        let why = match other.stamp {
            _ if order.unfinished(other.warp, lanes, other.stamp, self.actor) == 0 => {
                "with a barrier between them that does not release and acquire at `.cluster` scope"
            }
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

    /// Its lanes that nothing orders before `access`.
    #[inline]
    fn unseen(&self, order: &Order, access: &SharedAccess) -> Mask {
        let unseen = order.unseen(self.warp, self.lanes, self.stamp, access.actor);
        let enough = if unseen == 0 {
            return 0;
        } else if !self.writes || access.async_proxy && access.effect != Effect::Read {
            Layer::Performed
        } else if self.mark == Mark::Initializes {
            Layer::Initialized
        } else {
            return unseen;
        };
        order.missing_from(enough, self.warp, unseen, self.stamp, access.actor)
    }

    /// Of two records with the same key, the later one stands for both.
    fn key(&self) -> (u16, Mask, u16, bool, Mark, u32) {
        let agent = match self.stamp {
            Stamp::Thread(_) => 0,
            Stamp::Agent { agent, .. } => agent,
            Stamp::InFlight { .. } => u32::MAX,
        };
        (
            self.warp,
            self.lanes,
            self.bytes,
            self.writes,
            self.mark,
            agent,
        )
    }

    fn add_to(self, list: &mut Vec<Self>) {
        let in_flight = matches!(self.stamp, Stamp::InFlight { .. });
        for old in list.iter_mut().rev().take(RECENT) {
            // Each lane's copy lands by itself.
            if !in_flight
                && (old.warp, old.bytes, old.pc, old.stamp)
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
            mark: match access.scope {
                Some(Scope::Block) => Mark::BlockScope,
                _ if access.async_proxy => Mark::AsyncProxy,
                _ if access.initializes => Mark::Initializes,
                _ => Mark::None,
            },
        };
        granule.initialized |= if writes { bytes } else { 0 };
        if access.scope.is_some() {
            granule.has_block_scope |= record.mark == Mark::BlockScope;
            record.add_to(&mut granule.strong);
        } else if writes {
            let repeats = |old: &Record| {
                self.checks.shared_races && old.writes && old.unseen(order, access) != 0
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
            granule.check_fences(order, offset, bytes, access)?;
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

    /// The copy that `actor` started to or from this granule is over.
    pub(crate) fn land(
        &mut self,
        offset: u32,
        size: usize,
        actor: Actor,
        effect: Effect,
        stamp: Stamp,
    ) {
        let Some(granule) = self.granules.get_mut(offset as usize / GRANULE as usize) else {
            return;
        };
        let bytes = byte_mask(offset.into(), size);
        for record in match effect {
            Effect::Read => &mut granule.reads,
            Effect::Write => &mut granule.writes,
            Effect::Update => &mut granule.strong,
        } {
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
        let writes = access.effect != Effect::Read;
        let overlaps = |record: &&Record| record.bytes & bytes != 0;
        let mut seen = 0;
        let mut suspect = None;
        for old in self.writes.iter().filter(overlaps) {
            let unseen = old.unseen(order, access);
            if !writes && unseen != old.lanes {
                seen |= old.bytes;
            } else if unseen != 0 {
                let harmless = match old.stamp {
                    Stamp::InFlight { origin } => origin.is_some() && old.stamp == access.stamp,
                    _ => access.unchanged,
                };
                if writes && !harmless {
                    return Err(access.race(order, offset, old, unseen));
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
            return Err(access.race(order, offset, old, old.lanes));
        }
        let reads = if writes { &self.reads[..] } else { &[] };
        let strong = if access.scope.is_some() {
            &[]
        } else {
            &self.strong[..]
        };
        for old in reads
            .iter()
            .chain(strong)
            .filter(overlaps)
            .filter(|old| writes || old.writes)
        {
            let unseen = old.unseen(order, access);
            if unseen != 0 {
                return Err(access.race(order, offset, old, unseen));
            }
        }
        match access.scope {
            Some(scope) if order.has_peers() && (scope == Scope::Block || self.has_block_scope) => {
                self.check_scopes(order, offset, bytes, access)
            }
            _ => Ok(()),
        }
    }

    /// Strong accesses of two blocks race if the scope of either is its block.
    fn check_scopes(
        &self,
        order: &Order,
        offset: u32,
        bytes: u16,
        access: &SharedAccess,
    ) -> Outcome {
        let actor = access.actor;
        for old in &self.strong {
            if old.bytes & bytes != 0
                && (old.writes || access.effect != Effect::Read)
                && (old.mark == Mark::BlockScope || access.scope == Some(Scope::Block))
                && order.block_of(old.warp) != order.block_of(actor.warp)
                && let unseen @ 1.. = old.unseen(order, access)
            {
                let message = format!(
                    "two blocks use shared address {offset:#x}, and the scope of one does not hold the other's thread"
                );
                return Err(actor.conflict(old.actor(unseen), FaultKind::SharedRace, message));
            }
        }
        Ok(())
    }

    /// TMA and `wgmma` must come a proxy fence after the threads' own accesses that they conflict with.
    fn check_fences(
        &self,
        order: &Order,
        offset: u32,
        bytes: u16,
        access: &SharedAccess,
    ) -> Outcome {
        let (actor, writes) = (access.actor, access.effect != Effect::Read);
        let reads = if writes { &self.reads[..] } else { &[] };
        for old in self.writes.iter().chain(&self.strong).chain(reads) {
            if old.bytes & bytes == 0 || !(writes || old.writes) || old.mark == Mark::AsyncProxy {
                continue;
            }
            let unfenced =
                order.missing_from(Layer::SharedFenced, old.warp, old.lanes, old.stamp, actor);
            // Lanes that wrote the same bytes wrote the same value, so one of them is enough.
            if unfenced == old.lanes || unfenced != 0 && !old.writes {
                let what = if old.writes { "write" } else { "read" };
                let message = format!(
                    "no `fence.proxy.async` for shared memory comes between a thread's {what} at \
                     shared address {offset:#x} and this asynchronous use of it"
                );
                return Err(actor.conflict(
                    old.actor(unfenced),
                    FaultKind::MissingProxyFence,
                    message,
                ));
            }
        }
        Ok(())
    }
}
