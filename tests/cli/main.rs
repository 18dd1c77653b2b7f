//! The `tilewright` command, as a user runs it.

mod bench;
mod conv;
mod files;
mod gemm;
mod inspect;
mod numbers;
mod plans;
mod resources;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tilewright::host::{Scalar, npy};
use tilewright::{Complex64, HostTensor};
use tilewright_testing::reference::Sum;

/// A scratch folder that commands run in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn save<T: Scalar>(&self, name: &str, shape: &[usize], elements: &[T]) {
        let tensor = HostTensor::from_slice(shape, elements).unwrap();
        npy::write(self.path(name), &tensor).unwrap();
    }

    /// Brings in a file of `shared/real`, or says that the test is skipped.
    fn borrow(&self, name: &str) -> Option<Vec<Complex64>> {
        let source = tilewright_testing::shared_file(&format!("real/{name}"))?;
        std::fs::copy(&source, self.path(name)).unwrap();
        Some(widened(&source))
    }

    /// A file's type, shape and elements.
    fn load(&self, name: &str) -> (String, Vec<usize>, Vec<f64>) {
        let file = npy::read(self.path(name)).unwrap();
        let elements = file.convert().unwrap().to_vec().unwrap();
        (file.dtype().to_string(), file.shape().to_vec(), elements)
    }

    /// A file's distance from a reference, over the reference's norm.
    fn relative_error(&self, name: &str, expected: &[Sum]) -> f64 {
        let found = widened(&self.path(name));
        assert_eq!(found.len(), expected.len());
        let pairs = found.iter().zip(expected);
        let error: f64 = pairs
            .map(|(found, sum)| (found - sum.value).norm_sqr())
            .sum();
        (error / expected.iter().map(|sum| sum.value.norm_sqr()).sum::<f64>()).sqrt()
    }

    /// Gives the standard output of a command that must succeed.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let (status, output, errors) = self.status(line);
        assert_eq!(status, Some(0), "`{line}` failed: {errors}");
        output
    }

    /// Requires an error that names all of `parts`, and no panic.
    #[track_caller]
    fn refuse(&self, line: &str, parts: &[&str]) {
        let (status, _, errors) = self.status(line);
        assert!(
            matches!(status, Some(1 | 2)),
            "`{line}` gave {status:?}: {errors}"
        );
        let names_all = parts.iter().all(|part| errors.contains(part));
        assert!(
            names_all,
            "`{line}` does not name all of {parts:?}: {errors}"
        );
    }

    fn status(&self, line: &str) -> (Option<i32>, String, String) {
        self.status_with(&[], line)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(program());
        command.args(line.split(' ')).current_dir(&self.0);
        // The command takes any GPU that it finds, and a GPU checks nothing.
        let device = std::env::var("TILEWRIGHT_DEVICE").unwrap_or_default();
        if matches!(device.as_str(), "" | "emulator") {
            command.env("CUDA_VISIBLE_DEVICES", "");
        }
        command
    }

    fn status_with(&self, variables: &[(&str, &str)], line: &str) -> (Option<i32>, String, String) {
        let output = self.command(line).envs(variables.iter().copied()).output();
        let (output, text) = (output.unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        (
            output.status.code(),
            text(output.stdout),
            text(output.stderr),
        )
    }
}

/// A copy of the tests on another machine names its copy of the program.
fn program() -> OsString {
    std::env::var_os("TILEWRIGHT_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_tilewright").into())
}

fn widened(path: &Path) -> Vec<Complex64> {
    let file = npy::read(path).unwrap();
    file.convert().unwrap().to_vec().unwrap()
}
