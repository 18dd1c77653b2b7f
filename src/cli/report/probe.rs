//! Small problems that reach every stock kernel through the public operations.

use anyhow::{Context, Result};
use tilewright::host::emulator::Report;
use tilewright::host::{Order, Scalar};
use tilewright::{
    Algorithm, Complex32, Complex64, Conv, ConvInput, Device, DeviceTensor, Error, Gemm, GemmInput,
    Plan, Stream, bf16, f16,
};

use crate::types::Type;

/// What is asked of an operation, but for the size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    pub(super) algorithm: Algorithm,
    pub(super) input: Type,
    pub(super) work: Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Work {
    /// With A and B in these orders.
    Product([Order; 2]),
    /// With one of A and B, by its index, starting an element past an aligned address, and both in this order.
    Unaligned(usize, Order),
    /// The sum of a product's two halves.
    PartialSums,
    /// With 3 × 3 filters. An odd number of channels makes no vectors.
    Convolution { has_odd_channels: bool },
    /// The same with a group for each channel, or the gradient of its filters.
    Depthwise { is_gradient: bool },
    /// That of two taps, which share the rows of the product.
    FilterGradient,
}

/// A kernel to run, and where.
pub(super) type Run<'a> = Option<(&'a str, &'a Stream)>;

/// Plans a `Gemm` or a `Conv` of `T` by each of its recipes that takes the tensors as they are.
macro_rules! each_kernel {
    ($operation:ident, $result:ident, $device:ident, $least_bytes:ident, $run:ident) => {{
        let mut recipes = $operation.recipes(&$result)?;
        let is_changed = |words: String| {
            ["swapped", "folded", "copied"]
                .iter()
                .any(|word| words.contains(word))
        };
        recipes.retain(|recipe| !is_changed(recipe.to_string()));
        let planned = recipes.iter().map(|recipe| {
            let mut workspace = DeviceTensor::zeros($device, &[recipe.workspace_bytes()])?;
            let plan = $operation
                .clone()
                .plan_with(recipe, &mut workspace, &mut $result)?;
            last_launch::<T>(&plan, $least_bytes, $run)
        });
        planned.collect()
    }};
}

/// A kernel that a probe gets.
#[derive(Debug)]
pub(super) struct Planned {
    pub(super) kernel: String,
    pub(super) tile: [usize; 3],
    pub(super) element_bytes: usize,
    /// With each input read once, and the result written once.
    pub(super) least_bytes: usize,
    /// If it was run.
    pub(super) report: Option<Report>,
}

