//! What `gemm` and `conv` have in common: types, the fused epilogue, and the result.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use tilewright::host::{Scalar, TaggedTensor, npy};
use tilewright::{Activation, Complex64, Device, DeviceTensor, HostTensor};

use crate::accuracy::{Element, Formula};
use crate::files::{check_writable, save_result};
use crate::operand::{self, Operand};
use crate::reference::{Sum, Values};
use crate::target::one_of;
use crate::terminal::wait_for;
use crate::types::{Type, narrow};

#[derive(clap::Args)]
pub(crate) struct Fused {
    /// Saves the result to this .npy file. bf16 is saved as f32
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Converts the inputs to this type [default: their own]. Files of bfloat16 need bf16
    #[arg(long)]
    pub(crate) dtype: Option<Type>,
    /// The result's type [default: the inputs', or i32 for i8]
    #[arg(long)]
    out_dtype: Option<Type>,
    /// Scales the product. With 0 the product is left out, with any NaN in it
    #[arg(long, default_value_t = 1.0)]
    alpha: f64,
    /// Adds this .npy file, times beta
    #[arg(long, value_name = "FILE")]
    c: Option<PathBuf>,
    /// Scales C
    #[arg(long, default_value_t = 1.0)]
    beta: f64,
    /// Adds this .npy file, a vector along the result's last axis
    #[arg(long, value_name = "FILE")]
    bias: Option<PathBuf>,
    /// Applies a function to each element last
    #[arg(long, default_value = "none", value_parser = one_of(ACTIVATIONS, activation_name))]
    activation: Activation,
}

const ACTIVATIONS: &[Activation] = &[
    Activation::Identity,
    Activation::Relu,
    Activation::Gelu,
    Activation::GeluTanh,
    Activation::Silu,
];

fn activation_name(activation: Activation) -> &'static str {
    match activation {
        Activation::Relu => "relu",
        Activation::Gelu => "gelu",
        Activation::GeluTanh => "gelu_tanh",
        Activation::Silu => "silu",
        _ => "none",
    }
}

/// What follows the product, with factors of the type `S` of its sums and tensors of its result's.
pub(crate) struct Epilogue<'a, S, Out> {
    pub(crate) alpha: S,
    pub(crate) beta: S,
    pub(crate) c: Option<Operand<Out>>,
    pub(crate) bias: Option<Operand<Out>>,
    pub(crate) activation: Activation,
    out: Option<&'a Path>,
}

/// The product that a result is compared with.
pub(crate) struct Product<'a> {
    /// The terms of each element.
    pub(crate) depth: usize,
    pub(crate) at: &'a (dyn Fn(&[usize]) -> Sum + Sync),
    /// Only then is it known how much error to allow.
    pub(crate) is_random: bool,
}

/// Gives a `Gemm` or a `Conv` the options of the command line.
macro_rules! with_options {
    ($operation:expr, $epilogue:expr, $target:expr, $device:expr) => {{
        let (epilogue, target) = (&$epilogue, &$target);
        let mut operation = $operation
            .alpha(epilogue.alpha)
            .activation(epilogue.activation);
        if let Some(c) = &epilogue.c {
            operation = operation.c(epilogue.beta, &c.device);
        }
        if let Some(bias) = &epilogue.bias {
            operation = operation.bias(&bias.device);
        }
        if let Some(arch) = target.arch {
            operation = operation.arch(arch);
        }
        if let Some(algorithm) = target.algorithm {
            operation = operation.algorithm(algorithm);
        }
        if let Some(splits) = target.splits {
            operation = operation.splits(splits);
        }
        let load = |path| $crate::target::load_tuning(path, $device);
        if let Some(tuning) = target.tuning.as_deref().and_then(load) {
            operation = operation.tuning(&tuning);
        }
        operation
    }};
}
pub(crate) use with_options;

impl Fused {
    /// Refuses what can be known to fail before any file is read.
    pub(crate) fn check(&self) -> Result<()> {
        if self.c.is_none() && self.beta != 1.0 && self.beta != 0.0 {
            bail!(
                "--beta is {}, but there is no --c for it to scale",
                self.beta
            );
        }
        self.out.as_deref().map_or(Ok(()), check_writable)
    }

    /// Reads two operands, and gives the type that they are multiplied in.
    pub(crate) fn read(&self, paths: [&Path; 2]) -> Result<([TaggedTensor; 2], Type)> {
        let read = |path| wait_for("reading", || operand::read(path, self.dtype));
        let files = [read(paths[0])?, read(paths[1])?];
        let input = self
            .dtype
            .map_or_else(|| Type::of_files(&files[0], &files[1]), Ok)?;
        Ok((files, input))
    }

    pub(crate) fn result_type(&self, input: Type) -> Type {
        match self.out_dtype {
            Some(Type::Tf32) => Type::F32,
            asked => asked.unwrap_or(input.result()),
        }
    }

    pub(crate) fn epilogue<S: Scalar, Out: Scalar>(
        &self,
        device: &Device,
        input: Type,
    ) -> Result<Epilogue<'_, S, Out>> {
        let upload = |path: &PathBuf| {
            let file = || operand::read(path, Some(input));
            wait_for("reading", || {
                Operand::packed(device, file()?, self.result_type(input))
            })
        };
        Ok(Epilogue {
            alpha: narrow(self.alpha.into(), "--alpha")?,
            beta: narrow(self.beta.into(), "--beta")?,
            c: self.c.as_ref().map(upload).transpose()?,
            bias: self.bias.as_ref().map(upload).transpose()?,
            activation: self.activation,
            out: self.out.as_deref(),
        })
    }
}

impl<S: Scalar, Out: Scalar> Epilogue<'_, S, Out> {
    /// With an alpha of zero, the operands are not read.
    pub(crate) fn has_product(&self) -> bool {
        self.alpha.cast()
    }

    /// Compares the result with float64, and saves it.
    pub(crate) fn finish(
        &self,
        result: DeviceTensor<Out>,
        product: &Product<'_>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let result: HostTensor<Out> = wait_for("fetching the result", move || result.to_host())?;
        writeln!(out, "result    {:?} of {}", result.shape(), Out::DTYPE)?;

        // What a factor of zero scales is not read, so a NaN in it does not count.
        let [has_product, has_c] = [self.has_product(), self.beta.cast()];
        let [c, bias] = [self.c.as_ref().filter(|_| has_c), self.bias.as_ref()]
            .map(|addend| addend.map(|own| Values::of(&own.host)));
        let found = Values::of(&result);
        let element = |index: &[usize]| Element {
            found: found.at(index),
            products: if has_product {
                (product.at)(index)
            } else {
                Sum::default()
            },
            c: c.as_ref().map_or(Complex64::ZERO, |own| own.at(index)),
            bias: bias.as_ref().map_or(Complex64::ZERO, |own| own.at(index)),
        };
        let formula =
            Formula::new::<S, Out>([self.alpha, self.beta], self.activation, product.depth);
        let accuracy = formula.compare(result.shape(), &element);
        writeln!(out, "error     {accuracy}")?;

        let fault = accuracy.fault.filter(|_| product.is_random);
        let Some(path) = self.out else {
            return fault.map_or(Ok(()), |fault| Err(anyhow!(fault)));
        };
        let write = |path: &Path| Ok(npy::write(path, &result)?);
        wait_for("saving", || save_result(path, fault.as_deref(), &write))?;
        Ok(writeln!(out, "saved     {}", path.display())?)
    }
}
