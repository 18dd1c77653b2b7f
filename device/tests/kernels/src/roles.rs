//! Kernels whose warpgroups have different roles, and the barriers between them.

use tilewright_device::prelude::*;
use tilewright_device::thread::Scope;
use tilewright_device::{
    Between, ByRows, NamedBarrier, Panels, Pipeline, TmaMatrix, TransactionBarrier, Turns, role,
    split_block,
};

pub type Tile = shape!(16, 32);
type Staged = Panels<u32, Tile, ByRows>;
type Values = Fragment<u32, Interleaved<Tile, layout!((4, 32):(32, 1))>>;
type Ring<Producers> =
    Pipeline<LdsTile<u32, Staged>, Const<2>, Const<1>, Between<Producers, Const<1>>>;

/// Writes `a + 2·b + corner` tile by tile, where `corner` is the first tile of `a`.
///
/// TMA feeds one pipeline and a whole warpgroup the other. Two consumers take the tiles in turn,
/// and each notes itself in `order` during its turn.
#[kernel(arch = "sm_90a", threads = 512)]
pub fn two_pipelines(
    a: TmaMatrix<u32, Staged>,
    b: Matrix<u32>,
    mut sums: MatrixMut<u32>,
    mut order: VectorMut<u32>,
    #[shared] corner: TransactionBarrier<LdsTile<u32, Staged>>,
    #[shared] of_a: Ring<Const<1>>,
    #[shared] of_b: Ring<Const<128>>,
    #[shared] turns: Turns<Const<2>>,
) {
    let rows = 0..b.tile_count::<Tile>().0;
    let by_tma = role::<Const<1>>(|warpgroup| {
        let Some(thread) = warpgroup.elect() else {
            return;
        };
        let tile = |row| a.view().tile::<Tile>((row, 0));
        corner.fill(thread, |staged, delivery| delivery.copy(&tile(0), staged));
        let mut producer = of_a.producer(thread);
        for row in rows.clone() {
            producer.fill(|staged, delivery| delivery.copy(&tile(row), staged));
        }
    });
    let by_threads = role::<Const<1>>(|warpgroup| {
        let Some(threads) = warpgroup.elect() else {
            return;
        };
        let mut producer = of_b.producer(threads);
        for row in rows.clone() {
            producer.fill(|staged, delivery| delivery.copy(&b.tile::<Tile>((row, 0)), staged));
        }
    });
    let consumers = role::<Const<2>>(|warpgroup| {
        let (mut of_a, mut of_b) = (of_a.consumer(warpgroup), of_b.consumer(warpgroup));
        let (corner, mut turn) = (Values::load(&corner.wait()), turns.of(warpgroup));
        for row in rows.clone() {
            if !turn.deal() {
                of_a.skip(1);
                of_b.skip(1);
                continue;
            }
            turn.wait();
            let sum = Values::load(&of_a.wait()) + Values::load(&of_b.wait()) * 2 + corner;
            if warpgroup.thread() == 0 {
                // Plain accesses, which only the turns keep from racing.
                order.set(0, order.get(0) * 10 + 1 + warpgroup.index() as u32);
            }
            turn.pass();
            sum.store(&mut sums.view_mut().tile::<Tile>((row, 0)));
        }
    });
    split_block::<Self>((
        by_tma.registers::<Const<32>>(),
        by_threads.registers::<Const<96>>(),
        consumers,
    ));
}

/// The first warp gives the third its lanes' numbers, while the second takes no part.
#[kernel(threads = 96)]
pub fn hand_over(
    mut values: VectorMut<u32>,
    signals_first: bool,
    #[shared] mut note: LdsTile<u32, layout!(32)>,
    #[shared] written: NamedBarrier<6, Const<64>>,
) {
    let warp = warp_idx().get();
    if warp == 0 {
        if signals_first {
            written.arrive();
        }
        note.set(lane_idx(), lane_idx() as u32);
        if !signals_first {
            written.arrive();
        }
    } else if warp == 2 {
        written.sync();
        values.set(lane_idx(), note.get(31 - lane_idx()));
    }
}

/// Each block writes a part, and the last to arrive adds them all.
#[kernel(threads = 128)]
pub fn last_block_adds(
    mut parts: MatrixMut<u32>,
    mut arrivals: VectorMut<u32>,
    mut totals: VectorMut<u32>,
    is_ordered: bool,
) {
    split_block::<Self>((role::<Const<1>>(|warpgroup| {
        let (block, blocks, thread) = (block_index::<usize>(), parts.shape().0, warpgroup.thread());
        parts.set((block, thread), (block + thread) as u32);
        warpgroup.sync();
        let arrival = match arrivals.atomic(0) {
            arrival if is_ordered => arrival.release(Scope::Gpu).acquire(Scope::Gpu),
            arrival => arrival,
        };
        if warpgroup.sync_any(thread == 0 && arrival.fetch_add(1) as usize == blocks - 1) {
            totals.set(
                thread,
                (0..blocks).map(|part| parts.get((part, thread))).sum(),
            );
        }
    }),));
}
