//! What most kernels use, from this crate and from `tilewright-layout`.

pub use tilewright_layout::{
    Const, Coordinates, Element, Interleaved, Swizzle, Swizzled, Threads as _, VgprTensor, bf16,
    e4m3, e5m2, f16, layout, shape, unroll,
};

pub use crate::thread::{block_index, lane_idx, sync_threads, sync_warp, thread_idx_x, warp_idx};
pub use crate::{
    AlignedMatrix, AlignedMatrixMut, Argument, AsyncCopies, Atomics, BlockReducer, Fragment,
    GlobalTensor, GlobalTensorMut, LdsTile, Matrix, MatrixMut, MmaA, MmaB, MmaC, Multistage,
    Shared, ThreadGroup, Vector, VectorMut, for_each_in_grid, instantiate, kernel, math, println,
    thread, warp, warp_coordinate,
};
