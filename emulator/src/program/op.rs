//! What each decoded instruction does.

use super::{Register, Slot, Space};
use crate::lanes::Lanes;
use crate::numeric::{Scalar, Type};
use crate::tensor_map::MapField;

/// Computes one result for every lane from up to four operands.
pub(crate) type Formula = Box<dyn Fn([&Lanes; 4]) -> Lanes + Send + Sync>;
/// An atomic's new value, from the old one and the instruction's operands.
pub(crate) type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Predicate {
    pub(crate) register: Register,
    pub(crate) negated: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Address {
    pub(crate) space: Space,
    pub(crate) base: Register,
    pub(crate) offset: u64,
    /// The bits that count, since the base may be a 32-bit register.
    pub(crate) mask: u64,
}

/// The threads that a strong access or a fence can synchronise with. `.sys` is `.gpu` here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Block,
    Cluster,
    Gpu,
}

/// How an access or a fence takes part in the memory model.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Strength {
    /// None for a weak access. A strong one does not race with another, if each is in the other's.
    pub(crate) scope: Option<Scope>,
    pub(crate) acquires: bool,
    pub(crate) releases: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Access {
    pub(crate) address: Address,
    pub(crate) element: Type,
    pub(crate) strength: Strength,
    /// `ld.global.nc`.
    pub(crate) is_read_only: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum ProxyFence {
    Async,
    AsyncShared,
    AsyncGlobal,
    ReleaseMaps,
    AcquireMaps,
}

pub(crate) enum Op {
    Nothing,
    Unsupported(String),
    Move,
    /// A formula for each target.
    Compute(Vec<Formula>),
    Clock,
    Sleep,
    Control(Control),
    Load(Access),
    Store(Access),
    /// `atom`, or `red`, which acquires nothing since it does not count as a read.
    Atomic {
        access: Access,
        update: Update,
        reads: bool,
    },
    Fence(Strength),
    /// `griddepcontrol.wait`.
    AwaitPredecessor,
    ProxyFence(ProxyFence),
    /// `fence.mbarrier_init`.
    InitializationFence,
    Collective(Collective),
    ActiveMask,
    WarpBarrier,
    Barrier(Barrier),
    ClusterArrive {
        releases: bool,
    },
    ClusterWait,
    Mbarrier(Address, MbarrierOp, Strength),
    Copy(CopyOp),
    Bulk(BulkOp),
    Peer(PeerWrite),
    Map(MapOp),
    MoveMatrices {
        address: Address,
        store: bool,
        transposed: bool,
    },
    TransposeMatrix,
    Mma(Mma),
    Wgmma(WgmmaOp),
    /// `setmaxnreg`.
    SetRegisters {
        count: u32,
        grows: bool,
    },
}

pub(crate) enum Control {
    Branch(u32),
    IndexedBranch(Vec<u32>),
    /// The one source is the function's address.
    Call {
        arguments: Vec<Slot>,
        results: Vec<Slot>,
    },
    Return,
    Exit,
    Trap,
}

/// An exchange among the lanes that the last source names.
pub(crate) enum Collective {
    Shuffle(Shuffle),
    Vote(Vote, Predicate),
    Match { all: bool, element: Scalar },
    Reduce(Update),
    Elect,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

/// The sources are the barrier's number and, if not the whole block, its count of threads.
pub(crate) struct Barrier {
    pub(crate) waits: bool,
    pub(crate) aligned: bool,
    pub(crate) reduction: Option<(Vote, Predicate)>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum MbarrierOp {
    Init,
    Invalidate,
    /// The source is a count of bytes if it expects them, else of arrivals.
    Arrive {
        expects_bytes: bool,
        drops: bool,
    },
    ExpectBytes,
    CompleteBytes,
    Wait {
        parity: bool,
    },
    ArriveAfterCopies {
        counted: bool,
    },
}

/// `cp.async` and its groups.
pub(crate) enum CopyOp {
    /// The source is the count of bytes to read, or with `ignore` a predicate to read none.
    Start {
        target: Address,
        source: Address,
        size: usize,
        ignore: Option<Predicate>,
    },
    Commit,
    Wait {
        commit: bool,
        keep: usize,
    },
}

/// `cp.async.bulk` and its groups.
pub(crate) enum BulkOp {
    Load {
        shared: Address,
        from: BulkRegion,
        barrier: Address,
        multicast: Option<Register>,
    },
    Store {
        shared: Address,
        to: BulkRegion,
        reduction: Option<Reduction>,
    },
    Commit,
    Wait {
        only_reads: bool,
        keep: usize,
    },
}

/// An asynchronous write to the cluster's shared memory, which signals an mbarrier in that block.
pub(crate) struct PeerWrite {
    pub(crate) target: Address,
    pub(crate) source: PeerSource,
    pub(crate) barrier: Address,
    pub(crate) reduction: Option<Reduction>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum PeerSource {
    /// `st.async` and `red.async`, whose sources are the elements.
    Registers(Type),
    /// A bulk copy, whose source is a count of bytes.
    Shared(Address),
}

pub(crate) enum MapOp {
    /// The sources are the field's ordinal and its value, of these bits.
    Replace {
        map: Address,
        field: MapField,
        bits: u32,
    },
    /// `tensormap.cp_fenceproxy`.
    Publish { to: Address, from: Address },
}

/// The far side of a bulk copy. The sources are a box's coordinates, or a count of bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) enum BulkRegion {
    Tensor(Address),
    /// A box of an im2col map. A load's offsets follow this many coordinates in the sources.
    Im2col(Address, usize),
    Linear(Address),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Combine {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Increment,
    Decrement,
    Exchange,
    CompareAndSwap,
}

/// A bulk store that combines; a tensor's element type is in its map.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reduction {
    pub(crate) combine: Combine,
    pub(crate) element: Option<Type>,
}

/// The shape and types of a matrix product.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mma {
    pub(crate) shape: [usize; 3],
    pub(crate) a: Scalar,
    pub(crate) b: Scalar,
    pub(crate) c: Scalar,
    pub(crate) d: Scalar,
    pub(crate) saturate: bool,
}

pub(crate) enum WgmmaOp {
    Fence,
    /// The targets accumulate; the sources are A, unless it has a descriptor.
    Multiply(Wgmma),
    Commit,
    Wait {
        keep: usize,
    },
}

pub(crate) struct Wgmma {
    pub(crate) mma: Mma,
    pub(crate) a_descriptor: Option<Register>,
    pub(crate) b_descriptor: Register,
    pub(crate) accumulate: Predicate,
    pub(crate) negated: bool,
    pub(crate) transposed: [bool; 2],
}
