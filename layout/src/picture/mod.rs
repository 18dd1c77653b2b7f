//! Pictures of layouts, as text tables and as SVG. They are written through `Display`.
//!
//! ```
//! use tilewright_layout::picture::{Picture, svg};
//!
//! let picture = Picture::offsets(&"(2,3):(3,1)".parse()?);
//! assert_eq!(picture.table().to_string(), "  | 0 1 2\n--+------\n0 | 0 1 2\n1 | 3 4 5\n");
//! assert!(svg(&[picture]).to_string().starts_with("<svg"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod grid;
mod svg;
mod table;

use core::fmt;

pub use svg::svg;

use crate::algebra::vector::longest_vector;
use crate::algebra::{
    AlgebraError, BankConflicts, DynLayout, DynSwizzled, SharedAccess, bank_conflicts,
};

/// The most rows, and the most columns, that a picture shows. It says how many it leaves out.
pub const MAX_SIDE: usize = 64;
/// The largest thread-value layout that is drawn.
pub const MAX_THREAD_VALUES: usize = 1 << 20;

/// A tile drawn as a grid: its first mode runs down, and the others across.
///
/// A tile of rank 1 is one row.
#[derive(Clone, Copy, Debug)]
pub struct Picture {
    tile: DynSwizzled,
    subject: Subject,
}

/// What the cells show.
#[derive(Clone, Copy, Debug)]
enum Subject {
    /// With `start` added before the swizzle.
    Offsets {
        start: usize,
    },
    Owners(DynLayout),
    Banks {
        element_bits: usize,
    },
    Conflicts(SharedAccess, BankConflicts),
}

impl Picture {
    /// Each element's offset.
    pub fn offsets(layout: &DynSwizzled) -> Self {
        Self::offsets_from(layout, 0)
    }

    /// The caller sees to it that the offsets, with `start` added, fit in a `usize`.
    pub(crate) fn offsets_from(layout: &DynSwizzled, start: usize) -> Self {
        Self {
            tile: *layout,
            subject: Subject::Offsets { start },
        }
    }

    /// The thread and value that hold each element of a tile of this `shape`, coloured by thread.
    ///
    /// `thread_values` maps `(thread, value)` to a 1-D index into the tile. An element that is
    /// held several times shows the lowest thread, and a `+`.
    ///
    /// # Errors
    /// If `thread_values` reaches outside the tile, or is larger than [`MAX_THREAD_VALUES`].
    pub fn thread_values(
        shape: &DynLayout,
        thread_values: &DynLayout,
    ) -> Result<Self, AlgebraError> {
        if thread_values.cosize() > shape.size() {
            return Err(AlgebraError::IndexOutOfRange {
                index: thread_values.cosize() - 1,
                size: shape.size(),
            });
        }
        if thread_values.size() > MAX_THREAD_VALUES {
            return Err(AlgebraError::TooManyAccesses {
                accesses: thread_values.size(),
                limit: MAX_THREAD_VALUES,
            });
        }
        Ok(Self {
            tile: (*shape).into(),
            subject: Subject::Owners(*thread_values),
        })
    }

    /// The banks of shared memory that hold each element.
    ///
    /// # Errors
    /// If `element_bits` is not a power of two up to 128.
    pub fn banks(tile: &DynSwizzled, element_bits: usize) -> Result<Self, AlgebraError> {
        longest_vector(element_bits)?;
        Ok(Self {
            tile: *tile,
            subject: Subject::Banks { element_bits },
        })
    }

    /// The banks of each vector of `access`, with the vectors of its worst phase marked.
    ///
    /// # Errors
    /// As for [`bank_conflicts`].
    pub fn conflicts(tile: &DynSwizzled, access: &SharedAccess) -> Result<Self, AlgebraError> {
        Ok(Self {
            tile: *tile,
            subject: Subject::Conflicts(*access, bank_conflicts(tile, access)?),
        })
    }

    /// The picture as lines of text.
    pub fn table(&self) -> impl fmt::Display {
        fmt::from_fn(|f| table::write(f, &grid::Grid::new(self)))
    }
}