impl Probe {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        use Order::{ColumnMajor, RowMajor};
        use Type::{Bf16, C32, C64, F16, F32, F64, I8, Tf32};
        let works = [
            Work::Product([RowMajor, ColumnMajor]),
            Work::Product([RowMajor, RowMajor]),
            Work::Product([ColumnMajor, RowMajor]),
            Work::Product([ColumnMajor, ColumnMajor]),
            Work::Unaligned(0, RowMajor),
            Work::Unaligned(0, ColumnMajor),
            Work::Unaligned(1, RowMajor),
            Work::Unaligned(1, ColumnMajor),
            Work::PartialSums,
            Work::Depthwise { is_gradient: false },
            Work::Depthwise { is_gradient: true },
            Work::Convolution {
                has_odd_channels: false,
            },
            Work::Convolution {
                has_odd_channels: true,
            },
            Work::FilterGradient,
        ];
        Algorithm::ALL.iter().flat_map(move |&algorithm| {
            // This one takes every type, and always leaves its partial sums to a second kernel.
            let splits = algorithm == Algorithm::Flexible;
            let works = works.into_iter().filter(move |&work| match work {
                Work::PartialSums => splits,
                Work::Depthwise { .. } => algorithm == Algorithm::Direct,
                _ => true,
            });
            works.flat_map(move |work| {
                [Bf16, F16, F32, Tf32, F64, I8, C32, C64].map(|input| Self {
                    algorithm,
                    input,
                    work,
                })
            })
        })
    }

    /// Plans it at the size M × N × K, where a convolution's K is its channels, with each kernel that
    /// takes it as it is. Runs the one that `run` names, on that stream.
    pub(super) fn plan(
        &self,
        device: &Device,
        size: [usize; 3],
        run: Run<'_>,
    ) -> Result<Vec<Planned>> {
        let is_convolution = matches!(
            self.work,
            Work::Convolution { .. } | Work::Depthwise { .. } | Work::FilterGradient
        );
        let plan = match (self.input, is_convolution) {
            (Type::Bf16, true) => Self::convolution::<bf16>,
            (Type::F16, true) => Self::convolution::<f16>,
            (Type::F32 | Type::Tf32, true) => Self::convolution::<f32>,
            (_, true) | (Type::I32, _) => return Ok(Vec::new()),
            (Type::Bf16, _) => Self::product::<bf16, bf16>,
            (Type::F16, _) => Self::product::<f16, f16>,
            (Type::F32 | Type::Tf32, _) => Self::product::<f32, f32>,
            (Type::F64, _) => Self::product::<f64, f64>,
            (Type::I8, _) => Self::product::<i8, i32>,
            (Type::C32, _) => Self::product::<Complex32, Complex32>,
            (Type::C64, _) => Self::product::<Complex64, Complex64>,
        };
        match plan(self, device, size, run) {
            Err(Error::Algorithm { .. }) => Ok(Vec::new()),
            planned => Ok(planned?),
        }
    }

    fn product<T: GemmInput<Out>, Out: Scalar>(
        &self,
        device: &Device,
        [m, n, k]: [usize; 3],
        run: Run<'_>,
    ) -> tilewright::Result<Vec<Planned>> {
        let (orders, splits) = match self.work {
            Work::Product(orders) => (orders, 1),
            Work::Unaligned(_, order) => ([order; 2], 1),
            _ => ([Order::RowMajor; 2], 2),
        };
        let operand = |index: usize, [rows, columns]: [usize; 2]| {
            let shift = usize::from(matches!(self.work, Work::Unaligned(own, _) if own == index));
            DeviceTensor::<T>::zeros_pitched(
                device,
                [rows + shift, columns + shift],
                orders[index],
            )?
            .slice(0, shift..)?
            .slice(1, shift..)
        };
        let (a, b) = (operand(0, [m, k])?, operand(1, [k, n])?);
        let mut d = DeviceTensor::<Out>::zeros(device, &[m, n])?;
        let least_bytes = d.byte_len()
            + match splits {
                1 => a.byte_len() + b.byte_len(),
                _ => splits * d.len() * size_of::<T::Sum>(),
            };
        let gemm = Gemm::new(&a, &b).tf32(self.input == Type::Tf32);
        let gemm = gemm.algorithm(self.algorithm).splits(splits);
        each_kernel!(gemm, d, device, least_bytes, run)
    }

    fn convolution<T: ConvInput<T>>(
        &self,
        device: &Device,
        [rows, filters, depth]: [usize; 3],
        run: Run<'_>,
    ) -> tilewright::Result<Vec<Planned>> {
        if let Work::Depthwise { is_gradient } = self.work {
            return self.depthwise::<T>(device, depth, is_gradient, run);
        }
        let is_odd =
            matches!(self.work, Work::Convolution { has_odd_channels } if has_odd_channels);
        let channels = depth | usize::from(is_odd);
        let zeros = |shape: &[usize]| DeviceTensor::<T>::zeros(device, shape);
        let (x, w);
        let conv = if self.work == Work::FilterGradient {
            (x, w) = (
                zeros(&[1, depth + 1, rows.div_ceil(2)])?,
                zeros(&[1, depth, filters])?,
            );
            Conv::filter_gradient(&x, &w, &[2])
        } else {
            (x, w) = (
                zeros(&[1, rows.div_ceil(8), 8, channels])?,
                zeros(&[filters, 3, 3, channels])?,
            );
            Conv::new(&x, &w).padding(&[1])
        };
        let conv = conv.tf32(self.input == Type::Tf32);
        let mut y = zeros(&conv.result_shape()?)?;
        let least_bytes = x.byte_len() + w.byte_len() + y.byte_len();
        let conv = conv.algorithm(self.algorithm).splits(1);
        each_kernel!(conv, y, device, least_bytes, run)
    }

    fn depthwise<T: ConvInput<T>>(
        &self,
        device: &Device,
        channels: usize,
        is_gradient: bool,
        run: Run<'_>,
    ) -> tilewright::Result<Vec<Planned>> {
        let (image, filters) = ([1, 16, 16, channels], [channels, 3, 3, 1]);
        let shapes = if is_gradient {
            [image, image, filters]
        } else {
            [image, filters, image]
        };
        let [x, other, result] = shapes.map(|shape| DeviceTensor::<T>::zeros(device, &shape));
        let (x, other, mut result) = (x?, other?, result?);
        let least_bytes = x.byte_len() + other.byte_len() + result.byte_len();
        let conv = match is_gradient {
            true => Conv::filter_gradient(&x, &other, &[3, 3]),
            false => Conv::new(&x, &other),
        };
        let conv = conv.padding(&[1]).groups(channels);
        let conv = conv.algorithm(self.algorithm).splits(1);
        each_kernel!(conv, result, device, least_bytes, run)
    }
}

