//! Warpgroups: the four warps that share a `wgmma`, a named barrier and a register budget.

use core::marker::PhantomData;

use tilewright_layout::{Const, Count, Invariant, unroll};

use crate::shared::Barriers;
use crate::thread::{WARP_SIZE, elect_one, fresh_thread_idx};
use crate::{Shared, collective_ptx, ptx};

/// One of the warpgroups of a [role](crate::role), as its threads see it.
#[derive(Clone, Copy, Debug)]
pub struct Warpgroup {
    index: u32,
    in_role: u32,
    barrier: u32,
    is_first_warp: bool,
}

impl Warpgroup {
    /// Threads in a warpgroup.
    pub const THREADS: usize = 128;
    pub(crate) const WARPS: usize = Self::THREADS / WARP_SIZE;

    /// The warpgroup of this warp of the block, in a role of `count` from the warpgroup `first` on.
    #[inline]
    pub(crate) const fn of_warp(warp: usize, first: usize, count: usize) -> Self {
        let in_block = (warp / Self::WARPS) as u32;
        Self {
            index: in_block - first as u32,
            in_role: count as u32,
            // Barrier 0 is the block's, which has at most 8 warpgroups.
            barrier: if in_block == 0 { 8 } else { in_block },
            is_first_warp: warp.is_multiple_of(Self::WARPS),
        }
    }

    /// Its index among the warpgroups of its role.
    #[inline]
    pub const fn index(self) -> usize {
        self.index as usize
    }

    /// The same, as a value that the compiler takes to be new.
    ///
    /// What follows from it, such as the descriptors of a tile that stays for a whole loop, is then
    /// computed where it is used. Otherwise it is computed ahead of the loop, and holds registers.
    #[inline]
    pub fn fresh_index(self) -> usize {
        let mut index = self.index;
        // SAFETY: it is only a comment, so the index is still one of its role's.
        unsafe {
            ptx!("/* {} */", inout(reg32) index, options(nomem));
            core::hint::assert_unchecked(index < self.in_role);
        }
        index as usize
    }

    /// The number of warpgroups in its role.
    #[inline]
    pub(crate) const fn in_role(self) -> usize {
        self.in_role as usize
    }

    /// This thread's index in it.
    #[inline]
    pub fn thread(self) -> usize {
        fresh_thread_idx() % Self::THREADS
    }

    /// Waits for its threads, and orders their accesses to memory.
    #[inline]
    pub fn sync(self) {
        // SAFETY: a barrier touches no memory.
        unsafe { collective_ptx!("bar.sync {}, 128;", in(reg32) self.barrier) }
    }

    /// As [`sync`](Self::sync), and tells every thread whether `condition` holds in any.
    #[inline]
    pub fn sync_any(self, condition: bool) -> bool {
        let mut any = u32::from(condition);
        // SAFETY: it touches only its operand.
        unsafe {
            collective_ptx!(
                "{{ .reg .pred any; setp.ne.u32 any, {0}, 0;",
                "bar.red.or.pred any, {1}, 128, any; selp.u32 {0}, 1, 0, any; }}",
                inout(reg32) any,
                in(reg32) self.barrier,
            );
        }
        // This tells `ptxas` that a branch on it is uniform, and with it any loop around that.
        crate::warp::broadcast(any).get() != 0
    }

    /// Picks `Threads` of its threads, 1 or all 128, and the same each time. All must call it together.
    ///
    /// Unlike a test of the thread's index, this tells `ptxas` that one thread runs the branch.
    #[inline]
    pub fn elect<Threads: Count>(self) -> Option<Elected<Threads>> {
        const {
            assert!(
                matches!(Threads::COUNT, 1 | Self::THREADS),
                "a producer has 1 or 128 threads"
            )
        };
        (Threads::COUNT > 1 || self.is_leader()).then_some(Elected(PhantomData))
    }

    /// True in one of its threads, the same each time. All must call it together.
    #[inline]
    pub(crate) fn is_leader(self) -> bool {
        self.is_first_warp && elect_one()
    }
}

/// Proof that the code runs on `Threads` threads of a warpgroup: see [`Warpgroup::elect`].
#[derive(Debug)]
pub struct Elected<Threads = Const<1>>(Invariant<Threads>);

impl<Threads> Clone for Elected<Threads> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<Threads> Copy for Elected<Threads> {}

/// Shared memory with an `S` for each of the `C` warpgroups of a role.
#[derive(Debug)]
pub struct PerWarpgroup<S, C> {
    address: u32,
    contents: Invariant<(S, C)>,
}

impl<S: Shared, C: Count> PerWarpgroup<S, C> {
    const STRIDE: usize = S::BYTES.next_multiple_of(S::ALIGN);

    /// This warpgroup's own.
    ///
    /// # Panics
    /// If the role has more than `C`.
    #[inline]
    #[track_caller]
    pub fn of(self, warpgroup: Warpgroup) -> S {
        assert!(
            warpgroup.index() < C::COUNT,
            "this warpgroup has no shared memory of its own"
        );
        // SAFETY: it is one of the `C` aligned places, and no other warpgroup has that index.
        unsafe { S::place(self.address + warpgroup.index * Self::STRIDE as u32) }
    }
}

// SAFETY: `of` stays within `C` strides of the address.
unsafe impl<S: Shared, C: Count> Shared for PerWarpgroup<S, C> {
    const BYTES: usize = C::COUNT * Self::STRIDE;
    const ALIGN: usize = S::ALIGN;
    const BARRIERS: Barriers = S::BARRIERS.repeated();

    #[inline]
    unsafe fn initialize(address: u32) {
        // SAFETY: each is one of the `C` aligned places.
        unroll::<C>(|index| unsafe { S::initialize(address + (index * Self::STRIDE) as u32) });
    }

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self {
            address,
            contents: PhantomData,
        }
    }
}
