//! Products whose rows come in groups, as the experts of a mixture have them.

use std::marker::PhantomData;
use std::sync::LazyLock;

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DynTensor, Prepared, Stream, Writable};
use tilewright_kernels::stock;
use tilewright_layout::{bf16, e4m3};

use super::direct::{Direct, direct_methods};
use super::scaled::product::{self, Choice, Product};
use super::variant::Variant;
use super::view::View;
use super::{Plan, WideFloat};
use crate::Result;

static MENU: LazyLock<Vec<Variant>> = LazyLock::new(product::menu::<stock::grouped::Grouped>);

/// Multiplies each group of A's rows by its own matrix of B, in one launch. Needs Hopper.
///
/// A is (rows, K), B is (groups, K, N), and `ends` has each group's last row + 1. Only the kernel
/// reads `ends`, so nothing waits for them, and a plan stays right when they change.
///
/// An end counts as at least the one before it and at most the rows of A. Rows past the last end
/// are written as zeros.
///
/// ```
/// use tilewright::{Device, DeviceTensor, GroupedGemm, Stream, bf16};
///
/// let device = Device::emulator();
/// let a = DeviceTensor::full(&device, &[4, 1], bf16::ONE)?;
/// let b = DeviceTensor::from_slice(&device, &[3, 1, 1], &[10.0, 20.0, 30.0].map(bf16::from_f32))?;
/// let ends = DeviceTensor::from_slice(&device, &[3], &[2, 2, 3])?;
/// let mut d = DeviceTensor::<f32>::zeros(&device, &[4, 1])?;
/// GroupedGemm::new(&a, &b, &ends).run(&Stream::new(&device)?, &mut d)?;
/// assert_eq!(d.to_vec()?, [10.0, 10.0, 30.0, 0.0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until it is planned or run"]
pub struct GroupedGemm<'a, Out = bf16> {
    product: Product,
    tensors: PhantomData<&'a Out>,
}

impl<'a, Out: WideFloat> GroupedGemm<'a, Out> {
    /// The product in `bf16`.
    pub fn new(
        a: &'a DynTensor<bf16, impl DeviceAccessible, impl Access>,
        b: &'a DynTensor<bf16, impl DeviceAccessible, impl Access>,
        ends: &'a DynTensor<i32, impl DeviceAccessible, impl Access>,
    ) -> Self {
        Self::of(Product::new(a, b), View::new("ends", ends))
    }

    /// The product in `e4m3`, with the scales of a [`ScaledGemm`](super::ScaledGemm).
    ///
    /// Those of B have the groups as a first axis: (groups), (groups, 1, N) or
    /// (groups, ⌈K/128⌉, ⌈N/128⌉). One of shape () serves every group.
    pub fn scaled(
        a: &'a DynTensor<e4m3, impl DeviceAccessible, impl Access>,
        b: &'a DynTensor<e4m3, impl DeviceAccessible, impl Access>,
        ends: &'a DynTensor<i32, impl DeviceAccessible, impl Access>,
        a_scales: &'a DynTensor<f32, impl DeviceAccessible, impl Access>,
        b_scales: &'a DynTensor<f32, impl DeviceAccessible, impl Access>,
    ) -> Self {
        let product = Product::new(a, b).with_scales(a_scales, b_scales);
        Self::of(product, View::new("ends", ends))
    }

    fn of(mut product: Product, ends: View) -> Self {
        product.ends = Some(ends);
        Self {
            product,
            tensors: PhantomData,
        }
    }

    /// The shape of the result: (rows, N).
    ///
    /// # Errors
    /// If the operands' shapes do not multiply, or `ends` is not one for each matrix of B.
    pub fn result_shape(&self) -> Result<Vec<usize>> {
        self.product.result_shape()
    }

    direct_methods!(Out);
}

impl<Out> Direct for GroupedGemm<'_, Out> {
    const RESULT: &'static str = "D";
    type Choice = Choice;

    fn tensors(&self) -> impl Iterator<Item = &View> {
        self.product.tensors()
    }

    fn choose(&self, d: &View) -> Result<(Choice, usize)> {
        self.product.choose("a grouped product", &MENU, d)
    }

    fn launches<'a>(&self, choice: &Choice, d: &View, workspace: u64) -> Result<Vec<Prepared<'a>>> {
        choice.launches(&d.device, workspace)
    }
}
