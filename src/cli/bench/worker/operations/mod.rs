//! For each kind of problem: its tensors, our way and the peer's to do it, and the right result.

mod attention;
mod fp8;
mod grouped;
mod int4;

use anyhow::Result;
use tilewright::host::Scalar;
use tilewright::{
    Activation, Algorithm, Conv, Device, DeviceTensor, Error, Gemm, GemmInput, Plan, Stream,
    Tuning, bf16,
};

use super::cublas::Extras;
use super::gpu::Gpu;
use super::rival::{Rival, copy};
use crate::bench::data::{Dense, element};
use crate::bench::problem::{Conversion, Fused, Layer, Pass, Product};
use crate::bench::results::Variant;
use crate::reference::activate;
use crate::terms::{Terms, in_order};
use crate::types::unit_roundoff;

pub(super) trait Operation<T: Scalar, Out: Scalar>: Sync {
    /// What the peer is called.
    const PEER: &str;
    /// What a set of inputs has that is not of `T`, such as scales.
    type Extra;

    /// Whether the peer computes the same result.
    fn peer_agrees(&self) -> bool {
        true
    }

    /// The inputs, and last the result.
    fn tensors(&self) -> Vec<Dense>;

    /// An input's element at an offset.
    fn element(&self, input: usize, offset: usize) -> T {
        element(input, offset)
    }

    /// An equal one for each set.
    fn extras(&self, device: &Device, sets: usize) -> Result<Vec<Self::Extra>>;

    /// The products in each element of the result.
    fn depth(&self) -> usize;

    /// The relative error that rounding explains.
    fn tolerance(&self) -> f64 {
        2.0 * unit_roundoff(Out::DTYPE)
            + 4.0 * (self.depth() as f64).sqrt() * f64::from(f32::EPSILON / 2.0)
    }

    /// The result's element at an offset, from float64 sums.
    fn expected(&self, tensors: &[Dense], offset: usize) -> f64;

    /// Gives nothing if the algorithm does not take it.
    fn prepare<'a>(
        &self,
        inputs: &[&'a DeviceTensor<T>],
        extra: &'a Self::Extra,
        result: &'a mut DeviceTensor<Out>,
        choice: Choice<'_>,
    ) -> Result<Option<Ours<'a>>>;

    /// The peer's candidates, given the inputs' addresses in one set, and its extra tensors.
    fn rivals<'a>(
        &self,
        gpu: &'a Gpu,
        inputs: &[u64],
        extra: &Self::Extra,
        sets: usize,
    ) -> Result<Vec<Rival<'a>>>;
}

/// What is insisted on.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    pub(super) algorithm: Option<Algorithm>,
    pub(super) splits: Option<usize>,
    pub(super) tuning: Option<&'a Tuning>,
}

/// Our operation on one set of tensors.
pub(super) struct Ours<'a> {
    pub(super) variant: Variant,
    pub(super) queue: Queue<'a>,
}

type Queue<'a> = Box<dyn FnMut(&Stream) -> Result<()> + 'a>;

/// Plans a `Gemm` or a `Conv`.
macro_rules! planned {
    ($operation:expr, $result:expr, $choice:expr) => {{
        let mut operation = $operation;
        if let Some(algorithm) = $choice.algorithm {
            operation = operation.algorithm(algorithm);
        }
        if let Some(splits) = $choice.splits {
            operation = operation.splits(splits);
        }
        if let Some(tuning) = $choice.tuning {
            operation = operation.tuning(tuning);
        }
        Ours::of_plan(operation.plan($result))
    }};
}

impl<'a> Ours<'a> {
    fn of_plan(plan: tilewright::Result<Plan<'a>>) -> Result<Option<Self>> {
        let plan = match plan {
            Err(Error::Algorithm { .. }) => return Ok(None),
            plan => plan?,
        };
        let variant = Variant {
            kernel: plan.recipe().kernel().unwrap_or_default().to_owned(),
            splits: plan.splits(),
            recipe: plan.recipe().to_string(),
            ..Variant::default()
        };
        Ok(Some(Self::running(plan, variant)))
    }

