//! Branches, calls, stack frames and exits.

use std::ops::Range;

use super::{Cluster, Step};
use crate::FaultKind;
use crate::check::{Actor, Outcome};
use crate::lanes;
use crate::memory::little_endian;
use crate::program::{Constant, Control, FUNCTION_WINDOW, Op, Slot};

/// Leaves the null local address outside every stack.
const STACK_START: u64 = 256;
const MAX_STACK: u64 = 1 << 20;
const MAX_DEPTH: usize = 1024;
/// What a register holds until it is written: NaN, or an address that is not mapped.
const POISON: u64 = 0x7fff_dead_7fff_7fff;

#[derive(Default)]
pub(super) struct Stack {
    frames: Vec<Frame>,
    bytes: Vec<u8>,
}

struct Frame {
    function: usize,
    extent: Range<u64>,
    /// The call that made it; none for the kernel's own.
    call: Option<u32>,
    /// In a recursive call, the lane's registers of the earlier activation.
    saved: Vec<u64>,
}

impl Stack {
    pub(super) fn depth(&self) -> usize {
        self.frames.len()
    }

    pub(super) fn extent(&self) -> Range<u64> {
        STACK_START
            ..self
                .frames
                .last()
                .map_or(STACK_START, |frame| frame.extent.end)
    }

    /// The calls that led here, innermost first.
    pub(super) fn calls(&self) -> impl Iterator<Item = u32> {
        self.frames.iter().rev().filter_map(|frame| frame.call)
    }

    pub(super) fn bytes(&mut self, address: usize, size: usize) -> &mut [u8] {
        self.bytes
            .resize(self.bytes.len().max(address + size), 0xff);
        &mut self.bytes[address..address + size]
    }

    fn in_frame(&mut self, offset: u32, size: u32) -> &mut [u8] {
        let start = self
            .frames
            .last()
            .map_or(STACK_START, |frame| frame.extent.start);
        self.bytes(start as usize + offset as usize, size as usize)
    }
}

