//! The report as text.

use std::io::{self, Write};

use tilewright_sass::Trip;

use super::assembler::Assembled;
use super::{Findings, Kernel};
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

pub(super) fn write(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    let kernels = &findings.kernels;
    writeln!(out, "{}\n", table(&HEADINGS, kernels.iter().map(row)))?;
    let cycles = Vec::from_iter(kernels.iter().filter_map(cycle_row));
    if !cycles.is_empty() {
        writeln!(out, "{}\n", table(&CYCLE_HEADINGS, cycles))?;
    }
    for Kernel {
        name, assembled, ..
    } in kernels
    {
        for warning in &assembled.warnings {
            writeln!(out, "{name}: {warning}")?;
        }
        if assembled.generic_accesses > 0 {
            let count = assembled.generic_accesses;
            writeln!(out, "{name}: {count} generic loads and stores")?;
        }
    }
    let mut seconds = Vec::from_iter(kernels.iter().map(|kernel| kernel.assembled.ptxas_seconds));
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

fn row(kernel: &Kernel) -> Vec<String> {
    let Kernel {
        assembled: ours,
        emulated,
        ..
    } = kernel;
    let per_product = |assembled: &Assembled| {
        let ratio = assembled.main_loop.as_ref()?.instructions_per_product;
        Some(format!("{ratio:.2}"))
    };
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
    let (triton, occupancy) = (kernel.triton, &ours.occupancy);
    vec![
        kernel.name.to_owned(),
        tile(kernel),
        ours.block.threads.to_string(),
        ours.registers.to_string(),
        format!("{:.1}", ours.block.shared_bytes as f64 / 1024.0),
        format!("{} ({:.0}%)", occupancy.blocks, 100.0 * occupancy.share),
        format!("{}, {}", ours.stack_bytes, ours.spill_bytes),
        main_loop.unwrap_or_default(),
        per_product(ours).unwrap_or_default(),
        triton.and_then(per_product).unwrap_or_default(),
        (triton.map(|theirs| theirs.registers.to_string())).unwrap_or_default(),
        format!(
            "{}, {}",
            emulated.main_loop_bank_conflicts, emulated.bank_conflicts
        ),
        format!("{ratio:.2}"),
    ]
}

fn cycle_row(kernel: &Kernel) -> Option<Vec<String>> {
    let cycles = kernel.assembled.issue_cycles?;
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
    let mut row = vec![kernel.name.to_owned(), tile(kernel)];
    row.extend(figures.map(|figure| figure.map_or(String::new(), |count| count.to_string())));
    Some(row)
}

fn tile(kernel: &Kernel) -> String {
    (kernel.tile.map(|[m, n, k]| format!("{m}x{n}x{k}"))).unwrap_or_default()
}

/// The instructions of a kernel's main loops, and of Triton's.
pub(super) fn write_loops(kernel: &Kernel, out: &mut dyn Write) -> io::Result<()> {
    let mut list = |whose: &str, trip: &Trip| {
        let mut counts = Vec::from_iter(&trip.by_name);
        counts.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
        let counts = Vec::from_iter(counts.iter().map(|(name, count)| format!("{count} {name}")));
        writeln!(out, "{}, {whose}: {}", kernel.name, counts.join(", "))?;
        writeln!(out, "    {}\n", trip.listing.join("\n    "))
    };
    if let Some(ours) = &kernel.assembled.main_loop {
        list("main loop", &ours.multiplying)?;
        ours.producer
            .iter()
            .try_for_each(|trip| list("producer's loop", trip))?;
    }
    let theirs = kernel.triton.iter().flat_map(|theirs| &theirs.main_loop);
    theirs
        .into_iter()
        .try_for_each(|found| list("Triton's main loop", &found.multiplying))
}
