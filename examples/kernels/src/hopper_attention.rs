//! Causal attention on Hopper, where softmax is hidden behind the tensor cores.
//!
//! This is the forward pass of FlashAttention-3. One warpgroup loads by TMA, and two take turns to
//! multiply. Each has two products in flight, and weighs one tile's keys while the values of the
//! tile before are summed.

use core::f32::consts::LOG2_E;

use tilewright_device::prelude::*;
use tilewright_device::{
    Between, ByRows, InFlight, Panels, Pipeline, TmaTensor, TransactionBarrier, Turns, WarpgroupA,
    WarpgroupRows, WarpgroupTile, WgmmaSums, role, split_block,
};
use tilewright_layout::{Layout, modes};

use crate::attention::Output;

/// The queries of a block, and the keys of one step.
pub type Tokens = Const<128>;
/// The size of a head.
pub type Size = Const<128>;
/// The queries of a consumer.
type Rows = Const<64>;
type Consumers = Const<2>;

type Staged = Panels<bf16, (Tokens, Size), ByRows>;
type Tile = LdsTile<bf16, Staged>;
type Ring = Pipeline<Tile, Const<2>, Const<1>, Between<Const<1>, Consumers>>;
/// (tokens, heads, head size), with the tokens of all sequences end to end.
type Heads = Layout<(usize, usize, usize), (usize, usize, usize)>;
/// Queries, keys or values.
pub type Input = TmaTensor<bf16, Heads, Staged, modes!(0, 2)>;

/// Computes softmax(scale·Q·Kᵀ)·V for a positive `scale`, with the arguments and the grid of
/// [`attention`](crate::attention::attention).
#[kernel(arch = "sm_90a", threads = 384, blocks_per_sm = 1)]
pub fn hopper_attention(
    q: Input,
    k: Input,
    v: Input,
    output: Output<Size>,
    spans: Matrix<u32>,
    scale: f32,
    #[shared] queries: TransactionBarrier<Tile>,
    #[shared] keys: Ring,
    #[shared] values: Ring,
    #[shared] turns: Turns<Consumers>,
) {
    let (tile, head, sequence) = block_index();
    let [start, end] = [0, 1].map(|side| spans.get((sequence, side)) as usize);
    let output = output.slice((start..end, head, ..)); // (length, Size)
    if tile >= output.tile_count::<(Tokens, Size)>().0 {
        return; // This sequence is shorter than the longest.
    }
    let pairs = Coordinates::of_matrix((output.shape().0, output.shape().0)); // (query, key)

    let load = role::<Const<1>>(|warpgroup| {
        let Some(thread) = warpgroup.elect() else {
            return;
        };
        // The last tile runs on into the next sequence, whose keys the mask hides.
        let [q, k, v] = [q, k, v].map(|all| all.slice((start.., head, ..)));
        let q = q.tile::<(Tokens, Size)>((tile, 0));
        queries.fill(thread, |staged, delivery| delivery.copy(&q, staged));
        let (mut keys, mut values) = (keys.producer(thread), values.producer(thread));
        // The diagonal comes first, so that the consumers' loop needs no mask.
        for step in (0..tile + 1).rev() {
            let [k, v] = [&k, &v].map(|all| all.view().tile::<(Tokens, Size)>((step, 0)));
            keys.fill(|staged, delivery| delivery.copy(&k, staged));
            values.fill(|staged, delivery| delivery.copy(&v, staged));
        }
    });

    let attend = role::<Consumers>(|warpgroup| {
        let (mut keys, mut values) = (keys.consumer(warpgroup), values.consumer(warpgroup));
        let (mine, mut turn) = ((warpgroup.index(), 0), turns.of(warpgroup));
        let queries = queries.wait().tile::<(Rows, Size)>(mine); // (64, Size)
        let score = |scores: &mut WgmmaSums<_, _>, keys: &Tile| scores.gemm(&queries, keys);
        let weigh = |weights: Weights| {
            move |sums: &mut WgmmaSums<_, _>, values: &Tile| {
                sums.gemm(&weights, &values.view().transposed());
            }
        };

        let pairs = pairs
            .tile::<(Tokens, Tokens)>((tile, tile))
            .tile::<(Rows, Tokens)>(mine);
        let scores = InFlight::start(None, keys.wait(), score).finish(); // (64, 128)
        let scores = scores.mask(&pairs, f32::NEG_INFINITY, |(query, key)| key <= query);
        let mut softmax = Softmax::new(scale);
        let mut weights = softmax.add(scores).0.convert().into_operand();
        let mut sums = Fragment::zeros(); // (64, Size)
        turn.wait();
        for _ in 0..tile {
            let scores = InFlight::start(None, keys.wait(), score);
            let both = scores.then(Some(sums), values.wait(), weigh(weights));
            turn.pass();
            let (scores, weighted) = both.finish_older();
            let (next_weights, decay) = softmax.add(scores);
            turn.wait(); // Also keeps `ptxas` from moving the next wait above the softmax.
            sums = weighted.finish() * decay;
            weights = next_weights.convert().into_operand();
        }
        let weighted = InFlight::start(Some(sums), values.wait(), weigh(weights));
        turn.pass();

        let output = output.tile::<(Tokens, Size)>((tile, 0));
        let result = (weighted.finish() * softmax.total.map(math::recip)).convert();
        result.store(&mut output.tile::<(Rows, Size)>(mine));
    });
    split_block::<Self>((load.registers::<Const<24>>(), attend));
}

type Scores = Fragment<f32, WarpgroupTile<Tokens>>;
type Weights = Fragment<bf16, WarpgroupA<bf16, Tokens>>;
type PerQuery = Fragment<f32, WarpgroupRows>;

/// For each query: its highest scaled score so far, and the sum of its weights relative to that.
struct Softmax {
    scale: f32,
    peak: PerQuery,
    total: PerQuery,
}

impl Softmax {
    fn new(scale: f32) -> Self {
        Self {
            scale: scale * LOG2_E,
            peak: Fragment::splat(f32::NEG_INFINITY),
            total: Fragment::zeros(),
        }
    }

    /// The weights of more keys, and the factor that brings earlier sums to the new peak.
    #[inline]
    fn add(&mut self, scores: Scores) -> (Scores, PerQuery) {
        let peak = (scores.reduce_rows(f32::max) * self.scale).zip_map(&self.peak, f32::max);
        let decay = (self.peak - peak).map(math::exp2);
        let exponents = scores.zip_map(&peak, |score, peak| math::fma(score, self.scale, -peak));
        let weights = exponents.map(math::exp2);
        self.peak = peak;
        self.total = self.total * decay + weights.reduce_rows(|a, b| a + b);
        (weights, decay)
    }
}
