//! The record of a launch's accesses to global memory, which all its clusters share.
//!
//! Most reads are of operands that nothing writes, so reads of an allocation are recorded only
//! once it has been written. If some were missed before that, the launch is undone and run again
//! with that allocation watched from the start.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::global::GlobalAccess;
use super::page::{PAGE_BYTES, Page};
use super::{GRANULE, Outcome};
use crate::memory::Allocation;
use crate::{Error, Memory};

const SHARDS: usize = 61;

/// A map that host threads share, with a lock for each part of it.
pub(super) struct Sharded<T>([Mutex<FxHashMap<u64, T>>; SHARDS]);

impl<T> Default for Sharded<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

impl<T> Sharded<T> {
    /// Locks the part that has `key`.
    pub(super) fn lock(&self, key: u64) -> MutexGuard<'_, FxHashMap<u64, T>> {
        let shard = &self.0[(key % SHARDS as u64) as usize];
        shard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether a launch records its accesses to an allocation.
#[derive(Default)]
pub(crate) struct Watch(AtomicU8);

impl Watch {
    const UNUSED: u8 = 0;
    const ONLY_READ: u8 = 1;
    const WATCHED: u8 = 2;

    /// Whether a weak read must be recorded. If not, notes that one was missed.
    #[inline]
    pub(crate) fn wants_read(&self) -> bool {
        let mut state = self.0.load(Ordering::Relaxed);
        if state == Self::UNUSED {
            state = self.0.fetch_max(Self::ONLY_READ, Ordering::Relaxed);
        }
        state == Self::WATCHED
    }

    /// Has all later reads recorded, and returns whether any was missed.
    fn start(&self) -> bool {
        self.0.load(Ordering::Relaxed) != Self::WATCHED
            && self.0.swap(Self::WATCHED, Ordering::Relaxed) == Self::ONLY_READ
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    pages: Sharded<Page>,
    has_missed_reads: AtomicBool,
}

impl Ledger {
    /// Checks and records an access. `apply` makes it, under the lock that keeps records and values
    /// in step, and for a weak store returns the bits of the bytes that it changed.
    pub(crate) fn access(
        &self,
        access: &GlobalAccess<'_>,
        allocation: &Allocation,
        address: u64,
        size: usize,
        apply: impl FnOnce() -> u16,
    ) -> Outcome {
        if allocation.watch.start() {
            self.has_missed_reads.store(true, Ordering::Relaxed);
        }
        let index = address / PAGE_BYTES;
        let mut pages = self.pages.lock(index);
        let page = pages
            .entry(index)
            .or_insert_with(|| Page::new(allocation, index * PAGE_BYTES));
        let changed = apply() << (address % GRANULE);
        page.access(access, address, size, changed)
    }

    /// Whether an allocation that is now watched was read before, so that the launch must be repeated.
    pub(crate) fn has_missed_reads(&self) -> bool {
        self.has_missed_reads.load(Ordering::Relaxed)
    }

    /// Puts back what the launch has written.
    pub(crate) fn undo(self, memory: &mut Memory) -> Result<(), Error> {
        for shard in self.pages.0 {
            for (index, page) in shard.into_inner().unwrap_or_else(PoisonError::into_inner) {
                memory.write(index * PAGE_BYTES, &page.into_original())?;
            }
        }
        Ok(())
    }
}
