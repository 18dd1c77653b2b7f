//! Inputs for the examples, and the check of their outputs.

use anyhow::{Result, ensure};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tilewright_host::emulator::Report;
use tilewright_host::{DeviceTensor, HostTensor, Scalar, Stream};

/// Multiples of 1/64 from -2 to 2, which every float type holds exactly.
pub(crate) fn random(seed: u64, shape: &[usize]) -> Result<HostTensor<f64>> {
    let mut generator = SmallRng::seed_from_u64(seed);
    let values = (0..shape.iter().product()).map(|_| f64::from(generator.random::<i8>()) / 64.0);
    Ok(HostTensor::from_vec(shape, values.collect())?)
}

/// Copies a tensor to the stream's device, as `T`.
pub(crate) fn upload<T: Scalar>(
    stream: &Stream,
    host: &HostTensor<f64>,
) -> Result<DeviceTensor<T>> {
    Ok(host.convert::<T>()?.to_device(stream.device())?)
}

/// A·Bᵀ, for matrices that have at least one column.
pub(crate) fn product(a: &HostTensor<f64>, b: &HostTensor<f64>) -> Result<HostTensor<f64>> {
    let (shape, depth) = ([a.shape()[0], b.shape()[0]], a.shape()[1]);
    let (a, b) = (a.to_vec()?, b.to_vec()?);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum();
    let sums = a
        .chunks(depth)
        .flat_map(|a| b.chunks(depth).map(move |b| dot(a, b)));
    Ok(HostTensor::from_vec(&shape, sums.collect())?)
}

/// Compares every element with `expected` of its index, and gives the largest difference.
pub(crate) fn check<const RANK: usize>(
    actual: &DeviceTensor<impl Scalar>,
    tolerance: f64,
    expected: impl Fn([usize; RANK]) -> f64,
) -> Result<f64> {
    check_within(actual, |_| tolerance, expected)
}

/// The same, with a tolerance for each expected value.
pub(crate) fn check_within<const RANK: usize>(
    actual: &DeviceTensor<impl Scalar>,
    tolerance: impl Fn(f64) -> f64,
    expected: impl Fn([usize; RANK]) -> f64,
) -> Result<f64> {
    let (mut index, mut largest) = ([0; RANK], 0.0_f64);
    for found in actual.to_host()?.convert::<f64>()?.to_vec()? {
        let expected = expected(index);
        let error = (found - expected).abs();
        ensure!(
            error <= tolerance(expected),
            "element {index:?} is {found}, not {expected}"
        );
        largest = largest.max(error);
        for (position, extent) in index.iter_mut().zip(actual.shape()).rev() {
            *position = (*position + 1) % extent;
            if *position > 0 {
                break;
            }
        }
    }
    Ok(largest)
}

/// The emulator's profile of the last launch. A GPU gives none.
pub(crate) fn profile(stream: &Stream) -> Option<Report> {
    stream.take_reports().pop()
}
