//! Products of matrices, or of batches of them.

use tilewright::ffi::{AnyInput, AnyOutput, Output, Result};
use tilewright::{Complex32, Complex64, Gemm, Stream, bf16, f16};

use crate::recipes::{Key, run_cached};
use crate::{activation_named, with_types};

tilewright::export!(gemm(a, b, bias, activation, tf32, out, workspace));

#[allow(clippy::too_many_arguments, reason = "they are the foreign caller's")]
fn gemm(
    stream: &Stream,
    a: AnyInput,
    b: AnyInput,
    bias: Option<AnyInput>,
    activation: Option<&str>,
    tf32: bool,
    out: AnyOutput,
    workspace: Option<Output<u8>>,
) -> Result<usize> {
    let (dtypes, activation) = ((a.dtype(), out.dtype()), activation_named(activation)?);
    with_types!(
        dtypes,
        <T, Out> in [
            bf16 => bf16, bf16 => f32, f16 => f16, f16 => f32, f32 => f32, f64 => f64, i8 => i32,
            Complex32 => Complex32, Complex64 => Complex64,
        ],
        {
            let (a, b, mut out) = (a.typed::<T>()?, b.typed::<T>()?, out.typed::<Out>()?);
            let bias = bias.map(AnyInput::typed::<Out>).transpose()?;
            let mut key = Key::new(stream.device());
            key.numbers(&[activation as usize, tf32.into()]);
            key.tensor(&a);
            key.tensor(&b);
            let product = Gemm::new(&a, &b).activation(activation).tf32(tf32);
            run_cached!(product, key, bias, stream, workspace, out)
        },
        format!("there is no product of an `a` of {} that gives an `out` of {}", dtypes.0, dtypes.1)
    )
}
