//! Convolution and its gradients, as implicit GEMMs.

mod array;
mod builder;
mod copies;
mod fold;
mod geometry;
mod lowering;
mod operands;
mod phase;
mod results;

use std::marker::PhantomData;

use tilewright_device::Slide;
use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DType, DynTensor, Scalar, Stream, Writable};
use tilewright_layout::{bf16, f16};

use self::array::Array;
pub(super) use self::copies::Transfer;
use self::geometry::Geometry;
pub(super) use self::lowering::{Convolution, Lowering};
use super::Plan;
use super::gemm::GemmInput;
use super::options::{Options, option_methods};
use super::problem::Problem;
use super::route::Operation;
use super::view::View;
#[cfg(feature = "conv")]
use crate::{Device, Recipe};
use crate::{Error, Result};

/// A type that can be convolved into `Out`: `f16`, `bf16` or `f32`.
#[diagnostic::on_unimplemented(message = "there is no convolution of `{Self}` that gives `{Out}`")]
pub trait ConvInput<Out>: GemmInput<Out> {}

impl ConvInput<f16> for f16 {}
impl ConvInput<f32> for f16 {}
impl ConvInput<bf16> for bf16 {}
impl ConvInput<f32> for bf16 {}
impl ConvInput<f32> for f32 {}

/// Which of a convolution's three tensors is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ConvPass {
    /// Y, from X and W.
    Forward,
    /// The gradient of X, from that of Y and from W.
    InputGradient,
    /// The gradient of W, from X and from that of Y.
    FilterGradient,
}

/// Y = activation(alpha·(X ⋆ W) + beta·C + bias) in one to three dimensions, or a gradient of X ⋆ W.
///
/// It is the cross-correlation that deep-learning libraries call convolution. The channels are the
/// last axis: in two dimensions X is NHWC, W is KRSC and Y is NPQK. Tensors may have any strides, so
/// pass a channels-first one as a permuted view, and the plan transposes it where that pays.
///
/// ```
/// use tilewright::{Conv, Device, DeviceTensor, Stream};
///
/// let device = Device::from_env()?;
/// let image = DeviceTensor::full(&device, &[1, 4, 4, 3], 1.0_f32)?;
/// let filters = DeviceTensor::full(&device, &[1, 3, 3, 3], 1.0)?;
/// let conv = Conv::new(&image, &filters).stride(&[2]).padding(&[1]);
/// let mut result = DeviceTensor::zeros(&device, &conv.result_shape()?)?;
/// conv.run(&Stream::new(&device)?, &mut result)?;
/// assert_eq!(result.to_vec()?, [12.0, 18.0, 18.0, 27.0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until it is planned or run"]
pub struct Conv<'a, T, Out = T> {
    pass: ConvPass,
    /// Those of X, W and Y that the pass reads, with DY in place of the one that it computes.
    operands: [View; 2],
    /// The spatial extents of a gradient.
    size: Vec<usize>,
    geometry: Geometry,
    options: Options,
    tensors: PhantomData<&'a (T, Out)>,
}

impl<'a, T: ConvInput<Out>, Out: Scalar> Conv<'a, T, Out> {
    /// The plain convolution, with a stride of 1 and no padding.
    pub fn new(
        image: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        filters: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
    ) -> Self {
        let operands = [
            View::new("the image", image),
            View::new("the filter", filters),
        ];
        Self::of(ConvPass::Forward, operands, &[])
    }

    /// The gradient of an image whose spatial extents are `size`, from the gradient `dy` of the result.
    ///
    /// This is also the transposed convolution of `dy`. The stride, padding and dilation are those
    /// of the forward pass.
    pub fn input_gradient(
        dy: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        filters: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        size: &[usize],
    ) -> Self {
        let operands = [View::new("DY", dy), View::new("the filter", filters)];
        Self::of(ConvPass::InputGradient, operands, size)
    }

