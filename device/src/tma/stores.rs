//! TMA stores of shared tiles that the author owns.

use tilewright_layout::{Descriptor, StaticLayout, Tensor};

use super::TmaStorage;
use super::copy::{store, wait_for_stores_to_read};
use crate::thread::{fence_async_proxy, sync_threads, thread_idx_x};
use crate::{LdsTile, Warpgroup};

/// The TMA stores of a block or of a warpgroup, whose threads all make the same calls.
///
/// Dropping it waits until TMA has read every tile, as a block must before it exits. For a stream of
/// tiles, a [`StoreQueue`](crate::StoreQueue) has one barrier fewer for each. See
/// [`TmaTile`](crate::TmaTile) for an example.
#[derive(Debug)]
pub struct TmaStores {
    warpgroup: Option<Warpgroup>,
}

impl TmaStores {
    /// Those of the whole block.
    #[inline]
    pub const fn of_block() -> Self {
        Self { warpgroup: None }
    }

    /// Those of one warpgroup.
    #[inline]
    pub const fn of(warpgroup: Warpgroup) -> Self {
        Self {
            warpgroup: Some(warpgroup),
        }
    }

    /// Waits until all the threads have written `source`, and starts storing it. What lies outside
    /// the tensor is dropped.
    ///
    /// # Panics
    /// If TMA [cannot take the tile](crate::TmaTensor#tiles).
    #[inline]
    #[track_caller]
    pub fn copy<S, D>(&mut self, source: &LdsTile<S::Element, S::Staged>, target: &mut Tensor<S, D>)
    where
        S: TmaStorage,
        D: Descriptor<Shape = <S::Staged as StaticLayout>::Shape>,
    {
        fence_async_proxy();
        self.sync();
        if self
            .warpgroup
            .map_or(thread_idx_x() == 0, Warpgroup::is_leader)
        {
            store(source, target);
        }
    }

    /// Waits until TMA has read every source so far, so that the threads may write them again.
    #[inline]
    pub fn wait(&mut self) {
        wait_for_stores_to_read();
        self.sync();
    }

    #[inline]
    fn sync(&self) {
        self.warpgroup.map_or_else(sync_threads, Warpgroup::sync);
    }
}

impl Drop for TmaStores {
    #[inline]
    fn drop(&mut self) {
        wait_for_stores_to_read();
    }
}
