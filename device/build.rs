//! Declares the `cfg` that the builder sets, and tells it where tilewright's device crates are.

use std::env::{self, VarError};

fn main() -> Result<(), VarError> {
    println!("cargo::rerun-if-changed=build.rs");
    println!(r#"cargo::rustc-check-cfg=cfg(tilewright_arch, values("sm_80", "sm_90a"))"#);
    for (package, variable) in [
        ("device", "CARGO_MANIFEST_DIR"),
        ("isa", "DEP_TILEWRIGHT_ISA_FOLDER"),
        ("layout", "DEP_TILEWRIGHT_LAYOUT_FOLDER"),
        ("macros", "DEP_TILEWRIGHT_MACROS_FOLDER"),
    ] {
        let folder = env::var(variable)?;
        println!("cargo::metadata=tilewright_source_tilewright_{package}={folder}");
    }
    Ok(())
}
