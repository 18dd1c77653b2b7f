//! Scaled and grouped products against float64, inside guard bands.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tilewright::host::{DType, Scalar};
use tilewright::{
    Device, DeviceTensor, Float8, GroupedGemm, KERNELS, Plan, ScaledGemm, Scaling, Stream,
    WideFloat, bf16, e4m3, e5m2, f16,
};

use crate::framed::{Frame, Framed};
use crate::hopper;
use crate::support::for_cases;

#[derive(Clone, Debug)]
struct Case {
    /// M, N and K.
    extents: [usize; 3],
    /// Of A, B, their scales and D.
    frames: [Frame; 5],
    scalings: [Scaling; 2],
    multiprocessors: usize,
    seed: u64,
}

impl Case {
    fn any() -> impl Strategy<Value = Self> {
        use Scaling::{Blocks, Columns, RowBlocks, Rows, Tensor};
        let extent = |most: usize| prop_oneof![3 => 1..most, 1 => select(&[1, 64, 128, 256][..])];
        let scalings = [
            select(&[Tensor, Rows, RowBlocks, RowBlocks][..]),
            select(&[Tensor, Columns, Blocks, Blocks][..]),
        ];
        let extents = [extent(280), extent(300), extent(600)];
        let frames = [(); 5].map(|()| Frame::any());
        (extents, frames, scalings, 1..6_usize, any::<u64>()).prop_map(
            |(extents, frames, scalings, multiprocessors, seed)| Self {
                extents,
                frames,
                scalings,
                multiprocessors,
                seed,
            },
        )
    }

    /// As a linear layer has its tensors, with scales by blocks.
    fn plain(extents: [usize; 3], multiprocessors: usize) -> Self {
        Self {
            extents,
            frames: [false, true, true, false, false].map(Frame::aligned),
            scalings: [Scaling::RowBlocks, Scaling::Blocks],
            multiprocessors,
            seed: 0,
        }
    }
}

/// An operand, and the numbers that it stands for.
struct Operand<T> {
    elements: Framed<T>,
    /// With one scale for a matrix, they lie in a vector of one.
    scales: Framed<f32>,
    is_scalar: bool,
    values: Vec<f64>,
}

impl<T: Scalar> Operand<T> {
    /// A for 0, and B for 1.
    fn random(device: &Device, case: &Case, which: usize, shape: &[usize]) -> Self {
        let generator = &mut SmallRng::seed_from_u64(case.seed ^ which as u64);
        let (elements, values) = Framed::random(device, shape, case.frames[which], generator);
        let scaling = case.scalings[which];
        let mut own = scaling.scales_shape(shape).unwrap();
        let is_scalar = own.is_empty();
        own.extend(is_scalar.then_some(1));
        let (scales, factors) = Framed::random(device, &own, case.frames[2 + which], generator);
        let value = |(index, value): (usize, &tilewright::Complex64)| match T::DTYPE {
            DType::Bf16 => value.re,
            _ => value.re * factors[scale_of(scaling, shape, index)].re,
        };
        Self {
            elements,
            scales,
            is_scalar,
            values: values.iter().enumerate().map(value).collect(),
        }
    }

    fn scales(&self) -> tilewright::host::TensorView<'_, f32, tilewright::host::kind::Device> {
        match self.is_scalar {
            true => self.scales.view().select(0, 0).unwrap(),
            false => self.scales.view(),
        }
    }
}

/// Which scale an element has, both counted in row-major order.
pub(crate) fn scale_of(scaling: Scaling, shape: &[usize], index: usize) -> usize {
    let &[rows, columns] = shape.last_chunk().unwrap();
    let (matrix, row, column) = (
        index / columns / rows,
        index / columns % rows,
        index % columns,
    );
    let (down, across) = (rows.div_ceil(128), columns.div_ceil(128));
    match scaling {
        Scaling::Tensor => matrix,
        Scaling::Rows => matrix * rows + row,
        Scaling::Columns => matrix * columns + column,
        Scaling::RowBlocks => (matrix * rows + row) * across + column / 128,
        _ => (matrix * down + row / 128) * across + column / 128,
    }
}

