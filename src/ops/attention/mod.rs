//! The forward pass of attention.

mod heads;
mod launch;

use std::marker::PhantomData;

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DynTensor, Prepared, Scalar, Stream, Writable};
use tilewright_layout::{bf16, f16};

use self::heads::Heads;
use self::launch::{Choice, LARGEST_HEAD};
use super::Plan;
use super::direct::{Direct, direct_methods};
use super::view::View;
use crate::{Arch, Error, Result};

mod sealed {
    pub trait Sealed {}
}

/// A type that attention takes and gives: `f16` or `bf16`. Scores and sums are kept in `f32`.
#[diagnostic::on_unimplemented(
    message = "there is no attention on `{Self}`",
    note = "it takes `f16` and `bf16`"
)]
pub trait AttentionInput: Scalar + sealed::Sealed {}

impl sealed::Sealed for f16 {}
impl sealed::Sealed for bf16 {}
impl AttentionInput for f16 {}
impl AttentionInput for bf16 {}

/// softmax(scale·Q·Kᵀ)·V, on tensors of shape (batch, heads, tokens, size) with any strides.
///
/// K and V may have fewer heads than Q: each then serves a group of neighbouring heads. The size of
/// a head is a multiple of 8 up to 256, and V may have its own. The result has Q's shape with V's
/// size. A query that sees no key gives zeros.
///
/// ```
/// use tilewright::{Attention, Device, DeviceTensor, Stream, f16};
///
/// let device = Device::from_env()?;
/// let q = DeviceTensor::zeros(&device, &[1, 1, 2, 64])?;
/// let v = Vec::from_iter((0..5 * 64).map(|index| f16::from_f32((index / 64) as f32)));
/// let v = DeviceTensor::from_slice(&device, &[1, 1, 5, 64], &v)?;
/// let mut result = DeviceTensor::zeros(&device, &[1, 1, 2, 64])?;
/// Attention::new(&q, &v, &v)
///     .causal(true)
///     .run(&Stream::new(&device)?, &mut result)?;
/// // The means of 0 to 3, and of 0 to 4.
/// let result = result.to_vec()?;
/// assert_eq!([result[0], result[64]].map(f16::to_f32), [1.5, 2.0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing happens until it is planned or run"]
pub struct Attention<'a, T> {
    inputs: [View; 3],
    log_sum_exp: Option<View>,
    is_causal: bool,
    scale: Option<f32>,
    arch: Option<Arch>,
    tensors: PhantomData<&'a T>,
}

impl<'a, T: AttentionInput> Attention<'a, T> {
    /// That in which every query sees every key.
    pub fn new(
        q: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        k: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        v: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
    ) -> Self {
        Self {
            inputs: [View::new("Q", q), View::new("K", k), View::new("V", v)],
            log_sum_exp: None,
            is_causal: false,
            scale: None,
            arch: None,
            tensors: PhantomData,
        }
    }

    /// If causal, the last query sees every key, and each one before it sees one fewer.
    ///
    /// PyTorch's `is_causal` has the first query see the first key. The two agree if there are as
    /// many queries as keys.
    pub fn causal(mut self, is_causal: bool) -> Self {
        self.is_causal = is_causal;
        self
    }

    /// Multiplies the scores by any finite number, rather than by 1/√size.
    pub fn scale(mut self, scale: f32) -> Self {
        self.scale = Some(scale);
        self
    }

    /// Also writes, for each of (batch, heads, queries), the natural logarithm of the sum of
    /// exp(scale·score) over the keys that it sees. That is −∞ if it sees none.
    pub fn log_sum_exp(
        mut self,
        target: &'a mut DynTensor<f32, impl DeviceAccessible, impl Writable>,
    ) -> Self {
        self.log_sum_exp = Some(View::new("the log-sum-exp", target));
        self
    }

    /// Chooses among the kernels for this architecture, rather than for the device's own.
    pub fn arch(mut self, arch: Arch) -> Self {
        self.arch = Some(arch);
        self
    }

    /// The shape of the result.
    ///
    /// # Errors
    /// If Q, K and V do not fit together, or no kernel takes their heads.
    pub fn result_shape(&self) -> Result<[usize; 4]> {
        let [q, k, v] = self.inputs.each_ref().map(Heads::of);
        let (q, k, v) = (q?.shape, k?.shape, v?.shape);
        let is_taken = |size: usize| size.is_multiple_of(8) && (8..=LARGEST_HEAD).contains(&size);
        let reason = if k[..3] != v[..3] {
            "K and V must have the same batch, heads and tokens"
        } else if q[0] != k[0] || q[3] != k[3] {
            "Q and K must have the same batch and size"
        } else if !q[1].is_multiple_of(k[1]) {
            "the heads of K must divide those of Q"
        } else if !is_taken(q[3]) || !is_taken(v[3]) {
            "the size of a head must be a multiple of 8, from 8 to 256"
        } else {
            return Ok([q[0], q[1], q[2], v[3]]);
        };
        Err(Error::Attention { q, k, v, reason })
    }

    direct_methods!(T);
}

impl<T: AttentionInput> Direct for Attention<'_, T> {
    const RESULT: &'static str = "the output";

    /// An empty result needs none.
    type Choice = Option<Choice>;

    fn tensors(&self) -> impl Iterator<Item = &View> {
        self.inputs.iter().chain(&self.log_sum_exp)
    }

    fn choose(&self, result: &View) -> Result<(Self::Choice, usize)> {
        let shape = self.result_shape()?;
        if result.shape != shape {
            return Err(result.wrong_shape(&shape));
        }
        if let Some(target) = &self.log_sum_exp {
            if target.shape != shape[..3] {
                return Err(Error::LogSumExp {
                    shape: target.shape.clone(),
                    expected: [shape[0], shape[1], shape[2]],
                });
            }
            (self.inputs.iter()).try_for_each(|input| input.check_apart_from(target))?;
        }
        (self.tensors()).try_for_each(|tensor| tensor.check_apart_from(result))?;

        let [q, k, v] = self.inputs.each_ref().map(Heads::of);
        let tensors @ [q, k, ..] = [q?, k?, v?, Heads::of(result)?];
        let scale = self.scale.unwrap_or((q.shape[3] as f32).sqrt().recip());
        if !scale.is_finite() {
            return Err(Error::AttentionScale { scale });
        }
        if shape.contains(&0) {
            return Ok((None, 0));
        }
        let extents = [
            ("the number of keys", k.shape[2]),
            (
                "the number of queries in all heads",
                shape[..3].iter().product(),
            ),
        ];
        let is_too_large = |(_, extent): &(_, usize)| *extent > i32::MAX as usize;
        if let Some((what, extent)) = extents.into_iter().find(is_too_large) {
            return Err(Error::TooLarge { what, extent });
        }

        let choice = Choice::new(
            tensors,
            self.log_sum_exp.as_ref().map(Heads::of_queries),
            (self.is_causal, scale),
            self.arch.or(result.device.arch()).unwrap_or(Arch::Sm80),
        );
        let bytes = choice.workspace_bytes();
        Ok((Some(choice), bytes))
    }

    fn launches<'a>(
        &self,
        choice: &Self::Choice,
        result: &View,
        workspace: u64,
    ) -> Result<Vec<Prepared<'a>>> {
        match choice {
            Some(choice) => choice.launches(&result.device, workspace),
            None => Ok(Vec::new()),
        }
    }
}
