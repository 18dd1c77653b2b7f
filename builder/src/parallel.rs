//! Shares work among as many threads as cargo has jobs.

use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError, mpsc};
use std::{env, thread};

use anyhow::Result;

/// Does `work` on every item and gives the items back, in no particular order.
///
/// This thread makes the batches meanwhile, so that the workers do not run dry while it makes the
/// next. After an error nothing more is started.
pub(crate) fn for_each<T: Send>(
    batches: impl Iterator<Item = Result<Vec<T>>>,
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let (sender, receiver) = mpsc::channel();
    // An error takes the receiver away.
    let queue = Mutex::new(Some(receiver));
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || queue().as_ref()?.recv().ok();
    let worker = || {
        let mut finished = Vec::new();
        while let Some(item) = next() {
            work(&item).inspect_err(|_| *queue() = None)?;
            finished.push(item);
        }
        Ok(finished)
    };

    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..jobs.unwrap_or(1)).map(|_| scope.spawn(worker)));
        let mut made = Ok(());
        for batch in batches {
            let sent = batch.map(|batch| batch.into_iter().all(|item| sender.send(item).is_ok()));
            if !matches!(sent, Ok(true)) {
                made = sent.map(drop);
                break;
            }
        }
        drop(sender);
        if made.is_err() {
            *queue() = None;
        }
        let mut finished = Vec::new();
        for thread in threads {
            let outcome: Result<_> = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
            finished.extend(outcome?);
        }
        made.map(|()| finished)
    })
}
