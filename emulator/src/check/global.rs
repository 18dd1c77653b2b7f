//! Who has read and written each byte of 16 in global memory, and whether a new access races.

use rustc_hash::FxHashSet;

use super::{Actor, Effect, GRANULE, Layer, Outcome, Stamp, Viewpoint, byte_mask};
use crate::FaultKind;
use crate::lanes::{self, Mask};
use crate::program::Scope;

/// A full list of at least this many records is cleared of repeats before it grows.
const CROWDED: usize = 16;

/// The way that an access takes to memory, where that needs more than happens-before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Proxy {
    Generic,
    /// TMA's accesses to a tensor.
    Async,
    /// TMA's reads of a tensor map.
    TensorMap,
    /// `ld.global.nc`, whose cache no write reaches.
    ReadOnly,
}

/// An access within 16 aligned bytes.
pub(crate) struct GlobalAccess<'a> {
    pub(crate) viewpoint: &'a Viewpoint,
    pub(crate) cluster: u32,
    pub(crate) warps_per_block: u16,
    pub(crate) stamp: Stamp,
    pub(crate) effect: Effect,
    /// None for a weak access.
    pub(crate) scope: Option<Scope>,
    pub(crate) proxy: Proxy,
}

/// Accesses by one instruction of one warp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Record {
    kind: Kind,
    time: u32,
    pc: u32,
    /// The lanes that used the first `width` bytes. Each later piece was used by the lanes one
    /// further on, so a coalesced access is one record.
    lanes: Mask,
    bytes: u16,
    /// Whether a store that changed its bytes has come after it.
    is_overwritten: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Kind {
    cluster: u32,
    /// The agent whose time the record has, if it is not the warp's.
    agent: Option<std::num::NonZeroU32>,
    warp: u16,
    width: u8,
    effect: Effect,
    scope: Option<Scope>,
}

#[derive(Default)]
pub(super) struct Granule {
    /// The weak stores of the present value. Others that agree with them do no harm.
    stores: Vec<Record>,
    /// Most granules are stored to once and have no more.
    history: Option<Box<History>>,
}

#[derive(Default)]
struct History {
    /// Weak reads, and weak stores of earlier values: every write must come after them.
    weak: Vec<Record>,
    strong: Vec<Record>,
    /// Whether a strong access had less than the whole GPU in its scope.
    has_narrow_scope: bool,
}

impl Record {
    pub(super) fn new(access: &GlobalAccess<'_>, address: u64, size: usize) -> Self {
        let actor = access.viewpoint.actor;
        let (agent, time) = match access.stamp {
            Stamp::Thread(time) => (0, time),
            Stamp::Agent { agent, time } => (agent, time),
            Stamp::InFlight { .. } => (0, u32::MAX),
        };
        let width = size.next_power_of_two() as u64;
        Self {
            kind: Kind {
                cluster: access.cluster,
                agent: agent.try_into().ok(),
                warp: actor.warp,
                width: width as u8,
                effect: access.effect,
                scope: access.scope,
            },
            time,
            pc: actor.pc,
            lanes: Mask::rotate_right(1 << actor.lane, (address % GRANULE / width) as u32),
            bytes: byte_mask(address, size),
            is_overwritten: false,
        }
    }

    /// The record of these bytes, so many granules further on in a coalesced access.
    pub(super) fn moved(self, granules: i32, bytes: u16) -> Self {
        let lanes_each = self
            .kind
            .agent
            .map_or(GRANULE as i32 / i32::from(self.kind.width), |_| 0);
        let lanes = self.lanes.rotate_left((granules * lanes_each) as u32);
        Self {
            lanes,
            bytes,
            ..self
        }
    }

    /// The lanes that used any of these bytes.
    fn users(&self, bytes: u16) -> Mask {
        lanes::each((self.bytes & bytes).into())
            .map(|byte| byte as u32 >> self.kind.width.trailing_zeros())
            .fold(0, |users, piece| users | self.lanes.rotate_left(piece))
    }

    fn add_to(self, list: &mut Vec<Self>) {
        if let Some(last) = list.last_mut()
            && (last.kind, last.time, last.pc) == (self.kind, self.time, self.pc)
            && (last.lanes == self.lanes || last.bytes == self.bytes)
        {
            last.lanes |= self.lanes;
            last.bytes |= self.bytes;
            last.is_overwritten &= self.is_overwritten;
            return;
        }
        if list.is_empty() {
            list.reserve_exact(1);
        } else if list.len() >= CROWDED && list.len() == list.capacity() {
            // What comes after a thread's latest access comes after its earlier ones too.
            let mut kept = FxHashSet::default();
            list.sort_by_key(|record| std::cmp::Reverse(record.time));
            list.retain(|record| kept.insert((record.kind, record.lanes, record.bytes)));
            list.reserve(list.len());
        }
        list.push(self);
    }
}

