//! Faults that were reported against similar libraries, each with its right value.

use tilewright::host::Scalar;
use tilewright::{
    Activation, Algorithm, Complex32, Complex64, Conv, Device, DeviceTensor, Gemm, GemmInput,
    Stream, bf16, f16, gemm,
};

use crate::framed::Frame;
use crate::fused::{Addend, Choice};
use crate::products::Product;
use crate::{archs, device};

fn tensor<T: Scalar>(device: &Device, shape: &[usize], elements: &[f32]) -> DeviceTensor<T> {
    let elements = Vec::from_iter(elements.iter().map(|element| element.cast()));
    DeviceTensor::from_slice(device, shape, &elements).unwrap()
}

fn filled<T: Scalar>(device: &Device, shape: &[usize], value: f32) -> DeviceTensor<T> {
    DeviceTensor::full(device, shape, value.cast()).unwrap()
}

/// The product's elements, which must be the same on each architecture.
fn results<T: GemmInput<Out>, Out: Scalar>(device: &Device, gemm: &Gemm<'_, T, Out>) -> Vec<f32> {
    let run = |arch| {
        let mut d = filled::<Out>(device, &gemm.result_shape().unwrap(), f32::NAN);
        let stream = Stream::new(device).unwrap();
        gemm.clone().arch(arch).run(&stream, &mut d).unwrap();
        Vec::from_iter(d.to_vec().unwrap().into_iter().map(Out::cast))
    };
    let mut results = Vec::from_iter(archs(device).into_iter().map(run));
    results.dedup();
    assert_eq!(results.len(), 1, "{results:?}");
    results.remove(0)
}

#[test]
fn a_transposed_view_is_an_operand() {
    let device = device();
    let a = tensor::<f32>(&device, &[2, 3], &[0.7, -1.3, 2.1, -0.4, 1.9, -3.2]);
    let ones = filled(&device, &[2, 2], 1.0);
    let found = results(&device, &Gemm::new(&a.view().transposed(), &ones));
    let rows = [0.7 - 0.4, -1.3 + 1.9, 2.1 - 3.2];
    assert_eq!(found, rows.map(|sum: f32| [sum; 2]).as_flattened());
}

#[test]
fn odd_leading_dimensions_get_narrower_loads() {
    let device = device();
    let a = tensor::<f16>(&device, &[3, 2], &[0., 3., 1., 4., 2., 5.]);
    let b = [0., 4., 8., 1., 5., 9., 2., 6., 10., 3., 7., 11.];
    let b = tensor::<f16>(&device, &[4, 3], &b);
    let (a, b) = (a.view().transposed(), b.view().transposed());
    let found = results(&device, &Gemm::<_, f16>::new(&a, &b));
    assert_eq!(found, [20., 23., 26., 29., 56., 68., 80., 92.]);

    // The same numbers, counted down the columns.
    let counted = |shape: &[usize], end: u8| {
        tensor::<f16>(&device, shape, &Vec::from_iter((0..end).map(f32::from))).transposed()
    };
    let (a, b) = (counted(&[3, 2], 6), counted(&[4, 3], 12));
    let found = results(&device, &Gemm::<_, f16>::new(&a, &b));
    assert_eq!(found, [10., 28., 46., 64., 13., 40., 67., 94.]);

    let mut product = Product::plain([129, 8, 8]);
    product.frames = [Frame::PACKED; 3];
    product.frames[0].is_column_major = true;
    for arch in archs(&device) {
        (product.check::<f32, f32>(&device, Choice::For(arch))).unwrap();
    }
}

#[test]
fn a_remainder_in_k_is_summed() {
    let device = device();
    let ones = filled::<f16>(&device, &[136, 136], 1.0);
    let block = |rows, columns| ones.view().slice(0, ..rows)?.slice(1, ..columns);
    let (a, b) = (block(128, 133).unwrap(), block(133, 128).unwrap());
    let found = results(&device, &Gemm::<_, f16>::new(&a, &b));
    assert_eq!(found, [133.0; 128 * 128]);
}

#[test]
fn with_a_k_of_zero_only_c_is_left() {
    let device = device();
    let (a, b) = (
        filled::<bf16>(&device, &[2, 0], 1.0),
        filled(&device, &[0, 2], 1.0),
    );
    let c = filled::<bf16>(&device, &[2, 2], 3.0);
    assert_eq!(results(&device, &Gemm::new(&a, &b).c(2.0, &c)), [6.0; 4]);
}

#[test]
fn an_empty_result_launches_and_allocates_nothing() {
    let device = device();
    let (a, b) = (
        filled::<f16>(&device, &[0, 4096], 1.0),
        filled(&device, &[4096, 8], 1.0),
    );
    let mut d = filled::<f16>(&device, &[0, 8], 0.0);
    let plan = Gemm::new(&a, &b).splits(4).plan(&mut d).unwrap();
    assert_eq!((plan.kernels().count(), plan.workspace_bytes()), (0, 0));
    gemm(&Stream::new(&device).unwrap(), &a, &b, &mut d).unwrap();
}

