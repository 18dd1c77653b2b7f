//! Runs cargo from a build script, cut off from the settings of the build around it.

use std::env;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

pub(crate) const TARGET: &str = "nvptx64-nvidia-cuda";

/// Cargo's variables that say where packages come from, or share out jobs. The others are dropped.
const INHERITED: [&str; 6] = [
    "CARGO_HOME",
    "CARGO_HTTP_",
    "CARGO_MAKEFLAGS",
    "CARGO_NET_",
    "CARGO_REGISTR",
    "CARGO_TERM_COLOR",
];

#[derive(Clone)]
pub(crate) struct Cargo {
    program: PathBuf,
    pub(crate) rustc: PathBuf,
    /// The build script's package, where cargo starts looking for its configuration.
    pub(crate) package_dir: PathBuf,
    /// The builder's folder in the outer target folder, which all profiles share.
    pub(crate) work_dir: PathBuf,
    pub(crate) offline: bool,
}

impl Cargo {
    pub(crate) fn new(out_dir: &Path) -> Result<Self> {
        // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. If it is not, nothing outside it is touched.
        let build = out_dir
            .ancestors()
            .nth(2)
            .filter(|dir| dir.ends_with("build"));
        let target_dir = build.and_then(|build| build.ancestors().nth(2));
        Ok(Self {
            program: script_variable("CARGO")?,
            rustc: script_variable("RUSTC")?,
            package_dir: script_variable("CARGO_MANIFEST_DIR")?,
            work_dir: target_dir.unwrap_or(out_dir).join("tilewright"),
            offline: outer_cargo_is_offline(),
        })
    }

    pub(crate) fn command(&self) -> Command {
        self.isolated(&self.program)
    }

    /// A command for cargo or rustc, without the outer build's variables.
    pub(crate) fn isolated(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let name = name.to_string_lossy();
            let inherited = INHERITED.iter().any(|prefix| name.starts_with(prefix));
            if ["CARGO_", "CLIPPY_", "DEP_"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
                && !inherited
            {
                command.env_remove(&*name);
            }
        }
        command
            .current_dir(&self.package_dir)
            .env_remove("OUT_DIR")
            .env_remove("RUSTFLAGS")
            // An empty value also overrides a wrapper in a configuration file.
            .env("RUSTC_WRAPPER", "")
            .env("RUSTC_WORKSPACE_WRAPPER", "")
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_INCREMENTAL", "0");
        if self.offline {
            command.env("CARGO_NET_OFFLINE", "true");
        }
        command
    }
}

/// A path that cargo gives to build scripts.
pub(crate) fn script_variable(name: &str) -> Result<PathBuf> {
    let value = env::var_os(name).map(PathBuf::from);
    value.with_context(|| format!("{name} is not set: the builder runs in a build script"))
}

/// Cargo does not tell build scripts of `--offline`, but Linux shows a process's arguments.
fn outer_cargo_is_offline() -> bool {
    #[cfg(target_os = "linux")]
    if let Ok(line) = fs::read(format!(
        "/proc/{}/cmdline",
        std::os::unix::process::parent_id()
    )) {
        let arguments = line.split(|&byte| byte == 0);
        let mut own = arguments.take_while(|&argument| argument != b"--");
        if own.any(|argument| argument == b"--offline" || argument == b"--frozen") {
            return true;
        }
    }
    env::var("CARGO_NET_OFFLINE").is_ok_and(|value| value == "true")
}

/// Runs a program to its end, and gives its standard output. An error holds its own words.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        bail!("\n\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Creates a folder, and keeps other builds out of it until the file is dropped.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    let locked = fs::create_dir_all(folder).and_then(|()| {
        let file = File::create(folder.join(".lock"))?;
        file.lock().map(|()| file)
    });
    locked.with_context(|| format!("cannot write to {}", folder.display()))
}

/// Leaves an unchanged file's time alone, so that cargo rebuilds nothing for it.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// A part of a folder's name that differs when `value` does.
pub(crate) fn fingerprint(value: impl Hash) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(value);
    format!("{hash:016x}")
}
