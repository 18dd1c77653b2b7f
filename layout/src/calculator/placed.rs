//! A layout that starts somewhere: a tile, a slice, or a part of a swizzled tensor.

use core::fmt;

use crate::algebra::{AlgebraError, DynLayout, DynSwizzle, DynSwizzled};

/// The function `swizzle(offset + layout(c))`. That sum always fits in a `usize`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placed {
    swizzled: DynSwizzled,
    /// A tile has one, which is shown even if it is 0.
    offset: Option<usize>,
}

impl Placed {
    pub(super) fn swizzled(&self) -> &DynSwizzled {
        &self.swizzled
    }

    pub(super) fn layout(&self) -> &DynLayout {
        self.swizzled.layout()
    }

    pub(super) fn start(&self) -> usize {
        self.offset.unwrap_or(0)
    }

    pub(super) fn is_swizzled(&self) -> bool {
        self.swizzled.swizzle().bits() > 0
    }

    pub(super) fn with_swizzle(&self, swizzle: DynSwizzle) -> Self {
        Self {
            swizzled: DynSwizzled::new(swizzle, self.layout()),
            ..*self
        }
    }

    pub(super) fn with_layout(&self, layout: &DynLayout) -> Result<Self, AlgebraError> {
        let placed = Self::from(DynSwizzled::new(self.swizzled.swizzle(), layout));
        self.offset
            .map_or(Ok(placed), |offset| placed.moved(offset))
    }

    pub(super) fn moved(&self, by: usize) -> Result<Self, AlgebraError> {
        let cosize = self.start() + self.layout().cosize();
        match cosize.checked_add(by) {
            Some(_) => Ok(Self {
                offset: Some(self.start() + by),
                ..*self
            }),
            None => Err(AlgebraError::StartOverflow { offset: by }),
        }
    }
}

impl From<DynSwizzled> for Placed {
    fn from(swizzled: DynSwizzled) -> Self {
        Self {
            swizzled,
            offset: None,
        }
    }
}

impl From<DynLayout> for Placed {
    fn from(layout: DynLayout) -> Self {
        DynSwizzled::from(layout).into()
    }
}

impl fmt::Display for Placed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (swizzle, layout) = (self.swizzled.swizzle(), self.layout());
        match self.offset {
            None => self.swizzled.fmt(f),
            Some(offset) if self.is_swizzled() => write!(f, "{swizzle} o {offset} o {layout}"),
            Some(offset) => write!(f, "{layout} at offset {offset}"),
        }
    }
}
