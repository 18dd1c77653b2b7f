//! Operations whose kernel follows from their arguments so quickly that they need no recipe.

use tilewright_host::Prepared;

use super::view::View;
use crate::Result;

/// What [`direct_methods`] needs of an operation.
pub(super) trait Direct {
    /// The result's name in errors.
    const RESULT: &'static str;

    /// What checking it found out: the kernel, its grid and the like.
    type Choice;

    /// Every tensor but the result.
    fn tensors(&self) -> impl Iterator<Item = &View>;

    /// Checks all its arguments. Gives the choice, and the bytes of workspace that it needs.
    fn choose(&self, result: &View) -> Result<(Self::Choice, usize)>;

    /// Encodes the launches, for a workspace at this address. The plan borrows the tensors.
    fn launches<'a>(
        &self,
        choice: &Self::Choice,
        result: &View,
        workspace: u64,
    ) -> Result<Vec<Prepared<'a>>>;
}

/// The methods that plan and run a [`Direct`] operation `Self<'a, ..>`, whose result is of `$out`.
macro_rules! direct_methods {
    ($out:ty) => {
        /// The device memory that it needs beside its tensors.
        ///
        /// # Errors
        /// Those of [`plan`](Self::plan).
        pub fn workspace_bytes(
            &self,
            result: &DynTensor<$out, impl DeviceAccessible, impl Access>,
        ) -> Result<usize> {
            Ok(self.choose(&View::new(Self::RESULT, result))?.1)
        }

        /// Checks it, allocates its workspace and prepares its launches.
        ///
        /// # Errors
        /// If the shapes do not fit together, the result overlaps an input, the tensors are on
        /// different devices, or the device lacks the instructions for their types.
        pub fn plan(
            self,
            result: &'a mut DynTensor<$out, impl DeviceAccessible, impl Writable>,
        ) -> Result<Plan<'a, ()>> {
            let result = View::new(Self::RESULT, result);
            let (choice, bytes) = self.choose(&result)?;
            Plan::allocating(((), bytes), &result.device, |workspace| {
                self.launches(&choice, &result, workspace)
            })
        }

        /// Plans it in the caller's workspace, and neither allocates device memory nor waits.
        ///
        /// The workspace is a contiguous vector of at least [`workspace_bytes`](Self::workspace_bytes),
        /// at a multiple of 16. It may hold anything but what a kernel that was cut short left there.
        ///
        /// # Errors
        /// Those of [`plan`](Self::plan); or if the workspace is too small or overlaps a tensor.
        pub fn plan_with(
            self,
            workspace: &'a mut DynTensor<u8, impl DeviceAccessible, impl Writable>,
            result: &'a mut DynTensor<$out, impl DeviceAccessible, impl Writable>,
        ) -> Result<Plan<'a, ()>> {
            let result = View::new(Self::RESULT, result);
            let (choice, bytes) = self.choose(&result)?;
            let (workspace, tensors) = (View::new("the workspace", workspace), self.tensors());
            Plan::borrowing(
                ((), bytes),
                &workspace,
                tensors.chain([&result]),
                |workspace| self.launches(&choice, &result, workspace),
            )
        }

        /// Plans it and queues it on a stream, once. If it has a workspace, freeing that waits for the device.
        ///
        /// # Errors
        /// Those of [`plan`](Self::plan) and [`Plan::run`].
        pub fn run(
            self,
            stream: &Stream,
            result: &mut DynTensor<$out, impl DeviceAccessible, impl Writable>,
        ) -> Result<()> {
            self.plan(result)?.run(stream)
        }
    };
}
pub(super) use direct_methods;
