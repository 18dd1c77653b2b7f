//! Plans that belong to shapes, strides and types, and not to buffers.

use std::fmt;
use std::time::Duration;

use tilewright_host::{DType, Device};
use tilewright_layout::launch::Arch;

use super::arrangement::Arrangement;
use super::job::Job;
use super::options::Overrides;
use super::strategy::Strategy;
use super::view::View;
use super::{Algorithm, cost};
use crate::{Error, Result};

/// The choice of kernel for an operation, which holds no tensors and no memory.
///
/// It serves every operation whose operands and result have the same types, shapes and strides, and
/// are as aligned. The factors, C, the bias and the activation may differ. Keep one for each shape,
/// and give it tensors and a workspace of your own with `plan_with`, which neither allocates device
/// memory nor waits.
///
/// ```
/// use tilewright::{Device, DeviceTensor, Gemm, Stream, bf16};
///
/// let device = Device::auto();
/// let ones = DeviceTensor::full(&device, &[16, 256], bf16::ONE)?;
/// let mut d = DeviceTensor::<f32>::zeros(&device, &[16, 16])?;
/// let recipe = Gemm::new(&ones, &ones.view().transposed()).splits(2).recipe(&d)?;
/// let mut workspace = DeviceTensor::zeros(&device, &[recipe.workspace_bytes()])?;
///
/// let twos = DeviceTensor::full(&device, &[16, 256], bf16::from_f32(2.0))?;
/// Gemm::new(&twos, &ones.view().transposed())
///     .plan_with(&recipe, &mut workspace, &mut d)?
///     .run(&Stream::new(&device)?)?;
/// assert_eq!(d.to_vec()?[0], 512.0);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Recipe {
    /// What it was made for. The addresses are never used.
    job: Job,
    /// An empty result needs none.
    strategy: Option<Strategy>,
    workspace_bytes: usize,
}

impl Recipe {
    /// The algorithm that was chosen. An empty result needs none.
    pub const fn algorithm(&self) -> Option<Algorithm> {
        match self.strategy {
            Some(strategy) => Some(strategy.variant.algorithm),
            None => None,
        }
    }

    /// The name of the kernel that multiplies. Names may change.
    pub fn kernel(&self) -> Option<&'static str> {
        Some(self.strategy?.variant.name)
    }

    /// The rows of D, its columns and the elements along K that a block does in one step.
    pub const fn tile(&self) -> Option<[usize; 3]> {
        match self.strategy {
            Some(strategy) => {
                let [rows, columns, depth] = strategy.variant.form.tile;
                let [rows, columns] = self.of_result([rows, columns]);
                Some([rows, columns, depth])
            }
            None => None,
        }
    }

    /// The blocks of a cluster, down the rows of D and along its columns.
    pub fn cluster(&self) -> [usize; 2] {
        let blocks = self.strategy.map_or(1, |strategy| strategy.variant.cluster);
        self.of_result([blocks, 1])
    }

    /// The number of partial sums that K is split into.
    ///
    /// For stream-K it is a fraction: the tiles of whole waves over the tiles that there are.
    pub fn splits(&self) -> f64 {
        self.strategy
            .map_or(1.0, |strategy| strategy.splits(&self.job))
    }

    /// The device memory that it needs, for partial sums and repacked operands.
    pub const fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// The cost function's estimate of its time on an H100. It is not a measurement.
    pub fn estimate(&self) -> Duration {
        let estimate = |strategy| cost::estimate(&strategy, &self.job);
        Duration::try_from_secs_f64(self.strategy.map_or(0.0, estimate) / 1e6)
            .unwrap_or(Duration::MAX)
    }

    /// A pair in the kernel's order, in that of the caller's result.
    const fn of_result(&self, [first, second]: [usize; 2]) -> [usize; 2] {
        let is_swapped = matches!(self.strategy, Some(strategy) if strategy.is_swapped);
        if is_swapped == self.job.is_transposed {
            [first, second]
        } else {
            [second, first]
        }
    }

    fn new(job: Job, strategy: Option<Strategy>) -> Result<Self> {
        let arrangement = strategy.map(|strategy| Arrangement::new(&strategy, &job, 0));
        Ok(Self {
            job,
            strategy,
            workspace_bytes: arrangement
                .transpose()?
                .map_or(0, |own| own.workspace_bytes),
        })
    }

    /// Its launches for a job that matches, with the workspace at this address.
    pub(super) fn arrange(&self, job: &Job, workspace: u64) -> Result<Option<Arrangement>> {
        let (planned, given) = (Signature::of(&self.job), Signature::of(job));
        let takes = |strategy: Strategy| strategy.variant.takes(&strategy.seen(job));
        if planned.tensors != given.tensors || !self.strategy.is_none_or(takes) {
            return Err(Error::Recipe {
                planned: planned.to_string(),
                given: given.to_string(),
            });
        }
        let arrangement = |strategy| {
            if job.has_product() {
                return Arrangement::new(&strategy, job, workspace);
            }
            // One recipe serves every alpha, and most kernels cannot skip their main loop.
            let rest = job.without_product();
            let takers = Strategy::all(&rest, &Overrides::default(), Arch::Sm80, 1);
            Arrangement::new(&takers[0], &rest, workspace)
        };
        self.strategy.map(arrangement).transpose()
    }
}

