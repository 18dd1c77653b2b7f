//! The `src/lib.rs` of the tutorial's last step, which `test_new_project.py` builds.

use kernels::swiglu::{Narrow, SwiGluHost, swiglu};
use tilewright::ffi::{Input, Output, Result};
use tilewright::layout::include_ptx;
use tilewright::{Ptx, Stream, bf16};
use tilewright_kernels::gemm::{Division, Shares, tile_counts};

pub static KERNELS: &[Ptx] = include_ptx!();

tilewright::export!(gated(x, gate, up, hidden));

pub fn gated(
    stream: &Stream,
    x: Input<bf16>,
    gate: Input<bf16>,
    up: Input<bf16>,
    mut hidden: Output<bf16>,
) -> Result<()> {
    let (&[m, k, 1], &[n, ..]) = (x.shape(), gate.shape()) else {
        return Err(tilewright::ffi::Error::wrong_value("`x` must be (M, K, 1)"));
    };
    gate.check_shape(&[n, k, 1])?;
    up.check_shape(&[n, k, 1])?;
    hidden.check_shape(&[m, n, 1])?;

    let tiles = tile_counts::<Narrow>([m, n, k, 1]);
    let blocks = stream.device().multiprocessors();
    let schedule = Shares::new(tiles, Division::Split(1), blocks, 1)?;

    let weights = (gate.lend()?, up.lend()?);
    let output = hidden.lend_mut()?;
    let arguments = (x.lend()?, weights, schedule, SwiGluHost { output });
    // SAFETY: the schedule gives each tile of the result to one block.
    unsafe { stream.launch::<swiglu>(KERNELS, blocks, arguments) }?;
    Ok(())
}