    /// The gradient of filters whose spatial extents are `size`, from the gradient `dy` of the result.
    ///
    /// The sum over pixels is split in a fixed order, so a plan gives the same bits on every run.
    pub fn filter_gradient(
        image: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        dy: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        size: &[usize],
    ) -> Self {
        let operands = [View::new("the image", image), View::new("DY", dy)];
        Self::of(ConvPass::FilterGradient, operands, size)
    }

    fn of(pass: ConvPass, operands: [View; 2], size: &[usize]) -> Self {
        Self {
            pass,
            operands,
            size: size.to_vec(),
            geometry: Geometry::default(),
            options: Options::default(),
            tensors: PhantomData,
        }
    }

    /// The distance between the filter's positions: one number, or one for each spatial axis.
    pub fn stride(mut self, stride: &[usize]) -> Self {
        self.geometry.stride = stride.to_vec();
        self
    }

    /// The zeros on both sides of the image: one number, or one for each spatial axis.
    pub fn padding(mut self, padding: &[usize]) -> Self {
        self.geometry.padding = padding.to_vec();
        self
    }

    /// The zeros after the image, where they differ from the [`padding`](Self::padding) before it.
    pub fn padding_after(mut self, padding: &[usize]) -> Self {
        self.geometry.padding_after = Some(padding.to_vec());
        self
    }

    /// The distance between the filter's taps: one number, or one for each spatial axis.
    pub fn dilation(mut self, dilation: &[usize]) -> Self {
        self.geometry.dilation = dilation.to_vec();
        self
    }

    /// Cuts the channels and the filters into groups that do not mix. A filter has one group's channels.
    pub fn groups(mut self, groups: usize) -> Self {
        self.geometry.groups = groups;
        self
    }

    option_methods!();

    /// The shape of the result.
    ///
    /// # Errors
    /// If the ranks differ, the groups do not divide the channels, a filter is larger than the padded
    /// image, a stride or a dilation is zero, or a gradient has another shape than Y.
    pub fn result_shape(&self) -> Result<Vec<usize>> {
        let ([x, w, y], _) = self.shapes()?;
        Ok(match self.pass {
            ConvPass::Forward => y,
            ConvPass::InputGradient => x,
            ConvPass::FilterGradient => w,
        })
    }

