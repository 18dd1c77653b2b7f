//! Gives the operators of `f16` and `bf16` the GPU's own instructions.
//!
//! Both types belong to the `half` crate, which computes in software on this target, and no other
//! crate may implement their operators. So the device build takes a copy of that crate in which some
//! public functions return early, with an instruction's result.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::{cache, cargo};

pub(crate) const CRATE: &str = "half";

/// Cargo shows the warnings of a crate that comes from a path, and they are not the author's.
const ATTRIBUTES: &str = "#![feature(asm_experimental_arch)] #![allow(warnings)] ";

const ADD: &str = "fn add(self, rhs: Self) -> Self::Output {";
const SUB: &str = "fn sub(self, rhs: Self) -> Self::Output {";
const MUL: &str = "fn mul(self, rhs: Self) -> Self::Output {";
const DIV: &str = "fn div(self, rhs: Self) -> Self::Output {";
const TO_F32: &str = "pub fn to_f32(self) -> f32 {";
const COMPARISONS: [(&str, &str); 5] = [
    ("eq", "=="),
    ("lt", "<"),
    ("le", "<="),
    ("gt", ">"),
    ("ge", ">="),
];

/// For a source file, the first lines of functions and what each returns instead.
#[rustfmt::skip]
fn results(file: &Path) -> Vec<(String, String)> {
    let instruction = |text: &str, class: &str, operands: &str| format!(
        "unsafe {{ let result; core::arch::asm!(\"{text};\", out({class}) result, {operands}, \
         options(pure, nomem, nostack)); result }}"
    );
    let half = |text: &str, operands: &str| format!("Self({})", instruction(text, "reg16", operands));
    let operator = |text: &str| half(text, "in(reg16) self.0, in(reg16) rhs.0");
    // sm_80 has only `fma` for bf16, which takes no immediates.
    let fma = |operands: &str, bits: u16| half(
        &format!("fma.rn.bf16 {{0}}, {operands}"),
        &format!("in(reg16) self.0, in(reg16) rhs.0, in(reg16) {bits}_u16"),
    );
    let (name, arithmetic) = if file.ends_with("src/binary16.rs") {
        ("f16", vec![
            (ADD, operator("add.rn.f16 {}, {}, {}")),
            (SUB, operator("sub.rn.f16 {}, {}, {}")),
            (MUL, operator("mul.rn.f16 {}, {}, {}")),
            (DIV, "Self::from_f32(self.to_f32() / rhs.to_f32())".into()),
            (TO_F32, instruction("cvt.f32.f16 {}, {}", "reg32", "in(reg16) self.0")),
            ("pub fn from_f32(value: f32) -> f16 {", half("cvt.rn.f16.f32 {}, {}", "in(reg32) value")),
        ])
    } else if file.ends_with("src/bfloat.rs") {
        let (one, minus_one, minus_zero) = (0x3f80, 0xbf80, 0x8000);
        ("bf16", vec![
            (ADD, fma("{1}, {3}, {2}", one)),
            (SUB, fma("{2}, {3}, {1}", minus_one)),
            (MUL, fma("{1}, {2}, {3}", minus_zero)),
            (TO_F32, "f32::from_bits(u32::from(self.0) << 16)".into()),
            ("pub fn from_f32(value: f32) -> bf16 {", half("cvt.rn.bf16.f32 {}, {}", "in(reg32) value")),
        ])
    } else {
        return Vec::new();
    };
    let comparisons = COMPARISONS.map(|(method, sign)| (
        format!("fn {method}(&self, other: &{name}) -> bool {{"),
        format!("Self::to_f32(*self) {sign} Self::to_f32(*other)"),
    ));
    arithmetic.into_iter().map(|(head, result)| (head.into(), result)).chain(comparisons).collect()
}

/// Writes the copy below `work_dir`, if cargo's `unit_graph` has the published crate. Gives its folder.
pub(crate) fn adapt(unit_graph: &str, work_dir: &Path) -> Result<Option<PathBuf>> {
    let graph: Value = serde_json::from_str(unit_graph)?;
    let mut units = graph["units"].as_array().into_iter().flatten();
    let original = units.find_map(|unit| {
        let is_published = unit["pkg_id"].as_str()?.starts_with("registry+");
        let root = Path::new(unit["target"]["src_path"].as_str()?);
        let is_wanted = is_published && unit["target"]["name"] == CRATE;
        root.ancestors().nth(2).filter(|_| is_wanted)
    });
    let Some(original) = original else {
        return Ok(None);
    };
    let key = cargo::fingerprint((original, include_str!("halves.rs")));
    let folder = work_dir.join(format!("{CRATE}-{key}"));
    let _lock = cargo::lock(&folder)?;
    cache::unless_done(&folder.join("copied"), &[], || copy(original, &folder))?;
    Ok(Some(folder))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
    } else if from.extension() == Some("rs".as_ref()) {
        let mut text = cargo::read(from)?;
        for (head, result) in results(from) {
            text = text.replace(&head, &format!("#[inline] {head} return {result};"));
        }
        if from.ends_with("src/lib.rs") {
            text.insert_str(0, ATTRIBUTES);
        }
        fs::write(to, text)?;
    } else {
        fs::write(to, fs::read(from)?)?;
    }
    Ok(())
}
