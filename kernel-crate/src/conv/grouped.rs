//! Convolutions in small groups, such as depthwise ones, which read each pixel about once.

use tilewright_device::{ByColumns, ConvertFrom, Halo, HaloTile, kernel};
use tilewright_layout::Element;

use crate::gemm::Output;

/// Convolves images with filters. The output is one matrix: (pixels, filters of all groups).
///
/// Launch a block for each piece of the plan, which must not be split; fewer will take them in turn.
#[kernel(threads = HaloTile::THREADS, blocks_per_sm = 2)]
pub fn grouped_conv<T, O>(operands: Halo<T>, mut output: O, #[shared] mut tile: HaloTile)
where
    T: Element,
    f32: ConvertFrom<T>,
    O: Output<f32>,
{
    operands.for_each_piece(&mut tile, |mut piece| {
        assert!(piece.splits() == 1, "the plan must not be split");
        let sums = piece.multiply();
        piece.for_each_run(sums, |pixel, filter, run| {
            output.write((pixel, filter, 0), run)
        });
    });
}

/// Computes the gradient of the filters, with the same bits on every run.
///
/// The output has the shape (taps·channels, filters of a group, groups·splits), with the splits
/// fastest. A split that has no pixels gives zeros. Launch it as [`grouped_conv`].
#[kernel(threads = HaloTile::THREADS, blocks_per_sm = 2)]
pub fn grouped_filter_gradient<T, O>(
    operands: Halo<T, ByColumns>,
    mut output: O,
    #[shared] mut tile: HaloTile,
) where
    T: Element,
    f32: ConvertFrom<T>,
    O: Output<f32>,
{
    operands.for_each_piece(&mut tile, |mut piece| {
        let sums = piece.multiply();
        piece.for_each_total(sums, |place, total| output.write(place, [total]));
    });
}
