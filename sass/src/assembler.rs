//! What NVIDIA's `ptxas` and `nvdisasm` make of a kernel.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::log::{Figures, warnings};
use crate::ptx::{Outline, capability};
use crate::{Code, Threads};

/// Before Volta, instructions have another encoding.
const OLDEST_READABLE: u32 = 70;
/// The lines of a tool's complaints that an error keeps.
const MOST_LINES: usize = 20;

/// A kernel's machine code, and what `ptxas` says of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Assembled {
    /// Its entry's name.
    pub name: String,
    /// What it was assembled for, such as `sm_90a`.
    pub arch: String,
    /// Its launch bounds.
    pub threads: Threads,
    /// The shared memory that its own variables take.
    pub static_shared_bytes: usize,
    /// Whether its module declares shared memory whose size only a launch gives.
    pub has_dynamic_shared: bool,
    /// For each thread, at entry. `setmaxnreg` then moves them between warpgroups.
    pub registers: usize,
    /// The stack frame of each thread.
    pub stack_bytes: usize,
    /// Spill stores and loads together.
    pub spill_bytes: usize,
    /// Its warnings, and its remarks on performance, such as that it serialised `wgmma`.
    pub warnings: Vec<String>,
    /// The wall time that `ptxas` took over the whole module.
    pub ptxas_time: Duration,
    /// The instructions.
    pub code: Code,
}

/// Why a kernel could not be assembled and read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tool could not be started.
    #[error(
        "cannot run {tool}, which must be on the PATH. It needs no GPU, and comes with the CUDA \
         toolkit, or with `conda install -c conda-forge cuda-nvcc-tools cuda-nvdisasm`"
    )]
    Missing {
        /// `ptxas` or `nvdisasm`.
        tool: &'static str,
        /// The system's reason.
        source: io::Error,
    },
    /// A tool refused its input.
    #[error("{tool} failed:\n{output}")]
    Failed {
        /// `ptxas` or `nvdisasm`.
        tool: &'static str,
        /// The start of what it printed.
        output: String,
    },
    /// The text does not start as a module must.
    #[error("this is not PTX, which starts with `.version` and `.target`")]
    NotPtx,
    /// The module has only functions or variables.
    #[error("this PTX has no kernel: nothing in it is an `.entry`")]
    NoKernel,
    /// [`assemble`] was given a module with these kernels.
    #[error("one kernel was expected, but the module has several: {}", .0.join(", "))]
    SeveralKernels(Vec<String>),
    /// The architecture is misspelt, virtual, or too old.
    #[error("`{0}` is not an architecture from sm_70 on, such as sm_80 or sm_90a")]
    Arch(String),
    /// `ptxas` does not know the module's `.version`, or the architecture.
    #[error(
        "the ptxas on the PATH is of the wrong CUDA release for this PTX or architecture:\n{0}"
    )]
    Release(String),
    /// A tool's output lacks something.
    #[error("the CUDA tools do not state the {wanted}:\n{output}")]
    Unstated {
        /// What was looked for.
        wanted: &'static str,
        /// Where it was looked for.
        output: String,
    },
    /// The tools' input could not be written.
    #[error("cannot write the PTX to a temporary folder")]
    Scratch(#[from] io::Error),
}

/// The release of `ptxas`, such as `13.0.88`.
///
/// # Errors
/// If `ptxas` or `nvdisasm` is not on the `PATH`.
pub fn ptxas_version() -> Result<String, Error> {
    let here = Path::new(".");
    let output = run("ptxas", &["--version"], here)?;
    run("nvdisasm", &["--version"], here)?;
    let release = output.lines().find_map(|line| line.split_once(", V"));
    let release = release.map(|(_, release)| release.to_owned());
    release.ok_or_else(|| unstated("release", &output))
}

/// Assembles a PTX module of one kernel for an architecture such as `sm_90a`.
///
/// # Errors
/// As [`assemble_module`], and if the module has several kernels.
pub fn assemble(ptx: &str, arch: &str) -> Result<Assembled, Error> {
    match <[_; 1]>::try_from(assemble_module(ptx, Some(arch))?) {
        Ok([kernel]) => Ok(kernel),
        Err(all) => Err(Error::SeveralKernels(
            all.into_iter().map(|kernel| kernel.name).collect(),
        )),
    }
}

