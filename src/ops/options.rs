//! What every operation can fuse into its result, and how a caller overrides the choice of kernel.

use tilewright_host::DType;
use tilewright_layout::launch::Arch;

use super::job::{Factor, Target};
use super::problem::Problem;
use super::route::Operation;
use super::view::View;
use super::{Activation, Algorithm};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(super) struct Overrides {
    pub(super) arch: Option<Arch>,
    pub(super) algorithm: Option<Algorithm>,
    pub(super) splits: Option<usize>,
    /// Whether a workspace would be allocated and freed for a single run.
    pub(super) is_for_one_run: bool,
    #[cfg(feature = "tune")]
    pub(super) tuning: Option<super::Tuning>,
}

impl Overrides {
    /// One split promises no workspace, and an algorithm says which operands it takes.
    pub(super) fn may_repack(&self) -> bool {
        self.splits != Some(1) && self.algorithm.is_none()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub(super) alpha: Factor,
    pub(super) beta: Factor,
    /// With none, `beta` scales the result's own elements.
    pub(super) c: Option<View>,
    pub(super) bias: Option<View>,
    pub(super) activation: Activation,
    pub(super) allows_tf32: bool,
    pub(super) overrides: Overrides,
}

impl Default for Options {
    fn default() -> Self {
        let (activation, overrides) = Default::default();
        Self {
            alpha: Factor::ONE,
            beta: Factor::ZERO,
            c: None,
            bias: None,
            activation,
            allows_tf32: false,
            overrides,
        }
    }
}

impl Options {
    /// Checks the options against the result `d`. Gives a target with no tensors yet, and C and the
    /// bias in the result's shape.
    pub(super) fn target(&self, d: &View, sum: DType) -> Result<(Target, [Option<View>; 2])> {
        if self.overrides.splits == Some(0) {
            return Err(Error::Option {
                option: "number of splits",
                values: vec![0],
                expected: "at least 1",
            });
        }
        let applies = match self.activation {
            Activation::Identity => true,
            Activation::Relu => !matches!(sum, DType::C32 | DType::C64),
            _ => matches!(sum, DType::F32 | DType::F64),
        };
        if !applies {
            return Err(Error::Activation {
                activation: self.activation,
                dtype: sum,
            });
        }
        let addend = |view: &View| -> Result<View> {
            let view = view.broadcast(&d.shape)?;
            if !view.is(d) {
                view.check_apart_from(d)?;
            }
            Ok(view)
        };
        // With a beta of zero C is not read, so that a NaN in it does not spread.
        let c = Some(addend(self.c.as_ref().unwrap_or(d))?).filter(|_| self.beta != Factor::ZERO);
        let target = Target {
            alpha: self.alpha,
            beta: self.beta,
            activation: self.activation,
            ..Target::plain(d.matrices([0; 3], [0; 3]), sum)
        };
        Ok((target, [c, self.bias.as_ref().map(addend).transpose()?]))
    }

    pub(super) fn problem<'a>(
        &'a self,
        operation: Operation,
        operands: [&'a View; 2],
        result: View,
    ) -> Problem<'a> {
        Problem {
            operation,
            overrides: &self.overrides,
            result,
            inputs: operands
                .into_iter()
                .chain(&self.c)
                .chain(&self.bias)
                .collect(),
        }
    }
}

