//! Convolutions and their gradients, of every rank, shape, type and finish.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde::Deserialize;
use tilewright::host::{DType, Scalar};
use tilewright::{
    Arch, Complex64, Conv, ConvInput, ConvPass, Device, DeviceTensor, Result, Stream, bf16, f16,
};
use tilewright_testing::convolution::Convolution;
use tilewright_testing::shared_file;

use crate::framed::{Frame, Framed};
use crate::fused::{Addend, Choice, Fusion, Outputs, run_fused};
use crate::{archs, device, for_cases};

pub(crate) const PASSES: [ConvPass; 3] = [
    ConvPass::Forward,
    ConvPass::InputGradient,
    ConvPass::FilterGradient,
];

#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub(crate) shapes: Convolution,
    pub(crate) pass: ConvPass,
    /// Those of the two operands and of the result.
    pub(crate) frames: [Frame; 3],
    pub(crate) fusion: Fusion,
    pub(crate) allows_tf32: bool,
}

/// Which of X, W and Y a pass reads, in the order of its arguments, and which it writes.
pub(crate) const fn roles(pass: ConvPass) -> [usize; 3] {
    match pass {
        ConvPass::Forward => [0, 1, 2],
        ConvPass::InputGradient => [2, 1, 0],
        ConvPass::FilterGradient => [0, 2, 1],
    }
}

/// A pass on two tensors, with the options of a [`Convolution`].
macro_rules! conv {
    ($pass:expr, $shapes:expr, $first:expr, $second:expr) => {{
        let spatial = |shape: &[usize]| shape[1..shape.len() - 1].to_vec();
        let conv = match $pass {
            ConvPass::Forward => Conv::new($first, $second),
            ConvPass::InputGradient => {
                Conv::input_gradient($first, $second, &spatial(&$shapes.image))
            }
            ConvPass::FilterGradient => {
                Conv::filter_gradient($first, $second, &spatial(&$shapes.filters))
            }
        };
        (conv
            .stride(&$shapes.stride)
            .dilation(&$shapes.dilation)
            .groups($shapes.groups))
        .padding(&$shapes.padding)
        .padding_after(&$shapes.padding_after)
    }};
}
pub(crate) use conv;

impl Layer {
    pub(crate) const fn plain(shapes: Convolution, pass: ConvPass) -> Self {
        Self {
            shapes,
            pass,
            frames: [Frame::PACKED; 3],
            fusion: Fusion::PLAIN,
            allows_tf32: false,
        }
    }

    /// Runs it and checks every element. Gives the kernels' names, or why it was refused.
    pub(crate) fn check<T: ConvInput<Out>, Out: Scalar>(
        &self,
        device: &Device,
        choice: Choice<'_>,
    ) -> Result<Vec<String>> {
        let (generator, all) = (&mut SmallRng::seed_from_u64(2), self.shapes.shapes());
        let [first, second, result] = roles(self.pass);
        let (a, of_a) = Framed::<T>::random(device, &all[first], self.frames[0], generator);
        let (b, of_b) = Framed::<T>::random(device, &all[second], self.frames[1], generator);
        let mut outputs = Outputs::<Out>::new(
            device,
            &all[result],
            self.frames[2],
            &self.fusion,
            generator,
        );
        let (a, b) = (a.view(), b.view());
        let conv = conv!(self.pass, self.shapes, &a, &b).tf32(self.allows_tf32);
        let kernels = run_fused!(conv, device, self.fusion, choice, outputs)?;

        let operands: [&[Complex64]; 2] = if first < second {
            [&of_a, &of_b]
        } else {
            [&of_b, &of_a]
        };
        let inner = |shape: &[usize]| shape[..shape.len() - 1].iter().product::<usize>();
        let depth = match self.pass {
            ConvPass::Forward => all[1][1..].iter().product(),
            ConvPass::InputGradient => inner(&all[1]) / self.shapes.groups,
            ConvPass::FilterGradient => inner(&all[2]),
        };
        outputs.check(
            &self.fusion,
            &self.shapes.derivative(result, operands),
            depth,
            DType::F32,
        );
        Ok(kernels)
    }
}

