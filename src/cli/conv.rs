//! `tilewright conv`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use tilewright::host::{Scalar, TensorDescriptor};
use tilewright::{Conv, ConvInput, DeviceTensor, bf16, f16};

use crate::fused::{Fused, Product, with_options};
use crate::operand::Operand;
use crate::reference::{Sum, Values};
use crate::target::{Runner, Target};
use crate::terminal::wait_for;
use crate::types::Type;

/// Convolves an NHWC image with KRSC filters, from .npy files
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The image, of shape (N, H, W, C)
    image: PathBuf,
    /// The filters, of shape (K, R, S, C / groups)
    filters: PathBuf,
    /// The distance between the filter's positions: one number, or h,w
    #[arg(long, default_value = "1", value_delimiter = ',')]
    stride: Vec<usize>,
    /// The zeros on each side of the image: one number, or h,w
    #[arg(long, default_value = "0", value_delimiter = ',')]
    padding: Vec<usize>,
    /// The distance between the filter's taps: one number, or h,w
    #[arg(long, default_value = "1", value_delimiter = ',')]
    dilation: Vec<usize>,
    /// Cuts the channels and the filters into this many groups that do not mix
    #[arg(long, default_value_t = 1)]
    groups: usize,
    #[command(flatten)]
    fused: Fused,
    #[command(flatten)]
    target: Target,
}

pub(crate) fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let fused = &arguments.fused;
    fused.check()?;
    let runner = arguments.target.open()?;
    let (files, input) = fused.read([&arguments.image, &arguments.filters])?;
    let convolve = match (input, fused.result_type(input)) {
        (Type::F16, Type::F16) => convolve::<f16, f16>,
        (Type::F16, Type::F32) => convolve::<f16, f32>,
        (Type::Bf16, Type::Bf16) => convolve::<bf16, bf16>,
        (Type::Bf16, Type::F32) => convolve::<bf16, f32>,
        (Type::F32, Type::F32) => convolve::<f32, f32>,
        (input, output) => bail!(
            "there is no convolution of {input} that gives {output}: it takes f16, bf16 or f32, \
             which --dtype converts to, and gives their own type or f32"
        ),
    };
    convolve(arguments, &runner, files, input, out)
}

fn convolve<T: ConvInput<Out>, Out: Scalar>(
    arguments: &Arguments,
    runner: &Runner,
    [image, filters]: [TensorDescriptor; 2],
    input: Type,
    out: &mut dyn Write,
) -> Result<()> {
    let Arguments {
        stride,
        padding,
        dilation,
        groups,
        ..
    } = arguments;
    let device = &runner.device;
    let epilogue = arguments.fused.epilogue::<T::Sum, Out>(device, input)?;
    let upload = |file| {
        wait_for("preparing the operands", || {
            Operand::<T>::packed(device, file, input)
        })
    };
    let (x, w) = (upload(image)?, upload(filters)?);
    let conv = Conv::new(&x.device, &w.device)
        .stride(stride)
        .padding(padding)
        .dilation(dilation)
        .groups(*groups);
    let conv = with_options!(conv, epilogue, arguments.target, device);
    let shape = conv.result_shape()?;
    let mut y = wait_for("preparing the result", || {
        DeviceTensor::zeros(device, &shape)
    })?;
    runner.run(&conv.plan(&mut y)?, epilogue.has_product(), out)?;

    let &[count, rows, columns, channels] = w.host.shape() else {
        unreachable!("the plan checked the rank")
    };
    let (pixels, weights, image) = (Values::of(&x.host), Values::of(&w.host), x.host.shape());
    let pixel = |axis: usize, output: usize, tap: usize| {
        let [stride, padding, dilation] =
            [stride, padding, dilation].map(|values| values[axis.min(values.len() - 1)]);
        (output * stride + tap * dilation)
            .checked_sub(padding)
            .filter(|&position| position < image[1 + axis])
    };
    let at = &|index: &[usize]| {
        let first_channel = index[3] / (count / groups) * channels;
        let taps = (0..rows).flat_map(|r| (0..columns).map(move |s| (r, s)));
        let inside =
            taps.filter_map(|(r, s)| Some((r, s, pixel(0, index[1], r)?, pixel(1, index[2], s)?)));
        let term = |(r, s, h, w)| {
            let (pixel, tap) = ([index[0], h, w, first_channel], [index[3], r, s, 0]);
            Values::dot([(&pixels, &pixel), (&weights, &tap)], channels)
        };
        inside
            .map(term)
            .fold(Sum::default(), |sum, next| sum + next)
    };
    let product = Product {
        depth: rows * columns * channels,
        at,
        is_random: false,
    };
    epilogue.finish(y, &product, out)
}
