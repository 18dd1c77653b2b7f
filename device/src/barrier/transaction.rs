//! Barriers that wait for copies to land.

use core::cell::Cell;
use core::marker::PhantomData;

use tilewright_layout::{Const, Count, Invariant};

use super::{MBarrier, fence_async_proxy, fence_if_touched};
use crate::async_copy::{AsyncCopies, commit_copies, wait_for_copies};
use crate::shared::Barriers;
use crate::thread::thread_idx_x;
use crate::{Elected, Shared, Warpgroup};

/// Buffers `S` in shared memory, with a barrier that says when the copies into them have landed.
///
/// `Threads` threads fill it: 1 for TMA, or a warpgroup's 128. It may be filled again once every
/// reader has waited for the last filling and is done with it, which a [`Pipeline`](crate::Pipeline)
/// sees to by itself. Needs sm_90a.
///
/// ```
/// use tilewright_device::prelude::*;
/// use tilewright_device::{ByRows, Panels, TmaMatrix, TransactionBarrier, role, split_block};
///
/// type Tile = shape!(64, 64);
/// type Staged = Panels<f16, Tile, ByRows>;
///
/// #[kernel(arch = "sm_90a", threads = 128)]
/// pub fn corner(
///     source: TmaMatrix<f16, Staged>,
///     target: MatrixMut<f16>,
///     #[shared] staged: TransactionBarrier<LdsTile<f16, Staged>>,
/// ) {
///     split_block::<Self>((role::<Const<1>>(|warpgroup| {
///         if let Some(thread) = warpgroup.elect() {
///             staged.fill(thread, |tile, delivery| delivery.copy(&source.tile::<Tile>((0, 0)), tile));
///         }
///         Const::<128>::copy(&staged.wait(), &mut target.tile::<Tile>((0, 0)));
///     }),));
/// }
/// ```
#[derive(Debug)]
pub struct TransactionBarrier<S = (), Threads = Const<1>> {
    address: u32,
    /// In a cell, so that the closures of several roles can borrow the handle.
    parity: Cell<u32>,
    contents: Invariant<(S, Threads)>,
}

impl<S: Shared, Threads: Count> TransactionBarrier<S, Threads> {
    const BARRIER: usize = S::BYTES.next_multiple_of(MBarrier::BYTES);

    /// Has `load` start copies, and ends the phase when they have landed.
    ///
    /// One thread returns at once. A warpgroup first waits for those that it makes without TMA.
    #[inline]
    pub fn fill(&self, _: Elected<Threads>, load: impl FnOnce(&mut S, &mut Delivery<Threads>)) {
        // The readers of the last filling hand nothing back, so this is the one place for their fence.
        fence_async_proxy();
        let (mut buffers, mut delivery) = (self.buffers(), Delivery::new(self.barrier()));
        load(&mut buffers, &mut delivery);
        if const { Threads::COUNT == 1 } {
            fence_if_touched(&buffers);
            return delivery.arrive();
        }
        commit_copies();
        wait_for_copies::<Const<0>>();
        fence_async_proxy();
        self.barrier().arrive_if(true);
    }

    /// Waits for the next filling that this thread has not yet seen, and gives the buffers.
    #[inline]
    pub fn wait(&self) -> S {
        self.barrier().wait(self.parity.get());
        self.parity.set(self.parity.get() ^ 1);
        self.buffers()
    }

    #[inline]
    fn buffers(&self) -> S {
        // SAFETY: the buffers come first in the bytes that it was placed in.
        unsafe { S::place(self.address) }
    }

    #[inline]
    fn barrier(&self) -> MBarrier {
        // SAFETY: it follows the buffers, within `BYTES`.
        unsafe { MBarrier::at(self.address + Self::BARRIER as u32) }
    }
}

// SAFETY: the buffers and the barrier lie within these bytes, each aligned.
unsafe impl<S: Shared, Threads: Count> Shared for TransactionBarrier<S, Threads> {
    const BYTES: usize = Self::BARRIER + MBarrier::BYTES;
    const ALIGN: usize = S::ALIGN.next_multiple_of(MBarrier::BYTES);
    const BARRIERS: Barriers = Barriers::in_memory(1).around::<S>();

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self {
            address,
            parity: Cell::new(0),
            contents: PhantomData,
        }
    }

    #[inline]
    unsafe fn initialize(address: u32) {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::place(address) }
            .barrier()
            .init(Threads::COUNT);
    }
}

/// Takes the copies that a barrier waits for, from a producer of `Threads` threads.
#[derive(Debug)]
pub struct Delivery<Threads = Const<1>, Cluster = Const<1>> {
    barrier: MBarrier,
    bytes: u32,
    team: Invariant<(Threads, Cluster)>,
}

impl<Threads: Count, Cluster: Count> Delivery<Threads, Cluster> {
    #[inline]
    pub(crate) const fn new(barrier: MBarrier) -> Self {
        Self {
            barrier,
            bytes: 0,
            team: PhantomData,
        }
    }

    /// Has one thread `start` bulk copies of this size, with the barrier that they must signal.
    #[inline]
    pub(crate) fn bulk(&mut self, bytes: usize, start: impl FnOnce(MBarrier)) {
        if const { Threads::COUNT == 1 } {
            self.bytes += bytes as u32;
            start(self.barrier);
        } else if thread_idx_x().is_multiple_of(Warpgroup::THREADS) {
            self.barrier.expect(bytes as u32);
            start(self.barrier);
        }
    }

    /// A lone producer's arrival. The bytes may land first: the phase cannot end without it.
    #[inline]
    pub(crate) fn arrive(self) {
        self.barrier.arrive_expecting(self.bytes);
    }
}

impl<Threads: Count, Cluster> AsyncCopies for Delivery<Threads, Cluster> {
    type Threads = WholeWarpgroup<Threads>;
}

/// A lone producer never waits for `cp.async`, so it must not start any.
#[doc(hidden)]
#[derive(Debug)]
pub struct WholeWarpgroup<Threads>(Invariant<Threads>);

impl<Threads: Count> Count for WholeWarpgroup<Threads> {
    const COUNT: usize = {
        assert!(
            Threads::COUNT > 1,
            "copies other than TMA's need a producer of 128 threads"
        );
        Threads::COUNT
    };
}
