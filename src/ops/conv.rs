//! Forward convolution, as an implicit GEMM.

use std::marker::PhantomData;

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DynTensor, Scalar, Stream, Writable};
use tilewright_kernels::conv::Sweep;
use tilewright_layout::{bf16, f16};

use super::job::{Job, Source, SourceView};
use super::options::{Options, option_methods};
use super::recipe::Problem;
use super::view::{Matrices, View};
use super::{GemmInput, Plan};
use crate::{Error, Result};

/// A type that can be convolved into `Out`: `f16`, `bf16` or `f32`.
#[diagnostic::on_unimplemented(message = "there is no convolution of `{Self}` that gives `{Out}`")]
pub trait ConvInput<Out>: GemmInput<Out> {}

impl ConvInput<f16> for f16 {}
impl ConvInput<f32> for f16 {}
impl ConvInput<bf16> for bf16 {}
impl ConvInput<f32> for bf16 {}
impl ConvInput<f32> for f32 {}

/// Y = activation(alpha·(X ⋆ W) + beta·C + bias), for an NHWC image X and KRSC filters W.
///
/// It is the cross-correlation that deep-learning libraries call convolution. Y is NPQK, and no
/// im2col buffer is made.
///
/// ```
/// use tilewright::{Conv, Device, DeviceTensor, Stream};
///
/// let device = Device::auto();
/// let image = DeviceTensor::full(&device, &[1, 4, 4, 3], 1.0_f32)?;
/// let filters = DeviceTensor::full(&device, &[1, 3, 3, 3], 1.0)?;
/// let conv = Conv::new(&image, &filters).stride(&[2]).padding(&[1]);
/// let mut result = DeviceTensor::zeros(&device, &conv.result_shape()?)?;
/// conv.run(&Stream::new(&device)?, &mut result)?;
/// assert_eq!(result.to_vec()?, [12.0, 18.0, 18.0, 27.0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until it is planned or run"]
pub struct Conv<'a, T, Out = T> {
    image: View,
    filters: View,
    stride: Vec<usize>,
    padding: Vec<usize>,
    dilation: Vec<usize>,
    groups: usize,
    options: Options,
    tensors: PhantomData<&'a (T, Out)>,
}

impl<'a, T: ConvInput<Out>, Out: Scalar> Conv<'a, T, Out> {
    /// The plain convolution, with a stride of 1 and no padding.
    pub fn new(
        image: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
        filters: &'a DynTensor<T, impl DeviceAccessible, impl Access>,
    ) -> Self {
        Self {
            image: View::new("the image", image),
            filters: View::new("the filter", filters),
            stride: vec![1],
            padding: vec![0],
            dilation: vec![1],
            groups: 1,
            options: Options::default(),
            tensors: PhantomData,
        }
    }

    /// The distance between the filter's positions: one number, or one for each spatial axis.
    pub fn stride(mut self, stride: &[usize]) -> Self {
        self.stride = stride.to_vec();
        self
    }

    /// The zeros on both sides of the image: one number, or one for each spatial axis.
    pub fn padding(mut self, padding: &[usize]) -> Self {
        self.padding = padding.to_vec();
        self
    }

    /// The distance between the filter's taps: one number, or one for each spatial axis.
    pub fn dilation(mut self, dilation: &[usize]) -> Self {
        self.dilation = dilation.to_vec();
        self
    }

    /// Cuts the channels and the filters into groups that do not mix. A filter has one group's channels.
    pub fn groups(mut self, groups: usize) -> Self {
        self.groups = groups;
        self
    }

    option_methods!();

    /// The shape of the result.
    ///
    /// # Errors
    /// If the groups do not divide the channels, a filter is larger than the padded image, or a
    /// stride or a dilation is zero.
    pub fn result_shape(&self) -> Result<Vec<usize>> {
        let [down, across] = self.sweeps()?;
        Ok(vec![
            self.image.shape[0],
            down.outputs,
            across.outputs,
            self.filters.shape[0],
        ])
    }

    const RESULT: &'static str = "Y";

    fn problem(&self, y: View) -> Result<Problem<'_>> {
        let shape = self.result_shape()?;
        if y.shape != shape {
            return Err(y.wrong_shape(&shape));
        }
        self.image.check_apart_from(&y)?;
        self.filters.check_apart_from(&y)?;
        let target = self
            .options
            .target(&y, T::Sum::DTYPE, |view| self.pixels(view))?;

