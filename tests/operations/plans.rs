//! The choice of kernel, splitting K, and repacking.

use tilewright::host::Scalar;
use tilewright::{
    Algorithm, Arch, Conv, Device, DeviceTensor, Error, Gemm, GemmInput, Recipe, Stream, bf16,
};

use crate::framed::Frame;
use crate::fused::Choice;
use crate::products::Product;
use crate::{archs, device};

/// The recipe for packed, row-major operands on an H100.
fn choice<T: GemmInput<Out>, Out: Scalar>([m, n, k]: [usize; 3]) -> String {
    let layouts: [(&[usize], &[usize]); 3] =
        [(&[m, k], &[k, 1]), (&[k, n], &[n, 1]), (&[m, n], &[n, 1])];
    let recipe = Recipe::of_gemm::<T, Out>(&Device::emulator(), layouts);
    recipe.unwrap().to_string()
}

#[test]
fn the_cost_function_fills_the_gpu() {
    for (extents, expected) in [
        ([8192, 8192, 8192], "hopper_cluster_gemm_bf16"),
        ([1024, 1024, 512], "hopper_small_gemm_bf16_row_row"),
        ([16, 4096, 4096], "64x16, swapped"),
        ([8, 8, 500_000], "with a second kernel"),
        ([1536, 3072, 8192], "stream-K"),
    ] {
        let found = choice::<bf16, bf16>(extents);
        assert!(found.contains(expected), "{extents:?} gets {found}");
    }
}

#[test]
fn an_operand_is_repacked_only_where_that_pays() {
    for (found, is_repacked) in [
        (choice::<bf16, bf16>([4096, 8457, 4096]), true),
        (choice::<bf16, bf16>([4096, 4096, 4095]), true),
        (choice::<i8, i32>([4096, 4096, 4096]), true),
        (choice::<bf16, bf16>([64, 63, 64]), false),
        (choice::<i8, i32>([128, 128, 128]), false),
    ] {
        assert_eq!(found.contains("repacked"), is_repacked, "{found}");
    }
}

#[test]
fn one_split_has_no_workspace_and_an_algorithm_takes_operands_as_they_lie() {
    let device = Device::emulator();
    let [a, b, d] = [[2048, 1001], [1001, 2048], [2048, 2048]]
        .map(|shape| DeviceTensor::<bf16>::zeros(&device, &shape).unwrap());
    let gemm = || Gemm::new(&a, &b);
    assert!(gemm().recipe(&d).unwrap().workspace_bytes() >= a.byte_len());
    let recipes = gemm().splits(1).recipes(&d).unwrap();
    assert!(recipes.iter().all(|recipe| recipe.workspace_bytes() == 0));
    let insisted = gemm().algorithm(Algorithm::Hopper).recipe(&d);
    assert!(matches!(insisted, Err(Error::Algorithm { .. })));
    let older = gemm().arch(Arch::Sm80).recipe(&d).unwrap();
    assert_eq!(older.algorithm(), Some(Algorithm::Flexible));
}

#[test]
fn repacked_operands_give_the_right_result() {
    let (device, mut product) = (device(), Product::plain([70, 45, 131]));
    if !archs(&device).contains(&Arch::Sm90a) {
        return;
    }
    product.fusion.splits = None;
    // A batch, and a matrix that serves all of it.
    product.batches = [Some(2), None];
    for (step, words) in [
        (1, "A repacked along K, B repacked across K"),
        (2, "A repacked across K, B repacked along K"),
    ] {
        product.frames = [Frame {
            step,
            ..Frame::PACKED
        }; 3];
        let pick = |recipes: Vec<Recipe>| {
            recipes
                .into_iter()
                .find(|own| own.to_string().contains(words))
        };
        let kernels = product.check::<bf16, bf16>(&device, Choice::Among(&pick));
        assert!(kernels.unwrap().len() >= 3, "{words}");
    }
    let pick = |recipes: Vec<Recipe>| {
        recipes
            .into_iter()
            .find(|own| own.to_string().contains("repacked"))
    };
    assert!(
        product
            .check::<i8, i32>(&device, Choice::Among(&pick))
            .unwrap()
            .len()
            >= 3
    );
}

#[test]
fn a_depthwise_convolution_gets_a_direct_kernel() {
    let device = device();
    let [image, filters, mut result] = [[1, 8, 8, 32], [32, 3, 3, 1], [1, 6, 6, 32]]
        .map(|shape| DeviceTensor::<bf16>::zeros(&device, &shape).unwrap());
    let plan = Conv::new(&image, &filters).groups(32).plan(&mut result);
    assert_eq!(plan.unwrap().algorithm(), Some(Algorithm::Direct));
}

#[test]
fn operands_that_tma_cannot_address_still_use_tensor_cores() {
    let device = Device::emulator();
    let [a, b, mut d] = [[8, 16], [16, 8457], [8, 8457]]
        .map(|shape| DeviceTensor::<bf16>::zeros(&device, &shape).unwrap());
    let stream = Stream::new(&device).unwrap();
    tilewright::gemm(&stream, &a, &b, &mut d).unwrap();
    let report = &stream.take_reports()[0];
    assert!(report.executions("mma") + report.executions("wgmma") > 0);
}

#[test]
fn a_long_k_is_split() {
    let device = Device::from_env().unwrap();
    let mut product = Product::plain([1, 2, 500_000]);
    product.frames = [false, true, false].map(|is_column_major| Frame {
        is_column_major,
        ..Frame::PACKED
    });
    product.fusion.splits = None;
    let arch = archs(&device).pop().unwrap();
    // Exact in integers, where no tolerance could hide a lost step.
    let kernels = product.check::<i8, i32>(&device, Choice::For(arch));
    assert_eq!(kernels.unwrap().len(), 2);
}
