//! Tensors in global and shared memory.

mod access;
mod aliases;
mod atomic;
mod global;
mod lds;
mod padded;
mod panels;
mod runs;
mod touch;

pub(crate) use access::{load_shared, store_shared};
pub use aliases::{AlignedMatrix, AlignedMatrixMut, Matrix, MatrixMut, Vector, VectorMut};
pub use atomic::{Atomic, Atomics};
pub use global::{GlobalMut, GlobalRef, GlobalTensor, GlobalTensorMut};
pub use lds::{LdsRef, LdsStorage, LdsTile};
pub use padded::{FmaOperandTile, MmaOperandTile, SumTile};
pub(crate) use panels::PanelForm;
pub use panels::{ByColumns, ByRows, Major, MajorOf, Panels};
pub(crate) use runs::load_element;
pub use runs::{LoadRun, StoreRun};
