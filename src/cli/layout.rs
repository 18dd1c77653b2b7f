//! `tilewright layout`: the calculator.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use tilewright::layout::{calculator, picture};

use crate::files::write_file;

/// Evaluates an expression of the layout algebra, in CuTe's notation
#[derive(clap::Args)]
#[command(after_help = operations())]
pub(crate) struct Arguments {
    /// Such as 'composition((6,2):(8,2), (4,3):(3,1))', or a layout or tensor as CuTe prints it
    #[arg(allow_hyphen_values = true)]
    expression: String,
    /// Also draws the result to this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

fn operations() -> String {
    let lines = calculator::operations()
        .iter()
        .map(|operation| format!("\n  {}\n      {}", operation.form(), operation.summary()));
    format!("Operations:{}", String::from_iter(lines))
}

pub(crate) fn run(Arguments { expression, svg }: &Arguments, out: &mut dyn Write) -> Result<()> {
    let answer = calculator::evaluate(expression)
        .map_err(|error| anyhow!("{error}\n{}", error.pointer(expression)))?;
    if let Some(path) = svg {
        let picture = answer.picture().with_context(|| {
            format!("the result, {answer}, is not a layout, so it has no picture")
        })?;
        write_file(path, &picture::svg(&[picture]).to_string())?;
    }
    writeln!(out, "{answer}")?;
    if let Some(picture) = answer.picture() {
        write!(out, "{}", picture.table())?;
    }
    Ok(())
}