        let (taps, stride) = merged(&self.filters, 1..4).ok_or_else(|| {
            self.filters
                .wrong_strides("the axes R, S and C must merge into one")
        })?;
        let (count, pitch) = (self.filters.shape[0] / self.groups, self.filters.strides[0]);
        let b = Source::strided(
            self.filters
                .matrices([count, taps, self.groups], [pitch, stride, count * pitch]),
        );
        let a = self.im2col(target.d.extents[0], taps)?;
        let job = Job::new(a, b, target, false);
        Ok(self.options.problem(job, [&self.image, &self.filters], y))
    }

    fn sweeps(&self) -> Result<[Sweep; 2]> {
        let &[_, height, width, channels] = &*self.image.shape else {
            return Err(self.image.wrong_rank("(N, H, W, C)"));
        };
        let &[filters, rows, columns, filter_channels] = &*self.filters.shape else {
            return Err(self.filters.wrong_rank("(K, R, S, C)"));
        };
        let groups = self.groups;
        if groups == 0
            || !filters.is_multiple_of(groups)
            || filter_channels.checked_mul(groups) != Some(channels)
        {
            return Err(Error::Groups {
                groups,
                channels,
                filters,
                filter_channels,
            });
        }
        let stride = per_axis("stride", &self.stride, 1)?;
        let padding = per_axis("padding", &self.padding, 0)?;
        let dilation = per_axis("dilation", &self.dilation, 1)?;
        let sweep = |index: usize, axis, extent: usize, taps: usize| {
            let (stride, padding, dilation) = (stride[index], padding[index], dilation[index]);
            let padded = extent.saturating_add(2 * padding);
            if padded > i32::MAX as usize {
                return Err(Error::TooLarge {
                    what: "a side of the padded image",
                    extent: padded,
                });
            }
            let last_tap = taps
                .checked_sub(1)
                .and_then(|last| last.checked_mul(dilation));
            let room = last_tap.and_then(|last| padded.checked_sub(last)?.checked_sub(1));
            let room = room.ok_or(Error::Filter {
                axis,
                taps,
                dilation,
                padded,
            })?;
            Ok(Sweep {
                outputs: room / stride + 1,
                taps,
                stride,
                dilation,
                padding,
            })
        };
        Ok([
            sweep(0, "height", height, rows)?,
            sweep(1, "width", width, columns)?,
        ])
    }

    /// An NHWC tensor as (pixels, channels in a group, groups).
    fn pixels(&self, view: &View) -> Result<Matrices> {
        let (pixels, pitch) = merged(view, 0..3)
            .ok_or_else(|| view.wrong_strides("its pixels must be evenly spaced"))?;
        let (channels, stride) = (view.shape[3] / self.groups, view.strides[3]);
        Ok(view.matrices(
            [pixels, channels, self.groups],
            [pitch, stride, channels * stride],
        ))
    }

    fn im2col(&self, outputs: usize, taps: usize) -> Result<Source> {
        let (image, sweeps) = (&self.image, self.sweeps()?);
        // A 1 × 1 filter that visits every pixel is a plain product, which TMA can load.
        if sweeps
            .iter()
            .all(|sweep| (sweep.taps, sweep.stride, sweep.padding) == (1, 1, 0))
            && let Ok(matrices) = self.pixels(image)
        {
            return Ok(Source::strided(matrices));
        }
        let matrices = image.matrices([outputs, taps, self.groups], [0; 3]);
        if taps == 0 {
            return Ok(Source::strided(matrices));
        }
        if image.shape[3] > 1 && image.strides[3] != 1 {
            return Err(image.wrong_strides("its channels must be contiguous"));
        }
        let channels = self.filters.shape[3];
        let shape = [
            image.shape[0],
            image.shape[1],
            image.shape[2],
            channels,
            self.groups,
        ];
        let strides = [
            image.strides[0],
            image.strides[1],
            image.strides[2],
            1,
            channels,
        ];
        let strides = std::array::from_fn(|axis| if shape[axis] == 1 { 0 } else { strides[axis] });
        Ok(Source {
            matrices,
            view: SourceView::Im2col {
                shape,
                strides,
                sweeps,
            },
        })
    }
}

fn per_axis(option: &'static str, values: &[usize], least: usize) -> Result<[usize; 2]> {
    let refuse = |expected| {
        Err(Error::Option {
            option,
            values: values.to_vec(),
            expected,
        })
    };
    match *values {
        _ if values.iter().any(|&value| value < least) => refuse("at least 1"),
        _ if values.iter().any(|&value| value > i32::MAX as usize) => refuse("at most 2147483647"),
        [both] => Ok([both; 2]),
        [down, across] => Ok([down, across]),
        _ => refuse("one number, or one each for the height and the width"),
    }
}

/// The extent and the stride of several axes taken as one, the last fastest, if they have one stride.
fn merged(view: &View, axes: std::ops::Range<usize>) -> Option<(usize, usize)> {
    if view.shape.contains(&0) {
        return Some((view.shape[axes].iter().product(), 0));
    }
    axes.rev()
        .filter(|&axis| view.shape[axis] > 1)
        .try_fold((1, 0), |(extent, stride), axis| match extent {
            1 => Some((view.shape[axis], view.strides[axis])),
            _ => (view.strides[axis] == extent * stride)
                .then_some((extent * view.shape[axis], stride)),
        })
}
