//! The stock operations, exported for the Python package.
//!
//! The caller allocates. Each function takes a `workspace`, which may be `None`, and gives 0 once it
//! has queued its work. If the workspace is too small it does nothing, and gives the bytes it needs.
#![forbid(unsafe_code)]
#![allow(clippy::too_many_arguments, reason = "they are the foreign caller's")]

mod attention;
mod conv;
mod fp8;
mod gemm;
mod int4;
mod recipes;

use tilewright::ffi::{Error, Output, Result};
use tilewright::{Activation, Device, DeviceTensor};

/// Evaluates `$body` with `$alias` for the element type of the argument `$tensor`, which must be in the list.
macro_rules! with_type {
    ($tensor:ident as $alias:ident in [$($type:ty),*], $body:expr) => {
        match $tensor.dtype() {
            $(<$type as tilewright::host::Scalar>::DTYPE => {
                type $alias = $type;
                $body
            })*
            other => Err(tilewright::ffi::Error::wrong_type(format!(
                "`{}` must be a tensor of one of {}, not of {other}",
                stringify!($tensor),
                stringify!([$($type),*]),
            ))),
        }
    };
}
use with_type;

/// Runs an operation that needs no recipe, as [`in_workspace`] does.
macro_rules! run_direct {
    ($operation:expr, $stream:expr, $workspace:expr, $result:expr) => {{
        let (mut result, operation) = ($result, $operation);
        let needed = operation.workspace_bytes(&result)?;
        crate::in_workspace($stream.device(), $workspace, needed, |workspace| {
            operation.plan_with(workspace, &mut result)?.run($stream)
        })
    }};
}
use run_direct;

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
