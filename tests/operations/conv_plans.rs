//! What is chosen for convolutions, and the faults that other libraries have had in them.

use tilewright::{
    Activation, Algorithm, Conv, ConvPass, Device, DeviceTensor, Error, Recipe, Stream, bf16,
};

use crate::convolutions::PASSES;
use crate::device;

/// On a whole H100.
fn recipe(pass: ConvPass, shapes: [&[usize]; 2], stride: &[usize], padding: usize) -> Recipe {
    let configure = |conv: Conv<'static, bf16>| conv.stride(stride).padding(&[padding]);
    Recipe::of_conv(&Device::emulator(), pass, shapes, configure).unwrap()
}

#[test]
fn the_stem_of_resnet_is_a_dense_product() {
    let useful = (128 * 112 * 112 * 64 * 147_usize) as f64;
    for pass in PASSES {
        let recipe = recipe(pass, [&[128, 224, 224, 3], &[64, 7, 7, 3]], &[2], 3);
        assert!(useful >= 0.4 * recipe.multiply_adds(), "{recipe}");
    }
}

#[test]
fn a_stride_adds_no_work_to_the_gradients() {
    let useful = (128 * 28 * 28 * 128 * 1152_usize) as f64;
    for pass in PASSES {
        let recipe = recipe(pass, [&[128, 56, 56, 128], &[128, 3, 3, 128]], &[2], 1);
        assert_eq!(recipe.multiply_adds(), useful, "{recipe}");
    }
}

#[test]
fn patches_of_video_cost_about_as_much_as_their_product() {
    let shapes: [&[usize]; 2] = [&[1, 8, 448, 448, 3], &[1280, 2, 14, 14, 3]];
    let conv = recipe(ConvPass::Forward, shapes, &[2, 14, 14], 0);
    let matrices: [(&[usize], &[usize]); 3] = [
        (&[4096, 1176], &[1176, 1]),
        (&[1176, 1280], &[1, 1176]),
        (&[4096, 1280], &[1280, 1]),
    ];
    let product = Recipe::of_gemm::<bf16, bf16>(&Device::emulator(), matrices).unwrap();
    assert_eq!(conv.kernel(), product.kernel(), "{conv}");
    assert!(conv.estimate() < product.estimate().mul_f64(1.6), "{conv}");
}

#[test]
fn bias_residual_and_relu_are_one_launch() {
    let device = device();
    let zeros = |shape: &[usize]| DeviceTensor::<bf16>::zeros(&device, shape).unwrap();
    let (x, w, bias) = (
        zeros(&[8, 28, 28, 128]),
        zeros(&[128, 3, 3, 128]),
        zeros(&[128]),
    );
    let mut y = zeros(&[8, 28, 28, 128]);
    let conv = Conv::new(&x, &w).padding(&[1]).bias(&bias).c(1.0, &x);
    let plan = conv.activation(Activation::Relu).plan(&mut y).unwrap();
    assert_eq!(plan.kernels().count(), 1, "{}", plan.recipe());
}

fn tensor(
    device: &Device,
    shape: &[usize],
    values: impl IntoIterator<Item = i16>,
) -> DeviceTensor<bf16> {
    let values = Vec::from_iter(values.into_iter().map(|value| bf16::from_f32(value.into())));
    DeviceTensor::from_slice(device, shape, &values).unwrap()
}

/// Into a result that held NaN, by the best recipe.
fn result(device: &Device, conv: Conv<'_, bf16, f32>) -> (Vec<f32>, Recipe) {
    let mut result = DeviceTensor::full(device, &conv.result_shape().unwrap(), f32::NAN).unwrap();
    let plan = conv.plan(&mut result).unwrap();
    plan.run(&Stream::new(device).unwrap()).unwrap();
    let recipe = plan.recipe().clone();
    (result.to_vec().unwrap(), recipe)
}

#[test]
fn pixels_that_a_stride_skips_have_a_gradient_of_zero() {
    let device = device();
    let (dy, w) = (
        tensor(&device, &[1, 2, 1], [1, 2]),
        tensor(&device, &[1, 2, 1], [1, 10]),
    );
    let (dx, _) = result(&device, Conv::input_gradient(&dy, &w, &[7]).stride(&[3]));
    assert_eq!(dx, [1.0, 10.0, 0.0, 2.0, 20.0, 0.0, 0.0]);
}

