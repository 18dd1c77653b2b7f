//! The report on files of PTX.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use tilewright::report::{Kernel, Options, sass};

use super::{Arguments, Findings};
use crate::output::is_named;
use crate::terminal::wait_for;

const MOST_MIB: usize = 256;

#[derive(Serialize)]
pub(super) struct InFile {
    file: String,
    #[serde(flatten)]
    kernel: Kernel,
}

pub(super) fn examine_all(
    paths: &[&Path],
    names: &[String],
    arguments: &Arguments,
) -> Result<Findings<InFile>> {
    let mut options = Options::default();
    options.arch.clone_from(&arguments.arch);
    options.threads = arguments.threads;
    options.dynamic_shared_bytes = arguments.shared_bytes;
    let mut all = Vec::new();
    for path in paths {
        let examine = || anyhow::Ok(Kernel::of_ptx(&read(path)?, &options)?);
        let file = path.display().to_string();
        let kernels =
            wait_for("assembling", examine).with_context(|| format!("cannot report on {file}"))?;
        all.extend(kernels.into_iter().map(|kernel| InFile {
            file: file.clone(),
            kernel,
        }));
    }
    let (kernels, others): (Vec<_>, Vec<_>) =
        (all.into_iter()).partition(|own| is_named(&own.kernel.name, names));
    ensure!(
        !kernels.is_empty(),
        "no kernel has a name that holds {}: there are {}",
        names.join(" or "),
        Vec::from_iter(others.iter().map(|own| &own.kernel.name[..])).join(", ")
    );
    let ptxas = sass::ptxas_version()?;
    Ok(Findings { ptxas, kernels })
}

fn read(path: &Path) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), MOST_MIB << 20);
    (File::open(path)?.take(most as u64 + 1)).read_to_end(&mut bytes)?;
    match bytes[..] {
        [] => bail!("it is empty"),
        [0x7f, b'E', b'L', b'F', ..] => {
            bail!(
                "it is a binary, not PTX: `cuobjdump --extract-ptx all` gives the PTX of a program"
            )
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("it is in UTF-16: save it as ASCII or UTF-8"),
        _ if bytes.len() > most => bail!("it is larger than the limit of {MOST_MIB} MiB"),
        _ => String::from_utf8(bytes).context("it is not text, and so not PTX"),
    }
}

pub(super) fn write(
    findings: &Findings<InFile>,
    loops: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    for InFile { file, kernel } in &findings.kernels {
        match loops {
            true => writeln!(out, "{file}: {kernel:#}")?,
            false => writeln!(out, "{file}: {kernel}")?,
        }
    }
    if (findings.kernels.iter()).any(|own| !own.kernel.assumptions.is_empty()) {
        writeln!(
            out,
            "--threads and --shared-bytes replace what the occupancy assumes."
        )?;
    }
    let ptxas = &findings.ptxas;
    writeln!(out, "These are counts from ptxas {ptxas}, not speeds.")
}
