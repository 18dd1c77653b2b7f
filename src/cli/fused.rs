//! What `gemm` and `conv` have in common: types, the fused epilogue, and the result.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use tilewright::host::{DType, Scalar, TensorDescriptor, npy};
use tilewright::{Activation, Complex64, Device, DeviceTensor, HostTensor};

use crate::reference::{self, Accuracy, Values};
use crate::target::one_of;
use crate::types::{Type, elements};

#[derive(clap::Args)]
pub(crate) struct Fused {
    /// Saves the result to this .npy file. bf16 is saved as f32
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Converts the inputs to this type [default: their own]
    #[arg(long)]
    pub(crate) dtype: Option<Type>,
    /// The result's type [default: the inputs', or i32 for i8]
    #[arg(long)]
    out_dtype: Option<Type>,
    /// Scales the product
    #[arg(long, default_value_t = 1.0, allow_negative_numbers = true)]
    pub(crate) alpha: f64,
    /// Adds this .npy file, times beta
    #[arg(long, value_name = "FILE")]
    c: Option<PathBuf>,
    /// Scales C
    #[arg(long, default_value_t = 1.0, allow_negative_numbers = true)]
    pub(crate) beta: f64,
    /// Adds this .npy file, a vector along the result's last axis
    #[arg(long, value_name = "FILE")]
    bias: Option<PathBuf>,
    /// Applies a function to each element last
    #[arg(long, default_value = "none", value_parser = one_of(ACTIVATIONS, activation_name))]
    pub(crate) activation: Activation,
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

/// The tensors that are added to a product, on the device.
pub(crate) struct Addends<Out> {
    pub(crate) c: Option<DeviceTensor<Out>>,
    pub(crate) bias: Option<DeviceTensor<Out>>,
}

/// Gives a `Gemm` or a `Conv` the options of the command line.
macro_rules! with_options {
    ($operation:expr, $arguments:expr, $addends:expr, $device:expr) => {{
        let (fused, target, addends) = (&$arguments.fused, &$arguments.target, &$addends);
        let mut operation = $operation
            .alpha($crate::types::narrow(fused.alpha.into(), "--alpha")?)
            .activation(fused.activation);
        if let Some(c) = &addends.c {
            operation = operation.c($crate::types::narrow(fused.beta.into(), "--beta")?, c);
        }
        if let Some(bias) = &addends.bias {
            operation = operation.bias(bias);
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
    /// The types of the inputs and of the result.
    pub(crate) fn types(
        &self,
        [first, second]: &[TensorDescriptor; 2],
        default: Option<Type>,
    ) -> Result<(Type, Type)> {
        let input = self
            .dtype
            .or(default)
            .map_or_else(|| Type::of_files(first, second), Ok)?;
        let output = self.out_dtype.map(|output| {
            if output == Type::Tf32 {
                Type::F32
            } else {
                output
            }
        });
        Ok((input, output.unwrap_or(input.result())))
    }

    pub(crate) fn addends<Out: Scalar>(
        &self,
        device: &Device,
        output: Type,
    ) -> Result<Addends<Out>> {
        if self.c.is_none() && self.beta != 1.0 && self.beta != 0.0 {
            bail!(
                "--beta is {}, but there is no --c for it to scale",
                self.beta
            );
        }
        let upload = |path: &PathBuf| {
            anyhow::Ok(elements::<Out>(&npy::read(path)?, output)?.to_device(device)?)
        };
        Ok(Addends {
            c: self.c.as_ref().map(upload).transpose()?,
            bias: self.bias.as_ref().map(upload).transpose()?,
        })
    }

    /// Saves the result, and compares it with the same sums of `depth` products in float64.
    pub(crate) fn finish<Out: Scalar>(
        &self,
        result: &DeviceTensor<Out>,
        addends: &Addends<Out>,
        depth: usize,
        product: impl Fn(&[usize]) -> Complex64,
        out: &mut dyn Write,
    ) -> Result<Accuracy> {
        let result: HostTensor<Out> = result.to_host()?;
        match &self.out {
            Some(path) if Out::DTYPE == DType::Bf16 => npy::write(path, &result.convert::<f32>()?)?,
            Some(path) => npy::write(path, &result)?,
            None => {}
        }
        let download = |addend: &DeviceTensor<Out>| Values::of(&addend.to_host()?);
        let c = addends
            .c
            .as_ref()
            .filter(|_| self.beta != 0.0)
            .map(download)
            .transpose()?;
        let bias = addends.bias.as_ref().map(download).transpose()?;
        let accuracy = reference::compare(&Values::of(&result)?, depth, |index| {
            let added = |addend: &Option<Values>| {
                addend
                    .as_ref()
                    .map_or(Complex64::ZERO, |values| values.at(index))
            };
            reference::activate(
                self.activation,
                self.alpha * product(index) + self.beta * added(&c) + added(&bias),
            )
        });
        writeln!(out, "result    {:?} of {}", result.shape(), Out::DTYPE)?;
        writeln!(out, "error     {accuracy}")?;
        if let Some(path) = &self.out {
            writeln!(out, "saved     {}", path.display())?;
        }
        Ok(accuracy)
    }
}
