//! The hardware's numbered barriers, for part of a block.

use core::marker::PhantomData;

use tilewright_layout::{Count, Invariant};

use crate::shared::Barriers;
use crate::thread::WARP_SIZE;
use crate::{Shared, collective_ptx};

/// Barrier 0 is the block's, and 1 to 8 are the warpgroups' own.
const FIRST: usize = 9;
const COUNT: usize = 16 - FIRST;

/// A barrier for `Threads` threads of a block, in whole warps, of which some may not wait.
///
/// It takes no memory. `ID` is 0 to 6, and a kernel that declares one twice does not compile.
///
/// ```
/// use tilewright_device::NamedBarrier;
/// use tilewright_device::prelude::*;
///
/// /// The first warp hands a value to the second, and does not wait for it.
/// #[kernel(threads = 64)]
/// pub fn hand_over(
///     mut values: VectorMut<f32>,
///     #[shared] mut note: LdsTile<f32, layout!(32)>,
///     #[shared] written: NamedBarrier<0, Const<64>>,
/// ) {
///     if warp_idx().get() == 0 {
///         note.set(lane_idx(), 1.0);
///         written.arrive();
///     } else {
///         written.sync();
///         values.set(lane_idx(), note.get(lane_idx()));
///     }
/// }
/// ```
///
/// ```compile_fail,E0080
/// # use tilewright_device::{NamedBarrier, prelude::*};
/// #[kernel(threads = 64)]
/// pub fn twice(#[shared] _a: NamedBarrier<3, Const<64>>, #[shared] _b: NamedBarrier<3, Const<32>>) {}
/// ```
#[derive(Debug)]
pub struct NamedBarrier<const ID: usize, Threads>(Invariant<Threads>);

impl<const ID: usize, Threads: Count> NamedBarrier<ID, Threads> {
    /// Arrives, and waits for the others. The whole warp must call it together.
    #[inline]
    pub fn sync(&self) {
        // SAFETY: a barrier touches no memory.
        unsafe { collective_ptx!("bar.sync {}, {};", const FIRST + ID, const Threads::COUNT) }
    }

    /// Arrives and goes on. Those who wait then see what this thread wrote before.
    ///
    /// The whole warp must call it together.
    #[inline]
    pub fn arrive(&self) {
        // SAFETY: a barrier touches no memory.
        unsafe { collective_ptx!("bar.arrive {}, {};", const FIRST + ID, const Threads::COUNT) }
    }
}

// SAFETY: it reaches no memory.
unsafe impl<const ID: usize, Threads: Count> Shared for NamedBarrier<ID, Threads> {
    const BYTES: usize = 0;
    const ALIGN: usize = 1;
    const BARRIERS: Barriers = {
        assert!(ID < COUNT, "the ID of a `NamedBarrier` is 0 to 6");
        assert!(
            Threads::COUNT > 0 && Threads::COUNT.is_multiple_of(WARP_SIZE),
            "a `NamedBarrier` is for a multiple of 32 threads"
        );
        Barriers::named(ID, Threads::COUNT)
    };

    #[inline]
    unsafe fn place(_: u32) -> Self {
        Self(PhantomData)
    }
}