#[test]
fn a_depthwise_filter_gradient_with_two_filters_to_a_channel() {
    let device = device();
    let x = tensor(&device, &[1, 3, 2], [1, 10, 2, 20, 3, 30]);
    let dy = tensor(&device, &[1, 2, 4], [1, 2, 3, 4, 1, 1, 1, 1]);
    let (dw, _) = result(&device, Conv::filter_gradient(&x, &dy, &[2]).groups(2));
    assert_eq!(dw, [3.0, 5.0, 4.0, 7.0, 50.0, 90.0, 60.0, 110.0]);
}

#[test]
fn patches_of_three_channels_go_through_the_tensor_cores() {
    let device = device();
    let halves = (0..2 * 14 * 28 * 3).map(|index| 1 + index / 3 % 28 / 14);
    let x = tensor(&device, &[1, 2, 14, 28, 3], halves);
    let w = tensor(&device, &[1, 2, 14, 14, 3], [1; 1176]);
    let (y, recipe) = result(&device, Conv::new(&x, &w).stride(&[2, 14, 14]));
    assert_eq!(y, [1176.0, 2352.0]);
    assert_ne!(recipe.algorithm(), Some(Algorithm::Direct));
}

#[test]
fn the_gradient_of_patches_takes_a_launch_for_each_row_of_one() {
    let device = device();
    let dy = tensor(&device, &[1, 2, 2, 8], (0..32).map(|index| index / 8));
    let w = tensor(&device, &[8, 16, 16, 3], [1; 8 * 768]);
    let mut dx = DeviceTensor::<f32>::zeros(&device, &[1, 32, 32, 3]).unwrap();
    let plan = Conv::input_gradient(&dy, &w, &[32, 32])
        .stride(&[16])
        .plan(&mut dx)
        .unwrap();
    assert!(plan.kernels().count() <= 20, "{}", plan.recipe());
    plan.run(&Stream::new(&device).unwrap()).unwrap();
    let expected = (0..32 * 96).map(|index| 8 * (index / (16 * 96) * 2 + index % 96 / 48));
    assert_eq!(
        dx.to_vec().unwrap(),
        Vec::from_iter(expected.map(|value| value as f32))
    );
}

#[test]
fn too_many_phases_are_refused() {
    let shapes: [&[usize]; 2] = [&[1, 65, 65, 64], &[8, 65, 65, 64]];
    let configure = |conv: Conv<'static, bf16>| conv.stride(&[65]);
    let error = Recipe::of_conv(&device(), ConvPass::InputGradient, shapes, configure).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("[1, 65, 65], but must be at most 4096"),
        "{error}"
    );
}

#[test]
fn every_recipe_serves_an_alpha_of_zero() {
    let device = device();
    let dy = DeviceTensor::full(&device, &[4, 1, 1, 8], bf16::NAN).unwrap();
    let w = DeviceTensor::full(&device, &[8, 2, 2, 64], bf16::NAN).unwrap();
    let mut dx = DeviceTensor::zeros_strided(&device, &[4, 2, 2, 64], &[256, 2, 1, 4]).unwrap();
    let conv = Conv::input_gradient(&dy, &w, &[2, 2]).stride(&[2]);
    for recipe in conv.recipes(&dx).unwrap() {
        dx.fill(1.0_f32).unwrap();
        let mut workspace = DeviceTensor::zeros(&device, &[recipe.workspace_bytes()]).unwrap();
        let plan = conv
            .clone()
            .alpha(0.0)
            .beta(2.0)
            .plan_with(&recipe, &mut workspace, &mut dx);
        plan.unwrap().run(&Stream::new(&device).unwrap()).unwrap();
        assert_eq!(dx.to_vec().unwrap(), [2.0; 1024], "{recipe}");
    }
}