impl GlobalAccess<'_> {
    /// Whether both are strong, and each has the other's thread in its scope.
    fn is_atomic_with(&self, old: &Kind) -> bool {
        let block = |warp| warp / self.warps_per_block;
        let needed = if old.cluster != self.cluster {
            Scope::Gpu
        } else if block(old.warp) != block(self.viewpoint.actor.warp) {
            Scope::Cluster
        } else {
            Scope::Block
        };
        self.scope.min(old.scope) >= Some(needed)
    }

    /// Requires that what `old` did to these bytes is in this access's past.
    fn follow(&self, old: &Record, address: u64, bytes: u16) -> Outcome {
        let Kind { agent, warp, .. } = old.kind;
        let cluster = Some(old.kind.cluster).filter(|&cluster| cluster != self.cluster);
        let entry =
            |lane| agent.map_or(32 * usize::from(warp) + lane, |agent| agent.get() as usize);
        let missing_from = |layer| {
            let mut users = lanes::each(old.users(bytes));
            users.find(|&lane| {
                !self
                    .viewpoint
                    .has_seen(layer, cluster, entry(lane), old.time)
            })
        };
        let report = |lane: usize, kind, why: &str| {
            let name = |effect| match effect {
                Effect::Read => "a read",
                Effect::Write => "a write",
                Effect::Update => "an atomic update",
            };
            let (this, that) = (name(self.effect), name(old.kind.effect));
            let other = Actor {
                warp,
                lane: lane as u8,
                pc: old.pc,
                cluster,
            };
            let message = format!("{this} at {address:#x} meets {that}{why}");
            Err(self.viewpoint.actor.conflict(other, kind, message))
        };
        let Some(lane) = missing_from(Layer::Visible) else {
            let (unfenced, why) = match self.proxy {
                Proxy::Async if agent.is_none() => (
                    missing_from(Layer::GlobalFenced),
                    " by a thread, with no `fence.proxy.async` for global memory between them",
                ),
                Proxy::TensorMap => (
                    missing_from(Layer::MapAcquired),
                    " of the tensor map, with no release and acquire by `fence.proxy.tensormap` between them",
                ),
                Proxy::ReadOnly => (
                    lanes::each(old.users(bytes)).next(),
                    " of the same launch, which the cache of `ld.global.nc` may not see",
                ),
                _ => (None, ""),
            };
            return unfenced.map_or(Ok(()), |lane| {
                report(lane, FaultKind::MissingProxyFence, why)
            });
        };
        let why = if self.scope.and(old.kind.scope).is_some() {
            ", and the scope of one does not hold the other's thread"
        } else if agent.is_some() {
            " by a bulk copy, with no wait for it that this thread has seen"
        } else if cluster.is_some() {
            " of another block, with no release and acquire at `.gpu` scope between them"
        } else {
            " with no barrier or wait between them"
        };
        report(lane, FaultKind::GlobalConflict, why)
    }
}

impl Granule {
    pub(super) fn of_stores(stores: impl Iterator<Item = Record>) -> Self {
        let mut granule = Self::default();
        stores.for_each(|store| store.add_to(&mut granule.stores));
        granule
    }

    /// Checks and records an access. `changed` has the bytes whose value a weak store changes.
    pub(super) fn access(
        &mut self,
        access: &GlobalAccess<'_>,
        address: u64,
        size: usize,
        changed: u16,
    ) -> Outcome {
        let new = Record::new(access, address, size);
        let (writes, is_narrow) = (
            access.effect != Effect::Read,
            access.scope < Some(Scope::Gpu),
        );
        if let Some(history) = &self.history {
            let weak = if writes { &history.weak[..] } else { &[] };
            let strong = if is_narrow || history.has_narrow_scope {
                &history.strong[..]
            } else {
                &[]
            };
            weak.iter()
                .chain(strong)
                .filter(|old| writes || old.kind.effect != Effect::Read)
                .filter(|old| !access.is_atomic_with(&old.kind))
                .try_for_each(|old| access.follow(old, address, new.bytes))?;
        }
        if writes && access.scope.is_none() {
            self.overwrite(access, address, changed)?;
            new.add_to(&mut self.stores);
            return Ok(());
        }
        for old in &self.stores {
            access.follow(old, address, new.bytes)?;
        }
        let history = self.history.get_or_insert_default();
        if access.scope.is_some() {
            history.has_narrow_scope |= is_narrow;
            new.add_to(&mut history.strong);
        } else {
            new.add_to(&mut history.weak);
        }
        Ok(())
    }

    /// Moves the stores of the `changed` bytes into the history.
    fn overwrite(&mut self, access: &GlobalAccess<'_>, address: u64, changed: u16) -> Outcome {
        if changed == 0 {
            return Ok(());
        }
        if let Some(history) = &mut self.history {
            // The stores that move there now come after all that the previous change came after.
            for list in [&mut history.weak, &mut history.strong] {
                list.retain_mut(|old| {
                    old.bytes & !changed != 0 || !std::mem::replace(&mut old.is_overwritten, true)
                });
            }
        }
        for old in self
            .stores
            .iter_mut()
            .filter(|old| old.bytes & changed != 0)
        {
            access.follow(old, address, changed)?;
            let bytes = old.bytes & changed;
            Record { bytes, ..*old }.add_to(&mut self.history.get_or_insert_default().weak);
            old.bytes &= !changed;
        }
        self.stores.retain(|old| old.bytes != 0);
        Ok(())
    }
}
