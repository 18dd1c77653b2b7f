//! Hopper's barriers in shared memory, which count arrivals and bytes.

use crate::{Shared, ptx};

/// The address of one barrier.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MBarrier(u32);

impl MBarrier {
    pub(crate) const BYTES: usize = 8;

    /// # Safety
    /// The address must be 8 aligned bytes of shared memory that hold nothing else.
    #[inline]
    pub(crate) const unsafe fn at(address: u32) -> Self {
        Self(address)
    }

    #[inline]
    pub(crate) const fn address(self) -> u32 {
        self.0
    }

    /// Starts phase 0, and sets how many arrivals end each phase.
    #[inline]
    pub(crate) fn init(self, arrivals: usize) {
        // SAFETY: it writes only the barrier.
        unsafe {
            ptx!("mbarrier.init.shared::cta.b64 [{}], {};", in(reg32) self.0, in(reg32) arrivals as u32)
        }
    }

    /// Arrives if `condition` holds, with no branch.
    #[inline]
    pub(crate) fn arrive_if(self, condition: bool) {
        // SAFETY: it writes only the barrier.
        unsafe {
            ptx!(
                "{{ .reg .pred arrives; setp.ne.u32 arrives, {}, 0;",
                "@arrives mbarrier.arrive.shared::cta.b64 _, [{}]; }}",
                in(reg32) u32::from(condition),
                in(reg32) self.0,
            );
        }
    }

    /// Arrives on the same barrier in a block of this cluster, if `condition` holds.
    #[inline]
    pub(crate) fn arrive_in_block_if(self, rank: usize, condition: bool) {
        // SAFETY: it writes only the barrier, which every block of the cluster has.
        unsafe {
            ptx!(
                "{{ .reg .pred arrives; .reg .b32 remote; setp.ne.u32 arrives, {}, 0;",
                "@arrives mapa.shared::cluster.u32 remote, {}, {};",
                "@arrives mbarrier.arrive.shared::cluster.b64 _, [remote]; }}",
                in(reg32) u32::from(condition),
                in(reg32) self.0,
                in(reg32) rank as u32,
            );
        }
    }

    /// Keeps the phase open until bulk copies have delivered `bytes` more.
    #[inline]
    pub(crate) fn expect(self, bytes: u32) {
        // SAFETY: it writes only the barrier.
        unsafe {
            ptx!("mbarrier.expect_tx.shared::cta.b64 [{}], {};", in(reg32) self.0, in(reg32) bytes)
        }
    }

    /// Arrives, and keeps the phase open until bulk copies have delivered `bytes`.
    #[inline]
    pub(crate) fn arrive_expecting(self, bytes: u32) {
        // SAFETY: it writes only the barrier.
        unsafe {
            ptx!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", in(reg32) self.0, in(reg32) bytes)
        }
    }

    /// Waits until the phase with this parity has ended. On a new barrier, parity 1 passes at once.
    #[inline]
    #[allow(
        named_asm_labels,
        reason = "in PTX, braces keep a label apart from its copies"
    )]
    pub(crate) fn wait(self, parity: u32) {
        // SAFETY: it reads only the barrier.
        unsafe {
            ptx!(
                "{{ .reg .pred ended;",
                "waiting: mbarrier.try_wait.parity.shared::cta.b64 ended, [{}], {};",
                "@!ended bra waiting; }}",
                in(reg32) self.0,
                in(reg32) parity,
            );
        }
    }
}

/// Orders this thread's accesses to shared memory before those of TMA and `wgmma`, once a barrier
/// follows: they see its writes, and TMA does not overwrite what it is still reading.
#[inline]
pub fn fence_async_proxy() {
    // SAFETY: a fence changes no memory.
    unsafe { ptx!("fence.proxy.async.shared::cta;") }
}

/// Fences if this thread has itself read or written `buffers`.
#[inline(always)]
pub(crate) fn fence_if_touched(buffers: &impl Shared) {
    if buffers.is_touched() {
        fence_async_proxy();
    }
}
