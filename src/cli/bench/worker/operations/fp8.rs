//! Products in fp8, beside cuBLASLt's.

use anyhow::Result;
use tilewright::{Device, DeviceTensor, ScaledGemm, bf16, e4m3};

use super::{Choice, Operation, Ours, value};
use crate::bench::data::{Dense, element};
use crate::bench::problem::{ScaledProduct, Scaling};
use crate::bench::worker::cublas::Extras;
use crate::bench::worker::gpu::Gpu;
use crate::bench::worker::rival::Rival;

const BLOCK: usize = 128;

/// The scale at an offset in those of A (0) or B (1), from 0.5 to 1.5.
pub(super) fn scale(operand: usize, offset: usize) -> f32 {
    // The operands themselves are the inputs 0 and 1.
    1.0 + element::<f32>(2 + operand, offset) / 2.0
}

/// A copy for each set of the scales of A and of B.
pub(super) fn scales(
    layouts: &[Dense; 2],
    device: &Device,
    sets: usize,
) -> Result<Vec<[DeviceTensor<f32>; 2]>> {
    let [a, b] = [0, 1]
        .map(|operand| layouts[operand].filled(device, sets, &|offset| scale(operand, offset)));
    Ok(a?.into_iter().zip(b?).map(Into::into).collect())
}

impl ScaledProduct {
    /// Those of A are contiguous along M, so that a warp reads one step's together.
    fn scale_layouts(&self) -> [Dense; 2] {
        let (Self { m, n, k, .. }, blocks) = (*self, |extent: usize| extent.div_ceil(BLOCK));
        match self.scaling {
            Scaling::Tensor => [(); 2].map(|()| Dense::row_major(&[])),
            Scaling::Rows => [[m, 1], [1, n]].map(|shape| Dense::row_major(&shape)),
            Scaling::Blocks => {
                [[m, blocks(k)], [blocks(k), blocks(n)]].map(|shape| Dense::matrix(shape, false))
            }
        }
    }
}

impl Operation<e4m3, bf16> for ScaledProduct {
    const PEER: &str = "cuBLASLt";
    type Extra = [DeviceTensor<f32>; 2];

    fn peer_agrees(&self) -> bool {
        self.scaling != Scaling::Blocks
    }

    fn tensors(&self) -> Vec<Dense> {
        self.plain().matrices().into()
    }

    fn extras(&self, device: &Device, sets: usize) -> Result<Vec<Self::Extra>> {
        scales(&self.scale_layouts(), device, sets)
    }

    fn depth(&self) -> usize {
        self.k
    }

    fn expected(&self, tensors: &[Dense], offset: usize) -> f64 {
        let ([row, column], [of_a, of_b]) = (tensors[2].index(offset), self.scale_layouts());
        let term = |k| {
            let [a, b] = match self.scaling {
                Scaling::Tensor => [0, 0],
                Scaling::Rows => [row, column],
                Scaling::Blocks => [
                    of_a.offset(&[row, k / BLOCK]),
                    of_b.offset(&[k / BLOCK, column / BLOCK]),
                ],
            };
            let product =
                value::<e4m3>(tensors, 0, &[row, k]) * value::<e4m3>(tensors, 1, &[k, column]);
            product * f64::from(scale(0, a)) * f64::from(scale(1, b))
        };
        (0..self.k).map(term).sum()
    }

    fn prepare<'a>(
        &self,
        inputs: &[&'a DeviceTensor<e4m3>],
        [of_a, of_b]: &'a Self::Extra,
        result: &'a mut DeviceTensor<bf16>,
        choice: Choice<'_>,
    ) -> Result<Option<Ours<'a>>> {
        Ours::of_direct(choice, || {
            ScaledGemm::new(inputs[0], inputs[1], of_a, of_b).plan(result)
        })
    }

    /// Blocks are measured against its plain fp8, which takes only the first scale of each operand.
    fn rivals<'a>(
        &self,
        gpu: &'a Gpu,
        _: &[u64],
        scales: &Self::Extra,
        _: usize,
    ) -> Result<Vec<Rival<'a>>> {
        let scaling = match self.scaling {
            Scaling::Blocks => Scaling::Tensor,
            other => other,
        };
        let scales = Some((scaling, scales.each_ref().map(DeviceTensor::device_pointer)));
        gpu.cublas()?
            .rivals(gpu, &self.plain(), Extras { bias: None, scales })
    }
}