fn any_shapes() -> impl Strategy<Value = Convolution> {
    let geometry = (1..=3_usize).prop_flat_map(|rank| {
        let each = move |values: &'static [usize]| vec(select(values), rank);
        let (extents, taps): (&[_], &[_]) = match rank {
            1 => (&[1, 7, 40, 150], &[1, 2, 3, 7]),
            2 => (&[1, 2, 5, 8, 13, 17], &[1, 1, 2, 3, 3, 5]),
            _ => (&[1, 3, 4, 7], &[1, 2, 3]),
        };
        let paddings = (each(&[0, 1, 3]), each(&[0, 1, 2]));
        (
            each(extents),
            each(taps),
            each(&[1, 1, 2, 3]),
            paddings,
            each(&[1, 1, 2]),
        )
    });
    let channels = prop_oneof![
        6 => (Just(1), select(&[0, 1, 3, 8, 12, 24, 64, 64, 72][..]), select(&[1, 5, 64, 64, 65, 136][..])),
        2 => (select(&[2, 3][..]), select(&[3, 8, 16, 64][..]), select(&[3, 8, 16, 64][..])),
        1 => (select(&[5, 32][..]), Just(1), select(&[1, 2][..])),
    ];
    (geometry, select(&[0, 1, 1, 1, 1, 2, 2, 2, 3][..]), channels)
        .prop_map(
            |((extents, taps, stride, padding, dilation), images, (groups, c, k))| Convolution {
                image: [&[images], &extents[..], &[c * groups]].concat(),
                filters: [&[k * groups], &taps[..], &[c]].concat(),
                stride,
                padding: padding.0,
                padding_after: padding.1,
                dilation,
                groups,
            },
        )
        .prop_filter("the filter must fit", |shapes| {
            !shapes.result_shape()[1..=shapes.stride.len()].contains(&0)
        })
}

/// Each case runs in each pass: by the best recipe for each architecture, and by one at random.
fn agrees_with_float64<T: ConvInput<Out>, Out: Scalar>(seed: u8, cases: u32, allows_tf32: bool) {
    let frame = || prop_oneof![3 => Just(Frame::PACKED), 2 => Frame::any()];
    let frames = [frame(), frame(), frame()];
    let layers = (
        any_shapes(),
        frames,
        Fusion::any(DType::F32, frame()),
        any::<prop::sample::Index>(),
    );
    let device = device();
    for_cases(
        seed,
        cases,
        layers,
        |(shapes, frames, mut fusion, index)| {
            for pass in PASSES {
                // A filter's bias is not evenly spaced, and only one addend may be so.
                fusion.has_bias &=
                    pass != ConvPass::FilterGradient || matches!(fusion.c, Addend::None);
                let layer = Layer {
                    shapes: shapes.clone(),
                    pass,
                    frames,
                    fusion,
                    allows_tf32,
                };
                let any = |mut all: Vec<_>| Some(all.swap_remove(index.index(all.len())));
                for choice in archs(&device)
                    .into_iter()
                    .map(Choice::For)
                    .chain([Choice::Among(&any)])
                {
                    layer
                        .check::<T, Out>(&device, choice)
                        .unwrap_or_else(|error| panic!("{pass:?}: {error}"));
                }
            }
        },
    );
}

#[test]
fn in_bf16() {
    agrees_with_float64::<bf16, bf16>(1, 32, false);
    agrees_with_float64::<bf16, f32>(2, 8, false);
}

#[test]
fn in_f16() {
    agrees_with_float64::<f16, f16>(3, 12, false);
    agrees_with_float64::<f16, f32>(4, 6, false);
}

#[test]
fn in_f32_and_tf32() {
    agrees_with_float64::<f32, f32>(5, 8, false);
    agrees_with_float64::<f32, f32>(6, 10, true);
}

