//! A tensor as vectors, and back.

use super::{Tensor, View};
use crate::storage::{Storage, Vectors};
use crate::transform::GroupMode;
use crate::{Descriptor, HasMode, Lanes, Transformed, message};

/// A `Tensor<S, D>` as vectors of `N` along the mode `MODE`.
pub type VectorsOf<S, D, const MODE: usize, const N: usize> =
    View<Vectors<S, N>, D, <<D as Descriptor>::Shape as GroupMode<MODE, N>>::Transform>;

impl<S: Storage, D: Descriptor> Tensor<S, D> {
    /// Sees each `N` elements along a mode as one, of type `[T; N]`.
    ///
    /// It compiles only if the types show that they are contiguous, aligned and valid together.
    ///
    /// ```
    /// use tilewright_layout::{Tensor, layout};
    ///
    /// let matrix = Tensor::new(&[0, 1, 2, 3, 4, 5, 6, 7][..], <layout!((2, 4):(4, 1))>::default())?;
    /// let pairs = matrix.vectors::<1, 2>();
    /// assert_eq!(pairs.get((1, 1)), [6, 7]);
    /// assert_eq!(pairs.scalars().get((1, (1, 0))), 5);
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    #[inline]
    pub fn vectors<const MODE: usize, const N: usize>(self) -> VectorsOf<S, D, MODE, N>
    where
        D::Shape: GroupMode<MODE, N>,
    {
        const {
            let is_along = D::RUN.leaf == <D::Shape as HasMode<MODE>>::FIRST_LEAF;
            let width = if is_along { D::RUN.width } else { 1 };
            if !width.is_multiple_of(N) {
                message!(
                    "cannot take vectors of {N} along mode {MODE}, which is known to be \
                     contiguous and aligned in runs of {width}"
                )
                .panic();
            }
        }
        Tensor {
            descriptor: Transformed::new_or_panic(self.descriptor, D::Shape::TRANSFORM),
            storage: Vectors(self.storage),
        }
    }
}

impl<S: Storage, D: Descriptor, const N: usize> Tensor<Vectors<S, N>, D> {
    /// The elements of its vectors, with the shape (`N`, its own). Views in between are kept.
    #[inline]
    pub fn scalars(self) -> Tensor<S, Lanes<D, N>> {
        Tensor {
            storage: self.storage.0,
            descriptor: Lanes(self.descriptor),
        }
    }
}
