//! Checks the Hopper GEMM with the gated finish.

use tilewright_example_kernels::swiglu::{Narrow, SwiGluHost, swiglu};
use tilewright_host::{DeviceTensor, Result, Stream, bf16};
use tilewright_kernels::gemm::{Division, Shares, tile_counts};
use tilewright_layout::launch::Arch;

use crate::KERNELS;
use crate::support::{check_within, product, random, upload};

pub(crate) type Matrix = DeviceTensor<bf16>;

/// silu(x·gateᵀ) ⊙ (x·upᵀ), for `x` of shape (M, K, 1) and weights of shape (N, K, 1).
pub(crate) fn gated(stream: &Stream, x: &Matrix, gate: &Matrix, up: &Matrix) -> Result<Matrix> {
    let (m, n, k) = (x.shape()[0], gate.shape()[0], x.shape()[1]);
    let mut hidden = DeviceTensor::zeros(stream.device(), &[m, n, 1])?;

    // Rows of tiles, columns of tiles, steps along K and matrices.
    let tiles = tile_counts::<Narrow>([m, n, k, 1]);
    let blocks = stream.device().multiprocessors();
    let schedule = Shares::new(tiles, Division::Split(1), blocks, 1)?;

    let weights = (gate.lend()?, up.lend()?);
    let output = hidden.lend_mut()?;
    let arguments = (x.lend()?, weights, schedule, SwiGluHost { output });
    // SAFETY: the schedule gives each tile of the result to one block.
    unsafe { stream.launch::<swiglu>(KERNELS, blocks, arguments) }?;
    Ok(hidden)
}

pub(crate) fn run(stream: &Stream) -> anyhow::Result<()> {
    if !stream.device().supports(Arch::Sm90a) {
        println!("  skipped: it needs a Hopper GPU, or TILEWRIGHT_DEVICE=emulator");
        return Ok(());
    }
    let (m, n, k) = (130, 200, 72);
    let [x, gate, up] = [
        random(1, &[m, k])?,
        random(2, &[n, k])?,
        random(3, &[n, k])?,
    ];
    let batch = |matrix| {
        let mut tensor = upload(stream, matrix)?;
        tensor.reshape(&[matrix.shape()[0], k, 1])?;
        anyhow::Ok(tensor)
    };
    let hidden = gated(stream, &batch(&x)?, &batch(&gate)?, &batch(&up)?)?;

    let (gates, ups) = (product(&x, &gate)?, product(&x, &up)?);
    let expected = |[row, column, _]: [usize; 3]| {
        let gate = gates[[row, column]];
        gate / (1.0 + (-gate).exp()) * ups[[row, column]]
    };
    // Rounding to bf16 errs by 2⁻⁸ of a value at most.
    let tolerance = |expected: f64| 4e-3 * expected.abs() + 1e-6;
    check_within(&hidden, tolerance, expected)?;
    println!("  {m} x {n} x {k}: within the rounding of bf16");
    Ok(())
}
