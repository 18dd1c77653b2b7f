//! What a build script asks for, and the steps that it takes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, iter, process};

use anyhow::Result;
use tilewright_isa::Architecture;

use crate::cargo::{self, Cargo, script_variable};
use crate::shim::Shim;
use crate::sources::{KernelCrate, Location};
use crate::unit::Unit;
use crate::{output, parallel, sysroot};

/// The compilation of one kernel crate.
#[derive(Clone, Debug)]
#[must_use = "nothing is built until `compile` is called"]
pub struct Build {
    location: Location,
    archs: Vec<String>,
    pub(crate) features: BTreeSet<String>,
    pub(crate) default_features: bool,
}

impl Build {
    /// Builds the kernel crate in a folder, which is relative to the build script's package.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self::at(Location::Folder(folder.into()))
    }

    /// Builds the dependency with this package name, wherever cargo has put it.
    ///
    /// A package that is published needs this form, since its archive holds no other package. The
    /// kernel crate's own build script must call [`export_sources`](crate::export_sources).
    pub fn dependency(package: impl Into<String>) -> Self {
        Self::at(Location::Dependency(package.into()))
    }

    fn at(location: Location) -> Self {
        Self {
            location,
            archs: Vec::new(),
            features: BTreeSet::new(),
            default_features: true,
        }
    }

    /// Builds the kernels of this architecture, `"sm_80"` or `"sm_90a"`. It can be repeated.
    ///
    /// If it is never called, every kernel is built.
    pub fn arch(mut self, name: impl Into<String>) -> Self {
        self.archs.push(name.into());
        self
    }

    /// Turns on features of the kernel crate.
    pub fn features(mut self, features: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.features.extend(features.into_iter().map(Into::into));
        self
    }

    /// Turns off the kernel crate's default features.
    pub fn no_default_features(mut self) -> Self {
        self.default_features = false;
        self
    }

    /// Compiles the kernels, and adds them to what `include_ptx!()` gives.
    ///
    /// On failure it prints the cause, such as rustc's errors, and ends the build script.
    pub fn compile(self) {
        if let Err(error) = self.try_compile() {
            eprintln!("error: {error:#}");
            process::exit(1);
        }
    }

    fn try_compile(&self) -> Result<()> {
        let out_dir = script_variable("OUT_DIR")?;
        let named = self
            .archs
            .iter()
            .map(|name| name.parse().map_err(anyhow::Error::msg));
        let mut pending = named.collect::<Result<BTreeSet<Architecture>>>()?;
        let cargo = Cargo::new(&out_dir)?;
        let kernel_crate = KernelCrate::find(&self.location, &cargo, &out_dir)?;
        let sysroot = sysroot::prepare(&cargo)?;
        let shim = Shim::write(self, &kernel_crate, &cargo, &sysroot)?;

        // The crate lists all its kernels for any architecture, so the first tells which others are
        // needed. The best to start with is one that the last build needed.
        let last_needed = shim.folder.join("architecture");
        if pending.is_empty() {
            let remembered = cargo::read(&last_needed)
                .ok()
                .and_then(|name| name.parse().ok());
            pending.insert(remembered.unwrap_or(Architecture::Sm80));
        }
        let mut inputs = kernel_crate.manifests();
        let mut done = BTreeSet::new();
        let mut units_of_next_arch = || -> Result<Option<Vec<Unit>>> {
            let Some(arch) = pending.pop_last() else {
                return Ok(None);
            };
            done.insert(arch);
            let (mut rustc, sources) = shim.compile(arch)?;
            rustc.is_incremental = !self.is_built_once();
            if env::var_os("TILEWRIGHT_CLIPPY").is_some() {
                shim.clippy(arch)?;
            }
            let folder = shim.folder.join(arch.name());
            let mut entries = rustc.list_entries(&folder)?;
            if self.archs.is_empty() {
                let needed = BTreeSet::from_iter(entries.iter().map(|entry| entry.arch));
                cargo::write_if_changed(&last_needed, needed.last().unwrap_or(&arch).name())?;
                pending.extend(needed.difference(&done));
            }
            entries.retain(|entry| entry.arch == arch);
            let kernel_files = sources.kernel_files(kernel_crate.root());
            inputs.extend(sources.into_files(&cargo.work_dir));
            Unit::divide(entries, self.most_units(), &folder, rustc, kernel_files).map(Some)
        };
        let batches = iter::from_fn(|| units_of_next_arch().transpose());
        let units = parallel::for_each(batches, Unit::compile)?;
        output::write(&out_dir, &units)?;

        // Printed last, because cargo shows a failed script's output above its errors.
        println!("cargo::rerun-if-env-changed=TILEWRIGHT_CLIPPY");
        for input in inputs {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        Ok(())
    }

    /// A dependency is seldom edited in a release build, or where cargo's own cache is turned off.
    fn is_built_once(&self) -> bool {
        let is = |variable, value| env::var_os(variable).is_some_and(|found| found == value);
        matches!(self.location, Location::Dependency(_))
            && (is("PROFILE", "release") || is("CARGO_INCREMENTAL", "0"))
    }

    /// The most units for an architecture. The kernels of a unit share the work on the parts that
    /// they have in common, so few units make a first build fast, and many a build after an edit.
    fn most_units(&self) -> usize {
        match self.location {
            Location::Folder(_) => 32,
            Location::Dependency(_) => 8,
        }
    }
}
