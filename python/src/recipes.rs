//! The recipes of recent calls, so that a kernel is chosen once for each shape.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use smallvec::SmallVec;
use tilewright::Recipe;
use tilewright::host::{Access, DynTensor, Scalar, kind};

/// A program with dynamic shapes may make any number, and each takes a few kilobytes.
const CAPACITY: usize = 4096;
/// No kernel asks for more of an address.
const ALIGN: u64 = 16;

/// All that a recipe depends on, which the stream and the addresses are not part of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key(SmallVec<[usize; 64]>);

impl Key {
    pub(crate) fn new(device: &tilewright::Device) -> Self {
        Self(SmallVec::from_slice(&[device.id() as usize]))
    }

    /// Each list starts with its length, so that no two calls spell the same key.
    pub(crate) fn numbers(&mut self, numbers: &[usize]) {
        self.0.push(numbers.len());
        self.0.extend_from_slice(numbers);
    }

    pub(crate) fn tensor<T: Scalar>(&mut self, tensor: &DynTensor<T, kind::Device, impl Access>) {
        self.numbers(&[
            T::DTYPE as usize,
            (tensor.device_pointer() % ALIGN) as usize,
        ]);
        self.numbers(tensor.shape());
        self.numbers(tensor.strides());
    }

    pub(crate) fn recipe(
        &self,
        choose: impl FnOnce() -> tilewright::Result<Recipe>,
    ) -> tilewright::Result<Arc<Recipe>> {
        static RECIPES: LazyLock<Cache<Key, Arc<Recipe>>> = LazyLock::new(|| Cache::new(CAPACITY));
        if let Some(found) = RECIPES.get(self) {
            return Ok(found);
        }
        let chosen = Arc::new(choose()?);
        RECIPES.insert(self.clone(), Arc::clone(&chosen));
        Ok(chosen)
    }
}

/// Finds the recipe of `$operation`, a `Gemm` or a `Conv`, and runs it as [`in_workspace`](crate::in_workspace) does.
macro_rules! run_cached {
    ($operation:expr, $key:ident, $bias:expr, $stream:expr, $workspace:expr, $result:expr) => {{
        let mut operation = $operation;
        $key.tensor(&$result);
        if let Some(bias) = &$bias {
            $key.tensor(bias);
            operation = operation.bias(bias);
        }
        let recipe = $key.recipe(|| operation.recipe(&$result))?;
        crate::in_workspace(
            $stream.device(),
            $workspace,
            recipe.workspace_bytes(),
            |workspace| {
                operation
                    .plan_with(&recipe, workspace, &mut $result)?
                    .run($stream)
            },
        )
    }};
}
pub(crate) use run_cached;
