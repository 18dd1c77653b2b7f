//! Sends each instruction to the code that carries it out.

use super::warp::Wait;
use super::{Cluster, Flow, Step};
use crate::FaultKind;
use crate::check::Outcome;
use crate::lanes::{self, Lanes, Mask};
use crate::program::{Barrier, Formula, MapOp, Op};

impl<'a> Cluster<'a> {
    pub(super) fn execute(&mut self, step: Step<'a>) -> Outcome<Flow> {
        let instruction = step.instruction;
        if self.grid.program.functions[instruction.function].has_wgmma {
            self.guard_lent_registers(step)?;
        }
        if self.grid.omitted == Some(step.pc) {
            self.omit(step);
            return Ok(Flow::Next);
        }
        if needs_whole_warp(&instruction.op) {
            let missing = self.expected(step.warp) & !step.lanes;
            if missing != 0 && !self.warps[step.warp].is_parked(step.lanes) {
                return Ok(Flow::Blocked(step.lanes, Wait::Lanes(missing)));
            }
        }
        let warp = &mut self.warps[step.warp];
        match &instruction.op {
            Op::Nothing => {}
            Op::SetRegisters { count, grows } => return self.set_registers(step, *count, *grows),
            Op::Unsupported(why) => return Err(step.leader().problem(FaultKind::Unsupported, why)),
            Op::Move => {
                let values = warp[instruction.sources[0]];
                lanes::blend(&mut warp[instruction.targets[0]], &values, step.lanes);
            }
            Op::Compute(formulas) => self.compute(step, formulas),
            Op::Clock => {
                let block = &mut self.blocks[step.block];
                block.executed += 1;
                warp.polls += 1;
                warp.set(instruction.targets[0], step.lanes, |_| block.executed);
            }
            Op::Sleep => warp.polls += 1,
            Op::ActiveMask => warp.set(instruction.targets[0], step.lanes, |_| step.lanes.into()),
            Op::Control(control) => return self.control(step, control).map(|()| Flow::Redirected),
            Op::Load(access) => self.load(step, access)?,
            Op::Store(access) => self.store(step, access)?,
            Op::Atomic {
                access,
                update,
                reads,
            } => self.atomic(step, access, update, *reads)?,
            Op::Fence(strength) => lanes::each(step.lanes).for_each(|lane| {
                self.handovers
                    .fence(&mut self.order, step.actor(lane), *strength)
            }),
            Op::AwaitPredecessor => self.await_predecessor(step),
            Op::ProxyFence(fence) => self.order.proxy_fence(step.warp, step.lanes, *fence),
            Op::InitializationFence => self.order.fence_initializations(step.warp, step.lanes),
            Op::Collective(collective) => return self.collective(step, collective),
            Op::WarpBarrier => return self.warp_barrier(step),
            Op::Barrier(barrier) => return self.block_barrier(step, barrier),
            Op::ClusterArrive { releases } => self.cluster_arrive(step, *releases)?,
            Op::ClusterWait => return self.cluster_wait(step),
            Op::Mbarrier(address, op, strength) => {
                return self.mbarrier(step, *address, *op, *strength);
            }
            Op::Copy(op) => self.copy(step, op)?,
            Op::Bulk(op) => self.bulk(step, op)?,
            Op::Peer(op) => self.write_to_peer(step, op)?,
            Op::Map(op) => self.change_map(step, op)?,
            Op::MoveMatrices {
                address,
                store,
                transposed,
            } => self.move_matrices(step, *address, *store, *transposed)?,
            Op::TransposeMatrix => self.transpose_matrix(step),
            Op::Mma(mma) => self.mma(step, mma),
            Op::Wgmma(op) => return self.wgmma(step, op),
        }
        Ok(Flow::Next)
    }

    /// Leaves a barrier, fence or wait out: a test succeeds, and a vote is the thread's own.
    fn omit(&mut self, step: Step<'_>) {
        let warp = &mut self.warps[step.warp];
        let yes = match step.instruction.op {
            Op::Barrier(Barrier {
                reduction: Some((_, predicate)),
                ..
            }) => warp.holds(predicate, step.lanes),
            _ => step.lanes,
        };
        for &target in &step.instruction.targets {
            warp.set(target, step.lanes, |lane| (yes >> lane & 1).into());
        }
    }

    /// The lanes that a barrier or collective waits for. A GPU excuses those that have exited.
    pub(super) fn expected(&self, warp: usize) -> Mask {
        let warp = &self.warps[warp];
        if self.checks.divergence {
            warp.present
        } else {
            warp.alive
        }
    }

    fn compute(&mut self, step: Step<'_>, formulas: &[Formula]) {
        const ZERO: &Lanes = &[0; 32];
        let (warp, instruction) = (&mut self.warps[step.warp], step.instruction);
        let operands = std::array::from_fn(|index| {
            instruction
                .sources
                .get(index)
                .map_or(ZERO, |&source| &warp[source])
        });
        if let [formula] = formulas {
            let results = formula(operands);
            lanes::blend(&mut warp[instruction.targets[0]], &results, step.lanes);
        } else {
            let all: Vec<Lanes> = formulas.iter().map(|formula| formula(operands)).collect();
            for (&target, results) in instruction.targets.iter().zip(&all) {
                lanes::blend(&mut warp[target], results, step.lanes);
            }
        }
    }
}

/// Whether the instruction is `.aligned`.
fn needs_whole_warp(op: &Op) -> bool {
    match op {
        Op::Barrier(barrier) => barrier.aligned,
        Op::MoveMatrices { .. }
        | Op::TransposeMatrix
        | Op::Mma(_)
        | Op::Wgmma(_)
        | Op::Map(MapOp::Publish { .. })
        | Op::SetRegisters { .. } => true,
        _ => false,
    }
}
