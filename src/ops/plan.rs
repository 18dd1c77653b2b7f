//! Operations that are ready to run.

use tilewright_host::{Device, DeviceTensor, Prepared, Stream};

use super::problem::Problem;
use super::view::View;
use super::{Algorithm, Recipe};
use crate::{Error, Result};

/// What TMA and vectors need of the workspace's address.
const WORKSPACE_ALIGN: u64 = 16;

/// An operation with its tensors and its workspace, and its launches encoded.
///
/// That of a product or a convolution also has the [`Recipe`] that was chosen for it.
///
/// It borrows its tensors for `'a`. Running it neither allocates nor waits, so it can be recorded
/// in a [`Sequence`](crate::Sequence). Runs of one plan share the workspace, so order them.
#[derive(Debug)]
pub struct Plan<'a, R = Recipe> {
    launches: Vec<Prepared<'a>>,
    recipe: R,
    workspace_bytes: usize,
    /// Unless the caller owns it.
    _workspace: Option<DeviceTensor<u8>>,
}

impl<'a, R> Plan<'a, R> {
    /// Queues it on a stream.
    ///
    /// # Errors
    /// If the stream is another device's, or a kernel faults.
    pub fn run(&self, stream: &Stream) -> Result<()> {
        Ok(self
            .launches
            .iter()
            .try_for_each(|launch| stream.run(launch))?)
    }

    /// The names of the kernels that it launches, in order. With an alpha of 0, one that reads
    /// neither A nor B stands in for the recipe's.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.launches.iter().map(Prepared::kernel)
    }

    /// The device memory that it needs, for partial sums and repacked operands.
    pub const fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// The most local memory that a thread of its kernels takes, as the driver compiled them.
    ///
    /// Any but 0 means that registers were spilled. The emulator compiles nothing, and gives `None`.
    pub fn local_bytes(&self) -> Option<usize> {
        self.launches.iter().filter_map(Prepared::local_bytes).max()
    }

    /// Allocates a workspace, and has `encode` prepare the launches for its address.
    pub(super) fn allocating(
        (recipe, workspace_bytes): (R, usize),
        device: &Device,
        encode: impl FnOnce(u64) -> Result<Vec<Prepared<'a>>>,
    ) -> Result<Self> {
        let workspace =
            (workspace_bytes > 0).then(|| DeviceTensor::zeros(device, &[workspace_bytes]));
        let workspace = workspace.transpose()?;
        Ok(Self {
            launches: encode(workspace.as_ref().map_or(0, DeviceTensor::device_pointer))?,
            recipe,
            workspace_bytes,
            _workspace: workspace,
        })
    }

    /// Checks the caller's workspace, which like the tensors must be borrowed for `'a`.
    pub(super) fn borrowing<'t>(
        (recipe, needed): (R, usize),
        workspace: &View,
        tensors: impl IntoIterator<Item = &'t View>,
        encode: impl FnOnce(u64) -> Result<Vec<Prepared<'a>>>,
    ) -> Result<Self> {
        if needed > 0 {
            let is_whole = matches!((&*workspace.shape, &*workspace.strides), (&[bytes], [1]) if bytes >= needed);
            if !is_whole || !workspace.address.is_multiple_of(WORKSPACE_ALIGN) {
                return Err(Error::Workspace {
                    needed,
                    shape: workspace.shape.clone(),
                    strides: workspace.strides.clone(),
                    address: workspace.address,
                });
            }
            (tensors.into_iter())
                .try_for_each(|tensor| workspace.check_apart_as_workspace(tensor))?;
        }
        Ok(Self {
            launches: encode(workspace.address)?,
            recipe,
            workspace_bytes: needed,
            _workspace: None,
        })
    }
}

impl Plan<'_> {
    /// What was chosen, which also serves other tensors.
    pub const fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// The algorithm that was chosen. An empty result needs none.
    pub const fn algorithm(&self) -> Option<Algorithm> {
        self.recipe.algorithm()
    }

    /// The extents along M, N and K of what a block of its kernel does in one step.
    pub const fn tile(&self) -> Option<[usize; 3]> {
        self.recipe.tile()
    }

    /// The number of partial sums that K is split into: [`Recipe::splits`], rounded up.
    pub const fn splits(&self) -> usize {
        self.recipe.whole_splits()
    }

    /// Allocates its workspace. The problem's tensors must be borrowed for the plan's lifetime.
    pub(super) fn new(problem: &Problem<'_>, recipe: &Recipe) -> Result<Self> {
        let (chosen, device) = ((recipe.clone(), recipe.workspace_bytes()), problem.device());
        Self::allocating(chosen, device, |workspace| {
            recipe.launches(&problem.operation, workspace, device)
        })
    }

    /// The workspace must be borrowed for the plan's lifetime too.
    pub(super) fn within(problem: &Problem<'_>, recipe: &Recipe, workspace: &View) -> Result<Self> {
        let chosen = (recipe.clone(), recipe.workspace_bytes());
        let tensors = problem.inputs.iter().copied().chain([&problem.result]);
        Self::borrowing(chosen, workspace, tensors, |workspace| {
            recipe.launches(&problem.operation, workspace, problem.device())
        })
    }
}
