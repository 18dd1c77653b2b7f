//! The memory that a run takes, and what it shows while it lasts.
#![cfg(target_os = "linux")]

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use tilewright::f16;

use crate::{Folder, program};

/// The most bytes that a command had resident, as last seen before it ended.
fn peak_memory(folder: &Folder, line: &str) -> usize {
    let mut command = folder.command(&format!("{line} --device emulator"));
    let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn().unwrap(), None);
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let figure = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = (figure.and_then(|own| own.trim_end_matches("kB").trim().parse().ok())).or(peak);
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{line}");
    peak.map(|kilobytes: usize| kilobytes << 10).unwrap()
}

/// With an alpha of 0 all is read, converted and uploaded, but the emulator has next to nothing to do.
#[test]
fn memory_is_within_five_times_the_operands() {
    const COUNT: usize = 1 << 22;
    let folder = Folder::new();
    let ones = vec![f16::ONE; COUNT];
    for (name, shape) in [
        ("row.npy", &[1, 1 << 16][..]),
        ("matrix.npy", &[1 << 16, 64]),
        ("image.npy", &[1, 256, 256, 64]),
        ("filter.npy", &[1, 1, 1, 64]),
        ("dy.npy", &[1, 8, 8, 1]),
        ("video.npy", &[1, 64, 16, 64, 64]),
        ("cube.npy", &[1, 64, 1, 1, 1]),
    ] {
        folder.save(name, shape, &ones[..shape.iter().product()]);
    }
    let idle = peak_memory(&folder, "gemm -m 1 -n 64 -k 64 --dtype f16 --alpha 0");
    for (line, elements) in [
        ("gemm row.npy matrix.npy", COUNT),
        ("gemm row.npy matrix.npy --dtype bf16", COUNT),
        ("conv image.npy filter.npy --stride 32", COUNT),
        (
            "conv image.npy dy.npy --stride 32 --gradient filter --size 1",
            COUNT,
        ),
        (
            "conv video.npy cube.npy --stride 16 --channels-first",
            COUNT,
        ),
        // Padding each row of B would take eight times its size.
        ("gemm -m 1 -n 1 -k 2097152", COUNT),
    ] {
        let extra = peak_memory(&folder, &format!("{line} --alpha 0")).saturating_sub(idle);
        assert!(
            extra <= 5 * elements * size_of::<f16>(),
            "`{line}` took {extra} bytes more"
        );
    }
}

#[test]
fn a_long_run_shows_its_progress_on_a_terminal() {
    if !tilewright_testing::has_program("script") {
        return;
    }
    // `script` gives the command a terminal, and hangs it up when it is ended itself.
    let line = r#"exec "$PROGRAM" gemm -m 2048 -n 2048 -k 512 --device emulator > /dev/null"#;
    let mut script = Command::new("script");
    script.args(["--quiet", "--command", line, "/dev/null"]);
    script
        .env("PROGRAM", program())
        .env("TERM", "xterm")
        .env("SHELL", "/bin/sh");
    let mut child = script
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut terminal, mut shown, mut piece) =
        (child.stdout.take().unwrap(), String::new(), [0; 256]);
    let has_count = |shown: &str| {
        let mut frames = shown.split('\r');
        frames.any(|frame| frame.contains('/') && frame.contains("blocks"))
    };
    while !has_count(&shown) {
        let length = terminal.read(&mut piece).unwrap();
        assert!(length > 0, "it showed only {shown:?}");
        shown += &String::from_utf8_lossy(&piece[..length]);
    }
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn nothing_is_drawn_in_a_pipe() {
    let line = "gemm -m 512 -n 512 -k 512 --device emulator";
    let (status, _, errors) = Folder::new().status_with(&[("TERM", "xterm")], line);
    assert_eq!((status, &*errors), (Some(0), ""));
}
