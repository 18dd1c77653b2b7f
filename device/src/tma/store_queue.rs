//! Stores that pass through shared memory and leave by TMA while the warpgroup carries on.

use core::marker::PhantomData;

use tilewright_layout::{Descriptor, Element, Invariant, StaticLayout, Tensor};

use super::copy::{store, wait_for_stores_to_read};
use super::storage::TmaStorage;
use crate::barrier::fence_async_proxy;
use crate::{LdsTile, Shared, Warpgroup};

/// Two shared tiles of one warpgroup: it writes one while TMA stores the other.
///
/// Dropping it waits until TMA has read both, as a block must before it exits.
#[derive(Debug)]
pub struct StoreQueue<T, L> {
    next: u32,
    previous: u32,
    tiles: Invariant<(T, L)>,
}

impl<T: Element, L: StaticLayout> StoreQueue<T, L> {
    const STRIDE: usize = LdsTile::<T, L>::BYTES.next_multiple_of(Self::ALIGN);

    /// Has the warpgroup `write` a shared tile, then starts storing it to `target`.
    ///
    /// All the warpgroup's threads must call it together.
    ///
    /// # Panics
    /// If TMA [cannot take the tile](crate::TmaTensor#tiles).
    #[inline]
    #[track_caller]
    pub fn store<S, D>(
        &mut self,
        warpgroup: Warpgroup,
        mut target: Tensor<S, D>,
        write: impl FnOnce(&mut LdsTile<T, L>),
    ) where
        S: TmaStorage<Element = T, Staged = L>,
        D: Descriptor<Shape = L::Shape>,
    {
        if let Some(staged) = self.stage(warpgroup, write) {
            store(&staged, &mut target);
        }
    }

    /// Waits until TMA has read both tiles, so that an [`Overlay`](crate::Overlay) may use their bytes.
    ///
    /// All the warpgroup's threads must call it together.
    #[inline]
    pub fn wait(&mut self, warpgroup: Warpgroup) {
        wait_for_stores_to_read();
        warpgroup.sync();
    }

    /// Has the warpgroup `write` the next tile, and gives it to the thread that must store it.
    #[inline(always)]
    pub(crate) fn stage(
        &mut self,
        warpgroup: Warpgroup,
        write: impl FnOnce(&mut LdsTile<T, L>),
    ) -> Option<LdsTile<T, L>> {
        // SAFETY: it is one of the queue's two tiles.
        let mut staged = unsafe { LdsTile::place(self.next) };
        write(&mut staged);
        fence_async_proxy();
        // Waiting here lets one barrier say both that this tile is written and that the other is
        // free. A thread with no store in flight passes at once.
        wait_for_stores_to_read();
        warpgroup.sync();
        (self.next, self.previous) = (self.previous, self.next);
        warpgroup.is_leader().then_some(staged)
    }
}

impl<T, L> Drop for StoreQueue<T, L> {
    #[inline]
    fn drop(&mut self) {
        wait_for_stores_to_read();
    }
}

// SAFETY: the two tiles lie within these bytes, each aligned.
unsafe impl<T: Element, L: StaticLayout> Shared for StoreQueue<T, L> {
    const BYTES: usize = 2 * Self::STRIDE;
    const ALIGN: usize = LdsTile::<T, L>::ALIGN;

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self {
            next: address,
            previous: address + Self::STRIDE as u32,
            tiles: PhantomData,
        }
    }
}
