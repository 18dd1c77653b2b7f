//! The layout value: how it is stored, taken apart and evaluated.

use core::fmt;

use super::AlgebraError;
use super::builder::Builder;
use crate::message;

/// The most `extent:stride` pairs that a [`DynLayout`] holds.
pub const MAX_LEAVES: usize = 32;
/// The deepest nesting of tuples in a [`DynLayout`].
pub const MAX_DEPTH: usize = 8;
/// The most tuples, at all depths together, that a [`DynLayout`] holds.
pub const MAX_TUPLES: usize = 64;

const MAX_TOKENS: usize = MAX_LEAVES + 2 * MAX_TUPLES;

/// A step through a shape from left to right.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Token {
    Leaf,
    Open,
    Close,
}

/// A nested `shape:stride`, as a plain value: a function from coordinates to offsets.
///
/// A 1-D index runs the leftmost mode fastest. Sizes and offsets always fit in a `usize`.
/// `==` compares the notation; [`same_function`](Self::same_function) compares the offsets.
///
/// ```
/// use tilewright_layout::algebra::DynLayout;
///
/// let rows = DynLayout::tuple(&[DynLayout::leaf(4, 8), DynLayout::leaf(8, 1)])?;
/// assert_eq!(rows.to_string(), "(4,8):(8,1)");
/// assert_eq!(rows.offset(5), 9);
/// # Ok::<(), tilewright_layout::algebra::AlgebraError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DynLayout {
    // Unused slots keep their values from `BLANK`, so that the derived traits are right.
    pub(super) extents: [usize; MAX_LEAVES],
    pub(super) strides: [usize; MAX_LEAVES],
    pub(super) tokens: [Token; MAX_TOKENS],
    pub(super) leaf_count: usize,
    pub(super) token_count: usize,
    // Kept, because the compiler's interpreter pays for every step of a loop.
    pub(super) size: usize,
    pub(super) cosize: usize,
    pub(super) rank: usize,
    pub(super) depth: usize,
}

impl DynLayout {
    /// Not a layout yet: where a [`Builder`] starts.
    pub(super) const BLANK: Self = Self {
        extents: [0; MAX_LEAVES],
        strides: [0; MAX_LEAVES],
        tokens: [Token::Leaf; MAX_TOKENS],
        leaf_count: 0,
        token_count: 0,
        size: 1,
        cosize: 1,
        rank: 0,
        depth: 0,
    };

    /// The layout `extent:stride`.
    ///
    /// # Panics
    /// Where [`try_leaf`](Self::try_leaf) returns an error.
    #[track_caller]
    pub const fn leaf(extent: usize, stride: usize) -> Self {
        match Self::try_leaf(extent, stride) {
            Ok(leaf) => leaf,
            Err(error) => message!("{error}").panic(),
        }
    }

    /// The layout `extent:stride`.
    ///
    /// # Errors
    /// If its offsets do not fit in a `usize`.
    pub const fn try_leaf(extent: usize, stride: usize) -> Result<Self, AlgebraError> {
        let mut builder = Builder::new();
        builder.leaf(extent, stride);
        builder.finish()
    }

    /// The layout with these modes. With none, it has rank 0 and size 1.
    ///
    /// # Errors
    /// Past [`MAX_LEAVES`], [`MAX_DEPTH`] or [`MAX_TUPLES`], or if the size or an offset does not
    /// fit in a `usize`.
    pub const fn tuple(modes: &[Self]) -> Result<Self, AlgebraError> {
        let mut builder = Builder::new();
        builder.open();
        let mut i = 0;
        while i < modes.len() {
            builder.append(&modes[i]);
            i += 1;
        }
        builder.close();
        builder.finish()
    }

    /// The same shape with packed strides, leftmost fastest: the default for a bare shape.
    pub const fn packed(&self) -> Self {
        let (mut packed, mut stride, mut i) = (*self, 1, 0);
        while i < self.leaf_count {
            packed.strides[i] = stride;
            if self.extents[i] > 0 {
                stride *= self.extents[i];
            }
            i += 1;
        }
        packed.cosize = self.size;
        packed
    }

    /// The number of coordinates.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// One more than the largest offset: the elements that a buffer needs. 0 if the size is 0.
    pub const fn cosize(&self) -> usize {
        self.cosize
    }

    /// The number of top-level modes. A leaf has rank 1.
    pub const fn rank(&self) -> usize {
        self.rank
    }

    /// How deeply tuples nest. A leaf has depth 0.
    pub const fn depth(&self) -> usize {
        self.depth
    }

    /// The top-level mode `index`. A leaf is its own mode 0.
    ///
    /// # Panics
    /// Where [`try_mode`](Self::try_mode) returns an error.
    #[track_caller]
    pub const fn mode(&self, index: usize) -> Self {
        match self.try_mode(index) {
            Ok(mode) => mode,
            Err(error) => message!("{}: {error}", self).panic(),
        }
    }

    /// The top-level mode `index`. A leaf is its own mode 0.
    ///
    /// # Errors
    /// If `index` is not below the rank.
    pub const fn try_mode(&self, index: usize) -> Result<Self, AlgebraError> {
        if index >= self.rank {
            return Err(AlgebraError::NoSuchMode {
                index,
                rank: self.rank,
            });
        }
        let mut builder = Builder::new();
        builder.append_modes(self, index, index + 1);
        builder.finish()
    }

    /// The number of `extent:stride` pairs at all depths.
    pub const fn leaf_count(&self) -> usize {
        self.leaf_count
    }

    /// The extent of leaf `index`, counted from the left.
    ///
    /// # Panics
    /// If `index` is not below [`leaf_count`](Self::leaf_count).
    #[track_caller]
    pub const fn leaf_extent(&self, index: usize) -> usize {
        assert!(index < self.leaf_count, "the layout has no such leaf");
        self.extents[index]
    }

    /// The stride of leaf `index`, counted from the left.
    ///
    /// # Panics
    /// If `index` is not below [`leaf_count`](Self::leaf_count).
    #[track_caller]
    pub const fn leaf_stride(&self, index: usize) -> usize {
        assert!(index < self.leaf_count, "the layout has no such leaf");
        self.strides[index]
    }

    /// The offset of a 1-D index. An index past the size runs on along the last leaf, as in CuTe.
    ///
    /// # Panics
    /// If the size is 0, or if an index past the size has an offset that overflows.
    #[track_caller]
    pub const fn offset(&self, index: usize) -> usize {
        assert!(self.size > 0, "a layout of size 0 has no offsets");
        if self.leaf_count == 0 {
            return 0;
        }
        let last = self.leaf_count - 1;
        let (mut rest, mut offset, mut i) = (index, 0, 0);
        while i < last {
            offset += rest % self.extents[i] * self.strides[i];
            rest /= self.extents[i];
            i += 1;
        }
        if index < self.size {
            offset + rest * self.strides[last]
        } else {
            rest.strict_mul(self.strides[last]).strict_add(offset)
        }
    }
}

impl fmt::Display for DynLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(message!("{}", self).as_str())
    }
}

impl fmt::Debug for DynLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
