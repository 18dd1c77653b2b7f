//! The forward pass of attention.

use tilewright::ffi::{AnyInput, AnyOutput, Output, Result};
use tilewright::{Attention, Stream, bf16, f16};

use crate::{run_direct, with_type};

tilewright::export!(@replayed true: attention(
    q,
    k,
    v,
    causal,
    scale,
    log_sum_exp,
    out,
    workspace
));

fn attention(
    stream: &Stream,
    q: AnyInput,
    k: AnyInput,
    v: AnyInput,
    causal: bool,
    scale: Option<f32>,
    mut log_sum_exp: Option<Output<f32>>,
    out: AnyOutput,
    workspace: Option<Output<u8>>,
) -> Result<usize> {
    with_type!(q as T in [bf16, f16], {
        let (q, k, v) = (q.typed::<T>()?, k.typed()?, v.typed()?);
        let attention = scale.into_iter().fold(Attention::new(&q, &k, &v).causal(causal), Attention::scale);
        let attention = log_sum_exp.iter_mut().fold(attention, Attention::log_sum_exp);
        run_direct!(attention, stream, workspace, out.typed()?)
    })
}
