//! Tells `tilewright new` where this package, the emulator and the table of architectures are.

use std::env::{self, VarError};

fn main() -> Result<(), VarError> {
    let emulator = env::var("DEP_TILEWRIGHT_EMULATOR_FOLDER")?;
    let isa = env::var("DEP_TILEWRIGHT_ISA_FOLDER")?;
    let host = env!("CARGO_MANIFEST_DIR");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=tilewright_source_tilewright_emulator={emulator}");
    println!("cargo::metadata=tilewright_source_tilewright_host={host}");
    println!("cargo::metadata=tilewright_source_tilewright_isa={isa}");
    Ok(())
}
