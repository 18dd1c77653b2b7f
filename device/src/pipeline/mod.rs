//! Rings of shared-memory stages that keep copies in flight while earlier stages are computed on.

mod consumer;
mod multistage;
mod producer;
mod ring;
mod specialize;

use core::marker::PhantomData;

pub use consumer::{Consumer, Stage};
pub use multistage::Multistage;
pub use producer::{Producer, ProducerRegisters};
use ring::Ring;
use tilewright_layout::{Const, Count, Invariant, unroll};

use crate::shared::Barriers;
use crate::{Elected, Shared, Warpgroup};

/// `Stages` buffers of type `S` in shared memory, which a producer fills and consumers drain in turn.
///
/// `Ends` is a [`Between`]. Each stage has a barrier that says it is full, and one that says it is
/// empty again. With a `Cluster` of several blocks, a stage is empty only once all their consumers
/// are done with it, so that one block's producer may fill it for all. Needs sm_90a.
///
/// ```
/// use tilewright_device::prelude::*;
/// use tilewright_device::{Between, ByRows, Panels, Pipeline, TmaMatrix, role, split_block};
///
/// type Tile = shape!(64, 64);
/// type Staged = Panels<f16, Tile, ByRows>;
///
/// #[kernel(arch = "sm_90a", threads = 256)]
/// pub fn first_columns(
///     source: TmaMatrix<f16, Staged>,
///     mut target: MatrixMut<f16>,
///     #[shared] tiles: Pipeline<LdsTile<f16, Staged>, Const<4>, Const<1>, Between<Const<1>, Const<1>>>,
/// ) {
///     let rows = 0..source.tile_count::<Tile>().0;
///     let load = role::<Const<1>>(|warpgroup| {
///         let Some(thread) = warpgroup.elect() else { return };
///         let mut producer = tiles.producer(thread);
///         for row in rows.clone() {
///             producer.fill(|tile, delivery| delivery.copy(&source.view().tile::<Tile>((row, 0)), tile));
///         }
///     });
///     let store = role::<Const<1>>(|warpgroup| {
///         let mut consumer = tiles.consumer(warpgroup);
///         for row in rows.clone() {
///             Const::<128>::copy(&consumer.wait(), &mut target.view_mut().tile::<Tile>((row, 0)));
///         }
///     });
///     split_block::<Self>((load, store));
/// }
/// ```
#[derive(Debug)]
pub struct Pipeline<S, Stages, Cluster = Const<1>, Ends = ()> {
    address: u32,
    /// The kernel's, for a pipeline that splits the block itself. Zero if it is not known.
    blocks_per_sm: u32,
    contents: Invariant<(S, Stages, Cluster, Ends)>,
}

/// The ends of a [`Pipeline`]: each stage is filled by `Producers` threads, which are 1 for TMA and
/// 128 for other copies, and drained by `Consumers` warpgroups of each block.
#[derive(Debug)]
pub struct Between<Producers, Consumers>(Invariant<(Producers, Consumers)>);

impl<S: Shared, Stages: Count, Cluster: Count, Producers: Count, Consumers: Count>
    Pipeline<S, Stages, Cluster, Between<Producers, Consumers>>
{
    /// The end that fills it, at the first stage. Call it once: the handle keeps the phase.
    #[inline]
    pub fn producer(&self, _: Elected<Producers>) -> Producer<S, Stages, Producers, Cluster> {
        Producer::new(self.address)
    }

    /// An end that drains it, at the first stage. Call it once: the handle keeps the phase.
    #[inline]
    pub fn consumer(&self, warpgroup: Warpgroup) -> Consumer<S, Stages, Cluster> {
        Consumer::new(self.address, warpgroup)
    }
}

// SAFETY: the ring's stages and barriers lie within these bytes.
unsafe impl<S: Shared, Stages: Count, Cluster: Count, Producers: Count, Consumers: Count> Shared
    for Pipeline<S, Stages, Cluster, Between<Producers, Consumers>>
{
    const BYTES: usize = Ring::<S, Stages>::BYTES_WITH_BARRIERS;
    const ALIGN: usize = Ring::<S, Stages>::ALIGN;
    const BARRIERS: Barriers = Barriers::in_memory(Consumers::COUNT * Warpgroup::THREADS)
        .across(Cluster::COUNT)
        .around::<S>();

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self {
            address,
            blocks_per_sm: 0,
            contents: PhantomData,
        }
    }

    #[inline]
    unsafe fn initialize(address: u32) {
        let mut ring = Ring::<S, Stages>::new(address);
        unroll::<Stages>(|_| {
            ring.full().init(Producers::COUNT);
            ring.empty()
                .init(Cluster::COUNT * Consumers::COUNT * Warpgroup::WARPS);
            ring.advance();
        });
    }
}
