//! Grouped products, beside one dense product of cuBLASLt's.

use anyhow::Result;
use tilewright::host::Scalar;
use tilewright::{Device, DeviceTensor, GroupedGemm, bf16, e4m3};

use super::fp8::{scale, scales};
use super::{Choice, Operation, Ours, value};
use crate::bench::data::Dense;
use crate::bench::problem::{GroupedProduct, Scaling};
use crate::bench::worker::cublas::Extras;
use crate::bench::worker::gpu::Gpu;
use crate::bench::worker::rival::Rival;

pub(in crate::bench::worker) struct Groups {
    ends: DeviceTensor<i32>,
    /// One for A and one for B, if the operands take them.
    scales: [DeviceTensor<f32>; 2],
}

/// A type of operands.
pub(in crate::bench::worker) trait Operand: Scalar {
    const IS_SCALED: bool;

    fn product<'a>(operands: &[&'a DeviceTensor<Self>], groups: &'a Groups) -> GroupedGemm<'a>;
}

impl Operand for bf16 {
    const IS_SCALED: bool = false;

    fn product<'a>(operands: &[&'a DeviceTensor<Self>], groups: &'a Groups) -> GroupedGemm<'a> {
        GroupedGemm::new(operands[0], operands[1], &groups.ends)
    }
}

impl Operand for e4m3 {
    const IS_SCALED: bool = true;

    fn product<'a>(operands: &[&'a DeviceTensor<Self>], groups: &'a Groups) -> GroupedGemm<'a> {
        let [of_a, of_b] = &groups.scales;
        GroupedGemm::scaled(operands[0], operands[1], &groups.ends, of_a, of_b)
    }
}

impl<T: Operand> Operation<T, bf16> for GroupedProduct {
    const PEER: &str = "cuBLASLt";
    type Extra = Groups;

    /// It multiplies every row by the first group's matrix.
    fn peer_agrees(&self) -> bool {
        false
    }

    fn tensors(&self) -> Vec<Dense> {
        let [a, _, d] = self.plain().matrices();
        let b = Dense::row_major(&[self.groups, self.n, self.k]).permuted(&[0, 2, 1]);
        vec![a, b, d]
    }

    fn extras(&self, device: &Device, sets: usize) -> Result<Vec<Groups>> {
        let ends = Dense::row_major(&[self.groups])
            .filled(device, sets, &|group| self.end(group) as i32)?;
        let scales = scales(&[(); 2].map(|()| Dense::row_major(&[])), device, sets)?;
        Ok(Vec::from_iter(
            (ends.into_iter().zip(scales)).map(|(ends, scales)| Groups { ends, scales }),
        ))
    }

    fn depth(&self) -> usize {
        self.k
    }

    fn expected(&self, tensors: &[Dense], offset: usize) -> f64 {
        let [row, column] = tensors[2].index(offset);
        let group = (0..self.groups)
            .filter(|&group| self.end(group) <= row)
            .count();
        let term =
            |k| value::<T>(tensors, 0, &[row, k]) * value::<T>(tensors, 1, &[group, k, column]);
        let factor = match T::IS_SCALED {
            true => f64::from(scale(0, 0)) * f64::from(scale(1, 0)),
            false => 1.0,
        };
        factor * (0..self.k).map(term).sum::<f64>()
    }

    fn prepare<'a>(
        &self,
        inputs: &[&'a DeviceTensor<T>],
        groups: &'a Groups,
        result: &'a mut DeviceTensor<bf16>,
        choice: Choice<'_>,
    ) -> Result<Option<Ours<'a>>> {
        Ours::of_direct(choice, || T::product(inputs, groups).plan(result))
    }

    fn rivals<'a>(
        &self,
        gpu: &'a Gpu,
        _: &[u64],
        groups: &Groups,
        _: usize,
    ) -> Result<Vec<Rival<'a>>> {
        let addresses = groups.scales.each_ref().map(DeviceTensor::device_pointer);
        let scales = T::IS_SCALED.then_some((Scaling::Tensor, addresses));
        gpu.cublas()?
            .rivals(gpu, &self.plain(), Extras { bias: None, scales })
    }
}
