//! Files of shapes, with a JSON object for each.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::cases::{Case, Group};
use super::problem::{Element, Layer, Pass, Problem, Product};

/// More than any GPU holds, and few enough that no count overflows.
const MOST_BYTES: f64 = (1_u64 << 40) as f64;

/// A misspelt field must not pass for an absent one, so the fields that are only notes are listed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GemmLine {
    name: String,
    m: usize,
    n: usize,
    k: usize,
    #[serde(default)]
    a_transposed: bool,
    #[serde(default)]
    b_transposed: bool,
    #[serde(default)]
    storage: Storage,
    #[serde(default, rename = "source")]
    _source: IgnoredAny,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Storage {
    #[default]
    RowMajor,
    ColumnMajor,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConvLine {
    name: String,
    c: usize,
    h: usize,
    w: usize,
    k: usize,
    r: usize,
    s: usize,
    stride: Option<[usize; 2]>,
    pad: Option<[usize; 2]>,
    dilation: Option<[usize; 2]>,
    p: Option<usize>,
    q: Option<usize>,
    count: Option<usize>,
    #[serde(default, rename = "gemm_mnk_per_image")]
    _product: IgnoredAny,
    #[serde(default, rename = "source")]
    _source: IgnoredAny,
}

pub(super) fn products(path: &Path) -> Result<Vec<Case>> {
    read(path, |line: GemmLine| {
        let GemmLine { m, n, k, .. } = line;
        check_range(1, &[("m", m), ("n", n), ("k", k)])?;
        let by_rows = line.storage == Storage::RowMajor;
        let product = Product {
            element: Element::Bf16,
            m,
            n,
            k,
            row_major: [line.a_transposed, line.b_transposed, false].map(|flips| flips != by_rows),
            fused: None,
        };
        Ok(Case::new(Group::Shapes, &line.name, Problem::Gemm(product)))
    })
}

pub(super) fn layers(path: &Path, batch: usize) -> Result<Vec<Case>> {
    read(path, |line: ConvLine| {
        let ConvLine {
            c, h, w, k, r, s, ..
        } = line;
        let count = line.count.unwrap_or(1);
        let layer = Layer {
            batch,
            image: [h, w],
            channels: c,
            filters: k,
            taps: [r, s],
            stride: line.stride.unwrap_or([1; 2]),
            padding: line.pad.unwrap_or([0; 2]),
            dilation: line.dilation.unwrap_or([1; 2]),
            pass: Pass::Forward,
        };
        check_range(1, &[("c", c), ("h", h), ("w", w), ("k", k)])?;
        check_range(1, &[("r", r), ("s", s), ("count", count)])?;
        check_range(1, &layer.stride.map(|stride| ("stride", stride)))?;
        check_range(1, &layer.dilation.map(|dilation| ("dilation", dilation)))?;
        check_range(0, &layer.padding.map(|padding| ("pad", padding)))?;
        let [_, p, q, _] = layer.shapes()[2];
        ensure!(p > 0 && q > 0, "the filter does not fit the padded image");
        ensure!(
            line.p.unwrap_or(p) == p && line.q.unwrap_or(q) == q,
            "the other fields give p = {p} and q = {q}"
        );
        let case = Case::new(Group::Conv, &line.name, Problem::Conv(layer));
        Ok(Case { count, ..case })
    })
}

fn check_range(least: usize, fields: &[(&str, usize)]) -> Result<()> {
    for &(name, value) in fields {
        let most = i32::MAX as usize;
        ensure!(
            (least..=most).contains(&value),
            "{name} is {value}, but must be from {least} to {most}"
        );
    }
    Ok(())
}

fn read<Line: DeserializeOwned>(
    path: &Path,
    case: impl Fn(Line) -> Result<Case>,
) -> Result<Vec<Case>> {
    let cases = || {
        let text = fs::read_to_string(path)?;
        let lines = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let mut cases = Vec::new();
        for line in lines.into_iter() {
            let checked = case(line?).and_then(|case| {
                ensure!(
                    !case.name.contains(char::is_control),
                    "its name has a control character"
                );
                ensure!(
                    case.problem.least_bytes() <= MOST_BYTES,
                    "its tensors take more than a TiB"
                );
                Ok(case)
            });
            cases.push(checked.with_context(|| format!("in shape {}", cases.len() + 1))?);
        }
        ensure!(!cases.is_empty(), "it has none");
        Ok(cases)
    };
    cases().with_context(|| format!("cannot read the shapes in {}", path.display()))
}
