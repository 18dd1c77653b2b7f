//! A workspace of one empty crate, through which cargo builds the kernel crate for the device.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tilewright_isa::Architecture;

use crate::Build;
use crate::cargo::{self, Cargo, TARGET};
use crate::halves;
use crate::inputs::Inputs;
use crate::rustc::{self, Rustc};
use crate::sources::KernelCrate;

/// Given as variables, which override a user's configuration files too.
const PROFILE: [(&str, &str); 10] = [
    ("OPT_LEVEL", "3"),
    ("LTO", "fat"),
    ("CODEGEN_UNITS", "1"),
    ("PANIC", "abort"),
    ("DEBUG", "line-directives-only"),
    ("SPLIT_DEBUGINFO", "off"),
    ("STRIP", "none"),
    ("DEBUG_ASSERTIONS", "false"),
    ("OVERFLOW_CHECKS", "false"),
    ("BUILD_OVERRIDE_DEBUG", "false"),
];

pub(crate) struct Shim<'a> {
    build: &'a Build,
    kernel_crate: &'a KernelCrate,
    cargo: &'a Cargo,
    sysroot: &'a Path,
    name: String,
    pub(crate) folder: PathBuf,
    /// The copy of `half` that the device build takes.
    halves: Option<PathBuf>,
    _lock: File,
}

impl<'a> Shim<'a> {
    pub(crate) fn write(
        build: &'a Build,
        kernel_crate: &'a KernelCrate,
        cargo: &'a Cargo,
        sysroot: &'a Path,
    ) -> Result<Self> {
        let package = kernel_crate.name.as_str();
        let path = kernel_crate.folder.display().to_string();
        let features = Vec::from_iter(build.features.iter().cloned());
        let default_features = build.default_features;
        let key = cargo::fingerprint((&path, &features, default_features, sysroot));
        let name = format!("ptx_{key}");
        let folder = cargo.work_dir.join(format!("{package}-{key}"));
        let lock = cargo::lock(&folder)?;

        let shim = name.as_str();
        let mut manifest = toml::toml! {
            [package]
            name = shim
            edition = "2024"

            [lib]
            path = "lib.rs"

            [dependencies.kernels]
            package = package
            path = path
            features = features
            default-features = default_features

            [workspace]
        };
        manifest.insert("patch".into(), kernel_crate.patches()?.into());
        cargo::write_if_changed(&folder.join("Cargo.toml"), &manifest.to_string())?;
        cargo::write_if_changed(&folder.join("lib.rs"), "#![no_std]\n")?;

        let mut shim = Self {
            build,
            kernel_crate,
            cargo,
            sysroot,
            name,
            folder,
            halves: None,
            _lock: lock,
        };
        shim.resolve()?;
        let mut plan = shim.build_command("build", &shim.folder, Architecture::Sm80);
        plan.args(["--offline", "--unit-graph", "-Zunstable-options"]);
        shim.halves = halves::adapt(&cargo::run(&mut plan)?, &cargo.work_dir)?;
        Ok(shim)
    }

    /// Locks the dependencies at the outer build's versions, with no network if they are here.
    fn resolve(&self) -> Result<()> {
        let lock_file = self.folder.join("Cargo.lock");
        if let Ok(outer) = cargo::read(&self.kernel_crate.lock_file()) {
            cargo::write_if_changed(&lock_file, &outer)?;
        }
        // Of the commands that prune a lock file, `tree` downloads the least.
        let tree = |options: &[&str]| {
            let mut command = self.command("tree", &self.folder);
            cargo::run(command.args(["--edges=no-dev", "--depth=0"]).args(options))
        };
        let mut resolved = tree(&["--offline"]);
        if resolved.is_err() && !self.cargo.offline {
            resolved = tree(&[]);
        } else if resolved.is_err() {
            // `cargo install` ignores a package's lock file, and so has downloaded other versions.
            let _ = fs::remove_file(&lock_file);
            resolved = tree(&["--offline"]);
        }
        let name = &self.kernel_crate.name;
        resolved
            .map(drop)
            .with_context(|| format!("cannot resolve the dependencies of `{name}`"))
    }

    /// Builds the kernel crate's library. Gives a compiler that can use it, and its sources.
    pub(crate) fn compile(&self, arch: Architecture) -> Result<(Rustc, Inputs)> {
        let (name, root) = (&self.kernel_crate.name, self.kernel_crate.root());
        let failure = format!(
            "`{name}` does not compile for {}, in {}",
            arch.name(),
            root.display()
        );
        let mut command = self.build_command("build", &self.folder, arch);
        command
            // rustc then names files from there, as the outer build does, and no two alike.
            .arg(format!("-Zroot-dir={}", root.display()))
            // Overrides a setting that would make the paths of the sources relative.
            .env("CARGO_BUILD_DEP_INFO_BASEDIR", &self.folder)
            .args(["--offline", "--message-format=json-render-diagnostics"]);
        command.args(self.halves.iter().map(|folder| {
            let path = toml::Value::from(folder.display().to_string());
            format!("--config=patch.crates-io.{}.path={path}", halves::CRATE)
        }));
        let messages = cargo::run(&mut command).with_context(|| failure.clone())?;
        let messages: Vec<Value> = messages.lines().flat_map(serde_json::from_str).collect();

        let release = self.target_dir().join(TARGET).join("release");
        let rule = cargo::read(&release.join(format!("lib{}.d", self.name)))?;
        let flags = rustc::flags(self.sysroot, arch);
        let rustc = Rustc::new(
            self.cargo,
            self.kernel_crate,
            flags,
            &release,
            &messages,
            failure,
        )?;
        Ok((rustc, Inputs::parse(&rule, &messages)))
    }

    /// Runs in the kernel crate's own workspace, because clippy checks only a workspace's members.
    pub(crate) fn clippy(&self, arch: Architecture) -> Result<()> {
        let mut command = self.build_command("clippy", &self.kernel_crate.folder, arch);
        command.args(
            self.build
                .features
                .iter()
                .map(|name| format!("--features={name}")),
        );
        if !self.build.default_features {
            command.arg("--no-default-features");
        }
        let name = &self.kernel_crate.name;
        cargo::run(command.args(["--", "-Dwarnings"]))
            .map(drop)
            .with_context(|| format!("clippy refuses `{name}` for {}", arch.name()))
    }

    /// Architectures share it, and so their macros and build scripts. Each root has its own:
    /// workspaces would otherwise rebuild the crates that they have in common, turn by turn.
    fn target_dir(&self) -> PathBuf {
        let root = cargo::fingerprint(self.kernel_crate.root());
        self.cargo.work_dir.join(format!("libraries-{root}"))
    }

    fn command(&self, subcommand: &str, package: &Path) -> Command {
        let mut command = self.cargo.command();
        command.args([subcommand, "--quiet", "--target", TARGET, "--manifest-path"]);
        command.arg(package.join("Cargo.toml"));
        command.env("CARGO_TARGET_DIR", self.target_dir());
        command.env("CARGO_BUILD_BUILD_DIR", self.target_dir());
        command.env("CARGO_ENCODED_RUSTFLAGS", "");
        command
    }

    fn build_command(&self, subcommand: &str, package: &Path, arch: Architecture) -> Command {
        let mut flags = rustc::flags(self.sysroot, arch);
        flags.push(rustc::EMIT_CODE.into());
        let mut command = self.command(subcommand, package);
        command.arg("--release");
        command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        command.envs(PROFILE.map(|(key, value)| (format!("CARGO_PROFILE_RELEASE_{key}"), value)));
        command
    }
}
