//! `tilewright tune`: a search for the fastest recipes on this GPU.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tilewright::host::DeviceChoice;
use tilewright::{Device, Gemm, Stream, Tuning, bf16};

use super::problem::{Problem, Product};
use super::shapes;
use crate::files::check_writable;
use crate::output::table;
use crate::target::load_tuning;
use crate::terminal::{note, progress};

/// Times the likeliest kernels for each product on this GPU, and saves the fastest
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The bf16 products, as `bench` takes them. May be given several times
    #[arg(long, value_name = "FILE", required = true)]
    gemm_shapes: Vec<PathBuf>,
    /// Adds what it finds to this file, for --tuning and `Tuning::load`
    #[arg(long, value_name = "FILE", default_value = "tuning.json")]
    out: PathBuf,
    /// cuda or cuda:N
    #[arg(long, default_value = "cuda")]
    device: DeviceChoice,
}

pub(crate) fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let files = arguments
        .gemm_shapes
        .iter()
        .map(|path| shapes::products(path));
    let cases = Result::<Vec<_>>::from_iter(files)?.concat();
    check_writable(&arguments.out)?;
    let device = Device::open(arguments.device).context("a search needs a GPU")?;
    let (stream, path) = (Stream::new(&device)?, &arguments.out);
    let earlier = path.exists().then(|| load_tuning(path, &device)).flatten();
    let mut tuning = earlier.unwrap_or_else(|| Tuning::new(&device));

    let (bar, mut rows) = (progress(cases.len()), Vec::<Vec<_>>::new());
    let searched = cases.iter().try_for_each(|case| {
        let Problem::Gemm(product) = case.problem else {
            unreachable!("the files have only products");
        };
        bar.set_message(case.name.clone());
        let row = search(&product, &stream, &mut tuning).with_context(|| case.name.clone())?;
        rows.push([case.name.clone()].into_iter().chain(row).collect());
        // After each, so that a run which is cut short keeps what it found.
        if let Some(renamed) = tuning.save(path)? {
            bar.suspend(|| {
                note(format_args!(
                    "warning: the damaged file is now {}",
                    renamed.display()
                ))
            });
        }
        bar.inc(1);
        anyhow::Ok(())
    });
    bar.finish_and_clear();
    let headings = ["case", "default's µs", "fastest's µs", "fastest"];
    if searched.is_ok() || !rows.is_empty() {
        writeln!(out, "device    {device}\n{}", table(&headings, rows))?;
    }
    searched?;
    Ok(writeln!(out, "saved     {}", path.display())?)
}

fn search(product: &Product, stream: &Stream, tuning: &mut Tuning) -> Result<[String; 3]> {
    let (device, [a, b, d]) = (stream.device(), product.matrices());
    let (a, b) = (a.random::<bf16>(device, 0, 1)?, b.random(device, 1, 1)?);
    let (gemm, mut d) = (Gemm::new(&a[0], &b[0]), d.zeros::<bf16>(device)?);
    let default = gemm.recipe(&d)?.to_string();
    let timed = gemm.search(stream, &mut d, tuning)?;
    let of_default = timed
        .iter()
        .find(|(recipe, _)| recipe.to_string() == default);
    let microseconds = |time: Duration| format!("{:.1}", time.as_secs_f64() * 1e6);
    Ok([
        microseconds(of_default.expect("the lowest estimate is timed").1),
        microseconds(timed[0].1),
        timed[0].0.to_string(),
    ])
}
