//! The fused finishes, beyond what random problems ask of them.

use tilewright::host::Scalar;
use tilewright::{Activation, Complex64, DeviceTensor, Gemm, GemmInput, Stream, bf16, f16};

use crate::device;
use crate::fused::activate;

const SMOOTH: [Activation; 3] = [Activation::Gelu, Activation::GeluTanh, Activation::Silu];

/// An activation of each value, which enters as the bias of a product of zeros.
fn activated<T: GemmInput<Out>, Out: Scalar>(activation: Activation, values: &[f64]) -> Vec<f64> {
    let (device, count) = (device(), values.len());
    let [a, b] =
        [[1, 16], [16, count]].map(|shape| DeviceTensor::<T>::zeros(&device, &shape).unwrap());
    let values = Vec::from_iter(values.iter().map(|value| value.cast::<Out>()));
    let bias = DeviceTensor::from_slice(&device, &[count], &values).unwrap();
    let mut d = DeviceTensor::zeros(&device, &[1, count]).unwrap();
    let gemm = Gemm::new(&a, &b).bias(&bias).activation(activation);
    gemm.run(&Stream::new(&device).unwrap(), &mut d).unwrap();
    d.to_vec().unwrap().into_iter().map(Out::cast).collect()
}

fn is_accurate<T: GemmInput<Out>, Out: Scalar>(epsilon: f64) {
    let sweep = (-1024..1024).map(|step| f64::from(step) / 64.0);
    let far = [1e-20, 1e-3, 40.0, 100.0, 1e4, 1e19, 1e30, 3e38].map(|x| f64::from(x as f32));
    let values = Vec::from_iter(sweep.chain(far).chain(far.map(|x| -x)));
    for activation in SMOOTH {
        for (&x, found) in values.iter().zip(activated::<T, Out>(activation, &values)) {
            let expected = activate(activation, Complex64::from(x)).re;
            // The gate, which lies between 0 and 1, is what the error is relative to.
            let is_close = (found - expected).abs() <= epsilon * x.abs();
            assert!(is_close, "{activation:?} of {x} is {found}, not {expected}");
        }
    }
}

#[test]
fn smooth_activations_are_accurate_over_their_whole_range() {
    is_accurate::<bf16, f32>(4.0 * f64::from(f32::EPSILON));
    is_accurate::<f32, f32>(4.0 * f64::from(f32::EPSILON));
    is_accurate::<f64, f64>(1e-14);
}

#[test]
fn in_f64_the_negative_tails_keep_twelve_digits() {
    // These are from arithmetic with 40 digits. The last is subnormal.
    let known = [
        (-2.5, -1.552_416_331_444_033_8e-2),
        (-7.5, -2.393_168_754_683_172e-13),
        (-10.0, -7.619_853_024_160_526e-23),
        (-37.5, -1.727_007_378_593_233e-306),
        (-38.4, -2.535e-321),
    ];
    let is_close = |found: f64, expected: f64| (found - expected).abs() <= 1e-12 * expected.abs();
    let found = activated::<f64, f64>(Activation::Gelu, &known.map(|(x, _)| x));
    for ((x, expected), found) in known.into_iter().zip(found) {
        assert!(is_close(found, expected), "GELU of {x} is {found:e}");
    }
    for (activation, end) in SMOOTH.into_iter().zip([-37.0, -21.0, -700.0]) {
        let values = Vec::from_iter((0..512).map(|step| end * f64::from(step) / 511.0));
        for (&x, found) in values
            .iter()
            .zip(activated::<f64, f64>(activation, &values))
        {
            let expected = activate(activation, x.into()).re;
            assert!(
                is_close(found, expected),
                "{activation:?} of {x} is {found:e}"
            );
        }
    }
}

#[test]
fn in_f32_the_negative_tails_are_as_documented() {
    let values = Vec::from_iter((1..=128).map(|step| f64::from(step) / -8.0));
    for (activation, end, error) in [
        (Activation::Gelu, -5.0, 0.011),
        (Activation::GeluTanh, -9.5, 1e-4),
        (Activation::Silu, -16.0, 1e-4),
    ] {
        for (&x, found) in values
            .iter()
            .zip(activated::<f32, f32>(activation, &values))
        {
            let ratio = found / activate(activation, x.into()).re;
            // Further down, it may vanish too early.
            let least = if x < end { 0.0 } else { 1.0 - error };
            assert!(
                (least..=1.0 + error).contains(&ratio),
                "{activation:?} of {x} is {found:e}"
            );
        }
    }
}

#[test]
fn activations_keep_a_nan_and_plus_infinity_and_take_the_far_negative_to_zero() {
    let values = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::MIN,
        -3e38,
        -1e19,
        -6e4,
        -800.0,
    ];
    for activation in SMOOTH.into_iter().chain([Activation::Relu]) {
        for found in [
            activated::<bf16, bf16>(activation, &values),
            activated::<f16, f16>(activation, &values),
            activated::<f32, f32>(activation, &values),
            activated::<f64, f64>(activation, &values),
        ] {
            assert!(
                found[0].is_nan() && found[1] == f64::INFINITY && found[2..] == [0.0; 6],
                "{activation:?}: {found:?}"
            );
        }
    }
}

#[test]
fn c_and_the_bias_broadcast_either_way_or_not_at_all() {
    let (device, [m, n]) = (device(), [72, 88]);
    let counted = |shape: [usize; 2], period: usize| {
        let values =
            (0..shape[0] * shape[1]).map(|number| bf16::from_f32((number % period) as f32));
        DeviceTensor::from_slice(&device, &shape, &Vec::from_iter(values)).unwrap()
    };
    let ones = DeviceTensor::full(&device, &[n, 16], bf16::ONE).unwrap();
    let (a, b) = (ones.view().slice(0, ..m).unwrap(), ones.view().transposed());
    let (stream, shapes) = (
        Stream::new(&device).unwrap(),
        [[m, n], [m, 1], [1, n], [1, 1]],
    );
    let mut d = DeviceTensor::<bf16>::zeros(&device, &[m, n]).unwrap();
    let mut nothing = DeviceTensor::zeros(&device, &[0]).unwrap();
    for (of_c, of_bias) in shapes
        .into_iter()
        .flat_map(|c| shapes.map(|bias| (c, bias)))
    {
        let (c, bias) = (counted(of_c, 7), counted(of_bias, 13));
        let at = |[rows, columns]: [usize; 2], index: usize| {
            index / n % rows * columns + index % n % columns
        };
        for beta in [0, 2] {
            let expected =
                (0..m * n).map(|index| 16 + beta * (at(of_c, index) % 7) + at(of_bias, index) % 13);
            let expected = Vec::from_iter(expected.map(|sum| bf16::from_f32(sum as f32)));
            let gemm = Gemm::new(&a, &b).c(beta as f32, &c).bias(&bias).splits(1);
            let recipes = gemm.recipes(&d).unwrap();
            let is_swapped = |recipe: &&tilewright::Recipe| recipe.to_string().contains("swapped");
            let both_ways = [
                recipes.iter().find(is_swapped),
                recipes.iter().find(|own| !is_swapped(own)),
            ];
            for recipe in both_ways.into_iter().flatten() {
                let plan = gemm.clone().plan_with(recipe, &mut nothing, &mut d);
                plan.unwrap().run(&stream).unwrap();
                assert!(
                    d.to_vec().unwrap() == expected,
                    "{of_c:?} and {of_bias:?} by {recipe}"
                );
            }
        }
    }
}
