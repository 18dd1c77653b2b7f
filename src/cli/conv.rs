//! `tilewright conv`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tilewright::host::{Scalar, TaggedTensor};
use tilewright::{Conv, ConvInput, ConvPass, Device, DeviceTensor, HostTensor, bf16, f16};

use crate::fused::{Fused, Product, with_options};
use crate::operand::{Operand, elements, random, row_major};
use crate::reference::Sum;
use crate::target::{Runner, Target};
use crate::terminal::wait_for;
use crate::terms::{Terms, in_order};
use crate::types::Type;

/// Computes a convolution in 1 to 3 dimensions, or one of its gradients, from .npy files or random data
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The image X, of shape (N, W, C), (N, H, W, C) or (N, D, H, W, C). With `--gradient input`, DY
    #[arg(value_name = "X", requires = "second", conflicts_with_all = ["image_shape", "filter_shape"])]
    first: Option<PathBuf>,
    /// The filters W, of shape (K, taps along each axis, C / groups). With `--gradient filter`, DY
    #[arg(value_name = "W")]
    second: Option<PathBuf>,
    /// Computes a gradient from DY, which has the forward result's shape. The other options describe the forward convolution
    #[arg(long)]
    gradient: Option<Gradient>,
    /// The gradient's spatial extents, which the files leave open: one number, or one for each axis
    #[arg(long, value_delimiter = ',', requires_all = ["gradient", "first"])]
    size: Vec<usize>,
    /// The distance between the filter's positions: one number, or one for each axis
    #[arg(long, default_value = "1", value_delimiter = ',')]
    stride: Vec<usize>,
    /// The zeros on each side of the image: one number, or one for each axis
    #[arg(long, default_value = "0", value_delimiter = ',')]
    padding: Vec<usize>,
    /// The zeros on the far side of the image, if they differ [default: --padding]
    #[arg(long, value_delimiter = ',')]
    padding_after: Vec<usize>,
    /// The distance between the filter's taps: one number, or one for each axis
    #[arg(long, default_value = "1", value_delimiter = ',')]
    dilation: Vec<usize>,
    /// Cuts the channels and the filters into this many groups that do not mix
    #[arg(long, default_value_t = 1)]
    groups: usize,
    /// Every file and shape has the channels as its second axis, as in PyTorch. A bias vector runs along that
    #[arg(long)]
    channels_first: bool,
    /// The shape of a random image, which is bf16 unless --dtype says otherwise [default: 2 of 14 × 14 with 64 channels]
    #[arg(long, value_name = "SHAPE", value_delimiter = ',')]
    image_shape: Vec<usize>,
    /// The shape of random filters [default: as many as channels, with 3 taps along each axis]
    #[arg(long, value_name = "SHAPE", value_delimiter = ',')]
    filter_shape: Vec<usize>,
    #[command(flatten)]
    fused: Fused,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Gradient {
    /// Of the image, from DY and W. This is also the transposed convolution
    Input,
    /// Of the filters, from X and DY
    Filter,
}

pub(crate) fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let fused = &arguments.fused;
    fused.check()?;
    ensure!(
        arguments.gradient.is_none() || arguments.first.is_none() || !arguments.size.is_empty(),
        "--gradient needs --size: the image's spatial extents for `input`, and the filter's for `filter`"
    );
    let runner = arguments.target.open()?;
    let (files, input) = match (&arguments.first, &arguments.second) {
        (Some(first), Some(second)) => fused
            .read([first, second])
            .map(|(files, input)| (Some(files), input))?,
        _ => (None, fused.dtype.unwrap_or(Type::Bf16)),
    };
    let convolve = match (input, fused.result_type(input)) {
        (Type::F16, Type::F16) => convolve::<f16, f16>,
        (Type::F16, Type::F32) => convolve::<f16, f32>,
        (Type::Bf16, Type::Bf16) => convolve::<bf16, bf16>,
        (Type::Bf16, Type::F32) => convolve::<bf16, f32>,
        (Type::F32 | Type::Tf32, Type::F32) => convolve::<f32, f32>,
        (input, output) => bail!(
            "there is no convolution of {input} that gives {output}: it takes f16, bf16, tf32 or \
             f32, which --dtype converts to, and gives their own type or f32"
        ),
    };
    convolve(arguments, &runner, files, input, out)
}

