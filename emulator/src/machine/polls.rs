//! Notices that a cluster is waiting for a value in global memory, so that others can run.

use rustc_hash::FxHashMap;

use crate::check::Actor;
use crate::memory::Allocation;

/// The instructions that read again what they have read, before the cluster pauses.
const REPEATS: u32 = 16;
/// The most reads that are remembered. A loop over more flags than this is not seen to wait.
const MAX_READS: usize = 1 << 15;

/// The latest value of each strong read, by its thread, instruction and address.
#[derive(Default)]
pub(super) struct Polls<'a> {
    reads: FxHashMap<(usize, u32, u64), Read>,
    /// The variables that have been read in vain since the cluster last paused, as they were then.
    awaited: FxHashMap<u64, Awaited<'a>>,
    repeats: u32,
    /// The latest read in vain, and its address.
    pub(super) latest: (Actor, u64),
    /// Whether a variable that had been read in vain has changed.
    pub(super) has_news: bool,
}

struct Read {
    value: u128,
    is_repeated: bool,
}

struct Awaited<'a> {
    allocation: &'a Allocation,
    size: usize,
    value: u128,
}

fn value_at(allocation: &Allocation, address: u64, size: usize) -> u128 {
    allocation.load(address, size) & u128::MAX >> (128 - 8 * size)
}

impl<'a> Polls<'a> {
    /// Notes a strong read that `actor` is about to make. Returns whether it will be in vain.
    pub(super) fn note(
        &mut self,
        actor: Actor,
        allocation: &'a Allocation,
        address: u64,
        size: usize,
    ) -> bool {
        if self.reads.len() >= MAX_READS {
            self.reads.clear();
        }
        let (key, value) = (
            (actor.entry(), actor.pc, address),
            value_at(allocation, address, size),
        );
        let earlier = self.reads.get(&key);
        let is_repeated = earlier.is_some_and(|read| read.value == value);
        self.has_news |= !is_repeated && earlier.is_some_and(|read| read.is_repeated);
        self.reads.insert(key, Read { value, is_repeated });
        if is_repeated {
            self.awaited.insert(
                address,
                Awaited {
                    allocation,
                    size,
                    value,
                },
            );
            self.latest = (actor, address);
        }
        is_repeated
    }

    /// Counts an instruction that was in vain for some of its lanes.
    pub(super) fn repeat(&mut self) {
        self.repeats = self.repeats.saturating_add(1);
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.repeats >= REPEATS
    }

    /// A change from now on may end the wait. The cluster's own changes have not.
    pub(super) fn pause(&mut self) {
        for (&address, awaited) in &mut self.awaited {
            awaited.value = value_at(awaited.allocation, address, awaited.size);
        }
    }

    pub(super) fn has_changed(&self) -> bool {
        (self.awaited.iter())
            .any(|(&address, old)| value_at(old.allocation, address, old.size) != old.value)
    }

    pub(super) fn resume(&mut self) {
        self.awaited.clear();
        (self.repeats, self.has_news) = (0, false);
    }
}
