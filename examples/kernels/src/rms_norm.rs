//! RMSNorm fused with quantisation to e4m3, which reads each row once and writes a byte for each element.

use tilewright_device::prelude::*;
use tilewright_layout::Extent;

/// The longest row, all of which stays in a block's registers.
pub const LONGEST: usize = 8192;
type Tile = shape!(1, LONGEST);
type Threads = layout!((1, 256));
type Row<T> = Fragment<T, Interleaved<Tile, Threads, shape!(1, 8)>>;

/// Launch a block for each row. `q` and `scales` are then the A of a `ScaledGemm`, scaled by rows.
#[kernel(arch = "sm_90a", threads = Threads::COUNT)]
pub fn rms_norm_to_fp8(
    x: AlignedMatrix<bf16, 8>,
    weights: AlignedMatrix<bf16, 8>,
    epsilon: f32,
    q: AlignedMatrixMut<e4m3, 8>,
    mut scales: MatrixMut<f32>,
    #[shared] mut block: BlockReducer<f32>,
) {
    let (row, columns): (usize, _) = (block_index(), x.shape().1.get());
    assert!(columns <= LONGEST, "a row is longer than the tile");
    let mut reduce = |values: Row<f32>, combine: fn(f32, f32) -> f32| {
        let own = values
            .values()
            .as_slice()
            .iter()
            .copied()
            .fold(0.0, combine);
        block.reduce(own, combine)
    };

    let x = Row::load(&x.tile::<Tile>((row, 0))).convert::<f32>(); // Zeros past the row's end.
    let mean_square = reduce(x * x, |a, b| a + b) / columns as f32;
    let weights = Row::load(&weights.tile::<Tile>((0, 0))).convert::<f32>();
    let y = x * math::rsqrt(mean_square + epsilon) * weights;

    // The least scale keeps a row of zeros from becoming NaN.
    let scale = (reduce(y.map(f32::abs), f32::max) / e4m3::MAX.to_f32()).max(f32::MIN_POSITIVE);
    let rounded: Row<e4m3> = (y * math::recip(scale)).convert();
    rounded.store(&mut q.tile::<Tile>((row, 0)));
    if thread_idx_x() == 0 {
        scales.set((row, 0), scale);
    }
}
