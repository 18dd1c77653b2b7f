//! The files that a build read, from what cargo reports of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// The crates whose lines say what an instruction is, and not where in a kernel it stands.
const LIBRARIES: [&str; 3] = [
    "tilewright_device",
    "tilewright_layout",
    crate::halves::CRATE,
];

/// Those of path dependencies only: the others cannot change.
pub(crate) struct Inputs {
    sources: BTreeSet<PathBuf>,
    /// The name and the manifest of each crate.
    crates: Vec<(String, PathBuf)>,
}

impl Inputs {
    /// Reads cargo's Makefile rule for the build, and its messages.
    pub(crate) fn parse(rule: &str, messages: &[Value]) -> Self {
        let (_, files) = rule.trim_end().split_once(": ").unwrap_or_default();
        let files = files.replace("\\ ", "\0");
        let files = files.split(' ').map(|file| file.replace('\0', " ").into());
        Self {
            sources: files.collect(),
            crates: messages.iter().filter_map(local_crate).collect(),
        }
    }

    /// The sources of the kernels and their parts, as rustc names them when it runs in `root`.
    pub(crate) fn kernel_files(&self, root: &Path) -> Vec<String> {
        let libraries: Vec<_> = (self.crates.iter())
            .filter(|(name, _)| LIBRARIES.contains(&name.as_str()))
            .map(|(_, manifest)| manifest.with_file_name("src"))
            .collect();
        (self.sources.iter())
            .filter(|file| !libraries.iter().any(|library| file.starts_with(library)))
            .filter(|file| file.is_absolute())
            .map(|file| file.strip_prefix(root).unwrap_or(file))
            .map(|file| file.display().to_string())
            .collect()
    }

    /// The sources and manifests, but for those that the builder wrote in `work_dir`.
    pub(crate) fn into_files(self, work_dir: &Path) -> impl Iterator<Item = PathBuf> {
        let manifests = self.crates.into_iter().map(|(_, manifest)| manifest);
        let files = self.sources.into_iter().chain(manifests);
        files.filter(move |file| file.is_absolute() && !file.starts_with(work_dir))
    }
}

fn local_crate(message: &Value) -> Option<(String, PathBuf)> {
    let is_local = message["package_id"].as_str()?.starts_with("path+");
    let manifest = message["manifest_path"].as_str().filter(|_| is_local)?;
    Some((message["target"]["name"].as_str()?.into(), manifest.into()))
}
