//! Packing 4-bit weights, and products with them.

use tilewright::ffi::{AnyInput, AnyOutput, Input, Output, Result};
use tilewright::{Int4Format, Int4Gemm, Stream, bf16, f16};

use crate::{run_direct, with_type};

tilewright::export!(pack_int4(
    q,
    scales,
    zeros,
    version,
    k,
    n,
    group,
    words,
    packed_scales
));
tilewright::export!(@replayed true: int4_gemm(a, words, scales, version, k, n, group, bias, out, workspace));

/// It packs on the host, so unlike the others it waits, and has no workspace.
fn pack_int4(
    _: &Stream,
    q: Input<u8>,
    scales: AnyInput,
    zeros: AnyInput,
    version: u32,
    k: usize,
    n: usize,
    group: usize,
    mut words: Output<i32>,
    packed_scales: AnyOutput,
) -> Result<()> {
    let format = Int4Format::stored(version, k, n, group)?;
    with_type!(scales as T in [bf16, f16], {
        let packed = format.pack::<T>(&q, &scales.typed()?, &zeros.typed()?)?;
        words.copy_from(&packed.0)?;
        Ok(packed_scales.typed()?.copy_from(&packed.1)?)
    })
}

fn int4_gemm(
    stream: &Stream,
    a: AnyInput,
    words: Input<i32>,
    scales: AnyInput,
    version: u32,
    k: usize,
    n: usize,
    group: usize,
    bias: Option<AnyInput>,
    out: AnyOutput,
    workspace: Option<Output<u8>>,
) -> Result<usize> {
    let format = Int4Format::stored(version, k, n, group)?;
    with_type!(scales as T in [bf16, f16], {
        let (a, scales, bias) = (a.typed::<T>()?, scales.typed()?, bias.map(AnyInput::typed).transpose()?);
        let product = bias.iter().fold(Int4Gemm::new(&a, format, &words, &scales), Int4Gemm::bias);
        run_direct!(product, stream, workspace, out.typed()?)
    })
}
