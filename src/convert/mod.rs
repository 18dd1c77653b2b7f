//! Copies and conversions on the device.

mod launch;
mod piece;

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DeviceTensor, DynTensor, Error, Result, Scalar, Stream, Writable};

pub(crate) use piece::{Piece, Side};

/// Queues a copy of `source` into `target`, with each element [cast](Scalar::cast). Both may have
/// any strides.
///
/// Copies, and conversions between `f32` and `f16` or `bf16`, move 16 bytes at a time where both
/// sides are aligned, and transpose through shared memory. Other pairs go element by element.
///
/// ```
/// use tilewright::host::{Device, DeviceTensor, Stream, f16};
///
/// let device = Device::from_env()?;
/// let source = DeviceTensor::from_slice(&device, &[2, 2], &[1.0_f32, 2.0, 3.0, 4.0])?;
/// let mut target = DeviceTensor::<f16>::zeros(&device, &[2, 2])?;
/// tilewright::convert(&Stream::new(&device)?, &source.transposed(), &mut target)?;
/// assert_eq!(target.to_vec()?, [1.0, 3.0, 2.0, 4.0].map(f16::from_f32));
/// # Ok::<(), tilewright::host::Error>(())
/// ```
///
/// # Errors
/// If the shapes differ, or a tensor is another device's.
pub fn convert<T: Scalar, U: Scalar>(
    stream: &Stream,
    source: &DynTensor<T, impl DeviceAccessible, impl Access>,
    target: &mut DynTensor<U, impl DeviceAccessible, impl Writable>,
) -> Result<()> {
    if source.shape() != target.shape() {
        return Err(Error::ShapeMismatch {
            expected: target.shape().to_vec(),
            found: source.shape().to_vec(),
        });
    }
    if source.is_empty() {
        return Ok(());
    }
    let sides = [Side::of(source), Side::of(target)];
    let (strides, mut launches) = ([source.strides(), target.strides()], Vec::new());
    Piece::new(sides, source.shape(), strides).prepare(stream.device(), &mut launches)?;
    launches.iter().try_for_each(|launch| stream.run(launch))
}

/// Queues [`convert`] into a new row-major tensor.
///
/// # Errors
/// If the memory cannot be had, or `source` is another device's.
pub fn converted<U: Scalar>(
    stream: &Stream,
    source: &DynTensor<impl Scalar, impl DeviceAccessible, impl Access>,
) -> Result<DeviceTensor<U>> {
    let mut target = DeviceTensor::zeros(stream.device(), source.shape())?;
    convert(stream, source, &mut target)?;
    Ok(target)
}