impl Cluster<'_> {
    pub(super) fn stack(&mut self, actor: Actor) -> &mut Stack {
        &mut self.warps[usize::from(actor.warp)].threads[usize::from(actor.lane)].stack
    }

    pub(super) fn start(&mut self, warp: usize) {
        let (function, lanes) = (self.grid.entry.function, self.warps[warp].present);
        lanes::each(lanes).for_each(|lane| self.push_frame(warp, lane, function, None));
        self.warps[warp].place(
            self.grid.program.functions[function].start.unwrap_or(0),
            0,
            lanes,
            None,
        );
    }

    pub(super) fn control(&mut self, step: Step<'_>, control: &Control) -> Outcome {
        let (code, warp) = (&self.grid.program.code, &mut self.warps[step.warp]);
        match control {
            Control::Branch(target) => warp.go(code, step.pc, *target, step.lanes),
            Control::IndexedBranch(targets) => {
                for (index, lanes) in
                    lanes::groups(step.lanes, warp.words(step.instruction.sources[0]))
                {
                    let Some(&target) = targets.get(index as usize) else {
                        let message = format!(
                            "the index is {index}, and there are {} targets",
                            targets.len()
                        );
                        return Err(step
                            .actor(lanes::first(lanes))
                            .problem(FaultKind::InvalidOperand, message));
                    };
                    warp.go(code, step.pc, target, lanes);
                }
            }
            Control::Call { arguments, results } => {
                for (address, lanes) in lanes::groups(step.lanes, warp[step.instruction.sources[0]])
                {
                    self.call(Step { lanes, ..step }, address, arguments, results)?;
                }
            }
            Control::Return if warp.threads[lanes::first(step.lanes)].stack.depth() > 1 => {
                lanes::each(step.lanes).for_each(|lane| self.return_from_call(step.actor(lane)));
            }
            Control::Return | Control::Exit => self.exit(step)?,
            Control::Trap => {
                return Err(step
                    .leader()
                    .problem(FaultKind::Trap, "the thread stopped the kernel"));
            }
        }
        Ok(())
    }

    fn call(
        &mut self,
        step: Step<'_>,
        address: u64,
        arguments: &[Slot],
        results: &[Slot],
    ) -> Outcome {
        let (program, invalid) = (self.grid.program, |message| {
            Err(step.leader().problem(FaultKind::InvalidOperand, message))
        });
        let index = (address.wrapping_sub(FUNCTION_WINDOW) / 16) as usize;
        let Some(callee) = program
            .functions
            .get(index)
            .filter(|_| address.is_multiple_of(16))
        else {
            return invalid(format!("there is no function at {address:#x}"));
        };
        if callee.start.is_some()
            && (arguments.len() != callee.parameters.len() || results.len() > callee.results.len())
        {
            return invalid(format!(
                "the arguments or results do not match those of `{}`",
                callee.name
            ));
        }
        for lane in lanes::each(step.lanes) {
            let actor = step.actor(lane);
            self.warps[step.warp].select(step.instruction.function);
            let values: Vec<_> = arguments
                .iter()
                .map(|&slot| self.get_slot(actor, slot))
                .collect();
            if callee.start.is_none() {
                let values: Vec<_> = values.iter().map(|bytes| little_endian(bytes)).collect();
                let result = self.system_call(actor, &callee.name, &values)?;
                results
                    .iter()
                    .for_each(|&slot| self.set_slot(actor, slot, &result.to_le_bytes()));
                continue;
            }
            self.push_frame(step.warp, lane, index, Some(step.pc));
            self.check_reserved_stack(actor)?;
            let stack = self.stack(actor);
            if stack.depth() > MAX_DEPTH || stack.extent().end > MAX_STACK {
                let message = format!(
                    "the stack overflows at {} calls and {} bytes",
                    stack.depth(),
                    stack.extent().end
                );
                return Err(actor.problem(FaultKind::OutOfBounds, message));
            }
            callee
                .parameters
                .iter()
                .zip(&values)
                .for_each(|(&slot, bytes)| self.set_slot(actor, slot, bytes));
        }
        match callee.start {
            Some(start) => self.warps[step.warp].place(start, 0, step.lanes, None),
            None => self.warps[step.warp].go(&program.code, step.pc, step.pc + 1, step.lanes),
        }
        Ok(())
    }

    fn check_reserved_stack(&mut self, actor: Actor) -> Outcome {
        let Some(reserved) = self.grid.launch.stack_bytes else {
            return Ok(());
        };
        let (program, frames) = (self.grid.program, &self.stack(actor).frames);
        let sizes = (frames.iter()).map(|it| program.functions[it.function].gpu_frame_bytes());
        let (calls, used) = (frames.len() - 1, sizes.sum::<u64>());
        if used <= reserved {
            return Ok(());
        }
        let message = format!(
            "the stack overflows: {calls} calls may take {used} bytes on a GPU, and {reserved} \
             are reserved; `Device::reserve_stack` reserves more"
        );
        Err(actor.problem(FaultKind::OutOfBounds, message))
    }

    fn return_from_call(&mut self, actor: Actor) {
        let (program, warp, lane) = (
            self.grid.program,
            usize::from(actor.warp),
            usize::from(actor.lane),
        );
        let function = program.code[actor.pc as usize].function;
        self.warps[warp].select(function);
        let values: Vec<_> = program.functions[function]
            .results
            .iter()
            .map(|&slot| self.get_slot(actor, slot))
            .collect();
        let Some(Frame {
            call: Some(pc),
            saved,
            ..
        }) = self.stack(actor).frames.pop()
        else {
            return;
        };
        saved
            .into_iter()
            .zip(0..)
            .for_each(|(value, register)| self.warps[warp][register][lane] = value);
        let call = &program.code[pc as usize];
        self.warps[warp].select(call.function);
        if let Op::Control(Control::Call { results, .. }) = &call.op {
            results
                .iter()
                .zip(&values)
                .for_each(|(&slot, bytes)| self.set_slot(actor, slot, bytes));
        }
        self.warps[warp].go(&program.code, pc, pc + 1, 1 << lane);
    }

    fn get_slot(&mut self, actor: Actor, slot: Slot) -> Vec<u8> {
        match slot {
            Slot::Register(register) => self.warps[usize::from(actor.warp)][register]
                [usize::from(actor.lane)]
            .to_le_bytes()
            .to_vec(),
            Slot::Frame { offset, size } => self.stack(actor).in_frame(offset, size).to_vec(),
        }
    }

    fn set_slot(&mut self, actor: Actor, slot: Slot, bytes: &[u8]) {
        match slot {
            Slot::Register(register) => {
                self.warps[usize::from(actor.warp)][register][usize::from(actor.lane)] =
                    little_endian(bytes)
            }
            Slot::Frame { offset, size } => self
                .stack(actor)
                .in_frame(offset, size)
                .iter_mut()
                .zip(bytes)
                .for_each(|(to, from)| *to = *from),
        }
    }

    /// Gives a lane a frame, and makes `function` the warp's running one.
    fn push_frame(&mut self, warp: usize, lane: usize, function: usize, call: Option<u32>) {
        let callee = &self.grid.program.functions[function];
        if self.warps[warp].bases[function].is_none() {
            let base = self.warps[warp].registers.len();
            self.warps[warp].bases[function] = Some(base);
            self.warps[warp]
                .registers
                .resize(base + callee.registers as usize, [POISON; 32]);
            for &(register, constant) in &callee.constants {
                self.warps[warp].registers[base + register as usize] =
                    self.constant(warp, constant);
            }
        }
        let warp = &mut self.warps[warp];
        warp.select(function);
        let stack = &warp.threads[lane].stack;
        let recursive = stack.frames.iter().any(|frame| frame.function == function);
        let saved = (0..if recursive { callee.registers } else { 0 })
            .map(|register| warp[register][lane])
            .collect();
        let start = stack
            .extent()
            .end
            .next_multiple_of(callee.frame_alignment.into());
        let extent = start..start + u64::from(callee.frame_size);
        warp.threads[lane].stack.frames.push(Frame {
            function,
            extent,
            call,
            saved,
        });
        for &(register, constant) in
            callee
                .constants
                .iter()
                .take(if callee.frame_size > 0 { usize::MAX } else { 0 })
        {
            if let Constant::Frame(offset) = constant {
                warp[register][lane] = start.wrapping_add(offset);
            }
        }
    }

    fn exit(&mut self, step: Step<'_>) -> Outcome {
        self.effects += 1;
        self.warps[step.warp].alive &= !step.lanes;
        let (clustered, block) = (self.blocks.len() > 1, &mut self.blocks[step.block]);
        if clustered {
            self.order
                .release(step.warp, step.lanes, &mut block.farewell);
        }
        block.threads_left -= step.lanes.count_ones();
        if block.threads_left > 0 {
            return Ok(());
        }
        self.check_visits(step)?;
        self.check_signals(step)?;
        self.check_budgets(step.block)?;
        self.finish_bulk_stores(step)
    }
}