fn convolve<T: ConvInput<Out>, Out: Scalar>(
    arguments: &Arguments,
    runner: &Runner,
    files: Option<[TaggedTensor; 2]>,
    input: Type,
    out: &mut dyn Write,
) -> Result<()> {
    let (device, pass, is_random) = (&runner.device, arguments.pass(), files.is_none());
    let mut epilogue = arguments.fused.epilogue::<T::Sum, Out>(device, input)?;
    let ([a, b], size) = wait_for("preparing the operands", || {
        let ([a, b], size) = match files {
            Some([a, b]) => {
                let size = match *arguments.size {
                    [all] => vec![all; a.shape().len().saturating_sub(2)],
                    _ => arguments.size.clone(),
                };
                ([elements::<T>(a, input)?, elements(b, input)?], size)
            }
            None => arguments.random_operands::<T, Out>(device, input)?,
        };
        let upload = |host| arguments.upload(device, host);
        anyhow::Ok(([upload(a)?, upload(b)?], size))
    })?;
    let conv = match pass {
        ConvPass::Forward => Conv::new(&a.device, &b.device),
        ConvPass::InputGradient => Conv::input_gradient(&a.device, &b.device, &size),
        ConvPass::FilterGradient => Conv::filter_gradient(&a.device, &b.device, &size),
    };
    let conv = arguments.with_window(conv).tf32(input == Type::Tf32);
    let shape = arguments.explained(conv.result_shape())?;
    if arguments.channels_first {
        let rank = shape.len();
        epilogue.c = (epilogue.c.take().map(|c| arguments.addend(c, rank))).transpose()?;
        epilogue.bias =
            (epilogue.bias.take().map(|bias| arguments.bias(bias, rank))).transpose()?;
    }
    let conv = with_options!(conv, epilogue, arguments.target, device);
    // An element that no kernel writes must not pass for a gradient of zero.
    let mut result = wait_for("preparing the result", || {
        DeviceTensor::full(device, &arguments.in_file_order(&shape), f32::NAN.cast())
    })?;
    let axes = arguments.channels_last(&Vec::from_iter(0..shape.len()));
    {
        let mut view = result.view_mut().permute(&axes)?;
        let plan = arguments.explained(conv.plan(&mut view))?;
        runner.run(&plan, epilogue.has_product(), out)?;
    }

    let terms = Terms::new(
        pass,
        in_order(pass, [a.host.shape(), b.host.shape(), &shape]),
        [&arguments.stride, &arguments.padding, &arguments.dilation],
        arguments.groups,
    );
    let [a, b] = [&a, &b].map(|own| own.host.as_slice().expect("it is row-major"));
    let at = &|index: &[usize]| {
        let mut sum = Sum::default();
        terms.for_each(&arguments.channels_last(index), |[in_a, in_b]| {
            let term = a[in_a].cast::<f64>() * b[in_b].cast::<f64>();
            sum.value.re += term;
            sum.squares += term * term;
        });
        sum
    };
    let product = Product {
        depth: terms.depth(),
        at,
        is_random,
    };
    epilogue.finish(result, &product, out)
}

impl Arguments {
    const fn pass(&self) -> ConvPass {
        match self.gradient {
            None => ConvPass::Forward,
            Some(Gradient::Input) => ConvPass::InputGradient,
            Some(Gradient::Filter) => ConvPass::FilterGradient,
        }
    }

    fn with_window<'a, T: ConvInput<Out>, Out: Scalar>(
        &self,
        conv: Conv<'a, T, Out>,
    ) -> Conv<'a, T, Out> {
        let conv = conv
            .stride(&self.stride)
            .padding(&self.padding)
            .dilation(&self.dilation)
            .groups(self.groups);
        match self.padding_after.is_empty() {
            true => conv,
            false => conv.padding_after(&self.padding_after),
        }
    }

    /// The pass's operands as files would hold them, and its result's spatial extents.
    fn random_operands<T: ConvInput<Out>, Out: Scalar>(
        &self,
        device: &Device,
        input: Type,
    ) -> Result<([HostTensor<T>; 2], Vec<usize>)> {
        let x = match self.image_shape.is_empty() {
            true => vec![2, 14, 14, 64],
            false => self.channels_last(&self.image_shape),
        };
        let w = match (&*self.filter_shape, &*x) {
            ([], [_, spatial @ .., channels]) => {
                let taps = vec![3; spatial.len()];
                [&[*channels], &*taps, &[channels / self.groups.max(1)]].concat()
            }
            (given, _) => self.channels_last(given),
        };
        let zeros = |shape: &[usize]| {
            DeviceTensor::<T>::zeros(device, shape)
                .with_context(|| format!("a tensor of shape {shape:?} is too large"))
        };
        let y = (self.with_window(Conv::<T, Out>::new(&zeros(&x)?, &zeros(&w)?))).result_shape();
        let [a, b, result] = in_order(self.pass(), [x, w, self.explained(y)?]);
        let operands = random([&self.in_file_order(&a), &self.in_file_order(&b)], input)?;
        Ok((operands, result[1..result.len() - 1].to_vec()))
    }

    /// Gives both copies channels-last axes. The device's keeps the file's order in memory.
    fn upload<T: Scalar>(&self, device: &Device, host: HostTensor<T>) -> Result<Operand<T>> {
        let axes = self.channels_last(&Vec::from_iter(0..host.rank()));
        Ok(Operand {
            device: host.to_device(device)?.permute(&axes)?,
            host: row_major(host.permute(&axes)?)?,
        })
    }

    /// Lets what broadcasts to a result in the files' order do so on the device too.
    fn addend<T: Scalar>(&self, mut addend: Operand<T>, rank: usize) -> Result<Operand<T>> {
        let own = addend.host.shape();
        let shape = [&vec![1; rank.saturating_sub(own.len())], own].concat();
        addend.device.reshape(&shape)?;
        let axes = self.channels_last(&Vec::from_iter(0..shape.len()));
        Ok(Operand {
            device: addend.device.permute(&axes)?,
            ..addend
        })
    }

    /// A vector runs along the channels, wherever they are.
    fn bias<T: Scalar>(&self, mut bias: Operand<T>, rank: usize) -> Result<Operand<T>> {
        let &[length] = bias.host.shape() else {
            return self.addend(bias, rank);
        };
        let shape = [vec![1; rank - 1], vec![length]].concat();
        bias.host.reshape(&self.in_file_order(&shape))?;
        Ok(bias)
    }

    /// A file's shape, index or axes in the library's order.
    fn channels_last(&self, values: &[usize]) -> Vec<usize> {
        let mut values = values.to_vec();
        if self.channels_first && values.len() > 1 {
            values[1..].rotate_left(1);
        }
        values
    }

    fn in_file_order(&self, shape: &[usize]) -> Vec<usize> {
        let mut shape = shape.to_vec();
        if self.channels_first && shape.len() > 1 {
            shape[1..].rotate_right(1);
        }
        shape
    }

    /// The library's errors have shapes in its own order.
    fn explained<R>(&self, result: tilewright::Result<R>) -> Result<R> {
        match self.channels_first {
            true => result.context("with the channels of each shape moved last"),
            false => Ok(result?),
        }
    }
}
