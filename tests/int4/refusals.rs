//! Bad input is an error that names the values.

use tilewright::host::{EmulatedGpu, TensorView};
use tilewright::{Arch, Device, DeviceTensor, HostTensor, Int4Format, Int4Gemm, f16};

use crate::device_of;
use crate::weights::Weights;

#[track_caller]
fn refused<T>(outcome: tilewright::Result<T>, message: &str) {
    let found = outcome.err().expect("it was accepted").to_string();
    assert!(found.contains(message), "{found}");
}

fn ones() -> Weights<f16> {
    Weights::from_fn(
        Int4Format::new(128, 20, 64).unwrap(),
        |_, _| 1,
        |_, _| [1.0, 0.0],
    )
}

#[test]
fn formats() {
    refused(
        Int4Format::stored(2, 128, 8, 64),
        "version 2 of the format, but this release reads version 1",
    );
    for group in [0, 16, 48] {
        refused(
            Int4Format::new(96, 8, group),
            &format!("groups of {group}: a group is a multiple of 32 rows, or all 96"),
        );
    }
    refused(Int4Format::new(1 << 31, 8, 32), "K is 2147483648");
    refused(
        Int4Format::new(32, usize::MAX, 32),
        "N is 18446744073709551615",
    );
    assert_eq!(
        Int4Format::new(20, 8, usize::MAX).unwrap().scales_shape(),
        [1, 1, 32]
    );
}

#[test]
fn packing() {
    let mut weights = ones();
    weights.q[5 * 20 + 7] = 16;
    refused(weights.pack(), "q is 16 at row 5 and column 7");

    for (scale, zero) in [
        (f32::NAN, 0.0),
        (1.0, f32::INFINITY),
        (8192.0, 8.0),
        (0.5, 65024.0),
    ] {
        let mut weights = ones();
        (weights.scales[23], weights.zeros[23]) = (f16::from_f32(scale), f16::from_f32(zero));
        refused(
            weights.pack(),
            &format!("group 1 of column 3, a scale of {scale} and a zero point of {zero}"),
        );
    }

    let (format, q) = (ones().format, HostTensor::<u8>::zeros(&[128, 20]).unwrap());
    let [right, wrong] = [2, 1].map(|groups| HostTensor::<f16>::zeros(&[groups, 20]).unwrap());
    let needs =
        "has shape [1, 20], but 4-bit weights of shape [128, 20] in groups of 64 need [2, 20]";
    refused(format.pack(&q, &wrong, &right), &format!("scales {needs}"));
    refused(format.pack(&q, &right, &wrong), &format!("zeros {needs}"));
    refused(
        format.pack(&q.transposed(), &right, &right),
        "q has shape [20, 128]",
    );
}

#[test]
fn products() {
    let device = device_of(3);
    let zeros = |shape: &[usize]| DeviceTensor::<f16>::zeros(&device, shape).unwrap();
    let (packed, a, mut d) = (ones().on(&device), zeros(&[3, 128]), zeros(&[3, 20]));
    refused(
        packed.after(&zeros(&[128])).plan(&mut d),
        "A has shape [128]",
    );
    refused(
        packed.after(&zeros(&[3, 64])).plan(&mut d),
        "A of shape [3, 64] by B of shape [128, 20]",
    );
    refused(
        packed.after(&a).plan(&mut zeros(&[3, 32])),
        "D has shape [3, 32], but the result has shape [3, 20]",
    );
    refused(
        packed.after(&a).bias(&zeros(&[3])).plan(&mut d),
        "the bias has shape [3]",
    );
    refused(
        packed.after(&a).splits(0).plan(&mut d),
        "number of splits is [0]",
    );
    let elsewhere = DeviceTensor::zeros(&Device::emulator(), &[3, 128]).unwrap();
    refused(packed.after(&elsewhere).plan(&mut d), "emulator");
    let mut workspace = DeviceTensor::zeros(&device, &[16]).unwrap();
    let columns = zeros(&[128, 3]).transposed();
    refused(
        packed.after(&columns).plan_with(&mut workspace, &mut d),
        "must be at least 768",
    );

    let mut with = |format, words: TensorView<'_, i32, _>| {
        Int4Gemm::new(&a, format, &words, &packed.scales)
            .plan(&mut d)
            .map(drop)
    };
    let regrouped = Int4Format::new(128, 20, 32).unwrap();
    refused(
        with(regrouped, packed.words.view()),
        "packed scales has shape [2, 2, 32]",
    );
    refused(
        with(packed.format, packed.words.view().slice(0, ..1).unwrap()),
        "packed words has shape [1, 2, 128]",
    );
    refused(
        with(
            packed.format,
            packed.words.view().permute(&[1, 0, 2]).unwrap(),
        ),
        "must be contiguous",
    );
    let longer = DeviceTensor::zeros(&device, &[513]).unwrap();
    let mut shifted = longer.view().slice(0, 1..).unwrap();
    shifted.reshape(&[2, 2, 128]).unwrap();
    refused(
        with(packed.format, shifted),
        "must start at a multiple of 16 bytes",
    );
}

#[test]
fn an_architecture_that_the_device_lacks() {
    let mut gpu = EmulatedGpu::default();
    gpu.arch = Arch::Sm80;
    let device = Device::emulate(gpu);
    let [a, mut d] = [128, 20].map(|columns| DeviceTensor::zeros(&device, &[3, columns]).unwrap());
    refused(
        ones().on(&device).after(&a).arch(Arch::Sm90a).plan(&mut d),
        "sm_90a",
    );
}