/// The kernel, and whatever is swapped, repacked or split.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.strategy {
            Some(strategy) => strategy.in_words(&self.job).fmt(f),
            None => f.write_str("nothing, as the result is empty"),
        }
    }
}

/// An operation whose arguments have been checked.
#[derive(Debug)]
pub(super) struct Problem<'a> {
    pub(super) job: Job,
    pub(super) overrides: &'a Overrides,
    pub(super) result: View,
    pub(super) inputs: Vec<&'a View>,
}

impl Problem<'_> {
    pub(super) const fn device(&self) -> &Device {
        &self.result.device
    }

    /// What a search found, or else the recipe with the lowest estimate.
    pub(super) fn recipe(&self) -> Result<Recipe> {
        let strategies = self.strategies()?;
        #[cfg(feature = "tune")]
        if let Some(tuning) = &self.overrides.tuning
            && let Some(found) = tuning.choose(self, &strategies)
        {
            return Recipe::new(self.job, Some(found));
        }
        Recipe::new(self.job, strategies.first().copied())
    }

    /// All that fit a kernel's limits, with the lowest estimate first.
    pub(super) fn recipes(&self) -> Result<Vec<Recipe>> {
        let mut strategies = self.strategies()?.into_iter();
        let first = Recipe::new(self.job, strategies.next())?;
        let others = strategies.filter_map(|strategy| Recipe::new(self.job, Some(strategy)).ok());
        Ok([first].into_iter().chain(others).collect())
    }

    /// With the lowest estimate first. There are none only if the result is empty.
    fn strategies(&self) -> Result<Vec<Strategy>> {
        let (job, overrides, device) = (&self.job, self.overrides, self.device());
        let [rows, columns, matrices] = job.target.d.extents;
        if job.target.d.is_absent() {
            return Ok(Vec::new());
        }
        let depth = job.a.matrices.extents[1];
        let extents = [
            ("M", rows),
            ("N", columns),
            ("K", depth),
            ("the batch", matrices),
        ];
        let is_too_large = |(_, extent): &(_, usize)| *extent > i32::MAX as usize;
        if let Some((what, extent)) = extents.into_iter().find(is_too_large) {
            return Err(Error::TooLarge { what, extent });
        }

        let arch = overrides.arch.or(device.arch()).unwrap_or(Arch::Sm80);
        let mut all = Strategy::all(job, overrides, arch, device.multiprocessors());
        if all.is_empty() {
            return Err(Error::Algorithm {
                algorithm: overrides.algorithm.unwrap_or(Algorithm::Flexible),
                dtype: job.a.matrices.dtype,
            });
        }
        all.sort_by_cached_key(|strategy| {
            let allocates = overrides.is_for_one_run && strategy.has_workspace();
            let allocation = if allocates { cost::ALLOCATION } else { 0.0 };
            // Positive floats are in the order of their bits.
            (cost::estimate(strategy, job) + allocation).to_bits()
        });
        Ok(all)
    }
}

/// What a choice of kernel depends on, in words.
pub(super) struct Signature<'a> {
    /// The type, extents and strides of A, B and D.
    tensors: [(DType, [usize; 3], [usize; 3]); 3],
    job: &'a Job,
}

impl<'a> Signature<'a> {
    pub(super) fn of(job: &'a Job) -> Self {
        let tensors = [job.a.matrices, job.b.matrices, job.target.d];
        Self {
            tensors: tensors.map(|own| (own.dtype, own.extents, own.strides)),
            job,
        }
    }
}

impl fmt::Display for Signature<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = self.job.swapped_if(self.job.is_transposed);
        let (a, b, d) = (job.a, job.b.matrices.transposed(), job.target.d);
        write!(f, "A {}{}, B {b}{}, D {d}", a.matrices, a.view, job.b.view)?;
        if job.allows_tf32 && a.matrices.dtype == DType::F32 {
            f.write_str(", in tf32")?;
        }
        Ok(())
    }
}
