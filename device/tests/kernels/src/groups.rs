//! Where threads stand, and what groups of them share.

use tilewright_device::prelude::*;
use tilewright_device::thread::{cluster_idx_x, cluster_rank};
use tilewright_device::{Turns, Window, for_each_run, role, split_block};
use tilewright_layout::StridedBatch;

#[kernel(threads = 192)]
pub fn coordinates(mut results: MatrixMut<u32>) {
    let (row, column) = <layout!((4, (3, 8)):(3, (1, 12)))>::coordinate();
    let (warp_row, warp_column) = warp_coordinate::<layout!((2, 3):(3, 1))>();
    for (index, value) in [row, column, warp_row, warp_column].into_iter().enumerate() {
        results.set((thread_idx_x(), index), value as u32);
    }
}

#[kernel(threads = 1, arch = "sm_90a", cluster = 2)]
pub fn block_indices() {
    let (x, y, z) = block_index();
    let (cluster, rank) = (cluster_idx_x().get(), cluster_rank().get());
    println!("{x} {y} {z}: {cluster} {rank}");
}

#[kernel(threads = 32)]
pub fn shares(start: usize, end: usize, mut owners: VectorMut<i32>) {
    for index in Const::<32>::share_of(start..end) {
        owners.set(index, thread_idx_x() as i32);
    }
}

/// Each warp copies a tile of its own.
#[kernel(threads = THREADS)]
pub fn warp_copies<const THREADS: usize>(
    source: AlignedMatrix<u32, 4>,
    target: AlignedMatrixMut<u32, 4>,
) {
    let tile = (thread_idx_x() / 32, 0);
    let source = source.tile::<shape!(8, 16)>(tile);
    Const::<32>::copy(&source, &mut target.tile::<shape!(8, 16)>(tile));
}

instantiate! {
    pub warp_copies_64 = warp_copies<64>;
    pub warp_copies_16 = warp_copies<16>;
}

/// Deals work to more threads or warpgroups than the block has, in the way that `case` picks.
#[kernel(arch = "sm_90a", threads = 384)]
pub fn absent_workers(
    mut batch: GlobalTensorMut<u32, StridedBatch>,
    source: GlobalTensor<u32, StridedBatch>,
    case: u32,
    #[shared] staged: LdsTile<u32, layout!((32, 32):(32, 1))>,
    #[shared] turns: Turns<Const<3>>,
) {
    type Many = Const<512>;
    let corner = (0..32, 0..32, 0);
    match case {
        0 => for_each_run::<Many, _, _, 1>(staged.shape(), |(row, column)| {
            batch.set((row, column, 0), 1)
        }),
        1 => Window::of_mut(&mut batch, corner).store::<Many, _, _, _>(&staged),
        2 => {
            let values = Window::of(&source, corner)
                .load::<Interleaved<shape!(32, 32), layout!((16, 32))>, _, _>();
            assert!(values.values().get(0) == 0);
        }
        3 => assert!(warp_coordinate::<layout!((4, 4))>().0 == 0),
        _ => split_block::<Self>((
            role::<Const<1>>(|_| {}),
            role::<Const<2>>(|warpgroup| assert!(turns.of(warpgroup).deal())),
        )),
    }
}

/// Copies a tile of a range that may be empty, with no branch of its own.
#[kernel(threads = 32)]
pub fn any_tile(
    source: Vector<u32>,
    (start, end): (usize, usize),
    index: usize,
    target: VectorMut<u32>,
) {
    let tile = source.slice(start..end).tile_or_empty::<Const<32>>(index);
    Const::<32>::copy(&tile, &mut target.tile::<Const<32>>(0));
}