/// Assembles every kernel of a PTX module, and gives them in the order of the text.
///
/// With no `arch` it takes the module's `.target`, or sm_75 if that is older.
///
/// # Errors
/// If `ptxas` or `nvdisasm` is not on the `PATH`, or the module is refused or has no kernel.
pub fn assemble_module(ptx: &str, arch: Option<&str>) -> Result<Vec<Assembled>, Error> {
    // Editors add a byte order mark, and NVRTC counts the end of its C string.
    let ptx = ptx.trim_start_matches('\u{feff}').trim_end_matches('\0');
    let outline = Outline::of(ptx)?;
    let arch = arch.map_or_else(|| outline.default_arch(), str::to_owned);
    if capability(&arch).is_none_or(|capability| capability < OLDEST_READABLE) {
        return Err(Error::Arch(arch));
    }
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    fs::write(folder.join("kernel.ptx"), ptx)?;
    let start = Instant::now();
    let arguments = ["-v", "-arch", &arch, "-o", "kernel.cubin", "kernel.ptx"];
    let log = run("ptxas", &arguments, folder)?;
    let ptxas_time = start.elapsed();
    let listing = disassemble(folder)?;
    let mut sections: HashMap<_, _> = (listing.split(".section\t.text.").skip(1))
        .filter_map(|section| section.split_once(','))
        .collect();

    let mut kernels = Vec::new();
    for &name in &outline.entries {
        // A kernel may be declared before it is defined, or be defined elsewhere.
        let Some(section) = sections.remove(name) else {
            continue;
        };
        let figures = Figures::of(&log, name).ok_or_else(|| unstated("kernel's figures", &log))?;
        let stated = |wanted, figure: Option<usize>| figure.ok_or_else(|| unstated(wanted, &log));
        kernels.push(Assembled {
            name: name.to_owned(),
            arch: arch.clone(),
            threads: outline.threads.get(name).copied().unwrap_or_default(),
            static_shared_bytes: figures.total(" bytes smem").unwrap_or(0),
            has_dynamic_shared: outline.has_dynamic_shared,
            registers: stated("registers", figures.registers())?,
            stack_bytes: stated("stack frame", figures.total(" bytes stack frame"))?,
            spill_bytes: stated("spills", figures.total(" bytes spill "))?,
            warnings: warnings(&log, name, &outline.entries),
            ptxas_time,
            code: Code::parse(section),
        });
    }
    let is_read = |kernel: &Assembled| !kernel.code.instructions().is_empty();
    if kernels.is_empty() || !kernels.iter().all(is_read) {
        return Err(unstated("instructions", &listing));
    }
    Ok(kernels)
}

/// The analysis of data flow takes a quarter of the time, and only names indirect branches' targets.
fn disassemble(folder: &Path) -> Result<String, Error> {
    let arguments = ["--no-dataflow", "-c", "-hex", "kernel.cubin"];
    match run("nvdisasm", &arguments, folder)? {
        quick if quick.contains(" BRX") => run("nvdisasm", &arguments[1..], folder),
        quick => Ok(quick),
    }
}

fn unstated(wanted: &'static str, output: &str) -> Error {
    let output = start_of(output);
    Error::Unstated { wanted, output }
}

/// The first lines, without the name of the temporary file.
fn start_of(output: &str) -> String {
    let lines = Vec::from_iter(output.lines().take(MOST_LINES));
    lines.join("\n").replace(" kernel.ptx, ", ", ")
}

/// All that a tool prints.
fn run(tool: &'static str, arguments: &[&str], folder: &Path) -> Result<String, Error> {
    let mut command = Command::new(tool);
    let ended = command.args(arguments).current_dir(folder).output();
    let ended = ended.map_err(|source| Error::Missing { tool, source })?;
    let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    if ended.status.success() {
        return Ok(output);
    }
    let output = start_of(&output);
    let unknown = ["Unsupported .version", "not defined for option 'gpu-name'"];
    Err(match unknown.iter().any(|words| output.contains(words)) {
        true => Error::Release(output),
        false => Error::Failed { tool, output },
    })
}
