//! Leaving any barrier, fence or wait out of a stock kernel is reported, or it is listed as spare.

use std::num::NonZeroUsize;

use rayon::prelude::*;
use tilewright::host::emulator::{ClusterOrder, Survey};
use tilewright::host::{EmulatedGpu, Scalar};
use tilewright::{
    Algorithm, Complex32, Complex64, ConvInput, ConvPass, Device, DeviceTensor, GemmInput, KERNELS,
    Ptx, Recipe, Stream, bf16, convert, f16,
};
use tilewright_testing::barriers::{Listed, concede_listed, unlisted};
use tilewright_testing::convolution::Convolution;
use tilewright_testing::is_of_gemm_conv_or_convert;

use crate::convolutions::Layer;
use crate::framed::Frame;
use crate::fused::{Addend, Choice, Fusion};
use crate::products::Product;

/// Instructions that no check misses.
const SPARE: [Listed; 16] = [
    // It frees the staging for a block's next tile, and a stock launch gives each block one.
    ("multistage.rs", "bar.sync", 1),
    // The last wait has only empty groups left. A kernel that loads by element has no others.
    ("multistage.rs", "cp.async.wait_group", 2),
    ("multistage.rs", "cp.async.commit_group", 4),
    // The same two reasons hold for the pass that folds an image.
    ("unfolding.rs", "bar.sync", 1),
    ("unfolding.rs", "cp.async.wait_group", 2),
    ("unfolding.rs", "cp.async.commit_group", 2),
    // After each kind of TMA store, only so that `ptxas` sees the warp converge.
    ("stores.rs", "bar.warp.sync", 4),
    // A stage or a turn is handed on after a warp barrier, in case lanes read for themselves.
    ("main_loop.rs", "bar.warp.sync", 2),
    ("hopper.rs", "bar.warp.sync", 1),
    // Later steps continue in the same accumulators, which needs no fence.
    ("main_loop.rs", "wgmma.fence", 1),
    // LLVM peels the first step, which has no earlier product to wait for.
    ("main_loop.rs", "wgmma.wait_group", 1),
    // The acquire after the last arrival is needed only if two parts arrive at once.
    ("reduced.rs", "fence.acq_rel.gpu", 1),
    // Each kind of store waits at the end for those of all kinds, so any one wait would do.
    ("hopper.rs", "cp.async.bulk.wait_group.read", 4),
    // One follows `mbarrier.init`, where the block's barrier is enough by the manual.
    ("hopper.rs", "fence.proxy.async", 1),
    // The consumers' own is needed only if K is 0, when they never wait for the producer.
    ("hopper.rs", "griddepcontrol.wait", 1),
    // A cluster's producer waits at the end for each stage, and the last is freed after the others.
    ("hopper.rs", "mbarrier.try_wait", 3),
];

/// A Hopper producer that loads by element has only empty groups of `cp.async`.
const SPARE_BY_ELEMENT: [Listed; 3] = [
    ("main_loop.rs", "cp.async.commit_group", 1),
    ("main_loop.rs", "cp.async.wait_group", 1),
    ("hopper.rs", "cp.async.wait_group", 1),
];

fn spare_in(kernel: &str) -> Vec<Listed> {
    match kernel.contains("by_element") || kernel.contains("_any_") {
        true => [&SPARE[..], &SPARE_BY_ELEMENT].concat(),
        false => SPARE.to_vec(),
    }
}

/// Those that no run reaches.
const UNREACHED: [Listed; 4] = [
    // It follows a bias that is added in the same way as C, and that cannot be the result.
    ("steps.rs", "fence.proxy.async.global", 1),
    // LLVM unrolls the handing over of the last `cp.async` stages four times, and fewer are in flight.
    ("hopper.rs", "cp.async.wait_group", 4),
    ("hopper.rs", "fence.proxy.async", 4),
    ("hopper.rs", "mbarrier.arrive", 4),
];

/// One way to run a kernel. Together they reach all its paths.
#[derive(Clone, Copy)]
struct Way {
    tiles: usize,
    steps: usize,
    splits: usize,
    result: Frame,
    /// The factor of the result's old values.
    beta: i8,
    order: ClusterOrder,
}

