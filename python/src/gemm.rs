//! Products of matrices, or of batches of them.

use tilewright::ffi::{AnyInput, AnyOutput, Error, Output, Result};
use tilewright::host::DType;
use tilewright::{Complex32, Complex64, Gemm, Stream, bf16, f16};

use crate::recipes::{Key, run_cached};
use crate::{activation_named, with_type};

tilewright::export!(@replayed true: gemm(a, b, bias, activation, tf32, out, workspace));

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
    let activation = activation_named(activation)?;
    macro_rules! run {
        ($t:ty => $($result:ty),*) => {
            with_type!(out as Out in [$($result),*], {
                let (a, b, mut out) = (a.typed::<$t>()?, b.typed::<$t>()?, out.typed::<Out>()?);
                let bias = bias.map(AnyInput::typed::<Out>).transpose()?;
                let mut key = Key::new(stream.device());
                key.numbers(&[activation as usize, tf32.into()]);
                key.tensor(&a);
                key.tensor(&b);
                let product = Gemm::new(&a, &b).activation(activation).tf32(tf32);
                run_cached!(product, key, bias, stream, workspace, out)
            })
        };
    }
    match a.dtype() {
        DType::Bf16 => run!(bf16 => bf16, f32),
        DType::F16 => run!(f16 => f16, f32),
        DType::F32 => run!(f32 => f32),
        DType::F64 => run!(f64 => f64),
        DType::I8 => run!(i8 => i32),
        DType::C32 => run!(Complex32 => Complex32),
        DType::C64 => run!(Complex64 => Complex64),
        other => Err(Error::wrong_type(format!(
            "`a` is a tensor of {other}, which has no plain product"
        ))),
    }
}
