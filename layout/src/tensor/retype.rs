//! A tensor under an equal layout of another type.

use super::Tensor;
use crate::storage::Storage;
use crate::{Layout, LayoutError, Root, Shape, Static, StaticLayout, Strides, message};

impl<S: Storage, Sh: Shape, D: Strides<Sh>> Tensor<S, Layout<Sh, D>> {
    /// The same tensor with its layout in other types, as [`Layout::try_retype`] gives them.
    ///
    /// # Errors
    /// If an extent or a stride breaks the promise of its new type.
    #[inline]
    pub fn try_retype<T: Shape, E: Strides<T>>(
        self,
    ) -> Result<Tensor<S, Layout<T, E>>, LayoutError> {
        Ok(Tensor {
            descriptor: self.descriptor.try_retype()?,
            storage: self.storage,
        })
    }
}

impl<S: Storage, D: Root + StaticLayout> Tensor<S, D> {
    /// The same tensor under the static layout `L`, which must give each 1-D index the same offset.
    #[inline]
    pub fn retype<L: StaticLayout>(self) -> Tensor<S, Static<L>> {
        const {
            let (from, to) = (D::SWIZZLE, L::SWIZZLE);
            let same_swizzle = from.bits() == to.bits()
                && (from.bits() == 0 || (from.base() == to.base() && from.shift() == to.shift()));
            if !same_swizzle || !D::LAYOUT.same_function(&L::LAYOUT) {
                message!(
                    "cannot retype layout {} as {}{}",
                    D::LAYOUT,
                    L::LAYOUT,
                    if same_swizzle {
                        ": their offsets differ"
                    } else {
                        ": their swizzles differ"
                    }
                )
                .panic();
            }
        }
        Tensor {
            storage: self.storage,
            descriptor: Static::new(),
        }
    }
}
