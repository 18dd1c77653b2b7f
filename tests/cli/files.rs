//! What a command computed is not lost, nor is an old file.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Folder, program};

/// With an image and a matrix of a single 3.
fn with_operands() -> Folder {
    let folder = Folder::new();
    folder.save("A.npy", &[1; 2], &[3.0_f32]);
    folder.save("X.npy", &[1; 4], &[3.0_f32]);
    folder
}

#[test]
fn closed_or_full_output_loses_no_result() {
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let full = || Stdio::from(File::create("/dev/full").unwrap());
    for operation in ["gemm A.npy A.npy", "conv X.npy X.npy"] {
        for (stream, status) in [(closed as fn() -> Stdio, 0), (full, 1)] {
            let folder = with_operands();
            // The missing file draws a warning on standard error.
            let mut command = folder.command(&format!("{operation} --out D.npy --tuning none"));
            let found = command.stdout(stream()).stderr(stream()).status().unwrap();
            assert_eq!(found.code(), Some(status));
            assert_eq!(folder.load("D.npy").2, [9.0]);
        }
    }
}

#[test]
fn a_bad_path_is_refused_before_the_work() {
    let folder = with_operands();
    fs::create_dir(folder.path("folder")).unwrap();
    fs::write(folder.path("locked"), "old").unwrap();
    fs::set_permissions(folder.path("locked"), PermissionsExt::from_mode(0o444)).unwrap();
    fs::write(
        folder.path("shapes"),
        r#"{"name":"a","m":8,"n":8,"k":8,"b_transposed":true}"#,
    )
    .unwrap();
    for command in [
        "gemm A.npy A.npy --out",
        "conv X.npy X.npy --out",
        "report --json",
        "bench --json",
        "bench --plot",
        "tune --gemm-shapes shapes --out",
    ] {
        for (path, cause) in [
            ("missing/new", "folder does not exist"),
            ("missing/", "names a folder"),
            ("folder", "is a folder"),
            ("locked", "read-only"),
            ("locked/new", "Not a directory"),
            (&"x".repeat(300), "too long"),
        ] {
            let (status, output, errors) = folder.status(&format!("{command} {path}"));
            assert_eq!((status, &*output), (Some(1), ""), "{command} {path}");
            assert!(errors.contains(path) && errors.contains(cause), "{errors}");
        }
    }
    assert_eq!(fs::read_to_string(folder.path("locked")).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 5);

    fs::create_dir(folder.path("folder/multistage_conv_f16.ptx")).unwrap();
    folder.refuse(
        "ptx --arch sm_80 --out folder",
        &["multistage_conv_f16.ptx", "folder"],
    );
    assert_eq!(fs::read_dir(folder.path("folder")).unwrap().count(), 1);
}

#[test]
fn a_full_disk_leaves_the_old_file_whole() {
    let first = tilewright::KERNELS
        .iter()
        .find(|own| own.arch() == tilewright::Arch::Sm90a);
    let ptx = format!("{}.ptx", first.unwrap().entry());
    let cases = [
        ("gemm -m 64 -n 64 -k 8 --out old", "old"),
        ("ptx --out .", &ptx),
    ];
    for (line, old) in cases {
        let folder = Folder::new();
        fs::write(folder.path(old), "old").unwrap();
        let mut limited = Command::new("sh");
        limited.args(["-c", r#"trap "" XFSZ; ulimit -f 4; exec "$0" "$@""#]);
        limited.arg(program()).args(line.split(' '));
        limited.env("CUDA_VISIBLE_DEVICES", "");
        let output = limited.current_dir(folder.path(".")).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(errors.contains("too large"), "{line}: {errors}");
        assert_eq!(output.status.code(), Some(1));
        assert_eq!(fs::read_to_string(folder.path(old)).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 1);
    }
}

#[test]
fn a_result_that_cannot_be_saved_goes_to_the_temporary_folder() {
    let folder = with_operands();
    let spare = folder.path(".");
    let variables = [("TMPDIR", spare.to_str().unwrap())];
    let (status, _, errors) = folder.status_with(&variables, "gemm A.npy A.npy --out /dev/full");
    assert_eq!(status, Some(1));
    let (_, path) = errors.trim_end().split_once("the result is in ").unwrap();
    assert_eq!(crate::widened(Path::new(path)), [9.0.into()]);
}

#[test]
fn a_replaced_file_keeps_its_links_and_permissions() {
    let folder = Folder::new();
    let (real, link) = (folder.path("real"), folder.path("multistage_conv_f16.ptx"));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    folder.run("ptx --arch sm_80 --out .");
    assert!(link.is_symlink() && fs::read_to_string(&real).unwrap().contains(".entry"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
