//! Every stock product and convolution kernel runs, on a problem ragged in each extent.

use std::collections::BTreeSet;

use tilewright::host::Scalar;
use tilewright::{
    Algorithm, Complex32, Complex64, ConvInput, Device, GemmInput, KERNELS, Recipe, Result, bf16,
    f16,
};
use tilewright_testing::convolution::Convolution;
use tilewright_testing::is_of_gemm_conv_or_convert;

use crate::convolutions::{Layer, PASSES};
use crate::framed::Frame;
use crate::fused::Choice;
use crate::products::Product;
use crate::{archs, device};

/// Adds to `ran` each kernel that takes a problem and has not run yet, by running it.
fn with_each_kernel(ran: &mut BTreeSet<String>, check: impl Fn(Choice<'_>) -> Result<Vec<String>>) {
    loop {
        let is_new = |recipe: &Recipe| !ran.contains(recipe.kernel().unwrap());
        let kernels = check(Choice::Among(&|recipes| recipes.into_iter().find(is_new))).unwrap();
        if kernels.is_empty() {
            return;
        }
        ran.extend(kernels);
    }
}

/// Requires that every kernel with all these words in its name ran.
fn assert_all_ran(device: &Device, ran: &BTreeSet<String>, words: [&str; 2]) {
    let archs = archs(device);
    let kernels = (KERNELS.iter())
        .filter(|ptx| archs.contains(&ptx.arch()) && is_of_gemm_conv_or_convert(ptx.entry()));
    let named = |name: &&str| words.map(|word| name.split('_').any(|own| own == word)) == [true; 2];
    let wanted: BTreeSet<_> = kernels.map(|ptx| ptx.entry()).filter(named).collect();
    assert!(!wanted.is_empty(), "no kernel is named for {words:?}");
    let missed = Vec::from_iter(wanted.into_iter().filter(|&name| !ran.contains(name)));
    assert!(missed.is_empty(), "these did not run: {missed:?}");
}

fn every_product<T: GemmInput<Out>, Out: Scalar>(name: &str, depth: usize) {
    let (device, mut ran) = (device(), BTreeSet::new());
    let mut product = Product::plain([144, if size_of::<T>() == 2 { 272 } else { 80 }, depth]);
    product.allows_tf32 = name == "tf32";
    for majors in 0..4 {
        product.frames[0] = Frame::aligned(majors & 1 != 0);
        product.frames[1] = Frame::aligned(majors & 2 != 0);
        with_each_kernel(&mut ran, |choice| product.check::<T, Out>(&device, choice));
    }
    product.fusion.splits = Some(2);
    let by_second_kernel = product.check::<T, Out>(&device, Choice::Insist(Algorithm::Flexible));
    ran.extend(by_second_kernel.unwrap());
    assert_all_ran(&device, &ran, ["gemm", name]);
}

fn every_convolution<T: ConvInput<T>>(name: &str) {
    let (device, mut ran) = (device(), BTreeSet::new());
    for (channels, filters) in [(24, 72), (3, 16), (64, 8)] {
        let mut shapes = Convolution::new(&[2, 9, 15, channels], &[filters, 3, 3, channels], 1, 1);
        shapes.stride[1] = 2;
        for pass in PASSES {
            let mut layer = Layer::plain(shapes.clone(), pass);
            layer.allows_tf32 = name == "tf32";
            with_each_kernel(&mut ran, |choice| layer.check::<T, T>(&device, choice));
            ran.extend(
                layer
                    .check::<T, T>(&device, Choice::Insist(Algorithm::Direct))
                    .unwrap_or_default(),
            );
        }
    }
    assert_all_ran(&device, &ran, ["conv", name]);
}

#[test]
fn bf16_products() {
    // Deep enough to go round every pipeline.
    every_product::<bf16, bf16>("bf16", 848);
}

#[test]
fn f16_products() {
    every_product::<f16, f16>("f16", 80);
}

#[test]
fn other_products() {
    every_product::<i8, i32>("i8", 272);
    every_product::<f32, f32>("tf32", 72);
    every_product::<f32, f32>("f32", 56);
    every_product::<f64, f64>("f64", 56);
    every_product::<Complex32, Complex32>("c32", 24);
    every_product::<Complex64, Complex64>("c64", 24);
}

#[test]
fn convolutions() {
    every_convolution::<bf16>("bf16");
    every_convolution::<f16>("f16");
    every_convolution::<f32>("f32");
    every_convolution::<f32>("tf32");
}
