//! Whether a thread has itself read or written a shared tile, as opposed to TMA and `wgmma`.
//!
//! Those two go through the async proxy, and only a fence orders them after a thread's access. The
//! optimiser folds this flag, so a tile that only they use costs no fence and no test.

/// Set by each access through one handle. Only sm_90a has an async proxy, so elsewhere it is empty.
#[derive(Debug, Default)]
pub(super) struct Touch(#[cfg(tilewright_arch = "sm_90a")] core::cell::Cell<bool>);

impl Touch {
    #[inline(always)]
    pub(super) fn set(&self) {
        #[cfg(tilewright_arch = "sm_90a")]
        self.0.set(true);
    }

    #[inline(always)]
    pub(super) fn is_set(&self) -> bool {
        cfg_select! {
            tilewright_arch = "sm_90a" => self.0.get(),
            _ => false,
        }
    }
}