/// Compares D with A·B, where each row has the matrix of B that `matrix_of` says, or else is zero.
fn compare<Out: Scalar>(
    (device, case): (&Device, &Case),
    [a, b]: [&[f64]; 2],
    matrix_of: impl Fn(usize) -> Option<usize>,
    d: &Framed<Out>,
) {
    let ([_, n, k], found) = (case.extents, d.checked_elements());
    // A GPU keeps some 14 bits of a step's sum of 8-bit floats.
    let summing = 2.0_f64.powi(if device.is_emulator() { -20 } else { -11 });
    let (rounding, least) = match Out::DTYPE {
        DType::Bf16 => (2.0_f64.powi(-8), 0.0),
        DType::F16 => (2.0_f64.powi(-11), 2.0_f64.powi(-25)),
        _ => (0.0, 0.0),
    };
    for (row, found) in found.chunks(n.max(1)).enumerate() {
        let (mut sums, mut sizes) = (vec![0.0; n], vec![0.0; n]);
        if let Some(matrix) = matrix_of(row) {
            for (a, b) in a[row * k..][..k].iter().zip(b[matrix * k * n..].chunks(n)) {
                for column in 0..n {
                    sums[column] += a * b[column];
                    sizes[column] += (a * b[column]).abs();
                }
            }
        }
        for (column, (found, exact)) in found.iter().zip(sums).enumerate() {
            let bound = summing * sizes[column] + rounding * exact.abs() + least;
            let found = found.re;
            assert!(
                (found - exact).abs() <= bound,
                "({row}, {column}) is {found}, not {exact}"
            );
        }
    }
}

/// A workspace that holds anything.
fn dirty(device: &Device, bytes: usize) -> DeviceTensor<u8> {
    DeviceTensor::full(device, &[bytes], 0xff).unwrap()
}

/// Runs it, and gives the name of its last kernel.
fn run(device: &Device, plan: &Plan<'_, ()>) -> Option<String> {
    let stream = Stream::new(device).unwrap();
    plan.run(&stream).unwrap();
    stream.synchronize().unwrap();
    plan.kernels().last().map(str::to_owned)
}

/// Gives the kernel, and whether it had a workspace.
fn check_scaled<A: Float8, B: Float8, Out: WideFloat>(case: &Case) -> Option<(String, bool)> {
    let (device, [m, n, k]) = (&hopper(case.multiprocessors)?, case.extents);
    let a = Operand::<A>::random(device, case, 0, &[m, k]);
    let b = Operand::<B>::random(device, case, 1, &[k, n]);
    let mut d = Framed::<Out>::poisoned(device, &[m, n], case.frames[4]);
    let (kernel, bytes) = {
        let views = (a.elements.view(), b.elements.view(), a.scales(), b.scales());
        let (gemm, mut d) = (
            ScaledGemm::new(&views.0, &views.1, &views.2, &views.3),
            d.view_mut(),
        );
        let mut workspace = dirty(device, gemm.workspace_bytes(&d).unwrap());
        let plan = gemm.plan_with(&mut workspace, &mut d).unwrap();
        (run(device, &plan), plan.workspace_bytes())
    };
    compare((device, case), [&a.values, &b.values], |_| Some(0), &d);
    Some((kernel?, bytes > 0))
}

/// Checks it in bf16 or in e4m3, and gives the kernel.
fn check_grouped<Out: WideFloat>(case: &Case, ends: &[i32], is_fp8: bool) -> Option<String> {
    let (device, [m, n, k]) = (&hopper(case.multiprocessors)?, case.extents);
    let mut d = Framed::<Out>::poisoned(device, &[m, n], case.frames[4]);
    let spread = Vec::from_iter(ends.iter().flat_map(|&end| [end, -7]));
    let spread = DeviceTensor::from_slice(device, &[ends.len(), 2], &spread).unwrap();
    let on_device = spread.view().select(1, 0).unwrap();
    let mut launch = |gemm: GroupedGemm<'_, Out>| {
        let mut d = d.view_mut();
        let mut workspace = dirty(device, gemm.workspace_bytes(&d).unwrap());
        run(device, &gemm.plan_with(&mut workspace, &mut d).unwrap())
    };
    let (a_shape, b_shape) = ([m, k], [ends.len(), k, n]);
    let (kernel, a, b) = if is_fp8 {
        let a = Operand::<e4m3>::random(device, case, 0, &a_shape);
        let b = Operand::<e4m3>::random(device, case, 1, &b_shape);
        let own = (a.elements.view(), b.elements.view(), a.scales(), b.scales());
        let gemm = GroupedGemm::scaled(&own.0, &own.1, &on_device, &own.2, &own.3);
        (launch(gemm), a.values.clone(), b.values.clone())
    } else {
        let a = Operand::<bf16>::random(device, case, 0, &a_shape);
        let b = Operand::<bf16>::random(device, case, 1, &b_shape);
        let own = (a.elements.view(), b.elements.view());
        let gemm = GroupedGemm::new(&own.0, &own.1, &on_device);
        (launch(gemm), a.values.clone(), b.values.clone())
    };
    let group_of = |row: usize| ends.iter().position(|&end| (row as i32) < end);
    compare((device, case), [&a, &b], group_of, &d);
    kernel
}

