//! Products of 8-bit floats, grouped products and quantisation, on the device that
//! `TILEWRIGHT_DEVICE` names.

mod barriers;
mod faults;
#[allow(dead_code, reason = "it is shared with the other operations' tests")]
#[path = "../operations/framed.rs"]
mod framed;
mod machine_code;
mod products;
mod quantize;
mod refusals;
#[allow(dead_code, reason = "as above")]
#[path = "../operations/support.rs"]
mod support;

use tilewright::host::Scalar;
use tilewright::{Arch, Device, DeviceTensor};

/// A device with this many multiprocessors if it is emulated, unless it is no Hopper.
fn hopper(multiprocessors: usize) -> Option<Device> {
    let device = support::device_of(multiprocessors);
    (support::archs(&device).contains(&Arch::Sm90a)).then_some(device)
}

/// A row-major tensor whose elements follow from their places in it.
fn tensor<T: Scalar>(
    device: &Device,
    shape: &[usize],
    element: impl Fn(usize) -> f32,
) -> DeviceTensor<T> {
    let elements = (0..shape.iter().product()).map(|index| element(index).cast());
    DeviceTensor::from_slice(device, shape, &Vec::from_iter(elements)).unwrap()
}
