//! All that is particular to rustc's `nvptx64-nvidia-cuda` target.
//!
//! The rest of the crate needs no `cfg`. An atom does `use crate::{collective_ptx, ptx};` and
//! writes its instruction inside `unsafe`, with the arguments of `asm!`:
//!
//! ```
//! # use tilewright_device::{collective_ptx, ptx};
//! # unsafe fn atom(address: u32) -> u32 { unsafe {
//! let value: u32;
//! ptx!("ld.shared.b32 {}, [{}];", out(reg32) value, in(reg32) address);
//! collective_ptx!("bar.sync {};", const 0); // barriers, and all `.sync` or `.aligned`
//! # value } }
//! ```
//!
//! The thread's index must come from [`thread_index`], not from inline PTX, for its range to be
//! known. Only macros and this crate use the module's items: they are no part of the public API.

mod assembly;
#[cfg(target_arch = "nvptx64")]
mod builtins;
mod definition;
mod entry;
#[cfg(not(target_arch = "nvptx64"))]
pub mod host;
mod intrinsics;
pub(crate) mod macros;
#[cfg(target_arch = "nvptx64")]
mod panic;
mod print;
#[cfg(target_arch = "nvptx64")]
mod text;

pub use crate::shared::{Barriers, Placement, parameters};
pub use definition::{Bounds, Definition, check};
pub use entry::{Key, Listed, Parameter, enter, entry_numbers};
pub use intrinsics::{converge, fma_f32, fma_f64, thread_index};
pub use macros::{SameOnHost, as_host};
pub use print::print_line;
pub use tilewright_layout::launch::{Arch, Argument, Decoder, Encoder, Kernel};
pub use tilewright_macros::{device_assembly, host_assembly, instantiate_in};
