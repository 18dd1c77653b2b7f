//! Where a thread stands in its launch, and the barriers of a warp, a block and a cluster.
//!
//! Blocks are one-dimensional: a thread-value layout gives threads their shape.

use tilewright_layout::Uniform;

pub use crate::barrier::fence_async_proxy;
use crate::{collective_ptx, compiler, ptx};

/// Threads in a warp.
pub const WARP_SIZE: usize = 32;

macro_rules! uniform_registers {
    ($($(#[$doc:meta])* $name:ident: $register:literal $(<= $most:literal)?,)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name() -> Uniform<usize> {
            let value: u32;
            // SAFETY: it reads a register that is constant, and the same throughout a block. No
            // launch has more than 65,535 blocks along y or z.
            unsafe {
                ptx!(concat!("mov.u32 {}, %", $register, ";"), out(reg32) value, options(pure, nomem));
                $(core::hint::assert_unchecked(value <= $most);)?
                Uniform::new_unchecked(value as usize)
            }
        }
    )*};
}

uniform_registers! {
    /// This block's index along the grid's x axis.
    block_idx_x: "ctaid.x",
    /// This block's index along the grid's y axis.
    block_idx_y: "ctaid.y" <= 65_534,
    /// This block's index along the grid's z axis.
    block_idx_z: "ctaid.z" <= 65_534,
    /// The number of threads in a block.
    block_dim_x: "ntid.x",
    /// The number of blocks along the grid's x axis.
    grid_dim_x: "nctaid.x",
    /// The number of blocks along the grid's y axis.
    grid_dim_y: "nctaid.y",
    /// The number of blocks along the grid's z axis.
    grid_dim_z: "nctaid.z",
    /// This block's index in its cluster. Needs sm_90a.
    cluster_rank: "cluster_ctarank",
    /// This cluster's index along the grid's x axis. Needs sm_90a.
    cluster_idx_x: "clusterid.x",
    /// The number of blocks in a cluster. Needs sm_90a.
    cluster_dim: "cluster_nctarank",
}

/// This block's index in the grid: x, (x, y) or (x, y, z), as the caller takes it.
///
/// ```
/// # use tilewright_device::prelude::*;
/// # fn example(matrix: Matrix<f32>) {
/// let (row, column) = block_index();
/// let tile = matrix.tile::<shape!(32, 32)>((row, column));
/// # }
/// ```
#[inline]
pub fn block_index<I: GridIndex>() -> I {
    I::of(
        block_idx_x().get(),
        block_idx_y().get(),
        block_idx_z().get(),
    )
}

/// What [`block_index`] can give: a `usize`, or a tuple of two or three.
pub trait GridIndex {
    #[doc(hidden)]
    fn of(x: usize, y: usize, z: usize) -> Self;
}

impl GridIndex for usize {
    #[inline]
    fn of(x: usize, _: usize, _: usize) -> Self {
        x
    }
}

impl GridIndex for (usize, usize) {
    #[inline]
    fn of(x: usize, y: usize, _: usize) -> Self {
        (x, y)
    }
}

impl GridIndex for (usize, usize, usize) {
    #[inline]
    fn of(x: usize, y: usize, z: usize) -> Self {
        (x, y, z)
    }
}

/// This thread's index in its block.
#[inline]
pub fn thread_idx_x() -> usize {
    compiler::thread_index() as usize
}

/// This thread's index among all those along the grid's x axis.
///
/// ```
/// use tilewright_device::prelude::*;
///
/// #[kernel(threads = 256)]
/// pub fn count_up(mut values: VectorMut<u32>) {
///     let index = thread::index_1d();
///     if index < values.size() {
///         values.set(index, index as u32);
///     }
/// }
/// ```
#[inline]
pub fn index_1d() -> usize {
    block_idx_x().get() * block_dim_x().get() + thread_idx_x()
}

/// [`thread_idx_x`], which the compiler takes to be new each time.
///
/// What follows from it is then not computed ahead of a loop, where it would hold registers.
#[inline]
pub(crate) fn fresh_thread_idx() -> usize {
    let mut thread = compiler::thread_index();
    // SAFETY: it is only a comment.
    unsafe { ptx!("/* {} */", inout(reg32) thread, options(nomem)) };
    thread as usize
}

/// This thread's index in its warp.
#[inline]
pub fn lane_idx() -> usize {
    thread_idx_x() % WARP_SIZE
}

