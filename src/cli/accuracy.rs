//! How far a result is from float64, and whether rounding explains that.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use tilewright::host::{DType, Scalar};
use tilewright::{Activation, Complex64};

use crate::reference::{Sum, activate};
use crate::terminal::watch;
use crate::types::{shown, unit_roundoff};

/// Past this many multiply-adds, only a sample of the result is checked.
const MOST_PRODUCTS: usize = 1 << 27;
const LEAST_SAMPLES: usize = 64;
/// The samples are dealt to threads in at most this many parts.
const PARTS: usize = 256;

/// An element of a result, and what it was made of.
pub(crate) struct Element {
    pub(crate) found: Complex64,
    pub(crate) products: Sum,
    pub(crate) c: Complex64,
    pub(crate) bias: Complex64,
}

/// activation(alpha·products + beta·C + bias), and the types that a kernel computes it in.
pub(crate) struct Formula {
    alpha: f64,
    beta: f64,
    activation: Activation,
    /// The products in each element.
    depth: usize,
    sum: DType,
    round_to_result: fn(f64) -> f64,
}

#[derive(Default)]
pub(crate) struct Accuracy {
    /// The Frobenius norms of the error and of the reference.
    error: f64,
    norm: f64,
    checked: usize,
    elements: usize,
    /// An element that rounding does not explain, if the operands are random and centred on zero.
    pub(crate) fault: Option<String>,
}

impl Formula {
    pub(crate) fn new<Sum: Scalar, Out: Scalar>(
        [alpha, beta]: [Sum; 2],
        activation: Activation,
        depth: usize,
    ) -> Self {
        Self {
            alpha: alpha.cast(),
            beta: beta.cast(),
            activation,
            depth,
            sum: Sum::Real::DTYPE,
            round_to_result: |value| value.cast::<Out::Real>().cast(),
        }
    }

    pub(crate) fn compare(
        &self,
        shape: &[usize],
        element: &(dyn Fn(&[usize]) -> Element + Sync),
    ) -> Accuracy {
        let elements: usize = shape.iter().product();
        let checked = elements.min((MOST_PRODUCTS / self.depth.max(1)).max(LEAST_SAMPLES));
        let (parts, done) = (PARTS.min(checked), AtomicU64::new(0));
        let compare_part = |part: usize| {
            let (mut accuracy, mut index) = (Accuracy::default(), vec![0; shape.len()]);
            for sample in checked * part / parts..checked * (part + 1) / parts {
                // A prime step, larger than any extent, strays over all the rows and columns and never repeats.
                let mut rest = match checked < elements {
                    true => {
                        (sample as u128 * 2_305_843_009_213_693_951 % elements as u128) as usize
                    }
                    false => sample,
                };
                for (position, extent) in index.iter_mut().zip(shape).rev() {
                    (*position, rest) = (rest % extent, rest / extent);
                }
                self.add(&element(&index), &index, &mut accuracy);
            }
            done.fetch_add(accuracy.checked as u64, Ordering::Relaxed);
            accuracy
        };
        let parts: Vec<_> = watch(
            "elements checked against float64",
            &|| (done.load(Ordering::Relaxed), checked as u64),
            || (0..parts).into_par_iter().map(compare_part).collect(),
        );
        Accuracy {
            error: (parts.iter().map(|part| part.error)).fold(0.0, f64::hypot),
            norm: (parts.iter().map(|part| part.norm)).fold(0.0, f64::hypot),
            checked,
            elements,
            fault: parts.into_iter().find_map(|part| part.fault),
        }
    }

    fn add(&self, element: &Element, index: &[usize], accuracy: &mut Accuracy) {
        // Scaling the imaginary part of a real number by an infinity would make it NaN.
        let scaled = |factor: f64, value: Complex64| match value.im == 0.0 {
            true => (factor * value.re).into(),
            false => factor * value,
        };
        let inner = scaled(self.alpha, element.products.value)
            + scaled(self.beta, element.c)
            + element.bias;
        let expected = Complex64::new(activate(self.activation, inner.re), inner.im);
        let found = element.found;
        for (found, expected) in [(found.re, expected.re), (found.im, expected.im)] {
            // The same infinity is no error, nor is a NaN where one is due.
            if found != expected && !(found.is_nan() && expected.is_nan()) {
                accuracy.error = accuracy.error.hypot(found - expected);
            }
            if expected.is_finite() && expected != 0.0 {
                accuracy.norm = accuracy.norm.hypot(expected);
            }
        }
        accuracy.checked += 1;
        if accuracy.fault.is_none() && !self.explains(element, inner) {
            accuracy.fault = Some(format!(
                "element {index:?} is {}, which is further from float64's {} than rounding explains",
                shown(found),
                shown(expected)
            ));
        }
    }

