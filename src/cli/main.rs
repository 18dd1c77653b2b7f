//! The `tilewright` command.

mod bench;
mod conv;
mod fused;
mod gemm;
mod layout;
mod new;
mod output;
mod ptx;
mod reference;
mod report;
mod target;
mod types;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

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
    let out: &mut dyn Write = &mut io::stdout();
    let result = match Command::parse() {
        Command::New(arguments) => new::run(&arguments, out),
        Command::Gemm(arguments) => gemm::run(&arguments, out),
        Command::Conv(arguments) => conv::run(&arguments, out),
        Command::Layout(arguments) => layout::run(&arguments, out),
        Command::Ptx(arguments) => ptx::run(&arguments, out),
        Command::Report(arguments) => report::run(&arguments, out),
        Command::Bench(arguments) => bench::run(&arguments, out),
        Command::Tune(arguments) => bench::tune::run(&arguments, out),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has all that it wants.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
