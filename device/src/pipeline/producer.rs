//! The end of a pipeline that fills it.

use core::marker::PhantomData;

use tilewright_layout::{Const, Count, Invariant};

use super::Ring;
use crate::async_copy::{commit_copies, wait_for_copies};
use crate::barrier::fence_if_touched;
use crate::thread::fence_async_proxy;
use crate::{Delivery, Shared};

/// The end of a [`Pipeline`](crate::Pipeline) that fills it, held by `Threads` threads.
///
/// Dropping it hands over the stages that are still on their way.
#[derive(Debug)]
pub struct Producer<S: Shared, Stages: Count, Threads: Count = Const<1>, Cluster: Count = Const<1>>
{
    ring: Ring<S, Stages>,
    /// The oldest stage whose `cp.async` copies have not been waited for, and how many there are.
    oldest: Ring<S, Stages>,
    in_flight: u32,
    team: Invariant<(Threads, Cluster)>,
}

/// The [registers](crate::Role::registers) that suit a role in which `Threads` threads fill a pipeline.
#[doc(hidden)]
#[derive(Debug)]
pub struct ProducerRegisters<Threads>(Invariant<Threads>);

impl<Threads: Count> Count for ProducerRegisters<Threads> {
    /// Threads that copy for themselves keep an address for each of their rows.
    const COUNT: usize = if Threads::COUNT == 1 { 32 } else { 104 };
}

/// How many stages' copies stay in flight behind the newest. Consumers hold two stages at a time.
struct Lag<Stages>(PhantomData<Stages>);

impl<Stages: Count> Count for Lag<Stages> {
    const COUNT: usize = (Stages::COUNT - 1) / 2;
}

impl<S: Shared, Stages: Count, Threads: Count, Cluster: Count>
    Producer<S, Stages, Threads, Cluster>
{
    #[inline]
    pub(super) const fn new(address: u32) -> Self {
        Self {
            ring: Ring::new(address),
            oldest: Ring::new(address),
            in_flight: 0,
            team: PhantomData,
        }
    }

    /// Waits for the next stage to be empty, and has `load` start copies into it.
    ///
    /// Consumers get the stage when those copies have landed.
    #[inline]
    pub fn fill(&mut self, load: impl FnOnce(&mut S, &mut Delivery<Threads, Cluster>)) {
        self.ring.empty().wait(self.ring.parity ^ 1);
        let mut delivery = Delivery::new(self.ring.full());
        let mut buffers = self.ring.buffers();
        load(&mut buffers, &mut delivery);
        self.ring.advance();
        if const { Threads::COUNT == 1 } {
            fence_if_touched(&buffers);
            return delivery.arrive();
        }
        commit_copies();
        self.in_flight += 1;
        if self.in_flight > Lag::<Stages>::COUNT as u32 {
            wait_for_copies::<Lag<Stages>>();
            self.hand_over_oldest();
        }
    }

    /// `cp.async` writes as a thread does, so `wgmma` sees its bytes only after a proxy fence.
    #[inline]
    fn hand_over_oldest(&mut self) {
        fence_async_proxy();
        self.oldest.full().arrive_if(true);
        self.oldest.advance();
        self.in_flight -= 1;
    }
}

impl<S: Shared, Stages: Count, Threads: Count, Cluster: Count> Drop
    for Producer<S, Stages, Threads, Cluster>
{
    #[inline]
    fn drop(&mut self) {
        while self.in_flight > 0 {
            wait_for_copies::<Const<0>>();
            self.hand_over_oldest();
        }
        if const { Cluster::COUNT > 1 } {
            // Other blocks still arrive on this one's barriers, which must outlive that.
            for _ in 0..Stages::COUNT {
                self.ring.empty().wait(self.ring.parity ^ 1);
                self.ring.advance();
            }
        }
    }
}
