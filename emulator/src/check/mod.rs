//! Finds the hazards that a GPU passes over in silence.
//!
//! Races are judged by happens-before, so they are found whatever order the warps happened to run in.

mod arrivals;
mod clock;
mod global;
mod handover;
mod ledger;
mod order;
mod page;
mod registers;
mod shared;
mod tree;

pub(crate) use arrivals::Arrivals;
pub(crate) use clock::{Clock, Layer};
pub(crate) use global::{GlobalAccess, Proxy};
pub(crate) use handover::{Handovers, Sequences};
pub(crate) use ledger::{Ledger, Watch};
pub(crate) use order::{Order, Stamp, Viewpoint};
pub(crate) use registers::RegisterShadow;
pub(crate) use shared::{Effect, SharedAccess, SharedShadow};

use crate::FaultKind;

/// Memory is shadowed in aligned pieces of this many bytes, with a bit for each byte.
const GRANULE: u64 = 16;

/// A thread at an instruction.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Actor {
    /// Its warp's index in the cluster.
    pub(crate) warp: u16,
    pub(crate) lane: u8,
    pub(crate) pc: u32,
    /// None for the cluster that is running.
    pub(crate) cluster: Option<u32>,
}

/// A fault, before its actors are given their names.
pub(crate) struct Problem {
    pub(crate) kind: FaultKind,
    pub(crate) message: String,
    pub(crate) actor: Actor,
    pub(crate) other: Option<Actor>,
}

pub(crate) type Outcome<T = ()> = Result<T, Box<Problem>>;

impl Actor {
    /// Its thread's entry in clocks.
    pub(crate) fn entry(self) -> usize {
        32 * usize::from(self.warp) + usize::from(self.lane)
    }

    #[cold]
    pub(crate) fn problem(self, kind: FaultKind, message: impl Into<String>) -> Box<Problem> {
        Box::new(Problem {
            kind,
            message: message.into(),
            actor: self,
            other: None,
        })
    }

    #[cold]
    pub(crate) fn conflict(
        self,
        other: Self,
        kind: FaultKind,
        message: impl Into<String>,
    ) -> Box<Problem> {
        Box::new(Problem {
            kind,
            message: message.into(),
            actor: self,
            other: Some(other),
        })
    }
}

/// The bits for `size` bytes that lie within one granule.
fn byte_mask(address: u64, size: usize) -> u16 {
    (((1_u32 << size) - 1) << (address % GRANULE)) as u16
}
