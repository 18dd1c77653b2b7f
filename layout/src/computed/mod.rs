//! CuTe's algebra on static layouts, as zero-sized types.
//!
//! Each is a [`StaticLayout`](crate::StaticLayout) whose value comes from the
//! [`algebra`](crate::algebra), so generic code needs no bound on the steps in between.
//!
//! ```
//! use tilewright_layout::computed::{Select, ZippedDivide};
//! use tilewright_layout::{Static, layout, layouts, modes, shape};
//!
//! layouts! {
//!     type Tiles = ZippedDivide<layout!((6, 8):(8, 1)), shape!(3, 4)>;
//!     type Corners = Select<Tiles, modes!(1)>;
//! }
//! assert_eq!(Static::<Tiles>::new().to_string(), "((3,4),(2,2)):((8,1),(24,4))");
//! assert_eq!(Static::<Corners>::new().to_string(), "(2,2):(24,4)");
//! ```

mod operations;
mod questions;
mod tiler;
mod value;

pub use operations::{
    BlockedProduct, Coalesce, Complement, Composition, FlatDivide, FlatProduct, LeftInverse,
    LogicalDivide, LogicalProduct, RakedProduct, Recast, Reshaped, RightInverse, Select,
    TileToShape, TiledDivide, TiledProduct, ZippedDivide, ZippedProduct,
};
pub use questions::{Accesses, ConflictFree, bank_conflicts, find_swizzle, widest_vector};
pub use tiler::{ModeTiler, Skip, StaticTiler};
pub use value::{ModePath, ModeSizes, Zip};

use crate::algebra::AlgebraError;
use crate::message;

/// Declares static layouts, and computes them at once.
///
/// A plain `type` is computed only when code that uses it is built, which `cargo check` and editors
/// do not do. Declared here, a layout that the algebra refuses is an error in both.
#[macro_export]
macro_rules! layouts {
    ($($(#[$attribute:meta])* $visibility:vis type $name:ident = $layout:ty;)*) => {$(
        $(#[$attribute])*
        $visibility type $name = $layout;
        const _: $crate::algebra::DynSwizzled = $crate::Static::<$name>::VALUE;
    )*};
}

/// The value, or a compile error in the algebra's own words.
#[track_caller]
pub(crate) const fn unwrap<T: Copy>(result: Result<T, AlgebraError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => message!("{error}").panic(),
    }
}