#[test]
fn one_tap_in_small_groups_takes_no_tile_and_an_empty_batch_any_algorithm() {
    let (device, shapes): (_, [&[usize]; 2]) = (device(), [&[1, 14, 14, 64], &[64, 1, 1, 4]]);
    for pass in PASSES {
        let recipe = Recipe::of_conv::<bf16, bf16>(&device, pass, shapes, |conv| conv.groups(16));
        assert_eq!(recipe.unwrap().algorithm(), Some(Algorithm::Direct));
    }
    let empty = tensor(&device, &[0, 8, 8], []);
    for &algorithm in Algorithm::ALL {
        let (dw, _) = result(
            &device,
            Conv::filter_gradient(&empty, &empty, &[1]).algorithm(algorithm),
        );
        assert_eq!(dw, [0.0; 64]);
    }
}

#[test]
fn a_nan_stays_in_its_group() {
    let device = device();
    for channels in [8, 32, 64, 96] {
        let values =
            (0..64 * 2 * channels).map(|index| [bf16::ONE, bf16::NAN][index / channels % 2]);
        let x = DeviceTensor::from_slice(&device, &[1, 64, 2 * channels], &Vec::from_iter(values))
            .unwrap();
        let w = DeviceTensor::full(&device, &[128, 2, channels], bf16::ONE).unwrap();
        let (y, _) = result(&device, Conv::new(&x, &w).groups(2));
        for pixel in y.chunks(128) {
            assert_eq!(pixel[..64], [2.0 * channels as f32; 64]);
            assert!(pixel[64..].iter().all(|value| value.is_nan()));
        }
    }
}

#[test]
fn a_gradient_of_the_wrong_shape_is_refused_with_the_right_one() {
    let device = device();
    let zeros = |shape: &[usize]| DeviceTensor::<bf16>::zeros(&device, shape).unwrap();
    let (x, w, dy) = (
        zeros(&[1, 9, 9, 4]),
        zeros(&[6, 3, 3, 4]),
        zeros(&[1, 4, 5, 6]),
    );
    let shape = |conv: Conv<'_, bf16>| conv.stride(&[2]).result_shape();
    for conv in [
        Conv::input_gradient(&dy, &w, &[9, 9]),
        Conv::filter_gradient(&x, &dy, &[3, 3]),
    ] {
        let error = shape(conv).unwrap_err();
        assert!(
            matches!(&error, Error::Gradient { expected, .. } if expected == &[1, 4, 4, 6]),
            "{error}"
        );
    }
    assert_eq!(
        shape(Conv::input_gradient(&dy, &w, &[10, 11])).unwrap(),
        [1, 10, 11, 4]
    );
    let error = shape(Conv::input_gradient(&dy, &w, &[9]))
        .unwrap_err()
        .to_string();
    assert_eq!(
        error,
        "the size is [9], but must be the height and the width"
    );
    let error = shape(Conv::new(&x, &zeros(&[6, 3, 4])))
        .unwrap_err()
        .to_string();
    assert_eq!(
        error,
        "the filter has shape [6, 3, 4], but must be (K, R, S, C)"
    );
}

#[test]
fn a_filter_gradient_has_the_same_bits_in_any_order_of_blocks() {
    use tilewright::host::EmulatedGpu;
    use tilewright::host::emulator::ClusterOrder;

    let [forward, reversed] = [ClusterOrder::Forward, ClusterOrder::Reversed].map(|order| {
        let mut gpu = EmulatedGpu::default();
        gpu.options.resident_clusters = std::num::NonZeroUsize::new(1);
        gpu.options.cluster_order = order;
        let device = Device::emulate(gpu);
        let values =
            Vec::from_iter((0..2048 * 64).map(|index| bf16::from_f32((index as f32).sin())));
        let x = DeviceTensor::from_slice(&device, &[2, 32, 32, 64], &values).unwrap();
        let (dw, recipe) = result(
            &device,
            Conv::filter_gradient(&x, &x, &[3, 3]).padding(&[1]),
        );
        assert!(recipe.splits() > 2.0, "{recipe}");
        Vec::from_iter(dw.into_iter().map(f32::to_bits))
    });
    assert!(forward == reversed);
}