/// This warp's index in its block. The whole warp must call it together.
#[inline]
pub fn warp_idx() -> Uniform<usize> {
    let index: u32;
    // SAFETY: every lane gets lane 0's value, which also tells `ptxas` that it is uniform.
    unsafe {
        collective_ptx!(
            "shfl.sync.idx.b32 {}, {}, 0, 31, -1;",
            out(reg32) index,
            in(reg32) (thread_idx_x() / WARP_SIZE) as u32,
            options(nomem),
        );
        Uniform::new_unchecked(index as usize)
    }
}

/// This warp's (row, column) among warps that stand `rows` to a column.
#[inline]
pub fn warp_in_columns_of(rows: usize) -> (usize, usize) {
    let warp = thread_idx_x() / WARP_SIZE;
    (warp % rows, warp / rows)
}

/// Waits for every thread of the block, and orders their accesses to memory.
#[inline]
pub fn sync_threads() {
    // SAFETY: a barrier touches no memory.
    unsafe { collective_ptx!("bar.sync 0;") }
}

/// As [`sync_threads`], and gives the number of the block's threads in which `condition` holds.
#[inline]
pub fn sync_threads_count(condition: bool) -> usize {
    let mut count = u32::from(condition);
    // SAFETY: it touches only its operand.
    unsafe {
        collective_ptx!(
            "{{ .reg .pred holds; setp.ne.u32 holds, {0}, 0; bar.red.popc.u32 {0}, 0, holds; }}",
            inout(reg32) count,
        );
    }
    count as usize
}

/// As [`sync_threads`], and tells whether `condition` holds in all the block's threads.
#[inline]
pub fn sync_threads_and(condition: bool) -> bool {
    sync_threads_count(!condition) == 0
}

/// As [`sync_threads`], and tells whether `condition` holds in any of the block's threads.
#[inline]
pub fn sync_threads_or(condition: bool) -> bool {
    sync_threads_count(condition) != 0
}

/// Suspends this thread for up to twice that long, as a loop that polls should between its tries.
#[inline]
pub fn nanosleep(nanoseconds: u32) {
    // SAFETY: it touches no memory.
    unsafe { ptx!("nanosleep.u32 {};", in(reg32) nanoseconds) }
}

/// Waits for every thread of the cluster, and orders their accesses to memory. Needs sm_90a.
#[inline]
pub fn sync_cluster() {
    // SAFETY: a barrier touches no memory.
    unsafe { collective_ptx!("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;") }
}

/// Waits for every thread of the warp, and orders their accesses to memory.
#[inline]
pub fn sync_warp() {
    // SAFETY: a barrier touches no memory.
    unsafe { collective_ptx!("bar.warp.sync -1;") }
}

/// The threads among which a fence or an atomic orders accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// This thread's block.
    Block,
    /// Its cluster. Needs sm_90a.
    Cluster,
    /// The whole GPU.
    Gpu,
}

/// Releases this thread's earlier accesses to the atomics that follow, and acquires what the
/// atomics before it saw released. Barriers extend both to the other threads that meet there.
#[inline]
pub fn fence(scope: Scope) {
    // SAFETY: a fence changes no memory.
    unsafe {
        match scope {
            Scope::Block => ptx!("fence.acq_rel.cta;"),
            Scope::Cluster => ptx!("fence.acq_rel.cluster;"),
            Scope::Gpu => ptx!("fence.acq_rel.gpu;"),
        }
    }
}

/// Orders this thread's accesses to global memory before TMA's to the same bytes, once a barrier
/// follows. [`fence_async_proxy`] does that for shared memory. Needs sm_90a.
#[inline]
pub fn fence_async_proxy_global() {
    // SAFETY: a fence changes no memory.
    unsafe { ptx!("fence.proxy.async.global;") }
}

/// Waits until the kernel before this one in its stream has ended. Needs sm_90a.
///
/// A kernel that is launched to start early must call it before it touches global memory. In any
/// other launch it returns at once.
#[inline]
pub fn wait_for_previous_kernel() {
    // SAFETY: a wait changes no memory.
    unsafe { ptx!("griddepcontrol.wait;") }
}

/// Lets the next kernel of the stream start early, once every block has called it. Needs sm_90a.
#[inline]
pub fn allow_next_kernel() {
    // SAFETY: it touches no memory.
    unsafe { ptx!("griddepcontrol.launch_dependents;") }
}

/// True in one lane of the warp, the same each time. The whole warp must call it together.
///
/// Unlike a test of the lane's index, this tells `ptxas` that one thread runs the branch.
#[inline]
pub(crate) fn elect_one() -> bool {
    let elected: u32;
    // SAFETY: it touches only its operand.
    unsafe {
        collective_ptx!(
            "{{ .reg .pred elected; elect.sync _|elected, -1; selp.u32 {}, 1, 0, elected; }}",
            out(reg32) elected,
            options(nomem),
        );
    }
    elected != 0
}
