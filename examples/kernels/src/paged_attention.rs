//! One decoding step over a paged cache: each sequence has one new query, and its keys and values
//! lie in pages anywhere in a pool.

use tilewright_device::prelude::*;
use tilewright_device::{ByRows, MmaRows, Panels};
use tilewright_kernels::attention::{Heads, Mask, Softmax};
use tilewright_layout::StaticShape;

/// The tokens of a page.
pub type Page = Const<64>;
/// The largest head.
type Size = Const<128>;
/// The most heads of Q that share a head of the cache. They are the rows of both products.
type Group = Const<16>;
type Threads = Const<128>;
/// The columns of the result that a warp sums.
type Columns = Const<32>;
type Staged = LdsTile<bf16, Panels<bf16, (Page, Size), ByRows>>;

/// Computes softmax(scale·q·Kᵀ)·V. The grid is (heads of the cache, sequences).
///
/// `q` and `result` are (sequences, heads of the cache, group, size), and `k` and `v` are (pages,
/// heads, tokens of a page, size). Each sequence has a length, and a row of `table` that names its pages.
#[kernel(threads = Threads::COUNT)]
pub fn paged_attention(
    q: GlobalTensor<bf16, Heads, 16>,
    k: GlobalTensor<bf16, Heads, 16>,
    v: GlobalTensor<bf16, Heads, 16>,
    result: GlobalTensorMut<bf16, Heads, 16>,
    table: Matrix<u32>,
    lengths: Vector<u32>,
    scale: f32,
    #[shared] mut stages: Multistage<(Staged, Staged), Const<3>>,
) {
    let (head, sequence) = block_index();
    let q = q.slice((sequence, head, .., ..)); // (group, size)
    let queries = Fragment::load(&q.tile::<(Group, Size)>((0, 0)));
    let mask = Mask::full(Group::SIZE as u32, lengths.get(sequence));
    let (pairs, mine) = (mask.pairs(), (0, warp_idx().get())); // (query, key)

    // Memory limits a decoding step, so each warp can afford all the scores, and none merges sums.
    let mut softmax = Softmax::<MmaRows<Group>>::new(scale, mask);
    let mut sums = Fragment::<f32, MmaC<Group, Columns>>::zeros();
    stages.run::<Threads>(
        0..pairs.tile_count::<(Group, Page)>().1,
        |step, (keys, values), copies| {
            // The rest of the last page may hold anything, and a weight of 0 would not cancel a NaN.
            let used = Page::SIZE.min(pairs.shape().1 - step * Page::SIZE);
            let page = table.get((sequence, step)) as usize;
            let [k, v] = [k, v].map(|pool| pool.slice((page, head, ..used, ..)));
            copies.copy(&k.tile::<(Page, Size)>((0, 0)), keys);
            copies.copy(&v.tile::<(Page, Size)>((0, 0)), values);
        },
        |step, (keys, values)| {
            let mut scores = Fragment::<f32, MmaC<Group, Page>>::zeros();
            scores.gemm_shared(&queries, keys);
            let (weights, decay) = softmax.add(scores, &pairs.tile::<(Group, Page)>((0, step)));
            let values = values.view().tile::<(Page, Columns)>(mine);
            sums = sums * decay;
            sums.gemm_shared(
                &weights.convert::<bf16>().into_operand(),
                &values.transposed(),
            );
        },
    );

    let rows = result
        .slice((sequence, head, .., ..))
        .tile::<(Group, Size)>((0, 0));
    let sums = (sums * softmax.normalizer()).convert();
    sums.store(&mut rows.tile::<(Group, Columns)>(mine));
}
