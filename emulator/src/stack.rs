//! The stack that calls take on a GPU, where only `ptxas` knows the exact figure.

use std::collections::BTreeSet;

use crate::program::{Constant, Control, Function, Op, Program};
use crate::{Entry, Module};

/// Leaves room for recursion. An H100 sets this much aside for each of 270,336 threads.
const LEAST_RESERVE: u64 = 8 << 10;
/// A callee saves the registers that it uses. Rust's formatting of floats saves 460 bytes.
const MOST_SAVED: u64 = 512;

impl Function {
    /// An estimate from above of its frame: its local memory, and the registers that it saves.
    pub(crate) fn gpu_frame_bytes(&self) -> u64 {
        let saved = (4 * u64::from(self.registers)).min(MOST_SAVED);
        (u64::from(self.frame_size) + saved).next_multiple_of(16)
    }
}

impl Module {
    /// The bytes of stack to reserve for each thread of a kernel, if the driver cannot tell them
    /// itself because the kernel calls through a pointer or recurses.
    ///
    /// They hold one frame of every function that it may reach, and are at least 8 KiB.
    pub fn stack_to_reserve(&self, entry: &Entry) -> Option<u64> {
        let functions = &self.program.functions;
        let callees = callees(&self.program);
        let mut reached = BTreeSet::from([entry.function]);
        let mut pending = vec![entry.function];
        while let Some(caller) = pending.pop() {
            for &callee in &callees[caller] {
                let Some(callee) = callee else {
                    let is_entry = |index| self.entries().iter().any(|it| it.function == index);
                    reached.extend((0..functions.len()).filter(|&index| !is_entry(index)));
                    return Some(reserve(functions, &reached));
                };
                pending.extend(reached.insert(callee).then_some(callee));
            }
        }
        // Taking away the functions that call no other leaves those that lead to a cycle.
        let mut left = reached.clone();
        let is_leaf = |left: &BTreeSet<usize>, index: usize| {
            !callees[index].iter().flatten().any(|it| left.contains(it))
        };
        while let Some(&leaf) = left.iter().find(|&&index| is_leaf(&left, index)) {
            left.remove(&leaf);
        }
        (!left.is_empty()).then(|| reserve(functions, &reached))
    }
}

fn reserve(functions: &[Function], reached: &BTreeSet<usize>) -> u64 {
    let frames = reached.iter().map(|&it| functions[it].gpu_frame_bytes());
    frames.sum::<u64>().max(LEAST_RESERVE)
}

/// What each function calls. A call through a pointer is `None`.
fn callees(program: &Program) -> Vec<BTreeSet<Option<usize>>> {
    let mut callees = vec![BTreeSet::new(); program.functions.len()];
    for instruction in &program.code {
        if let Op::Control(Control::Call { .. }) = instruction.op {
            let mut constants = program.functions[instruction.function].constants.iter();
            callees[instruction.function].insert(constants.find_map(|constant| match *constant {
                (register, Constant::Function(index)) if register == instruction.sources[0] => {
                    Some(index)
                }
                _ => None,
            }));
        }
    }
    callees
}
