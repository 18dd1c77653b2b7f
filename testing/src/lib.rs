//! Finds what some tests need from outside the repository, and says so when they are skipped.
//!
//! If the variable `TILEWRIGHT_NO_SKIP` is set, as it is in CI, a missing thing fails the test. Only the
//! whole folder of reference data may be missing, since a clone does not have it.

#[cfg(feature = "emulator")]
pub mod barriers;
pub mod convolution;
pub mod reference;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A file of the reference data in the folder `shared` beside the repository, or in `SHARED_DIR`.
pub fn shared_file(name: &str) -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let folder = std::env::var_os("SHARED_DIR").map_or_else(beside, PathBuf::from);
    if !folder.exists() {
        skip(&format!("there is no folder ../shared, for {name}"));
        return None;
    }
    let path = folder.join(name);
    present(path.exists(), &format!("../shared/{name}")).then_some(path)
}

/// Whether a stock kernel is one of `Gemm`, `Conv` or `convert`. Each other family has a test program of its own.
pub fn is_of_gemm_conv_or_convert(kernel: &str) -> bool {
    const OTHERS: [&str; 6] = [
        "attention_",
        "fp8_",
        "grouped_gemm_",
        "int4_",
        "quantize_",
        "scaled_gemm_",
    ];
    !OTHERS.iter().any(|family| kernel.contains(family))
}

/// Whether `ptxas` and `nvdisasm` are on the `PATH`.
pub fn has_cuda_tools() -> bool {
    has_program("ptxas") && has_program("nvdisasm")
}

/// Whether a program is on the `PATH`.
pub fn has_program(name: &str) -> bool {
    present(Command::new(name).arg("--version").output().is_ok(), name)
}

/// Assembles a module for a GPU such as `sm_90`, and gives what `ptxas -v` says of it.
///
/// # Panics
/// If `ptxas` is missing, refuses the module or warns.
pub fn assemble(ptx: &str, arch: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
    let mut ptxas = Command::new("ptxas");
    ptxas.args(["-v", "kernel.ptx", "-arch", arch]);
    let output = ptxas.current_dir(&folder).output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    // C75xx are its notices that it serialised `wgmma` or ignored a directive.
    let warns = report.contains("warning") || report.contains("(C75");
    assert!(output.status.success() && !warns, "{report}");
    report
}

fn present(is_present: bool, what: &str) -> bool {
    if !is_present {
        assert!(
            std::env::var_os("TILEWRIGHT_NO_SKIP").is_none(),
            "{what} is missing"
        );
        skip(&format!("{what} is missing"));
    }
    is_present
}

/// Says why the current test, or a part of it, is skipped.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    // Unlike `eprintln!`, this is not captured, so a run that passes shows it too.
    let _ = writeln!(std::io::stderr(), "skipped {test}: {reason}");
}
