//! Attention on Hopper, where softmax is hidden behind the tensor cores, as in FlashAttention-3.

use tilewright_device::prelude::*;
use tilewright_device::thread::{allow_next_kernel, wait_for_previous_kernel};
use tilewright_device::{
    Between, ByRows, ConvertFrom, InFlight, Panels, PerWarpgroup, Pipeline, StoreQueue, TmaTensor,
    TmaTensorMut, Turns, WarpgroupA, Warpgroups, WgmmaElement, WgmmaSums, WgmmaWidth, copy, role,
    split_block,
};
use tilewright_layout::{Count, modes};

use super::{Heads, LogSumExp, Schedule, Softmax};
use crate::gemm::{TileA, TileB, TileD, Tiling};

/// The queries of a consumer.
type Rows = Const<64>;
type Consumers<T> = Warpgroups<<T as Tiling>::M>;
/// What one TMA store moves.
type Block = (Rows, Const<64>);
type Staged<E, Tile> = Panels<E, Tile, ByRows>;
type Input<E, Tile> = TmaTensor<E, Heads, Staged<E, Tile>, modes!(2, 3)>;
type Ring<E, Tile, Stages, T> =
    Pipeline<LdsTile<E, Staged<E, Tile>>, Stages, Const<1>, Between<Const<1>, Consumers<T>>>;

/// Computes softmax(scale·Q·Kᵀ)·V, for at least one key.
///
/// One warpgroup loads by TMA, and one for each 64 queries takes its turn to multiply. Each has two
/// products in flight, and weighs one tile's keys while the values of the tile before are summed.
///
/// Blocks stay until every task is done, so launch at most one for each multiprocessor. It may be
/// launched to start before the previous kernel has ended.
#[kernel(arch = "sm_90a", threads = 128 * (1 + Consumers::<T>::COUNT), blocks_per_sm = 1)]
pub fn warpgroup_attention<E, T>(
    q: Input<E, TileA<T>>,
    k: Input<E, TileB<T>>,
    v: Input<E, TileB<T>>,
    mut result: TmaTensorMut<E, Heads, Staged<E, Block>, modes!(2, 3)>,
    mut log_sum_exp: LogSumExp,
    schedule: Schedule<T>,
    scale: f32,
    #[shared] stores: PerWarpgroup<StoreQueue<E, Staged<E, Block>>, Consumers<T>>,
    #[shared] queries: Ring<E, TileA<T>, Const<1>, T>,
    #[shared] keys: Ring<E, TileB<T>, T::Stages, T>,
    #[shared] values: Ring<E, TileB<T>, T::Stages, T>,
    #[shared] turns: Turns<Consumers<T>>,
) where
    E: WgmmaElement<Accumulator = f32> + ConvertFrom<f32>,
    T: Tiling<N: WgmmaWidth, K: WgmmaWidth>,
{
    let load = role::<Const<1>>(|warpgroup| {
        let Some(thread) = warpgroup.elect() else {
            return;
        };
        let mut queries = queries.producer(thread);
        let (mut keys, mut values) = (keys.producer(thread), values.producer(thread));
        wait_for_previous_kernel();
        allow_next_kernel();
        schedule.for_each(|task| {
            let q = q.view().slice((task.batch, task.head, .., ..)); // (queries, size)
            let q = q.tile::<TileA<T>>((task.tile, 0));
            queries.fill(|staged, delivery| delivery.copy(&q, staged));
            // Queries that see no key still take one step, which the mask hides.
            for step in 0..task.steps.max(1) {
                let [k, v] = [&k, &v].map(|all| {
                    let head = all.view().slice((task.batch, task.key_head, .., ..));
                    head.tile::<TileB<T>>((step as usize, 0))
                });
                keys.fill(|staged, delivery| delivery.copy(&k, staged));
                values.fill(|staged, delivery| delivery.copy(&v, staged));
            }
        });
    });

    #[rustfmt::skip]
    let attend = role::<Consumers<T>>(#[inline(always)] |warpgroup| {
        let (queries, mut stores) = (&mut queries.consumer(warpgroup), stores.of(warpgroup));
        let (mut keys, mut values) = (keys.consumer(warpgroup), values.consumer(warpgroup));
        let (mine, mut turn) = (|| (warpgroup.fresh_index(), 0), turns.of(warpgroup));
        wait_for_previous_kernel();
        schedule.for_each(#[inline(always)] |task| {
            let queries = queries.wait();
            let score = |scores: &mut WgmmaSums<_, _>, keys: &LdsTile<E, Staged<E, TileB<T>>>| {
                scores.gemm(&queries.view().tile::<(Rows, T::K)>(mine()), keys);
            };
            let weigh = |weights: Fragment<E, WarpgroupA<E, T::N>>| {
                move |sums: &mut WgmmaSums<_, _>, values: &LdsTile<E, Staged<E, TileB<T>>>| {
                    sums.gemm(&weights, &values.view().transposed());
                }
            };
            let pairs = |step: u32| {
                let pairs = schedule.mask().pairs().tile::<TileD<T>>((task.tile, step as usize));
                pairs.tile::<(Rows, T::N)>(mine())
            };

            let mut softmax = Softmax::new(scale, schedule.mask());
            let scores = InFlight::start(None, keys.wait(), score).finish(); // (64, N)
            let mut weights = softmax.add(scores, &pairs(0)).0.convert().into_operand();
            let mut sums = Fragment::zeros(); // (64, K)
            turn.wait();
            for step in 1..task.steps {
                let pairs = pairs(step); // `ptxas` serialises products that a view's check could interrupt.
                let scores = InFlight::start(None, keys.wait(), score);
                let both = scores.then(Some(sums), values.wait(), weigh(weights));
                turn.pass();
                let (scores, weighted) = both.finish_older();
                let (next_weights, decay) = softmax.add(scores, &pairs);
                turn.wait(); // Also keeps `ptxas` from moving the next wait above the softmax.
                sums = weighted.finish() * decay;
                weights = next_weights.convert().into_operand();
            }
            drop(queries); // The next task's arrive during the rest of this one.
            let weighted = InFlight::start(Some(sums), values.wait(), weigh(weights));
            turn.pass();
            let sums = weighted.finish() * softmax.normalizer();

            if !log_sum_exp.is_empty() {
                let head = log_sum_exp.view_mut().slice((task.batch, task.head, .., ..));
                let tile = head.tile::<(T::M, Const<1>)>((task.tile, 0));
                copy(&softmax.log_sum_exp(), &mut tile.tile::<(Rows, Const<1>)>(mine()));
                sync_warp();
            }
            let head = result.view_mut().slice((task.batch, task.head, .., ..));
            let mut rows = head.tile::<TileA<T>>((task.tile, 0)).tile::<(Rows, T::K)>(mine());
            sums.for_each_columns::<Const<64>>(|block, sums| {
                let target = rows.view_mut().tile::<Block>((0, block));
                stores.store(warpgroup, target, |staged| copy(&sums.convert::<E>(), staged));
            });
            sync_warp(); // Ends the storing thread's branch, or `ptxas` takes the loop to diverge.
        });
    });
    split_block::<Self>((load.registers::<Const<32>>(), attend));
}
