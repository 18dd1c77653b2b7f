//! Why a kernel's argument cannot be encoded, and which argument it is.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use tilewright_layout::launch::ArgumentError;

use crate::Error;

pub(super) enum Refusal {
    Argument(ArgumentError),
    Device(Error),
}

impl From<ArgumentError> for Refusal {
    fn from(error: ArgumentError) -> Self {
        Self::Argument(error)
    }
}

impl Refusal {
    /// The error for a value in these `fields`, of which the first is an index into `names`.
    pub(super) fn explain(self, kernel: &str, names: &[&str], fields: &[&str]) -> Error {
        let mut error = match self {
            Self::Argument(error) => Error::Argument {
                kernel: kernel.to_owned(),
                error,
            },
            Self::Device(error) => error,
        };
        if let Error::WrongDevice { what, .. }
        | Error::Argument {
            error: ArgumentError::Misaligned { what, .. },
            ..
        } = &mut error
            && let [position, inner @ ..] = fields
            && let Some(&name) = position.parse().ok().and_then(|at: usize| names.get(at))
        {
            let path = [&[name], inner].concat().join(".");
            *what = interned(format!("in `{path}`, {what}"));
        }
        error
    }
}

/// The errors' public fields hold `&'static str`. A program has only so many of these texts, and keeps each once.
fn interned(text: String) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = texts.get(text.as_str()).copied();
    let kept = kept.unwrap_or_else(|| text.leak());
    texts.insert(kept);
    kept
}
