//! Products with 4-bit weights, beside cuBLASLt's on the same weights in bf16.

use anyhow::Result;
use rayon::prelude::*;
use tilewright::host::Scalar;
use tilewright::{Device, DeviceTensor, HostTensor, Int4Format, Int4Gemm, bf16};

use super::{Choice, Operation, Ours, value};
use crate::bench::data::{Dense, element};
use crate::bench::problem::Int4Product;
use crate::bench::worker::cublas::Extras;
use crate::bench::worker::gpu::Gpu;
use crate::bench::worker::rival::Rival;

/// The parts of a weight, each by its place in a row-major tensor. A scale has four significant bits,
/// so bf16 holds every weight exactly and both sides have the same product.
fn quantized(offset: usize) -> u8 {
    nibble(1, offset)
}

fn scale(offset: usize) -> f32 {
    f32::from(8 + nibble(2, offset) / 2) / 128.0
}

fn zero(offset: usize) -> f32 {
    f32::from(nibble(3, offset))
}

fn nibble(input: usize, offset: usize) -> u8 {
    ((8.0 * element::<f32>(input, offset)).floor() + 8.0) as u8
}

fn matrix<T: Scalar>(
    shape: [usize; 2],
    element: impl Fn(usize) -> T + Send + Sync,
) -> Result<HostTensor<T>> {
    let elements = (0..shape[0] * shape[1]).into_par_iter().map(element);
    Ok(HostTensor::from_vec(&shape, elements.collect())?)
}

impl Int4Product {
    fn format(&self) -> Result<Int4Format> {
        Ok(Int4Format::new(self.k, self.n, self.group_size)?)
    }

    fn weight(&self, row: usize, column: usize) -> f32 {
        let of_group = row / self.group_size * self.n + column;
        (f32::from(quantized(row * self.n + column)) - zero(of_group)) * scale(of_group)
    }
}

impl Operation<bf16, bf16> for Int4Product {
    const PEER: &str = "cuBLASLt";
    /// The packed words and scales.
    type Extra = (DeviceTensor<i32>, DeviceTensor<bf16>);

    /// Only the peer reads the second.
    fn tensors(&self) -> Vec<Dense> {
        self.plain().matrices().into()
    }

    fn element(&self, input: usize, offset: usize) -> bf16 {
        match input {
            0 => element(input, offset),
            _ => self.weight(offset % self.k, offset / self.k).cast(),
        }
    }

    fn extras(&self, device: &Device, sets: usize) -> Result<Vec<Self::Extra>> {
        let of_groups = |part: fn(usize) -> f32| {
            matrix([self.k.div_ceil(self.group_size), self.n], |offset| {
                part(offset).cast::<bf16>()
            })
        };
        let q = matrix([self.k, self.n], quantized)?;
        let (words, scales) = self
            .format()?
            .pack(&q, &of_groups(scale)?, &of_groups(zero)?)?;
        Result::from_iter(
            (0..sets).map(|_| Ok((words.to_device(device)?, scales.to_device(device)?))),
        )
    }

    fn depth(&self) -> usize {
        self.k
    }

    fn expected(&self, tensors: &[Dense], offset: usize) -> f64 {
        let [row, column] = tensors[2].index(offset);
        let term = |k| value::<bf16>(tensors, 0, &[row, k]) * f64::from(self.weight(k, column));
        (0..self.k).map(term).sum()
    }

    fn prepare<'a>(
        &self,
        inputs: &[&'a DeviceTensor<bf16>],
        (words, scales): &'a Self::Extra,
        result: &'a mut DeviceTensor<bf16>,
        choice: Choice<'_>,
    ) -> Result<Option<Ours<'a>>> {
        let product = Int4Gemm::new(inputs[0], self.format()?, words, scales);
        Ours::of_direct(choice, || product.plan(result))
    }

    fn rivals<'a>(
        &self,
        gpu: &'a Gpu,
        _: &[u64],
        _: &Self::Extra,
        _: usize,
    ) -> Result<Vec<Rival<'a>>> {
        gpu.cublas()?.rivals(gpu, &self.plain(), Extras::default())
    }
}

/// No test can run the peer, so this is all that shows that it gets the same weights.
#[test]
fn the_peers_weights_are_exactly_ours() {
    let product = Int4Product {
        m: 1,
        n: 24,
        k: 160,
        group_size: 32,
    };
    let layout = &product.tensors()[1];
    for offset in 0..layout.len() {
        let [row, column] = layout.index(offset);
        assert_eq!(
            product.element(1, offset).to_f32(),
            product.weight(row, column)
        );
    }
}
