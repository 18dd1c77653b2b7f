//! Bad input is an error that names the values, before any launch.

use tilewright::host::{TensorView, TensorViewMut};
use tilewright::{Attention, Device, DeviceTensor, f16};

use crate::device;

fn zeros(device: &Device, shape: &[usize]) -> DeviceTensor<f16> {
    DeviceTensor::zeros(device, shape).unwrap()
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: tilewright::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn shapes_that_do_not_fit() {
    let device = device();
    let (q, k): (&[usize], &[usize]) = (&[2, 6, 5, 64], &[2, 2, 7, 64]);
    let cases: [([&[usize]; 4], &str); 11] = [
        (
            [&q[1..], k, k, q],
            "Q has shape [6, 5, 64], but must be (batch, heads, tokens, size)",
        ),
        (
            [q, k, &[2, 2, 8, 64], q],
            "V of shape [2, 2, 8, 64]: K and V must have the same",
        ),
        ([q, k, &[2, 1, 7, 64], q], "K and V must have the same"),
        (
            [&[1, 6, 5, 64], k, k, q],
            "Q and K must have the same batch",
        ),
        (
            [&[2, 6, 5, 32], k, k, q],
            "Q of shape [2, 6, 5, 32], K of shape [2, 2, 7, 64]",
        ),
        (
            [&[2, 5, 5, 64], k, k, q],
            "the heads of K must divide those of Q",
        ),
        ([q, &[2, 0, 7, 64], &[2, 0, 7, 64], q], "must divide"),
        (
            [&[1, 1, 1, 20]; 4],
            "[1, 1, 1, 20]: the size of a head must be a multiple of 8",
        ),
        ([q, k, &[2, 2, 7, 264], q], "from 8 to 256"),
        ([&[1, 1, 1, 0]; 4], "from 8 to 256"),
        (
            [q, k, k, k],
            "the output has shape [2, 2, 7, 64], but the result has shape [2, 6, 5, 64]",
        ),
    ];
    for (shapes, words) in cases {
        let [q, k, v, mut result] = shapes.map(|shape| zeros(&device, shape));
        assert_says(Attention::new(&q, &k, &v).plan(&mut result), words);
    }
}

#[test]
fn options_that_do_not_fit() {
    let device = device();
    let [x, mut result] = [(); 2].map(|()| zeros(&device, &[1, 2, 3, 8]));
    let attention = || Attention::new(&x, &x, &x);
    assert_says(
        attention().scale(f32::NAN).plan(&mut result),
        "is NaN, but must be finite",
    );
    assert_says(attention().scale(f32::INFINITY).plan(&mut result), "is inf");

    let mut transposed = DeviceTensor::<f32>::zeros(&device, &[1, 3, 2]).unwrap();
    let plan = attention().log_sum_exp(&mut transposed).plan(&mut result);
    assert_says(plan, "has shape [1, 3, 2], but Q has [1, 2, 3]");

    let mut elsewhere = zeros(&Device::emulator(), &[1, 2, 3, 8]);
    assert_says(attention().plan(&mut elsewhere), "Q");
}

#[test]
fn results_that_overlap_something() {
    let device = device();
    let shape = [1, 1, 2, 8];
    let [q, kv, mut result] = [(); 3].map(|()| zeros(&device, &shape));
    let attention = || Attention::new(&q, &kv, &kv);
    // SAFETY: both views lie within live tensors, and nothing is launched.
    let (mut on_q, on) = unsafe {
        let on = [kv.device_pointer(), result.device_pointer()].map(|address| {
            TensorViewMut::<f32, _>::from_raw_parts(&device, address, &shape[..3], &[2, 2, 1])
                .unwrap()
        });
        (
            TensorViewMut::from_raw_parts(&device, q.device_pointer(), &shape, q.strides())
                .unwrap(),
            on,
        )
    };
    assert_says(attention().plan(&mut on_q), "overlaps Q");
    for (mut log_sum_exp, words) in on
        .into_iter()
        .zip(["overlaps K", "overlaps the log-sum-exp"])
    {
        assert_says(
            attention().log_sum_exp(&mut log_sum_exp).plan(&mut result),
            words,
        );
    }
}

#[test]
fn a_workspace_that_is_too_small_and_keys_that_are_too_many() {
    let device = device();
    let [q, mut result] = [(); 2].map(|()| zeros(&device, &[1, 1, 1, 8]));
    // SAFETY: every token is the one of `q`.
    let repeated = |keys| unsafe {
        TensorView::of_raw_parts(&device, q.device_pointer(), &[1, 1, keys, 8], &[0, 0, 0, 1])
            .unwrap()
    };
    let (few, many) = (repeated(4), repeated(1 << 31));
    let mut workspace = DeviceTensor::zeros(&device, &[127]).unwrap();
    let plan = Attention::new(&q, &few, &few).plan_with(&mut workspace, &mut result);
    assert_says(plan, "at least 128 contiguous bytes");
    assert_says(
        Attention::new(&q, &many, &many).plan(&mut result),
        "the number of keys is 2147483648",
    );
}
