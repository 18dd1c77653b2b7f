//! Shares work among as many threads as cargo has jobs.

use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};
use std::{env, thread, vec};

use anyhow::Result;

/// Does `work` on every item and gives the items back, in no particular order.
///
/// A batch is made only when the one before has been handed out, so making it overlaps the work on
/// that one. After an error nothing more is started.
pub(crate) fn for_each<T: Send>(
    batches: impl Iterator<Item = Result<Vec<T>>> + Send,
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let queue = Mutex::new(Queue {
        batches: Some(batches),
        batch: Vec::new().into_iter(),
    });
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let worker = || {
        let mut finished = Vec::new();
        loop {
            let Some(item) = queue().next()? else {
                return Ok(finished);
            };
            work(&item).inspect_err(|_| queue().batches = None)?;
            finished.push(item);
        }
    };

    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..jobs.unwrap_or(1)).map(|_| scope.spawn(worker)));
        let mut finished = Vec::new();
        for thread in threads {
            let outcome: Result<_> = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
            finished.extend(outcome?);
        }
        Ok(finished)
    })
}

struct Queue<T, Batches> {
    /// `None` after the last batch, or after an error.
    batches: Option<Batches>,
    batch: vec::IntoIter<T>,
}

impl<T, Batches: Iterator<Item = Result<Vec<T>>>> Queue<T, Batches> {
    fn next(&mut self) -> Result<Option<T>> {
        while let Some(batches) = &mut self.batches {
            if let Some(item) = self.batch.next() {
                return Ok(Some(item));
            }
            match batches.next() {
                Some(batch) => self.batch = batch.inspect_err(|_| self.batches = None)?.into_iter(),
                None => self.batches = None,
            }
        }
        Ok(None)
    }
}