    /// For an operation that has no algorithms to choose among.
    fn of_direct(
        choice: Choice<'_>,
        plan: impl FnOnce() -> tilewright::Result<Plan<'a, ()>>,
    ) -> Result<Option<Self>> {
        if choice.algorithm.is_some() {
            return Ok(None);
        }
        let plan = plan()?;
        let kernel = Vec::from_iter(plan.kernels()).join(" + ");
        let recipe = match plan.workspace_bytes() {
            0 => kernel.clone(),
            _ => format!("{kernel}, with a workspace"),
        };
        let variant = Variant {
            kernel,
            recipe,
            ..Variant::default()
        };
        Ok(Some(Self::running(plan, variant)))
    }

    fn running<R: 'a>(plan: Plan<'a, R>, variant: Variant) -> Self {
        Self {
            variant: Variant {
                workspace_bytes: plan.workspace_bytes(),
                local_bytes: plan.local_bytes(),
                ..variant
            },
            queue: Box::new(move |stream| Ok(plan.run(stream)?)),
        }
    }
}

fn value<T: Scalar>(tensors: &[Dense], input: usize, index: &[usize]) -> f64 {
    element::<T>(input, tensors[input].offset(index)).cast()
}

impl<T: GemmInput<T>> Operation<T, T> for Product {
    const PEER: &str = "cuBLASLt";
    type Extra = ();

    fn tensors(&self) -> Vec<Dense> {
        let [a, b, d] = self.matrices();
        let bias = self.fused.map(|_| Dense::row_major(&[self.n]));
        [a, b].into_iter().chain(bias).chain([d]).collect()
    }

    fn extras(&self, _: &Device, sets: usize) -> Result<Vec<()>> {
        Ok(vec![(); sets])
    }

    fn depth(&self) -> usize {
        self.k
    }

    fn expected(&self, tensors: &[Dense], offset: usize) -> f64 {
        let [row, column] = tensors[tensors.len() - 1].index(offset);
        let term = |k| value::<T>(tensors, 0, &[row, k]) * value::<T>(tensors, 1, &[k, column]);
        let sum: f64 = (0..self.k).map(term).sum();
        self.fused.map_or(sum, |fused| {
            let biased = sum + value::<T>(tensors, 2, &[column]);
            activate(activation(fused), biased)
        })
    }

    fn prepare<'a>(
        &self,
        inputs: &[&'a DeviceTensor<T>],
        (): &'a (),
        result: &'a mut DeviceTensor<T>,
        choice: Choice<'_>,
    ) -> Result<Option<Ours<'a>>> {
        let mut gemm = Gemm::new(inputs[0], inputs[1]);
        if let Some(fused) = self.fused {
            gemm = gemm.bias(inputs[2]).activation(activation(fused));
        }
        planned!(gemm, result, choice)
    }

    fn rivals<'a>(
        &self,
        gpu: &'a Gpu,
        inputs: &[u64],
        (): &(),
        _: usize,
    ) -> Result<Vec<Rival<'a>>> {
        let bias = inputs.get(2).copied();
        gpu.cublas()?
            .rivals(gpu, self, Extras { bias, scales: None })
    }
}

fn activation(fused: Fused) -> Activation {
    match fused {
        Fused::Relu => Activation::Relu,
        Fused::Gelu => Activation::Gelu,
        Fused::GeluTanh => Activation::GeluTanh,
    }
}

impl Layer {
    fn terms(&self) -> Terms {
        let [x, w, y] = self.shapes();
        let options = [&self.stride[..], &self.padding, &self.dilation];
        Terms::new(self.pass.into(), [&x, &w, &y], options, 1)
    }
}

impl Operation<bf16, bf16> for Layer {
    const PEER: &str = "cuDNN";
    type Extra = ();

