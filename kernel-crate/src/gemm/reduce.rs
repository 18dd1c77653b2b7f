//! The second half of a product that was split along K.

use tilewright_device::math::Summable;
use tilewright_device::{GlobalTensor, for_each_in_grid, kernel};
use tilewright_layout::Layout;

use super::Output;

/// The layout of partial sums: (rows, columns, splits, matrices).
pub type Partials = Layout<(usize, usize, usize, usize), (usize, usize, usize, usize)>;

/// Adds up each element's partial sums in a fixed order, so that every run gives the same bits.
#[kernel(threads = 256)]
pub fn sum_partials<Sum: Summable, O: Output<Sum>>(
    partials: GlobalTensor<Sum, Partials>,
    mut output: O,
) {
    let (rows, columns, splits, matrices) = partials.shape();
    for_each_in_grid([columns, rows, matrices], |[column, row, matrix]| {
        let parts = partials.transform((row, column, .., matrix));
        let sum = (0..splits).fold(Sum::zeroed(), |sum, split| sum.plus(parts.get(split)));
        output.write((row, column, matrix), [sum]);
    });
}
