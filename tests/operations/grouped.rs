//! The kernels for depthwise convolutions and small groups, in every rank and pass.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tilewright::host::{DType, Scalar};
use tilewright::{
    Algorithm, Complex64, Conv, ConvInput, ConvPass, Device, DeviceTensor, Recipe, Stream, bf16,
    f16,
};
use tilewright_testing::convolution::Convolution;

use crate::convolutions::{Layer, PASSES, conv, roles};
use crate::framed::Frame;
use crate::fused::{Choice, Fusion};
use crate::{device, device_of, for_cases};

/// The channels and the filters of a group. Each of the first six has another main loop.
const GROUPS: [[usize; 2]; 8] = [
    [1, 1],
    [1, 2],
    [2, 1],
    [4, 4],
    [8, 8],
    [3, 5],
    [2, 2],
    [4, 16],
];

/// One image, with as many taps along each axis and the padding that keeps its extents.
fn grouped(
    extents: &[usize],
    [taps, stride, dilation]: [usize; 3],
    groups: usize,
    [channels, filters]: [usize; 2],
) -> Convolution {
    let rank = extents.len();
    let image = [&[1], extents, &[groups * channels]].concat();
    let filters = [vec![groups * filters], vec![taps; rank], vec![channels]].concat();
    Convolution {
        dilation: vec![dilation; rank],
        ..Convolution::new(&image, &filters, stride, taps / 2 * dilation)
    }
}

fn check<T: ConvInput<Out>, Out: Scalar>(layer: &Layer) {
    let kernels = layer.check::<T, Out>(&device(), Choice::Insist(Algorithm::Direct));
    let kernels = kernels.unwrap();
    let is_direct = |name: &String| name.starts_with("direct_conv");
    assert!(kernels.iter().any(is_direct), "{kernels:?}");
}

fn check_each_pass<T: ConvInput<f32>>(shapes: &Convolution) {
    for pass in PASSES {
        let mut layer = Layer::plain(shapes.clone(), pass);
        layer.fusion.splits = None;
        check::<T, f32>(&layer);
    }
}

fn any_shapes() -> impl Strategy<Value = Convolution> {
    let geometry = (1..=3_usize).prop_flat_map(|rank| {
        let (extent, taps) = [(150_usize, 8_usize), (20, 6), (7, 4)][rank - 1];
        let spacing = || vec(select(&[1, 1, 2, 3][..]), rank);
        let padding = || vec(0..4_usize, rank);
        // Two taps or more, since a plain product has other kernels.
        let sizes = [vec(3..extent, rank), vec(2..taps, rank)];
        (sizes, [spacing(), spacing()], [padding(), padding()])
    });
    let groups = (select(&[2, 3, 8, 12, 20][..]), select(&GROUPS[..]));
    (1..3_usize, geometry, groups)
        .prop_map(|(images, geometry, (groups, [channels, filters]))| {
            let ([extents, taps], [stride, dilation], [padding, padding_after]) = geometry;
            Convolution {
                image: [vec![images], extents, vec![groups * channels]].concat(),
                filters: [vec![groups * filters], taps, vec![channels]].concat(),
                stride,
                padding,
                padding_after,
                dilation,
                groups,
            }
        })
        .prop_filter("the filter must fit", |shapes| {
            !shapes.result_shape().contains(&0)
        })
}

fn agrees_with_float64<T: ConvInput<Out>, Out: Scalar>(seed: u8, cases: u32) {
    let frame = || prop_oneof![Just(Frame::PACKED), Frame::any()];
    let fusion = Fusion::any(DType::F32, Just(Frame::PACKED));
    let layers = (any_shapes(), [frame(), frame(), frame()], fusion);
    for_cases(seed, cases, layers, |(shapes, frames, fusion)| {
        for pass in PASSES {
            let mut layer = Layer::plain(shapes.clone(), pass);
            (layer.frames, layer.fusion) = (frames, fusion);
            // A filter's gradient takes only one addend.
            layer.fusion.has_bias &= pass != ConvPass::FilterGradient;
            check::<T, Out>(&layer);
        }
    });
}

#[test]
fn agree_with_float64() {
    agrees_with_float64::<bf16, bf16>(1, 12);
    agrees_with_float64::<bf16, f32>(2, 4);
    agrees_with_float64::<f16, f16>(3, 6);
    agrees_with_float64::<f32, f32>(4, 8);
}

#[test]
fn every_main_loop_is_right_over_ragged_boxes_and_runs() {
    for group in GROUPS {
        let shapes = grouped(&[13, 19], [3, 1, 1], 72 / group[0].max(group[1]), group);
        check_each_pass::<f16>(&shapes);
        check_each_pass::<f32>(&shapes);
    }
}

#[test]
fn halos_too_large_for_shared_memory_come_in_parts() {
    for shapes in [
        grouped(&[4, 4], [57, 1, 1], 8, [1, 1]),
        grouped(&[40, 40], [3, 1, 19], 16, [1, 1]),
        grouped(&[900], [5, 101, 7], 64, [1, 1]),
        grouped(&[5, 5], [3, 1, 1], 2, [701, 1]),
        grouped(&[5, 5], [3, 1, 1], 1, [1028, 8]),
    ] {
        check_each_pass::<bf16>(&shapes);
    }
}

