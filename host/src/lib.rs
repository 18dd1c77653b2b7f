//! Devices, tensors, launches and sequences, on a GPU or the emulator.
//!
//! ```
//! use tilewright_host::{Device, DeviceTensor, HostTensor};
//!
//! let device = Device::from_env()?;
//! let host = HostTensor::from_vec(&[2, 3], vec![1, 2, 3, 4, 5, 6])?;
//! let mut transposed = DeviceTensor::zeros(&device, &[3, 2])?;
//! transposed.copy_from(&host.view().permute(&[1, 0])?)?;
//! assert_eq!(transposed.to_vec()?, [1, 4, 2, 5, 3, 6]);
//! # Ok::<(), tilewright_host::Error>(())
//! ```

pub mod kind;
#[cfg(feature = "npy")]
pub mod npy;

mod backend;
mod device;
mod element;
mod error;
mod event;
mod launch;
mod memory;
mod sequence;
mod stopwatch;
mod stream;
mod tagged;
mod tensor;

pub use device::{Device, DeviceChoice, EmulatedGpu};
pub use element::{DType, Plain, Scalar};
pub use error::{Error, Result};
pub use event::Event;
pub use launch::{Dim3, Function, LaunchShape, Parameters, Prepared};
pub use num_complex::{Complex, Complex32, Complex64};
pub use sequence::{Recorder, Sequence};
pub use stopwatch::{Pace, Stopwatch, Timing};
pub use stream::Stream;
pub use tagged::{AnyRank, AnyType, Knowledge, Rank, TaggedTensor};
pub use tensor::{
    Access, ArcTensor, Borrowed, BorrowedMut, DeviceTensor, DynTensor, FromLeaves, HostTensor,
    ManagedTensor, Order, Owned, PinnedTensor, StagedTensor, TensorView, TensorViewMut, Writable,
};
pub use tilewright_emulator as emulator;
pub use tilewright_layout::{bf16, e4m3, e5m2, f16};

/// The former name of [`ArcTensor`].
#[deprecated(note = "renamed to `ArcTensor`, since it is not in shared memory")]
pub type SharedTensor<T, K> = ArcTensor<T, K>;

/// The former name of [`TaggedTensor`].
#[deprecated(note = "renamed to `TaggedTensor`, since it is no `Descriptor`")]
pub use tagged::TaggedTensor as TensorDescriptor;

mod sealed {
    pub trait Sealed {}
}
