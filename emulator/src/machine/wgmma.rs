//! `wgmma`: the four warps of a warpgroup start each product together, and it is computed, from
//! what shared memory then holds, when one of them waits for it.

use std::collections::VecDeque;

use super::descriptor::Operand;
use super::matrix::{accumulate, input, multiply, unpack};
use super::warp::Wait;
use super::{Cluster, Flow, Step};
use crate::FaultKind;
use crate::check::{Actor, Effect, Outcome, SharedAccess, Stamp};
use crate::lanes;
use crate::program::{Instruction, Op, RANK_SHIFT, Register, Space, Wgmma, WgmmaOp};

/// More products than this are computed before their wait, so that they take bounded memory.
const MAX_PENDING: u32 = 256;

pub(super) struct Warpgroup<'a> {
    /// Its entry in clocks, which counts its products.
    agent: u32,
    /// The instruction at which each of its warps is waiting for the others.
    pub(super) arrived: [Option<u32>; 4],
    issued: u32,
    /// The latest of those issued, which are not yet computed.
    pending: VecDeque<Product<'a>>,
}

struct Product<'a> {
    instruction: &'a Instruction,
    op: &'a Wgmma,
    /// None if A came from registers, and is in `a_values`.
    a: Option<Operand>,
    a_values: Vec<f32>,
    b: Operand,
    accumulates: bool,
}

impl Warpgroup<'_> {
    pub(super) fn new(agent: u32) -> Self {
        Self {
            agent,
            arrived: [None; 4],
            issued: 0,
            pending: VecDeque::new(),
        }
    }
}

impl<'a> Cluster<'a> {
    /// The index in its block of a warp's warpgroup, and that group's first warp.
    pub(super) fn warpgroup_of(&self, warp: usize) -> (usize, usize) {
        let in_block = warp % self.warps_per_block;
        (in_block / 4, warp - in_block % 4)
    }

    pub(super) fn wgmma(&mut self, step: Step<'a>, op: &'a WgmmaOp) -> Outcome<Flow> {
        let (index, _) = self.warpgroup_of(step.warp);
        let Some(group) = self.blocks[step.block].warpgroups.get_mut(index) else {
            return Err(step.leader().problem(
                FaultKind::Divergence,
                "the block does not have all 128 threads of this warpgroup",
            ));
        };
        let warp = &mut self.warps[step.warp];
        match op {
            WgmmaOp::Fence => warp.lent.fence(),
            WgmmaOp::Commit => {
                warp.wgmma_groups.start(group.issued);
                warp.wgmma_groups.commit();
            }
            WgmmaOp::Wait { keep } => {
                let due = warp.wgmma_groups.due(*keep);
                if let Some(number) =
                    std::iter::from_fn(|| warp.wgmma_groups.finish_next(due)).last()
                {
                    warp.lent.waited = number;
                    self.order
                        .observe(step.warp, step.lanes, group.agent, number);
                    self.compute_products(step, number);
                }
            }
            WgmmaOp::Multiply(op) => {
                if warp.park(step.lanes) != 0 {
                    group.arrived[step.warp % self.warps_per_block % 4] = Some(step.pc);
                    self.order.synchronize(step.warp, step.lanes);
                    if group.arrived == [Some(step.pc); 4] {
                        group.arrived = [None; 4];
                        self.issue(step, op)?;
                    }
                }
                return Ok(Flow::Blocked(
                    self.warps[step.warp].unpark(step.lanes),
                    Wait::Warpgroup,
                ));
            }
        }
        Ok(Flow::Next)
    }

    /// The bits of `mask` in a register, which must be the same throughout the warpgroup.
    fn uniform(&self, step: Step<'_>, register: Register, mask: u64) -> Outcome<u64> {
        let (value, (_, first)) = (
            self.warps[step.warp][register][lanes::first(step.lanes)] & mask,
            self.warpgroup_of(step.warp),
        );
        for warp in first..first + 4 {
            if let Some(lane) = lanes::each(self.warps[warp].alive)
                .find(|&lane| self.warps[warp][register][lane] & mask != value)
            {
                let message =
                    "a descriptor or the scale of D differs between the threads of the warpgroup";
                return Err(step.leader().conflict(
                    Step { warp, ..step }.actor(lane),
                    FaultKind::InvalidOperand,
                    message,
                ));
            }
        }
        Ok(value)
    }