/// Small integers keep every sum exact, so the three must be equal.
#[test]
fn the_three_passes_are_adjoint() {
    let device = device();
    let stream = Stream::new(&device).unwrap();
    for_cases(7, 24, any_shapes(), |shapes| {
        let all = shapes.shapes();
        let values = [0, 1, 2].map(|tensor| {
            let value = |index: usize| ((index * index + tensor) % 7) as f32 - 3.0;
            Vec::from_iter(
                (0..all[tensor].iter().product()).map(|index| bf16::from_f32(value(index))),
            )
        });
        let tensors = [0, 1, 2]
            .map(|own| DeviceTensor::from_slice(&device, &all[own], &values[own]).unwrap());
        let [forward, by_input, by_filter] = PASSES.map(|pass| {
            let [first, second, own] = roles(pass);
            let mut result = DeviceTensor::full(&device, &all[own], f32::NAN).unwrap();
            let conv = conv!(pass, shapes, &tensors[first], &tensors[second]);
            conv.plan(&mut result).unwrap().run(&stream).unwrap();
            let pairs = result.to_vec().unwrap().into_iter().zip(&values[own]);
            pairs
                .map(|(found, value)| f64::from(found) * value.to_f64())
                .sum::<f64>()
        });
        assert_eq!([by_input, by_filter], [forward; 2]);
    });
}

/// Each way to prepare the operands, on the first layers of image and video networks.
#[test]
fn every_fold_of_few_channels() {
    let device = device();
    let stems = [
        Convolution::new(&[2, 18, 21, 3], &[16, 7, 7, 3], 2, 3),
        Convolution::new(&[1, 7, 8, 9, 1], &[16, 3, 4, 3, 1], 2, 1),
        Convolution::new(&[2, 300, 2], &[24, 10, 2], 3, 2),
    ];
    for (shapes, pass) in stems
        .iter()
        .flat_map(|stem| PASSES.map(|pass| (stem, pass)))
    {
        let mut layer = Layer::plain(shapes.clone(), pass);
        layer.fusion = Fusion {
            splits: None,
            beta: 1,
            c: Addend::InPlace,
            ..Fusion::PLAIN
        };
        let seen = std::cell::RefCell::new(std::collections::BTreeSet::new());
        let is_new = |recipe: &tilewright::Recipe| {
            let words = recipe.to_string();
            let folds = words
                .split(", ")
                .find(|part| part.contains("folded"))
                .map(str::to_owned);
            seen.borrow_mut()
                .insert((folds, recipe.kernel().unwrap().starts_with("hopper")))
        };
        let choice = Choice::Among(&|recipes| recipes.into_iter().find(is_new));
        while !layer.check::<f16, f32>(&device, choice).unwrap().is_empty() {}
        let has_folds = seen.borrow().iter().any(|(folds, _)| folds.is_some());
        assert_eq!(has_folds, pass != ConvPass::InputGradient);
    }
}

/// In the workspace, in place or merged, with and without gaps, and with each kind of addend.
#[test]
fn every_way_to_store_the_phases_of_a_gradient() {
    let device = device();
    let layers = [
        (Convolution::new(&[2, 13, 12, 72], &[64, 3, 3, 72], 2, 1), 2),
        (Convolution::new(&[3, 11, 14, 64], &[24, 1, 2, 64], 3, 0), 2),
        (
            Convolution::new(&[1, 5, 6, 7, 8], &[16, 2, 2, 3, 8], 2, 3),
            3,
        ),
        (Convolution::new(&[2, 17, 20, 3], &[12, 7, 7, 3], 2, 3), 2),
    ];
    let addends = [
        Addend::None,
        Addend::InPlace,
        Addend::Separate(Frame::PACKED),
    ];
    for ((shapes, ways), c) in layers.iter().flat_map(|layer| addends.map(|c| (layer, c))) {
        let mut layer = Layer::plain(shapes.clone(), ConvPass::InputGradient);
        let has_bias = matches!(c, Addend::None) || shapes.image[shapes.image.len() - 1] >= 64;
        layer.fusion = Fusion {
            beta: 1,
            c,
            has_bias,
            splits: None,
            ..Fusion::PLAIN
        };
        let seen = std::cell::RefCell::new(std::collections::BTreeSet::new());
        let is_new = |recipe: &tilewright::Recipe| {
            let words = recipe.to_string();
            seen.borrow_mut()
                .insert(["workspace", "merged"].map(|word| words.contains(word)))
        };
        let choice = Choice::Among(&|recipes| recipes.into_iter().find(is_new));
        while !layer.check::<f16, f16>(&device, choice).unwrap().is_empty() {}
        assert!(
            seen.borrow().len() == *ways || !device.supports(Arch::Sm90a),
            "{shapes:?}: {seen:?}"
        );
    }
}

