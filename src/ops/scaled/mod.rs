//! Products of 8-bit floats with scales.

pub(super) mod product;
mod scaling;

use std::marker::PhantomData;
use std::sync::LazyLock;

pub use scaling::Scaling;
use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DynTensor, Prepared, Scalar, Stream, Writable};
use tilewright_kernels::stock;
use tilewright_layout::{bf16, e4m3, e5m2, f16};

use self::product::{Choice, Product};
use super::Plan;
use super::direct::{Direct, direct_methods};
use super::variant::Variant;
use super::view::View;
use crate::Result;

mod sealed {
    pub trait Sealed {}
}

/// [`e4m3`] or [`e5m2`].
pub trait Float8: Scalar + sealed::Sealed {}

/// `bf16`, `f16` or `f32`: what 8-bit floats are made from, and what their products give.
pub trait WideFloat: Scalar + sealed::Sealed {}

macro_rules! kinds {
    ($($kind:ident: $($type:ty),*;)*) => {$($(
        impl sealed::Sealed for $type {}
        impl $kind for $type {}
    )*)*};
}

kinds! {
    Float8: e4m3, e5m2;
    WideFloat: bf16, f16, f32;
}

static MENU: LazyLock<Vec<Variant>> = LazyLock::new(product::menu::<stock::fp8::Scaled>);

/// D = A·B in 8-bit floats, where each element stands for itself times an `f32` scale. Needs Hopper.
///
/// A is (M, K) and B is (K, N). The shape of each one's scales says which [`Scaling`] it has:
///
/// | A's | B's | One scale for |
/// |---|---|---|
/// | () | () | The tensor |
/// | (M, 1) | (1, N) | Each row of A, or column of B |
/// | (M, ⌈K/128⌉) | (⌈K/128⌉, ⌈N/128⌉) | Each 1 × 128 of A, or 128 × 128 of B |
///
/// Any of A's goes with any of B's. Every tensor may have any strides, but an operand is first copied
/// to the workspace unless it is contiguous along K, in lines that start at multiples of 16 bytes.
///
/// ```
/// use tilewright::{Device, DeviceTensor, ScaledGemm, Stream, e4m3};
///
/// let device = Device::emulator();
/// let a = DeviceTensor::full(&device, &[1, 192], e4m3::ONE)?;
/// let b = DeviceTensor::full(&device, &[192, 2], e4m3::ONE)?;
/// let a_scales = DeviceTensor::from_slice(&device, &[1, 2], &[1.0, 2.0])?;
/// let b_scales = DeviceTensor::from_slice(&device, &[2, 1], &[1.0, 4.0])?;
/// let mut d = DeviceTensor::<f32>::zeros(&device, &[1, 2])?;
/// ScaledGemm::new(&a, &b, &a_scales, &b_scales).run(&Stream::new(&device)?, &mut d)?;
/// assert_eq!(d.to_vec()?, [128.0 + 64.0 * 8.0; 2]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until it is planned or run"]
pub struct ScaledGemm<'a, Out = bf16> {
    product: Product,
    tensors: PhantomData<&'a Out>,
}

impl<'a, Out: WideFloat> ScaledGemm<'a, Out> {
    /// The product of these operands.
    pub fn new(
        a: &'a DynTensor<impl Float8, impl DeviceAccessible, impl Access>,
        b: &'a DynTensor<impl Float8, impl DeviceAccessible, impl Access>,
        a_scales: &'a DynTensor<f32, impl DeviceAccessible, impl Access>,
        b_scales: &'a DynTensor<f32, impl DeviceAccessible, impl Access>,
    ) -> Self {
        Self {
            product: Product::new(a, b).with_scales(a_scales, b_scales),
            tensors: PhantomData,
        }
    }

    /// The shape of the result.
    ///
    /// # Errors
    /// If the operands' shapes do not multiply.
    pub fn result_shape(&self) -> Result<Vec<usize>> {
        self.product.result_shape()
    }

    direct_methods!(Out);
}

impl<Out> Direct for ScaledGemm<'_, Out> {
    const RESULT: &'static str = "D";
    type Choice = Choice;

    fn tensors(&self) -> impl Iterator<Item = &View> {
        self.product.tensors()
    }

    fn choose(&self, d: &View) -> Result<(Choice, usize)> {
        self.product.choose("a scaled product", &MENU, d)
    }

    fn launches<'a>(&self, choice: &Choice, d: &View, workspace: u64) -> Result<Vec<Prepared<'a>>> {
        choice.launches(&d.device, workspace)
    }
}
