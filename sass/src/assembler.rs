//! What NVIDIA's `ptxas` and `nvdisasm` make of a kernel.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::Code;

/// A kernel's machine code, and what `ptxas` says of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Assembled {
    /// For each thread, at entry. `setmaxnreg` then moves them between warpgroups.
    pub registers: usize,
    /// The stack frame of each thread.
    pub stack_bytes: usize,
    /// Spill stores and loads together.
    pub spill_bytes: usize,
    /// Its warnings, and its remarks on performance, such as that it serialised `wgmma`.
    pub warnings: Vec<String>,
    /// The wall time that `ptxas` took.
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
         toolkit or conda-forge's cuda-nvcc-tools and cuda-nvdisasm"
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
        /// All that it printed.
        output: String,
    },
    /// A tool's output lacks something, as it does for a module with no kernel.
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
/// If `ptxas` or `nvdisasm` is not on the `PATH`, or the module is refused or has no kernel.
pub fn assemble(ptx: &str, arch: &str) -> Result<Assembled, Error> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    fs::write(folder.join("kernel.ptx"), ptx)?;
    let start = Instant::now();
    let arguments = ["-v", "-arch", arch, "-o", "kernel.cubin", "kernel.ptx"];
    let log = run("ptxas", &arguments, folder)?;
    let ptxas_time = start.elapsed();

    // A function that was not inlined has figures of its own.
    let total = |wanted: &'static str, unit: &str| {
        let before = log.match_indices(unit).map(|(place, _)| &log[..place]);
        let numbers = before.filter_map(|text| text.rsplit(' ').next()?.parse().ok());
        (numbers.reduce(|sum: usize, number| sum + number)).ok_or_else(|| unstated(wanted, &log))
    };
    let registers = total("registers", " registers,")?;
    let listing = run("nvdisasm", &["-c", "-hex", "kernel.cubin"], folder)?;
    let code = Code::parse(&listing);
    if code.instructions().is_empty() {
        return Err(unstated("instructions", &listing));
    }
    Ok(Assembled {
        registers,
        stack_bytes: total("stack frame", " bytes stack frame")?,
        spill_bytes: total("spills", " bytes spill ")?,
        // Its remarks on performance are mere information, but for their numbers.
        warnings: (log.lines())
            .filter(|line| line.contains("warning") || line.contains("(C7"))
            .map(|line| line.split_once(": ").map_or(line, |(_, text)| text).into())
            .collect(),
        ptxas_time,
        code,
    })
}

fn unstated(wanted: &'static str, output: &str) -> Error {
    let output = output.to_owned();
    Error::Unstated { wanted, output }
}

/// All that a tool prints.
fn run(tool: &'static str, arguments: &[&str], folder: &Path) -> Result<String, Error> {
    let mut command = Command::new(tool);
    let ended = command.args(arguments).current_dir(folder).output();
    let ended = ended.map_err(|source| Error::Missing { tool, source })?;
    let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    if ended.status.success() {
        Ok(output)
    } else {
        Err(Error::Failed { tool, output })
    }
}
