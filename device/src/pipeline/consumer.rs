//! The end of a pipeline that drains it.

use core::marker::PhantomData;
use core::ops::Deref;

use tilewright_layout::{Const, Count, Invariant};

use super::Ring;
use crate::barrier::{MBarrier, fence_if_touched};
use crate::thread::{lane_idx, sync_warp};
use crate::{Shared, Warpgroup};

/// An end of a [`Pipeline`](crate::Pipeline) that drains it. It waits for or skips every stage.
#[derive(Debug)]
pub struct Consumer<S, Stages, Cluster = Const<1>> {
    ring: Ring<S, Stages>,
    warpgroup: Warpgroup,
    cluster: Invariant<Cluster>,
}

impl<S: Shared, Stages: Count, Cluster: Count> Consumer<S, Stages, Cluster> {
    #[inline]
    pub(super) const fn new(address: u32, warpgroup: Warpgroup) -> Self {
        Self {
            ring: Ring::new(address),
            warpgroup,
            cluster: PhantomData,
        }
    }

    /// The warpgroup that this thread is in.
    #[inline]
    pub const fn warpgroup(&self) -> Warpgroup {
        self.warpgroup
    }

    /// Waits for the next stage to be full.
    #[inline]
    pub fn wait(&mut self) -> Stage<S, Cluster> {
        self.ring.full().wait(self.ring.parity);
        let stage = Stage {
            buffers: self.ring.buffers(),
            empty: self.ring.empty(),
            cluster: PhantomData,
        };
        self.ring.advance();
        stage
    }

    /// Passes over stages that other warpgroups drain.
    ///
    /// A barrier tells only two laps of the ring apart. So before its next [`wait`](Self::wait),
    /// this warpgroup must know that they have had those stages, as a [`Turn`](crate::Turn) tells it.
    #[inline]
    pub fn skip(&mut self, stages: usize) {
        self.ring.advance_by(stages as u32);
    }
}

/// A full stage, lent for reading. Dropping it, which a warp does together, hands it back.
///
/// A thread that has read it first fences, so that TMA cannot overwrite what is still being read.
/// A stage that only `wgmma` has read needs no fence, and has none.
#[derive(Debug)]
pub struct Stage<S: Shared, Cluster: Count = Const<1>> {
    buffers: S,
    empty: MBarrier,
    cluster: Invariant<Cluster>,
}

impl<S: Shared, Cluster: Count> Deref for Stage<S, Cluster> {
    type Target = S;

    #[inline]
    fn deref(&self) -> &S {
        &self.buffers
    }
}

impl<S: Shared, Cluster: Count> Drop for Stage<S, Cluster> {
    #[inline]
    fn drop(&mut self) {
        fence_if_touched(&self.buffers);
        sync_warp();
        if const { Cluster::COUNT == 1 } {
            self.empty.arrive_if(lane_idx() == 0);
        } else {
            self.empty
                .arrive_in_block_if(lane_idx(), lane_idx() < Cluster::COUNT);
        }
    }
}