fn last_launch<T>(
    plan: &Plan<'_>,
    least_bytes: usize,
    run: Run<'_>,
) -> tilewright::Result<Planned> {
    let kernel = plan.kernels().last().unwrap_or_default();
    let stream = run.and_then(|(wanted, stream)| (wanted == kernel).then_some(stream));
    stream.map(|stream| plan.run(stream)).transpose()?;
    Ok(Planned {
        kernel: kernel.to_owned(),
        tile: plan.tile().unwrap_or_default(),
        element_bytes: size_of::<T>(),
        least_bytes,
        report: stream.and_then(|stream| stream.take_reports().pop()),
    })
}

/// Each folds an image's taps into its channels first, and gives the bytes of both forms together.
pub(super) const FOLDS: [fn(&Stream) -> Result<usize>; 2] = [fold::<bf16>, fold::<f32>];

fn fold<T: ConvInput<T>>(stream: &Stream) -> Result<usize> {
    let zeros = |shape: &[usize]| DeviceTensor::<T>::zeros(stream.device(), shape);
    let (x, w, mut y) = (
        zeros(&[1, 2049, 4])?,
        zeros(&[8, 16, 4])?,
        zeros(&[1, 128, 8])?,
    );
    let conv = Conv::new(&x, &w).stride(&[16]);
    let mut recipes = conv.recipes(&y)?.into_iter();
    let recipe = recipes.find(|recipe| recipe.to_string().contains("folded"));
    let recipe = recipe.context("no recipe folds the image")?;
    let mut workspace = DeviceTensor::zeros(stream.device(), &[recipe.workspace_bytes()])?;
    conv.plan_with(&recipe, &mut workspace, &mut y)?
        .run(stream)?;
    // The last pixel is in no window. Without it, folding would be a mere change of shape.
    Ok(2 * 2048 * 4 * size_of::<T>())
}

/// Each converts a matrix, transposing it or not, and gives the bytes of both together.
pub(super) const CONVERSIONS: [fn(&Stream, bool) -> Result<usize>; 10] = [
    conversion::<u8, u8>,
    conversion::<bf16, bf16>,
    conversion::<f32, f32>,
    conversion::<f64, f64>,
    conversion::<Complex64, Complex64>,
    conversion::<f32, f16>,
    conversion::<f32, bf16>,
    conversion::<f16, f32>,
    conversion::<bf16, f32>,
    conversion::<i32, f64>,
];

fn conversion<T: Scalar, U: Scalar>(stream: &Stream, transposes: bool) -> Result<usize> {
    let source = DeviceTensor::<T>::zeros(stream.device(), &[128, 128])?;
    let source = if transposes {
        source.transposed()
    } else {
        source
    };
    let target = tilewright::converted::<U>(stream, &source)?;
    Ok(source.byte_len() + target.byte_len())
}
