//! Launches the kernel, and exports that function to Python.

use tilewright::ffi::{Input, Output, Result};
use tilewright::layout::{RowMajor, include_ptx};
use tilewright::{Ptx, Stream};

pub static KERNELS: &[Ptx] = include_ptx!();

tilewright::export!(transpose(source, target));

/// Python's CUDA tensors come with its current stream, and its CPU tensors run on the emulator.
pub fn transpose(stream: &Stream, source: Input<f32>, mut target: Output<f32>) -> Result<()> {
    let source = source.lend::<RowMajor>()?;
    let (rows, columns) = source.shape();
    target.check_shape(&[columns, rows])?;

    let grid = source.tile_count::<kernels::Tile>();
    // SAFETY: no threads race: each block writes its own tile, and a barrier orders the shared one.
    unsafe { stream.launch::<kernels::transpose>(KERNELS, grid, (source, target.lend_mut()?)) }?;
    Ok(())
}
