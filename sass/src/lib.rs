//! Counts the instructions and issue cycles of NVIDIA machine code (SASS), with no GPU.
//!
//! [`assemble`] runs `ptxas` and `nvdisasm` on a kernel's PTX. Its [`Code`] then gives the
//! [`LoopCost`] of each loop, what a matrix product issues in its [`MainLoop`], and the
//! [`IssueCycles`] of each part of a kernel that uses `wgmma`. All are static counts, not speeds.
//!
//! ```no_run
//! use tilewright_sass::{Gemm, assemble};
//!
//! let kernel = assemble(&std::fs::read_to_string("gemm.ptx")?, "sm_90a")?;
//! assert_eq!(kernel.spill_bytes, 0);
//!
//! let gemm = Gemm { tile: [128, 256, 64], element_bytes: 2, threads: 384 };
//! if let Some(cycles) = kernel.code.issue_cycles(&gemm) {
//!     println!("a step issues for {} of its {} cycles", cycles.consumer, cycles.tensor);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod assembler;
mod code;
mod cycles;
mod finish;
mod gemm;
mod instruction;
mod log;
mod loop_cost;
mod loops;
mod main_loop;
mod occupancy;
mod path;
mod ptx;

pub use assembler::{Assembled, Error, assemble, assemble_module, ptxas_version};
pub use code::Code;
pub use cycles::{IssueCycles, Producer};
pub use finish::Finishes;
pub use gemm::Gemm;
pub use instruction::Instruction;
pub use loop_cost::LoopCost;
pub use main_loop::{MainLoop, Trip};
pub use occupancy::Occupancy;
pub use ptx::Threads;
