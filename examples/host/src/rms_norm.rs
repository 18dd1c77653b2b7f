//! Checks RMSNorm with quantisation on short, ragged and full rows, of which the first is zeros.

use anyhow::{Result, ensure};
use tilewright_example_kernels::rms_norm::{LONGEST, rms_norm_to_fp8};
use tilewright_host::{DeviceTensor, Stream, bf16, e4m3};
use tilewright_layout::launch::Arch;

use crate::KERNELS;
use crate::support::{check, profile, random, upload};

const ROWS: usize = 3;
const EPSILON: f32 = 1e-5;

pub(crate) fn run(stream: &Stream) -> Result<()> {
    if !stream.device().supports(Arch::Sm90a) {
        println!("  skipped: it needs a Hopper GPU, or TILEWRIGHT_DEVICE=emulator");
        return Ok(());
    }
    for columns in [8, 2056, LONGEST] {
        let (mut x, weights) = (random(1, &[ROWS, columns])?, random(2, &[1, columns])?);
        x.view_mut().select(0, 0)?.fill(0.0)?;
        let inputs = [upload::<bf16>(stream, &x)?, upload(stream, &weights)?];
        let mut q = DeviceTensor::full(stream.device(), &[ROWS, columns], e4m3::NAN)?;
        let mut scales = DeviceTensor::<f32>::zeros(stream.device(), &[ROWS, 1])?;

        let (of_x, of_weights) = (inputs[0].lend()?, inputs[1].lend()?);
        let arguments = (of_x, of_weights, EPSILON, q.lend_mut()?, scales.lend_mut()?);
        // SAFETY: each element has one writer.
        unsafe { stream.launch::<rms_norm_to_fp8>(KERNELS, ROWS, arguments) }?;

        let normalized = |row| {
            let squares: f64 = (0..columns).map(|column| x[[row, column]].powi(2)).sum();
            let root = (squares / columns as f64 + f64::from(EPSILON)).sqrt();
            Vec::from_iter(
                (0..columns).map(|column| x[[row, column]] / root * weights[[0, column]]),
            )
        };
        let y = Vec::from_iter((0..ROWS).map(normalized));
        let peak = |row: usize| y[row].iter().fold(0.0, |most, y| y.abs().max(most));
        check(&scales, 1e-8, |[row, _]| peak(row) / 448.0)?;
        let (found, scales) = (q.to_vec()?, scales.to_vec()?);
        for (index, (&found, exact)) in found.iter().zip(y.concat()).enumerate() {
            // e4m3 has three bits of fraction, and steps of 2⁻⁹ near zero.
            let exact = exact / f64::from(scales[index / columns]);
            let bound = (exact.abs() / 16.0).max(1.0 / 1024.0) * 1.0001;
            let error = (f64::from(found) - exact).abs();
            ensure!(error <= bound, "element {index} is {found}, not {exact}");
        }
        if let Some(report) = profile(stream) {
            let read = report.traffic("").global_bytes_read as usize;
            ensure!(read == 2 * 2 * ROWS * columns, "it read {read} bytes");
        }
        println!("  {ROWS} x {columns}: within the rounding of e4m3");
    }
    Ok(())
}
