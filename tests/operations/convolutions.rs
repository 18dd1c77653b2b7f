//! Convolutions of every shape, type and epilogue.

use proptest::prelude::*;
use proptest::sample::select;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde::Deserialize;
use tilewright::host::{DType, Scalar};
use tilewright::{Conv, ConvInput, Device, Result, bf16, f16};
use tilewright_testing::reference::Convolution;
use tilewright_testing::shared_file;

use crate::framed::{Frame, Framed};
use crate::fused::{Choice, Fusion, Outputs, run_fused};
use crate::{archs, device, for_cases};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layer {
    pub(crate) shapes: Convolution,
    /// Those of the image and of the result.
    pub(crate) frames: [Frame; 2],
    pub(crate) fusion: Fusion,
}

impl Layer {
    pub(crate) const fn plain(shapes: Convolution) -> Self {
        Self {
            shapes,
            frames: [Frame::PACKED; 2],
            fusion: Fusion::PLAIN,
        }
    }

    /// Runs it and checks every element. Gives the kernels' names, or why it was refused.
    pub(crate) fn check<T: ConvInput<Out>, Out: Scalar>(
        &self,
        device: &Device,
        choice: Choice<'_>,
    ) -> Result<Vec<String>> {
        let (shapes, generator) = (&self.shapes, &mut SmallRng::seed_from_u64(2));
        let (image, pixels) = Framed::<T>::random(device, &shapes.image, self.frames[0], generator);
        let (filters, weights) =
            Framed::<T>::random(device, &shapes.filters, Frame::PACKED, generator);
        let shape = shapes.result_shape();
        let mut outputs =
            Outputs::<Out>::new(device, &shape, self.frames[1], &self.fusion, generator);
        let (image, filters) = (image.view(), filters.view());
        let conv = Conv::new(&image, &filters)
            .stride(&shapes.stride)
            .padding(&shapes.padding)
            .dilation(&shapes.dilation)
            .groups(shapes.groups);
        let kernels = run_fused!(conv, device, self.fusion, choice, outputs)?;
        let depth = shapes.filters[1..].iter().product();
        let sums = shapes.apply(&pixels, &weights);
        outputs.check(&self.fusion, &sums, depth, DType::F32);
        Ok(kernels)
    }
}

fn any_shapes() -> impl Strategy<Value = Convolution> {
    let pair = |values: &'static [usize]| [select(values), select(values)];
    let sweep = (pair(&[1, 1, 2, 3]), pair(&[0, 1, 3]), pair(&[1, 1, 2]));
    let extents = (
        select(&[0, 1, 1, 1, 2, 2, 3][..]),
        pair(&[1, 2, 5, 8, 13, 17]),
        pair(&[1, 1, 2, 3, 3, 5]),
    );
    let channels = prop_oneof![
        3 => (Just(1), select(&[0, 1, 3, 8, 8, 12, 24, 64, 72][..]), select(&[1, 5, 64, 65, 136][..])),
        1 => (select(&[2, 3][..]), select(&[3, 8, 16][..]), select(&[3, 8, 16][..])),
        1 => (select(&[5, 32][..]), Just(1), select(&[1, 2][..])),
    ];
    (sweep, extents, channels)
        .prop_map(
            |(sweep, (images, [h, w], [r, s]), (groups, c, k))| Convolution {
                image: [images, h, w, c * groups],
                filters: [k * groups, r, s, c],
                stride: sweep.0,
                padding: sweep.1,
                dilation: sweep.2,
                groups,
            },
        )
        .prop_filter("the filter must fit", |shapes| {
            !shapes.result_shape()[1..3].contains(&0)
        })
}

fn agrees_with_float64<T: ConvInput<Out>, Out: Scalar>(seed: u8, cases: u32) {
    let frame = || {
        let shifted = Frame {
            offset: 1,
            ..Frame::PACKED
        };
        select(vec![
            Frame::PACKED,
            Frame::PACKED,
            Frame::aligned(false),
            shifted,
        ])
    };
    let layers = (
        any_shapes(),
        [frame(), frame()],
        Fusion::any(DType::F32, frame()),
    );
    let device = device();
    for_cases(seed, cases, layers, |(shapes, frames, fusion)| {
        let layer = Layer {
            shapes,
            frames,
            fusion,
        };
        for arch in archs(&device) {
            layer.check::<T, Out>(&device, Choice::For(arch)).unwrap();
        }
    });
}

#[test]
fn in_bf16() {
    agrees_with_float64::<bf16, bf16>(1, 32);
    agrees_with_float64::<bf16, f32>(2, 8);
}

#[test]
fn in_f16() {
    agrees_with_float64::<f16, f16>(3, 16);
    agrees_with_float64::<f16, f32>(4, 8);
}

#[test]
fn in_f32() {
    agrees_with_float64::<f32, f32>(5, 12);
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
    dilation: [usize; 2],
}

#[test]
#[ignore = "slow: every layer of ResNet-50, on both architectures"]
fn of_resnet_50() {
    let Some(file) = shared_file("cases/conv-shapes.jsonl") else {
        return;
    };
    let (device, text) = (Device::from_env().unwrap(), std::fs::read_to_string(file));
    for line in text.unwrap().lines() {
        let row: Row = serde_json::from_str(line).unwrap();
        let mut layer = Layer::plain(Convolution {
            image: [1, row.h, row.w, row.c],
            filters: [row.k, row.r, row.s, row.c],
            stride: row.stride,
            padding: row.pad,
            dilation: row.dilation,
            groups: 1,
        });
        layer.fusion.splits = None;
        assert_eq!(layer.shapes.result_shape(), [1, row.p, row.q, row.k]);
        for arch in archs(&device) {
            let kernels = layer.check::<bf16, bf16>(&device, Choice::For(arch));
            println!("{}: {:?}", row.name, kernels.unwrap());
        }
    }
}
