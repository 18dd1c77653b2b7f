//! Tells `tilewright new` where this package and the one below it are, through the host crate's
//! build script.

use std::env::{self, VarError};

fn main() -> Result<(), VarError> {
    let isa = env::var("DEP_TILEWRIGHT_ISA_FOLDER")?;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=folder={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::metadata=isa_folder={isa}");
    Ok(())
}
