//! Quantisation against its definition, bit for bit.

use proptest::prelude::*;
use proptest::sample::select;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tilewright::host::Scalar;
use tilewright::{
    DeviceTensor, Float8, Quantize, Scaling, Stream, WideFloat, bf16, e4m3, e5m2, f16,
};

use crate::framed::{Frame, Framed};
use crate::products::scale_of;
use crate::support::for_cases;
use crate::{hopper, tensor};

const SCALINGS: [Scaling; 5] = [
    Scaling::Tensor,
    Scaling::Rows,
    Scaling::Columns,
    Scaling::RowBlocks,
    Scaling::Blocks,
];

/// Gives the number of launches.
fn check<T: WideFloat, Q: Float8>(
    shape: &[usize],
    scaling: Scaling,
    frames: [Frame; 3],
) -> Option<usize> {
    let device = &hopper(3)?;
    let generator = &mut SmallRng::seed_from_u64(shape.iter().sum::<usize>() as u64);
    let (x, values) = Framed::<T>::random(device, shape, frames[0], generator);
    let mut q = Framed::<Q>::poisoned(device, shape, frames[1]);
    let mut own = scaling.scales_shape(shape).unwrap();
    let is_scalar = own.is_empty();
    own.extend(is_scalar.then_some(1));
    let mut scales = Framed::<f32>::poisoned(device, &own, frames[2]);
    let launches = {
        let (x, mut q, mut scales) = (x.view(), q.view_mut(), scales.view_mut());
        if is_scalar {
            scales = scales.select(0, 0).unwrap();
        }
        let quantize = Quantize::new(&x, scaling, &mut scales);
        let bytes = quantize.workspace_bytes(&q).unwrap();
        let mut workspace = DeviceTensor::full(device, &[bytes], 0x7e).unwrap();
        let plan = quantize.plan_with(&mut workspace, &mut q).unwrap();
        plan.run(&Stream::new(device).unwrap()).unwrap();
        device.synchronize().unwrap();
        plan.kernels().count()
    };

    let largest = f32::MAX.cast::<Q>().cast::<f32>();
    let mut expected = vec![0.0_f32; own.iter().product()];
    for (index, value) in values.iter().enumerate() {
        let scale = &mut expected[scale_of(scaling, shape, index)];
        *scale = scale.max(value.re.abs() as f32 / largest);
    }
    assert_eq!(
        Vec::from_iter(
            scales
                .checked_elements()
                .iter()
                .map(|scale| scale.re as f32)
        ),
        expected
    );
    for (index, (found, value)) in q.checked_elements().iter().zip(values).enumerate() {
        let exact = value.re as f32 / expected[scale_of(scaling, shape, index)];
        assert_eq!(found.re, exact.cast::<Q>().cast::<f64>(), "element {index}");
    }
    Some(launches)
}

#[test]
fn every_scaling_matches_its_definition() {
    let checks = [
        check::<bf16, e4m3>,
        check::<f16, e5m2>,
        check::<f32, e4m3>,
        check::<f32, e5m2>,
    ];
    let shape =
        (0..3_usize, 1..150_usize, 1..280_usize).prop_map(|(batch, rows, columns)| match batch {
            2 => vec![batch, rows, columns],
            _ => vec![rows, columns],
        });
    let cases = (
        shape,
        select(&SCALINGS[..]),
        [(); 3].map(|()| Frame::any()),
        0..checks.len(),
    );
    for_cases(3, 30, cases, |(shape, scaling, frames, types)| {
        checks[types](&shape, scaling, frames);
    });
}

#[test]
fn a_large_matrix_with_one_scale_is_measured_by_many_blocks() {
    for shape in [&[2, 201, 250][..], &[1, 50_001]] {
        let launches = check::<bf16, e4m3>(shape, Scaling::Tensor, [Frame::aligned(false); 3]);
        assert!(launches.is_none_or(|launches| launches == 2));
    }
}

#[test]
fn an_empty_tensor_has_scales_of_zero() {
    for scaling in SCALINGS {
        for shape in [&[3, 0][..], &[0, 3], &[0, 2, 2]] {
            check::<f32, e4m3>(shape, scaling, [Frame::aligned(false); 3]);
        }
    }
}

#[test]
fn zeros_tiny_values_and_what_is_not_finite_are_as_documented() {
    let Some(device) = &hopper(3) else { return };
    let tiny = 2.0_f32.powi(-126);
    let rows = [
        [0.0, -0.0],
        [f32::NAN, 7.0],
        [f32::INFINITY, 1.0],
        [7.0 * tiny, tiny],
        [1e-45, 0.0],
    ];
    let x = tensor::<f32>(device, &[5, 2], |index| rows.as_flattened()[index]);
    for scaling in [Scaling::Rows, Scaling::RowBlocks] {
        let mut scales = DeviceTensor::zeros(device, &[5, 1]).unwrap();
        let mut q = DeviceTensor::<e4m3>::zeros(device, &[5, 2]).unwrap();
        let quantize = Quantize::new(&x, scaling, &mut scales);
        quantize.run(&Stream::new(device).unwrap(), &mut q).unwrap();
        assert_eq!(
            scales.to_vec().unwrap(),
            [0.0, 1.0 / 64.0, f32::INFINITY, tiny / 64.0, 0.0]
        );
        assert_eq!(
            format!("{:?}", q.to_vec().unwrap()),
            "[0.0, -0.0, NaN, 448.0, NaN, 0.0, 448.0, 64.0, 0.0, 0.0]"
        );
    }
}
