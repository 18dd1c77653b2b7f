//! Modules that use something newer than their `.version` or `.target`.

use tilewright_emulator::{Error, Module};

/// The line and the reason of a refusal. `items` are on line 3, and `code` is on line 5, where no
/// thread reaches it.
fn refusal(version: &str, target: &str, items: &str, code: &str) -> Option<(u32, String)> {
    let text = format!(
        ".version {version}\n.target {target}\n.address_size 64 {items}\n\
         .entry kernel() {{ .reg .b32 r; .reg .b64 d; ret;\n{code} }}"
    );
    match Module::parse(&text) {
        Ok(_) => None,
        Err(Error::Parse { line, message }) => Some((line, message)),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn an_instruction_is_refused_with_what_it_needs() {
    for (code, old, new, needs) in [
        (
            "mul.bf16x2 r, r, r;",
            "8.3 sm_80",
            "7.8 sm_90",
            "`mul.bf16x2` needs sm_90 or higher, and the module has sm_80",
        ),
        (
            "fence.proxy.tensormap::generic.release.gpu;",
            "8.2 sm_90a",
            "8.3 sm_90",
            "needs .version 8.3 or later, and the module has 8.2",
        ),
        (
            "setmaxnreg.inc.sync.aligned.u32 64;",
            "8.0 sm_90",
            "8.0 sm_90a",
            "needs sm_90a,",
        ),
        (
            "wgmma.fence.sync.aligned;",
            "8.7 sm_100a",
            "8.0 sm_90a",
            "needs sm_90a,",
        ),
        (
            "max.xorsign.abs.f32 r, r, r;",
            "7.0 sm_80",
            "7.2 sm_86",
            "sm_86 or higher and .version 7.2",
        ),
        (
            "mbarrier.arrive.b64 d, [d], 2;",
            "8.0 sm_80",
            "7.8 sm_90",
            "sm_90",
        ),
        (
            "mov.u32 r, %clusterid.x;",
            "8.0 sm_80",
            "7.8 sm_90",
            "`%clusterid` needs sm_90",
        ),
        (
            "{ .reg .f16x2 pair; }",
            "8.0 sm_52",
            "4.2 sm_53",
            "`.f16x2` needs sm_53",
        ),
    ] {
        let parse = |header: &str| {
            let (version, target) = header.split_once(' ').unwrap();
            refusal(version, target, "", code)
        };
        let (line, why) = parse(old).unwrap();
        assert!(line == 5 && why.contains(needs), "{line}: {why}");
        assert_eq!(parse(new), None);
    }
}

#[test]
fn other_kernels_and_functions_count_too() {
    for (items, needs) in [
        (
            ".entry other() .reqnctapercluster 2 { ret; }",
            "`.reqnctapercluster` needs sm_90",
        ),
        (
            ".func unused() { griddepcontrol.wait; }",
            "`griddepcontrol.wait` needs sm_90",
        ),
        (
            ".entry other(.param .b8 a, .param .align 8 .b8 b[4345]) { ret; }",
            "4353 bytes of parameters",
        ),
    ] {
        let (line, why) = refusal("8.0", "sm_80", items, "").unwrap();
        assert!(line == 3 && why.contains(needs), "{line}: {why}");
        assert_eq!(refusal("8.1", "sm_90", items, ""), None);
    }
}

#[test]
fn the_version_must_have_the_target() {
    for (version, target, words) in [
        ("7.8", "sm_90a", "`sm_90a` needs .version 8.0 or later"),
        ("6.5", "compute_80", "`sm_80` needs .version 7.0 or later"),
        ("8.0", "hopper", "`hopper` is not a target"),
        ("8", "sm_80", "`8` is not a version"),
    ] {
        let (_, why) = refusal(version, target, "", "").unwrap();
        assert!(why.contains(words), "{why}");
    }
}
