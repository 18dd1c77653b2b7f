//! Bad arguments are errors that name their values, before anything is launched.

use tilewright::host::{Scalar, TensorViewMut, kind};
use tilewright::{
    Activation, Algorithm, Conv, Device, DeviceTensor, Gemm, Result, Stream, Structure, gemm,
};

use crate::device;

fn ones<T: Scalar>(device: &Device, shape: &[usize]) -> DeviceTensor<T> {
    DeviceTensor::full(device, shape, 1_u8.cast()).unwrap()
}

#[track_caller]
pub(crate) fn assert_refused(result: Result<()>, parts: &[&str]) {
    let message = result.expect_err("it ran").to_string();
    let names_all = parts.iter().all(|part| message.contains(part));
    assert!(names_all, "`{message}` does not name all of {parts:?}");
}

/// A second handle on a tensor's memory, as a caller with raw pointers may have.
fn alias<'a>(tensor: &'a DeviceTensor<f32>) -> TensorViewMut<'a, f32, kind::Device> {
    let (device, pointer) = (tensor.device().unwrap(), tensor.device_pointer());
    // SAFETY: it is the memory of a tensor that outlives it.
    unsafe { TensorViewMut::from_raw_parts(device, pointer, tensor.shape(), tensor.strides()) }
        .unwrap()
}

#[test]
fn shapes_that_do_not_multiply() {
    let device = device();
    let stream = Stream::new(&device).unwrap();
    let refused = |shapes: [&[usize]; 3], parts: &[&str]| {
        let [a, b, mut d] = shapes.map(|shape| ones::<f32>(&device, shape));
        assert_refused(gemm(&stream, &a, &b, &mut d), parts);
        assert!(d.to_vec().unwrap().iter().all(|&element| element == 1.0));
    };
    refused(
        [&[2, 3], &[4, 5], &[2, 5]],
        &["[2, 3]", "[4, 5]", "columns"],
    );
    refused(
        [&[2, 3], &[3, 5], &[5, 2]],
        &["D has shape [5, 2]", "[2, 5]"],
    );
    refused([&[3], &[3, 5], &[5]], &["A has shape [3]", "matrix"]);
    refused(
        [&[2, 1, 3], &[4, 3, 5], &[4, 1, 5]],
        &["[2, 1, 3]", "[4, 3, 5]", "batches"],
    );
}

#[test]
fn options_that_do_not_fit() {
    let device = device();
    let stream = Stream::new(&device).unwrap();
    let [a, b, other] = [[2, 3], [3, 5], [5, 2]].map(|shape| ones::<f32>(&device, &shape));
    let run = |gemm: Gemm<'_, f32>| gemm.run(&stream, &mut ones(&device, &[2, 5]));
    let product = || Gemm::new(&a, &b);
    assert_refused(
        run(product().c(1.0, &other)),
        &["C has shape [5, 2]", "[2, 5]"],
    );
    assert_refused(run(product().bias(&other)), &["the bias has shape [5, 2]"]);
    assert_refused(run(product().splits(0)), &["splits", "at least 1"]);
    assert_refused(
        run(product().algorithm(Algorithm::Hopper)),
        &["hopper", "f32", "bf16"],
    );
    let symmetric = product().structure(Structure::SymmetricLower, Structure::General);
    assert_refused(run(symmetric), &["A has shape [2, 3]", "square"]);

    let bytes = ones::<i8>(&device, &[2, 2]);
    let smooth = Gemm::new(&bytes, &bytes).activation(Activation::Gelu);
    assert_refused(
        smooth.run(&stream, &mut ones(&device, &[2, 2])),
        &["Gelu", "i32"],
    );

    let elsewhere = ones(&Device::emulator(), &[3, 5]);
    assert_refused(run(Gemm::new(&a, &elsewhere)), &["B belongs to emulator "]);
}

#[test]
fn convolutions_that_do_not_fit() {
    let device = device();
    let stream = Stream::new(&device).unwrap();
    let image = ones::<f32>(&device, &[1, 4, 6, 6]);
    let [full, half] = [[4, 3, 3, 6], [5, 3, 3, 3]].map(|shape| ones::<f32>(&device, &shape));
    let run = |conv: Conv<'_, f32>| conv.run(&stream, &mut ones(&device, &[1, 2, 4, 4]));
    let conv = || Conv::new(&image, &full);
    run(conv()).unwrap();
    assert_refused(run(conv().groups(4)), &["4 groups", "6 channels"]);
    assert_refused(run(conv().groups(0)), &["0 groups"]);
    assert_refused(
        run(Conv::new(&image, &half).groups(2)),
        &["2 groups", "5 filters"],
    );
    assert_refused(
        run(conv().dilation(&[2])),
        &["height", "3 taps", "dilation 2", "of 4"],
    );
    assert_refused(
        run(conv().stride(&[1, 0])),
        &["stride is [1, 0]", "at least 1"],
    );
    assert_refused(run(conv().dilation(&[0])), &["dilation is [0]"]);
    assert_refused(
        run(conv().stride(&[1, 1, 1])),
        &["[1, 1, 1]", "height and the width"],
    );
    assert_refused(run(conv().padding(&[usize::MAX])), &["padding", "at most"]);
    assert_refused(run(conv().padding(&[1])), &["[1, 2, 4, 4]", "[1, 4, 6, 4]"]);
}

#[test]
fn a_result_that_overlaps_an_input() {
    let device = device();
    let stream = Stream::new(&device).unwrap();
    let [a, b] = [(); 2].map(|()| ones::<f32>(&device, &[4, 4]));
    assert_refused(gemm(&stream, &a, &b, &mut alias(&a)), &["overlaps A"]);
    assert_refused(
        gemm(&stream, &a, &b, &mut alias(&b).transposed()),
        &["overlaps B"],
    );
    let c = ones(&device, &[4, 4]);
    let turned = Gemm::new(&a, &b)
        .c(1.0, &c)
        .run(&stream, &mut alias(&c).transposed());
    assert_refused(turned, &["overlaps C"]);
    (Gemm::new(&a, &b).c(2.0, &c).run(&stream, &mut alias(&c))).unwrap();
    assert_eq!(c.to_vec().unwrap(), [6.0; 16]);

    let [image, filter] = [(); 2].map(|()| ones::<f32>(&device, &[4, 1, 1, 4]));
    let run = |result| Conv::new(&image, &filter).run(&stream, &mut alias(result));
    assert_refused(run(&image), &["overlaps the image"]);
    assert_refused(run(&filter), &["overlaps the filter"]);
}

#[test]
fn but_not_one_that_only_interleaves() {
    let device = device();
    let (whole, b) = (ones::<f32>(&device, &[4, 8]), ones(&device, &[4, 4]));
    let left = whole.view().slice(1, ..4).unwrap();
    let mut right = alias(&whole).slice(1, 4..).unwrap();
    gemm(&Stream::new(&device).unwrap(), &left, &b, &mut right).unwrap();
    let row = [1., 1., 1., 1., 4., 4., 4., 4.];
    assert_eq!(whole.to_vec().unwrap(), [row; 4].as_flattened());
}
