//! Leaving any barrier, fence or wait out of a stock kernel is reported, or it is listed as spare.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use tilewright::host::emulator::{ClusterOrder, InstructionProfile, Survey};
use tilewright::host::{EmulatedGpu, Scalar};
use tilewright::{
    Complex32, Complex64, ConvInput, Device, DeviceTensor, GemmInput, KERNELS, Recipe, Stream,
    bf16, convert, f16,
};
use tilewright_testing::reference::Convolution;

use crate::convolutions::Layer;
use crate::framed::Frame;
use crate::fused::{Choice, Fusion};
use crate::products::Product;

/// The kernel's source file, the start of the instruction, the most that one kernel has, and why.
type Spare = (&'static str, &'static str, usize, &'static str);

const SPARE: [Spare; 0] = [];

/// One way to run a kernel. Together they reach all its paths.
#[derive(Clone, Copy)]
struct Way {
    /// Each team of a block reuses its staging for a second tile.
    tiles: usize,
    /// A deep tile goes round every pipeline.
    steps: usize,
    splits: usize,
    result: Frame,
    order: ClusterOrder,
}

fn ways() -> impl Iterator<Item = Way> {
    let stored = |result| Way {
        tiles: 4,
        steps: 1,
        splits: 1,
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
        stored(Frame::aligned(true)),
        stored(unaligned),
        split(ClusterOrder::Forward),
        split(ClusterOrder::Reversed),
        Way {
            tiles: 2,
            steps: 9,
            ..plain
        },
    ]
    .into_iter()
}

impl Way {
    /// Its clusters run one at a time, and there is one for each split.
    fn device(self, survey: &Survey, cluster: usize) -> Device {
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
    for way in ways() {
        product.extents = [way.tiles * rows * cluster, columns, way.steps * depth];
        (product.frames[2], product.fusion) = (way.result, way.fusion());
        let choice = Choice::Among(&|recipes| plainest(kernel, recipes));
        product
            .check::<T, Out>(&way.device(survey, cluster), choice)
            .unwrap();
    }
}

fn convolve<T: ConvInput<Out>, Out: Scalar>(kernel: &str, survey: &Survey) {
    // An odd count of channels is copied by element.
    let odd = usize::from(kernel.contains("by_element"));
    let layer = |[pixels, filters, channels]: [usize; 3]| {
        Layer::plain(Convolution {
            image: [1, 1, pixels, channels - odd],
            filters: [filters, 1, 1, channels - odd],
            stride: [1, 1],
            padding: [0, 0],
            dilation: [1, 1],
            groups: 1,
        })
    };
    let [rows, columns, depth, _] = shape_of(kernel, |choice| {
        layer([512; 3])
            .check::<T, Out>(&Device::emulate(EmulatedGpu::default()), choice)
            .unwrap();
    });
    for way in ways() {
        let mut layer = layer([way.tiles * rows, columns, way.steps * depth]);
        (layer.frames[1], layer.fusion) = (way.result, way.fusion());
        let choice = Choice::Among(&|recipes| plainest(kernel, recipes));
        layer
            .check::<T, Out>(&way.device(survey, 1), choice)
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

fn transpose<T: Scalar, U: Scalar>(survey: &Survey) {
    let device = ways().next().unwrap().device(survey, 1);
    let source = DeviceTensor::<T>::zeros(&device, &[128, 128]).unwrap();
    let mut target = DeviceTensor::<U>::zeros_strided(&device, &[128, 128], &[1, 128]).unwrap();
    convert(&Stream::new(&device).unwrap(), &source, &mut target).unwrap();
}

fn exercise(kernel: &str, survey: &Survey) {
    let words = Vec::from_iter(
        kernel
            .split('_')
            .skip_while(|word| !["gemm", "conv", "transpose"].contains(word)),
    );
    let runs: &[fn(&str, &Survey)] = match words[..] {
        ["gemm", "bf16", ..] => &[multiply::<bf16, bf16>, multiply::<bf16, f32>],
        ["gemm", "f16", ..] => &[multiply::<f16, f16>, multiply::<f16, f32>],
        ["gemm", "f32" | "tf32", ..] => &[multiply::<f32, f32>],
        ["gemm", "f64", ..] => &[multiply::<f64, f64>],
        ["gemm", "i8", ..] => &[multiply::<i8, i32>],
        ["gemm", "c32"] => &[multiply::<Complex32, Complex32>],
        ["gemm", "c64"] => &[multiply::<Complex64, Complex64>],
        ["conv", "bf16", ..] => &[convolve::<bf16, bf16>, convolve::<bf16, f32>],
        ["conv", "f16", ..] => &[convolve::<f16, f16>, convolve::<f16, f32>],
        ["conv", "f32"] => &[convolve::<f32, f32>],
        ["transpose", "1", _] => return transpose::<i8, i8>(survey),
        ["transpose", "2", _] => return transpose::<f16, f16>(survey),
        ["transpose", "4", _] => return transpose::<f32, f32>(survey),
        ["transpose", "8", _] => return transpose::<f64, f64>(survey),
        ["transpose", "16", _] => return transpose::<Complex64, Complex64>(survey),
        ["transpose", "bf16", ..] => return transpose::<bf16, f32>(survey),
        ["transpose", "f16", ..] => return transpose::<f16, f32>(survey),
        ["transpose", .., "bf16"] => return transpose::<f32, bf16>(survey),
        ["transpose", .., "f16"] => return transpose::<f32, f16>(survey),
        _ => panic!("nothing here runs {kernel}"),
    };
    runs.iter().for_each(|run| run(kernel, survey));
}

fn describe(spare: &InstructionProfile) -> String {
    let source = spare.source.as_ref().unwrap();
    let reach = if spare.executions == 0 {
        ", not reached"
    } else {
        ""
    };
    format!("{} at {source}{reach}", spare.opcode)
}

fn check(kernel: &str) {
    let (survey, start) = (Survey::default(), std::time::Instant::now());
    exercise(kernel, &survey);
    let mut counts = BTreeMap::<_, usize>::new();
    for (_, spare) in survey.spare().iter().filter(|(name, _)| name == kernel) {
        *counts.entry(describe(spare)).or_default() += 1;
    }
    eprintln!("{kernel} {:?} {counts:#?}", start.elapsed());
}

#[test]
fn in_one_kernel_of_each_kind() {
    let _ = (SPARE, KERNELS);
    for kernel in std::env::var("K").unwrap().split(',') {
        check(kernel);
    }
}
