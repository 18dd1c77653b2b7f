//! The right-hand side of a divide or a product.

use core::fmt;

use super::builder::Builder;
use super::layout::Token;
use super::{AlgebraError, DynLayout};

/// A layout that applies to another as a whole, or a tuple `<a,b,…>` that applies mode by mode.
///
/// Its layouts together keep to the limits of one [`DynLayout`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tiler {
    layout: DynLayout,
    /// Bit `n` is set if the `n`th tuple of `layout`, in the order that they open, is by mode.
    by_mode: u64,
    /// Bit `n` is set if leaf `n` of `layout` stands for `_`.
    skipped: u32,
}

impl Tiler {
    /// `<>`, to which modes are added.
    pub(crate) const EMPTY: Self = Self::by_mode(&DynLayout::leaf(1, 0).modes_from(1));

    /// CuTe's `_`: leaves its mode as it is, in a composition, a logical divide or a logical product.
    pub const SKIP: Self = Self {
        layout: DynLayout::leaf(1, 1),
        by_mode: 0,
        skipped: 1,
    };

    /// Applies `layout` to the other layout's 1-D index.
    pub const fn whole(layout: &DynLayout) -> Self {
        Self {
            layout: *layout,
            by_mode: 0,
            skipped: 0,
        }
    }

    /// Applies each top-level mode of `modes` to the same mode of the other layout. A leaf
    /// applies as a whole.
    pub const fn by_mode(modes: &DynLayout) -> Self {
        Self {
            layout: *modes,
            by_mode: (modes.depth > 0) as u64,
            skipped: 0,
        }
    }

    /// Tiles of a shape, mode by mode at every depth: `(3,4)` is `<3:1,4:1>`. Strides are ignored.
    pub const fn shape(shape: &DynLayout) -> Self {
        let (mut unit_strides, mut i) = (*shape, 0);
        while i < shape.leaf_count {
            unit_strides.strides[i] = 1;
            i += 1;
        }
        match shape.with_leaves(&shape.extents, &unit_strides.strides) {
            Ok(layout) => Self {
                layout,
                by_mode: low_bits(tuple_count(shape)),
                skipped: 0,
            },
            Err(_) => panic!("with unit strides, the cosize is at most the size"),
        }
    }

    /// Applies each tiler to the same mode of the other layout.
    ///
    /// # Errors
    /// As for [`DynLayout::tuple`].
    pub const fn tuple(modes: &[Self]) -> Result<Self, AlgebraError> {
        let (mut tiler, mut i) = (Self::EMPTY, 0);
        while i < modes.len() {
            tiler = attempt!(tiler.with_mode(&modes[i]));
            i += 1;
        }
        Ok(tiler)
    }

    /// A by-mode tiler with one more mode.
    pub(crate) const fn with_mode(&self, mode: &Self) -> Result<Self, AlgebraError> {
        let mut builder = Builder::new();
        builder.open();
        builder.append_modes(&self.layout, 0, self.layout.rank);
        builder.append(&mode.layout);
        builder.close();
        let by_mode = self.by_mode | mode.by_mode.unbounded_shl(tuple_count(&self.layout));
        Ok(Self {
            layout: attempt!(builder.finish()),
            by_mode,
            skipped: self.skipped | mode.skipped.unbounded_shl(self.layout.leaf_count as u32),
        })
    }

    pub(super) const fn is_by_mode(&self) -> bool {
        self.by_mode & 1 == 1
    }

    /// Whether it is, or holds, a [`SKIP`](Self::SKIP).
    pub(crate) const fn skips(&self) -> bool {
        self.skipped != 0
    }

    pub(super) const fn layout(&self) -> &DynLayout {
        &self.layout
    }

    /// The rank of a by-mode tiler, which `target` must reach.
    pub(super) const fn rank_within(&self, target: &DynLayout) -> Result<usize, AlgebraError> {
        let (tiler_rank, rank) = (self.layout.rank, target.rank);
        if tiler_rank > rank {
            return Err(AlgebraError::TilerTooLong { tiler_rank, rank });
        }
        Ok(tiler_rank)
    }

    /// One mode of a by-mode tiler.
    pub(super) const fn mode(&self, index: usize) -> Self {
        let layout = self.layout.mode(index);
        if self.by_mode == 1 && self.skipped == 0 {
            return Self::whole(&layout);
        }
        let mut leaves_before = 0;
        let (mut token, mut level, mut mode, mut tuples_before) = (1, 0, 0, 1);
        while mode < index {
            match self.layout.tokens[token] {
                Token::Open => (level, tuples_before) = (level + 1, tuples_before + 1),
                Token::Close => level -= 1,
                Token::Leaf => leaves_before += 1,
            }
            mode += (level == 0) as usize;
            token += 1;
        }
        let by_mode = self.by_mode.unbounded_shr(tuples_before) & low_bits(tuple_count(&layout));
        let skipped =
            self.skipped.unbounded_shr(leaves_before) & low_bits(layout.leaf_count as u32) as u32;
        Self {
            layout,
            by_mode,
            skipped,
        }
    }
}

const fn tuple_count(layout: &DynLayout) -> u32 {
    ((layout.token_count - layout.leaf_count) / 2) as u32
}

const fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

impl fmt::Display for Tiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::SKIP {
            return f.write_str("_");
        }
        if !self.is_by_mode() {
            return write!(f, "{}", self.layout);
        }
        f.write_str("<")?;
        for i in 0..self.layout.rank {
            write!(f, "{}{}", if i == 0 { "" } else { "," }, self.mode(i))?;
        }
        f.write_str(">")
    }
}

impl fmt::Debug for Tiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
