//! The same computation in float64, on the host.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use std::ops::Add;

use tilewright::host::Scalar;
use tilewright::{Activation, Complex64, HostTensor};

/// A row-major tensor's elements. They keep their own type, as the widest takes up to 16 times the memory.
pub(crate) struct Values<'a, T> {
    shape: &'a [usize],
    elements: &'a [T],
}

/// A sum of products.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sum {
    pub(crate) value: Complex64,
    /// The sum of the squares of its terms' magnitudes.
    pub(crate) squares: f64,
}

impl Add for Sum {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            squares: self.squares + other.squares,
        }
    }
}

impl<'a, T: Scalar> Values<'a, T> {
    pub(crate) fn of(tensor: &'a HostTensor<T>) -> Self {
        Self {
            shape: tensor.shape(),
            elements: tensor.as_slice().expect("it is row-major"),
        }
    }

    /// The element at an index of a shape that it broadcasts to.
    pub(crate) fn at(&self, index: &[usize]) -> Complex64 {
        self.elements[self.offset(index)].cast()
    }

    /// The sum of the products of `length` elements from an index on, in each of two tensors.
    pub(crate) fn dot(starts: [(&Self, &[usize]); 2], length: usize) -> Sum {
        let mut sum = Sum::default();
        if length == 0 {
            return sum;
        }
        let [a, b] =
            starts.map(|(values, index)| &values.elements[values.offset(index)..][..length]);
        for step in 0..length {
            // As a complex product, that of a real infinity would have a NaN in it.
            if T::Real::DTYPE == T::DTYPE {
                let term = a[step].cast::<f64>() * b[step].cast::<f64>();
                sum.value.re += term;
                sum.squares += term * term;
            } else {
                let term = a[step].cast::<Complex64>() * b[step].cast::<Complex64>();
                sum.value += term;
                sum.squares += term.norm_sqr();
            }
        }
        sum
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

pub(crate) fn activate(activation: Activation, x: f64) -> f64 {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let gate = match activation {
        Activation::Relu if x < 0.0 => 0.0,
        Activation::Gelu => 0.5 * libm::erfc(-x * FRAC_1_SQRT_2),
        // (1 + tanh z)/2 is σ(2z), in which nothing cancels.
        Activation::GeluTanh => sigmoid(2.0 * FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))),
        Activation::Silu => sigmoid(x),
        _ => 1.0,
    };
    if gate == 0.0 { 0.0 } else { x * gate }
}