/// TMA takes strides to 8, and in three dimensions a padding and a reach of 5 bits.
#[test]
fn what_tma_cannot_express_is_gathered() {
    let device = device();
    if !archs(&device).contains(&Arch::Sm90a) {
        return;
    }
    let mut far = Convolution::new(&[1, 2, 2, 40, 64], &[64, 2, 1, 2, 64], 1, 0);
    far.dilation[2] = 31;
    let mut too_far = far.clone();
    too_far.dilation[2] = 32;
    let wide = |stride| Convolution::new(&[2, 90, 64], &[64, 2, 64], stride, 1);
    far.padding_after[2] = 15;
    for (shapes, is_gathered) in [
        (wide(8), false),
        (wide(9), true),
        (far, false),
        (too_far, true),
    ] {
        let kernels = Layer::plain(shapes.clone(), ConvPass::Forward)
            .check::<bf16, bf16>(&device, Choice::Insist(tilewright::Algorithm::HopperSmall))
            .unwrap();
        assert_eq!(kernels[0].contains("by_element"), is_gathered, "{shapes:?}");
        for pass in PASSES {
            let layer = Layer::plain(shapes.clone(), pass);
            layer
                .check::<bf16, bf16>(&device, Choice::For(Arch::Sm90a))
                .unwrap();
        }
    }
}

#[test]
fn channels_first_tensors_are_transposed_and_the_plan_says_so() {
    let device = device();
    let stream = Stream::new(&device).unwrap();
    let shapes = Convolution::new(&[3, 12, 12, 64], &[64, 3, 3, 64], 1, 1);
    let all = shapes.shapes();
    let [first, last] = [true, false].map(|is_first| {
        let tensor = |own: usize| {
            let [n, h, w, c] = all[own][..] else {
                unreachable!()
            };
            let strides = if is_first {
                [c * h * w, w, 1, h * w]
            } else {
                [h * w * c, w * c, c, 1]
            };
            let mut tensor = DeviceTensor::zeros_strided(&device, &all[own], &strides).unwrap();
            let values =
                (0..n * h * w * c).map(|index| f16::from_f32((index * index % 5) as f32 - 2.0));
            tensor.copy_from_slice(&Vec::from_iter(values)).unwrap();
            tensor
        };
        PASSES.map(|pass| {
            let [a, b, mut result] = roles(pass).map(tensor);
            let plan = conv!(pass, shapes, &a, &b)
                .beta(1.0)
                .plan(&mut result)
                .unwrap();
            plan.run(&stream).unwrap();
            let words = plan.recipe().to_string();
            // On a whole GPU, so small an image may be cheaper to gather where it lies.
            let is_gathered = !device.is_emulator() && words.contains("by_element");
            assert_eq!(
                words.contains("X transposed") || words.contains("DY transposed") || is_gathered,
                is_first,
                "{words}"
            );
            assert!(!is_first || plan.kernels().any(|name| name == "transpose_2_bytes"));
            result.to_vec().unwrap()
        })
    });
    assert!(first == last);
}

#[derive(Deserialize)]
struct Row {
    name: String,
    c: usize,
    h: usize,
    w: usize,
    k: usize,
    r: usize,
    s: usize,
    p: usize,
    q: usize,
    stride: [usize; 2],
    pad: [usize; 2],
}

#[test]
#[ignore = "slow: every layer of ResNet-50, in each pass and on both architectures"]
fn of_resnet_50() {
    let Some(file) = shared_file("cases/conv-shapes.jsonl") else {
        return;
    };
    let (device, text) = (Device::from_env().unwrap(), std::fs::read_to_string(file));
    for line in text.unwrap().lines() {
        let row: Row = serde_json::from_str(line).unwrap();
        let (image, filters) = ([1, row.h, row.w, row.c], [row.k, row.r, row.s, row.c]);
        let shapes = Convolution::new(&image, &filters, row.stride[0], row.pad[0]);
        assert_eq!(shapes.result_shape(), [1, row.p, row.q, row.k]);
        for pass in PASSES {
            let mut layer = Layer::plain(shapes.clone(), pass);
            layer.fusion.splits = None;
            for arch in archs(&device) {
                let kernels = layer.check::<bf16, bf16>(&device, Choice::For(arch));
                println!("{} {pass:?}: {:?}", row.name, kernels.unwrap());
            }
        }
    }
}