/// Runs a pass as it is planned by default, on these elements and on ones.
fn run(stream: &Stream, shapes: &Convolution, pass: ConvPass, first: &[bf16]) -> Vec<bf16> {
    let (device, [a, b, result]) = (stream.device(), roles(pass));
    let a = DeviceTensor::from_slice(device, &shapes.shapes()[a], first).unwrap();
    let b = DeviceTensor::full(device, &shapes.shapes()[b], bf16::ONE).unwrap();
    let mut result = DeviceTensor::<bf16>::zeros(device, &shapes.shapes()[result]).unwrap();
    let conv = conv!(pass, shapes, &a, &b);
    conv.plan(&mut result).unwrap().run(stream).unwrap();
    stream.synchronize().unwrap();
    result.to_vec().unwrap()
}

/// Those of a pass's two operands and of its result.
fn lengths(shapes: &Convolution, pass: ConvPass) -> [usize; 3] {
    roles(pass).map(|role| shapes.shapes()[role].iter().product())
}

#[test]
fn a_nan_reaches_only_the_sums_that_it_is_a_term_of() {
    let stream = Stream::new(&device()).unwrap();
    for group in GROUPS {
        let shapes = grouped(&[13, 19], [3, 1, 1], 8, group);
        for pass in PASSES {
            let ([first, second, _], [a, b, result]) = (lengths(&shapes, pass), roles(pass));
            // In the last pixel, it is also in the halo of a box's pixels past the edge.
            let mut elements = vec![bf16::ONE; first];
            elements[first - 3] = bf16::NAN;
            let exact = Vec::from_iter(elements.iter().map(|value| value.cast()));
            let ones = vec![Complex64::ONE; second];
            let operands: [&[_]; 2] = if a < b {
                [&exact, &ones]
            } else {
                [&ones, &exact]
            };
            let expected = shapes.derivative(result, operands);
            let found = run(&stream, &shapes, pass, &elements);
            let mut pairs = found.iter().zip(expected);
            let agree = pairs.all(|(found, sum)| found.is_nan() == sum.value.is_nan());
            assert!(agree, "{pass:?} of {shapes:?}");
        }
    }
}

#[test]
fn each_byte_moves_about_once() {
    let stream = Stream::new(&device_of(2)).unwrap();
    if !stream.device().is_emulator() {
        return;
    }
    for (shapes, limits) in [
        (grouped(&[56, 56], [3, 1, 1], 128, [1, 1]), [1.25; 3]),
        // Each phase of the input's gradient reads all of DY.
        (grouped(&[56, 56], [3, 2, 1], 64, [1, 1]), [1.25, 1.9, 1.25]),
        (grouped(&[56, 56], [7, 1, 1], 64, [1, 1]), [1.5; 3]),
        (grouped(&[56, 56], [3, 1, 1], 16, [4, 4]), [1.25; 3]),
        (grouped(&[1024], [5, 1, 1], 64, [1, 2]), [1.25; 3]),
    ] {
        for (pass, limit) in PASSES.into_iter().zip(limits) {
            let lengths = lengths(&shapes, pass);
            run(&stream, &shapes, pass, &vec![bf16::ONE; lengths[0]]);
            let moved = stream.take_reports().into_iter().map(|report| {
                let traffic = report.traffic("");
                traffic.global_bytes_read + traffic.global_bytes_written
            });
            let least = lengths.iter().sum::<usize>() * size_of::<bf16>();
            let ratio = moved.sum::<u64>() as f64 / least as f64;
            println!("{pass:?} of {:?}: {ratio:.2}", shapes.shapes());
            assert!((1.0..limit).contains(&ratio), "{pass:?} of {shapes:?}");
        }
    }
}

#[test]
fn small_groups_get_them_in_every_phase_and_wide_ones_get_tensor_cores() {
    let device = Device::emulator();
    for (channels, stride) in [(1, 1), (1, 2), (4, 1), (8, 2), (32, 1)] {
        let mut shapes = grouped(&[56, 56], [3, stride, 1], 32, [channels; 2]);
        shapes.image[0] = 32;
        for pass in PASSES {
            let operands = [&shapes.image[..], &shapes.filters];
            let recipe = Recipe::of_conv::<bf16, bf16>(&device, pass, operands, |conv| {
                conv.stride(&[stride]).padding(&[1]).groups(shapes.groups)
            });
            let recipe = recipe.unwrap();
            let is_direct = recipe.algorithm() == Some(Algorithm::Direct);
            assert_eq!(is_direct, channels <= 8, "{shapes:?} got {recipe}");
            // No phase is padded to a tile, and no group to a vector.
            let useful = lengths(&shapes, ConvPass::Forward)[2] * 9 * channels;
            let is_exact = recipe.multiply_adds() == useful as f64;
            assert!(is_exact || !is_direct, "{shapes:?} got {recipe}");
        }
    }
}