/// Those for a tile of these rows and columns.
fn ways(rows: usize, columns: usize) -> [Way; 7] {
    // A step takes at most 128 bytes of each row and column. Small tiles go to two teams in turn.
    let stages = (227 << 10) / (128 * (rows + columns));
    let teams = if rows * columns <= 128 * 128 { 2 } else { 1 };
    // Each team fills both buffers of its queue of stores, and then reuses the first.
    let stored = |result| Way {
        tiles: 3 * teams,
        steps: 1,
        splits: 1,
        beta: 0,
        result,
        order: ClusterOrder::Forward,
    };
    let unaligned = Frame {
        offset: 1,
        ..Frame::PACKED
    };
    let plain = stored(Frame::aligned(false));
    // Each part of a tile is the last in some order.
    let split = |order| Way {
        tiles: 1,
        steps: 3,
        splits: 3,
        order,
        ..plain
    };
    [
        plain,
        Way {
            tiles: 1,
            beta: 1,
            ..plain
        },
        stored(Frame::aligned(true)),
        stored(unaligned),
        split(ClusterOrder::Forward),
        split(ClusterOrder::Reversed),
        Way {
            tiles: teams + 1,
            steps: stages + 2,
            ..plain
        },
    ]
}

impl Way {
    /// Its clusters run one at a time, and there is one for each split.
    fn device(self, survey: &Survey, cluster: usize) -> Device {
        concede_listed(survey, spare_in);
        let mut gpu = EmulatedGpu::default();
        gpu.multiprocessors = cluster * self.splits;
        gpu.options.resident_clusters = NonZeroUsize::new(1);
        gpu.options.cluster_order = self.order;
        gpu.options.survey = Some(survey.clone());
        Device::emulate(gpu)
    }

    fn fusion(self) -> Fusion {
        Fusion {
            splits: Some(self.splits),
            beta: self.beta,
            c: Addend::InPlace,
            ..Fusion::PLAIN
        }
    }
}

/// The kernel's recipe with the operands as they are, and with the least else to it.
fn plainest(kernel: &str, recipes: Vec<Recipe>) -> Option<Recipe> {
    let own = recipes
        .into_iter()
        .filter(|recipe| recipe.kernel() == Some(kernel));
    own.min_by_key(|recipe| recipe.to_string().len())
}

fn multiply<T: GemmInput<Out>, Out: Scalar>(kernel: &str, survey: &Survey) {
    let mut product = Product::plain([512; 3]);
    product.allows_tf32 = kernel.contains("tf32");
    product.frames[0] = match kernel.contains("_any_") {
        true => Frame {
            offset: 1,
            ..Frame::PACKED
        },
        false => Frame::aligned(kernel.contains("_col_row") || kernel.contains("_col_col")),
    };
    product.frames[1] = Frame::aligned(
        ["_row_col", "_col_col", "_any_col"]
            .iter()
            .any(|orders| kernel.contains(orders)),
    );
    let [rows, columns, depth, cluster] = shape_of(kernel, |choice| {
        product
            .check::<T, Out>(&Device::emulate(EmulatedGpu::default()), choice)
            .unwrap();
    });
    for way in ways(rows, columns) {
        product.extents = [way.tiles * rows * cluster, columns, way.steps * depth];
        (product.frames[2], product.fusion) = (way.result, way.fusion());
        let choice = Choice::Among(&|recipes| plainest(kernel, recipes));
        let ran = product.check::<T, Out>(&way.device(survey, cluster), choice);
        // For a column-major result, some kernels give way to their transposes.
        assert!(
            !ran.unwrap().is_empty() || way.result.is_column_major,
            "{kernel} did not run"
        );
    }
}

