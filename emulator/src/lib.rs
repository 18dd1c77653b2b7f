//! Runs PTX on the CPU and says what is wrong with it.
//!
//! The emulator is a checker, not a back end: its running time says nothing of a kernel's speed.
//!
//! ```
//! use tilewright_emulator::{Launch, Memory, Module, Options};
//!
//! let module = Module::parse(
//!     ".version 8.0
//!      .target sm_80
//!      .address_size 64
//!      .entry count(.param .u64 total) {
//!          .reg .b64 address;
//!          ld.param.u64 address, [total];
//!          red.global.add.u32 [address], 1;
//!      }",
//! )?;
//! let mut memory = Memory::new();
//! let total = memory.allocate(4)?;
//! memory.write(total, &[0; 4])?;
//!
//! let launch = Launch::new("count", [3, 1, 1], [64, 1, 1]).parameters(total.to_le_bytes());
//! module.launch(&mut memory, &launch, &Options::default())?;
//!
//! let mut bytes = [0; 4];
//! memory.read(total, &mut bytes)?;
//! assert_eq!(u32::from_le_bytes(bytes), 192);
//! # Ok::<(), tilewright_emulator::Error>(())
//! ```

#![forbid(unsafe_code)]

mod check;
mod decode;
mod error;
mod grid;
mod lanes;
mod launch;
mod machine;
mod memory;
mod module;
mod numeric;
mod options;
mod parse;
mod program;
mod progress;
mod report;
mod stack;
mod survey;
mod tensor_map;

pub use error::{Error, Fault, FaultKind, Site, SourceLine};
pub use launch::Launch;
pub use memory::Memory;
pub use module::{Entry, Module, Parameter};
pub use options::{Checks, ClusterOrder, Options};
pub use progress::Progress;
pub use report::{InstructionProfile, Report, Traffic};
pub use survey::Survey;
pub use tensor_map::{Swizzle, TensorMap, TensorType};
