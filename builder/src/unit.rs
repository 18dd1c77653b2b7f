//! A unit: a crate that defines the entries of some kernels, and is compiled and cached by itself.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use anyhow::Result;

use crate::cache::{self, unless_done};
use crate::ptx::{Device, Entry, KernelFiles, Module, Splitter};
use crate::rustc::Rustc;
use crate::{cargo, output};

const SOURCE: &str = "unit.rs";
/// The limits that a kernel crate can raise for itself hold where its kernels are instantiated.
const SOURCE_HEAD: &str = "\
#![no_std]
#![recursion_limit = \"1024\"]
#![allow(long_running_const_eval)]
extern crate kernels;
";

pub(crate) struct Unit {
    pub(crate) entries: Vec<Entry>,
    /// Where each entry's modules are once it is compiled.
    pub(crate) folder: PathBuf,
    rustc: Arc<Rustc>,
    kernel_files: Arc<[String]>,
}

impl Unit {
    /// Divides the kernels of one architecture into at most `most` units, below `folder`.
    ///
    /// Those that are likely to have changed come first, so that the rest are checked meanwhile.
    pub(crate) fn divide(
        mut entries: Vec<Entry>,
        most: usize,
        folder: &Path,
        rustc: Rustc,
        kernel_files: Vec<String>,
    ) -> Result<Vec<Self>> {
        // Kernels with like names have most in common.
        entries.sort_by(|a, b| (a.name(), &a.path).cmp(&(b.name(), &b.path)));
        if let Some([a, b]) = entries.array_windows().find(|[a, b]| a.name() == b.name()) {
            return Err(output::clash(a, b));
        }
        let (rustc, kernel_files) = (Arc::new(rustc), Arc::<[_]>::from(kernel_files));
        let size = entries.len().div_ceil(most).max(1);
        let mut units = Vec::from_iter(entries.chunks(size).map(|entries| {
            let names = Vec::from_iter(entries.iter().map(Entry::name));
            Self {
                folder: folder.join(cargo::fingerprint(names)),
                entries: entries.into(),
                rustc: rustc.clone(),
                kernel_files: kernel_files.clone(),
            }
        }));

        for old in fs::read_dir(folder)? {
            let old = old?.path();
            if old.is_dir() && units.iter().all(|unit| unit.folder != old) {
                fs::remove_dir_all(old)?;
            }
        }
        // A unit has changed if its source has, and is likely to if it was the last that did.
        units.sort_by_cached_key(|unit| {
            let is_same = cargo::read(&unit.folder.join(SOURCE)).ok() == Some(unit.source());
            (is_same, Reverse(cache::modified(&unit.module()).ok()))
        });
        Ok(units)
    }

    /// Brings each entry's modules up to date, skipping the steps whose inputs are unchanged.
    pub(crate) fn compile(&self) -> Result<()> {
        let Self { folder, rustc, .. } = self;
        fs::create_dir_all(folder)?;

        let source = self.source();
        cargo::write_if_changed(&folder.join(SOURCE), &source)?;
        let inputs = source + &rustc.libraries_version;
        unless_done(&folder.join("optimised.inputs"), inputs.as_bytes(), || {
            rustc.optimise(&folder.join(SOURCE))
        })?;

        let mut inputs = fs::read(folder.join("unit.bc"))?;
        inputs.extend(rustc.code_version.as_bytes());
        unless_done(&folder.join("linked.inputs"), &inputs, || {
            rustc.link(&folder.join("libunit.rlib"), folder).map(drop)
        })?;

        // The build script holds the builder, which does this step itself.
        let times = (
            cache::modified(&env::current_exe()?)?,
            cache::modified(&self.module())?,
        );
        let inputs = cargo::fingerprint((times, &self.entries, &self.kernel_files));
        unless_done(&folder.join("split.inputs"), inputs.as_bytes(), || {
            self.split()
        })
    }

    fn source(&self) -> String {
        let definitions = self.entries.iter().map(|entry| entry.definition() + "\n");
        SOURCE_HEAD.to_owned() + &String::from_iter(definitions)
    }

    fn module(&self) -> PathBuf {
        self.folder.join("linked.s")
    }

    fn split(&self) -> Result<()> {
        let files = KernelFiles::from_iter(self.kernel_files.iter().cloned());
        let module = Module::parse(&cargo::read(&self.module())?, files)?;
        let mut splitter = Splitter::new(&module);
        for entry in &self.entries {
            for device in Device::ALL {
                let file = self.folder.join(device.file_name(entry));
                cargo::write_if_changed(&file, &splitter.module_for(entry, device)?)?;
            }
        }
        Ok(())
    }
}
