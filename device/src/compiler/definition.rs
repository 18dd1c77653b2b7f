//! What `#[kernel]` knows of a function, and the limits that it must keep.

use tilewright_isa::{Architecture, BLOCK_THREADS, cluster_blocks, is_hopper_or_later};
use tilewright_layout::launch::{Arch, Argument, TensorMap};
use tilewright_layout::message;

use crate::shared::Placement;

/// A kernel's function, generic or not.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a function marked `#[kernel]`")]
pub trait Definition {
    /// The parameters that the host passes, as a tuple.
    type Parameters: Argument;
    /// The name of each of those.
    const NAMES: &'static [&'static str] = &[];
    /// The `#[shared]` parameters, laid out.
    const SHARED: Placement;
    /// The attribute's options.
    const BOUNDS: Bounds;
    /// The size of the entry's one parameter.
    const PARAMETER_BYTES: usize = Self::Parameters::TENSOR_MAPS * TensorMap::BYTES
        + Self::Parameters::WORDS * size_of::<u64>();

    /// Runs the function's body.
    ///
    /// # Safety
    /// `shared` must be the address of the block's shared memory, as large and aligned as `SHARED`.
    unsafe fn run(arguments: Self::Parameters, shared: u32);
}

/// The options of `#[kernel]` as the author gave them, not yet checked.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Bounds {
    pub arch: Arch,
    pub threads: usize,
    pub cluster: usize,
    pub blocks_per_sm: Option<usize>,
}

/// More would need PTX 8.1, which a CUDA 12.0 driver does not load.
const MAX_PARAMETER_BYTES: usize = 4096;
/// The alignment of a block's shared memory, which is the period of the widest swizzle.
const MAX_SHARED_ALIGN: usize = 1024;

macro_rules! require {
    ($kernel:ident, $condition:expr, $($format:tt)+) => {
        if !$condition {
            message!("kernel `{}` {}", $kernel, message!($($format)+).as_str()).panic();
        }
    };
}

/// Refuses, at compile time, a kernel that no GPU of its architecture could launch.
#[track_caller]
#[rustfmt::skip]
pub const fn check<K: Definition>(name: &str) {
    let Bounds { arch, threads, cluster, blocks_per_sm } = K::BOUNDS;
    let Placement { end: shared, align, barriers, .. } = K::SHARED;
    let limits = Architecture::ALL[arch as usize].gpu().limits;
    let (arch, max_cluster) = (arch.name(), cluster_blocks(limits.capability));
    let (max_shared, reserved) = (limits.block_shared_bytes(), limits.reserved_shared_bytes);

    require!(name, 1 <= threads && threads <= BLOCK_THREADS,
        "has {threads} threads, but a block has 1 to {BLOCK_THREADS}");
    require!(name, cluster <= 1 || max_cluster > 1,
        "has clusters of {cluster} blocks, but {arch} has none: set `arch = \"sm_90a\"`");
    require!(name, 1 <= cluster && cluster <= max_cluster,
        "has clusters of {cluster} blocks, but {arch} allows 1 to {max_cluster}");
    require!(name, shared <= max_shared,
        "takes {shared} bytes of shared memory, but a block on {arch} has {max_shared}");
    require!(name, align <= MAX_SHARED_ALIGN,
        "needs shared memory aligned to {align} bytes, but the most is {MAX_SHARED_ALIGN}");
    require!(name, is_hopper_or_later(limits.capability) || !barriers.are_in_memory,
        "has barriers in shared memory, which need `arch = \"sm_90a\"`");
    require!(name, barriers.threads <= threads,
        "has a barrier for {} threads, but a block of {threads}", barriers.threads);
    require!(name, barriers.cluster <= 1 || barriers.cluster == cluster,
        "has a pipeline for clusters of {} blocks, but clusters of {cluster}", barriers.cluster);
    require!(name, K::PARAMETER_BYTES <= MAX_PARAMETER_BYTES,
        "takes {} bytes of arguments, but the most is {MAX_PARAMETER_BYTES}", K::PARAMETER_BYTES);

    let Some(blocks) = blocks_per_sm else { return };
    require!(name, 1 <= blocks && blocks <= limits.blocks,
        "asks for {blocks} blocks on a multiprocessor, which holds 1 to {}", limits.blocks);
    require!(name, blocks * threads <= limits.threads(),
        "asks for {blocks} blocks of {threads} threads on a multiprocessor, which holds {} threads",
        limits.threads());
    require!(name, blocks * (shared + reserved) <= limits.shared_bytes,
        "asks for {blocks} blocks of {shared} bytes of shared memory (and {reserved} reserved) \
         on a multiprocessor, which has {} on {arch}", limits.shared_bytes);
}
