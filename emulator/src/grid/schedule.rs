//! Which clusters are resident, and whether all of them wait for each other in vain.
//!
//! A host thread that has nothing else to do lets each of its waiting clusters poll again, and
//! votes if that brought nothing. A vote of all the threads is one quiet pass.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// The fewest quiet passes that make a deadlock.
const QUIET_PASSES: u32 = 16;

pub(super) struct Schedule {
    clusters: u64,
    capacity: u64,
    /// The least effort in quiet passes that makes a deadlock.
    patience: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    started: u64,
    resident: u64,
    workers: usize,
    /// Counts the news and the quiet passes. A vote holds only for the epoch that its pass began in.
    epoch: u64,
    votes: usize,
    quiet_passes: u32,
    quiet_effort: u64,
    is_stuck: bool,
}

/// A host thread's right to vote, which ends when it has no more to run, or panics.
pub(super) struct Seat<'a>(&'a Schedule);

impl Schedule {
    pub(super) fn new(clusters: u64, capacity: u64, patience: u64) -> Self {
        Self {
            clusters,
            capacity,
            patience,
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn join(&self) -> Seat<'_> {
        self.state().workers += 1;
        Seat(self)
    }

    pub(super) fn epoch(&self) -> u64 {
        self.state().epoch
    }

    /// The turn of the next cluster.
    pub(super) fn started(&self) -> u64 {
        self.state().started
    }

    /// The turn of a cluster that may start now.
    pub(super) fn admit(&self) -> Option<u64> {
        let mut state = self.state();
        (state.started < self.clusters && state.resident < self.capacity).then(|| {
            state.started += 1;
            state.resident += 1;
            state.started - 1
        })
    }

    /// Something has happened that may end a wait, and `ended` clusters have made room.
    pub(super) fn announce(&self, ended: u64) {
        let mut state = self.state();
        state.resident -= ended;
        (state.quiet_passes, state.quiet_effort) = (0, 0);
        self.next_epoch(&mut state);
    }

    fn next_epoch(&self, state: &mut State) {
        state.epoch += 1;
        if std::mem::take(&mut state.votes) > 0 {
            self.changed.notify_all();
        }
    }

    /// Waits for news or for the other threads' votes. Returns whether the grid is deadlocked.
    pub(super) fn vote(&self, epoch: u64, effort: u64) -> bool {
        let mut state = self.state();
        if state.epoch == epoch && !state.is_stuck {
            state.votes += 1;
            state.quiet_effort += effort;
            if state.votes == state.workers {
                state.quiet_passes += 1;
                // Only a panic leaves resident clusters that no thread polls.
                state.is_stuck = state.quiet_passes >= QUIET_PASSES
                    && (state.quiet_effort >= self.patience || state.quiet_effort == 0);
                self.next_epoch(&mut state);
            }
            let waited = self.changed.wait_while(state, |state| state.epoch == epoch);
            state = waited.unwrap_or_else(PoisonError::into_inner);
        }
        state.is_stuck
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.state().workers -= 1;
        self.0.announce(0);
    }
}
