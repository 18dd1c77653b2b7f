//! A layout whose offsets pass through a swizzle.

use core::fmt;

use super::{AlgebraError, DynLayout, DynSwizzle};

/// `swizzle ∘ layout`, written `Sw<3,3,3> o (8,64):(64,1)`.
///
/// [`try_map`](Self::try_map) composes, divides or repeats one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DynSwizzled {
    swizzle: DynSwizzle,
    layout: DynLayout,
}

impl DynSwizzled {
    /// `swizzle ∘ layout`.
    pub const fn new(swizzle: DynSwizzle, layout: &DynLayout) -> Self {
        Self {
            swizzle,
            layout: *layout,
        }
    }

    /// `layout` with no swizzle.
    pub const fn plain(layout: &DynLayout) -> Self {
        Self::new(DynSwizzle::IDENTITY, layout)
    }

    /// The swizzle.
    pub const fn swizzle(&self) -> DynSwizzle {
        self.swizzle
    }

    /// The layout under the swizzle.
    pub const fn layout(&self) -> &DynLayout {
        &self.layout
    }

    /// Applies an operation to the layout and keeps the swizzle, as CuTe does.
    ///
    /// ```
    /// use tilewright_layout::algebra::DynSwizzled;
    ///
    /// let (atom, shape) = ("Sw<3,3,3> o (8,64):(64,1)".parse::<DynSwizzled>()?, "(16,128)".parse()?);
    /// let tile = atom.try_map(|layout| layout.tile_to_shape(&shape))?;
    /// assert_eq!(tile.to_string(), "Sw<3,3,3> o ((8,2),(64,2)):((64,512),(1,1024))");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Those of the operation.
    pub fn try_map<E>(
        &self,
        operation: impl FnOnce(&DynLayout) -> Result<DynLayout, E>,
    ) -> Result<Self, E> {
        Ok(Self::new(self.swizzle, &operation(&self.layout)?))
    }

    /// The swizzled offset of a 1-D index.
    ///
    /// # Panics
    /// As [`DynLayout::offset`] does.
    #[track_caller]
    pub const fn offset(&self, index: usize) -> usize {
        self.swizzle.apply(self.layout.offset(index))
    }

    /// The same bytes in elements of `to_bits`.
    ///
    /// # Errors
    /// As for [`DynLayout::recast`]; if the swizzle would tear a wider element apart; or if the
    /// widths differ by other than a power of two.
    pub const fn recast(&self, from_bits: usize, to_bits: usize) -> Result<Self, AlgebraError> {
        let layout = attempt!(self.layout.recast(from_bits, to_bits));
        let (bits, base, shift) = (
            self.swizzle.bits(),
            self.swizzle.base(),
            self.swizzle.shift(),
        );
        if bits == 0 {
            return Ok(Self::plain(&layout));
        }
        let (from_zeros, to_zeros) = (from_bits.trailing_zeros(), to_bits.trailing_zeros());
        if from_bits >> from_zeros != to_bits >> to_zeros {
            return Err(AlgebraError::SwizzleRatio { from_bits, to_bits });
        }
        if base + from_zeros < to_zeros {
            return Err(AlgebraError::SwizzleSplitsRun {
                kept: 1 << base,
                run: to_bits / from_bits,
            });
        }
        let swizzle = attempt!(DynSwizzle::new(bits, base + from_zeros - to_zeros, shift));
        Ok(Self { swizzle, layout })
    }

    /// The length of the aligned runs of offsets that the swizzle moves whole.
    pub(crate) const fn kept_together(&self) -> usize {
        match self.swizzle.bits() {
            0 => 1 << (usize::BITS - 1),
            _ => 1 << self.swizzle.base(),
        }
    }
}

impl From<DynLayout> for DynSwizzled {
    fn from(layout: DynLayout) -> Self {
        Self::plain(&layout)
    }
}

impl fmt::Display for DynSwizzled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.swizzle != DynSwizzle::IDENTITY {
            write!(f, "{} o ", self.swizzle)?;
        }
        write!(f, "{}", self.layout)
    }
}

impl fmt::Debug for DynSwizzled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
