//! A pipeline that does not state its ends, and so splits the block itself.

use core::marker::PhantomData;

use tilewright_layout::{Const, Count};

use super::{Between, Consumer, Pipeline, Producer, ProducerRegisters, Ring};
use crate::group::check_block;
use crate::roles::Block;
use crate::shared::initialize;
use crate::thread::cluster_dim;
use crate::{LaunchBounds, Role, Shared, Warpgroup, role, split_block};

impl<S: Shared, Stages: Count, Cluster: Count> Pipeline<S, Stages, Cluster> {
    /// Sets the barriers up and runs each thread's role. The whole cluster must call it.
    ///
    /// `Producers` threads of the first warpgroup run `produce`: 1 is enough for TMA, and other
    /// copies need all 128. The other `Consumers` warpgroups run `consume`, with the registers that
    /// the first can spare.
    ///
    /// # Panics
    /// If the block is not one warpgroup more than `Consumers`, or the cluster is not `Cluster`.
    #[deprecated = "state the pipeline's ends with `Between`, and call `split_block`"]
    #[inline(always)]
    #[track_caller]
    pub fn specialize<Producers: Count, Consumers: Count>(
        self,
        produce: impl FnOnce(Producer<S, Stages, Producers, Cluster>),
        consume: impl FnOnce(Consumer<S, Stages, Cluster>),
    ) {
        check_block(
            "a producer and these consumers",
            (Consumers::COUNT + 1) * Warpgroup::THREADS,
        );
        assert!(
            Cluster::COUNT == 1 || cluster_dim().get() == Cluster::COUNT,
            "the pipeline is for another size of cluster"
        );
        type Stated<S, Stages, Cluster, P, C> = Pipeline<S, Stages, Cluster, Between<P, C>>;
        // SAFETY: it takes the same bytes as this one, which is gone.
        let pipeline: Stated<S, Stages, Cluster, Producers, Consumers> = unsafe {
            initialize::<Stated<S, Stages, Cluster, Producers, Consumers>>(
                self.address,
                Cluster::COUNT,
            );
            Shared::place(self.address)
        };
        let producer = role::<Const<1>>(|warpgroup| {
            if let Some(threads) = warpgroup.elect() {
                produce(pipeline.producer(threads));
            }
        });
        let consumers = role::<Consumers>(|warpgroup| consume(pipeline.consumer(warpgroup)));
        // The optimiser keeps one arm. With more blocks, every thread keeps what it has.
        match self.blocks_per_sm {
            1 => split::<Budget<Producers, Consumers, 1>, _>(producer, consumers),
            2 => split::<Budget<Producers, Consumers, 2>, _>(producer, consumers),
            _ => split_block::<Budget<Producers, Consumers, 1>>((producer, consumers)),
        }
    }
}

#[inline(always)]
#[track_caller]
fn split<B: LaunchBounds + Count, Consumers: Count>(
    producer: Role<Const<1>, Const<0>, impl FnOnce(Warpgroup)>,
    consumers: Role<Consumers, Const<0>, impl FnOnce(Warpgroup)>,
) {
    split_block::<B>((producer.registers::<B>(), consumers));
}

/// A block of a producer and `Consumers` warpgroups, of which a multiprocessor holds `BLOCKS`.
///
/// It counts the registers that the producer keeps, or is zero if it has none to spare.
struct Budget<Producers, Consumers, const BLOCKS: usize>(PhantomData<(Producers, Consumers)>);

impl<Producers, Consumers: Count, const BLOCKS: usize> LaunchBounds
    for Budget<Producers, Consumers, BLOCKS>
{
    const BLOCK: Block = Block {
        threads: (Consumers::COUNT + 1) * Warpgroup::THREADS,
        per_multiprocessor: BLOCKS,
    };
}

impl<Producers: Count, Consumers: Count, const BLOCKS: usize> Count
    for Budget<Producers, Consumers, BLOCKS>
{
    const COUNT: usize = match ProducerRegisters::<Producers>::COUNT {
        kept if kept < Self::BLOCK.at_launch() => kept,
        _ => 0,
    };
}

// SAFETY: the ring's stages and barriers lie within these bytes.
unsafe impl<S: Shared, Stages: Count, Cluster: Count> Shared for Pipeline<S, Stages, Cluster> {
    const BYTES: usize = Ring::<S, Stages>::BYTES_WITH_BARRIERS;
    const ALIGN: usize = Ring::<S, Stages>::ALIGN;

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self {
            address,
            blocks_per_sm: 0,
            contents: PhantomData,
        }
    }

    #[inline(always)]
    fn set_blocks_per_sm(&mut self, blocks: usize) {
        self.blocks_per_sm = blocks as u32;
    }
}
