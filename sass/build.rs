//! Tells `tilewright new` where this package is.

fn main() {
    let folder = env!("CARGO_MANIFEST_DIR");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=tilewright_source_tilewright_sass={folder}");
}
