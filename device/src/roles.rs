//! Warp specialisation: a block's warpgroups run different code, with different numbers of registers.

use core::marker::PhantomData;

use tilewright_layout::message;
use tilewright_layout::{Const, Count, Invariant};

use crate::compiler::Definition;
use crate::group::check_block;
use crate::thread::warp_idx;
use crate::{Warpgroup, collective_ptx};

/// A thread has a multiple of this many, from `FEWEST` to `MOST`.
const STEP: usize = 8;
const FEWEST: usize = 24;
const MOST: usize = 256;

/// Runs each warpgroup's role. Call it as `split_block::<Self>(..)` from a kernel's whole block.
///
/// The roles are a tuple, and take the block's warpgroups in order. If some state their
/// [`registers`](Role::registers), the others share what the kernel's `threads` and `blocks_per_sm`
/// leave. Roles that do not add up to the block, or a budget that cannot be met, do not compile.
///
/// Registers are traded from what the launch gave, so only one call in a kernel may state any.
///
/// ```
/// use tilewright_device::prelude::*;
/// use tilewright_device::{role, split_block};
///
/// #[kernel(arch = "sm_90a", threads = 384)]
/// pub fn greet() {
///     let light = role::<Const<1>>(|_| {}).registers::<Const<24>>();
///     let heavy = role::<Const<2>>(|warpgroup| assert!(warpgroup.index() < 2)); // 240 each
///     split_block::<Self>((light, heavy));
/// }
/// ```
#[inline(always)]
#[track_caller]
pub fn split_block<Kernel: LaunchBounds>(roles: impl Roles) {
    roles.run::<Kernel>();
}

/// The role in which `Warpgroups` warpgroups each run `work`.
#[inline]
pub fn role<Warpgroups: Count>(
    work: impl FnOnce(Warpgroup),
) -> Role<Warpgroups, Const<0>, impl FnOnce(Warpgroup)> {
    Role {
        work,
        numbers: PhantomData,
    }
}

/// What some warpgroups of a block do: see [`role`] and [`split_block`].
#[derive(Debug)]
#[must_use = "a role runs only in `split_block`"]
pub struct Role<Warpgroups, Registers, Work> {
    work: Work,
    numbers: Invariant<(Warpgroups, Registers)>,
}

impl<Warpgroups, Work> Role<Warpgroups, Const<0>, Work> {
    /// Gives each of its threads `Registers` registers: a multiple of 8, from 24 to 256. Needs sm_90a.
    ///
    /// It gets more if the other roles leave some over.
    #[inline]
    pub fn registers<Registers: Count>(self) -> Role<Warpgroups, Registers, Work> {
        Role {
            work: self.work,
            numbers: PhantomData,
        }
    }
}

/// The numbers of `#[kernel(..)]` that decide a thread's registers. In a kernel, `Self` has them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel",
    note = "write `split_block::<Self>(..)` in a function marked `#[kernel]`"
)]
pub trait LaunchBounds {
    #[doc(hidden)]
    const BLOCK: Block;
}

impl<K: Definition> LaunchBounds for K {
    const BLOCK: Block = Block {
        threads: K::BOUNDS.threads,
        per_multiprocessor: match K::BOUNDS.blocks_per_sm {
            Some(blocks) => blocks,
            None => 1,
        },
    };
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub(crate) threads: usize,
    pub(crate) per_multiprocessor: usize,
}

impl Block {
    /// The registers that each thread starts with, which are all that the roles can trade.
    pub(crate) const fn at_launch(self) -> usize {
        tilewright_isa::REGISTERS / (self.threads * self.per_multiprocessor) / STEP * STEP
    }

    /// The registers of a thread in each role, given its (warpgroups, registers or 0).
    const fn budgets<const N: usize>(self, roles: [(usize, usize); N]) -> [usize; N] {
        let (mut stated, mut all, mut sharing, mut role) = (0, 0, 0, 0);
        while role < N {
            let (warpgroups, registers) = roles[role];
            if registers > 0 && (registers < FEWEST || registers > MOST || registers % STEP != 0) {
                message!(
                    "a role asks for {registers} registers, but a thread has a multiple of 8 from \
                     24 to 256"
                )
                .panic();
            }
            stated += warpgroups * registers;
            sharing += warpgroups * (registers == 0) as usize;
            all += warpgroups;
            role += 1;
        }
        if all * Warpgroup::THREADS != self.threads {
            message!(
                "the roles have {all} warpgroups of 128 threads, but the block has {} threads",
                self.threads
            )
            .panic();
        }
        let mut budgets = [self.at_launch(); N];
        if stated == 0 || self.at_launch() >= MOST {
            return budgets;
        }
        let (pool, least) = (all * self.at_launch(), stated + sharing * FEWEST);
        if least > pool {
            message!(
                "the roles need {} registers, but a block of {} threads has {} with blocks_per_sm \
                 = {}",
                least * Warpgroup::THREADS,
                self.threads,
                pool * Warpgroup::THREADS,
                self.per_multiprocessor
            )
            .panic();
        }
        let share = Self::share(pool - stated, sharing, MOST);
        let mut left = pool - stated - share * sharing;
        role = 0;
        while role < N {
            let (warpgroups, registers) = roles[role];
            budgets[role] = share;
            if registers > 0 {
                let more = Self::share(left, warpgroups, MOST - registers);
                budgets[role] = registers + more;
                left -= more * warpgroups;
            }
            role += 1;
        }
        budgets
    }

