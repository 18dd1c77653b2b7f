//! Hopper's asynchronous matrix instruction, which a warpgroup issues on tiles in shared memory.

mod atom;
mod descriptor;
mod in_flight;
mod instruction;
mod product;
mod sums;

pub use atom::{InRegisters, Wgmma, WgmmaLeft};
pub use descriptor::MatrixDescriptor;
pub use in_flight::{InFlight, InFlightPair};
pub use instruction::{WgmmaElement, WgmmaRight, WgmmaWidth};
pub use product::{WarpgroupProduct, Warpgroups, WgmmaBatch};
pub use sums::WgmmaSums;
