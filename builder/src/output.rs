//! The files that `include_ptx!()` reads.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Error, Result, anyhow};

use crate::cargo::{read, write_if_changed};
use crate::ptx::{Device, Entry};
use crate::unit::Unit;

/// The entries by name, from every kernel crate that this build script has compiled.
static WRITTEN: Mutex<BTreeMap<String, Entry>> = Mutex::new(BTreeMap::new());

pub(crate) fn write(out_dir: &Path, units: &[Unit]) -> Result<()> {
    let mut written = WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = out_dir.join("tilewright-ptx");
    if written.is_empty() {
        // Kernels that are gone leave no files.
        let _ = fs::remove_dir_all(&folder);
    }
    fs::create_dir_all(&folder)?;

    for unit in units {
        for entry in &unit.entries {
            let other = written.insert(entry.name().into(), entry.clone());
            // Two kernel crates may both depend on the crate that has it.
            if let Some(other) = other.filter(|other| other.path != entry.path) {
                return Err(clash(&other, entry));
            }
            for name in Device::ALL.map(|device| device.file_name(entry)) {
                write_if_changed(&folder.join(&name), &read(&unit.folder.join(&name))?)?;
            }
        }
    }

    let mut table = String::from("[\n");
    for (name, entry @ Entry { arch, .. }) in &*written {
        let files = Device::ALL
            .map(|device| format!("include_str!({:?})", device.file_name(entry)))
            .join(", ");
        writeln!(table, r#"    Ptx::new("{name}", Arch::{arch:?}, {files}),"#)?;
    }
    write_if_changed(&folder.join("kernels.rs"), &(table + "]\n"))
}

/// The error for two kernels of one name.
pub(crate) fn clash(first: &Entry, second: &Entry) -> Error {
    anyhow!(
        "the kernels `{}` and `{}` would both be the entry `{}`: rename one",
        first.path,
        second.path,
        first.name()
    )
}