    fn issue(&mut self, step: Step<'a>, op: &'a Wgmma) -> Outcome {
        let ((index, first), instruction, [m, n, k]) =
            (self.warpgroup_of(step.warp), step.instruction, op.mma.shape);
        let group = &mut self.blocks[step.block].warpgroups[index];
        group.issued += 1;
        let (number, stamp) = (
            group.issued,
            Stamp::Agent {
                agent: group.agent,
                time: group.issued,
            },
        );
        let actors = [0, 1, 2, 3].map(|quarter| {
            Step {
                warp: first + quarter,
                ..step
            }
            .leader()
        });
        let mut a_values = vec![0.0; m * k];
        for (quarter, actor) in actors.into_iter().enumerate() {
            let warp = &mut self.warps[first + quarter];
            warp.select(instruction.function);
            warp.release(warp.alive);
            unpack(
                warp,
                &instruction.sources,
                16,
                op.mma.a,
                |row, depth, bits| {
                    a_values[(16 * quarter + row) * k + depth] = input(op.mma.a, bits)
                },
            );
            for (registers, output) in [(&instruction.targets, true), (&instruction.sources, false)]
            {
                for &register in registers {
                    warp.lent.lend(
                        actor,
                        warp.base + register as usize,
                        number,
                        output,
                        self.checks.wgmma_registers,
                    )?;
                }
            }
        }
        let operand = |register, rows, transposed, element| {
            self.uniform(step, register, u64::MAX)
                .map(|descriptor| Operand {
                    descriptor,
                    rows,
                    transposed,
                    element,
                })
        };
        let a = op
            .a_descriptor
            .map(|register| operand(register, m, op.transposed[0], op.mma.a))
            .transpose()?;
        let b = operand(op.b_descriptor, n, op.transposed[1], op.mma.b)?;
        let accumulates =
            (self.uniform(step, op.accumulate.register, 1)? != 0) != op.accumulate.negated;
        if let Some(a) = a {
            self.note_operand(step, a, stamp, |row| &actors[row / 16..][..1])?;
        }
        self.note_operand(step, b, stamp, |_| &actors)?;
        self.blocks[step.block].warpgroups[index]
            .pending
            .push_back(Product {
                instruction,
                op,
                a,
                a_values,
                b,
                accumulates,
            });
        self.compute_products(step, number.saturating_sub(MAX_PENDING));
        Ok(())
    }

    /// Checks an operand's reads; `readers` gives a thread of each warp that reads a row.
    fn note_operand<'r>(
        &mut self,
        step: Step<'_>,
        operand: Operand,
        stamp: Stamp,
        readers: impl Fn(usize) -> &'r [Actor],
    ) -> Outcome {
        if operand.descriptor >> 49 & 7 != 0 {
            return Err(step.leader().problem(
                FaultKind::Unsupported,
                "the emulator does not cover a descriptor's base offset",
            ));
        }
        for (offset, row, _) in operand.chunks() {
            let address = (step.block as u64) << RANK_SHIFT | u64::from(offset);
            let place = self.locate_shared(step.leader(), Space::Shared, address, 16, 16)?;
            let access = |actor| SharedAccess {
                async_proxy: true,
                ..SharedAccess::new(actor, stamp, Effect::Read)
            };
            let (shadow, readers) = (&mut self.blocks[step.block].shadow, readers(row));
            readers[1..].iter().try_for_each(|&actor| {
                shadow.check(&self.order, place.offset, 16, &access(actor))
            })?;
            shadow.access(&self.order, place.offset, 16, &access(readers[0]))?;
        }
        self.counters[step.pc as usize].traffic.shared_bytes_read += 32 * operand.rows as u64;
        Ok(())
    }

    /// Computes the warpgroup's products up to the one of this number.
    fn compute_products(&mut self, step: Step<'_>, number: u32) {
        let (index, first) = self.warpgroup_of(step.warp);
        let block = &mut self.blocks[step.block];
        let group = &mut block.warpgroups[index];
        let due = group
            .pending
            .len()
            .saturating_sub(group.issued.saturating_sub(number) as usize);
        for Product {
            instruction,
            op,
            a,
            mut a_values,
            b,
            accumulates,
        } in group.pending.drain(..due)
        {
            let [_, n, k] = op.mma.shape;
            let mut b_values = vec![[0.0; 8]; n / 8 * k];
            if let Some(a) = a {
                a.read(&block.shared, |row, depth, value| {
                    a_values[row * k + depth] = value
                });
            }
            b.read(&block.shared, |column, depth, value| {
                b_values[column / 8 * k + depth][column % 8] = value
            });
            let sign = if op.negated { -1.0 } else { 1.0 };
            for (warp, rows) in self.warps[first..].iter_mut().zip(a_values.chunks(16 * k)) {
                let product: Vec<f64> = multiply(rows, &b_values, k)
                    .into_iter()
                    .map(|sum| f64::from(sign * sum))
                    .collect();
                warp.select(instruction.function);
                accumulate(
                    warp,
                    &op.mma,
                    &instruction.targets,
                    accumulates.then_some(&instruction.targets),
                    &product,
                );
            }
        }
        self.warps[step.warp].select(step.instruction.function);
    }

    /// Keeps other instructions off the registers of products that have not been waited for.
    pub(super) fn guard_lent_registers(&mut self, step: Step<'_>) -> Outcome {
        let (
            warp,
            Instruction {
                op,
                targets,
                sources,
                ..
            },
        ) = (&mut self.warps[step.warp], step.instruction);
        let base = warp.base;
        match op {
            Op::Wgmma(_) => {}
            Op::Move
                if warp
                    .lent
                    .copy(base + targets[0] as usize, base + sources[0] as usize) =>
            {
                self.compute_products(step, u32::MAX)
            }
            Op::Move => {}
            _ if self.checks.wgmma_registers => {
                sources.iter().try_for_each(|&source| {
                    warp.lent
                        .touch(step.leader(), base + source as usize, false)
                })?;
                targets.iter().try_for_each(|&target| {
                    warp.lent.touch(step.leader(), base + target as usize, true)
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}
