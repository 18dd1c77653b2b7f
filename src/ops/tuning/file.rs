//! The file that keeps what searches have found.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;
/// A file of a million shapes is smaller.
const MOST_FILE_BYTES: u64 = 256 << 20;

/// A file has a section for each card and build, so machines can share one.
#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    sections: Vec<Section>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Section {
    pub(super) card: String,
    pub(super) build: String,
    /// By the problem's description.
    pub(super) fastest: BTreeMap<String, Found>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Found {
    pub(super) recipe: String,
    pub(super) microseconds: f64,
}

impl Section {
    pub(super) fn key(&self) -> (&str, &str) {
        (&self.card, &self.build)
    }
}

/// Gives the new name of a damaged file.
pub(super) fn add(own: &Section, path: &Path) -> io::Result<Option<PathBuf>> {
    if path.exists() {
        check_is_file(path)?;
    }
    let lock = fs::File::create(path.with_added_extension("lock"))?;
    lock.lock()?;
    let mut renamed = None;
    let mut sections = match read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            let mut names =
                (1..).map(|number| path.with_added_extension(format!("unread{number}")));
            let free = names.find(|name| !name.exists());
            fs::rename(path, renamed.insert(free.expect("the numbers have no end")))?;
            Vec::new()
        }
        other => other?,
    };
    match sections
        .iter_mut()
        .find(|section| section.key() == own.key())
    {
        Some(section) => section.fastest.extend(own.fastest.clone()),
        None => sections.push(own.clone()),
    }
    let file = File {
        version: VERSION,
        sections,
    };
    let mut text = atomic_write_file::AtomicWriteFile::open(path)?;
    writeln!(text, "{}", serde_json::to_string_pretty(&file)?)?;
    text.commit().map(|()| renamed)
}

pub(super) fn read(path: &Path) -> io::Result<Vec<Section>> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }

    let unreadable = |reason: String| io::Error::new(ErrorKind::InvalidData, reason);
    let damaged = |error| unreadable(format!("it is damaged: {error}"));
    if check_is_file(path)?.len() > MOST_FILE_BYTES {
        return Err(unreadable(format!(
            "it is larger than {MOST_FILE_BYTES} bytes"
        )));
    }
    let text = fs::read_to_string(path)?;
    // Editors on Windows start a file with a byte-order mark.
    let text = text.trim_start_matches('\u{feff}');
    let Header { version } = serde_json::from_str(text).map_err(damaged)?;
    if version != VERSION {
        return Err(io::Error::other(format!(
            "it has format version {version}, and this build reads {VERSION}"
        )));
    }
    Ok(serde_json::from_str::<File>(text)
        .map_err(damaged)?
        .sections)
}

fn check_is_file(path: &Path) -> io::Result<fs::Metadata> {
    let metadata = path.metadata()?;
    match metadata.is_file() {
        true => Ok(metadata),
        false => Err(io::Error::other("it is not a regular file")),
    }
}