    /// `inner` is the element before its activation.
    fn explains(&self, element: &Element, inner: Complex64) -> bool {
        let Element {
            found,
            products,
            c,
            bias,
        } = *element;
        let (largest, smallest, of_activation) = match self.sum {
            DType::I32 => return found.re == self.wrapped(element),
            DType::F32 => (f32::MAX.into(), f32::from_bits(1).into(), 5e-7),
            _ => (f64::MAX, f64::from_bits(1), 1e-14),
        };
        // Each term adds one rounding of a partial sum. Terms of random sign keep those sums near
        // the root of their squares, however much of the total cancels.
        let product = self.alpha.abs() * products.squares.sqrt().max(products.value.l1_norm());
        let addends = self.beta.abs() * c.l1_norm() + bias.l1_norm();
        let unit = unit_roundoff(self.sum);
        let spread = (self.depth + 32) as f64 * unit * product + 4.0 * (unit * addends + smallest);

        let is_within = |found: f64, x: f64| {
            let ends = [x - spread, x + spread].map(|end| activate(self.activation, end));
            let (mut low, mut high) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
            if !matches!(self.activation, Activation::Identity | Activation::Relu) {
                // The smooth ones dip between the ends by less than this, and vanish far below zero.
                let dip = (spread * spread).min(0.3);
                let own = of_activation * x.max(-1000.0).abs() + 2.0 * smallest;
                (low, high) = (low - dip - own, high + own);
            }
            // Rounding keeps the order of numbers, through subnormals and up to infinity.
            ((self.round_to_result)(low)..=(self.round_to_result)(high)).contains(&found)
        };
        let may_overflow = !(0.0..largest).contains(&(product + addends + spread));
        let is_overflow =
            !found.is_finite() || (found.re == 0.0 && self.activation != Activation::Identity);
        (is_within(found.re, inner.re) && is_within(found.im, inner.im))
            || (may_overflow && is_overflow)
    }

    /// Integers are exact, but wrap.
    fn wrapped(&self, element: &Element) -> f64 {
        let times = |factor: f64, value: Complex64| factor as i128 * value.re as i128;
        let exact = times(self.alpha, element.products.value)
            + times(self.beta, element.c)
            + times(1.0, element.bias);
        activate(self.activation, (exact as i32).into())
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let relative = match self.error == 0.0 {
            true => 0.0,
            false => self.error / self.norm,
        };
        write!(
            f,
            "{relative:.2e} against float64, in relative Frobenius norm"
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

#[cfg(test)]
mod tests {
    use tilewright::Activation::{Gelu, Identity, Relu, Silu};
    use tilewright::{bf16, f16};

    use super::*;

    /// Requires a verdict on each value as one element of 1000, where 300 terms with a norm of 6 sum to `total`.
    #[track_caller]
    fn judge<S: Scalar, Out: Scalar>(
        (alpha, total, bias, activation): (f64, f64, f64, Activation),
        right: f64,
        wrong: &[f64],
    ) {
        let formula = Formula::new::<S, Out>([alpha.cast(), 0.cast()], activation, 300);
        let fault = |value: f64| {
            let element = |index: &[usize]| Element {
                found: (if index == [12, 7] { value } else { right })
                    .cast::<Out>()
                    .cast(),
                products: Sum {
                    value: total.into(),
                    squares: 36.0,
                },
                c: Complex64::ZERO,
                bias: bias.into(),
            };
            formula.compare(&[20, 50], &element).fault
        };
        assert_eq!(fault(right), None);
        for &value in wrong.iter().chain(&[f64::NAN]) {
            let fault = fault(value).unwrap_or_else(|| panic!("{value} passes"));
            assert!(fault.starts_with("element [12, 7] is "), "{fault}");
        }
    }

    #[test]
    fn one_element_that_is_a_little_wrong_fails() {
        judge::<f32, f16>(
            (1.0, 5.0, 0.0, Identity),
            5.0,
            &[5.004, 4.996, f64::INFINITY],
        );
        judge::<f32, bf16>((1.0, 5.0, 0.0, Identity), 5.0, &[5.03, 0.0]);
        judge::<f32, f32>((1.0, 5.0, 0.0, Identity), 5.000_01, &[5.000_2]);
        judge::<f64, f64>((1e-200, 5.0, 0.0, Identity), 5e-200, &[5.000_000_001e-200]);
        judge::<i32, i32>((3.0, 5.0, 1.0, Identity), 16.0, &[15.0, 17.0]);
    }

    #[test]
    fn activations_and_cancellation_excuse_no_more_than_they_must() {
        judge::<f32, f16>((1.0, -7.0, 0.0, Gelu), 0.0, &[-7.0, 1e-5]);
        judge::<f32, f32>((1.0, -1.0, 0.0, Gelu), -0.158_655_25, &[-0.158_81, 0.0]);
        judge::<f32, f32>((1e30, -1.0, 0.0, Silu), 0.0, &[1.0, -1.0]);
        judge::<f32, f32>((1.0, -1.0, 0.0, Relu), 0.0, &[1e-30, -1.0]);
        judge::<f32, f32>((1.0, 5.0, -5.0, Identity), 1e-6, &[1e-3]);
    }

    #[test]
    fn so_do_underflow_and_overflow() {
        judge::<f32, f16>((1e-6, 5.0, 0.0, Identity), 5e-6, &[0.0, 5.1e-6]);
        judge::<f32, f16>((1e5, 5.0, 0.0, Identity), f64::INFINITY, &[65504.0]);
        judge::<i32, i32>((1e9, 5.0, 0.0, Identity), 705_032_704.0, &[5e9]);
    }
}
