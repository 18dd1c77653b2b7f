//! TMA. A load lands when a thread waits on its mbarrier; a store reads shared memory when its
//! thread waits for it to, and writes global memory at a full wait or when the block exits.

use super::address::SharedPlace;
use super::copy::Groups;
use super::signal::{Signal, Work};
use super::transfer::Transfer;
use super::{Cluster, Step};
use crate::check::{Actor, Effect, Outcome, SharedAccess, Stamp};
use crate::decode::combine;
use crate::lanes;
use crate::memory::little_endian;
use crate::numeric::Type;
use crate::program::{Address, BulkOp, BulkRegion, Reduction, Register};
use crate::{FaultKind, TensorType};

/// More stores than this that have been read are written before their wait, to spare memory.
const MAX_UNWRITTEN: u64 = 16;

/// One thread's stores.
#[derive(Default)]
pub(super) struct BulkStores<'a> {
    groups: Groups<PendingStore<'a>>,
    /// Their entries in clocks, which count those that have read and those that have written.
    agents: Option<[u32; 2]>,
}

impl BulkStores<'_> {
    pub(super) fn backlog(&self) -> usize {
        self.groups.backlog(|store| store.transfer.backlog())
    }
}

struct PendingStore<'a> {
    actor: Actor,
    source: SharedPlace,
    transfer: Transfer<'a>,
    reduction: Option<Reduction>,
    /// When its writes are over.
    written: Stamp,
    /// The box, once it has been read.
    bytes: Option<Vec<u8>>,
}

impl PendingStore<'_> {
    fn read(&self, shared: &[u8]) -> Vec<u8> {
        self.transfer
            .chunks(self.source)
            .flat_map(|chunk| &shared[chunk.offset as usize..][..16])
            .copied()
            .collect()
    }
}

impl<'a> Cluster<'a> {
    pub(super) fn bulk(&mut self, step: Step<'_>, op: &BulkOp) -> Outcome {
        for lane in lanes::each(step.lanes) {
            let step = Step {
                lanes: 1 << lane,
                ..step
            };
            match *op {
                BulkOp::Load {
                    shared,
                    from,
                    barrier,
                    multicast,
                } => self.start_load(step, shared, from, barrier, multicast)?,
                BulkOp::Store {
                    shared,
                    to,
                    reduction,
                } => self.start_store(step, shared, to, reduction)?,
                BulkOp::Commit => self.warps[step.warp].threads[lane].stores.groups.commit(),
                BulkOp::Wait { only_reads, keep } => {
                    let due = self.warps[step.warp].threads[lane].stores.groups.due(keep);
                    self.finish_stores(step.warp, lane, due, only_reads)?;
                }
            }
        }
        Ok(())
    }

    fn locate_box(
        &self,
        step: Step<'_>,
        address: Address,
        transfer: &Transfer<'_>,
    ) -> Outcome<SharedPlace> {
        let at = self.warps[step.warp].addresses(address)[lanes::first(step.lanes)];
        let size = transfer.shared_bytes();
        self.locate_shared(step.leader(), address.space, at, size, transfer.alignment)
    }

    fn start_load(
        &mut self,
        step: Step<'_>,
        shared: Address,
        from: BulkRegion,
        barrier: Address,
        multicast: Option<Register>,
    ) -> Outcome {
        let (actor, lane) = (step.leader(), lanes::first(step.lanes));
        let invalid = |message| Err(actor.problem(FaultKind::InvalidOperand, message));
        let transfer = self.transfer(actor, from, &step.instruction.sources, false)?;
        let target = self.locate_box(step, shared, &transfer)?;
        let barrier = self.locate_shared(
            actor,
            barrier.space,
            self.warps[step.warp].addresses(barrier)[lane],
            8,
            8,
        )?;
        let blocks = multicast.map_or(1 << target.block, |mask| {
            self.warps[step.warp].word(mask, lane) & 0xffff
        });
        if blocks >> self.blocks.len() != 0 {
            return invalid(format!(
                "the multicast mask {blocks:#b} names blocks outside a cluster of {}",
                self.blocks.len()
            ));
        } else if multicast.is_none() && barrier.block != target.block {
            return invalid("the mbarrier and the destination are in different blocks".into());
        }
        let traffic = &mut self.counters[step.pc as usize].traffic;
        traffic.global_bytes_read += transfer.global_bytes();
        traffic.shared_bytes_written += transfer.size as u64 * u64::from(blocks.count_ones());
        let access = SharedAccess {
            async_proxy: true,
            ..SharedAccess::new(actor, Stamp::InFlight { origin: None }, Effect::Write)
        };
        for block in lanes::each(blocks) {
            let (target, barrier) = (
                SharedPlace { block, ..target },
                SharedPlace { block, ..barrier },
            );
            self.use_mbarrier(step, barrier)?;
            self.require_running(actor, block)?;
            transfer
                .chunks(target)
                .try_for_each(|chunk| self.note_shared(chunk, 16, &access))?;
            let work = Work::BulkLoad(target, transfer.clone());
            self.send(barrier, Signal { actor, work })?;
        }
        self.effects += 1;
        Ok(())
    }

