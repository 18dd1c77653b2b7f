//! The `tilewright` command.

mod accuracy;
mod bench;
mod conv;
mod files;
mod fused;
mod gemm;
mod layout;
mod new;
mod operand;
mod output;
mod ptx;
mod reference;
mod report;
mod target;
mod terminal;
mod terms;
mod types;

use std::io::{LineWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Arg, CommandFactory, FromArgMatches, Parser, ValueHint};

/// Runs, checks and inspects tilewright's kernels and layouts, with or without a GPU.
#[derive(Parser)]
#[command(name = "tilewright", version)]
enum Command {
    New(new::Arguments),
    Gemm(gemm::Arguments),
    Conv(conv::Arguments),
    Layout(layout::Arguments),
    Ptx(ptx::Arguments),
    Report(report::Arguments),
    Bench(bench::Arguments),
    Tune(bench::tune::Arguments),
}

fn main() -> ExitCode {
    let parser = Command::command().mut_subcommands(|own| own.mut_args(take_negative_values));
    let command = Command::from_arg_matches(&parser.get_matches());
    let (command, mut text) = (
        command.unwrap_or_else(|error| error.exit()),
        terminal::Text::new(),
    );
    // The standard library keeps a part of a line that it could not write, and `print!` panics on it.
    let result = run(command, &mut LineWriter::new(&mut text));
    match result.and(text.close().context("cannot write to standard output")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// clap knows `-1` for a number, but not `-.5` or `-inf`. Only after a flag that takes a path could
/// another flag pass for the value.
fn take_negative_values(argument: Arg) -> Arg {
    if argument.is_positional() || !argument.get_action().takes_values() {
        argument
    } else if argument.get_value_hint() == ValueHint::AnyPath {
        argument.allow_negative_numbers(true)
    } else {
        argument.allow_hyphen_values(true)
    }
}

fn run(command: Command, out: &mut dyn Write) -> Result<()> {
    match command {
        Command::New(arguments) => new::run(&arguments, out),
        Command::Gemm(arguments) => gemm::run(&arguments, out),
        Command::Conv(arguments) => conv::run(&arguments, out),
        Command::Layout(arguments) => layout::run(&arguments, out),
        Command::Ptx(arguments) => ptx::run(&arguments, out),
        Command::Report(arguments) => report::run(&arguments, out),
        Command::Bench(arguments) => bench::run(&arguments, out),
        Command::Tune(arguments) => bench::tune::run(&arguments, out),
    }
}