#[test]
fn a_beta_of_zero_does_not_read_c() {
    let device = device();
    let [a, b, c] = [2.0, 3.0, f32::NAN].map(|value| filled::<f16>(&device, &[1, 1], value));
    assert_eq!(results(&device, &Gemm::new(&a, &b).c(0.0, &c)), [6.0]);

    let mut ragged = Product::plain([130, 262, 16]);
    ragged.fusion.c = Addend::Separate(Frame::aligned(false));
    ragged.fusion.has_bias = true;
    for arch in archs(&device) {
        (ragged.check::<f16, f16>(&device, Choice::For(arch))).unwrap();
    }
}

#[test]
fn an_alpha_of_zero_does_not_read_a_or_b() {
    fn check<T: GemmInput<Out>, Out: Scalar>(is_tf32: bool) {
        let device = device();
        let [a, b] =
            [f32::NAN, f32::INFINITY].map(|value| filled::<T>(&device, &[2, 16, 16], value));
        let c = filled::<Out>(&device, &[16, 16], 3.0);
        let gemm = Gemm::new(&a, &b).tf32(is_tf32).alpha(0.cast());
        assert_eq!(results(&device, &gemm), [0.0; 512]);
        assert_eq!(results(&device, &gemm.c(2.cast(), &c)), [6.0; 512]);
    }
    check::<f16, f16>(false);
    check::<f16, f32>(false);
    check::<bf16, bf16>(false);
    check::<bf16, f32>(false);
    check::<f32, f32>(true);
    check::<f32, f32>(false);
    check::<f64, f64>(false);
    check::<i8, i32>(false);
    check::<Complex32, Complex32>(false);
    check::<Complex64, Complex64>(false);
}

#[test]
fn every_recipe_serves_an_alpha_of_zero_and_any_other() {
    let device = device();
    let stream = Stream::new(&device).unwrap();
    let [nans, ones] = [f32::NAN, 1.0].map(|value| filled::<bf16>(&device, &[8, 260], value));
    let (b, bias) = (
        filled::<bf16>(&device, &[260, 8], 1.0),
        filled(&device, &[8], -1.0),
    );
    let mut d = filled::<f32>(&device, &[8, 8], 0.0).transposed();
    let none = Gemm::new(&nans, &b).alpha(-0.0).beta(2.0).bias(&bias);
    for (number, recipe) in none.recipes(&d).unwrap().iter().enumerate() {
        let mut workspace = DeviceTensor::zeros(&device, &[recipe.workspace_bytes()]).unwrap();
        d.fill(3.0).unwrap();
        let plan = none.clone().plan_with(recipe, &mut workspace, &mut d);
        plan.unwrap().run(&stream).unwrap();
        assert_eq!(d.to_vec().unwrap(), [5.0; 64], "{recipe}");
        if number == 0 {
            let plan = Gemm::new(&ones, &b).plan_with(recipe, &mut workspace, &mut d);
            plan.unwrap().run(&stream).unwrap();
            assert_eq!(d.to_vec().unwrap(), [260.0; 64]);
        }
    }
}

#[test]
fn an_alpha_of_zero_does_not_read_an_image_or_its_filters() {
    let device = device();
    let image = filled::<f16>(&device, &[1, 4, 4, 8], f32::NAN);
    let bias = tensor::<f16>(&device, &[8], &[-1., 0., 1., 2., 3., 4., 5., 6.]);
    for groups in [1, 2, 8] {
        let filters = filled(&device, &[8, 3, 3, 8 / groups], f32::NAN);
        let conv = Conv::new(&image, &filters).groups(groups).alpha(0.0);
        let mut y = filled::<f16>(&device, &[1, 2, 2, 8], f32::NAN);
        let conv = conv.bias(&bias).activation(Activation::Relu);
        conv.run(&Stream::new(&device).unwrap(), &mut y).unwrap();
        let pixel = [0., 0., 1., 2., 3., 4., 5., 6.].map(f16::from_f32);
        assert_eq!(y.to_vec().unwrap(), pixel.repeat(4), "{groups} groups");
    }
}

#[test]
fn dilation_shrinks_the_output() {
    let device = device();
    let image = filled::<f32>(&device, &[1, 8, 8, 1], 1.0);
    let filter = filled(&device, &[1, 3, 3, 1], 1.0);
    let conv = Conv::new(&image, &filter).dilation(&[2]);
    assert_eq!(conv.result_shape().unwrap(), [1, 4, 4, 1]);
}

#[test]
fn a_block_reuses_its_shared_memory_without_a_race() {
    let mut gpu = tilewright::host::EmulatedGpu::default();
    gpu.multiprocessors = 1;
    let (device, mut product) = (Device::emulate(gpu), Product::plain([256, 520, 80]));
    for has_bias in [false, true] {
        product.fusion.has_bias = has_bias;
        for algorithm in [
            Algorithm::Hopper,
            Algorithm::HopperCluster,
            Algorithm::HopperSmall,
        ] {
            (product.check::<bf16, bf16>(&device, Choice::Insist(algorithm))).unwrap();
        }
    }
}
