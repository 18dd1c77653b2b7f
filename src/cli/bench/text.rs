//! The results as text.

use std::io::{self, Write};

use super::Findings;
use super::problem::Problem;
use super::results::{Outcome, Speed, Variant};
use crate::output::table;

const HEADINGS: [&str; 10] = [
    "case",
    "kernel / splits",
    "µs",
    "ours",
    "peer",
    "ratio",
    "spread",
    "roofline",
    "extra MiB",
    "local bytes",
];

pub(super) fn write(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    let (machine, outcomes) = (&findings.machine, &findings.outcomes);
    write!(
        out,
        "{}, with a driver for CUDA {}",
        machine.gpu, machine.driver
    )?;
    let Some(copy) = machine.copy_gbps else {
        writeln!(out, ". Nothing is timed.")?;
        return (outcomes.iter()).try_for_each(|outcome| writeln!(out, "{}", line(outcome)));
    };
    writeln!(out, ". A copy moves {copy:.0} GB/s.\n")?;
    let rows = outcomes.iter().flat_map(|outcome| {
        let names = std::iter::once(outcome.case.name.as_str()).chain(std::iter::repeat(""));
        (names.zip(&outcome.variants)).map(|(name, variant)| row(name, outcome, variant))
    });
    writeln!(out, "{}\n", table(&HEADINGS, rows))?;
    for outcome in outcomes {
        if outcome.skipped.is_some() {
            writeln!(out, "{}", line(outcome))?;
        }
        for failure in outcome.failures() {
            writeln!(out, "{}: {failure}", outcome.case.name)?;
        }
    }
    let rows = findings.targets.iter().map(|target| {
        vec![
            target.work.clone(),
            target.goal.clone(),
            figure(target.measured),
            target.verdict.text().to_owned(),
        ]
    });
    let headings = ["our speed over the peer's", "target", "measured", ""];
    writeln!(out, "{}", table(&headings, rows))
}

/// A case in one line.
pub(super) fn line(outcome: &Outcome) -> String {
    let name = &outcome.case.name;
    if let Some(reason) = &outcome.skipped {
        return format!("{name}: skipped, as {reason}");
    }
    let failures = Vec::from_iter(outcome.failures());
    let chosen = outcome.variants.first();
    let local = chosen.and_then(|chosen| chosen.local_bytes);
    let local = local.map_or(String::new(), |bytes| format!(", with {bytes} local bytes"));
    match outcome.ratio() {
        _ if !failures.is_empty() => format!("{name}: FAILED: {}", failures.join("; ")),
        Some(ratio) => format!("{name}: {ratio:.3} of the peer's speed{local}"),
        None => {
            let error = chosen.and_then(|chosen| chosen.relative_error);
            format!(
                "{name}: right, {:.1e} from float64{local}",
                error.unwrap_or(f64::NAN)
            )
        }
    }
}

fn figure(value: Option<f64>) -> String {
    value.map_or("-".to_owned(), |value| format!("{value:.3}"))
}

fn row(name: &str, outcome: &Outcome, variant: &Variant) -> Vec<String> {
    let rate = |speed: Speed| match outcome.case.problem {
        Problem::Convert(_) => format!("{:.0} GB/s", speed.gbps),
        _ => format!("{:.1} TFLOP/s", speed.tflops),
    };
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let (ours, theirs) = (variant.speed, variant.peer_speed);
    let spread = (ours.iter().chain(&theirs).map(|speed| speed.spread)).reduce(f64::max);
    let cells = [
        ours.map(|speed| format!("{:.1}", 1e6 * speed.seconds)),
        ours.map(rate),
        theirs.map(rate),
        Some(figure(variant.ratio)),
        spread.map(percent),
        ours.and_then(|speed| speed.roofline_share).map(percent),
        Some(format!(
            "{:.1}",
            variant.workspace_bytes as f64 / f64::from(1 << 20)
        )),
        variant.local_bytes.map(|bytes| bytes.to_string()),
    ];
    let cells = cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()));
    [name.to_owned(), variant.to_string()]
        .into_iter()
        .chain(cells)
        .collect()
}

#[test]
fn local_bytes_are_given_where_the_driver_states_them() {
    for (local_bytes, cell, ending) in [
        (Some(48), "48", "float64, with 48 local bytes"),
        (Some(0), "0", "float64, with 0 local bytes"),
        (None, "-", "float64"),
    ] {
        let outcome = Outcome {
            case: super::cases::squares(64).remove(0),
            peer: None,
            variants: vec![Variant {
                local_bytes,
                ..Variant::default()
            }],
            failure: None,
            skipped: None,
        };
        let cells = row("", &outcome, &outcome.variants[0]);
        let column = HEADINGS.iter().position(|&name| name == "local bytes");
        assert_eq!(cells[column.unwrap()], cell);
        assert!(line(&outcome).ends_with(ending), "{}", line(&outcome));
        let json = serde_json::to_value(&outcome).unwrap();
        let field = json["variants"][0].get("local_bytes");
        assert_eq!(field, Some(&serde_json::json!(local_bytes)));
    }
}
