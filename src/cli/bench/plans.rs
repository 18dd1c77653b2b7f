//! `tilewright bench --plan`: what an H100 would get for each product and convolution.

use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Number;
use tilewright::{Device, Recipe, bf16};

use super::cases::Case;
use super::problem::{Element, Pass, Problem, Product};

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    #[serde(flatten)]
    work: Work,
    kernel: Option<&'static str>,
    tile: Option<[usize; 3]>,
    cluster: [usize; 2],
    /// Whole, but for stream-K.
    splits: Option<Number>,
    workspace_bytes: usize,
    recipe: String,
    estimated_microseconds: f64,
    /// The problem's multiply-adds over those that its tiles issue.
    useful_share: f64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Work {
    Gemm { m: usize, n: usize, k: usize },
    Conv { pass: Pass },
}

/// Writes a line of JSON for each plain product and convolution in bf16.
pub(super) fn write(cases: &[Case], out: &mut dyn Write) -> Result<()> {
    // The emulator's default is an H100 SXM.
    let device = Device::emulator();
    for case in cases {
        let Some((work, recipe)) = plan(&device, &case.problem) else {
            continue;
        };
        let recipe = recipe.with_context(|| format!("cannot plan {}", case.name))?;
        let splits = recipe.splits();
        let line = Line {
            name: &case.name,
            work,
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
            useful_share: case.problem.operations() / 2.0 / recipe.multiply_adds(),
        };
        writeln!(out, "{}", serde_json::to_string(&line)?)?;
    }
    Ok(())
}

/// A fused problem gets none, as it has the plain one's recipe.
fn plan(device: &Device, problem: &Problem) -> Option<(Work, tilewright::Result<Recipe>)> {
    match *problem {
        Problem::Gemm(product) if product.element == Element::Bf16 && product.fused.is_none() => {
            let (Product { m, n, k, .. }, matrices) = (product, product.matrices());
            let layouts = matrices.each_ref().map(|own| own.layout());
            let recipe = Recipe::of_gemm::<bf16, bf16>(device, layouts);
            Some((Work::Gemm { m, n, k }, recipe))
        }
        Problem::Conv(layer) if layer.pass != Pass::FusedForward => {
            let ([x, w, _], pass) = (layer.shapes(), layer.pass);
            let recipe = Recipe::of_conv::<bf16, bf16>(device, pass.into(), [&x, &w], |conv| {
                layer.with_window(conv)
            });
            Some((Work::Conv { pass }, recipe))
        }
        _ => None,
    }
}