    const fn result_name(&self) -> &'static str {
        match self.pass {
            ConvPass::Forward => "Y",
            ConvPass::InputGradient => "DX",
            ConvPass::FilterGradient => "DW",
        }
    }

    /// Those of X, W and Y, and how the filter slides.
    fn shapes(&self) -> Result<([Vec<usize>; 3], [Slide; 3])> {
        let [first, second] = &self.operands;
        let rank = first.shape.len();
        if !(3..=5).contains(&rank) {
            return Err(first.wrong_rank("(N, W, C), (N, H, W, C) or (N, D, H, W, C)"));
        }
        if second.shape.len() != rank {
            return Err(second.wrong_rank(match self.pass {
                ConvPass::FilterGradient => {
                    ["(N, Q, K)", "(N, P, Q, K)", "(N, Z, P, Q, K)"][rank - 3]
                }
                _ => ["(K, S, C)", "(K, R, S, C)", "(K, T, R, S, C)"][rank - 3],
            }));
        }
        if self.pass != ConvPass::Forward && self.size.len() != rank - 2 {
            return Err(Error::Option {
                option: "size",
                values: self.size.clone(),
                expected: [
                    "the width",
                    "the height and the width",
                    "the depth, the height and the width",
                ][rank - 3],
            });
        }
        let (groups, last) = (self.geometry.groups, rank - 1);
        let sized =
            |outer: usize, channels: usize| [&[outer], &self.size[..], &[channels]].concat();
        let (x, w, dy) = match self.pass {
            ConvPass::Forward => (first.shape.clone(), second.shape.clone(), None),
            ConvPass::InputGradient => {
                let x = sized(first.shape[0], second.shape[last].saturating_mul(groups));
                (x, second.shape.clone(), Some(first))
            }
            ConvPass::FilterGradient => {
                let w = sized(second.shape[last], first.shape[last] / groups.max(1));
                (first.shape.clone(), w, Some(second))
            }
        };
        let slides = self.geometry.slides(&x, &w)?;
        let outputs = slides.map(|slide| slide.outputs);
        let y = [&[x[0]], &outputs[5 - rank..], &[w[0]]].concat();
        match dy {
            Some(dy) if dy.shape != y => Err(Error::Gradient {
                shape: dy.shape.clone(),
                image: x,
                filters: w,
                expected: y,
            }),
            _ => Ok(([x, w, y], slides)),
        }
    }

    fn problem(&self, result: View) -> Result<Problem<'_>> {
        let (shape, [first, second]) = (self.result_shape()?, &self.operands);
        if result.shape != shape {
            return Err(result.wrong_shape(&shape));
        }
        first.check_apart_from(&result)?;
        second.check_apart_from(&result)?;
        let (finish, addends) = self.options.target(&result, T::Sum::DTYPE)?;

        let groups = self.geometry.groups;
        let [x, w, y] = match self.pass {
            ConvPass::Forward => [first, second, &result],
            ConvPass::InputGradient => [&result, second, first],
            ConvPass::FilterGradient => [first, &result, second],
        };
        let is_filter = self.pass == ConvPass::FilterGradient;
        let [c, bias] = addends.map(|addend| Some(Array::new(&addend?, is_filter, groups)));
        let convolution = Convolution {
            pass: self.pass,
            tensors: [(x, false), (w, true), (y, false)]
                .map(|(view, is_filter)| Array::new(view, is_filter, groups)),
            slides: self.shapes()?.1,
            c,
            bias,
            finish,
            allows_tf32: self.options.allows_tf32 && T::DTYPE == DType::F32,
        };
        if !shape.contains(&0) {
            convolution.check_counts()?;
        }
        let operation = Operation::Convolution(convolution);
        Ok(self.options.problem(operation, [first, second], result))
    }
}

#[cfg(feature = "conv")]
impl Recipe {
    /// The recipe of a convolution or one of its gradients, with no tensors at all.
    ///
    /// X and W have these shapes, and all tensors are channels-last with no gaps. `configure` sets the
    /// stride and the other options.
    ///
    /// # Errors
    /// Those of [`Conv::plan`].
    pub fn of_conv<'a, T: ConvInput<Out>, Out: Scalar>(
        device: &Device,
        pass: ConvPass,
        [x, w]: [&[usize]; 2],
        configure: impl FnOnce(Conv<'a, T, Out>) -> Conv<'a, T, Out>,
    ) -> Result<Self> {
        fn packed<T: Scalar>(
            name: &'static str,
            device: &Device,
            number: u64,
            shape: &[usize],
        ) -> Result<View> {
            let inner = |axis: usize| {
                shape[axis + 1..]
                    .iter()
                    .copied()
                    .fold(1, usize::saturating_mul)
            };
            View::imagined::<T>(
                name,
                device,
                number,
                (shape, &Vec::from_iter((0..shape.len()).map(inner))),
            )
        }
        let (image, filter) = (
            packed::<T>("the image", device, 1, x)?,
            packed::<T>("the filter", device, 2, w)?,
        );
        let mut conv = configure(Conv::of(ConvPass::Forward, [image, filter], &[]));
        let dy = packed::<T>("DY", device, 3, &conv.result_shape()?)?;
        match pass {
            ConvPass::Forward => {}
            ConvPass::InputGradient => {
                (conv.operands[0], conv.size) = (dy, x[1..x.len() - 1].to_vec())
            }
            ConvPass::FilterGradient => {
                (conv.operands[1], conv.size) = (dy, w[1..w.len() - 1].to_vec())
            }
        }
        conv.pass = pass;
        let result = packed::<Out>(conv.result_name(), device, 4, &conv.result_shape()?)?;
        conv.problem(result)?.recipe()
    }
}
