//! Runs the cases in a worker process, and replaces it when it hangs or faults.
//!
//! A kernel cannot be stopped, and a fault ruins its CUDA context, so only a new process can go on.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::protocol::{Message, Orders, Strike};
use super::results::{Machine, Outcome};
use crate::terminal::note;

pub(super) struct Limits {
    /// The longest that one step may take.
    pub(super) patience: Duration,
    pub(super) total: Duration,
}

/// Gives `finish` each case's outcome, in order.
pub(super) fn run(
    mut orders: Orders,
    limits: &Limits,
    mut finish: impl FnMut(&Machine, Outcome),
) -> Result<()> {
    let start = Instant::now();
    let left = || limits.total.saturating_sub(start.elapsed());
    let mut machine = None;
    while !orders.cases.is_empty() && !left().is_zero() {
        let mut worker = Worker::start(&orders)?;
        let (mut is_open, mut running) = (false, None);
        let reason = loop {
            match worker.next(limits.patience.min(left())) {
                Message::Opened(opened) => (machine, is_open) = (machine.or(Some(opened)), true),
                Message::Running(culprit) => running = culprit,
                Message::Done(outcome) => {
                    orders.cases.remove(0);
                    finish(machine.as_ref().expect("it came first"), *outcome);
                }
                Message::Broken(reason) => break reason,
            }
        };
        let Some(case) = orders.cases.first() else {
            break;
        };
        match (&machine, running) {
            (None, _) => bail!(
                "nothing is timed without a GPU: {reason}. `tilewright report` gives what can be known without one"
            ),
            _ if left().is_zero() => break,
            (_, Some(culprit)) => orders.strikes.push(Strike {
                culprit,
                case: case.name.clone(),
                reason,
            }),
            (Some(machine), None) => {
                // If the GPU no longer opens, there is no use in asking for each case.
                let lost = if is_open { 1 } else { orders.cases.len() };
                for case in orders.cases.drain(..lost) {
                    finish(machine, Outcome::failed(&case, reason.clone()));
                }
            }
        }
    }
    let machine = machine.context("the time limit passed before the GPU was open")?;
    let late = "not run: the time limit had passed";
    for case in &orders.cases {
        finish(&machine, Outcome::failed(case, late.into()));
    }
    Ok(())
}

struct Worker {
    process: Child,
    messages: Receiver<Message>,
}

impl Worker {
    fn start(orders: &Orders) -> Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .args(["bench", "--worker"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start the benchmark's worker")?;
        let (input, output) = (process.stdin.take(), process.stdout.take());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            let lines = BufReader::new(output.expect("it is piped")).lines();
            for line in lines.map_while(Result::ok) {
                match serde_json::from_str(&line) {
                    Ok(message) => drop(sender.send(message)),
                    // A library's log, or a kernel's.
                    Err(_) => note(line),
                }
            }
        });
        let worker = Self { process, messages };
        serde_json::to_writer(input.expect("it is piped"), orders)?;
        Ok(worker)
    }

    fn next(&mut self, patience: Duration) -> Message {
        let silence = |error| match (error, &mut self.process) {
            (RecvTimeoutError::Timeout, _) => format!("hung: nothing happened for {patience:.0?}"),
            (RecvTimeoutError::Disconnected, process) => match process.wait() {
                Ok(status) => format!("its process ended with {status}"),
                Err(error) => format!("its process is lost: {error}"),
            },
        };
        let message = self.messages.recv_timeout(patience).map_err(silence);
        message.unwrap_or_else(Message::Broken)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
