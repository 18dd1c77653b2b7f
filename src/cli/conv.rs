//! `tilewright conv`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use tilewright::host::{Scalar, TensorDescriptor, npy};
use tilewright::{Conv, ConvInput, Device, DeviceTensor, bf16, f16};

use crate::fused::{Fused, with_options};
use crate::reference::Values;
use crate::target::{self, Target};
use crate::types::{Type, elements};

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
    let device = arguments.target.open()?;
    let operands = [npy::read(&arguments.image)?, npy::read(&arguments.filters)?];
    let types = arguments.fused.types(&operands, None)?;
    let convolve = match types {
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
    convolve(arguments, &device, &operands, types, out)
}

fn convolve<T: ConvInput<Out>, Out: Scalar>(
    arguments: &Arguments,
    device: &Device,
    operands: &[TensorDescriptor; 2],
    (input, output): (Type, Type),
    out: &mut dyn Write,
) -> Result<()> {
    let Arguments {
        stride,
        padding,
        dilation,
        groups,
        ..
    } = arguments;
    let (image, filters) = (
        elements::<T>(&operands[0], input)?,
        elements::<T>(&operands[1], input)?,
    );
    let (x, w) = (image.to_device(device)?, filters.to_device(device)?);
    let addends = arguments.fused.addends::<Out>(device, output)?;
    let conv = Conv::new(&x, &w)
        .stride(stride)
        .padding(padding)
        .dilation(dilation)
        .groups(*groups);
    let conv = with_options!(conv, arguments, addends, device);
    let mut y = DeviceTensor::zeros(device, &conv.result_shape()?)?;
    target::run(device, &conv.plan(&mut y)?, out)?;

    let &[count, rows, columns, channels] = w.shape() else {
        unreachable!("the plan checked the rank")
    };
    let (pixels, weights) = (Values::of(&image)?, Values::of(&filters)?);
    let pixel = |axis: usize, output: usize, tap: usize| {
        let [stride, padding, dilation] =
            [stride, padding, dilation].map(|values| values[axis.min(values.len() - 1)]);
        (output * stride + tap * dilation)
            .checked_sub(padding)
            .filter(|&position| position < x.shape()[1 + axis])
    };
    let product = |index: &[usize]| {
        let first_channel = index[3] / (count / groups) * channels;
        let taps = (0..rows).flat_map(|r| (0..columns).map(move |s| (r, s)));
        let inside =
            taps.filter_map(|(r, s)| Some((r, s, pixel(0, index[1], r)?, pixel(1, index[2], s)?)));
        let term = |(r, s, h, w)| {
            let (pixel, tap) = ([index[0], h, w, first_channel], [index[3], r, s, 0]);
            Values::dot([(&pixels, &pixel), (&weights, &tap)], channels)
        };
        inside.map(term).sum()
    };
    arguments
        .fused
        .finish(&y, &addends, rows * columns * channels, product, out)
        .map(drop)
}
