//! Hopper's tensor memory accelerator, which copies whole tiles between global and shared memory.

mod boxes;
mod copy;
mod form;
mod map;
mod options;
mod stacked;
mod storage;
mod store_queue;
mod stores;

pub use options::{ByAdd, ByMax, ByMin, Eviction, Hinted, Reducing, Reduction, TmaTile};
pub use storage::{
    Matrices, Tma, TmaBatch, TmaBatchMut, TmaMatrix, TmaMatrixMut, TmaMut, TmaStorage, TmaTensor,
    TmaTensorMut,
};
pub use store_queue::StoreQueue;
pub use stores::TmaStores;
