//! The rules against `ptxas`: both must refuse the same forms, at every version and target.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use tilewright_isa::{Feature, Version};
use tilewright_testing::has_cuda_tools;

const NEWEST: Version = Version(9, 0);
/// The last minor version of each major one, from 3 on.
const LAST_MINORS: [u32; 7] = [2, 3, 0, 5, 8, 8, 0];
/// Those that bring something new.
const TARGETS: [&str; 17] = [
    "sm_30", "sm_32", "sm_50", "sm_52", "sm_53", "sm_60", "sm_61", "sm_70", "sm_72", "sm_75",
    "sm_80", "sm_86", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_100a",
];

fn versions() -> impl Iterator<Item = Version> {
    (LAST_MINORS.into_iter().zip(3..))
        .flat_map(|(last, major)| (0..=last).map(move |minor| Version(major, minor)))
}

/// Every choice from the lists in parentheses.
fn expand(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('(') else {
        return vec![fill_registers(line)];
    };
    let (choices, after) = rest.split_once(')').unwrap();
    let each = |choice| expand(&format!("{before}{choice}{after}"));
    choices.split('|').flat_map(each).collect()
}

fn fill_registers(line: &str) -> String {
    let (opcode, operands) = line.split_once(' ').unwrap_or((line, ""));
    let mut registers = opcode.split('.').filter_map(|modifier| match modifier {
        "pred" => Some("p"),
        "f32x2" => Some("d"),
        "e4m3x2" | "e5m2x2" | "e2m3x2" | "e3m2x2" | "ue8m0x2" => Some("h"),
        _ => match modifier.trim_start_matches(['b', 'f', 's', 't', 'u']) {
            "8" | "16" => Some("h"),
            "32" | "16x2" => Some("r"),
            "64" => Some("d"),
            "128" => Some("q"),
            _ => None,
        },
    });
    let mut operands = operands.replace('/', "|");
    for name in ["A", "B"].into_iter().filter(|_| !line.starts_with('.')) {
        operands = operands.replace(name, registers.next().unwrap_or(name));
    }
    while let Some(star) = operands.find('*') {
        let count = operands[star + 1..][..1].parse().unwrap();
        let vector = vec![&operands[star - 1..star]; count].join(",");
        operands.replace_range(star - 1..star + 2, &format!("{{{vector}}}"));
    }
    format!("{opcode} {operands}")
}

/// What `ptxas` says of each form that it refuses, by the form's index.
fn refusals(forms: &[String], version: Version, target: &str) -> BTreeMap<usize, String> {
    let mut text = format!(".version {version} .target {target} .address_size 64");
    let mut in_kernel = false;
    for (index, form) in forms.iter().enumerate() {
        if !in_kernel && !form.starts_with('.') {
            in_kernel = true;
            text += " .entry kernel(.param .b64 pointer) { .reg .pred p; .reg .b16 h;";
            text += " .reg .b32 r; .reg .b64 d;";
        }
        let mut form = form.replace("NAME", &format!("name{index}"));
        if version < Version(7, 1) {
            // `ptxas` would stop reading there.
            form = form.replace(" _,", " d,");
        }
        let is_wide = in_kernel && form.contains("b128");
        text += &match is_wide {
            true => format!("\n{{ .reg .b128 q; {form} }}"),
            false => format!("\n{form}"),
        };
    }
    // An error of its own stops `ptxas` before it generates code.
    text += "\nadd.u32 p; }";
    let report = assemble(&text, target);
    let errors = report.lines().filter_map(|line| {
        let (number, error) = line.split_once(", line ")?.1.split_once("; error")?;
        Some((number.parse::<usize>().ok()? - 2, error.to_owned()))
    });
    let mut errors = BTreeMap::from_iter(errors);
    let last = report.lines().rev().nth(1);
    assert!(errors.remove(&forms.len()).is_some(), "{last:?}");
    errors
}

fn assemble(text: &str, target: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("forms.ptx"), text).unwrap();
    let is_old = target.parse::<tilewright_isa::Target>() < "sm_80".parse();
    let mut ptxas = Command::new("ptxas");
    ptxas.args(["forms.ptx", "-arch", if is_old { "sm_80" } else { target }]);
    String::from_utf8(ptxas.current_dir(&folder).output().unwrap().stderr).unwrap()
}

fn features(form: &str) -> Vec<Feature<'_>> {
    let mut words = form.split([' ', ';']).filter(|word| !word.is_empty());
    let operands = words.clone().count() - 1;
    let opcode = words.next().unwrap();
    let others = words.filter(|word| word.starts_with(['.', '%']));
    let mut features = vec![Feature::new(opcode, operands)];
    features.extend(others.map(|word| Feature::new(word, 0)));
    features
}

/// The forms that are PTX for Hopper or for Blackwell.
fn valid_forms() -> Vec<String> {
    let lines = include_str!("forms.txt").lines();
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
    let (origins, forms): (Vec<&&str>, Vec<_>) = (lines.iter())
        .flat_map(|line| expand(line).into_iter().map(move |form| (line, form)))
        .unzip();
    let refused = ["sm_90a", "sm_100a"].map(|target| refusals(&forms, NEWEST, target));
    let is_valid = |index: &usize| refused.iter().any(|errors| !errors.contains_key(index));
    let valid = Vec::from_iter((0..forms.len()).filter(is_valid));
    for line in &lines {
        let is_used = valid.iter().any(|&index| origins[index] == line);
        assert!(is_used, "ptxas takes no form of `{line}`");
    }
    valid.iter().map(|&index| forms[index].clone()).collect()
}

#[test]
fn the_rules_refuse_the_forms_that_ptxas_does() {
    if !has_cuda_tools() {
        return;
    }
    let forms = valid_forms();
    let mut differences = BTreeMap::new();
    for name in TARGETS {
        let target = name.parse().unwrap();
        let first = Feature::new(name, 0).version(target);
        // For each form, the version that it needs and whether the target has it.
        let needs = Vec::from_iter(forms.iter().map(|form| {
            let features = features(form);
            let fits = features.iter().all(|it| it.check(NEWEST, target).is_ok());
            let version = features.iter().map(|it| it.version(target)).max();
            version.filter(|_| fits)
        }));
        for version in versions().filter(|&version| version >= first) {
            let refused = refusals(&forms, version, name);
            for (index, (form, needed)) in forms.iter().zip(&needs).enumerate() {
                let error = refused.get(&index);
                if error.is_none() != needed.is_some_and(|needed| needed <= version) {
                    let verdict = format!("at {version} on {name}, ptxas says {error:?}");
                    differences.entry(form).or_insert(verdict);
                }
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn each_target_starts_at_the_version_that_ptxas_wants() {
    if !has_cuda_tools() {
        return;
    }
    let others = "35 37 62 87 100f 103 103a 103f 110 110a 110f 120 120a 120f 121 121a 121f";
    let others = others.split(' ').map(|name| format!("sm_{name}"));
    for name in BTreeSet::from_iter(others.chain(TARGETS.map(String::from))) {
        let assembles = |version| {
            let text = format!(".version {version} .target {name} .entry kernel {{ ret; }}");
            !assemble(&text, &name).contains("error")
        };
        let first = Feature::new(&name, 0).version(name.parse().unwrap());
        let before = versions().filter(|&version| version < first).last();
        assert!(assembles(first) && !before.is_some_and(assembles), "{name}");
    }
}