    const fn share(registers: usize, warpgroups: usize, most: usize) -> usize {
        match registers.checked_div(warpgroups) {
            Some(each) if each < most => each / STEP * STEP,
            _ => most,
        }
    }
}

/// A tuple of one to six [`Role`]s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of roles",
    note = "a lone role needs a comma: `split_block::<Self>((only,))`"
)]
pub trait Roles {
    #[doc(hidden)]
    fn run<Kernel: LaunchBounds>(self);
}

macro_rules! tuples {
    ([$($known:tt)*]) => {};
    ([$($known:tt)*] $next:tt $($rest:tt)*) => {
        tuples!(@one $($known)* $next);
        tuples!([$($known)* $next] $($rest)*);
    };
    (@one $(($index:tt $warpgroups:ident $registers:ident $work:ident))*) => {
        impl<$($warpgroups: Count, $registers: Count, $work: FnOnce(Warpgroup)),*> Roles
            for ($(Role<$warpgroups, $registers, $work>,)*)
        {
            #[inline(always)]
            #[track_caller]
            #[allow(unused_assignments)]
            fn run<Kernel: LaunchBounds>(self) {
                // It also spares each copy in a role its own test of the block's size.
                check_block("the roles", Kernel::BLOCK.threads);
                // `ptxas` moves registers only if each role is one arm of a single branch.
                let (warp, mut first) = (warp_idx().get(), 0);
                // SAFETY: the block has no more warps than this, as asserted above.
                unsafe { core::hint::assert_unchecked(warp < Kernel::BLOCK.threads / 32) };
                tuples!(@arms self, warp, first, Kernel, [$(($warpgroups::COUNT, $registers::COUNT)),*], $($index $warpgroups)*);
            }
        }
    };
    (@arms $roles:ident, $warp:ident, $first:ident, $kernel:ident, $all:tt, $($index:tt $warpgroups:ident)*) => {$(
        if $warp < ($first + $warpgroups::COUNT) * Warpgroup::WARPS {
            // SAFETY: `ptxas` fits the code that follows into this many registers.
            unsafe {
                if const { $kernel::BLOCK.budgets($all)[$index] < $kernel::BLOCK.at_launch() } {
                    collective_ptx!("setmaxnreg.dec.sync.aligned.u32 {};", const $kernel::BLOCK.budgets($all)[$index]);
                } else if const { $kernel::BLOCK.budgets($all)[$index] > $kernel::BLOCK.at_launch() } {
                    collective_ptx!("setmaxnreg.inc.sync.aligned.u32 {};", const $kernel::BLOCK.budgets($all)[$index]);
                }
            }
            return ($roles.$index.work)(Warpgroup::of_warp($warp, $first, $warpgroups::COUNT));
        }
        $first += $warpgroups::COUNT;
    )*};
}

tuples!([] (0 G0 R0 W0) (1 G1 R1 W1) (2 G2 R2 W2) (3 G3 R3 W3) (4 G4 R4 W4) (5 G5 R5 W5));

#[cfg(test)]
mod tests {
    use super::*;

    const fn block(threads: usize, per_multiprocessor: usize) -> Block {
        Block {
            threads,
            per_multiprocessor,
        }
    }

    #[test]
    fn budgets_follow_from_the_launch_bounds() {
        assert_eq!(block(384, 1).budgets([(1, 24), (2, 0)]), [24, 240]);
        assert_eq!(block(384, 1).budgets([(1, 32), (2, 0)]), [40, 232]);
        assert_eq!(block(640, 1).budgets([(1, 32), (4, 0)]), [32, 112]);
        assert_eq!(block(384, 2).budgets([(1, 32), (2, 0)]), [32, 104]);
        assert_eq!(
            block(512, 1).budgets([(1, 24), (1, 72), (2, 0)]),
            [24, 72, 208]
        );
    }

    #[test]
    fn nothing_is_traded_if_none_asks_or_all_have_the_most() {
        assert_eq!(block(384, 1).budgets([(1, 0), (2, 0)]), [168, 168]);
        assert_eq!(block(256, 1).budgets([(1, 32), (1, 0)]), [256, 256]);
    }

    #[test]
    #[should_panic = "the roles need 64512 registers, but a block of 384 threads has 30720 with blocks_per_sm = 2"]
    fn a_budget_beyond_the_block_is_refused() {
        block(384, 2).budgets([(1, 40), (2, 232)]);
    }

    #[test]
    #[should_panic = "the roles have 3 warpgroups of 128 threads, but the block has 256 threads"]
    fn roles_must_add_up_to_the_block() {
        block(256, 1).budgets([(1, 0), (2, 0)]);
    }
}
