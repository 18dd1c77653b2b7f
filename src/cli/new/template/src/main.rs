//! Runs the kernel: on the emulator, or with `TILEWRIGHT_DEVICE=cuda` on a GPU.
//!
//! `cargo run -- report` gives its bank conflicts, wasted sectors, registers and loops instead.

use tilewright::layout::{RowMajor, include_ptx};
use tilewright::report::{Kernel, Profile};
use tilewright::{Device, DeviceTensor, Ptx, Stream};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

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
    Ok(DeviceTensor::from_slice(device, &[rows, columns], &values)?)
}

/// The emulator's stream, after the launches that the report is about. Add your own kernels here.
fn profiled() -> Result<Stream> {
    let stream = Stream::new(&Device::emulator())?;
    transpose(&stream, &counting(stream.device(), 64, 96)?)?;
    Ok(stream)
}

fn report() -> Result<()> {
    let profile = Profile::take(&profiled()?)?;
    println!("{profile}");
    // This part needs NVIDIA's `ptxas` and `nvdisasm`, but no GPU.
    for kernel in Kernel::of_launches(KERNELS, &profile)? {
        println!("{kernel}");
    }
    Ok(())
}

fn main() -> Result<()> {
    if std::env::args_os().nth(1) == Some("report".into()) {
        return report();
    }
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
        let stream = profiled()?;
        let traffic = stream.take_reports()[0].traffic("");
        // A warp's 32 adjacent floats fill four sectors of 32 bytes.
        assert_eq!(traffic.sectors_per_request(), Some(4.0));
        assert_eq!(traffic.bank_conflicts, 0);
        Ok(())
    }

    #[test]
    #[ignore = "needs ptxas and nvdisasm: run `cargo test -- --include-ignored`"]
    fn nothing_spills_or_conflicts() -> Result<()> {
        tilewright::report::assert_no_spill_or_conflict(KERNELS, &profiled()?);
        Ok(())
    }
}
