//! The pipeline in which every thread both copies and computes.

use core::marker::PhantomData;
use core::ops::Range;

use tilewright_layout::{Const, Count, Invariant};

use super::Ring;
use crate::Shared;
use crate::async_copy::{BlockCopies, commit_copies, wait_for_copies};
use crate::shared::Barriers;
use crate::thread::sync_threads;

/// `Stages` buffers of type `S` in shared memory, which a whole block fills by `cp.async` and then
/// computes on, with one barrier a step.
#[derive(Debug)]
pub struct Multistage<S, Stages> {
    address: u32,
    contents: Invariant<(S, Stages)>,
}

/// The groups of copies that may be in flight while a step computes, besides the one just started.
struct Ahead<Stages>(PhantomData<Stages>);

impl<Stages: Count> Count for Ahead<Stages> {
    const COUNT: usize = Stages::COUNT - 2;
}

impl<S: Shared, Stages: Count> Multistage<S, Stages> {
    /// For each step, has `load` start copies into a stage, and later has `compute` use them.
    ///
    /// All `Threads` threads of the block must call it. When it returns, the stages are free.
    #[inline]
    pub fn run<Threads: Count>(
        &mut self,
        steps: Range<usize>,
        mut load: impl FnMut(usize, &mut S, &mut BlockCopies<Threads>),
        mut compute: impl FnMut(usize, &S),
    ) {
        let mut ring = Ring::<S, Stages>::new(self.address);
        // A position along a mode has 32 bits in a kernel, and 64 would double the loop's own work.
        let (first, end) = (steps.start as u32, steps.end as u32);
        let lead = Stages::COUNT as u32 - 1;
        let mut fill = |step: u32, ring: &mut Ring<S, Stages>| {
            if step < end {
                load(step as usize, &mut ring.buffers(), &mut BlockCopies::new());
            }
            // An empty group keeps the count that the waits rely on.
            commit_copies();
            ring.advance();
        };
        for ahead in 0..lead {
            fill(first + ahead, &mut ring);
        }
        for step in first..end {
            wait_for_copies::<Ahead<Stages>>();
            // Everyone's copies for this step have landed, and the last step's stage is free.
            sync_threads();
            fill(step + lead, &mut ring);
            // The stage after the newest is the oldest.
            compute(step as usize, &ring.buffers());
        }
        wait_for_copies::<Const<0>>();
        sync_threads();
    }
}

// SAFETY: the ring's stages lie within these bytes, and it uses no barriers.
unsafe impl<S: Shared, Stages: Count> Shared for Multistage<S, Stages> {
    const BYTES: usize = {
        assert!(Stages::COUNT >= 2, "a pipeline needs at least two stages");
        Ring::<S, Stages>::BYTES
    };
    const BARRIERS: Barriers = Barriers::NONE.around::<S>();
    const ALIGN: usize = Ring::<S, Stages>::ALIGN;

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self {
            address,
            contents: PhantomData,
        }
    }
}
