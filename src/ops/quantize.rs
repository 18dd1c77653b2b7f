//! Quantising to 8-bit floats.

use std::marker::PhantomData;

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DType, DynTensor, Prepared, Stream, Writable};
use tilewright_kernels::gemm::SCALE_BLOCK;
use tilewright_kernels::quantize::{self as stock, RUN, quantize_regions, quantize_row_blocks};
use tilewright_layout::launch::{GlobalAddress, Kernel};
use tilewright_layout::{e4m3, e5m2};

use super::bind::{Bind, read, write};
use super::direct::{Direct, direct_methods};
use super::job::Target;
use super::scaled::product::check_hopper;
use super::view::{Matrices, View};
use super::{Float8, Plan, Scaling, WideFloat};
use crate::{Error, KERNELS, Result};

/// A matrix with one scale is measured in parts of at least this many elements,
const LEAST_PART: usize = 1 << 14;
/// and in at most this many parts, since each block then reads all their scales.
const MOST_PARTS: usize = 1 << 10;
/// The threads of more blocks than this each take several runs.
const MOST_BLOCKS: usize = 1 << 20;

/// Quantises a matrix, or a batch of them, to 8-bit floats and their scales. Needs Hopper.
///
/// A scale is the largest magnitude among its elements, divided by the type's `MAX`. Each element is
/// divided by its scale, and rounded to nearest even. Zeros get a scale of zero and stay zeros. A NaN
/// does not count towards its scale, and stays NaN; an infinity makes its scale infinite.
///
/// ```
/// use tilewright::{Device, DeviceTensor, Quantize, Scaling, Stream, e4m3};
///
/// let device = Device::emulator();
/// let x = DeviceTensor::from_slice(&device, &[2, 2], &[7.0_f32, -3.5, 0.0, 0.0])?;
/// let mut scales = DeviceTensor::zeros(&device, &Scaling::Rows.scales_shape(x.shape())?)?;
/// let mut q = DeviceTensor::<e4m3>::zeros(&device, x.shape())?;
/// Quantize::new(&x, Scaling::Rows, &mut scales).run(&Stream::new(&device)?, &mut q)?;
/// assert_eq!(scales.to_vec()?, [7.0 / 448.0, 0.0]);
/// assert_eq!(q.to_vec()?, [448.0, -224.0, 0.0, 0.0].map(e4m3::from_f32));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing happens until it is planned or run"]
pub struct Quantize<'a, Q = e4m3> {
    x: View,
    scaling: Scaling,
    scales: View,
    tensors: PhantomData<&'a mut Q>,
}

impl<'a, Q: Float8> Quantize<'a, Q> {
    /// Quantises `x`. It writes `scales`, whose shape is [`Scaling::scales_shape`], beside its result.
    pub fn new(
        x: &'a DynTensor<impl WideFloat, impl DeviceAccessible, impl Access>,
        scaling: Scaling,
        scales: &'a mut DynTensor<f32, impl DeviceAccessible, impl Writable>,
    ) -> Self {
        Self {
            x: View::new("X", x),
            scaling,
            scales: View::new("scales", scales),
            tensors: PhantomData,
        }
    }

    direct_methods!(Q);
}

/// The tensors, turned so that threads run along their second mode, and how that is cut up.
pub(super) struct Regions {
    x: Matrices,
    q: Matrices,
    scales: Matrices,
    /// The rows and the columns that a block takes.
    region: [usize; 2],
    /// The regions down and across a matrix. With one scale for it, they may be more than the scales.
    counts: [usize; 2],
}

impl Regions {
    fn total(&self) -> usize {
        (self.counts[0] * self.counts[1]).saturating_mul(self.x.extents[2])
    }

    fn has_parts(&self) -> bool {
        self.counts != self.scales.extents[..2]
    }
}

