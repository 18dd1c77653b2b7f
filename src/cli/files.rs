//! The files that commands write. Each is checked before the work, and replaced in one step.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context, Result, anyhow};
use atomic_write_file::AtomicWriteFile;
use serde::Serialize;

/// Refuses a path that could not be written, and changes nothing there.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    let checked = draft(path).and_then(|draft| draft.map_or(Ok(()), AtomicWriteFile::discard));
    checked.with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn write_file(path: &Path, text: &str) -> Result<()> {
    let written = draft(path).and_then(|draft| match draft {
        Some(mut draft) => (draft.write_all(text.as_bytes())).and_then(|()| draft.commit()),
        None => fs::write(path, text),
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_file(path, &(serde_json::to_string_pretty(value)? + "\n"))
}

/// A new file beside the one that `path` leads to. A pipe or a device has none, as it cannot be replaced.
fn draft(path: &Path) -> io::Result<Option<AtomicWriteFile>> {
    let refuse = |reason: &str| Err(io::Error::other(reason));
    let target = match fs::metadata(path) {
        Ok(old) if old.is_dir() => return refuse("it is a folder"),
        Ok(old) if !old.is_file() => return Ok(None),
        Ok(old) if old.permissions().readonly() => return refuse("it is read-only"),
        Ok(_) => {
            // Renaming would replace even a file that only its owner may write.
            File::options().append(true).open(path)?;
            fs::canonicalize(path)?
        }
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Err(_) if (path.to_string_lossy().trim_end_matches('.')).ends_with(is_separator) => {
            return refuse("it names a folder");
        }
        Err(_) => std::path::absolute(path)?,
    };
    if !target.parent().is_some_and(Path::is_dir) {
        return refuse("its folder does not exist");
    }
    AtomicWriteFile::open(target).map(Some)
}

/// Saves a result that took long to compute, and loses neither it nor the old file.
///
/// If `path` cannot be written, or the result has a `fault` and would replace a file, it goes to a
/// new file in the temporary folder. Both are errors, which say where it is.
pub(crate) fn save_result(
    path: &Path,
    fault: Option<&str>,
    write: &dyn Fn(&Path) -> Result<()>,
) -> Result<()> {
    let error = match fault {
        Some(fault) if path.is_file() => anyhow!("{fault}; {} is left as it was", path.display()),
        _ => match (write(path), fault) {
            (Ok(()), None) => return Ok(()),
            (Ok(()), Some(fault)) => {
                return Err(anyhow!("{fault}; the result is in {}", path.display()));
            }
            (Err(error), None) => error,
            (Err(error), Some(fault)) => error.context(fault.to_owned()),
        },
    };
    Err(match rescue(write) {
        Ok(spare) => anyhow!("{error:#}; the result is in {}", spare.display()),
        Err(second) => anyhow!("{error:#}; nor is there room for the result elsewhere: {second:#}"),
    })
}

fn rescue(write: &dyn Fn(&Path) -> Result<()>) -> Result<PathBuf> {
    let spare = tempfile::Builder::new()
        .prefix("tilewright-")
        .suffix(".npy")
        .tempfile()?;
    let spare = spare.into_temp_path();
    write(&spare)?;
    Ok(spare.keep()?)
}

#[test]
fn a_wrong_result_is_kept_and_replaces_nothing() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("D.npy");
    let save = |text| {
        let error = save_result(&path, Some("wrong"), &|path| write_file(path, text));
        let message = error.unwrap_err().to_string();
        assert!(message.starts_with("wrong; "), "{message}");
        PathBuf::from(message.split_once("the result is in ").unwrap().1)
    };
    assert_eq!(save("first"), path);
    let spare = save("second");
    assert_eq!(fs::read_to_string(&path)?, "first");
    assert_eq!(fs::read_to_string(&spare)?, "second");
    Ok(fs::remove_file(spare)?)
}