/// The builder methods of an operation `Self<'a, T, Out>` with a field `options` and methods
/// `problem` and `result_name`.
macro_rules! option_methods {
    () => {
        /// Scales the product. The default is 1. With 0 the operands are not read, as in BLAS.
        pub fn alpha(mut self, alpha: T::Sum) -> Self {
            self.options.alpha = $crate::ops::job::factor(alpha);
            self
        }

        /// Adds `beta` times what the result held before, or times [`c`](Self::c) if that is given.
        ///
        /// The default is 0, with which neither is read.
        pub fn beta(mut self, beta: T::Sum) -> Self {
            self.options.beta = $crate::ops::job::factor(beta);
            self
        }

        /// Adds `beta` times `c`, which broadcasts to the result's shape as in NumPy.
        pub fn c(
            mut self,
            beta: T::Sum,
            c: &'a DynTensor<Out, impl DeviceAccessible, impl Access>,
        ) -> Self {
            self.options.c = Some(View::new("C", c));
            self.beta(beta)
        }

        /// Adds `bias`, which broadcasts as in NumPy: a vector runs along the result's last axis.
        pub fn bias(
            mut self,
            bias: &'a DynTensor<Out, impl DeviceAccessible, impl Access>,
        ) -> Self {
            self.options.bias = Some(View::new("the bias", bias));
            self
        }

        /// Applies a function to each element, after the additions and before rounding.
        pub fn activation(mut self, activation: $crate::Activation) -> Self {
            self.options.activation = activation;
            self
        }

        /// Lets `f32` operands go through the tensor cores, which cut each to 10 bits of mantissa.
        /// Other types ignore it.
        pub fn tf32(mut self, allowed: bool) -> Self {
            self.options.allows_tf32 = allowed;
            self
        }

        /// Chooses among the kernels for this architecture, rather than for the device's own.
        pub fn arch(mut self, arch: $crate::Arch) -> Self {
            self.options.overrides.arch = Some(arch);
            self
        }

        /// Insists on an algorithm. Planning fails if it cannot take the operands as they lie.
        pub fn algorithm(mut self, algorithm: $crate::Algorithm) -> Self {
            self.options.overrides.algorithm = Some(algorithm);
            self
        }

        /// Splits K into at most this many partial sums. With 1 there is no workspace, so no operand
        /// is repacked either, unless no kernel can take it as it lies.
        pub fn splits(mut self, splits: usize) -> Self {
            self.options.overrides.splits = Some(splits);
            self
        }

        /// Takes the recipe that a [`search`](Self::search) found, if there is one for these shapes.
        #[cfg(feature = "tune")]
        pub fn tuning(mut self, tuning: &$crate::Tuning) -> Self {
            self.options.overrides.tuning = Some(tuning.clone());
            self
        }

        /// Checks it and chooses its kernel, for these tensors and any that match them.
        ///
        /// # Errors
        /// Those of [`plan`](Self::plan).
        pub fn recipe(
            &self,
            result: &DynTensor<Out, impl DeviceAccessible, impl Access>,
        ) -> Result<$crate::Recipe> {
            self.problem(View::new(self.result_name(), result))?
                .recipe()
        }

        /// Every way to do it that the options allow, with the lowest estimate first.
        ///
        /// # Errors
        /// Those of [`plan`](Self::plan).
        pub fn recipes(
            &self,
            result: &DynTensor<Out, impl DeviceAccessible, impl Access>,
        ) -> Result<Vec<$crate::Recipe>> {
            self.problem(View::new(self.result_name(), result))?
                .recipes()
        }

        /// Checks it, chooses its kernel, allocates its workspace and prepares its launches.
        ///
        /// # Errors
        /// Those of [`result_shape`](Self::result_shape); if the result has another shape or overlaps
        /// an input other than C; if the tensors are on different devices or have strides that the
        /// operation cannot follow; or if an algorithm that was insisted on cannot take them.
        pub fn plan(
            self,
            result: &'a mut DynTensor<Out, impl DeviceAccessible, impl Writable>,
        ) -> Result<Plan<'a>> {
            let problem = self.problem(View::new(self.result_name(), result))?;
            Plan::new(&problem, &problem.recipe()?)
        }

        /// Prepares the launches of a [`Recipe`](crate::Recipe), in the caller's workspace.
        ///
        /// The workspace is a contiguous vector of at least the recipe's `workspace_bytes`, at a
        /// multiple of 16. It may hold anything but what a kernel that was cut short left there.
        /// The recipe overrides every other choice of kernel.
        ///
        /// # Errors
        /// Those of [`plan`](Self::plan); or if the tensors do not match the recipe, or the
        /// workspace is too small or overlaps one of them.
        pub fn plan_with(
            self,
            recipe: &$crate::Recipe,
            workspace: &'a mut DynTensor<u8, impl DeviceAccessible, impl Writable>,
            result: &'a mut DynTensor<Out, impl DeviceAccessible, impl Writable>,
        ) -> Result<Plan<'a>> {
            let problem = self.problem(View::new(self.result_name(), result))?;
            Plan::within(&problem, recipe, &View::new("the workspace", workspace))
        }

        /// Times its likeliest recipes on the GPU, and adds the fastest to `tuning`.
        ///
        /// It gives each with its time, the fastest first. It runs many times, so with a `beta` that
        /// scales the result itself, what the result holds afterwards means nothing.
        ///
        /// # Errors
        /// Those of [`run`](Self::run); or if the device is an emulator, or is not the tuning's model.
        #[cfg(feature = "tune")]
        pub fn search(
            &self,
            stream: &Stream,
            result: &mut DynTensor<Out, impl DeviceAccessible, impl Writable>,
            tuning: &mut $crate::Tuning,
        ) -> Result<Vec<($crate::Recipe, std::time::Duration)>> {
            tuning.search(
                &self.problem(View::new(self.result_name(), result))?,
                stream,
            )
        }

        /// Plans it and queues it on a stream, once.
        ///
        /// Freeing a workspace waits for the device, so this takes one only where that pays. A
        /// [`plan`](Self::plan) that is kept may therefore be faster, and round differently.
        ///
        /// # Errors
        /// Those of [`plan`](Self::plan) and [`Plan::run`].
        pub fn run(
            mut self,
            stream: &Stream,
            result: &mut DynTensor<Out, impl DeviceAccessible, impl Writable>,
        ) -> Result<()> {
            self.options.overrides.is_for_one_run = true;
            self.plan(result)?.run(stream)
        }
    };
}
pub(super) use option_methods;
