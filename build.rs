//! Compiles the stock kernels to PTX, and tells `tilewright new` where each package's source is.

use std::env;

/// Each is a feature of this package, and of the kernel crate.
const FAMILIES: [&str; 7] = [
    "attention",
    "conv",
    "convert",
    "fp8",
    "gemm",
    "grouped",
    "int4",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for (key, folder) in env::vars_os() {
        if let Some((_, package)) = key.to_string_lossy().split_once("_TILEWRIGHT_SOURCE_") {
            println!("cargo::rustc-env=SOURCE_OF_{package}={}", folder.display());
        }
    }

    let is_on =
        |family: &&str| env::var_os(format!("CARGO_FEATURE_{}", family.to_uppercase())).is_some();
    let families: Vec<_> = FAMILIES.into_iter().filter(is_on).collect();
    if !families.is_empty() {
        let mut build = tilewright_builder::Build::dependency("tilewright-kernels").arch("sm_80");
        if cfg!(feature = "operations") {
            build = build.arch("sm_90a");
        }
        build.no_default_features().features(families).compile();
    }
}
