//! Attention on `mma.sync`, as in FlashAttention-2.

use tilewright_device::prelude::*;
use tilewright_device::{ByRows, ConvertFrom, MmaExtent, Panels, Ratio, TensorCoreElement, copy};
use tilewright_layout::{DivisibleBy, Quotient};

use super::{Heads, LogSumExp, Schedule, Softmax};
use crate::gemm::{TileA, TileB, TileD, Tiling};

type Threads = Const<128>;
/// The queries of a warp.
type Rows<T> = Quotient<<T as Tiling>::M, Const<4>>;
/// The columns of Q that are in registers at a time.
type Depth = Const<32>;
type Staged<E, Tile> = LdsTile<E, Panels<E, Tile, ByRows>>;

/// Computes softmax(scale·Q·Kᵀ)·V. Launch a block for each task.
#[kernel(threads = Threads::COUNT)]
pub fn multistage_attention<E, T>(
    q: GlobalTensor<E, Heads, 16>,
    k: GlobalTensor<E, Heads, 16>,
    v: GlobalTensor<E, Heads, 16>,
    result: GlobalTensorMut<E, Heads, 16>,
    log_sum_exp: LogSumExp,
    schedule: Schedule<T>,
    scale: f32,
    #[shared] mut queries: Staged<E, TileA<T>>,
    #[shared] mut stages: Multistage<(Staged<E, TileB<T>>, Staged<E, TileB<T>>), T::Stages>,
) where
    E: TensorCoreElement<Sum = f32> + ConvertFrom<f32>,
    T: Tiling<M: DivisibleBy<Const<4>, Quotient: MmaExtent>, N: MmaExtent, K: MmaExtent>,
{
    let (task, mine) = (schedule.task(block_index()), (warp_idx().get(), 0));
    let q = q.slice((task.batch, task.head, .., ..)); // (queries, size)
    let [k, v] = [k, v].map(|all| all.slice((task.batch, task.key_head, .., ..))); // (keys, size)
    Threads::copy(&q.tile::<TileA<T>>((task.tile, 0)), &mut queries);

    let mut softmax = Softmax::new(scale, schedule.mask());
    let mut sums = Fragment::<f32, MmaC<Rows<T>, T::K>>::zeros();
    #[rustfmt::skip]
    stages.run::<Threads>(
        0..task.steps as usize,
        |step, (keys, values), copies| {
            copies.copy(&k.tile::<TileB<T>>((step, 0)), keys);
            copies.copy(&v.tile::<TileB<T>>((step, 0)), values);
        },
        #[inline(always)] |step, (keys, values)| {
            let mut scores = Fragment::<f32, MmaC<Rows<T>, T::N>>::zeros();
            unroll::<Ratio<T::K, Depth>>(|part| {
                let mut left = Fragment::<E, MmaA<E, Rows<T>, Depth>>::zeros();
                copy(&queries.view().tile::<(Rows<T>, Depth)>((mine.0, part)), &mut left);
                scores.gemm_shared(&left, &keys.view().tile::<(T::N, Depth)>((0, part)));
            });
            let pairs = schedule.mask().pairs().tile::<TileD<T>>((task.tile, step));
            let (weights, decay) = softmax.add(scores, &pairs.tile::<(Rows<T>, T::N)>(mine));
            sums = sums * decay;
            let weights = weights.convert::<E>().into_operand();
            sums.gemm_shared(&weights, &values.view().transposed());
        },
    );

    if !log_sum_exp.is_empty() {
        let head = log_sum_exp.slice((task.batch, task.head, .., ..));
        let tile = head.tile::<(T::M, Const<1>)>((task.tile, 0));
        copy(
            &softmax.log_sum_exp(),
            &mut tile.tile::<(Rows<T>, Const<1>)>(mine),
        );
    }
    // By way of the queries' tile, so that the stores are whole vectors.
    let rows = (sums * softmax.normalizer()).convert::<E>();
    copy(&rows, &mut queries.view_mut().tile::<(Rows<T>, T::K)>(mine));
    sync_threads();
    let head = result.slice((task.batch, task.head, .., ..));
    Threads::copy(&queries, &mut head.tile::<TileA<T>>((task.tile, 0)));
}
