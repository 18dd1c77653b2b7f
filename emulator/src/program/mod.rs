//! A module as the machine runs it: decoded instructions, functions and variables.

mod op;

use std::collections::HashMap;

pub(crate) use op::*;

use crate::SourceLine;

/// An index into a function's registers. Constants and special registers have one too.
pub(crate) type Register = u32;
/// Takes the results that an instruction discards with `_`.
pub(crate) const SINK: Register = 0;

/// Where the other state spaces lie among generic addresses; each window is 2³² bytes.
pub(crate) const SHARED_WINDOW: u64 = 0x6000_0000_0000;
pub(crate) const LOCAL_WINDOW: u64 = 0x6100_0000_0000;
pub(crate) const PARAMETER_WINDOW: u64 = 0x6200_0000_0000;
pub(crate) const FUNCTION_WINDOW: u64 = 0x6300_0000_0000;
/// Parameter addresses from here up are the kernel's; lower ones are a call's, on the stack.
pub(crate) const KERNEL_PARAMETERS: u64 = 0x4000_0000;
/// A shared address holds its block's rank in the cluster from this bit up, as on an H100.
pub(crate) const RANK_SHIFT: u32 = 24;

#[derive(Default)]
pub(crate) struct Program {
    pub(crate) code: Vec<Instruction>,
    pub(crate) functions: Vec<Function>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) files: HashMap<u32, String>,
}

#[derive(Default)]
pub(crate) struct Function {
    pub(crate) name: String,
    /// The first instruction; none for a function that is only declared.
    pub(crate) start: Option<u32>,
    pub(crate) registers: u32,
    pub(crate) constants: Vec<(Register, Constant)>,
    pub(crate) frame_size: u32,
    pub(crate) frame_alignment: u32,
    pub(crate) parameters: Vec<Slot>,
    pub(crate) results: Vec<Slot>,
    pub(crate) has_wgmma: bool,
}

/// Where an argument or a result of a call is kept.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Slot {
    Register(Register),
    Frame { offset: u32, size: u32 },
}

/// A value that is known when a function starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    Value(u64),
    Variable { index: usize, offset: u64 },
    Function(usize),
    Frame(u64),
    Special(Special, usize),
}

/// A special register; those with `.x`, `.y` and `.z` take an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Special {
    Thread,
    BlockSize,
    Block,
    GridSize,
    Cluster,
    ClusterCount,
    BlockInCluster,
    ClusterSize,
    Rank,
    RankCount,
    Lane,
    Warp,
    LanesEqual,
    LanesBelow,
    LanesUpTo,
    LanesAbove,
    LanesFrom,
    Processor,
    ProcessorCount,
    DynamicShared,
    TotalShared,
}

pub(crate) struct Variable {
    pub(crate) space: Space,
    /// None for dynamic shared memory.
    pub(crate) size: Option<u64>,
    pub(crate) alignment: u64,
    pub(crate) element_bytes: usize,
    /// Each element's value, and the bits to shift it right by.
    pub(crate) initial: Vec<(Constant, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    Constant,
    Shared,
    SharedCluster,
    Local,
    Parameter,
}

/// A file's number, a line and a column.
pub(crate) type Position = [u32; 3];

#[derive(Debug, Clone, Copy)]
pub(crate) struct Location {
    pub(crate) position: Position,
    pub(crate) inlined_at: Option<Position>,
}

pub(crate) struct Instruction {
    pub(crate) op: Op,
    pub(crate) guard: Option<Predicate>,
    pub(crate) targets: Vec<Register>,
    pub(crate) sources: Vec<Register>,
    pub(crate) function: usize,
    /// Of a warp's diverged paths, the one with the lowest rank runs first.
    pub(crate) rank: u32,
    /// The rank of a path that has jumped back to here: that of the loop's end.
    pub(crate) loop_rank: u32,
    /// The loops of its function that it is in.
    pub(crate) loop_depth: u32,
    /// The width of the integers that it compares, if it is such a `setp`.
    pub(crate) compared_bits: Option<u32>,
    /// Whether it is a test of an mbarrier that only runs again when it fails.
    pub(crate) is_retried: bool,
    pub(crate) opcode: Box<str>,
    pub(crate) line: u32,
    pub(crate) location: Option<Location>,
}

impl Program {
    pub(crate) fn source_line(&self, pc: u32) -> Option<SourceLine> {
        let resolve = |[file, line, column]: Position, inlined_at| {
            let file = self.files.get(&file).filter(|_| line != 0)?.clone();
            Some(SourceLine {
                file,
                line,
                column,
                inlined_at,
            })
        };
        let location = self.code[pc as usize].location?;
        let caller = location
            .inlined_at
            .and_then(|position| resolve(position, None));
        resolve(location.position, caller.clone().map(Box::new)).or(caller)
    }
}
