//! Where an operation runs, and the report of it.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tilewright::host::DeviceChoice;
use tilewright::{Algorithm, Arch, Device, KERNELS, Plan, Stream, Tuning};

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
    pub(crate) fn open(&self) -> Result<Device> {
        Ok(Device::open(self.device)?)
    }
}

/// Gives nothing, and says why, if the file is damaged or stale.
pub(crate) fn load_tuning(path: &Path, device: &Device) -> Option<Tuning> {
    let loaded = Tuning::load(path, device);
    (loaded.inspect_err(|error| eprintln!("warning: {error}; it is ignored"))).ok()
}

/// Runs a plan to its end, and says what ran where.
pub(crate) fn run(device: &Device, plan: &Plan<'_>, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "device    {device}")?;
    match KERNELS
        .iter()
        .find(|ptx| Some(ptx.entry()) == plan.recipe().kernel())
    {
        Some(product) => {
            let kernels = Vec::from_iter(plan.kernels()).join(", then ");
            writeln!(out, "kernel    {kernels} ({})", product.arch())?;
        }
        None => writeln!(out, "kernel    none, as the result is empty")?,
    }
    if let Some([rows, columns, depth]) = plan.tile() {
        writeln!(
            out,
            "recipe    {}, in tiles of {rows} × {columns} × {depth}",
            plan.recipe()
        )?;
    }
    if plan.splits() > 1 {
        writeln!(
            out,
            "split     {} partial sums, in a workspace of {} bytes",
            plan.splits(),
            plan.workspace_bytes()
        )?;
    }
    let stream = Stream::new(device)?;
    plan.run(&stream)?;
    stream.synchronize()?;
    if device.is_emulator() {
        writeln!(out, "findings  none")?;
    }
    Ok(())
}
