//! Runs rustc on crates that the builder writes, over the libraries that cargo has built.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Error, Result, anyhow};
use serde_json::Value;
use tilewright_isa::Architecture;

use crate::cargo::{self, Cargo, TARGET};
use crate::ptx::{self, Entry};
use crate::sources::KernelCrate;
use crate::{cache, sysroot};

/// Makes rustc write, beside each library, the code that is compiled into it.
pub(crate) const EMIT_CODE: &str = "--emit=llvm-ir";

/// docs/toolchain.md gives the reason for each.
const OPTIMISER_FLAGS: [&str; 9] = [
    "-Zfewer-names",
    "-Zhint-mostly-unused",
    "-Cllvm-args=-sink-common-insts=false",
    "-Cllvm-args=-inline-threshold=100000",
    "-Cllvm-args=-inline-cold-callsite-threshold=100000",
    "-Cllvm-args=-locally-hot-callsite-threshold=100000",
    "-Cllvm-args=-unroll-threshold=4000",
    "-Cllvm-args=-force-attribute=convergent",
    "-Cllvm-args=-debug-counter=slsr-counter=2147483647",
];

/// What cargo gives the libraries for the shim's profile.
const PROFILE_FLAGS: [&str; 5] = [
    "--edition=2024",
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cpanic=abort",
    "-Cdebuginfo=line-directives-only",
];

/// The flags of every crate that is compiled for an architecture.
pub(crate) fn flags(sysroot: &Path, arch: Architecture) -> Vec<String> {
    let particular = [
        format!("--sysroot={}", sysroot.display()),
        format!("-Ctarget-cpu={}", arch.name()),
        format!("--cfg=tilewright_arch=\"{}\"", arch.name()),
    ];
    let common = sysroot::RUSTFLAGS.into_iter().chain(OPTIMISER_FLAGS);
    particular
        .into_iter()
        .chain(common.map(String::from))
        .collect()
}

/// The compiler for one architecture, with the kernel crate's library at hand.
pub(crate) struct Rustc {
    cargo: Cargo,
    root: PathBuf,
    flags: Vec<String>,
    kernel_library: PathBuf,
    device_library: Option<PathBuf>,
    /// Differs whenever cargo has rebuilt a library.
    pub(crate) libraries_version: String,
    /// Differs when the libraries' own code does: statics, and functions that are never inlined.
    pub(crate) code_version: String,
    /// Keeping rustc's cache slows a first build by a tenth, and speeds those after an edit.
    pub(crate) is_incremental: bool,
    /// Heads each error.
    failure: String,
}

impl Rustc {
    /// Finds the libraries in cargo's `messages`. Those for the device are below `release`.
    pub(crate) fn new(
        cargo: &Cargo,
        kernel_crate: &KernelCrate,
        mut flags: Vec<String>,
        release: &Path,
        messages: &[Value],
        failure: String,
    ) -> Result<Self> {
        let manifest = kernel_crate.folder.join("Cargo.toml");
        let (mut kernel_library, mut device_library) = (None, None);
        let (mut folders, mut times, mut code) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for message in messages {
            let files = message["filenames"].as_array().into_iter().flatten();
            for file in files.filter_map(Value::as_str).map(Path::new) {
                let Some(folder) = file.parent().filter(|folder| folder.ends_with("deps")) else {
                    continue;
                };
                folders.insert(folder);
                if !file.starts_with(release) || file.extension() != Some("rlib".as_ref()) {
                    continue;
                }
                times.insert((file, cache::modified(file)?));
                code.insert(code_version(file)?);
                if message["manifest_path"].as_str().map(Path::new) == Some(&manifest) {
                    kernel_library = Some(file.to_owned());
                } else if message["target"]["name"] == "tilewright_device" {
                    device_library = Some(file.to_owned());
                }
            }
        }
        flags.extend(PROFILE_FLAGS.map(String::from));
        flags.extend(
            folders
                .iter()
                .map(|folder| format!("-Ldependency={}", folder.display())),
        );
        let name = &kernel_crate.name;
        Ok(Self {
            cargo: cargo.clone(),
            root: kernel_crate.root().into(),
            kernel_library: kernel_library.with_context(|| format!("`{name}` has no library"))?,
            device_library,
            libraries_version: cargo::fingerprint((&flags, times)),
            code_version: cargo::fingerprint((&flags, code)),
            flags,
            is_incremental: true,
            failure,
        })
    }

