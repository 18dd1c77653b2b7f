//! What can go wrong, and where.

use std::fmt;

/// Why a module could not be read, or a launch did not finish.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not well-formed PTX.
    #[error("PTX line {line}: {message}")]
    Parse {
        /// The line of the PTX, from 1.
        line: u32,
        /// What is wrong there.
        message: String,
    },
    /// The host asked for memory that is not, or cannot be, allocated.
    #[error("{0}")]
    Memory(String),
    /// The driver would refuse to encode this tensor map.
    #[error("invalid tensor map: {0}")]
    TensorMap(String),
    /// The driver would refuse this launch.
    #[error("cannot launch `{kernel}`: {message}")]
    Launch {
        /// The entry's name.
        kernel: String,
        /// The limit that was passed, and by what.
        message: String,
    },
    /// The kernel started and did something wrong.
    #[error(transparent)]
    Fault(Box<Fault>),
}

impl Error {
    /// The kernel's fault, if that is what this error is.
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Fault(fault) => Some(fault),
            _ => None,
        }
    }

    pub(crate) fn parse(line: u32, message: impl Into<String>) -> Self {
        Self::Parse {
            line,
            message: message.into(),
        }
    }
}

/// The first thing that a running kernel did wrong.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fault {
    /// The kind of mistake.
    pub kind: FaultKind,
    /// What happened, with the values involved.
    pub message: String,
    /// The entry's name.
    pub kernel: String,
    /// Where it happened.
    pub site: Site,
    /// The earlier of two conflicting accesses.
    pub other: Option<Site>,
    /// What the kernel had printed.
    pub output: String,
}

/// The kinds of [`Fault`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside every allocation, or outside the block's or the thread's memory.
    OutOfBounds,
    /// An address that is not a multiple of what the instruction needs.
    Misaligned,
    /// A read of shared memory that nothing wrote, or an mbarrier that nothing initialised.
    Uninitialized,
    /// Two accesses to shared memory, one a write, that nothing orders.
    SharedRace,
    /// TMA or `wgmma` follows a thread's conflicting access with no `fence.proxy` between them.
    MissingProxyFence,
    /// A register of a `wgmma` is used before `wgmma.wait_group`.
    MissingWgmmaWait,
    /// A `wgmma` has no `wgmma.fence` between it and other uses of its registers.
    MissingWgmmaFence,
    /// A block exits while its shared memory is still in use.
    EarlyExit,
    /// Two accesses to global memory, one a write, that nothing orders.
    GlobalConflict,
    /// A barrier or collective instruction that only some of its threads reach.
    Divergence,
    /// Every thread that is left waits for another.
    Deadlock,
    /// The instruction budget ran out, or asynchronous work piles up with no wait.
    EndlessLoop,
    /// An operand has a value that the instruction does not allow.
    InvalidOperand,
    /// The kernel reached an instruction that the emulator does not cover.
    Unsupported,
    /// The kernel executed `trap`.
    Trap,
    /// The kernel called `__assertfail`.
    Assertion,
    /// A launch that may [start early](crate::Launch::start_early) uses global memory with no
    /// `griddepcontrol.wait` before it.
    MissingDependencyWait,
    /// A use of the shared memory of a block that is not known to have started.
    PeerNotStarted,
    /// An arrival at a named barrier that may count towards its previous use.
    BarrierReuse,
}

/// A thread at an instruction.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The block's index in the grid.
    pub block: [u32; 3],
    /// The thread's index in the block.
    pub thread: [u32; 3],
    /// The instruction's name, with its modifiers.
    pub opcode: String,
    /// The line of the PTX, from 1.
    pub ptx_line: u32,
    /// The line that the instruction was compiled from, if the PTX says.
    pub source: Option<SourceLine>,
}

/// A place in a kernel's source, from `.file` and `.loc`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The path as the compiler wrote it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, or 0 if unknown.
    pub column: u32,
    /// The call that this line's function was inlined into.
    pub inlined_at: Option<Box<SourceLine>>,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfBounds => "out-of-bounds access",
            Self::Misaligned => "misaligned access",
            Self::Uninitialized => "uninitialised shared memory",
            Self::SharedRace => "race in shared memory",
            Self::MissingProxyFence => "missing proxy fence",
            Self::MissingWgmmaWait => "missing wgmma wait",
            Self::MissingWgmmaFence => "missing wgmma fence",
            Self::EarlyExit => "early exit",
            Self::GlobalConflict => "race in global memory",
            Self::Divergence => "divergent barrier or collective",
            Self::Deadlock => "deadlock",
            Self::EndlessLoop => "endless loop",
            Self::InvalidOperand => "invalid operand",
            Self::Unsupported => "unsupported instruction",
            Self::Trap => "trap",
            Self::Assertion => "failed assertion",
            Self::MissingDependencyWait => "missing wait for the previous kernel",
            Self::PeerNotStarted => "use of a block that may not have started",
            Self::BarrierReuse => "barrier used again too soon",
        })
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column != 0 {
            write!(f, ":{}", self.column)?;
        }
        match &self.inlined_at {
            Some(caller) => write!(f, ", inlined at {caller}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(source) = &self.source {
            write!(f, "{source}, ")?;
        }
        let Self {
            block,
            thread,
            opcode,
            ptx_line,
            ..
        } = self;
        write!(
            f,
            "block {block:?}, thread {thread:?}, `{opcode}` on PTX line {ptx_line}"
        )
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kind,
            kernel,
            message,
            site,
            ..
        } = self;
        write!(f, "{kind} in kernel `{kernel}`: {message}\n  at {site}")?;
        match &self.other {
            Some(other) => write!(f, "\n  against {other}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}