    /// The fused form has the residual and the bias after its operands.
    fn tensors(&self) -> Vec<Dense> {
        let [a, b, result] = in_order(self.pass.into(), self.shapes());
        let shapes: &[&[usize]] = match self.pass {
            Pass::FusedForward => &[&a, &b, &result, &[self.filters], &result],
            _ => &[&a, &b, &result],
        };
        shapes.iter().map(|shape| Dense::row_major(shape)).collect()
    }

    fn extras(&self, _: &Device, sets: usize) -> Result<Vec<()>> {
        Ok(vec![(); sets])
    }

    fn depth(&self) -> usize {
        self.terms().depth()
    }

    fn expected(&self, tensors: &[Dense], offset: usize) -> f64 {
        let at = |input, offset| element::<bf16>(input, offset).cast::<f64>();
        let (index, mut sum) = (tensors[tensors.len() - 1].index::<4>(offset), 0.0);
        (self.terms()).for_each(&index, |[a, b]| sum += at(0, a) * at(1, b));
        match self.pass {
            Pass::FusedForward => activate(Activation::Relu, sum + at(2, offset) + at(3, index[3])),
            _ => sum,
        }
    }

    fn prepare<'a>(
        &self,
        inputs: &[&'a DeviceTensor<bf16>],
        (): &'a (),
        result: &'a mut DeviceTensor<bf16>,
        choice: Choice<'_>,
    ) -> Result<Option<Ours<'a>>> {
        let (a, b) = (inputs[0], inputs[1]);
        let conv = match self.pass {
            Pass::Forward => Conv::new(a, b),
            Pass::FusedForward => Conv::new(a, b)
                .c(1.0, inputs[2])
                .bias(inputs[3])
                .activation(Activation::Relu),
            Pass::InputGradient => Conv::input_gradient(a, b, &self.image),
            Pass::FilterGradient => Conv::filter_gradient(a, b, &self.taps),
        };
        planned!(self.with_window(conv), result, choice)
    }

    fn rivals<'a>(&self, gpu: &'a Gpu, _: &[u64], (): &(), _: usize) -> Result<Vec<Rival<'a>>> {
        gpu.cudnn()?.convolutions(gpu, self)
    }
}

impl<T: Scalar, Out: Scalar> Operation<T, Out> for Conversion {
    const PEER: &str = "copy";
    type Extra = ();

    fn peer_agrees(&self) -> bool {
        false
    }

    fn tensors(&self) -> Vec<Dense> {
        let square = |is_row_major| Dense::matrix([self.side; 2], is_row_major);
        vec![square(!self.transposes), square(true)]
    }

    fn extras(&self, _: &Device, sets: usize) -> Result<Vec<()>> {
        Ok(vec![(); sets])
    }

    fn depth(&self) -> usize {
        0
    }

    fn tolerance(&self) -> f64 {
        0.0
    }

    fn expected(&self, tensors: &[Dense], offset: usize) -> f64 {
        let exact = value::<T>(tensors, 0, &tensors[1].index::<2>(offset));
        exact.cast::<Out>().cast()
    }

    fn prepare<'a>(
        &self,
        inputs: &[&'a DeviceTensor<T>],
        (): &'a (),
        result: &'a mut DeviceTensor<Out>,
        choice: Choice<'_>,
    ) -> Result<Option<Ours<'a>>> {
        let (source, verb) = (
            inputs[0],
            if self.transposes {
                "transpose"
            } else {
                "convert"
            },
        );
        Ok(choice.algorithm.is_none().then(|| Ours {
            variant: Variant {
                kernel: format!("{verb} {} to {}", self.from, self.to),
                splits: 1,
                ..Variant::default()
            },
            queue: Box::new(move |stream| Ok(tilewright::convert(stream, source, result)?)),
        }))
    }

    fn rivals<'a>(&self, gpu: &'a Gpu, _: &[u64], (): &(), sets: usize) -> Result<Vec<Rival<'a>>> {
        let bytes = self.side * self.side * (size_of::<T>() + size_of::<Out>());
        Ok(vec![copy(&gpu.stream, bytes, sets)?])
    }
}
