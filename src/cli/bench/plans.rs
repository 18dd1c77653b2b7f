//! `tilewright bench --plan`: what an H100 would get for each product.

use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Number;
use tilewright::{Device, Recipe, bf16};

use super::cases::Case;
use super::problem::{Element, Problem};

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    m: usize,
    n: usize,
    k: usize,
    kernel: Option<&'static str>,
    tile: Option<[usize; 3]>,
    cluster: [usize; 2],
    /// Whole, but for stream-K.
    splits: Option<Number>,
    workspace_bytes: usize,
    recipe: String,
    estimated_microseconds: f64,
}

/// Writes a line of JSON for each plain product in bf16.
pub(super) fn write(cases: &[Case], out: &mut dyn Write) -> Result<()> {
    // The emulator's default is an H100 SXM.
    let device = Device::emulator();
    for case in cases {
        let Problem::Gemm(product) = case.problem else {
            continue;
        };
        if product.element != Element::Bf16 || product.fused.is_some() {
            continue;
        }
        let matrices = product.matrices();
        let recipe =
            Recipe::of_gemm::<bf16, bf16>(&device, matrices.each_ref().map(|own| own.layout()));
        let recipe = recipe.with_context(|| format!("cannot plan {}", case.name))?;
        let splits = recipe.splits();
        let line = Line {
            name: &case.name,
            m: product.m,
            n: product.n,
            k: product.k,
            kernel: recipe.kernel(),
            tile: recipe.tile(),
            cluster: recipe.cluster(),
            splits: match splits.fract() {
                0.0 => Some(Number::from(splits as u64)),
                _ => Number::from_f64(splits),
            },
            workspace_bytes: recipe.workspace_bytes(),
            recipe: recipe.to_string(),
            estimated_microseconds: recipe.estimate().as_nanos() as f64 / 1e3,
        };
        writeln!(out, "{}", serde_json::to_string(&line)?)?;
    }
    Ok(())
}
