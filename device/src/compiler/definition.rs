//! What `#[kernel]` knows of a function, and the limits that it must keep.

use tilewright_layout::algebra::Message;
use tilewright_layout::launch::{Arch, Argument, TensorMap};

use crate::shared::Placement;

/// A kernel's function, generic or not.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a function marked `#[kernel]`")]
pub trait Definition {
    /// The parameters that the host passes, as a tuple.
    type Parameters: Argument;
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

const MAX_THREADS: usize = 1024;
const MAX_THREADS_PER_SM: usize = 2048;
const MAX_BLOCKS_PER_SM: usize = 32;
const MAX_PARAMETER_BYTES: usize = 4096;
/// The alignment of a block's shared memory, which is the period of the widest swizzle.
const MAX_SHARED_ALIGN: usize = 1024;
/// The driver keeps this much shared memory in each block.
const RESERVED_SHARED_BYTES: usize = 1024;

/// The message's parts are text, and numbers in braces.
macro_rules! require {
    (@add $message:ident {$number:expr}) => { $message.number($number) };
    (@add $message:ident $text:expr) => { $message.text($text) };
    ($kernel:ident, $condition:expr, $($part:tt)*) => {
        if !$condition {
            let message = Message::new().text("kernel `").text($kernel).text("` ");
            $(let message = require!(@add message $part);)*
            message.panic();
        }
    };
}

/// Refuses, at compile time, a kernel that no GPU of its architecture could launch.
#[track_caller]
#[rustfmt::skip]
pub const fn check<K: Definition>(name: &str) {
    let Bounds { arch, threads, cluster, blocks_per_sm } = K::BOUNDS;
    let Placement { end: shared, align, barriers, .. } = K::SHARED;
    let (max_cluster, shared_per_sm) = match arch {
        Arch::Sm90a => (8, 228 * 1024),
        _ => (1, 164 * 1024),
    };
    let max_shared = shared_per_sm - RESERVED_SHARED_BYTES;
    let has_mbarriers = matches!(arch, Arch::Sm90a);
    let arch = arch.name();

    require!(name, 1 <= threads && threads <= MAX_THREADS,
        "has " {threads} " threads, but a block has 1 to " {MAX_THREADS});
    require!(name, cluster <= 1 || max_cluster > 1,
        "has clusters of " {cluster} " blocks, but " arch " has none: set `arch = \"sm_90a\"`");
    require!(name, 1 <= cluster && cluster <= max_cluster,
        "has clusters of " {cluster} " blocks, but " arch " allows 1 to " {max_cluster});
    require!(name, shared <= max_shared,
        "takes " {shared} " bytes of shared memory, but a block on " arch " has " {max_shared});
    require!(name, align <= MAX_SHARED_ALIGN,
        "needs shared memory aligned to " {align} " bytes, but the most is " {MAX_SHARED_ALIGN});
    require!(name, has_mbarriers || !barriers.are_in_memory,
        "has barriers in shared memory, which need `arch = \"sm_90a\"`");
    require!(name, barriers.threads <= threads,
        "has a barrier for " {barriers.threads} " threads, but a block of " {threads});
    require!(name, barriers.cluster <= 1 || barriers.cluster == cluster,
        "has a pipeline for clusters of " {barriers.cluster} " blocks, but clusters of " {cluster});
    require!(name, K::PARAMETER_BYTES <= MAX_PARAMETER_BYTES,
        "takes " {K::PARAMETER_BYTES} " bytes of arguments, but the most is " {MAX_PARAMETER_BYTES});

    let Some(blocks) = blocks_per_sm else { return };
    require!(name, 1 <= blocks && blocks <= MAX_BLOCKS_PER_SM,
        "asks for " {blocks} " blocks on a multiprocessor, which holds 1 to " {MAX_BLOCKS_PER_SM});
    require!(name, blocks * threads <= MAX_THREADS_PER_SM,
        "asks for " {blocks} " blocks of " {threads} " threads on a multiprocessor, which holds "
        {MAX_THREADS_PER_SM} " threads");
    require!(name, blocks * (shared + RESERVED_SHARED_BYTES) <= shared_per_sm,
        "asks for " {blocks} " blocks of " {shared} " bytes of shared memory (and "
        {RESERVED_SHARED_BYTES} " reserved) on a multiprocessor, which has " {shared_per_sm}
        " on " arch);
}
