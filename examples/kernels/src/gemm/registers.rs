//! Step 3: each thread keeps 8 × 8 sums in registers, so a value from shared memory serves eight.
//!
//! Operands pass through registers into padded shared tiles, and the next are fetched meanwhile.

use tilewright_device::FmaC;
use tilewright_device::prelude::*;

/// A block's part of D.
pub type Tile = shape!(128, 128);
/// Its part of A or B in each step.
type Operand = shape!(128, 8);
type Threads = layout!((128, 2):(2, 1));
/// An operand on its way, of which each thread holds one vector.
type Fetched = Fragment<f32, Interleaved<Operand, Threads, shape!(1, 4)>>;
/// Transposed, to be read in vectors. Four elements of padding keep its writers in different banks.
type Staged = LdsTile<f32, layout!((128, 8):(1, 132))>;

/// Computes A·Bᵀ by plain multiply-adds. K must be a multiple of 4.
#[kernel(threads = Threads::COUNT)]
pub fn gemm_registers(
    a: AlignedMatrix<f32, 4>,
    b: AlignedMatrix<f32, 4>,
    d: MatrixMut<f32>,
    #[shared] (mut staged_a, mut staged_b): (Staged, Staged),
) {
    let (row, column) = block_index();
    let mut operands = (0..a.tile_count::<Operand>().1).map(|step| {
        let (a, b) = (
            a.tile::<Operand>((row, step)),
            b.tile::<Operand>((column, step)),
        );
        (Fetched::load(&a), Fetched::load(&b))
    });

    let mut sums = Fragment::<f32, FmaC<Const<128>, Const<4>>>::zeros();
    let mut next = operands.next();
    while let Some((a, b)) = next {
        a.store(&mut staged_a);
        b.store(&mut staged_b);
        sync_threads();
        next = operands.next();
        for part in 0..2 {
            sums.gemm(
                &Fragment::load(&staged_a.view().tile::<shape!(128, 4)>((0, part))),
                &Fragment::load(&staged_b.view().tile::<shape!(128, 4)>((0, part))),
            );
        }
        sync_threads();
    }
    sums.store(&mut d.tile::<Tile>((row, column)));
}
