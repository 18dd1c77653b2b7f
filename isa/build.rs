//! Tells the builder and `tilewright new` where this package is, through its dependents' build scripts.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=folder={}", env!("CARGO_MANIFEST_DIR"));
}
