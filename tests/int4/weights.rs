//! Quantised weights before and after packing.

use rand::Rng as _;
use rand::rngs::SmallRng;
use tilewright::host::{Access, DynTensor, Scalar, kind};
use tilewright::{Device, DeviceTensor, HostTensor, Int4Format, Int4Gemm, Int4Input};

/// Row-major, as `pack` takes them.
pub(crate) struct Weights<T> {
    pub(crate) format: Int4Format,
    pub(crate) q: Vec<u8>,
    pub(crate) scales: Vec<T>,
    pub(crate) zeros: Vec<T>,
}

impl<T: Int4Input> Weights<T> {
    /// From a function of (row, column), and one that gives the scale and the zero point of (group, column).
    pub(crate) fn from_fn(
        format: Int4Format,
        mut q: impl FnMut(usize, usize) -> u8,
        mut of_group: impl FnMut(usize, usize) -> [f64; 2],
    ) -> Self {
        let n = format.n();
        let groups = (0..format.scales_shape()[0] * n).map(|index| of_group(index / n, index % n));
        let (scales, zeros) = groups
            .map(|[scale, zero]| (scale.cast::<T>(), zero.cast::<T>()))
            .unzip();
        let q = Vec::from_iter((0..format.k() * n).map(|index| q(index / n, index % n)));
        Self {
            format,
            q,
            scales,
            zeros,
        }
    }

    pub(crate) fn random(
        format: Int4Format,
        has_fractions: bool,
        generator: &mut SmallRng,
    ) -> Self {
        let mut weights = Self::from_fn(
            format,
            |_, _| 0,
            |_, _| {
                let zero: f64 = generator.random_range(-2.0..17.0);
                let scale = generator.random_range(0.01..0.25)
                    * if generator.random() { 1.0 } else { -1.0 };
                [scale, if has_fractions { zero } else { zero.round() }]
            },
        );
        weights.q.fill_with(|| generator.random_range(0..16));
        weights
    }

    /// The exact weight and its scale.
    pub(crate) fn at(&self, row: usize, column: usize) -> (f64, f64) {
        let n = self.format.n();
        let group = row / self.format.group() * n + column;
        let [scale, zero]: [f64; 2] = [self.scales[group].cast(), self.zeros[group].cast()];
        ((f64::from(self.q[row * n + column]) - zero) * scale, scale)
    }

    pub(crate) fn pack(&self) -> tilewright::Result<(HostTensor<i32>, HostTensor<T>)> {
        let (format, n) = (self.format, self.format.n());
        let of_groups = |values| HostTensor::from_slice(&[format.scales_shape()[0], n], values);
        let q = HostTensor::from_slice(&[format.k(), n], &self.q)?;
        format.pack(&q, &of_groups(&self.scales)?, &of_groups(&self.zeros)?)
    }

    pub(crate) fn on(&self, device: &Device) -> Packed<T> {
        let (words, scales) = self.pack().unwrap();
        Packed {
            format: self.format,
            words: words.to_device(device).unwrap(),
            scales: scales.to_device(device).unwrap(),
        }
    }
}

pub(crate) struct Packed<T> {
    pub(crate) format: Int4Format,
    pub(crate) words: DeviceTensor<i32>,
    pub(crate) scales: DeviceTensor<T>,
}

impl<T: Int4Input> Packed<T> {
    pub(crate) fn after<'a>(
        &'a self,
        a: &'a DynTensor<T, kind::Device, impl Access>,
    ) -> Int4Gemm<'a, T> {
        Int4Gemm::new(a, self.format, &self.words, &self.scales)
    }

    /// The product with a row-major A, on each architecture, which must agree.
    pub(crate) fn exact_product(&self, a: &[f64]) -> Vec<f64> {
        let (device, m) = (self.words.device().unwrap(), a.len() / self.format.k());
        let a = Vec::from_iter(a.iter().map(|value| value.cast::<T>()));
        let a = DeviceTensor::from_slice(device, &[m, self.format.k()], &a).unwrap();
        let mut results = Vec::from_iter(crate::archs(device).into_iter().map(|arch| {
            let mut d = DeviceTensor::full(device, &[m, self.format.n()], f64::NAN.cast()).unwrap();
            let stream = tilewright::Stream::new(device).unwrap();
            self.after(&a).arch(arch).run(&stream, &mut d).unwrap();
            Vec::from_iter(d.to_vec().unwrap().into_iter().map(T::cast::<f64>))
        }));
        results.dedup();
        assert_eq!(results.len(), 1, "the architectures disagree: {results:?}");
        results.remove(0)
    }
}
