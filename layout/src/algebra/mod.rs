//! Layouts as plain values, and CuTe's algebra on them.
//!
//! The operations are `const fn`, so one implementation serves static layouts at compile time and
//! the host at run time. None of it is meant to run inside a kernel. Where no layout is the right
//! answer, an operation returns an [`AlgebraError`] that says why.
//!
//! ```
//! use tilewright_layout::algebra::{DynLayout, Tiler};
//!
//! let matrix: DynLayout = "(6,8):(8,1)".parse()?;
//! let tiles = matrix.zipped_divide(&Tiler::shape(&"(3,4)".parse()?))?;
//! assert_eq!(tiles.to_string(), "((3,4),(2,2)):((8,1),(24,4))");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

/// `?` for a `const fn`.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

mod banks;
mod builder;
mod coalesce;
mod complement;
mod composition;
mod error;
mod fill;
mod injective;
mod inverse;
mod layout;
mod message;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) mod parse;
mod recast;
pub(crate) mod shared_access;
mod slice;
mod swizzle;
mod swizzled;
mod tiler;
mod tiling;
pub(crate) mod vector;

pub use banks::{BankConflicts, MAX_ACCESSES, bank_conflicts, find_swizzle};
#[doc(hidden)]
pub use const_format::writec;
pub use error::AlgebraError;
pub use layout::{DynLayout, MAX_DEPTH, MAX_LEAVES, MAX_TUPLES};
#[doc(hidden)]
pub use message::Message;
pub(crate) use message::Nested;
#[cfg(not(target_arch = "nvptx64"))]
pub use parse::ParseError;
pub use shared_access::SharedAccess;
pub use swizzle::DynSwizzle;
pub use swizzled::DynSwizzled;
pub use tiler::Tiler;
pub use vector::widest_vector;
