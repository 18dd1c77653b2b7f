//! The stored form, which no later release may change without a new version.

use rand::SeedableRng;
use rand::rngs::SmallRng;
use tilewright::host::Scalar;
use tilewright::{HostTensor, Int4Format, Int4Input, bf16, f16};

use crate::device_of;
use crate::weights::{Packed, Weights};

/// The words and then the scales of [`sample`] in version 1, in hexadecimal. They were worked out from
/// the formulas in docs/int4.md, and not by `pack`.
const FROZEN: &str = include_str!("version-1.hex");

/// It has two strips, two lines of words and three groups, and the last of each is ragged.
fn sample() -> Weights<f16> {
    Weights::from_fn(
        Int4Format::stored(1, 70, 18, 32).unwrap(),
        |row, column| ((row * row + 5 * row / 3 + 7 * column + row * column / 2) % 16) as u8,
        |group, column| {
            [
                (1 + column + 18 * group) as f64 / 8.0,
                ((column + 5 * group) % 16) as f64,
            ]
        },
    )
}

fn frozen() -> (Vec<i32>, Vec<f16>) {
    let numbers = FROZEN
        .split_whitespace()
        .map(|word| u32::from_str_radix(word, 16).unwrap());
    let numbers = Vec::from_iter(numbers);
    let (words, scales) = numbers.split_at(2 * 2 * 128);
    (
        bytemuck::cast_slice(words).to_vec(),
        Vec::from_iter(scales.iter().map(|&bits| f16::from_bits(bits as u16))),
    )
}

fn identity(side: usize) -> Vec<f64> {
    Vec::from_iter((0..side * side).map(|index| f64::from(index / side == index % side)))
}

/// Each weight, rounded once.
fn rounded<T: Int4Input>(weights: &Weights<T>) -> Vec<f64> {
    let (k, n) = (weights.format.k(), weights.format.n());
    Vec::from_iter(
        (0..k * n).map(|index| weights.at(index / n, index % n).0.cast::<T>().cast::<f64>()),
    )
}

#[test]
fn packing_gives_the_frozen_sample() {
    let (words, scales) = sample().pack().unwrap();
    assert_eq!(Int4Format::VERSION, 1);
    assert_eq!(
        (words.shape(), scales.shape()),
        (&[2, 2, 128][..], &[3, 2, 32][..])
    );
    assert_eq!(
        (words.to_vec().unwrap(), scales.to_vec().unwrap()),
        frozen()
    );
}

#[test]
fn every_architecture_reads_the_frozen_sample() {
    let (device, sample, (words, scales)) = (device_of(3), sample(), frozen());
    let packed = Packed {
        format: sample.format,
        words: HostTensor::from_vec(&[2, 2, 128], words)
            .unwrap()
            .to_device(&device)
            .unwrap(),
        scales: HostTensor::from_vec(&[3, 2, 32], scales)
            .unwrap()
            .to_device(&device)
            .unwrap(),
    };
    assert_eq!(packed.exact_product(&identity(70)), rounded(&sample));
}

#[test]
fn a_weight_with_a_whole_zero_point_is_rounded_once() {
    fn check<T: Int4Input>() {
        let format = Int4Format::new(160, 70, 64).unwrap();
        let weights = Weights::<T>::random(format, false, &mut SmallRng::seed_from_u64(1));
        assert_eq!(
            weights.on(&device_of(3)).exact_product(&identity(160)),
            rounded(&weights)
        );
    }
    check::<bf16>();
    check::<f16>();
}

#[test]
fn packing_follows_the_strides_of_its_inputs() {
    fn by_columns<T: Scalar>(values: &[T], shape: [usize; 2]) -> HostTensor<T> {
        let rows = HostTensor::from_slice(&shape, values)
            .unwrap()
            .transposed()
            .to_vec()
            .unwrap();
        HostTensor::from_vec(&[shape[1], shape[0]], rows)
            .unwrap()
            .transposed()
    }
    let sample = sample();
    let [scales, zeros] = [&sample.scales, &sample.zeros].map(|values| by_columns(values, [3, 18]));
    let (words, scales) = sample
        .format
        .pack(&by_columns(&sample.q, [70, 18]), &scales, &zeros)
        .unwrap();
    assert_eq!(
        (words.to_vec().unwrap(), scales.to_vec().unwrap()),
        frozen()
    );
}
