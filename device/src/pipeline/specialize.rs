//! A pipeline that does not state its ends, and so splits the block itself.

use core::marker::PhantomData;

use tilewright_layout::{Const, Count};

use super::{Between, Consumer, Pipeline, Producer, Ring};
use crate::roles::Block;
use crate::shared::initialize;
use crate::thread::{block_dim_x, cluster_dim};
use crate::{LaunchBounds, Shared, Warpgroup, role, split_block};

impl<S: Shared, Stages: Count, Cluster: Count> Pipeline<S, Stages, Cluster> {
    /// Sets the barriers up and runs each thread's role. The whole cluster must call it.
    ///
    /// `Producers` threads of the first warpgroup run `produce`: 1 is enough for TMA, and other
    /// copies need all 128. The other `Consumers` warpgroups run `consume`, with the registers that
    /// the first can spare, for which the kernel needs `blocks_per_sm = 1`.
    ///
    /// # Panics
    /// If the block is not one warpgroup more than `Consumers`, or the cluster is not `Cluster`.
    #[deprecated = "state the pipeline's ends with `Between`, and call `split_block`"]
    #[inline]
    #[track_caller]
    pub fn specialize<Producers: Count, Consumers: Count>(
        self,
        produce: impl FnOnce(Producer<S, Stages, Producers, Cluster>),
        consume: impl FnOnce(Consumer<S, Stages, Cluster>),
    ) {
        assert!(
            block_dim_x().get() == Alone::<Consumers>::BLOCK.threads,
            "the block must have a warpgroup for the producer and one for each consumer"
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
        let producer = producer.registers::<super::ProducerRegisters<Producers>>();
        split_block::<Alone<Consumers>>((producer, consumers));
    }
}

/// A block of a producer and `Consumers` warpgroups, which has a multiprocessor to itself.
struct Alone<Consumers>(PhantomData<Consumers>);

impl<Consumers: Count> LaunchBounds for Alone<Consumers> {
    const BLOCK: Block = Block {
        threads: (Consumers::COUNT + 1) * Warpgroup::THREADS,
        per_multiprocessor: 1,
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
            contents: PhantomData,
        }
    }
}
