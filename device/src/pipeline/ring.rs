//! A thread's place in a ring of stages.

use core::marker::PhantomData;

use tilewright_layout::{Count, Invariant};

use crate::Shared;
use crate::barrier::MBarrier;

/// In memory the stages come first, then any full barriers, then the empty ones.
#[derive(Debug)]
pub(super) struct Ring<S, Stages> {
    address: u32,
    stage: u32,
    /// Flips on each lap.
    pub(super) parity: u32,
    contents: Invariant<(S, Stages)>,
}

impl<S: Shared, Stages: Count> Ring<S, Stages> {
    pub(super) const ALIGN: usize = if S::ALIGN > MBarrier::BYTES {
        S::ALIGN
    } else {
        MBarrier::BYTES
    };
    const STRIDE: usize = S::BYTES.next_multiple_of(Self::ALIGN);
    pub(super) const BYTES: usize = {
        assert!(Stages::COUNT > 0, "a pipeline needs a stage");
        Stages::COUNT * Self::STRIDE
    };
    pub(super) const BYTES_WITH_BARRIERS: usize = Self::BYTES + 2 * Stages::COUNT * MBarrier::BYTES;

    /// Starts at the first stage of the ring that was placed at this address.
    #[inline]
    pub(super) const fn new(address: u32) -> Self {
        Self {
            address,
            stage: 0,
            parity: 0,
            contents: PhantomData,
        }
    }

    #[inline]
    pub(super) fn buffers(&self) -> S {
        // SAFETY: each stage has `STRIDE` aligned bytes of its own.
        unsafe { S::place(self.address + self.stage * Self::STRIDE as u32) }
    }

    #[inline]
    pub(super) fn full(&self) -> MBarrier {
        self.barrier(0)
    }

    #[inline]
    pub(super) fn empty(&self) -> MBarrier {
        self.barrier(1)
    }

    #[inline]
    pub(super) fn advance(&mut self) {
        let wraps = self.stage + 1 == Stages::COUNT as u32;
        self.stage = if wraps { 0 } else { self.stage + 1 };
        self.parity ^= u32::from(wraps);
    }

    #[inline]
    pub(super) fn advance_by(&mut self, stages: u32) {
        let ahead = self.stage + stages;
        self.stage = ahead % Stages::COUNT as u32;
        self.parity ^= ahead / Stages::COUNT as u32 % 2;
    }

    #[inline]
    fn barrier(&self, set: usize) -> MBarrier {
        let first = Self::BYTES + set * Stages::COUNT * MBarrier::BYTES;
        // SAFETY: only a ring that was given `BYTES_WITH_BARRIERS` asks for one.
        unsafe { MBarrier::at(self.address + self.stage * MBarrier::BYTES as u32 + first as u32) }
    }
}
