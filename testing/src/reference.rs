//! Products and convolutions in float64, by their definitions. Tensors are packed and row-major.

use num_complex::Complex64;

/// A sum of products.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    /// Its value.
    pub value: Complex64,
    /// A bound on the sum of its terms' magnitudes, which its rounding error is proportional to.
    pub magnitude: f64,
}

impl Sum {
    pub(crate) fn add(&mut self, a: Complex64, b: Complex64) {
        self.value += a * b;
        self.magnitude += a.l1_norm() * b.l1_norm();
    }
}

/// A·B, for A of shape (M, K) and B of shape (K, N).
pub fn product(a: &[Complex64], b: &[Complex64], [m, n, k]: [usize; 3]) -> Vec<Sum> {
    let mut sums = vec![Sum::default(); m * n];
    for (row, step) in (0..m).flat_map(|row| (0..k).map(move |step| (row, step))) {
        for (sum, &b) in sums[row * n..][..n].iter_mut().zip(&b[step * n..]) {
            sum.add(a[row * k + step], b);
        }
    }
    sums
}
