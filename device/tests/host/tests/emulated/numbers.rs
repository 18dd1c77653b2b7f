//! Operands whose products are exact.

use std::ops::Range;

use tilewright_host::{DeviceTensor, HostTensor, Result, Scalar};

use crate::Emulated;

/// A matrix of whole numbers, so small that no product below is rounded.
pub(crate) struct Numbers(pub(crate) Vec<Vec<f64>>);

impl Numbers {
    pub(crate) fn new(rows: usize, columns: usize, seed: usize) -> Self {
        let number = |index: usize| ((index + seed).pow(2) % 1009 % 9) as f64 - 4.0;
        Self::from_fn(rows, columns, |row, column| number(row * columns + column))
    }

    pub(crate) fn from_fn(
        rows: usize,
        columns: usize,
        element: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let row = |row| (0..columns).map(|column| element(row, column)).collect();
        Self((0..rows).map(row).collect())
    }

    pub(crate) fn shape(&self) -> [usize; 2] {
        [self.0.len(), self.0[0].len()]
    }

    pub(crate) fn transposed(&self) -> Self {
        Self::from_fn(self.0[0].len(), self.0.len(), |i, j| self.0[j][i])
    }

    /// Its product with the transpose of `b`, over these columns of both.
    pub(crate) fn times_over(&self, b: &Self, columns: Range<usize>) -> Self {
        Self::from_fn(self.0.len(), b.0.len(), |i, j| {
            columns.clone().map(|k| self.0[i][k] * b.0[j][k]).sum()
        })
    }

    pub(crate) fn times(&self, b: &Self) -> Self {
        self.times_over(b, 0..self.0[0].len())
    }

    pub(crate) fn upload<T: Scalar>(&self, gpu: &Emulated) -> Result<DeviceTensor<T>> {
        let host = HostTensor::from_vec(&self.shape(), self.0.concat())?;
        host.convert::<T>()?.to_device(gpu.0.device())
    }

    pub(crate) fn tile(&self, [rows, columns]: [usize; 2], (down, across): (usize, usize)) -> Self {
        Self::from_fn(rows, columns, |i, j| {
            self.0[down * rows + i][across * columns + j]
        })
    }

    pub(crate) fn is(&self, found: &DeviceTensor<impl Scalar>) -> Result<bool> {
        Ok(found.to_host()?.convert::<f64>()?.to_vec()? == self.0.concat())
    }

    #[track_caller]
    pub(crate) fn assert_is(&self, found: &DeviceTensor<impl Scalar>) -> Result<()> {
        let found = found.to_host()?.convert::<f64>()?.to_vec()?;
        assert_eq!(found, self.0.concat());
        Ok(())
    }
}
