//! Between a layout's types, and to and from the algebra's values.

use super::Layout;
use crate::algebra::{AlgebraError, DynLayout};
use crate::message;
use crate::{LayoutError, Shape, Strides};

impl<S: Shape, D: Strides<S>> Layout<S, D> {
    /// It as a value for the [`algebra`](crate::algebra), on the host.
    ///
    /// # Errors
    /// If it is past the algebra's limits.
    pub fn to_dyn(&self) -> Result<DynLayout, AlgebraError> {
        self.strides().to_dyn(self.shape())
    }

    /// Gives a value of the algebra these types, on the host.
    ///
    /// ```
    /// use tilewright_layout::RowMajor;
    ///
    /// let matrix: RowMajor = RowMajor::from_dyn(&"(3,4):(8,1)".parse()?)?;
    /// assert_eq!(matrix.offset((2, 1)), 17);
    /// assert!(<RowMajor>::from_dyn(&"(3,4):(1,3)".parse()?).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If it nests otherwise, or a value breaks the promise of its type.
    pub fn from_dyn(layout: &DynLayout) -> Result<Self, LayoutError> {
        if layout.leaf_count() != S::LEAVES.count {
            return Err(LayoutError::NestingMismatch);
        }
        let typed = Self::with_leaf_values(
            |leaf| layout.leaf_extent(leaf),
            |leaf| layout.leaf_stride(leaf),
        )?;
        (typed.to_dyn() == Ok(*layout))
            .then_some(typed)
            .ok_or(LayoutError::NestingMismatch)
    }

    /// The same extents and strides, leaf by leaf, in other types or another nesting.
    ///
    /// # Errors
    /// If a value breaks the promise of its new type.
    #[inline]
    pub fn try_retype<T: Shape, E: Strides<T>>(&self) -> Result<Layout<T, E>, LayoutError> {
        const {
            if S::LEAVES.count != T::LEAVES.count {
                message!(
                    "a layout of {} extents cannot be retyped as one of {}",
                    S::LEAVES.count,
                    T::LEAVES.count
                )
                .panic();
            }
        }
        Layout::with_leaf_values(
            |leaf| self.shape().leaf(leaf),
            |leaf| self.strides().leaf(leaf),
        )
    }

    #[inline]
    fn with_leaf_values(
        extent: impl Fn(usize) -> usize + Copy,
        stride: impl Fn(usize) -> usize + Copy,
    ) -> Result<Self, LayoutError> {
        Self::try_new(
            S::with_leaf_values(0, extent)?,
            D::with_leaf_values(0, stride)?,
        )
    }
}