impl<Q> Direct for Quantize<'_, Q> {
    const RESULT: &'static str = "Q";
    type Choice = Regions;

    fn tensors(&self) -> impl Iterator<Item = &View> {
        [&self.x, &self.scales].into_iter()
    }

    fn choose(&self, q: &View) -> Result<(Regions, usize)> {
        let x = matrices(&self.x)?;
        if q.shape != self.x.shape {
            return Err(q.wrong_shape(&self.x.shape));
        }
        let (_, scales) = Scaling::find(&[self.scaling], &self.scales, &self.x, false)?;
        (self.tensors()).try_for_each(|tensor| tensor.check_apart_from(q))?;
        self.x.check_apart_from(&self.scales)?;
        check_hopper("quantisation", q)?;

        let (mut tensors, mut sides) = ([x, matrices(q)?, scales], self.scaling.region());
        let is_turned = match sides {
            [Some(1), _] => false,
            [_, Some(1)] => true,
            _ => x.strides[0] == 1,
        };
        if is_turned {
            tensors = tensors.map(Matrices::transposed);
            sides.reverse();
        }
        let [x, q, scales] = tensors;
        let [rows, columns, _] = x.extents;
        let mut region = [sides[0].unwrap_or(rows), sides[1].unwrap_or(columns)];
        let mut counts = [scales.extents[0], scales.extents[1]];
        if self.scaling == Scaling::Tensor {
            let parts = (rows * columns / LEAST_PART).clamp(1, MOST_PARTS);
            let down = parts.min(rows).max(1);
            counts = [down, parts / down];
            region = [rows.div_ceil(down), columns.div_ceil(counts[1])];
        }
        region[1] = region[1].next_multiple_of(RUN);
        let regions = Regions {
            x,
            q,
            scales,
            region,
            counts,
        };
        match regions.total() {
            extent if extent > i32::MAX as usize => Err(Error::TooLarge {
                what: "the number of scales",
                extent,
            }),
            parts if regions.has_parts() => Ok((regions, parts * size_of::<f32>())),
            _ => Ok((regions, 0)),
        }
    }

    fn launches<'a>(&self, own: &Regions, q: &View, workspace: u64) -> Result<Vec<Prepared<'a>>> {
        let largest = match q.dtype {
            DType::E4m3 => e4m3::MAX.to_f32(),
            _ => e5m2::MAX.to_f32(),
        };
        let (device, none) = (&q.device, own.scales.absent());
        let tensors = |q: Matrices, scales: &Matrices| -> Result<_> {
            let target = stock::Target::bind(&Target::plain(q, DType::F32))?;
            Ok((
                stock::Source::bind(&own.x)?,
                target,
                (write(scales)?, largest),
            ))
        };
        let in_regions = |q: Matrices, scales: &Matrices, known: &Matrices| {
            let (source, target, scales) = tensors(q, scales)?;
            let cut = (own.region.into(), own.counts.into());
            let arguments = (source, target, scales, cut, read(known)?);
            // SAFETY: each element and each scale has one writer, and neither overlaps what is read.
            Ok(unsafe { device.prepare::<quantize_regions>(KERNELS, own.total(), arguments) }?)
        };

        if own.total() == 0 {
            Ok(Vec::new())
        } else if self.scaling == Scaling::RowBlocks {
            let threads = own.total() * (SCALE_BLOCK / RUN);
            let blocks = threads.div_ceil(quantize_row_blocks::THREADS as usize);
            let (blocks, arguments) = (blocks.min(MOST_BLOCKS), tensors(own.q, &own.scales)?);
            // SAFETY: as above.
            Ok(vec![unsafe {
                device.prepare::<quantize_row_blocks>(KERNELS, blocks, arguments)
            }?])
        } else if own.has_parts() {
            let ([down, across], count) = (own.counts, own.x.extents[2]);
            let parts = Matrices {
                address: GlobalAddress {
                    address: workspace,
                    ..none.address
                },
                extents: [down, across, count],
                strides: [across, 1, down * across],
                ..none
            };
            let in_a_row = Matrices {
                extents: [1, down * across, count],
                ..parts
            };
            let launches = [
                in_regions(own.q.absent(), &parts, &none),
                in_regions(own.q, &own.scales, &in_a_row),
            ];
            launches.into_iter().collect()
        } else {
            in_regions(own.q, &own.scales, &none).map(|launch| vec![launch])
        }
    }
}

fn matrices(view: &View) -> Result<Matrices> {
    match view.shape.len() {
        2 | 3 => Ok(super::gemm::matrices(view)),
        _ => Err(view.wrong_rank("a matrix, or a batch of them")),
    }
}
