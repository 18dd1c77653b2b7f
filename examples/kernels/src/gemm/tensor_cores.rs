//! Step 4: tensor cores multiply, while `cp.async` fills a pipeline of shared tiles.

use tilewright_device::prelude::*;
use tilewright_device::{ByRows, Panels, copy};

/// A block's part of D.
pub type Tile = shape!(128, 128);
/// Its part of A or B in each step.
type Operand = shape!(128, 32);
type Threads = Const<128>;
/// The four warps stand in a square, and each takes a quarter of the tile.
type Warps = layout!((2, 2));
/// `Panels` is swizzled so that neither `cp.async` nor `ldmatrix` has a bank conflict.
type Staged = LdsTile<bf16, Panels<bf16, Operand, ByRows>>;

/// Computes A·Bᵀ by `mma.sync`. K must be a multiple of 8.
#[kernel(threads = Threads::COUNT)]
pub fn gemm_tensor_cores(
    a: AlignedMatrix<bf16, 8>,
    b: AlignedMatrix<bf16, 8>,
    d: MatrixMut<f32>,
    #[shared] mut stages: Multistage<(Staged, Staged), Const<3>>,
) {
    let (row, column) = block_index();
    let (my_row, my_column) = warp_coordinate::<Warps>();
    let mut sums = Fragment::<f32, MmaC<Const<64>, Const<64>>>::zeros();
    stages.run::<Threads>(
        0..a.tile_count::<Operand>().1,
        |step, (staged_a, staged_b), copies| {
            copies.copy(&a.tile::<Operand>((row, step)), staged_a);
            copies.copy(&b.tile::<Operand>((column, step)), staged_b);
        },
        |_, (a, b)| {
            let (mut my_a, mut my_b) = (Fragment::zeros(), Fragment::zeros());
            copy(&a.view().tile::<shape!(64, 32)>((my_row, 0)), &mut my_a);
            copy(&b.view().tile::<shape!(64, 32)>((my_column, 0)), &mut my_b);
            sums.gemm(&my_a, &my_b);
        },
    );
    let d = d.tile::<Tile>((row, column));
    sums.store(&mut d.tile::<shape!(64, 64)>((my_row, my_column)));
}
