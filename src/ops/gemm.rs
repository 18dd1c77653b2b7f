//! Matrix products.

use std::marker::PhantomData;

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, Complex32, Complex64, Device, DynTensor, Scalar, Stream, Writable};
use tilewright_kernels::gemm::Triangle;
use tilewright_layout::{bf16, f16};

use super::job::{Job, Source, SourceView};
use super::options::{Options, option_methods};
use super::problem::Problem;
use super::route::Operation;
use super::view::{Matrices, View};
use super::{Plan, Recipe};
use crate::{Error, Result};

mod sealed {
    pub trait Sealed<Out> {}
}

/// A type whose products can be written as `Out`.
///
/// | Input | Summed in | Output |
/// |---|---|---|
/// | `f16`, `bf16` | `f32` | The same, or `f32` |
/// | `i8` | `i32` | `i32` |
/// | `f32`, `f64`, `Complex32`, `Complex64` | The same | The same |
#[diagnostic::on_unimplemented(
    message = "there is no product of `{Self}` that gives `{Out}`",
    note = "a product gives its inputs' type, `f16` and `bf16` may give `f32`, and `i8` gives `i32`"
)]
pub trait GemmInput<Out>: Scalar + sealed::Sealed<Out> {
    /// The type of the sums, and of `alpha` and `beta`.
    type Sum: Scalar;
}

macro_rules! inputs {
    ($($input:ty => $sum:ty => $output:ty,)*) => {$(
        impl sealed::Sealed<$output> for $input {}

        impl GemmInput<$output> for $input {
            type Sum = $sum;
        }
    )*};
}

inputs! {
    f16 => f32 => f16,
    f16 => f32 => f32,
    bf16 => f32 => bf16,
    bf16 => f32 => f32,
    i8 => i32 => i32,
    f32 => f32 => f32,
    f64 => f64 => f64,
    Complex32 => Complex32 => Complex32,
    Complex64 => Complex64 => Complex64,
}

/// Which elements of an operand are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Structure {
    /// All of them.
    #[default]
    General,
    /// The lower triangle of a square matrix, whose mirror image is the upper.
    SymmetricLower,
    /// The same with the image conjugated, and the diagonal taken as real.
    HermitianLower,
}

/// Queues D = A·B. [`Gemm`] has the options.
///
/// # Errors
/// Those of [`Gemm::run`].
pub fn gemm<T: GemmInput<Out>, Out: Scalar>(
    stream: &Stream,
    a: &DynTensor<T, impl DeviceAccessible, impl Access>,
    b: &DynTensor<T, impl DeviceAccessible, impl Access>,
    d: &mut DynTensor<Out, impl DeviceAccessible, impl Writable>,
) -> Result<()> {
    Gemm::new(a, b).run(stream, d)
}

/// D = activation(alpha·A·B + beta·C + bias), for A of shape (M, K) and B of shape (K, N).
///
/// With a leading axis, a tensor is a batch, and an operand with none serves every product of it.
/// Tensors may have any strides, so a transposed or sliced view costs no copy.
///
/// ```
/// use tilewright::{Activation, Device, DeviceTensor, Gemm, Stream};
///
/// let device = Device::from_env()?;
/// let a = DeviceTensor::from_slice(&device, &[2, 2], &[1.0_f32, 2.0, -3.0, 4.0])?;
/// let bias = DeviceTensor::from_slice(&device, &[2], &[0.5, -6.0])?;
/// let mut d = DeviceTensor::zeros(&device, &[2, 2])?;
/// Gemm::new(&a, &a.view().transposed())
///     .bias(&bias)
///     .activation(Activation::Relu)
///     .run(&Stream::new(&device)?, &mut d)?;
/// assert_eq!(d.to_vec()?, [5.5, 0.0, 5.5, 19.0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until it is planned or run"]
pub struct Gemm<'a, T, Out = T> {
    operands: [View; 2],
    structures: [Structure; 2],
    options: Options,
    tensors: PhantomData<&'a (T, Out)>,
}

impl<'a, T: GemmInput<Out>, Out: Scalar> Gemm<'a, T, Out> {
    /// The plain product.
    pub fn new(
        a: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        b: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
    ) -> Self {
        Self::of([View::new("A", a), View::new("B", b)])
    }

    fn of(operands: [View; 2]) -> Self {
        Self {
            operands,
            structures: Default::default(),
            options: Options::default(),
            tensors: PhantomData,
        }
    }

