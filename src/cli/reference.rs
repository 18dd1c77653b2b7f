//! The same computation in float64, on the host.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use std::fmt;

use anyhow::Result;
use tilewright::host::kind::Host;
use tilewright::host::{Access, DynTensor, Scalar};
use tilewright::{Activation, Complex64};

/// Past this many multiply-adds, only a sample of the result is checked.
const MOST_PRODUCTS: usize = 1 << 27;

/// A tensor's elements, in the widest type.
pub(crate) struct Values {
    shape: Vec<usize>,
    elements: Vec<Complex64>,
}

impl Values {
    pub(crate) fn of<T: Scalar>(tensor: &DynTensor<T, Host, impl Access>) -> Result<Self> {
        Ok(Self {
            shape: tensor.shape().to_vec(),
            elements: tensor.convert()?.to_vec()?,
        })
    }

    /// The element at an index of a shape that it broadcasts to.
    pub(crate) fn at(&self, index: &[usize]) -> Complex64 {
        self.elements[self.offset(index)]
    }

    /// The sum of the products of `length` elements from an index on, in each of two tensors.
    pub(crate) fn dot(starts: [(&Self, &[usize]); 2], length: usize) -> Complex64 {
        if length == 0 {
            return Complex64::ZERO;
        }
        let [a, b] =
            starts.map(|(values, index)| &values.elements[values.offset(index)..][..length]);
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    fn offset(&self, index: &[usize]) -> usize {
        let own = self
            .shape
            .iter()
            .zip(&index[index.len() - self.shape.len()..]);
        own.fold(0, |offset, (&extent, &position)| {
            offset * extent + position.min(extent - 1)
        })
    }
}

pub(crate) fn activate(activation: Activation, value: Complex64) -> Complex64 {
    match activation {
        Activation::Relu if value.re < 0.0 => Complex64::ZERO,
        Activation::Gelu => 0.5 * value * libm::erfc(-value.re * FRAC_1_SQRT_2),
        Activation::GeluTanh => {
            let inner = FRAC_2_PI.sqrt() * (value.re + 0.044_715 * value.re.powi(3));
            0.5 * value * (1.0 + inner.tanh())
        }
        Activation::Silu => value / (1.0 + (-value.re).exp()),
        _ => value,
    }
}

/// How far a result is from float64.
pub(crate) struct Accuracy {
    /// In the Frobenius norm, over the reference's.
    pub(crate) relative_error: f64,
    checked: usize,
    elements: usize,
}

pub(crate) fn compare(
    result: &Values,
    depth: usize,
    expected: impl Fn(&[usize]) -> Complex64,
) -> Accuracy {
    let elements = result.elements.len();
    let checked = elements.min((MOST_PRODUCTS / depth.max(1)).max(64));
    let (mut error, mut norm) = (0.0, 0.0);
    let mut index = vec![0; result.shape.len()];
    for sample in 0..checked {
        // A prime step, larger than any extent, strays over all the rows and columns and never repeats.
        let offset = (sample as u128 * 2_305_843_009_213_693_951 % elements as u128) as usize;
        let mut rest = offset;
        for (position, extent) in index.iter_mut().zip(&result.shape).rev() {
            (*position, rest) = (rest % extent, rest / extent);
        }
        let expected = expected(&index);
        error += (result.elements[offset] - expected).norm_sqr();
        norm += expected.norm_sqr();
    }
    Accuracy {
        relative_error: if error == 0.0 {
            0.0
        } else {
            (error / norm).sqrt()
        },
        checked,
        elements,
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.2e} against float64, in relative Frobenius norm",
            self.relative_error
        )?;
        if self.checked < self.elements {
            write!(
                f,
                " over {} of its {} elements",
                self.checked, self.elements
            )?;
        }
        Ok(())
    }
}
