//! What a host and a kernel must agree on: a kernel's handle and the encoding of its arguments.

mod argument;
mod device_slice;
mod kernel;
mod tensor_map;

pub(crate) use argument::argument_by_fields;
pub use argument::{Argument, ArgumentError, Decoder, Encoder, GlobalAddress, StorageArgument};
pub use device_slice::{DeviceSlice, DeviceSliceMut};
pub use kernel::{Arch, Kernel, Ptx};
pub use tensor_map::{MapElement, PixelWindow, TensorMap};
