//! Plans that belong to shapes, strides and types, and not to buffers.

use std::fmt;
use std::time::Duration;

use tilewright_host::{Device, Prepared};
use tilewright_layout::launch::Arch;

use super::Algorithm;
use super::arrangement::Arrangement;
use super::conv::Lowering;
use super::job::Job;
use super::options::Overrides;
use super::problem::Choice;
use super::route::{Operation, Stage};
use super::strategy::Strategy;
use crate::{Error, Result};

/// The choice of kernel for an operation, which holds no tensors and no memory.
///
/// It serves every operation whose operands and result have the same types, shapes and strides, and
/// are as aligned. The factors, C, the bias and the activation may differ, but for
/// a convolution's addend that [needs a copy](crate::Error::Addends). Keep one for each shape,
/// and give it tensors and a workspace of your own with `plan_with`, which neither allocates device
/// memory nor waits. Of an operation with several products, the kernel, tile and splits that it
/// tells are those of the largest.
///
/// ```
/// use tilewright::{Device, DeviceTensor, Gemm, Stream, bf16};
///
/// let device = Device::from_env()?;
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
    operation: Operation,
    lowering: Lowering,
    /// One for each product.
    strategies: Vec<Strategy>,
    /// The largest product. An empty result needs none.
    main: Option<(Job, Strategy)>,
    splits: f64,
    notes: String,
    microseconds: f64,
    multiply_adds: f64,
    workspace_bytes: usize,
}

impl Recipe {
    /// The algorithm that was chosen. An empty result needs none.
    pub const fn algorithm(&self) -> Option<Algorithm> {
        match &self.main {
            Some((_, strategy)) => Some(strategy.variant.algorithm),
            None => None,
        }
    }

    /// The name of the kernel that multiplies. Names may change.
    pub fn kernel(&self) -> Option<&'static str> {
        Some(self.main?.1.variant.name)
    }

    /// The rows of D, its columns and the elements along K that a block does in one step.
    pub const fn tile(&self) -> Option<[usize; 3]> {
        match &self.main {
            Some((_, strategy)) => {
                let [rows, columns, depth] = strategy.variant.form.tile;
                let [rows, columns] = self.of_result([rows, columns]);
                Some([rows, columns, depth])
            }
            None => None,
        }
    }

    /// The blocks of a cluster, down the rows of D and along its columns.
    pub fn cluster(&self) -> [usize; 2] {
        let blocks = self
            .main
            .map_or(1, |(_, strategy)| strategy.variant.cluster);
        self.of_result([blocks, 1])
    }

    /// The number of partial sums that K is split into.
    ///
    /// For stream-K it is a fraction: the tiles of whole waves over the tiles that there are.
    pub const fn splits(&self) -> f64 {
        self.splits
    }

    pub(super) const fn whole_splits(&self) -> usize {
        self.splits.ceil() as usize
    }

    /// The device memory that it needs, for partial sums and repacked operands.
    pub const fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// The cost function's estimate of its time on an H100. It is not a measurement.
    pub fn estimate(&self) -> Duration {
        Duration::try_from_secs_f64(self.microseconds / 1e6).unwrap_or(Duration::MAX)
    }

    /// The multiply-adds of all its tiles, with those that padding and ragged edges waste.
    pub const fn multiply_adds(&self) -> f64 {
        self.multiply_adds
    }

    /// A pair in the kernel's order, in that of the caller's result.
    const fn of_result(&self, [first, second]: [usize; 2]) -> [usize; 2] {
        match &self.main {
            Some((job, strategy)) if strategy.is_swapped != job.is_transposed => [second, first],
            _ => [first, second],
        }
    }

    pub(super) fn new(operation: Operation, choice: &Choice) -> Result<Self> {
        let (route, strategies) = (&choice.route, choice.strategies.clone());
        let (mut workspace_bytes, mut multiply_adds) = (route.workspace.bytes, 0.0);
        if let Ok(for_no_alpha) = operation.route_without_product(0) {
            workspace_bytes = workspace_bytes.max(for_no_alpha.workspace.bytes);
        }
        for (job, strategy) in route.jobs().zip(&strategies) {
            let arrangement = Arrangement::new(strategy, job, route.workspace)?;
            workspace_bytes = workspace_bytes.max(arrangement.workspace_bytes);
            let tiles = strategy.variant.tiles(&strategy.seen(job));
            let factors = tiles.iter().chain(&strategy.variant.form.tile);
            multiply_adds += factors.map(|&factor| factor as f64).product::<f64>();
        }
        Ok(Self {
            operation,
            lowering: choice.lowering,
            strategies,
            main: choice.main(),
            splits: (choice.main()).map_or(1.0, |(job, strategy)| strategy.splits(&job)),
            notes: route.notes.clone(),
            microseconds: choice.microseconds,
            multiply_adds,
            workspace_bytes,
        })
    }

    /// Its launches for an operation that matches, with the workspace at this address. That and the
    /// tensors must be borrowed for `'a`.
    pub(super) fn launches<'a>(
        &self,
        operation: &Operation,
        workspace: u64,
        device: &Device,
    ) -> Result<Vec<Prepared<'a>>> {
        let refuse = || {
            let [planned, mut given] = [&self.operation, operation].map(Operation::to_string);
            if given == planned {
                given = "a C or a bias that needs a copy, which it was made without".to_owned();
            }
            Error::Recipe { planned, given }
        };
        if !self.operation.is_like(operation) {
            return Err(refuse());
        }
        let (route, strategies) = if operation.finish().0.has_product() {
            let route = operation.route(self.lowering, workspace)?;
            (route.ok_or_else(refuse)?, self.strategies.clone())
        } else {
            // One recipe serves every alpha, and most kernels cannot skip their main loop.
            let route = operation.route_without_product(workspace)?;
            let first = |job| Strategy::all(job, &Overrides::default(), Arch::Sm80, 1)[0];
            let strategies = Vec::from_iter(route.jobs().map(first));
            (route, strategies)
        };

        let (mut launches, mut strategies) = (Vec::new(), strategies.iter());
        for stage in &route.stages {
            let job = match stage {
                Stage::Product(job) => job,
                Stage::Transfer(transfer) => {
                    transfer.prepare(device, &mut launches)?;
                    continue;
                }
            };
            let takes = |strategy: &&Strategy| strategy.variant.takes(&strategy.seen(job));
            let strategy = strategies.next().filter(takes).ok_or_else(refuse)?;
            let arrangement = Arrangement::new(strategy, job, route.workspace)?;
            // Operands that are less aligned, or an addend, may take more copies.
            if arrangement.workspace_bytes > self.workspace_bytes {
                return Err(refuse());
            }
            arrangement.prepare(device, &mut launches)?;
        }
        Ok(launches)
    }
}

/// The kernel, and whatever is swapped, repacked, transposed, folded or split.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.main {
            Some((job, strategy)) => write!(f, "{}{}", strategy.in_words(job), self.notes),
            None => f.write_str("nothing, as the result is empty"),
        }
    }
}
