//! `tilewright report`, and the library under it.

mod files;
mod launches;
mod stock;
mod triton;

use std::process::Command;

fn report() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    command.arg("report");
    command
}
