//! `tilewright report`: what can be known of kernels with no GPU.

#[allow(unused, reason = "a build may have none of the families that use it")]
mod direct;
mod emulated;
mod files;
mod probe;
mod stock;
mod table;
mod triton;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use crate::files::{check_writable, write_json};

/// Counts the registers, spills, occupancy and loops of any PTX, or of the stock kernels. Needs ptxas, but no GPU
///
/// The stock kernels also run on the emulator, which counts their memory traffic.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Files of PTX, whose names have a `.` or a `/`. Any other word takes only the kernels whose names hold it
    #[arg(value_name = "FILE.ptx|NAME")]
    words: Vec<PathBuf>,
    /// Assembles for this architecture, such as sm_90a [default: each kernel's own]
    #[arg(long)]
    arch: Option<String>,
    /// The threads in a block, for files [default: what the launch bounds allow, or 256]
    #[arg(long)]
    threads: Option<usize>,
    /// The dynamic shared memory of a block, for files [default: 0]
    #[arg(long, value_name = "BYTES")]
    shared_bytes: Option<usize>,
    /// Also lists the instructions of each loop; of a stock kernel, of its main loops
    #[arg(long)]
    loops: bool,
    /// Also writes every figure to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(Serialize)]
struct Findings<Kernel> {
    ptxas: String,
    kernels: Vec<Kernel>,
}

pub(crate) fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let (mut paths, mut names) = (Vec::<&Path>::new(), Vec::new());
    for word in &arguments.words {
        match word.to_str() {
            Some(name) if !name.contains(['.', '/', '\\']) => names.push(name.to_owned()),
            _ => paths.push(word),
        }
    }
    (arguments.json.as_deref()).map_or(Ok(()), check_writable)?;
    if paths.is_empty() {
        let findings = stock::examine_all(&names, arguments)?;
        arguments.finish(&findings, || table::write(&findings, arguments.loops, out))
    } else {
        let findings = files::examine_all(&paths, &names, arguments)?;
        arguments.finish(&findings, || files::write(&findings, arguments.loops, out))
    }
}

impl Arguments {
    /// The text is printed even if the file cannot be saved.
    fn finish(
        &self,
        findings: &impl Serialize,
        print: impl FnOnce() -> io::Result<()>,
    ) -> Result<()> {
        let saved = (self.json.as_deref()).map_or(Ok(()), |path| write_json(path, findings));
        print()?;
        saved
    }
}
