//! Runs the kernel: on the emulator, or with `TILEWRIGHT_DEVICE=cuda` on a GPU.

use tilewright::host::Result;
use tilewright::layout::{RowMajor, include_ptx};
use tilewright::{Device, DeviceTensor, Ptx, Stream};

static KERNELS: &[Ptx] = include_ptx!();

fn transpose(stream: &Stream, matrix: &DeviceTensor<f32>) -> Result<DeviceTensor<f32>> {
    let source = matrix.lend::<RowMajor>()?;
    let (rows, columns) = source.shape();
    let mut result = DeviceTensor::zeros(stream.device(), &[columns, rows])?;

    let grid = source.tile_count::<kernels::Tile>();
    // SAFETY: no threads race: each block writes its own tile, and a barrier orders the shared one.
    unsafe { stream.launch::<kernels::transpose>(KERNELS, grid, (source, result.lend_mut()?)) }?;
    Ok(result)
}

fn counting(device: &Device, rows: usize, columns: usize) -> Result<DeviceTensor<f32>> {
    let values = Vec::from_iter((0..rows * columns).map(|value| value as f32));
    DeviceTensor::from_slice(device, &[rows, columns], &values)
}

fn main() -> Result<()> {
    let device = Device::from_env()?;
    let result = transpose(&Stream::new(&device)?, &counting(&device, 2, 3)?)?;
    println!("on {device}:\n{result}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ragged_tiles_are_transposed() -> Result<()> {
        let device = Device::from_env()?;
        let matrix = counting(&device, 70, 45)?;
        let result = transpose(&Stream::new(&device)?, &matrix)?;
        assert_eq!(result.to_vec()?, matrix.transposed().to_vec()?);
        Ok(())
    }

    #[test]
    fn accesses_coalesce_and_avoid_bank_conflicts() -> Result<()> {
        let stream = Stream::new(&Device::emulator())?;
        transpose(&stream, &counting(stream.device(), 64, 96)?)?;
        let traffic = stream.take_reports()[0].traffic("");
        // A warp's 32 adjacent floats fill four sectors of 32 bytes.
        assert_eq!(traffic.sectors_per_request(), Some(4.0));
        assert_eq!(traffic.bank_conflicts, 0);
        Ok(())
    }
}
