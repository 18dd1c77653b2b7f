//! `tilewright new`, and the project that it writes.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Gives the exit status, and all that was printed.
fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code(), text)
}

fn new(parent: &Path, name: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    outcome(command.args(["new", "--", name]).current_dir(parent))
}

#[test]
fn the_project_passes_as_written_and_its_race_and_bank_conflict_are_found() {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let name = "a user's folder/My-first_1";
    let project = scratch.join(name);
    let _ = fs::remove_dir_all(&project);
    assert_eq!(new(scratch, name).0, Some(0));

    // With our versions and our target folder, most of its dependencies are compiled already.
    let lock = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.lock");
    fs::copy(lock, project.join("Cargo.lock")).unwrap();
    let cargo = |arguments: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["--offline", "--color=never"])
            .arg("--config=profile.dev.package.tilewright-emulator.opt-level=0")
            .args(arguments)
            .env("CARGO_TARGET_DIR", scratch.parent().unwrap())
            .env_remove("TILEWRIGHT_DEVICE")
            .current_dir(&project);
        outcome(&mut cargo)
    };
    let (status, text) = cargo(&["test"]);
    assert!(
        status == Some(0) && text.contains("2 passed") && !text.contains("warning"),
        "{text}"
    );
    let has_tools = tilewright_testing::has_cuda_tools();
    if has_tools {
        let (status, text) = cargo(&["test", "--", "--ignored"]);
        assert!(status == Some(0) && text.contains("1 passed"), "{text}");
    }

    let kernel = project.join("kernels/src/lib.rs");
    let source = fs::read_to_string(&kernel).unwrap();
    fs::write(&kernel, source.replace("sync_threads();", "")).unwrap();
    let (status, text) = cargo(&["test"]);
    assert!(status != Some(0) && text.contains("race"), "{text}");
    let copies = Vec::from_iter(
        (1..)
            .zip(source.lines())
            .filter(|(_, line)| line.contains("::copy(")),
    );
    assert_eq!(copies.len(), 2);
    let [load, store] = [0, 1].map(|copy| format!("kernels/src/lib.rs:{}:", copies[copy].0));
    assert!(text.contains(&load) && text.contains(&store), "{text}");

    // Six tiles have 32 columns each, and without padding each takes 31 passes too many.
    fs::write(&kernel, source.replace("(33, 1)", "(32, 1)")).unwrap();
    let conflict = format!("5952        31.00  {store}");
    let (status, text) = cargo(&["run", "--", "report"]);
    assert!(text.contains(&conflict) && !text.contains(&load), "{text}");
    assert!(text.contains("no wasted sectors"), "{text}");
    let (expected, ending) = match has_tools {
        true => (0, "256 threads, 4096 bytes of shared memory"),
        false => (1, "must be on the PATH"),
    };
    assert!(status == Some(expected) && text.contains(ending), "{text}");
    let (status, text) = cargo(&["test", "--", "--ignored"]);
    assert!(status != Some(0) && text.contains(&conflict), "{text}");
}

#[test]
fn a_bad_name_is_refused_and_nothing_is_made() {
    let folder = tempfile::tempdir().unwrap();
    for (name, cause) in [
        ("1st", "start with a letter"),
        ("-x", "start with a letter"),
        ("two words", "only ASCII letters"),
        ("inner/a\"\nb = \"c", "only ASCII letters"),
        ("kernél", "only ASCII letters"),
        ("missing/..", "start with a letter"),
        (&"a".repeat(65), "longer than 64"),
        ("test", "reserves"),
        ("tilewright_host", "own packages"),
    ] {
        let (status, text) = new(folder.path(), name);
        assert!(status == Some(1) && text.contains(cause), "{name}: {text}");
    }
    for (name, cause) in [
        ("lambda", "uses that name"),
        ("tvm-ffi", "uses that name"),
        ("op-", "must end with"),
    ] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
        let (status, text) = outcome(command.args(["new", "--python", name]).current_dir(&folder));
        assert!(status == Some(1) && text.contains(cause), "{name}: {text}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn what_exists_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine/Cargo.toml");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, "mine").unwrap();
    for (name, cause) in [
        ("mine", "mine already exists"),
        (".", "already exists"),
        ("mine/Cargo.toml", "already exists"),
        ("mine/Cargo.toml/inner", "cannot make the folder"),
    ] {
        let (status, text) = new(folder.path(), name);
        assert!(status == Some(1) && text.contains(cause), "{name}: {text}");
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
}
