//! Skips a step whose inputs are those of its last success.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

/// Runs `step` unless the file `record` shows that it last succeeded on the same `inputs`.
pub(crate) fn unless_done(
    record: &Path,
    inputs: &[u8],
    step: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if fs::read(record).is_ok_and(|recorded| recorded == inputs) {
        return Ok(());
    }
    let failure = || format!("cannot write {}", record.display());
    // A step that fails or is interrupted may leave its results half replaced.
    match fs::remove_file(record) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).with_context(failure)?,
        _ => step()?,
    }
    fs::write(record, inputs).with_context(failure)
}

pub(crate) fn modified(file: &Path) -> Result<SystemTime> {
    let time = file.metadata().and_then(|file| file.modified());
    time.with_context(|| format!("cannot read {}", file.display()))
}
