//! Products with 4-bit weights.

mod choice;
mod format;
mod launch;

use std::marker::PhantomData;

use choice::Choice;
pub use format::Int4Format;
use launch::Product;
use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DynTensor, Prepared, Scalar, Stream, Writable};
use tilewright_layout::launch::Arch;
use tilewright_layout::{bf16, f16};

use super::Plan;
use super::direct::{Direct, direct_methods};
use super::view::View;
use crate::{Error, Result};

mod sealed {
    pub trait Sealed {}
}

/// A type of activations that 4-bit weights multiply: `f16` or `bf16`.
pub trait Int4Input: Scalar + sealed::Sealed {}

impl sealed::Sealed for f16 {}
impl sealed::Sealed for bf16 {}
impl Int4Input for f16 {}
impl Int4Input for bf16 {}

/// D = A·W + bias, for activations A of shape (M, K) and [packed](Int4Format) weights W of shape (K, N).
///
/// Each weight is rounded to `T`, and the products are summed in `f32`. A and D may have any strides
/// and alignment. Every run gives the same bits.
///
/// ```
/// use tilewright::{Device, DeviceTensor, HostTensor, Int4Format, Int4Gemm, Stream, bf16};
///
/// let format = Int4Format::new(128, 2, 128)?;
/// let of_groups = |values: [f32; 2]| HostTensor::from_slice(&[1, 2], &values.map(bf16::from_f32));
/// let q = HostTensor::full(&[128, 2], 3_u8)?;
/// let (words, scales) = format.pack(&q, &of_groups([0.5, 0.5])?, &of_groups([0.0, 8.0])?)?;
///
/// let device = Device::from_env()?;
/// let (words, scales) = (words.to_device(&device)?, scales.to_device(&device)?);
/// let a = DeviceTensor::full(&device, &[1, 128], bf16::ONE)?;
/// let mut d = DeviceTensor::zeros(&device, &[1, 2])?;
/// Int4Gemm::new(&a, format, &words, &scales).run(&Stream::new(&device)?, &mut d)?;
/// assert_eq!(d.to_vec()?, [192.0, -320.0].map(bf16::from_f32));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is planned or run"]
pub struct Int4Gemm<'a, T> {
    a: View,
    format: Int4Format,
    words: View,
    scales: View,
    bias: Option<View>,
    arch: Option<Arch>,
    splits: Option<usize>,
    tensors: PhantomData<&'a T>,
}

impl<'a, T: Int4Input> Int4Gemm<'a, T> {
    /// The product with the two tensors that [`Int4Format::pack`] gave. They must be contiguous, and
    /// start at a multiple of 16 bytes.
    pub fn new(
        a: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        format: Int4Format,
        words: &'a DynTensor<i32, impl DeviceAccessible, impl Access>,
        scales: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
    ) -> Self {
        Self {
            a: View::new("A", a),
            format,
            words: View::new("the tensor of packed words", words),
            scales: View::new("the tensor of packed scales", scales),
            bias: None,
            arch: None,
            splits: None,
            tensors: PhantomData,
        }
    }

    /// Adds a vector of N values to each row, before rounding.
    pub fn bias(mut self, bias: &'a DynTensor<T, impl DeviceAccessible, impl Access>) -> Self {
        self.bias = Some(View::new("the bias", bias));
        self
    }

    /// Takes the kernels for this architecture, in place of the device's best.
    pub const fn arch(mut self, arch: Arch) -> Self {
        self.arch = Some(arch);
        self
    }

    /// Splits K into this many partial sums, or into fewer if that would leave some empty.
    pub const fn splits(mut self, splits: usize) -> Self {
        self.splits = Some(splits);
        self
    }

    direct_methods!(T);

    fn check(&self, result: &View) -> Result<()> {
        let format = &self.format;
        let &[m, k] = &self.a.shape[..] else {
            return Err(self.a.wrong_rank("a matrix (M, K)"));
        };
        if k != format.k() {
            return Err(Error::Product {
                a: self.a.shape.clone(),
                b: vec![format.k(), format.n()],
                reason: "the columns of A must be as many as the rows of the weights",
            });
        }
        if m > i32::MAX as usize {
            return Err(Error::TooLarge {
                what: "M",
                extent: m,
            });
        }
        if result.shape != [m, format.n()] {
            return Err(result.wrong_shape(&[m, format.n()]));
        }
        if let Some(bias) = &self.bias {
            format.check_shape(bias.name, &bias.shape, &[format.n()])?;
        }
        for (packed, shape) in [
            (&self.words, format.words_shape()),
            (&self.scales, format.scales_shape()),
        ] {
            format.check_shape(packed.name, &packed.shape, &shape)?;
            check_dense(packed)?;
        }
        if self.splits == Some(0) {
            return Err(Error::Option {
                option: "number of splits",
                values: vec![0],
                expected: "at least 1",
            });
        }
        self.tensors()
            .try_for_each(|tensor| tensor.check_apart_from(result))
    }

    /// What the kernel sees, before anything is put in the workspace.
    fn product(&self, result: &View) -> Product {
        let matrix = |view: &View| {
            view.matrices(
                [view.shape[0], view.shape[1], 1],
                [view.strides[0], view.strides[1], 0],
            )
        };
        let d = matrix(result).transposed();
        let bias = self.bias.as_ref();
        let bias = bias.map_or(d.absent(), |bias| {
            bias.matrices(d.extents, [bias.strides[0], 0, 0])
        });
        Product {
            format: self.format,
            packed: [self.words.address, self.scales.address],
            a: matrix(&self.a),
            bias,
            d,
        }
    }
}

/// Copying the weights in every call would cost more than the product, so they must lie as they were packed.
fn check_dense(packed: &View) -> Result<()> {
    if packed.shape.contains(&0) {
        return Ok(());
    }
    let mut size = 1;
    for (&extent, &stride) in packed.shape.iter().zip(&packed.strides).rev() {
        if extent > 1 && stride != size {
            return Err(packed.wrong_strides("it must be contiguous"));
        }
        size *= extent;
    }
    match packed.address.is_multiple_of(16) {
        true => Ok(()),
        false => Err(Error::Int4Address {
            tensor: packed.name,
            address: packed.address,
        }),
    }
}

impl<T: Int4Input> Direct for Int4Gemm<'_, T> {
    const RESULT: &'static str = "D";

    /// An empty result needs none.
    type Choice = Option<Choice>;

    fn tensors(&self) -> impl Iterator<Item = &View> {
        [&self.a, &self.words, &self.scales]
            .into_iter()
            .chain(&self.bias)
    }

    fn choose(&self, result: &View) -> Result<(Self::Choice, usize)> {
        self.check(result)?;
        let (product, device) = (self.product(result), &result.device);
        if product.d.is_absent() {
            return Ok((None, 0));
        }
        let arch = self.arch.or(device.arch()).unwrap_or(Arch::Sm80);
        let choice = Choice::best(&product, arch, device.multiprocessors(), self.splits)?;
        Ok((Some(choice), product.arrange(&choice, 0).workspace_bytes))
    }

    fn launches<'a>(
        &self,
        choice: &Self::Choice,
        result: &View,
        workspace: u64,
    ) -> Result<Vec<Prepared<'a>>> {
        match choice {
            Some(choice) => self
                .product(result)
                .arrange(choice, workspace)
                .prepare(&result.device),
            None => Ok(Vec::new()),
        }
    }
}
