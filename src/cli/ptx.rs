//! `tilewright ptx`: the stock kernels as a GPU gets them.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tilewright::{Arch, KERNELS, Ptx};

use crate::files::{check_writable, write_file};
use crate::target::arch_parser;

/// Writes the stock kernels' PTX as a GPU gets it, a file for each
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Writes the kernels that are compiled for this architecture. An sm_90a GPU runs those of sm_80 too
    #[arg(long, default_value = "sm_90a", value_parser = arch_parser())]
    arch: Arch,
    /// The folder, which is made if it is missing
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub(crate) fn run(Arguments { arch, out: folder }: &Arguments, out: &mut dyn Write) -> Result<()> {
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let kernels: Vec<_> = KERNELS
        .iter()
        .filter(|kernel| kernel.arch() == *arch)
        .collect();
    let path = |kernel: &Ptx| folder.join(format!("{}.ptx", kernel.entry()));
    for kernel in &kernels {
        check_writable(&path(kernel))?;
    }
    for kernel in &kernels {
        write_file(&path(kernel), kernel.for_gpu())?;
    }
    Ok(writeln!(
        out,
        "wrote {} kernels for {arch} to {}",
        kernels.len(),
        folder.display()
    )?)
}