    /// Says which elements of A and of B are read.
    pub fn structure(mut self, a: Structure, b: Structure) -> Self {
        self.structures = [a, b];
        self
    }

    option_methods!();

    /// The shape of the result.
    ///
    /// # Errors
    /// If the operands' shapes do not multiply.
    pub fn result_shape(&self) -> Result<Vec<usize>> {
        let [a, b] = &self.operands;
        let split = |view: &View| match *view.shape {
            [rows, columns] => Ok((None, rows, columns)),
            [batch, rows, columns] => Ok((Some(batch), rows, columns)),
            _ => Err(view.wrong_rank("a matrix, or a batch of them")),
        };
        let ((batch_a, rows, depth), (batch_b, depth_b, columns)) = (split(a)?, split(b)?);
        let refuse = |reason| {
            Err(Error::Product {
                a: a.shape.clone(),
                b: b.shape.clone(),
                reason,
            })
        };
        if depth != depth_b {
            return refuse("A's columns must be as many as B's rows");
        }
        let batch = match (batch_a, batch_b) {
            (batch, None) | (None | Some(1), batch) | (batch, Some(1)) => batch,
            _ if batch_a == batch_b => batch_a,
            _ => return refuse("their batches must be equal, or one of them 1"),
        };
        Ok(batch.into_iter().chain([rows, columns]).collect())
    }

    const fn result_name(&self) -> &'static str {
        "D"
    }

    fn problem(&self, d: View) -> Result<Problem<'_>> {
        let shape = self.result_shape()?;
        if d.shape != shape {
            return Err(d.wrong_shape(&shape));
        }
        let ((target, addends), result) = (self.options.target(&d, T::Sum::DTYPE)?, matrices(&d));
        let [c, bias] = addends.map(|addend| addend.as_ref().map_or(result.absent(), matrices));
        let target = target.with(result, c, bias);
        // The kernels take B as (N, K), which turns its lower triangle into an upper one.
        let (a, b) = (self.source(0, &d, false)?, self.source(1, &d, true)?);
        let job = Job::new(a, b, target, self.options.allows_tf32).with_row_major_result();
        Ok(self
            .options
            .problem(Operation::Product(job), self.operands.each_ref(), d))
    }

    fn source(&self, operand: usize, d: &View, is_transposed: bool) -> Result<Source> {
        let (view, structure) = (&self.operands[operand], self.structures[operand]);
        view.check_apart_from(d)?;
        let (batch, own) = (
            &d.shape[..d.shape.len() - 2],
            &view.shape[view.shape.len() - 2..],
        );
        let matrices = matrices(&view.broadcast(&[batch, own].concat())?);
        let matrices = if is_transposed {
            matrices.transposed()
        } else {
            matrices
        };
        if structure == Structure::General {
            return Ok(Source::strided(matrices));
        }
        if own[0] != own[1] {
            return Err(view.wrong_rank("square, to be symmetric or Hermitian"));
        }
        let is_hermitian = structure == Structure::HermitianLower;
        let view = SourceView::Mirrored(Triangle {
            is_mirrored: true,
            is_upper: is_transposed,
            is_hermitian,
        });
        Ok(Source { matrices, view })
    }
}

impl Recipe {
    /// The recipe of a plain product of `T` into `Out`, with no tensors at all.
    ///
    /// A, B and D are each given as (shape, strides), and are taken to start at multiples of 16 bytes.
    ///
    /// # Errors
    /// Those of [`Gemm::plan`], or if a shape and its strides do not make a layout.
    pub fn of_gemm<T: GemmInput<Out>, Out: Scalar>(
        device: &Device,
        [a, b, d]: [(&[usize], &[usize]); 3],
    ) -> Result<Self> {
        let gemm = Gemm::<T, Out>::of([
            View::imagined::<T>("A", device, 1, a)?,
            View::imagined::<T>("B", device, 2, b)?,
        ]);
        gemm.problem(View::imagined::<Out>("D", device, 3, d)?)?
            .recipe()
    }
}

pub(super) fn matrices(view: &View) -> Matrices {
    match (&*view.shape, &*view.strides) {
        (&[rows, columns], &[down, across]) => view.matrices([rows, columns, 1], [down, across, 0]),
        (&[count, rows, columns], &[stride, down, across]) => {
            view.matrices([rows, columns, count], [down, across, stride])
        }
        _ => unreachable!("the rank was checked"),
    }
}