#[test]
fn scaled_products_match_float64() {
    let checks = [
        check_scaled::<e4m3, e4m3, bf16>,
        check_scaled::<e4m3, e4m3, f16>,
        check_scaled::<e4m3, e4m3, f32>,
        check_scaled::<e4m3, e5m2, f32>,
        check_scaled::<e5m2, e4m3, bf16>,
        check_scaled::<e5m2, e5m2, f16>,
    ];
    for_cases(1, 30, (Case::any(), 0..checks.len()), |(case, types)| {
        checks[types](&case);
    });
}

#[test]
fn grouped_products_match_float64_whatever_their_ends() {
    let checks = [
        check_grouped::<bf16>,
        check_grouped::<f16>,
        check_grouped::<f32>,
    ];
    let end = prop_oneof![8 => 0..300, 1 => select(&[-1, 128, i32::MIN, i32::MAX][..])];
    let ends = (prop::collection::vec(end, 1..5), 0..4).prop_map(|(mut ends, disorder)| {
        if disorder > 0 {
            ends.sort_unstable();
        }
        ends
    });
    let cases = (Case::any(), ends, any::<bool>(), 0..checks.len());
    for_cases(2, 20, cases, |(mut case, ends, is_fp8, out)| {
        case.extents[2] = case.extents[2].div_ceil(2);
        checks[out](&case, &ends, is_fp8);
    });
}

#[test]
fn every_kernel_is_chosen_for_some_product() {
    let Some(device) = hopper(1) else { return };
    let seen = RefCell::new(BTreeSet::new());
    let note = |kernel: Option<String>| seen.borrow_mut().extend(kernel);
    for (extents, multiprocessors) in [
        ([250, 500, 300], 2),
        ([120, 500, 300], 1),
        ([120, 120, 900], 1),
        ([3, 60, 2200], 2),
    ] {
        note(
            check_scaled::<e4m3, e4m3, bf16>(&Case::plain(extents, multiprocessors))
                .map(|own| own.0),
        );
    }
    let mut case = Case::plain([200, 264, 144], 2);
    note(check_scaled::<e4m3, e5m2, bf16>(&case).map(|own| own.0));
    note(check_scaled::<e5m2, e4m3, bf16>(&case).map(|own| own.0));
    note(check_scaled::<e5m2, e5m2, bf16>(&case).map(|own| own.0));
    // The stores change between TMA and threads, and back.
    let ends = [67, 67, 135, 199];
    note(check_grouped::<bf16>(&case, &ends, true));
    note(check_grouped::<f32>(&case, &ends, false));
    case.frames[1] = Frame::aligned(false);
    note(check_grouped::<f16>(&case, &ends, false));
    if device.is_emulator() {
        let all = crate::machine_code::products(KERNELS).map(|ptx| ptx.entry().to_owned());
        assert_eq!(seen.into_inner(), all.collect());
    }
}

#[test]
fn a_long_k_is_divided_among_blocks_with_its_scales() {
    for scalings in [
        [Scaling::RowBlocks, Scaling::Blocks],
        [Scaling::Rows, Scaling::Columns],
    ] {
        // A whole H100 has more blocks than a tile can have parts.
        for multiprocessors in [6, 132] {
            let case = Case {
                scalings,
                ..Case::plain([5, 20, 9000], multiprocessors)
            };
            let is_divided =
                check_scaled::<e4m3, e4m3, f32>(&case).is_none_or(|(_, has_parts)| has_parts);
            assert!(is_divided, "on {multiprocessors} multiprocessors");
        }
    }
}

#[test]
fn sums_of_nothing_are_zero_and_empty_results_launch_nothing() {
    for scalings in [
        [Scaling::RowBlocks, Scaling::Blocks],
        [Scaling::Rows, Scaling::Columns],
    ] {
        for extents in [[130, 9, 0], [0, 9, 16], [3, 0, 16]] {
            let case = Case {
                scalings,
                ..Case::plain(extents, 2)
            };
            let has_result = extents[2] == 0 && hopper(1).is_some();
            assert_eq!(check_scaled::<e4m3, e5m2, f32>(&case).is_some(), has_result);
            for is_fp8 in [false, true] {
                assert_eq!(
                    check_grouped::<bf16>(&case, &[1, 2], is_fp8).is_some(),
                    has_result
                );
            }
        }
    }
    for is_fp8 in [false, true] {
        check_grouped::<f32>(&Case::plain([70, 16, 16], 2), &[], is_fp8);
    }
}
