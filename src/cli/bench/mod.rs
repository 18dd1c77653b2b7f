//! `tilewright bench`: the stock operations beside cuBLASLt and cuDNN, on a GPU.

mod cases;
mod data;
mod plans;
mod plot;
mod problem;
mod protocol;
mod results;
mod shapes;
mod supervisor;
mod targets;
mod text;
pub(crate) mod tune;
mod worker;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use serde::Serialize;

use crate::files::{check_writable, write_file, write_json};
use crate::output::{is_named, table};
use crate::terminal::{note, progress};
use cases::Case;
use protocol::{Method, Orders};
use results::{Machine, Outcome};
use supervisor::Limits;
use targets::Target;

/// With the time to end a worker, that is two minutes.
const QUICK_SECONDS: usize = 115;

/// Times the stock operations beside cuBLASLt and cuDNN, on a GPU
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Takes only the cases whose names hold one of these
    names: Vec<String>,
    /// Lists the cases instead of running them, which needs no GPU
    #[arg(long)]
    list: bool,
    /// Writes what an H100 would get for each bf16 product and each pass of each layer, as lines of JSON. Needs no GPU and runs nothing. With files of shapes, it takes only those
    #[arg(long, conflicts_with_all = ["list", "json", "plot", "tuning"])]
    plan: bool,
    /// Takes the kernels that `tilewright tune` found
    #[arg(long, value_name = "FILE")]
    tuning: Option<PathBuf>,
    /// Takes fewer samples, tries fewer of the peers' kernels, and ends within two minutes
    #[arg(long)]
    quick: bool,
    /// Also times every other algorithm that takes each case, and other splits of K
    #[arg(long)]
    sweep: bool,
    /// Checks the results and times nothing
    #[arg(long, conflicts_with = "plot")]
    check: bool,
    /// Also writes every figure to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also draws the ratios to this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// Adds bf16 products, from lines such as {"name":"qkv","m":4096,"n":6144,"k":4096,"b_transposed":true}. May be given several times
    #[arg(long, value_name = "FILE", help_heading = "Problems")]
    gemm_shapes: Vec<PathBuf>,
    /// Replaces ResNet-50's layers, from lines such as {"name":"stem","c":3,"h":224,"w":224,"k":64,"r":7,"s":7,"stride":[2,2],"pad":[3,3]}
    #[arg(long, value_name = "FILE", help_heading = "Problems")]
    conv_shapes: Option<PathBuf>,
    /// The side of the square products, and attention's tokens. The larger product, 4-bit weights and the conversions take twice this
    #[arg(long, default_value_t = cases::SIZE, value_parser = up_to(1 << 16), help_heading = "Problems")]
    size: usize,
    /// The images in each convolution
    #[arg(long, default_value_t = cases::BATCH, value_parser = up_to(1 << 16), help_heading = "Problems")]
    batch: usize,

    /// Buffers rotate through this much memory, which must be well past the L2 cache
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = up_to(1 << 14), help_heading = "Limits")]
    flush: usize,
    /// Takes a step that lasts this long for a hang, and goes on without its kernel
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = up_to(1 << 20), help_heading = "Limits")]
    patience: usize,
    /// Stops after this long, and reports what it has
    #[arg(long, value_name = "SECONDS", value_parser = up_to(1 << 20), help_heading = "Limits")]
    time_limit: Option<usize>,
    #[arg(long, hide = true)]
    worker: bool,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

#[derive(Serialize)]
struct Findings {
    command: Vec<String>,
    machine: Machine,
    targets: Vec<Target>,
    outcomes: Vec<Outcome>,
}

