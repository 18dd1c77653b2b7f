//! The fused epilogue in float64, and how far from it a result may be.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use proptest::prelude::*;
use proptest::sample::select;
use rand::rngs::SmallRng;
use tilewright::host::{DType, Scalar};
use tilewright::{Activation, Algorithm, Arch, Complex64, Device, Recipe};
use tilewright_testing::reference::Sum;

use crate::framed::{Frame, Framed};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Addend {
    None,
    Separate(Frame),
    InPlace,
}

/// The options that products and convolutions share. The factors are exact in every type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fusion {
    pub(crate) alpha: i8,
    pub(crate) beta: i8,
    pub(crate) c: Addend,
    pub(crate) has_bias: bool,
    pub(crate) activation: Activation,
    pub(crate) splits: Option<usize>,
}

/// How the kernel is chosen.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    For(Arch),
    Insist(Algorithm),
    /// One of all the recipes, in a workspace full of 0xFF. With none, nothing runs.
    Among(&'a dyn Fn(Vec<Recipe>) -> Option<Recipe>),
}

impl Fusion {
    pub(crate) const PLAIN: Self = Self {
        alpha: 1,
        beta: 0,
        c: Addend::None,
        has_bias: false,
        activation: Activation::Identity,
        splits: Some(1),
    };

    /// Any fusion that sums of this type allow, with C in one of `frames`.
    pub(crate) fn any(
        sum: DType,
        frames: impl Strategy<Value = Frame> + 'static,
    ) -> impl Strategy<Value = Self> {
        let activations: &[_] = match sum {
            DType::C32 | DType::C64 => &[Activation::Identity],
            DType::I32 => &[Activation::Identity, Activation::Relu],
            _ => &[
                Activation::Identity,
                Activation::Relu,
                Activation::Gelu,
                Activation::GeluTanh,
                Activation::Silu,
            ],
        };
        let c = prop_oneof![
            Just(Addend::None),
            Just(Addend::InPlace),
            frames.prop_map(Addend::Separate)
        ];
        let splits = select(&[None, Some(1), Some(2), Some(5)][..]);
        let parts = (-2..3_i8, -2..3_i8, c, any::<bool>(), select(activations));
        let fused = (parts, splits).prop_map(|((alpha, beta, c, has_bias, activation), splits)| {
            Self {
                // A factor of zero would hide the product.
                alpha: if alpha == 0 { 1 } else { alpha },
                beta,
                c,
                has_bias,
                activation,
                splits,
            }
        });
        prop_oneof![1 => Just(Self::PLAIN), 2 => fused]
    }
}

/// The result and its addends on a device, and the addends' values.
pub(crate) struct Outputs<Out> {
    pub(crate) result: Framed<Out>,
    pub(crate) c: Option<Framed<Out>>,
    pub(crate) bias: Option<Framed<Out>>,
    c_values: Vec<Complex64>,
    bias_values: Vec<Complex64>,
}

impl<Out: Scalar> Outputs<Out> {
    pub(crate) fn new(
        device: &Device,
        shape: &[usize],
        frame: Frame,
        fusion: &Fusion,
        generator: &mut SmallRng,
    ) -> Self {
        let mut random = |shape, frame| Framed::random(device, shape, frame, generator);
        let poisoned = |frame| Framed::poisoned(device, shape, frame);
        let (result, c, c_values) = match fusion.c {
            Addend::Separate(own) if fusion.beta == 0 => {
                (poisoned(frame), Some(poisoned(own)), Vec::new())
            }
            Addend::Separate(own) => {
                let (c, values) = random(shape, own);
                (poisoned(frame), Some(c), values)
            }
            Addend::InPlace if fusion.beta != 0 => {
                let (result, values) = random(shape, frame);
                (result, None, values)
            }
            _ => (poisoned(frame), None, Vec::new()),
        };
        let columns = &shape[shape.len() - 1..];
        let (bias, bias_values) = (fusion.has_bias.then(|| random(columns, Frame::PACKED))).unzip();
        Self {
            result,
            c,
            bias,
            c_values,
            bias_values: bias_values.unwrap_or_default(),
        }
    }

