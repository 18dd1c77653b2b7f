//! Quantising to 8-bit floats, their products, and grouped products.

use tilewright::ffi::{AnyInput, AnyOutput, Error, Input, Output, Result};
use tilewright::{GroupedGemm, Quantize, ScaledGemm, Scaling, Stream, bf16, e4m3, e5m2, f16};

use crate::{run_direct, with_type};

tilewright::export!(@replayed true:
    quantize(x, scaling, scales, out, workspace),
    scaled_gemm(a, b, a_scales, b_scales, out, workspace),
    grouped_gemm(a, b, ends, a_scales, b_scales, out, workspace),
);

fn quantize(
    stream: &Stream,
    x: AnyInput,
    scaling: &str,
    mut scales: Output<f32>,
    out: AnyOutput,
    workspace: Option<Output<u8>>,
) -> Result<usize> {
    let scaling = match scaling {
        "tensor" => Scaling::Tensor,
        "rows" => Scaling::Rows,
        "columns" => Scaling::Columns,
        "row_blocks" => Scaling::RowBlocks,
        "blocks" => Scaling::Blocks,
        _ => {
            return Err(Error::wrong_value(format!(
                "there is no `scaling` {scaling:?}"
            )));
        }
    };
    with_type!(x as T in [bf16, f16, f32], with_type!(out as Q in [e4m3, e5m2], {
        let x = x.typed::<T>()?;
        run_direct!(Quantize::new(&x, scaling, &mut scales), stream, workspace, out.typed::<Q>()?)
    }))
}

fn scaled_gemm(
    stream: &Stream,
    a: AnyInput,
    b: AnyInput,
    a_scales: Input<f32>,
    b_scales: Input<f32>,
    out: AnyOutput,
    workspace: Option<Output<u8>>,
) -> Result<usize> {
    with_type!(a as A in [e4m3, e5m2], with_type!(b as B in [e4m3, e5m2], {
        let (a, b) = (a.typed::<A>()?, b.typed::<B>()?);
        with_type!(out as Out in [bf16, f16, f32], {
            run_direct!(ScaledGemm::new(&a, &b, &a_scales, &b_scales), stream, workspace, out.typed::<Out>()?)
        })
    }))
}

fn grouped_gemm(
    stream: &Stream,
    a: AnyInput,
    b: AnyInput,
    ends: Input<i32>,
    a_scales: Option<Input<f32>>,
    b_scales: Option<Input<f32>>,
    out: AnyOutput,
    workspace: Option<Output<u8>>,
) -> Result<usize> {
    with_type!(out as Out in [bf16, f16, f32], match (a_scales, b_scales) {
        (None, None) => {
            let (a, b) = (a.typed()?, b.typed()?);
            run_direct!(GroupedGemm::new(&a, &b, &ends), stream, workspace, out.typed::<Out>()?)
        }
        (Some(a_scales), Some(b_scales)) => {
            let (a, b) = (a.typed()?, b.typed()?);
            let product = GroupedGemm::scaled(&a, &b, &ends, &a_scales, &b_scales);
            run_direct!(product, stream, workspace, out.typed::<Out>()?)
        }
        _ => Err(Error::wrong_type("`a_scales` and `b_scales` must be given together")),
    })
}