    pub(super) fn land_bulk_load(
        &mut self,
        actor: Actor,
        target: SharedPlace,
        transfer: &Transfer<'_>,
        stamp: Stamp,
    ) -> Outcome {
        self.record_bulk_read(transfer, stamp)?;
        let mut bytes = transfer.fill.repeat(transfer.size / 16);
        for run in &transfer.runs {
            let row = &mut bytes[run.start..][..run.size];
            run.allocation.read(run.address, row);
            if let Some(element @ (TensorType::Tf32 | TensorType::Tf32Ftz)) = transfer.element {
                row.chunks_mut(4).for_each(|bytes| element.loaded(bytes));
            }
        }
        for (chunk, bytes) in transfer.chunks(target).zip(bytes.chunks(16)) {
            self.shared(chunk, 16).copy_from_slice(bytes);
            self.blocks[chunk.block]
                .shadow
                .land(chunk.offset, 16, actor, Effect::Write, stamp);
        }
        Ok(())
    }

    fn start_store(
        &mut self,
        step: Step<'_>,
        shared: Address,
        to: BulkRegion,
        reduction: Option<Reduction>,
    ) -> Outcome {
        let (actor, lane) = (step.leader(), lanes::first(step.lanes));
        let transfer = self.transfer(actor, to, &step.instruction.sources, true)?;
        let source = self.locate_box(step, shared, &transfer)?;
        let stores = &mut self.warps[step.warp].threads[lane].stores;
        let agents = stores
            .agents
            .get_or_insert_with(|| [(); 2].map(|()| self.order.new_agent()));
        let time = stores.groups.started() as u32 + 1;
        let [stamp, written] = agents.map(|agent| Stamp::Agent { agent, time });
        let access = SharedAccess {
            async_proxy: true,
            ..SharedAccess::new(actor, stamp, Effect::Read)
        };
        // What lies outside the tensor is not stored, so it need not have been written.
        for run in &transfer.runs {
            for done in (0..run.size).step_by(16) {
                let chunk = transfer.places(source)(run.start + done);
                self.note_shared(chunk, (run.size - done).min(16), &access)?;
            }
        }
        let traffic = &mut self.counters[step.pc as usize].traffic;
        traffic.global_bytes_written += transfer.global_bytes();
        traffic.shared_bytes_read += transfer.size as u64;
        let store = PendingStore {
            actor,
            source,
            transfer,
            reduction,
            written,
            bytes: None,
        };
        self.warps[step.warp].threads[lane]
            .stores
            .groups
            .start(store);
        Ok(())
    }

    /// Has a thread's first `count` stores read their boxes and, unless `only_reads`, write them.
    fn finish_stores(&mut self, warp: usize, lane: usize, count: u64, only_reads: bool) -> Outcome {
        let (stores, shared) = (
            &mut self.warps[warp].threads[lane].stores,
            &self.blocks[warp / self.warps_per_block].shared,
        );
        let Some([reader, writer]) = stores.agents else {
            return Ok(());
        };
        let due = stores
            .groups
            .unfinished()
            .rev()
            .filter(|(number, _)| *number <= count);
        due.take_while(|(_, store)| store.bytes.is_none())
            .for_each(|(_, store)| store.bytes = Some(store.read(shared)));
        self.order.observe(warp, 1 << lane, reader, count as u32);
        let count = if only_reads {
            count.saturating_sub(MAX_UNWRITTEN)
        } else {
            self.order.observe(warp, 1 << lane, writer, count as u32);
            count
        };
        while let Some(store) = self.warps[warp].threads[lane]
            .stores
            .groups
            .finish_next(count)
        {
            self.write_box(store)?;
        }
        Ok(())
    }

    fn write_box(&mut self, store: PendingStore<'_>) -> Outcome {
        let PendingStore {
            transfer,
            reduction,
            written,
            bytes,
            ..
        } = store;
        let bytes = bytes.unwrap_or_default();
        let reduction = reduction.and_then(|reduction| {
            let mapped = transfer.element.map(|element| Type {
                scalar: element.scalar(),
                pair: false,
            });
            let (element, flushes) = (
                mapped.or(reduction.element)?,
                transfer.element.is_some_and(TensorType::flushes),
            );
            Some((
                element.bytes(),
                combine(reduction.combine, element, flushes),
            ))
        });
        let effect = reduction.as_ref().map_or(Effect::Write, |_| Effect::Update);
        let access = self.bulk_access(&transfer, effect, written);
        let width = reduction.as_ref().map_or(16, |(width, _)| *width);
        for run in &transfer.runs {
            for (piece, address) in bytes[run.start..][..run.size]
                .chunks(width)
                .zip((run.address..).step_by(width))
            {
                match &reduction {
                    Some((_, update)) => {
                        let change = |old| update(old, little_endian(piece), 0);
                        self.update_global(&access, run.allocation, address, width, change)?;
                    }
                    None => self.write_global(&access, run.allocation, address, piece)?,
                }
            }
        }
        Ok(())
    }

    /// The last thread of a block has exited, and its shared memory goes to the next block.
    pub(super) fn finish_bulk_stores(&mut self, step: Step<'_>) -> Outcome {
        for (warp, lane) in self
            .warps_of(step.block)
            .flat_map(|warp| (0..32).map(move |lane| (warp, lane)))
        {
            let groups = &mut self.warps[warp].threads[lane].stores.groups;
            if let Some((_, store)) = groups
                .unfinished()
                .find(|(_, store)| store.bytes.is_none())
                .filter(|_| self.checks.shared_races)
            {
                let message =
                    "the block exits while a bulk store may still be reading its shared memory";
                return Err(step
                    .leader()
                    .conflict(store.actor, FaultKind::EarlyExit, message));
            }
            let count = groups.started();
            self.finish_stores(warp, lane, count, false)?;
        }
        Ok(())
    }
}
