//! The command carries counts of Triton's products, and not their PTX. This keeps the two alike.

use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;
use tilewright::report::{Kernel, Options, sass};

const FOLDER: &str = "tests/report/triton";
const RECORD: &str = "src/cli/report/triton.jsonl";

/// A line of the record: the heading of a file, and its counts for an architecture.
fn count(ptx: &str, heading: &Value, arch: &str) -> Value {
    let number = |value: &Value| value.as_u64().unwrap() as usize;
    let mut options = Options::default();
    options.arch = Some(arch.to_owned());
    options.dynamic_shared_bytes = Some(number(&heading["shared_bytes"]));
    options.gemm = Some(sass::Gemm {
        tile: [0, 1, 2].map(|mode| number(&heading["tile"][mode])),
        element_bytes: number(&heading["element_bytes"]),
        threads: 32 * number(&heading["warps"]),
    });
    let mut line = heading.clone();
    line["counts"] = serde_json::to_value(&Kernel::of_ptx(ptx, &options).unwrap()[0]).unwrap();
    line["counts"].as_object_mut().unwrap().remove("loops");
    line
}

/// Without what differs from run to run. Reading may change a float's last bit, so both sides are read.
fn read(record: &str) -> Vec<Value> {
    let line = |text| {
        let mut line: Value = serde_json::from_str(text).unwrap();
        line["counts"]["ptxas_seconds"].take();
        line
    };
    record.lines().map(line).collect()
}

#[test]
fn the_recorded_counts_are_those_of_the_ptx() {
    if !tilewright_testing::has_cuda_tools() {
        return;
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let recorded = read(&fs::read_to_string(root.join(RECORD)).unwrap());
    let release = sass::ptxas_version().unwrap();
    let is_foreign = |line: &Value| line["counts"]["ptxas"] != release;
    if recorded.iter().any(is_foreign) && std::env::var_os("TILEWRIGHT_NO_SKIP").is_none() {
        return tilewright_testing::skip("they were recorded with another release of ptxas");
    }

    let entries = fs::read_dir(root.join(FOLDER)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter(|name| name.ends_with(".ptx")));
    names.sort();
    let lines = |name: &String| {
        let (file, mut lines) = (format!("{FOLDER}/{name}"), String::new());
        let ptx = fs::read_to_string(root.join(&file)).unwrap();
        let heading: Value = serde_json::from_str(&ptx.lines().next().unwrap()[2..]).unwrap();
        let arches = ["sm_80", "sm_90a"].into_iter();
        for arch in arches.skip_while(|&arch| heading["arch"] != arch) {
            let mut line = count(&ptx, &heading, arch);
            line["counts"]["file"] = file.clone().into();
            line["counts"]["ptxas"] = release.clone().into();
            lines += &format!("{line}\n");
        }
        lines
    };
    let fresh: String = names.par_iter().map(lines).collect();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("triton.jsonl");
    fs::write(&path, &fresh).unwrap();
    assert!(
        !recorded.is_empty() && recorded == read(&fresh),
        "{RECORD} is out of date: replace it with {}",
        path.display()
    );
}
