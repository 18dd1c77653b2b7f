//! `tilewright report FILE.ptx`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tilewright_testing::has_cuda_tools;

use crate::report;

/// `first` calls a function that has a loop and a stack frame. The target is one that CUDA 13 dropped.
const TWO_KERNELS: &str = "\
.version 7.0
.target sm_52
.address_size 64
.func (.param .b32 result) scramble(.param .b32 count) {
    .reg .b32 left, value; .reg .b64 place, offset; .reg .pred more; .local .b32 table[64];
    ld.param.b32 left, [count]; mov.b32 value, 1;
again:
    .pragma \"nounroll\";
    mad.lo.s32 value, value, value, left; cvt.u64.u32 offset, value; and.b64 offset, offset, 252;
    mov.u64 place, table; add.u64 place, place, offset; st.local.b32 [place], value;
    sub.s32 left, left, 1; setp.gt.s32 more, left, 0; @more bra again;
    ld.local.b32 value, [table+8]; st.param.b32 [result], value; ret;
}
.visible .entry first(.param .u64 data) .maxntid 64, 2, 1 {
    .reg .b64 address; .reg .b32 value; .shared .b32 kept[100];
    ld.param.u64 address, [data]; ld.global.b32 value, [address]; st.volatile.shared.b32 [kept], value;
    { .param .b32 x; .param .b32 y; st.param.b32 [x], value; call (y), scramble, (x); ld.param.b32 value, [y]; }
    st.global.b32 [address], value; ret;
}
.visible .entry second() { ret; }
";

