//! Step 5: on Hopper, one warpgroup loads by TMA while two others multiply by `wgmma`.

use tilewright_device::prelude::*;
use tilewright_device::{
    Between, ByRows, Panels, Pipeline, TmaMatrix, WarpgroupProduct, role, split_block,
};

/// A block's part of D.
pub type Tile = shape!(128, 128);
/// Its part of A or B in each step.
type Operand = shape!(128, 64);
type Staged = Panels<bf16, Operand, ByRows>;
type Stage = (LdsTile<bf16, Staged>, LdsTile<bf16, Staged>);
/// Four stages, with no cluster. One thread fills each, and two warpgroups read it.
type Stages = Pipeline<Stage, Const<4>, Const<1>, Between<Const<1>, Const<2>>>;

/// Computes A·Bᵀ by `wgmma`. K must be a multiple of 8.
#[kernel(arch = "sm_90a", threads = 384)]
pub fn gemm_specialised(
    a: TmaMatrix<bf16, Staged>,
    b: TmaMatrix<bf16, Staged>,
    d: MatrixMut<f32>,
    #[shared] stages: Stages,
) {
    let (row, column) = block_index();
    let steps = a.tile_count::<Operand>().1;

    let load = role::<Const<1>>(|warpgroup| {
        let Some(thread) = warpgroup.elect() else {
            return;
        };
        let mut producer = stages.producer(thread);
        for step in 0..steps {
            producer.fill(|(staged_a, staged_b), delivery| {
                delivery.copy(&a.view().tile::<Operand>((row, step)), staged_a);
                delivery.copy(&b.view().tile::<Operand>((column, step)), staged_b);
            });
        }
    });

    let multiply = role::<Const<2>>(|warpgroup| {
        let my_rows = (warpgroup.index(), 0);
        let mut consumer = stages.consumer(warpgroup);
        let mut product = WarpgroupProduct::new();
        for _ in 0..steps {
            product.add(consumer.wait(), |sums, (a, b)| {
                sums.gemm(&a.view().tile::<shape!(64, 64)>(my_rows), b);
            });
        }
        let sums = product.finish(); // (64, 128)
        let d = d.tile::<Tile>((row, column));
        sums.store(&mut d.tile::<shape!(64, 128)>(my_rows));
    });

    split_block::<Self>((load.registers::<Const<40>>(), multiply));
}
