//! The main loop for Hopper, in which `wgmma` takes the unpacked weights from registers.

use core::marker::PhantomData;

use tilewright_device::{
    ByRows, Consumer, InFlight, LdsTile, NibbleFloat, Panels, TmaStorage, TmaTensor, WgmmaElement,
    Work,
};
use tilewright_layout::{Const, Element, StaticLayout};

use super::format::Lines;
use super::unpack::Unpacker;
use super::weights::{Dense, Int4Tiling, ScaleTile, StagedWeights, Weights, WordTile};
use crate::gemm::{Loader, MainLoop, Operand, ProducerOf, Slab, Sums, TileB, TmaLoader};

/// Weights with scales of `E`, which TMA loads for the tiling `T`.
pub type TmaWeights<E, T> = Weights<
    TmaTensor<u32, Lines<128>, Dense<WordTile<T>>>,
    TmaTensor<E, Lines<32>, Dense<ScaleTile<T>>>,
>;

/// Unpacks each step's weights while the tensor cores multiply the last step's, for activations of `E`.
///
/// Give it at least two warpgroups: one's products then fill the gap between two of the other's.
#[derive(Debug)]
pub struct Unpacking<E, T>(PhantomData<(E, T)>);

impl<E: NibbleFloat + WgmmaElement<Accumulator = f32>, T: Int4Tiling> MainLoop for Unpacking<E, T> {
    type Tiling = T;
    type A = TmaWeights<E, T>;
    type B = TmaLoader<E, TileB<T>, ByRows>;
    type Sum = f32;
    type Stage = (LdsTile<E, Panels<E, TileB<T>, ByRows>>, StagedWeights<E, T>);
    type Producers = Const<1>;
    type Cluster = Const<1>;
    type Teams = Const<1>;

    #[inline]
    fn load(weights: &Self::A, b: &Self::B, work: &Work, producer: &mut ProducerOf<Self>) {
        let mut load_weights = weights.load_from::<T, _>(work);
        for step in work.each_step() {
            producer.fill(|(staged_b, staged_weights), delivery| {
                load_weights(step, staged_weights, delivery);
                b.load((work.column, step), work.batch, staged_b, delivery);
            });
        }
    }

    #[inline(always)]
    fn multiply(
        weights: &Self::A,
        _: &Self::B,
        consumer: &mut Consumer<Self::Stage, T::Stages>,
        slab: &Slab<'_, T>,
        pass: impl FnOnce(),
    ) -> Sums<T, f32> {
        let mut unpacker = Unpacker::new(weights.groups::<T>(slab.work));
        let mut product = InFlight::new(None);
        for step in slab.work.each_step() {
            let stage = consumer.wait();
            let unpacked = unpacker.unpack(&stage.1, slab.index, step);
            product.add(stage, |sums, (b, _)| sums.gemm(&unpacked, b)); // (64, K) × (N, K)
        }
        pass();
        product.finish()
    }
}

impl<E: Element, Words, Scales> Operand
    for Weights<TmaTensor<u32, Lines<128>, Words>, TmaTensor<E, Lines<32>, Scales>>
where
    Words: StaticLayout,
    Scales: StaticLayout,
{
    type Element = E;
    type Major = ByRows;
    const PRODUCERS: usize = 1;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        self.shape()
    }

    #[inline]
    fn prepare(&self) {
        if !self.words.is_empty() {
            self.words.storage().prefetch_map();
            self.scales.storage().prefetch_map();
        }
    }
}