    /// The kernels of the kernel crate and of the crates that it uses, for all architectures.
    pub(crate) fn list_entries(&self, folder: &Path) -> Result<Vec<Entry>> {
        fs::create_dir_all(folder)?;
        ptx::entries(&cargo::read(&self.link(&self.kernel_library, folder)?)?)
    }

    /// Compiles a crate that uses `kernels` and `tilewright_device`, to `libunit.rlib` and
    /// `unit.bc` beside its source. If incremental, rustc keeps the last bitcode if nothing in it has
    /// changed. The code is the same either way.
    pub(crate) fn optimise(&self, source: &Path) -> Result<()> {
        let mut command = self.command(source, "unit", "rlib");
        command.args(["--emit=link,llvm-bc", "-Clinker-plugin-lto"]);
        if self.is_incremental {
            command.arg(with_path(
                "-Cincremental=",
                &source.with_file_name("incremental"),
            ));
        }
        command.arg(with_path("--extern=kernels=", &self.kernel_library));
        command.args(
            (self.device_library.iter())
                .map(|library| with_path("--extern=tilewright_device=", library)),
        );
        self.run(&mut command)
    }

    /// Links a library with all that it needs into `linked.s` in `folder`, a module of PTX.
    pub(crate) fn link(&self, library: &Path, folder: &Path) -> Result<PathBuf> {
        let source = folder.join("linked.rs");
        cargo::write_if_changed(&source, "#![no_std]\nextern crate library;\n")?;
        let mut command = self.command(&source, "linked", "staticlib");
        // rustc takes in the other crates only if it is asked for the archive too.
        command.args(["--emit=asm,link", "-Clto=fat", "-Zverbose-asm"]);
        self.run(command.arg(with_path("--extern=library=", library)))?;
        Ok(source.with_extension("s"))
    }

    fn command(&self, source: &Path, name: &str, kind: &str) -> Command {
        let mut command = self.cargo.isolated(&self.cargo.rustc);
        // rustc names files from its working folder, so it must be the one that cargo used.
        command
            .current_dir(&self.root)
            .arg(source)
            .args(&self.flags);
        command.args([
            "--target",
            TARGET,
            "--crate-name",
            name,
            "--crate-type",
            kind,
        ]);
        command.arg("--out-dir").args(source.parent());
        command
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        let outcome = cargo::run(command).map(drop).map_err(explain_llvm_failure);
        outcome.with_context(|| self.failure.clone())
    }
}

fn with_path(flag: &str, path: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), path.as_os_str()])
}

/// A fingerprint of the code that is compiled into a library.
fn code_version(library: &Path) -> Result<String> {
    let name = library.file_stem().unwrap_or_default().to_string_lossy();
    let name = name.strip_prefix("lib").unwrap_or(&name);
    let code = cargo::read(&library.with_file_name(format!("{name}.ll")))?;
    Ok(cargo::fingerprint(Vec::from_iter(
        code.lines().filter_map(part_that_counts),
    )))
}

/// Drops from a line of LLVM's IR what changes with edits elsewhere, and reaches no kernel: the
/// list of kernels, and the checksums of source files.
fn part_that_counts(line: &str) -> Option<&str> {
    let assembly = line.strip_prefix("module asm \"");
    if line.is_empty() || assembly.is_some_and(|text| text.starts_with(ptx::LISTING)) {
        return None;
    }
    let checksum = line
        .starts_with('!')
        .then(|| line.rfind(", checksumkind: "))
        .flatten();
    Some(&line[..checksum.unwrap_or(line.len())])
}

/// LLVM names no source when it needs a helper function that the target has none of.
fn explain_llvm_failure(error: Error) -> Error {
    match error
        .to_string()
        .contains("LLVM ERROR: unsupported library call")
    {
        true => anyhow!(
            "LLVM has no code for an operation on this target; converting between a 128-bit \
             integer and a float is one such"
        ),
        false => error,
    }
}