    /// Holds each element to the worst that rounding can do to `depth` products summed in `sum`.
    pub(crate) fn check(&self, fusion: &Fusion, sums: &[Sum], depth: usize, sum: DType) {
        let elements = self.result.checked_elements();
        assert_eq!(elements.len(), sums.len());
        let (alpha, beta) = (f64::from(fusion.alpha), f64::from(fusion.beta));
        // Tensor cores truncate, which is twice the error of rounding. The 16 is the epilogue's.
        let of_magnitude = 2.0 * (depth + 16) as f64 * unit_roundoff(sum);
        let of_result = unit_roundoff(Out::DTYPE);
        let underflow = f64::from(Out::DTYPE == DType::F16) * 2_f64.powi(-25);
        for (index, (found, sum)) in elements.into_iter().zip(sums).enumerate() {
            let at = |values: &[Complex64]| match values.len() {
                0 => Complex64::ZERO,
                length => values[index % length],
            };
            let (c, bias) = (beta * at(&self.c_values), at(&self.bias_values));
            let expected = activate(fusion.activation, alpha * sum.value + c + bias);
            let magnitude = alpha.abs() * sum.magnitude + c.l1_norm() + bias.l1_norm();
            let bound = of_magnitude * magnitude + of_result * expected.l1_norm() + underflow;
            assert!(
                (found - expected).l1_norm() <= bound,
                "element {index} is {found}, which is not within {bound:e} of {expected}"
            );
        }
    }
}

/// Gives a `Gemm` or a `Conv` its options, runs it, and names the kernels that ran.
macro_rules! run_fused {
    ($operation:expr, $device:expr, $fusion:expr, $choice:expr, $outputs:expr) => {{
        use tilewright::host::Scalar;
        use $crate::fused::{Addend, Choice};

        let c = $outputs.c.as_ref().map(|c| c.view());
        let bias = $outputs.bias.as_ref().map(|bias| bias.view());
        let mut operation = ($operation.alpha($fusion.alpha.cast())).activation($fusion.activation);
        operation = match (&c, $fusion.c) {
            (Some(c), _) => operation.c($fusion.beta.cast(), c),
            (_, Addend::InPlace) => operation.beta($fusion.beta.cast()),
            _ => operation,
        };
        if let Some(bias) = &bias {
            operation = operation.bias(bias);
        }
        if let Some(splits) = $fusion.splits {
            operation = operation.splits(splits);
        }
        operation = match $choice {
            Choice::For(arch) => operation.arch(arch),
            Choice::Insist(algorithm) => operation.algorithm(algorithm),
            Choice::Among(_) => operation,
        };
        let mut result = $outputs.result.view_mut();
        let mut workspace;
        let plan = if let Choice::Among(pick) = $choice {
            let Some(recipe) = pick(operation.recipes(&result)?) else {
                return Ok(Vec::new());
            };
            workspace = tilewright::DeviceTensor::full($device, &[recipe.workspace_bytes()], 0xff)?;
            operation.plan_with(&recipe, &mut workspace, &mut result)
        } else {
            operation.plan(&mut result)
        };
        plan.map(|plan| {
            let stream = tilewright::Stream::new($device).unwrap();
            let ran = plan.run(&stream).and_then(|()| Ok(stream.synchronize()?));
            ran.unwrap_or_else(|error| panic!("{error}"));
            Vec::from_iter(plan.kernels().map(str::to_owned))
        })
    }};
}
pub(crate) use run_fused;

pub(crate) fn activate(activation: Activation, value: Complex64) -> Complex64 {
    match activation {
        Activation::Relu => value.re.max(0.0).into(),
        Activation::Gelu => 0.5 * value * libm::erfc(-value.re * FRAC_1_SQRT_2),
        Activation::GeluTanh => {
            let inner = FRAC_2_PI.sqrt() * (value.re + 0.044_715 * value.re.powi(3));
            // This is (1 + tanh)/2, with nothing that cancels.
            (value.re / (1.0 + (-2.0 * inner).exp())).into()
        }
        Activation::Silu => (value.re / (1.0 + (-value.re).exp())).into(),
        _ => value,
    }
}

/// Integers are exact.
fn unit_roundoff(dtype: DType) -> f64 {
    match dtype {
        DType::Bf16 => 2_f64.powi(-8),
        DType::F16 => 2_f64.powi(-11),
        DType::F32 | DType::C32 => 2_f64.powi(-24),
        DType::F64 | DType::C64 => 2_f64.powi(-53),
        _ => 0.0,
    }
}
