//! What the benchmark and its worker process tell each other, as JSON.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::results::{Machine, Outcome};

/// The worker's standard input.
#[derive(Deserialize, Serialize)]
pub(super) struct Orders {
    pub(super) cases: Vec<Case>,
    pub(super) method: Method,
    pub(super) strikes: Vec<Strike>,
    pub(super) tuning: Option<PathBuf>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct Method {
    pub(super) is_quick: bool,
    pub(super) sweeps: bool,
    pub(super) times: bool,
    /// More than the L2 cache holds.
    pub(super) flush_bytes: usize,
}

/// A kernel or a library that took a worker down.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Strike {
    pub(super) culprit: String,
    pub(super) case: String,
    pub(super) reason: String,
}

/// A line of the worker's standard output.
#[derive(Deserialize, Serialize)]
pub(super) enum Message {
    Opened(Machine),
    /// What is to blame if no other message follows.
    Running(Option<String>),
    Done(Box<Outcome>),
    /// Why the worker ends.
    Broken(String),
}

impl Orders {
    /// Why something must not run on a case: it took a worker down there, or on two others.
    pub(super) fn ban(&self, culprit: &str, case: &str) -> Option<String> {
        let strikes = Vec::from_iter(self.strikes.iter().filter(|next| next.culprit == culprit));
        match (strikes.iter().find(|strike| strike.case == case), &*strikes) {
            (Some(here), _) => Some(here.reason.clone()),
            (None, [first, second, ..]) => Some(format!(
                "left out, after its failures on {} and {}",
                first.case, second.case
            )),
            _ => None,
        }
    }
}
