//! The report on the stock kernels as text.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Deserialize;

use super::Findings;
use super::stock::Stock;
use crate::output::table;

const HEADINGS: [&str; 13] = [
    "kernel",
    "tile",
    "threads",
    "registers",
    "shared\nKiB",
    "blocks\nper SM",
    "stack,\nspills",
    "main loop\n+ producer",
    "per\nproduct",
    "Triton's:\nper product",
    "\nregisters",
    "conflicts:\nloop, all",
    "bytes\n/ least",
];

const CYCLE_HEADINGS: [&str; 15] = [
    "issue cycles of one warp",
    "tile",
    "prologue",
    "step:\nproducer",
    "\nMEMBARs",
    "\nconsumer",
    "\ntensor",
    "\nload",
    "tile\nstart",
    "finish:\nplain",
    "bias,\nReLU",
    "bias,\nGELU",
    "K undivided:\nplain",
    "bias,\nReLU",
    "bias,\nGELU",
];

pub(super) fn write(
    findings: &Findings<Stock>,
    loops: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let kernels = &findings.kernels;
    if loops {
        kernels.iter().try_for_each(|own| write_loops(own, out))?;
    }
    writeln!(out, "{}\n", table(&HEADINGS, kernels.iter().map(row)))?;
    let cycles = Vec::from_iter(kernels.iter().filter_map(cycle_row));
    if !cycles.is_empty() {
        writeln!(out, "{}\n", table(&CYCLE_HEADINGS, cycles))?;
    }
    for Stock { kernel, .. } in kernels {
        let name = &kernel.name;
        for warning in &kernel.warnings {
            writeln!(out, "{name}: {warning}")?;
        }
        if kernel.generic_accesses > 0 {
            let count = kernel.generic_accesses;
            writeln!(out, "{name}: {count} generic loads and stores")?;
        }
    }
    if let Some(theirs) = kernels.iter().find_map(|own| own.triton) {
        let release = theirs["ptxas"].as_str().unwrap_or_default();
        writeln!(out, "Triton's counts were recorded with ptxas {release}.")?;
    }
    let mut seconds = Vec::from_iter(kernels.iter().map(|own| own.kernel.ptxas_seconds));
    seconds.sort_by(f64::total_cmp);
    writeln!(
        out,
        "ptxas {} took {:.2} s for the median kernel, and {:.2} s at most.\n\
         These are counts from the assembler and the emulator, not speeds.",
        findings.ptxas,
        seconds[seconds.len() / 2],
        seconds[seconds.len() - 1],
    )
}

fn row(stock: &Stock) -> Vec<String> {
    let (ours, emulated) = (&stock.kernel, &stock.emulated);
    let per_product = [
        (ours.main_loop.as_ref()).map(|found| found.instructions_per_product),
        (stock.triton).and_then(|theirs| theirs["main_loop"]["instructions_per_product"].as_f64()),
    ];
    let [our_ratio, their_ratio] =
        per_product.map(|ratio| ratio.map_or(String::new(), |ratio| format!("{ratio:.2}")));
    let main_loop = ours.main_loop.as_ref().map(|found| {
        let producer = found.producer.as_ref();
        format!(
            "{}{} for {} {}",
            found.multiplying.instructions,
            producer.map_or(String::new(), |trip| format!(" + {}", trip.instructions)),
            found.products,
            found.product.split('.').next().unwrap_or_default(),
        )
    });
    let ratio = emulated.global_bytes as f64 / emulated.least_global_bytes as f64;
    let occupancy =
        (ours.occupancy).map(|own| format!("{} ({:.0}%)", own.blocks, 100.0 * own.share));
    vec![
        ours.name.clone(),
        tile(stock),
        ours.threads.to_string(),
        ours.registers.to_string(),
        format!("{:.1}", ours.shared_bytes as f64 / 1024.0),
        occupancy.unwrap_or_default(),
        format!("{}, {}", ours.stack_bytes, ours.spill_bytes),
        main_loop.unwrap_or_default(),
        our_ratio,
        their_ratio,
        (stock.triton.map(|theirs| theirs["registers"].to_string())).unwrap_or_default(),
        format!(
            "{}, {}",
            emulated.main_loop_bank_conflicts, emulated.bank_conflicts
        ),
        format!("{ratio:.2}"),
    ]
}

fn cycle_row(stock: &Stock) -> Option<Vec<String>> {
    let cycles = stock.kernel.issue_cycles?;
    let figures = [
        cycles.prologue,
        cycles.producer.map(|producer| producer.step),
        cycles.producer.map(|producer| producer.membars),
        Some(cycles.consumer),
        Some(cycles.tensor),
        Some(cycles.load),
        cycles.tile_start,
        cycles.finish.plain,
        cycles.finish.bias_relu,
        cycles.finish.bias_gelu,
        cycles.undivided_finish.plain,
        cycles.undivided_finish.bias_relu,
        cycles.undivided_finish.bias_gelu,
    ];
    let mut row = vec![stock.kernel.name.clone(), tile(stock)];
    row.extend(figures.map(|figure| figure.map_or(String::new(), |count| count.to_string())));
    Some(row)
}

fn tile(stock: &Stock) -> String {
    (stock.tile.map(|[m, n, k]| format!("{m}x{n}x{k}"))).unwrap_or_default()
}

/// The instructions of a kernel's main loops, and the counts of Triton's.
fn write_loops(stock: &Stock, out: &mut dyn Write) -> io::Result<()> {
    let mut list = |whose: &str, by_name: &BTreeMap<String, usize>, listing: &[String]| {
        let mut counts = Vec::from_iter(by_name);
        counts.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
        let counts = Vec::from_iter(counts.iter().map(|(name, count)| format!("{count} {name}")));
        writeln!(out, "{}, {whose}: {}", stock.kernel.name, counts.join(", "))?;
        writeln!(out, "    {}\n", listing.join("\n    "))
    };
    if let Some(ours) = &stock.kernel.main_loop {
        list(
            "main loop",
            &ours.multiplying.by_name,
            &ours.multiplying.listing,
        )?;
        (ours.producer.iter())
            .try_for_each(|trip| list("producer's loop", &trip.by_name, &trip.listing))?;
    }
    let Some(theirs) = stock.triton else {
        return Ok(());
    };
    let by_name = BTreeMap::deserialize(&theirs["main_loop"]["multiplying"]["by_name"])?;
    let file = theirs["file"].as_str().unwrap_or_default();
    let advice = format!("`tilewright report --loops {file}` lists them, in tilewright's source");
    list("Triton's main loop", &by_name, &[advice])
}
