//! Faults that other libraries have shipped, each with the right values.

use tilewright::host::{Scalar, TensorView, kind};
use tilewright::{
    Device, DeviceTensor, GroupedGemm, Quantize, ScaledGemm, Scaling, Stream, bf16, e4m3,
};

use crate::{hopper, tensor};

type Scales<'a> = TensorView<'a, f32, kind::Device>;

fn listed(device: &Device, shape: &[usize], values: &[f32]) -> DeviceTensor<f32> {
    DeviceTensor::from_slice(device, shape, values).unwrap()
}

fn times_ones(a: &DeviceTensor<e4m3>, n: usize, scales: [Scales<'_>; 2]) -> Vec<f32> {
    let (device, [m, k]) = (a.device().unwrap(), [a.shape()[0], a.shape()[1]]);
    let b = tensor::<e4m3>(device, &[k, n], |_| 1.0);
    let mut d = tensor::<f32>(device, &[m, n], |_| f32::NAN);
    let gemm = ScaledGemm::new(a, &b, &scales[0], &scales[1]);
    gemm.run(&Stream::new(device).unwrap(), &mut d).unwrap();
    d.to_vec().unwrap()
}

#[test]
fn the_last_block_of_k_may_be_partial() {
    let Some(device) = &hopper(3) else { return };
    let of_a = listed(device, &[1, 2], &[1.0, 2.0]);
    let of_b = listed(device, &[2, 1], &[1.0, 4.0]);
    for (k, expected) in [(192, 640.0), (144, 256.0)] {
        let a = tensor(device, &[1, k], |_| 1.0);
        assert_eq!(times_ones(&a, 1, [of_a.view(), of_b.view()]), [expected]);
    }
}

/// The scales have allocations of their own, so the emulator reports a read past the third row.
#[test]
fn scales_follow_a_ragged_m_and_n_in_either_order() {
    let Some(device) = &hopper(3) else { return };
    let a = tensor(device, &[3, 256], |_| 1.0);
    let by_rows = listed(device, &[3, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let by_columns = listed(device, &[2, 3], &[1.0, 3.0, 5.0, 2.0, 4.0, 6.0]);
    let of_b = listed(device, &[2, 2], &[1.0, 2.0, 1.0, 2.0]);
    let expected = [384.0, 896.0, 1408.0].map(|sum| [vec![sum; 128], vec![2.0 * sum; 16]].concat());
    for of_a in [by_rows.view(), by_columns.view().transposed()] {
        assert_eq!(times_ones(&a, 144, [of_a, of_b.view()]), expected.concat());
    }
}

#[test]
fn a_block_of_zeros_with_a_scale_of_zero_gives_no_nan() {
    let Some(device) = &hopper(3) else { return };
    let by_block = |values: [f32; 3]| move |index: usize| values[index / 128];
    let (a, of_a) = (
        tensor(device, &[1, 384], by_block([1.0, 0.0, 1.0])),
        [1.0, 0.0, 2.0],
    );
    let (of_a, of_b) = (
        listed(device, &[1, 3], &of_a),
        listed(device, &[3, 1], &[1.0; 3]),
    );
    assert_eq!(times_ones(&a, 1, [of_a.view(), of_b.view()]), [384.0]);

    let x = tensor::<f32>(device, &[1, 384], by_block([448.0, 0.0, 896.0]));
    let (mut a, mut of_a) = (a, tensor(device, &[1, 3], |_| f32::NAN));
    let quantize = Quantize::new(&x, Scaling::RowBlocks, &mut of_a);
    quantize.run(&Stream::new(device).unwrap(), &mut a).unwrap();
    assert_eq!(of_a.to_vec().unwrap(), [1.0, 0.0, 2.0]);
    assert_eq!(
        times_ones(&a, 1, [of_a.view(), of_b.view()]),
        [448.0 * 384.0]
    );
}

fn experts<T: Scalar>(device: &Device, rows: usize) -> [DeviceTensor<T>; 2] {
    let b = tensor(device, &[5, 16, 1], |index| (index / 16 + 1) as f32);
    [tensor(device, &[rows, 16], |_| 1.0), b]
}

#[test]
fn groups_may_be_empty_first_between_and_last() {
    let Some(device) = &hopper(3) else { return };
    let (stream, one) = (Stream::new(device).unwrap(), listed(device, &[], &[1.0]));
    for (ends, expected) in [([0, 2, 2, 3, 3], &[32.0, 32.0, 64.0][..]), ([0; 5], &[])] {
        let (rows, ends) = (
            expected.len(),
            DeviceTensor::from_slice(device, &[5], &ends).unwrap(),
        );
        let ([a, b], [a8, b8]) = (experts::<bf16>(device, rows), experts::<e4m3>(device, rows));
        for gemm in [
            GroupedGemm::new(&a, &b, &ends),
            GroupedGemm::scaled(&a8, &b8, &ends, &one, &one),
        ] {
            let mut d = tensor::<f32>(device, &[rows, 1], |_| f32::NAN);
            gemm.run(&stream, &mut d).unwrap();
            assert_eq!(d.to_vec().unwrap(), expected);
        }
    }
}

#[test]
fn a_nan_in_one_group_stays_out_of_the_others() {
    let Some(device) = &hopper(3) else { return };
    let a = tensor::<bf16>(device, &[3, 16], |index| {
        [1.0, f32::NAN, f32::NAN][index / 16]
    });
    let b = tensor::<bf16>(device, &[2, 16, 8], |index| [1.0, f32::NAN][index / 128]);
    let ends = DeviceTensor::from_slice(device, &[2], &[1, 2]).unwrap();
    let mut d = tensor::<f32>(device, &[3, 8], |_| 5.0);
    let plan = GroupedGemm::new(&a, &b, &ends).plan(&mut d).unwrap();
    assert_eq!((plan.kernels().count(), plan.workspace_bytes()), (1, 0));
    plan.run(&Stream::new(device).unwrap()).unwrap();
    drop(plan);
    let d = d.to_vec().unwrap();
    assert_eq!((&d[..8], &d[16..]), (&[16.0; 8][..], &[0.0; 8][..]));
    assert!(d[8..16].iter().all(|value| value.is_nan()));
}
