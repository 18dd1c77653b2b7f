//! Checks the Hopper GEMM with the finish that normalises rows.

use anyhow::Result;
use tilewright_example_kernels::epilogue::{NormalizeHost, Tiling, embed};
use tilewright_host::{DeviceTensor, Stream, bf16};
use tilewright_kernels::gemm::{Division, Shares, tile_counts};
use tilewright_layout::launch::Arch;

use crate::KERNELS;
use crate::support::{check, product, random, upload};

pub(crate) fn run(stream: &Stream) -> Result<()> {
    embed_rows(stream, Division::Split(1))
}

pub(crate) fn embed_rows(stream: &Stream, division: Division) -> Result<()> {
    if !stream.device().supports(Arch::Sm90a) {
        println!("  skipped: it needs a Hopper GPU, or TILEWRIGHT_DEVICE=emulator");
        return Ok(());
    }
    let (m, n, k) = (200, 96, 136);
    let (inputs, weights) = (random(1, &[m, k])?, random(2, &[n, k])?);
    let (mut a, mut b) = (
        upload::<bf16>(stream, &inputs)?,
        upload::<bf16>(stream, &weights)?,
    );
    // The main loop takes batches, as (rows, K, matrices).
    a.reshape(&[m, k, 1])?;
    b.reshape(&[n, k, 1])?;
    let mut output = DeviceTensor::<bf16>::zeros(stream.device(), &[m, n])?;

    let finish = NormalizeHost {
        output: output.lend_mut()?,
        epsilon: 1e-12,
    };
    let tiles = tile_counts::<Tiling>([m, n, k, 1]);
    let blocks = stream.device().multiprocessors();
    let schedule = Shares::new(tiles, division, blocks, 1)?;
    // SAFETY: each row has one warpgroup to write it, as the finish asserts.
    unsafe { stream.launch::<embed>(KERNELS, blocks, (a.lend()?, b.lend()?, schedule, finish)) }?;

    let sums = product(&inputs, &weights)?;
    let length = |row| (0..n).fold(0.0, |length, column| sums[[row, column]].hypot(length));
    let lengths: Vec<_> = (0..m).map(length).collect();
    // Below 1, rounding to bf16 errs by 2⁻⁹ at most.
    let error = check(&output, 2e-3, |[row, column]| {
        sums[[row, column]] / lengths[row]
    })?;
    println!("  {m} x {n} x {k}: within {error:.1e}");
    Ok(())
}
