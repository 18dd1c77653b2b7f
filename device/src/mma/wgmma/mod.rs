//! Hopper's asynchronous matrix instruction, which a warpgroup issues on tiles in shared memory.

mod descriptor;
mod instruction;
mod product;

pub use instruction::{WgmmaElement, WgmmaWidth};
pub use product::{WarpgroupProduct, Warpgroups, WgmmaBatch};
