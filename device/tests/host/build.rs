//! Compiles the test kernels to PTX.

fn main() {
    tilewright_builder::Build::new("../kernels").compile();
    tilewright_builder::Build::new("../random").compile();
    println!("cargo::rerun-if-env-changed=TILEWRIGHT_SEED");
    println!("cargo::rerun-if-env-changed=TILEWRIGHT_CASES");
}
