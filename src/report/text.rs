//! Kernels and profiles as text.

use std::cmp::Reverse;
use std::fmt::{Display, Formatter, Result};

use tilewright_sass::LoopCost;

use super::{Kernel, Line, Profile};
use crate::host::emulator::Traffic;

/// The kinds of instruction that a loop's line names.
const COMMONEST: usize = 5;

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (spills, stack) = (self.spill_bytes, self.stack_bytes);
        let (threads, shared) = (self.threads, self.shared_bytes);
        writeln!(f, "{}, for {}", self.name, self.arch)?;
        writeln!(f, "  registers     {}", self.registers)?;
        writeln!(
            f,
            "  spills        {spills} bytes, and a stack frame of {stack}"
        )?;
        writeln!(
            f,
            "  block         {threads} threads, {shared} bytes of shared memory"
        )?;
        writeln!(f, "  occupancy     {}", occupancy(self))?;
        writeln!(f, "  instructions  {}", self.instructions)?;
        if self.generic_accesses > 0 {
            let count = self.generic_accesses;
            writeln!(f, "  generic       {count} loads and stores")?;
        }
        for warning in &self.warnings {
            writeln!(f, "  warning       {warning}")?;
        }
        let (waits, others): (Vec<_>, Vec<_>) = self.loops.iter().partition(|own| own.only_waits);
        match (others.len(), waits.len()) {
            (0, 0) => writeln!(f, "  loops         none")?,
            (count, 0) => writeln!(f, "  loops         {count}")?,
            (count, waits) => writeln!(f, "  loops         {count}, and {waits} that only wait")?,
        }
        if !others.is_empty() {
            writeln!(f, "    address       instructions  issue cycles  commonest")?;
        }
        others.into_iter().try_for_each(|own| write_loop(own, f))
    }
}

fn occupancy(kernel: &Kernel) -> String {
    let Some(found) = kernel.occupancy else {
        return format!("not known for {}", kernel.arch);
    };
    let (percent, limit) = (100.0 * found.share, found.limited_by);
    let text = format!(
        "{percent:.0}%, blocks per SM {}, limited by {limit}",
        found.blocks
    );
    match &kernel.assumptions[..] {
        [] => text,
        all => format!("{text}, assuming {}", all.join(" and ")),
    }
}

/// An inner loop's address is indented.
fn write_loop(cost: &LoopCost, f: &mut Formatter<'_>) -> Result {
    let mut counts = Vec::from_iter(&cost.by_name);
    counts.sort_by_key(|&(_, &count)| Reverse(count));
    let commonest = counts.iter().take(COMMONEST);
    let commonest = Vec::from_iter(commonest.map(|(name, count)| format!("{count} {name}")));
    writeln!(
        f,
        "    {:<12}  {:>12}  {:>12}  {}",
        format!("{}{:#06x}", "  ".repeat(cost.depth), cost.address),
        cost.instructions,
        cost.issue_cycles,
        commonest.join(", "),
    )?;
    if f.alternate() {
        (cost.listing.iter()).try_for_each(|text| writeln!(f, "        {text}"))?;
    }
    Ok(())
}

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write_lines(f, "bank conflicts", &self.bank_conflicts(), |traffic| {
            (traffic.bank_conflicts, traffic.shared_requests)
        })?;
        write_lines(f, "wasted sectors", &self.wasted_sectors(), |traffic| {
            (traffic.wasted_sectors, traffic.global_requests)
        })
    }
}

/// `figures` gives a line's count, and the requests that it is spread over.
fn write_lines(
    f: &mut Formatter<'_>,
    heading: &str,
    lines: &[&Line],
    figures: fn(&Traffic) -> (u64, u64),
) -> Result {
    if lines.is_empty() {
        return writeln!(f, "no {heading}");
    }
    writeln!(f, "{heading}  per request  at")?;
    for line in lines {
        let (count, requests) = figures(&line.traffic);
        let (width, mean) = (heading.len(), count as f64 / requests as f64);
        let (place, opcode, kernel) = (&line.place, &line.opcode, &line.kernel);
        writeln!(
            f,
            "{count:>width$}  {mean:>11.2}  {place}, `{opcode}` in `{kernel}`"
        )?;
    }
    Ok(())
}
