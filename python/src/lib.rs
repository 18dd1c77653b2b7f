//! The stock operations, exported for the Python package.
//!
//! The caller allocates. Each function takes a `workspace`, which may be `None`, and gives 0 once it
//! has queued its work. If the workspace is too small it does nothing, and gives the bytes it needs.
#![forbid(unsafe_code)]

mod conv;
mod gemm;
mod recipes;

use tilewright::ffi::{Error, Output, Result};
use tilewright::{Activation, Device, DeviceTensor};

/// Evaluates `$body` with type aliases for the element types that `$dtypes` has.
macro_rules! with_types {
    ($dtypes:expr, <$t:ident, $out:ident> in [$($first:ty => $second:ty),* $(,)?], $body:expr, $otherwise:expr) => {{
        use tilewright::host::Scalar;
        $(if $dtypes == (<$first>::DTYPE, <$second>::DTYPE) {
            type $t = $first;
            type $out = $second;
            $body
        } else)* {
            Err(tilewright::ffi::Error::wrong_type($otherwise))
        }
    }};
}
use with_types;

/// Calls `run` with a workspace of at least `needed` bytes and gives 0, or else gives `needed`.
fn in_workspace(
    device: &Device,
    workspace: Option<Output<u8>>,
    needed: usize,
    run: impl FnOnce(&mut Output<u8>) -> tilewright::Result<()>,
) -> Result<usize> {
    match workspace {
        Some(mut workspace) if workspace.len() >= needed => run(&mut workspace)?,
        None if needed == 0 => run(&mut DeviceTensor::zeros(device, &[0])?.view_mut())?,
        _ => return Ok(needed),
    }
    Ok(0)
}

fn activation_named(name: Option<&str>) -> Result<Activation> {
    Ok(match name {
        None => Activation::Identity,
        Some("relu") => Activation::Relu,
        Some("gelu") => Activation::Gelu,
        Some("gelu_tanh") => Activation::GeluTanh,
        Some("silu") => Activation::Silu,
        Some(other) => {
            return Err(Error::wrong_value(format!(
                "`activation` must be None, \"relu\", \"gelu\", \"gelu_tanh\" or \"silu\", not {other:?}"
            )));
        }
    })
}
