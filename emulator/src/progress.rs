//! Lets another thread see how far a launch has got.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A count of a launch's blocks. Put a clone in [`Options::progress`](crate::Options::progress),
/// and read this one from any thread.
#[derive(Debug, Clone, Default)]
pub struct Progress(Arc<[AtomicU64; 2]>);

impl Progress {
    /// The blocks that have ended, and all the blocks, of the latest launch.
    pub fn blocks(&self) -> (u64, u64) {
        let [done, all] = self.0.each_ref().map(|count| count.load(Ordering::Relaxed));
        (done.min(all), all)
    }

    pub(crate) fn start(&self, blocks: u64) {
        self.0[0].store(0, Ordering::Relaxed);
        self.0[1].store(blocks, Ordering::Relaxed);
    }

    pub(crate) fn advance(&self, blocks: u64) {
        self.0[0].fetch_add(blocks, Ordering::Relaxed);
    }
}

/// Clones are equal.
impl PartialEq for Progress {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Progress {}
