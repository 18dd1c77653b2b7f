//! How tiles reach the tensor cores in [`warpgroup_gemm`](super::warpgroup_gemm).

use core::marker::PhantomData;

use tilewright_device::{
    Consumer, Delivery, LdsTile, Panels, Producer, Shared, WarpgroupProduct, Warpgroups,
    WgmmaElement, WgmmaWidth, Work,
};
use tilewright_layout::{Const, Count, Element};

use super::loader::{Producers, Sharers};
use super::{Loader, Operand, Slab, Sums, TileA, TileB, Tiling};

/// The part of a GEMM that fills a pipeline's stages from A and B, and sums their products.
///
/// A team has a warpgroup for each 64 rows of the tile, and works on one tile at a time.
pub trait MainLoop {
    /// The tile and the number of stages.
    type Tiling: Tiling<N: WgmmaWidth>;
    /// The left operand, of shape (M, K, matrices).
    type A: Operand;
    /// The right operand, of shape (N, K, matrices).
    type B: Operand;
    /// The type of the sums.
    type Sum: Element;
    /// The shared memory of one step.
    type Stage: Shared;
    /// The threads that fill a stage: 1 or 128.
    type Producers: Count;
    /// The blocks that fill their stages together. They take neighbouring rows of tiles.
    type Cluster: Count;
    /// The teams of a block, which take its tiles in turn.
    type Teams: Count;

    /// Fills a stage for each step of `work`.
    fn load(a: &Self::A, b: &Self::B, work: &Work, producer: &mut ProducerOf<Self>);

    /// Drains a stage for each step of the slab's work, and gives the sums.
    ///
    /// It calls `pass` once, when it has started its last product, so that the next team can start.
    /// The operands are there for what the stages do not hold, such as the size of a group of scales.
    fn multiply(
        a: &Self::A,
        b: &Self::B,
        consumer: &mut Consumer<Self::Stage, <Self::Tiling as Tiling>::Stages, Self::Cluster>,
        slab: &Slab<'_, Self::Tiling>,
        pass: impl FnOnce(),
    ) -> Sums<Self::Tiling, Self::Sum>;
}

/// The end of a main loop's pipeline that fills it.
pub type ProducerOf<L> = Producer<
    <L as MainLoop>::Stage,
    <<L as MainLoop>::Tiling as Tiling>::Stages,
    <L as MainLoop>::Producers,
    <L as MainLoop>::Cluster,
>;

/// All the consumers work on one tile, which can so be the largest.
pub type Cooperative<T, A, B> = InTeams<T, A, B, Const<1>>;

/// Two teams take tiles in turn, so that one multiplies while the other finishes.
pub type PingPong<T, A, B> = InTeams<T, A, B, Const<2>>;

/// `wgmma` on the tiles `T` of `A` and `B` as they lie in shared memory, by `Teams` teams.
#[doc(hidden)]
#[derive(Debug)]
pub struct InTeams<T, A, B, Teams>(PhantomData<(T, A, B, Teams)>);

/// The layout of an operand's tile in shared memory.
pub(super) type Staged<O, Tile> = Panels<<O as Operand>::Element, Tile, <O as Operand>::Major>;
/// What takes the copies of two operands.
pub(super) type Copies<A, B> = Delivery<Producers<A, B>, Sharers<B>>;

impl<T, A, B, Teams> MainLoop for InTeams<T, A, B, Teams>
where
    T: Tiling<N: WgmmaWidth>,
    A: Operand<Element: WgmmaElement> + Loader<Staged<A, TileA<T>>, Copies<A, B>>,
    B: Operand<Element = A::Element> + Loader<Staged<B, TileB<T>>, Copies<A, B>>,
    Teams: Count,
{
    type Tiling = T;
    type A = A;
    type B = B;
    type Sum = <A::Element as WgmmaElement>::Accumulator;
    type Stage = Pair<T, A, B>;
    type Producers = Producers<A, B>;
    type Cluster = Sharers<B>;
    type Teams = Teams;

    #[inline]
    fn load(
        a: &A,
        b: &B,
        work: &Work,
        producer: &mut Producer<Self::Stage, T::Stages, Self::Producers, Self::Cluster>,
    ) {
        fill_stages::<T, A, B>(a, b, work, producer);
    }

    #[inline]
    fn multiply(
        _: &A,
        _: &B,
        consumer: &mut Consumer<Self::Stage, T::Stages, Self::Cluster>,
        slab: &Slab<'_, T>,
        pass: impl FnOnce(),
    ) -> Sums<T, Self::Sum> {
        const {
            assert!(
                T::Stages::COUNT >= 2,
                "a product holds its stage until the next has started, which takes two stages"
            )
        };
        let mut product = WarpgroupProduct::new();
        for _ in slab.work.each_step() {
            product.add(consumer.wait(), |sums, (a, b)| {
                let rows = a.view().tile::<(Const<64>, T::K)>((slab.index, 0));
                sums.gemm(&rows, b); // (64, K) × (N, K)
            });
        }
        pass();
        product.finish()
    }
}

/// A tile of each operand, in shared memory.
pub(super) type Pair<T, A, B> = (
    LdsTile<<A as Operand>::Element, Staged<A, TileA<T>>>,
    LdsTile<<B as Operand>::Element, Staged<B, TileB<T>>>,
);

type Filler<T, A, B> = Producer<Pair<T, A, B>, <T as Tiling>::Stages, Producers<A, B>, Sharers<B>>;

/// Fills a stage with a tile of each operand, for each step of `work`.
#[inline(always)]
pub(super) fn fill_stages<T: Tiling, A, B>(
    a: &A,
    b: &B,
    work: &Work,
    producer: &mut Filler<T, A, B>,
) where
    A: Loader<Staged<A, TileA<T>>, Copies<A, B>>,
    B: Loader<Staged<B, TileB<T>>, Copies<A, B>>,
{
    let mut load_a = a.load_rows(work);
    let mut load_b = b.load_from((work.column, work.steps.start), work.batch);
    for step in work.each_step() {
        producer.fill(|(staged_a, staged_b), delivery| {
            load_a(step, staged_a, delivery);
            load_b(step, staged_b, delivery);
        });
    }
}

/// The warpgroups that share a tile.
pub(super) type Team<L> = Warpgroups<<<L as MainLoop>::Tiling as Tiling>::M>;
pub(super) type Stages<L> = <<L as MainLoop>::Tiling as Tiling>::Stages;

/// The warpgroups of all the teams.
#[derive(Debug)]
pub(super) struct Consumers<L>(PhantomData<L>);

impl<L: MainLoop> Count for Consumers<L> {
    const COUNT: usize = L::Teams::COUNT * Team::<L>::COUNT;
}
