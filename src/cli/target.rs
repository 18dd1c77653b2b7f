//! Where an operation runs, and the report of it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tilewright::host::emulator::Progress;
use tilewright::host::{DeviceChoice, EmulatedGpu};
use tilewright::{Algorithm, Arch, Device, KERNELS, Plan, Stream, Tuning};

use crate::terminal::{note, watch};

#[derive(clap::Args)]
#[command(next_help_heading = "Device and kernel")]
pub(crate) struct Target {
    /// auto, cuda, cuda:N or emulator
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// Chooses among this architecture's kernels [default: the GPU's, or sm_90a]
    #[arg(long, value_parser = arch_parser())]
    pub(crate) arch: Option<Arch>,
    /// Insists on a family of kernels
    #[arg(long, value_parser = one_of(Algorithm::ALL, Algorithm::name), conflicts_with = "arch")]
    pub(crate) algorithm: Option<Algorithm>,
    /// Splits K into at most this many partial sums
    #[arg(long)]
    pub(crate) splits: Option<usize>,
    /// Takes the kernel that a search found for this problem, if this file has one
    #[arg(long, value_name = "FILE")]
    pub(crate) tuning: Option<PathBuf>,
}

pub(crate) fn arch_parser() -> impl TypedValueParser<Value = Arch> {
    one_of(&[Arch::Sm80, Arch::Sm90a], Arch::name)
}

/// Parses the name of one of `values`.
pub(crate) fn one_of<T: Copy + Send + Sync>(
    values: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().map(|&value| name(value))).map(move |text| {
        *values
            .iter()
            .find(|&&value| name(value) == text)
            .expect("clap checked the name")
    })
}

impl Target {
    pub(crate) fn open(&self) -> Result<Runner> {
        let (mut device, progress) = (Device::open(self.device)?, Progress::default());
        let description = device.to_string();
        if device.is_emulator() {
            let mut gpu = EmulatedGpu::default();
            gpu.options.progress = Some(progress.clone());
            device = Device::emulate(gpu);
        }
        Ok(Runner {
            device,
            description,
            progress,
        })
    }
}

/// Gives nothing, and says why, if the file is damaged or stale.
pub(crate) fn load_tuning(path: &Path, device: &Device) -> Option<Tuning> {
    let loaded = Tuning::load(path, device);
    (loaded.inspect_err(|error| note(format_args!("warning: {error}; it is ignored")))).ok()
}

/// An open device. If it is the emulator, its progress can be followed.
pub(crate) struct Runner {
    pub(crate) device: Device,
    /// Its name, and why it was chosen.
    description: String,
    progress: Progress,
}

impl Runner {
    /// Runs a plan to its end, and says what ran where.
    pub(crate) fn run(
        &self,
        plan: &Plan<'_>,
        has_product: bool,
        out: &mut dyn Write,
    ) -> Result<()> {
        writeln!(out, "device    {}", self.description)?;
        describe(plan, has_product, out)?;
        let (stream, progress) = (Stream::new(&self.device)?, &self.progress);
        let run = || anyhow::Ok(plan.run(&stream).map(|()| stream.synchronize())??);
        watch("running the kernel's blocks", &|| progress.blocks(), run)?;
        if self.device.is_emulator() {
            writeln!(out, "findings  none")?;
        }
        Ok(())
    }
}

fn describe(plan: &Plan<'_>, has_product: bool, out: &mut dyn Write) -> io::Result<()> {
    let (recipe, kernels) = (plan.recipe(), Vec::from_iter(plan.kernels()));
    let product = KERNELS
        .iter()
        .find(|ptx| Some(ptx.entry()) == recipe.kernel());
    let Some((product, [rows, columns, depth])) = product.zip(plan.tile()) else {
        return writeln!(out, "kernel    none, as the result is empty");
    };
    if !has_product {
        return writeln!(out, "kernel    {}, as alpha is 0", kernels.join(", then "));
    }
    writeln!(
        out,
        "kernel    {} ({})",
        kernels.join(", then "),
        product.arch()
    )?;
    writeln!(
        out,
        "recipe    {recipe}, in tiles of {rows} × {columns} × {depth}"
    )?;
    if plan.splits() > 1 {
        writeln!(
            out,
            "split     {} partial sums, in a workspace of {} bytes",
            plan.splits(),
            plan.workspace_bytes()
        )?;
    }
    Ok(())
}