pub(crate) fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    if arguments.worker {
        return worker::run();
    }
    let (all, names) = (arguments.cases()?, &arguments.names);
    let chosen = Vec::from_iter(
        all.iter()
            .filter(|case| is_named(&case.name, names))
            .cloned(),
    );
    ensure!(
        !chosen.is_empty(),
        "no case has a name that holds {}; --list shows them",
        names.join(" or ")
    );
    if arguments.plan {
        return plans::write(&chosen, out);
    }
    if arguments.list {
        let rows = chosen.iter().map(
            |Case {
                 name,
                 problem,
                 count,
                 ..
             }| {
                let [operations, bytes] = [problem.operations() / 1e9, problem.least_bytes() / 1e6];
                vec![
                    name.clone(),
                    count.to_string(),
                    format!("{operations:.3}"),
                    format!("{bytes:.3}"),
                ]
            },
        );
        return Ok(writeln!(
            out,
            "{}",
            table(&["case", "count", "GFLOP", "MB"], rows)
        )?);
    }
    for path in arguments.json.iter().chain(&arguments.plot) {
        check_writable(path)?;
    }

    let findings = arguments.measure(&all, chosen)?;
    text::write(&findings, out)?;
    arguments.save(&findings)?;
    let failed = (findings.outcomes.iter()).filter(|outcome| outcome.failures().next().is_some());
    let (failed, total) = (failed.count(), findings.outcomes.len());
    ensure!(failed == 0, "{failed} of the {total} cases had a failure");
    Ok(())
}

impl Arguments {
    /// Those that the targets are set for come first, in case time runs out.
    fn cases(&self) -> Result<Vec<Case>> {
        let takes_built_in =
            !self.plan || (self.gemm_shapes.is_empty() && self.conv_shapes.is_none());
        let mut cases = Vec::new();
        if takes_built_in {
            cases.extend(cases::squares(self.size));
            cases.extend(cases::of_language_models(self.size));
        }
        for path in &self.gemm_shapes {
            cases.extend(shapes::products(path)?);
        }
        cases.extend(cases::every_pass(&match &self.conv_shapes {
            Some(path) => shapes::layers(path, self.batch)?,
            None if takes_built_in => cases::resnet50(self.batch),
            None => Vec::new(),
        }));
        cases.sort_by_key(|case| case.group == cases::Group::Other);
        Ok(cases)
    }

    fn measure(&self, all: &[Case], cases: Vec<Case>) -> Result<Findings> {
        let seconds = |count: usize| Duration::from_secs(count as u64);
        let total = self.time_limit.or(self.quick.then_some(QUICK_SECONDS));
        let limits = Limits {
            patience: seconds(self.patience),
            total: total.map_or(Duration::MAX, seconds),
        };
        let method = Method {
            is_quick: self.quick,
            sweeps: self.sweep,
            times: !self.check,
            flush_bytes: self.flush << 20,
        };
        let (bar, strikes) = (progress(cases.len()), Vec::new());
        let mut findings = None;
        supervisor::run(
            Orders {
                cases,
                method,
                strikes,
                tuning: self.tuning.clone(),
            },
            &limits,
            |machine, outcome| {
                bar.suspend(|| note(text::line(&outcome)));
                bar.inc(1);
                let findings = findings.get_or_insert_with(|| Findings {
                    command: (std::env::args_os().map(|word| word.display().to_string())).collect(),
                    machine: machine.clone(),
                    targets: Vec::new(),
                    outcomes: Vec::new(),
                });
                findings.outcomes.push(outcome);
                findings.targets = targets::judge(all, &findings.outcomes, self.size);
                // After each case, so that a run which is cut short leaves what it has.
                if let Err(error) = self.save(findings) {
                    bar.suspend(|| note(format_args!("warning: {error:#}")));
                }
            },
        )?;
        bar.finish_and_clear();
        Ok(findings.expect("there was a case"))
    }

    fn save(&self, findings: &Findings) -> Result<()> {
        if let Some(path) = &self.json {
            write_json(path, findings)?;
        }
        if let Some(path) = &self.plot {
            write_file(path, &plot::svg(findings)?)?;
        }
        Ok(())
    }
}
