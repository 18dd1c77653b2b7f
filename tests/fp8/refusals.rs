//! Bad input is an error that names the values.

use tilewright::host::{EmulatedGpu, Scalar};
use tilewright::{
    Arch, Device, DeviceTensor, GroupedGemm, Quantize, Result, ScaledGemm, Scaling, bf16, e4m3,
    e5m2,
};

fn zeros<T: Scalar>(device: &Device, shape: &[usize]) -> DeviceTensor<T> {
    DeviceTensor::zeros(device, shape).unwrap()
}

fn scaled(device: &Device, [a, b, of_a, of_b, d]: [&[usize]; 5]) -> Result<usize> {
    let (a, b) = (zeros::<e5m2>(device, a), zeros::<e4m3>(device, b));
    ScaledGemm::<bf16>::new(&a, &b, &zeros(device, of_a), &zeros(device, of_b))
        .workspace_bytes(&zeros(device, d))
}

fn grouped(device: &Device, [a, b, ends, d]: [&[usize]; 4]) -> Result<usize> {
    GroupedGemm::<bf16>::new(&zeros(device, a), &zeros(device, b), &zeros(device, ends))
        .workspace_bytes(&zeros(device, d))
}

fn quantized(device: &Device, scaling: Scaling, [x, scales, q]: [&[usize]; 3]) -> Result<usize> {
    Quantize::<e4m3>::new(
        &zeros::<f32>(device, x),
        scaling,
        &mut zeros(device, scales),
    )
    .workspace_bytes(&zeros(device, q))
}

#[track_caller]
fn assert_says(result: Result<usize>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    let device = &Device::emulator();
    let (a, b, d) = (&[3, 200][..], &[200, 130][..], &[3, 130][..]);
    for (shapes, words) in [
        (
            [a, b, &[2, 3], &[], d],
            "a_scales has shape [2, 3], but A of shape [3, 200] takes [] or [3, 1] or [3, 2]",
        ),
        (
            [a, b, &[], &[130], d],
            "b_scales has shape [130], but B of shape [200, 130] takes [] or [1, 130] or [2, 2]",
        ),
        (
            [a, a, &[], &[], d],
            "cannot multiply A of shape [3, 200] by B of shape [3, 200]",
        ),
        (
            [&[200], b, &[], &[], d],
            "A has shape [200], but must be a matrix",
        ),
        (
            [a, &[1, 200, 130], &[], &[], d],
            "B has shape [1, 200, 130], but must be a matrix",
        ),
        (
            [a, b, &[], &[], a],
            "D has shape [3, 200], but the result has shape [3, 130]",
        ),
    ] {
        assert_says(scaled(device, shapes), words);
    }
    assert_says(
        grouped(device, [a, b, &[1], d]),
        "B has shape [200, 130], but must be a batch",
    );
    assert_says(
        grouped(device, [a, &[4, 200, 130], &[3], d]),
        "ends has shape [3], but B of shape [4, 200, 130] takes [4]",
    );
    for (shapes, words) in [
        (
            [a, &[], a],
            "scales has shape [], but X of shape [3, 200] takes [3, 2]",
        ),
        ([a, &[3, 2], d], "Q has shape [3, 130]"),
        ([&[9], &[1], &[9]], "X has shape [9], but must be a matrix"),
    ] {
        assert_says(quantized(device, Scaling::RowBlocks, shapes), words);
    }
}

#[test]
fn a_type_that_the_gpu_lacks_is_refused_by_name() {
    let mut gpu = EmulatedGpu::default();
    gpu.arch = Arch::Sm80;
    let (device, square) = (&Device::emulate(gpu), &[16, 16][..]);
    let result = scaled(device, [square, square, &[], &[], square]);
    assert_says(
        result,
        "a scaled product of e5m2 needs a Hopper GPU (sm_90a)",
    );
    let result = grouped(device, [square, &[1, 16, 16], &[1], square]);
    assert_says(result, "a grouped product of bf16 needs a Hopper GPU");
    let result = quantized(device, Scaling::Tensor, [square, &[], square]);
    assert_says(result, "quantisation of e4m3 needs a Hopper GPU");
}

#[test]
fn scales_on_another_device_and_a_short_workspace_are_refused() {
    let (device, other) = (&Device::emulator(), &Device::emulator());
    let (a, mut d) = (
        zeros::<e4m3>(device, &[16, 16]),
        zeros::<f32>(device, &[16, 16]),
    );
    let (one, foreign) = (zeros(device, &[]), zeros(other, &[]));
    assert_says(
        ScaledGemm::new(&a, &a, &one, &foreign).workspace_bytes(&d),
        "b_scales",
    );
    let mut workspace = zeros(device, &[255]);
    let plan = ScaledGemm::new(&a, &a, &one, &one).plan_with(&mut workspace, &mut d);
    assert_says(plan.map(|plan| plan.workspace_bytes()), "at least 256");
}