/// The text and the JSON's kernels, or the error.
fn outcome(file: &Path, arguments: &[&str]) -> Result<(String, Vec<Value>), String> {
    let saved = tempfile::NamedTempFile::new().unwrap();
    let mut command = report();
    command.arg(file).args(arguments).arg("--json");
    let output = command.arg(saved.path()).output().unwrap();
    if !output.status.success() {
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let mut findings: Value = serde_json::from_slice(&fs::read(saved.path()).unwrap()).unwrap();
    let kernels = serde_json::from_value(findings["kernels"].take()).unwrap();
    Ok((String::from_utf8(output.stdout).unwrap(), kernels))
}

fn outcome_of(bytes: impl AsRef<[u8]>, arguments: &[&str]) -> Result<(String, Vec<Value>), String> {
    let file = tempfile::NamedTempFile::with_suffix(".ptx").unwrap();
    fs::write(&file, bytes).unwrap();
    outcome(file.path(), arguments)
}

fn witness(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/witness/data/{name}.ptx"))
}

#[test]
fn tritons_product_has_its_loop_and_its_occupancy() {
    if !has_cuda_tools() {
        return;
    }
    let arguments = ["--shared-bytes=100000", "--loops"];
    let (text, kernels) = outcome(&witness("sm80_f16_row_row"), &arguments).unwrap();
    let [kernel] = &kernels[..] else {
        panic!("{text}")
    };
    assert_eq!(
        [&kernel["arch"], &kernel["name"]],
        ["sm_80", "with_pointers"]
    );
    let occupancy = json!({"blocks": 1, "share": 0.0625, "limited_by": "shared"});
    assert_eq!(kernel["occupancy"], occupancy);

    // The PTX has each `mma` once, in its only loop.
    let ptx = fs::read_to_string(witness("sm80_f16_row_row")).unwrap();
    let [main] = &kernel["loops"].as_array().unwrap()[..] else {
        panic!("{text}")
    };
    let products = ptx.matches("mma.sync").count();
    assert_eq!(main["by_name"]["HMMA"], products);
    assert_eq!(text.matches("HMMA.16816").count(), products, "{text}");
    assert!(main["issue_cycles"].as_u64() > main["instructions"].as_u64());
}

#[test]
fn a_kernel_from_nvcc_with_no_launch_bounds_says_what_it_assumes() {
    if !has_cuda_tools() {
        return;
    }
    let (text, kernels) = outcome(&witness("nvcc/sm90_split_k"), &[]).unwrap();
    assert!(text.contains("assuming 256 threads in a block"), "{text}");
    assert_eq!(kernels[0]["loops"][0]["by_name"]["FFMA"], 1, "{text}");
    assert_eq!(kernels[0]["occupancy"]["blocks"], 8);
    let (text, kernels) = outcome(&witness("nvcc/sm90_split_k"), &["--threads=1024"]).unwrap();
    assert!(!text.contains("assum"), "{text}");
    assert_eq!(kernels[0]["occupancy"]["blocks"], 2);
}

#[test]
fn each_entry_has_its_own_figures_however_the_file_was_saved() {
    if !has_cuda_tools() {
        return;
    }
    let from_windows = format!("\u{feff}{}\0", TWO_KERNELS.replace('\n', "\r\n"));
    for ptx in [TWO_KERNELS, &from_windows] {
        let (_, kernels) = outcome_of(ptx, &[]).unwrap();
        let figures = kernels.iter().map(|own| {
            let fields = ["name", "arch", "threads", "shared_bytes", "stack_bytes"];
            json!([
                fields.map(|field| &own[field]),
                own["loops"].as_array().unwrap().len()
            ])
        });
        let expected = json!([
            [["first", "sm_75", 128, 400, 256], 1],
            [["second", "sm_75", 256, 0, 0], 0]
        ]);
        assert_eq!(Value::from_iter(figures), expected);
    }
    let (text, kernels) = outcome_of(TWO_KERNELS, &["sec", "--arch=sm_120"]).unwrap();
    assert!(
        text.contains("second, for sm_120") && kernels.len() == 1,
        "{text}"
    );
}

#[test]
fn a_loop_is_followed_through_a_jump_table() {
    if !has_cuda_tools() {
        return;
    }
    let cases = ["add", "min", "max", "inc", "dec"]
        .map(|name| format!("case_{name}: red.global.{name}.u32 [address+4], 3; bra next;"));
    let ptx = format!(
        ".version 8.0 .target sm_90 .address_size 64
         .entry k(.param .u64 data) {{
             .reg .b64 address; .reg .b32 index; .reg .pred more; ld.param.u64 address, [data];
             table: .branchtargets case_add, case_min, case_max, case_inc, case_dec;
             again: ld.volatile.global.b32 index, [address]; brx.idx index, table; {}
             next: setp.ne.u32 more, index, 0; @more bra again; ret;
         }}",
        cases.concat()
    );
    let (text, kernels) = outcome_of(ptx, &[]).unwrap();
    assert_eq!(kernels[0]["loops"][0]["by_name"]["BRX"], 1, "{text}");
}

#[test]
fn a_bad_file_or_option_is_an_error_that_names_the_cause() {
    let check = |found: Result<_, String>, cause: &str| {
        let error = found.expect_err(cause);
        assert!(error.contains(cause), "{cause} is not in: {error}");
    };
    check(
        outcome(Path::new("missing.ptx"), &[]),
        "missing.ptx: No such file",
    );
    check(outcome(Path::new("/"), &[]), "directory");
    for (bytes, cause) in [
        (&b""[..], "it is empty"),
        (b"\x7fELF\x02", "a binary, not PTX"),
        (b"\x50\xed\x55\xba\xff", "not text"),
        (b"\xff\xfe.\0v\0", "UTF-16"),
        (b"\0\0\0\0", "not PTX"),
        (b"__global__ void k() {}", "not PTX"),
        (b"/* .version 8.0 .target sm_80 .entry k() {}", "not PTX"),
        (b".version 8.0 .target sm_80 // .entry k", "has no kernel"),
    ] {
        check(outcome_of(bytes, &[]), cause);
    }
    for (argument, cause) in [
        ("--threads=0", "1 to 1024 threads, not 0"),
        ("--threads=1025", "not 1025"),
        ("--arch=compute_90", "`compute_90` is not an architecture"),
        ("--arch=sm_61", "from sm_70 on"),
    ] {
        check(outcome_of(TWO_KERNELS, &[argument]), cause);
    }
    if !has_cuda_tools() {
        return;
    }
    check(
        outcome_of(TWO_KERNELS, &["third"]),
        "there are first, second",
    );
    for (right, wrong, cause) in [
        ("7.0", "99.0", "wrong CUDA release"),
        ("sm_52", "sm_990", "wrong CUDA release"),
        ("mad.lo", "mud.lo", "line 9"),
        ("{ ret; }", "{ ret;", "ptxas failed"),
    ] {
        check(outcome_of(TWO_KERNELS.replace(right, wrong), &[]), cause);
    }
}

#[test]
fn a_missing_assembler_comes_with_the_way_to_get_it() {
    let (empty, mut command) = (tempfile::tempdir().unwrap(), report());
    command.arg(witness("sm80_f16_row_row"));
    let output = command.env("PATH", empty.path()).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        error.contains("cannot run ptxas") && error.contains("conda install"),
        "{error}"
    );
    assert_eq!(output.status.code(), Some(1));
}