fn convolve<T: ConvInput<Out>, Out: Scalar>(kernel: &str, survey: &Survey) {
    // An odd count of channels is copied by element.
    let odd = usize::from(kernel.contains("by_element"));
    let is_of_filter = kernel.contains("wgrad");
    // One tap with a stride gives the product exactly these extents, and is still no plain one.
    let layer = |[rows, filters, depth]: [usize; 3]| {
        let (pass, pixels, channels) = match is_of_filter {
            true => (ConvPass::FilterGradient, depth, rows),
            false => (ConvPass::Forward, rows, depth - odd),
        };
        let shapes = Convolution::new(&[1, 2 * pixels, channels], &[filters, 1, channels], 2, 0);
        Layer {
            allows_tf32: kernel.contains("tf32"),
            ..Layer::plain(shapes, pass)
        }
    };
    let [rows, columns, depth, _] = shape_of(kernel, |choice| {
        layer([512; 3])
            .check::<T, Out>(&Device::emulate(EmulatedGpu::default()), choice)
            .unwrap();
    });
    for way in ways(rows, columns) {
        let mut layer = layer([way.tiles * rows, columns, way.steps * depth]);
        (layer.frames[2], layer.fusion) = (way.result, way.fusion());
        let choice = Choice::Among(&|recipes| plainest(kernel, recipes));
        let ran = layer.check::<T, Out>(&way.device(survey, 1), choice);
        assert!(!ran.unwrap().is_empty(), "{kernel} did not run");
    }
    if size_of::<Out>() == 2
        && kernel.starts_with("hopper")
        && !["wgrad", "gather", "by_element", "128x16"]
            .iter()
            .any(|word| kernel.contains(word))
    {
        // Only the phases of an image's gradient are stored by pixels.
        let way = ways(rows, columns)[0];
        let shapes = Convolution::new(
            &[1, 2 * way.tiles * rows, columns],
            &[depth, 1, columns],
            2,
            0,
        );
        let by_pixels = |mut recipes: Vec<Recipe>| {
            recipes.retain(|recipe| !recipe.to_string().contains("workspace"));
            plainest(kernel, recipes)
        };
        let layer = Layer::plain(shapes, ConvPass::InputGradient);
        let ran = layer.check::<T, Out>(&way.device(survey, 1), Choice::Among(&by_pixels));
        assert!(!ran.unwrap().is_empty(), "{kernel} did not run");
    }
    if is_of_filter {
        // Only the planes for a second kernel are stored by rows.
        let (way, mut layer) = (
            ways(rows, columns)[0],
            layer([3 * rows, columns, 2 * depth]),
        );
        layer.fusion.splits = Some(2);
        let in_planes = |mut recipes: Vec<Recipe>| {
            recipes.retain(|recipe| recipe.to_string().contains("second kernel"));
            plainest(kernel, recipes)
        };
        layer
            .check::<T, Out>(&way.device(survey, 1), Choice::Among(&in_planes))
            .unwrap();
    }
}

