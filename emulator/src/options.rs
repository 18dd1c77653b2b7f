//! How a launch is run and checked.

use std::num::NonZeroUsize;

use crate::{Progress, Survey};

/// How a launch is run. The default has every check on.
///
/// ```
/// let mut options = tilewright_emulator::Options::default();
/// options.checks.proxy_fences = false;
/// options.instruction_budget = 1_000_000;
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The hazards to look for.
    pub checks: Checks,
    /// The warp instructions that a block may execute before it is taken for an endless loop.
    /// After ten million, the count starts again whenever a counted loop comes nearer to its end.
    pub instruction_budget: u64,
    /// The host threads to spread clusters over; by default one for each core.
    pub host_threads: Option<NonZeroUsize>,
    /// The most clusters that run at once; by default as many as the GPU holds. The next starts
    /// only when one of them has ended, so with one, a wait for a later cluster is a deadlock.
    pub resident_clusters: Option<NonZeroUsize>,
    /// The order in which clusters start.
    pub cluster_order: ClusterOrder,
    /// Where to count the blocks that have ended.
    pub progress: Option<Progress>,
    /// Where to note the barriers, fences and waits that a launch can do without.
    pub survey: Option<Survey>,
}

/// An order in which a grid's clusters start. A GPU promises none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClusterOrder {
    /// By their index, x fastest.
    #[default]
    Forward,
    /// The last one first.
    Reversed,
    /// Shuffled with this seed.
    Shuffled(u64),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            checks: Checks::ALL,
            instruction_budget: 100_000_000,
            host_threads: None,
            resident_clusters: None,
            cluster_order: ClusterOrder::Forward,
            progress: None,
            survey: None,
        }
    }
}

/// The hazards that a GPU would pass over in silence.
///
/// What stops a GPU too (a bad or misaligned address, a deadlock, a trap) is always an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checks {
    /// Reads of shared memory that nothing wrote.
    pub uninitialized_shared: bool,
    /// Races in shared memory, and uses of a block's before it has started or after it may have exited.
    pub shared_races: bool,
    /// Threads' accesses that TMA or `wgmma` follows with no `fence.proxy` between.
    pub proxy_fences: bool,
    /// Registers of a `wgmma` used with no `wgmma.fence` before it or no wait after it.
    pub wgmma_registers: bool,
    /// Races in global memory, those with the previous kernel included.
    pub global_conflicts: bool,
    /// Barriers and collectives that some of their threads exit without reaching, and barriers
    /// that are used again too soon.
    pub divergence: bool,
}

impl Checks {
    /// Every check on.
    pub const ALL: Self = Self::uniform(true);
    /// Every check off.
    pub const NONE: Self = Self::uniform(false);

    const fn uniform(on: bool) -> Self {
        Self {
            uninitialized_shared: on,
            shared_races: on,
            proxy_fences: on,
            wgmma_registers: on,
            global_conflicts: on,
            divergence: on,
        }
    }
}

impl Default for Checks {
    fn default() -> Self {
        Self::ALL
    }
}
