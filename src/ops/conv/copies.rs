//! The launches that bring a convolution's tensors into a form that a product takes, and back.

use tilewright_device::{GatheredPatches, GlobalTensorMut};
use tilewright_host::{Device, Prepared};
use tilewright_kernels::gemm::UNFOLD_TILE;
use tilewright_layout::launch::Kernel;
use tilewright_layout::{Element, StridedBatch};

use super::array::Array;
use crate::convert::{Piece, Side};
use crate::ops::bind::{patches, write};
use crate::ops::cost;
use crate::ops::job::Source;
use crate::ops::view::Matrices;
use crate::{KERNELS, Result};

/// A pass over memory.
#[derive(Debug)]
pub(in crate::ops) enum Transfer {
    /// Between two arrays of one shape.
    Copy { from: Array, to: Array },
    /// Writes an im2col view out.
    Unfold { from: Source, to: Matrices },
}

impl Transfer {
    /// Takes in a copy that goes on from it at even steps, as one more group.
    pub(super) fn absorbs(&mut self, next: &Self) -> bool {
        let (
            Self::Copy { from, to },
            Self::Copy {
                from: next_from,
                to: next_to,
            },
        ) = (self, next)
        else {
            return false;
        };
        // Only neighbouring channels of the target, so that the two are of one tensor.
        match (from.extended(next_from), to.extended(next_to)) {
            (Some(all_from), Some(all_to))
                if all_to.strides[5] == to.shape[4] * to.strides[4].max(1) =>
            {
                (*from, *to) = (all_from, all_to);
                true
            }
            _ => false,
        }
    }

    /// Its time in microseconds.
    pub(in crate::ops) fn estimate(&self) -> f64 {
        match self {
            Self::Copy { to, .. } => cost::pass(0.0, 2.0 * to.bytes() as f64),
            Self::Unfold { from, to } => cost::pass(from.footprint(), to.bytes()),
        }
    }

    /// Adds its launches. Its tensors must be borrowed for as long as they are.
    pub(in crate::ops) fn prepare(
        &self,
        device: &Device,
        launches: &mut Vec<Prepared<'_>>,
    ) -> Result<()> {
        match self {
            Self::Copy { from, to } if !to.is_empty() => {
                let sides = [from, to].map(|side| Side {
                    start: side.address,
                    dtype: side.dtype,
                });
                Piece::new(sides, &to.shape, [&from.strides, &to.strides])
                    .prepare(device, launches)?;
            }
            Self::Copy { .. } => {}
            #[cfg(feature = "conv")]
            Self::Unfold { from, to } => {
                use tilewright_kernels::stock::conv::{unfold_2_bytes, unfold_4_bytes};
                launches.push(match to.dtype.bytes() {
                    2 => unfold::<unfold_2_bytes, _>(device, from, to)?,
                    _ => unfold::<unfold_4_bytes, _>(device, from, to)?,
                });
            }
            #[cfg(not(feature = "conv"))]
            Self::Unfold { .. } => unreachable!("this build has no convolutions"),
        }
        Ok(())
    }
}

fn unfold<'a, K, T: Element>(device: &Device, from: &Source, to: &Matrices) -> Result<Prepared<'a>>
where
    K: Kernel<Arguments = (GatheredPatches<T, 1>, GlobalTensorMut<T, StridedBatch>)>,
{
    let ([rows, columns, groups], [height, width]) = (to.extents, UNFOLD_TILE);
    let blocks = (rows.div_ceil(height) * columns.div_ceil(width) * groups).min(i32::MAX as usize);
    // SAFETY: each element of the target has one thread, and the target is in the workspace.
    Ok(unsafe { device.prepare::<K>(KERNELS, blocks, (patches(from)?, write(to)?)) }?)
}
