//! Reads and writes global memory, and has each access checked.

use super::transfer::Transfer;
use super::{Cluster, Step};
use crate::FaultKind;
use crate::check::{Actor, Effect, GlobalAccess, Outcome, Proxy, Stamp, Viewpoint};
use crate::memory::Allocation;
use crate::program::Scope;

impl Cluster<'_> {
    /// An access from `viewpoint` that is over at its thread's present time.
    pub(super) fn global_access<'v>(
        &self,
        viewpoint: &'v Viewpoint,
        effect: Effect,
        scope: Option<Scope>,
    ) -> GlobalAccess<'v> {
        GlobalAccess {
            viewpoint,
            cluster: self.index as u32,
            warps_per_block: self.warps_per_block as u16,
            stamp: Stamp::Thread(self.order.time(viewpoint.actor.warp.into())),
            effect,
            scope,
            proxy: Proxy::Generic,
        }
    }

    /// An access of a bulk copy, which is over at `stamp`.
    pub(super) fn bulk_access<'v>(
        &self,
        transfer: &'v Transfer<'_>,
        effect: Effect,
        stamp: Stamp,
    ) -> GlobalAccess<'v> {
        let scope = (effect == Effect::Update).then_some(Scope::Gpu);
        GlobalAccess {
            stamp,
            proxy: self.checked(Proxy::Async),
            ..self.global_access(&transfer.start, effect, scope)
        }
    }

    fn checked(&self, proxy: Proxy) -> Proxy {
        if self.checks.proxy_fences {
            proxy
        } else {
            Proxy::Generic
        }
    }

    /// Reads within 16 aligned bytes.
    #[inline(always)]
    pub(super) fn read_global(
        &self,
        actor: Actor,
        allocation: &Allocation,
        address: u64,
        size: usize,
        scope: Option<Scope>,
        proxy: Proxy,
    ) -> Outcome<u128> {
        // A strong read is recorded in any case, since a write is sure to come.
        if self.checks.global_conflicts && (scope.is_some() || allocation.watch.wants_read()) {
            self.record_read(actor, allocation, address, size, scope, proxy)?;
        }
        Ok(allocation.load(address, size))
    }

    #[inline(never)]
    fn record_read(
        &self,
        actor: Actor,
        allocation: &Allocation,
        address: u64,
        size: usize,
        scope: Option<Scope>,
        proxy: Proxy,
    ) -> Outcome {
        let viewpoint = self.order.viewpoint(actor);
        let access = GlobalAccess {
            proxy: self.checked(proxy),
            ..self.global_access(&viewpoint, Effect::Read, scope)
        };
        self.grid
            .ledger
            .access(&access, allocation, address, size, || 0)
    }

    /// Checks and records the reads of a bulk load, which are over at `stamp`.
    pub(super) fn record_bulk_read(&self, transfer: &Transfer<'_>, stamp: Stamp) -> Outcome {
        let access = self.bulk_access(transfer, Effect::Read, stamp);
        let is_watched =
            |allocation: &Allocation| self.checks.global_conflicts && allocation.watch.wants_read();
        for run in transfer
            .runs
            .iter()
            .filter(|run| is_watched(run.allocation))
        {
            for done in (0..run.size).step_by(16) {
                let (address, size) = (run.address + done as u64, (run.size - done).min(16));
                self.grid
                    .ledger
                    .access(&access, run.allocation, address, size, || 0)?;
            }
        }
        Ok(())
    }

    /// Writes within 16 aligned bytes.
    pub(super) fn write_global(
        &self,
        access: &GlobalAccess<'_>,
        allocation: &Allocation,
        address: u64,
        bytes: &[u8],
    ) -> Outcome {
        if !self.checks.global_conflicts {
            allocation.write(address, bytes);
            return Ok(());
        }
        self.grid
            .ledger
            .access(access, allocation, address, bytes.len(), || {
                let old = allocation.load(address, bytes.len()).to_le_bytes();
                allocation.write(address, bytes);
                let pairs = bytes.iter().zip(old).rev();
                pairs.fold(0, |changed, (&new, old)| {
                    changed << 1 | u16::from(new != old)
                })
            })
    }

    /// Changes one element atomically, and returns what it was.
    pub(super) fn update_global(
        &self,
        access: &GlobalAccess<'_>,
        allocation: &Allocation,
        address: u64,
        size: usize,
        change: impl Fn(u64) -> u64,
    ) -> Outcome<u64> {
        if !self.checks.global_conflicts {
            return Ok(allocation.update(address, size, change));
        }
        let mut old = 0;
        self.grid
            .ledger
            .access(access, allocation, address, size, || {
                old = allocation.update(address, size, change);
                0
            })?;
        Ok(old)
    }

    pub(super) fn await_predecessor(&mut self, step: Step<'_>) {
        if let Some(predecessor) = self.predecessor {
            self.order.observe(step.warp, step.lanes, predecessor, 1);
        }
    }

    /// Checks that the previous kernel has ended, before `actor` uses global memory.
    #[inline]
    pub(super) fn require_predecessor(&self, actor: Actor) -> Outcome {
        match self.predecessor {
            Some(predecessor) if !self.order.has_observed(actor, predecessor, 1) => Err(actor.problem(
                FaultKind::MissingDependencyWait,
                "the launch may start early, and no `griddepcontrol.wait` happens before this use of global memory",
            )),
            _ => Ok(()),
        }
    }
}
