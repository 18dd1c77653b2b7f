//! Whether a result is right.

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use tilewright::DeviceTensor;
use tilewright::host::Scalar;

/// Elements are fetched in chunks. A result of more chunks has this many read, from its first to its last.
const CHUNK: usize = 1 << 22;
const MOST_CHUNKS: usize = 64;
/// The products that the host computes for one result.
const PRODUCTS: usize = 1 << 24;
const LEAST_SAMPLES: usize = 64;
/// A prime that is longer than a chunk never repeats a sample. This one is far from any power of
/// two, so it strays over all of a chunk of such a length too.
const STEP: usize = 2_654_435_761;

/// What is known of the right result.
pub(super) struct Reference<'a> {
    /// The element at an offset.
    pub(super) expected: &'a (dyn Fn(usize) -> f64 + Sync),
    /// The products in each. With none, all are compared.
    pub(super) depth: usize,
    pub(super) tolerance: f64,
}

impl Reference<'_> {
    /// Compares a sample of a vector with float64, and all that is read with the peer's. Gives the
    /// sample's relative error.
    pub(super) fn check<T: Scalar>(
        &self,
        result: &DeviceTensor<T>,
        peer: Option<&DeviceTensor<T>>,
    ) -> Result<f64> {
        let (len, all) = (result.len(), result.len().div_ceil(CHUNK));
        let chunks = all.min(MOST_CHUNKS);
        let wanted = PRODUCTS.checked_div(self.depth).unwrap_or(usize::MAX);
        let wanted = wanted.max(LEAST_SAMPLES).div_ceil(chunks);
        let (mut error, mut norm) = (0.0, 0.0);
        for chunk in 0..chunks {
            let start = chunk * (all - 1) / (chunks - 1).max(1) * CHUNK;
            let fetch = |tensor: &DeviceTensor<T>| {
                tensor
                    .view()
                    .slice(0, start..len.min(start + CHUNK))?
                    .to_vec()
            };
            let values = fetch(result)?;
            if let Some(place) = values
                .par_iter()
                .position_first(|&next| !wide(next).is_finite())
            {
                let (offset, value) = (start + place, values[place]);
                bail!("the element at offset {offset} is {value}, so it may not have been written");
            }
            if let Some(peer) = peer {
                self.compare(start, &values, &fetch(peer)?)?;
            }
            let squares = (0..wanted.min(values.len())).into_par_iter().map(|sample| {
                let place = sample * STEP % values.len();
                let expected = (self.expected)(start + place);
                ((wide(values[place]) - expected).powi(2), expected.powi(2))
            });
            let sums = squares.reduce(|| (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            (error, norm) = (error + sums.0, norm + sums.1);
        }
        let relative = if error == 0.0 {
            0.0
        } else {
            (error / norm).sqrt()
        };
        ensure!(
            relative <= self.tolerance,
            "the result is {relative:.1e} from float64, but rounding explains only {:.1e}",
            self.tolerance
        );
        Ok(relative)
    }

    /// The sample would miss one wrong tile among thousands.
    fn compare<T: Scalar>(&self, start: usize, ours: &[T], theirs: &[T]) -> Result<()> {
        let squares: f64 = theirs.par_iter().map(|&value| wide(value).powi(2)).sum();
        let typical = (squares / theirs.len() as f64).sqrt();
        let differs = |(&ours, &theirs): (&T, &T)| {
            let (ours, theirs) = (wide(ours), wide(theirs));
            (ours - theirs).abs() > 4.0 * self.tolerance * (theirs.abs() + typical)
        };
        match ours.par_iter().zip(theirs).position_first(differs) {
            Some(place) => bail!(
                "the element at offset {} is {}, but the peer's is {}",
                start + place,
                ours[place],
                theirs[place]
            ),
            None => Ok(()),
        }
    }
}

fn wide(value: impl Scalar) -> f64 {
    value.cast()
}

#[test]
fn one_wrong_or_unwritten_element_is_found() {
    let (device, len) = (tilewright::Device::emulator(), 1000);
    let reference = Reference {
        expected: &|offset| offset as f64,
        // So deep that only the least sample is compared with float64.
        depth: PRODUCTS,
        tolerance: 1e-6,
    };
    let check = |change: fn(&mut [f32]), has_peer: bool| {
        let mut values = Vec::from_iter((0..len).map(|offset| offset as f32));
        let peer = DeviceTensor::from_slice(&device, &[len], &values).unwrap();
        change(&mut values);
        let ours = DeviceTensor::from_slice(&device, &[len], &values).unwrap();
        let checked = reference.check(&ours, has_peer.then_some(&peer));
        checked.map_err(|error| error.to_string())
    };
    assert_eq!(check(|_| (), true), Ok(0.0));
    let message = check(|values| values[7] = 8.0, true).unwrap_err();
    assert_eq!(message, "the element at offset 7 is 8, but the peer's is 7");
    let message = check(|values| values[999] = f32::NAN, false).unwrap_err();
    assert!(message.contains("offset 999 is NaN"), "{message}");
    let message = check(
        |values| values.iter_mut().for_each(|value| *value *= 1.001),
        false,
    );
    assert!(message.unwrap_err().contains("1.0e-3 from float64"));
}

#[test]
fn the_sample_reaches_each_part_of_a_result_whose_length_is_a_power_of_two() {
    let (device, len) = (tilewright::Device::emulator(), 1 << 12);
    let ones = DeviceTensor::full(&device, &[len], 1.0_f32).unwrap();
    for wrong in 0..16 {
        let reference = Reference {
            expected: &|offset| f64::from(1 + u8::from(16 * offset / len == wrong)),
            depth: PRODUCTS,
            tolerance: 1e-6,
        };
        assert!(reference.check(&ones, None).is_err(), "part {wrong}");
    }
}
