//! Shared tiles that TMA fills again after threads or `wgmma` have read them.

use tilewright_device::prelude::*;
use tilewright_device::{
    Between, ByRows, InFlight, Panels, Pipeline, TmaMatrix, TransactionBarrier, WarpgroupA,
    WarpgroupProduct, for_each_rolled, role, split_block,
};

pub type Tile = shape!(64, 16);
type Staged = Panels<f16, Tile, ByRows>;
type Lds = LdsTile<f16, Staged>;
pub type Source = TmaMatrix<f16, Staged>;

/// The tile that TMA fills, beside one that nothing uses.
#[derive(Shared)]
pub struct Stage {
    _spare: LdsTile<f16, layout!(8)>,
    tile: Lds,
}

/// Sums A·Aᵀ a step at a time, with the left operand from registers if `THREADS_READ`.
#[kernel(arch = "sm_90a", threads = 256)]
pub fn squares<const THREADS_READ: bool>(
    a: Source,
    d: MatrixMut<f32>,
    #[shared] stages: Pipeline<Stage, Const<2>, Const<1>, Between<Const<1>, Const<1>>>,
) {
    let steps = 0..a.tile_count::<Tile>().1;
    let load = role::<Const<1>>(|warpgroup| {
        let Some(thread) = warpgroup.elect() else {
            return;
        };
        let mut producer = stages.producer(thread);
        for step in steps.clone() {
            let tile = a.view().tile::<Tile>((0, step));
            producer.fill(|stage, delivery| delivery.copy(&tile, &mut stage.tile));
        }
    });
    let multiply = role::<Const<1>>(|warpgroup| {
        let (mut consumer, mut product) = (stages.consumer(warpgroup), InFlight::new(None));
        for _ in steps.clone() {
            product.add(consumer.wait(), |sums, Stage { tile, .. }| {
                if THREADS_READ {
                    sums.gemm(
                        &Fragment::<f16, WarpgroupA<f16, Const<16>>>::load(tile),
                        tile,
                    );
                } else {
                    sums.gemm(tile, tile);
                }
            });
        }
        product
            .finish()
            .store(&mut d.tile::<shape!(64, 64)>((0, 0)));
    });
    split_block::<Self>((load, multiply));
}

instantiate! {
    pub squares_by_wgmma = squares<false>;
    pub squares_by_threads = squares<true>;
}

/// The same through one barrier, which is filled again at each step.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn squares_by_one_barrier(
    a: Source,
    d: MatrixMut<f32>,
    #[shared] staged: TransactionBarrier<Lds>,
) {
    split_block::<Self>((role::<Const<1>>(|warpgroup| {
        let mut sums = Fragment::zeros();
        for step in 0..a.tile_count::<Tile>().1 {
            if let Some(thread) = warpgroup.elect() {
                let tile = a.view().tile::<Tile>((0, step));
                staged.fill(thread, |staged, delivery| delivery.copy(&tile, staged));
            }
            let tile = staged.wait();
            let left = Fragment::<f16, WarpgroupA<f16, Const<16>>>::load(&tile);
            sums = InFlight::start(Some(sums), &tile, |sums, b| sums.gemm(&left, b)).finish();
            warpgroup.sync();
        }
        sums.store(&mut d.tile::<shape!(64, 64)>((0, 0)));
    }),));
}

/// The same, where a lone producer writes each element itself.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn squares_by_hand(
    a: Matrix<f16>,
    d: MatrixMut<f32>,
    #[shared] staged: TransactionBarrier<Lds>,
) {
    split_block::<Self>((role::<Const<1>>(|warpgroup| {
        if let Some(thread) = warpgroup.elect() {
            let source = a.tile::<Tile>((0, 0));
            staged.fill(thread, |staged, _| {
                for_each_rolled(source.size(), |index| staged.set(index, source.get(index)));
            });
        }
        let (tile, mut product) = (staged.wait(), WarpgroupProduct::new());
        product.add(&tile, |sums, tile| sums.gemm(tile, tile));
        product
            .finish()
            .store(&mut d.tile::<shape!(64, 64)>((0, 0)));
    }),));
}

/// Both blocks add up one element of every tile of A, of which each fetches half for both.
#[kernel(arch = "sm_90a", threads = 256, cluster = 2)]
pub fn shared_by_two(
    a: TmaMatrix<f16, Staged, Const<2>>,
    mut d: MatrixMut<f32>,
    #[shared] stages: Pipeline<Lds, Const<2>, Const<2>, Between<Const<1>, Const<1>>>,
) {
    let steps = 0..a.tile_count::<Tile>().1;
    let load = role::<Const<1>>(|warpgroup| {
        let Some(thread) = warpgroup.elect() else {
            return;
        };
        let mut producer = stages.producer(thread);
        for step in steps.clone() {
            let tile = a.view().tile::<Tile>((0, step));
            producer.fill(|stage, delivery| delivery.copy(&tile, stage));
        }
    });
    let add = role::<Const<1>>(|warpgroup| {
        let (mut consumer, thread) = (stages.consumer(warpgroup), warpgroup.thread());
        let values = steps.clone().map(|_| consumer.wait().get(thread).to_f32());
        d.set((block_index::<usize>(), thread), values.sum());
    });
    split_block::<Self>((load, add));
}

/// Each consumer adds up one element of every tile of A, through a pipeline that splits the block.
#[kernel(arch = "sm_90a", threads = 128 * (1 + CONSUMERS), blocks_per_sm = BLOCKS)]
#[allow(deprecated)]
pub fn specialized<const PRODUCERS: usize, const CONSUMERS: usize, const BLOCKS: usize>(
    a: Source,
    mut d: MatrixMut<f32>,
    #[shared] stages: Pipeline<Lds, Const<2>>,
) {
    let steps = 0..a.tile_count::<Tile>().1;
    stages.specialize::<Const<PRODUCERS>, Const<CONSUMERS>>(
        |mut producer| {
            for step in steps.clone() {
                let tile = a.view().tile::<Tile>((0, step));
                producer.fill(|stage, delivery| delivery.copy(&tile, stage));
            }
        },
        |mut consumer| {
            let (warpgroup, mut sum) = (consumer.warpgroup(), 0.0);
            for _ in steps.clone() {
                sum += consumer.wait().get(warpgroup.thread()).to_f32();
            }
            d.set((warpgroup.index(), warpgroup.thread()), sum);
        },
    );
}

instantiate! {
    pub alone = specialized<1, 2, 1>;
    pub two_to_a_multiprocessor = specialized<1, 2, 2>;
    pub three_to_a_multiprocessor = specialized<1, 2, 3>;
    pub four_consumers = specialized<128, 4, 1>;
}