/// The kernel's tile and the blocks of its cluster, from the recipes of a problem that `offer` makes.
fn shape_of(kernel: &str, offer: impl Fn(Choice<'_>)) -> [usize; 4] {
    let found = std::cell::Cell::new(None);
    offer(Choice::Among(&|recipes| {
        found.set(plainest(kernel, recipes));
        None
    }));
    let recipe = found
        .take()
        .unwrap_or_else(|| panic!("{kernel} is not offered"));
    let [rows, columns, depth] = recipe.tile().unwrap();
    [rows, columns, depth, recipe.cluster().iter().product()]
}

/// Each block takes several pieces of a depthwise layer, and then of groups that have several parts.
fn in_groups<T: ConvInput<Out>, Out: Scalar>(kernel: &str, survey: &Survey) {
    let pass = match kernel.contains("wgrad") {
        true => ConvPass::FilterGradient,
        false => ConvPass::Forward,
    };
    for (image, filters) in [
        ([3, 20, 20, 128], [128, 3, 3, 1]),
        ([1, 6, 6, 512], [16, 3, 3, 256]),
    ] {
        let layer = Layer::plain(Convolution::new(&image, &filters, 1, 1), pass);
        let ran = layer.check::<T, Out>(
            &ways(128, 128)[0].device(survey, 1),
            Choice::Insist(Algorithm::Direct),
        );
        assert_eq!(ran.unwrap()[0], kernel);
    }
}

fn unfold<T: ConvInput<T>>(kernel: &str, survey: &Survey) {
    let shapes = Convolution::new(&[1, 601, 3], &[8, 4, 3], 4, 0);
    let mut layer = Layer::plain(shapes, ConvPass::Forward);
    layer.fusion.splits = None;
    let folded = |recipes: Vec<Recipe>| {
        recipes
            .into_iter()
            .find(|own| own.to_string().contains("folded"))
    };
    let ran = layer.check::<T, T>(&ways(128, 128)[0].device(survey, 1), Choice::Among(&folded));
    assert_eq!(ran.unwrap()[0], kernel);
}

fn transpose<T: Scalar, U: Scalar>(kernel: &str, survey: &Survey) {
    let device = ways(128, 128)[0].device(survey, 1);
    let source = DeviceTensor::<T>::zeros(&device, &[128, 128]).unwrap();
    let mut target = DeviceTensor::<U>::zeros_strided(&device, &[128, 128], &[1, 128]).unwrap();
    let stream = Stream::new(&device).unwrap();
    convert(&stream, &source, &mut target).unwrap();
    assert_eq!(stream.take_reports()[0].kernel, kernel);
}

fn exercise(kernel: &str, survey: &Survey) {
    let words = Vec::from_iter(
        kernel
            .split('_')
            .skip_while(|word| !["gemm", "conv", "transpose", "unfold"].contains(word)),
    );
    let runs: &[fn(&str, &Survey)] = match words[..] {
        ["gemm", "bf16", ..] => &[multiply::<bf16, bf16>, multiply::<bf16, f32>],
        ["gemm", "f16", ..] => &[multiply::<f16, f16>, multiply::<f16, f32>],
        ["gemm", "f32" | "tf32", ..] => &[multiply::<f32, f32>],
        ["gemm", "f64", ..] => &[multiply::<f64, f64>],
        ["gemm", "i8", ..] => &[multiply::<i8, i32>],
        ["gemm", "c32"] => &[multiply::<Complex32, Complex32>],
        ["gemm", "c64"] => &[multiply::<Complex64, Complex64>],
        [_, "bf16", ..] if kernel.starts_with("direct") => &[in_groups::<bf16, bf16>],
        [_, "f16", ..] if kernel.starts_with("direct") => &[in_groups::<f16, f16>],
        [_, "f32", ..] if kernel.starts_with("direct") => &[in_groups::<f32, f32>],
        ["conv", "bf16", ..] => &[convolve::<bf16, bf16>, convolve::<bf16, f32>],
        ["conv", "f16", ..] => &[convolve::<f16, f16>, convolve::<f16, f32>],
        ["conv", "f32" | "tf32", ..] => &[convolve::<f32, f32>],
        ["unfold", "2", _] => &[unfold::<f16>],
        ["unfold", "4", _] => &[unfold::<f32>],
        ["transpose", "1", _] => &[transpose::<i8, i8>],
        ["transpose", "2", _] => &[transpose::<f16, f16>],
        ["transpose", "4", _] => &[transpose::<f32, f32>],
        ["transpose", "8", _] => &[transpose::<f64, f64>],
        ["transpose", "16", _] => &[transpose::<Complex64, Complex64>],
        ["transpose", "bf16", ..] => &[transpose::<bf16, f32>],
        ["transpose", "f16", ..] => &[transpose::<f16, f32>],
        ["transpose", .., "bf16"] => &[transpose::<f32, bf16>],
        ["transpose", .., "f16"] => &[transpose::<f32, f16>],
        _ => panic!("nothing here runs {kernel}"),
    };
    runs.iter().for_each(|run| run(kernel, survey));
}

fn check<'k>(kernels: impl IntoIterator<Item = &'k str>) {
    let kernels = Vec::from_iter(kernels).into_par_iter().with_max_len(1);
    let missed = kernels.flat_map_iter(|kernel| {
        let survey = Survey::default();
        exercise(kernel, &survey);
        unlisted(kernel, &survey, &spare_in(kernel), &UNREACHED)
    });
    let missed: Vec<_> = missed.collect();
    assert!(missed.is_empty(), "nothing missed these: {missed:#?}");
}

/// Between them, these have most of the source that has any.
const ONE_OF_EACH_KIND: [&str; 8] = [
    "flexible_gemm_f32",
    "hopper_cluster_gemm_bf16_row_col",
    "hopper_conv_bf16_gather",
    "hopper_gemm_bf16_row_col_128x80",
    "hopper_small_gemm_bf16_row_col_64x16",
    "multistage_conv_f16",
    "multistage_gemm_i8_row_col",
    "transpose_2_bytes",
];

#[test]
fn in_one_kernel_of_each_kind() {
    check(ONE_OF_EACH_KIND);
}

#[test]
#[ignore = "slow: about 130 kernels, each without each of its barriers"]
fn in_every_other_kernel() {
    let has_barriers = |ptx: &&Ptx| {
        ["bar.", "barrier."]
            .iter()
            .any(|name| ptx.for_emulator().contains(name))
    };
    let names = KERNELS.iter().filter(has_barriers).map(Ptx::entry);
    check(
        names.filter(|name| is_of_gemm_conv_or_convert(name) && !ONE_OF_EACH_KIND.contains(name)),
    );
}
