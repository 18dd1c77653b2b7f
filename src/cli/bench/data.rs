//! Random tensors, any element of which the host can recompute.

use anyhow::Result;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use tilewright::host::Scalar;
use tilewright::{Device, DeviceTensor};

/// A tensor with no gaps.
#[derive(Clone, Debug)]
pub(super) struct Dense {
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl Dense {
    pub(super) fn row_major(shape: &[usize]) -> Self {
        let strides = (1..=shape.len()).map(|axis| shape[axis..].iter().product());
        Self {
            shape: shape.to_vec(),
            strides: strides.collect(),
        }
    }

    pub(super) fn matrix([rows, columns]: [usize; 2], is_row_major: bool) -> Self {
        Self {
            shape: vec![rows, columns],
            strides: if is_row_major {
                vec![columns, 1]
            } else {
                vec![1, rows]
            },
        }
    }

    /// The same elements, with these of its axes in this order.
    pub(super) fn permuted(&self, axes: &[usize]) -> Self {
        let (shape, strides) = axes
            .iter()
            .map(|&axis| (self.shape[axis], self.strides[axis]))
            .unzip();
        Self { shape, strides }
    }

    /// Its shape and its strides.
    pub(super) fn layout(&self) -> (&[usize], &[usize]) {
        (&self.shape, &self.strides)
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn offset(&self, index: &[usize]) -> usize {
        index
            .iter()
            .zip(&self.strides)
            .map(|(position, stride)| position * stride)
            .sum()
    }

    pub(super) fn index<const RANK: usize>(&self, offset: usize) -> [usize; RANK] {
        std::array::from_fn(|axis| offset / self.strides[axis] % self.shape[axis])
    }

    pub(super) fn zeros<T: Scalar>(&self, device: &Device) -> Result<DeviceTensor<T>> {
        Ok(DeviceTensor::zeros_strided(
            device,
            &self.shape,
            &self.strides,
        )?)
    }

    /// Equal tensors at different addresses, which hold the elements of the input of this number.
    pub(super) fn random<T: Scalar>(
        &self,
        device: &Device,
        input: usize,
        copies: usize,
    ) -> Result<Vec<DeviceTensor<T>>> {
        self.filled(device, copies, &|offset| element(input, offset))
    }

    /// Equal tensors at different addresses, given the element at each offset.
    pub(super) fn filled<T: Scalar>(
        &self,
        device: &Device,
        copies: usize,
        element: &(dyn Fn(usize) -> T + Sync),
    ) -> Result<Vec<DeviceTensor<T>>> {
        // The device refuses what is too large before the host has drawn it.
        let mut first = DeviceTensor::zeros(device, &[self.len()])?;
        let elements = (0..self.len()).into_par_iter().map(element);
        first.copy_from_slice(&elements.collect::<Vec<_>>())?;
        let mut tensors = Result::<Vec<_>, _>::from_iter((1..copies).map(|_| first.deep_copy()))?;
        tensors.push(first);
        for tensor in &mut tensors {
            tensor.set_layout(&self.shape, &self.strides)?;
        }
        Ok(tensors)
    }

    /// Takes a tensor of this layout as its elements in the order of memory, for a while.
    pub(super) fn flattened<T: Scalar, R>(
        &self,
        tensor: &mut DeviceTensor<T>,
        visit: impl FnOnce(&DeviceTensor<T>) -> Result<R>,
    ) -> Result<R> {
        tensor.set_layout(&[self.len()], &[1])?;
        let visited = visit(tensor);
        tensor.set_layout(&self.shape, &self.strides)?;
        visited
    }
}

/// The element at an offset in memory of the input of this number, uniform from -1 to 1.
pub(super) fn element<T: Scalar>(input: usize, offset: usize) -> T {
    let mut generator = SmallRng::seed_from_u64((input as u64) << 48 | offset as u64);
    generator.random_range(-1.0..1.0_f32).cast()
}
