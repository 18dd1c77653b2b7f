//! Views of a tensor.

use super::Tensor;
use crate::error::or_panic;
use crate::storage::Storage;
use crate::transform::{Covers, MergeModes, Padding, Regroup, Slicer, Tiler, Transpose};
use crate::{
    Descriptor, LayoutError, Selected, Selection, Shape, StaticShape, Transform, Transformed,
};

/// A `Tensor<S, D>` seen through the transform `T`.
pub type View<S, D, T> = Tensor<S, Transformed<D, T>>;

/// A tile of shape `T` of a `Tensor<S, D>`.
pub type TileOf<S, D, T> = View<S, D, <T as Tiler>::Tile>;

/// The slice `T` of a `Tensor<S, D>`.
pub type SliceOf<S, D, T> = View<S, D, <T as Slicer>::Transform>;

impl<S: Storage, D: Descriptor> Tensor<S, D> {
    /// Borrows it for reading.
    #[inline]
    pub const fn view(&self) -> Tensor<&S, D> {
        Tensor {
            storage: &self.storage,
            descriptor: self.descriptor,
        }
    }

    /// Borrows it for writing.
    #[inline]
    pub const fn view_mut(&mut self) -> Tensor<&mut S, D> {
        Tensor {
            storage: &mut self.storage,
            descriptor: self.descriptor,
        }
    }

    /// Sees it through a transform, or a tuple with one for each mode.
    ///
    /// # Errors
    /// If the transform does not fit the shape, or would make a mutable view alias.
    #[inline]
    pub fn try_transform<T: Transform<D::Shape>>(
        self,
        transform: T,
    ) -> Result<View<S, D, T>, LayoutError> {
        let descriptor = Transformed::new(self.descriptor, transform)?;
        self.check_aliasing(transform)?;
        Ok(Tensor {
            storage: self.storage,
            descriptor,
        })
    }

    /// Sees it through a transform, or a tuple with one for each mode.
    ///
    /// # Panics
    /// Where [`try_transform`](Self::try_transform) gives an error.
    #[inline]
    #[track_caller]
    pub fn transform<T: Transform<D::Shape>>(self, transform: T) -> View<S, D, T> {
        // A borrowed storage that passed through a `Result` would be pinned in local memory.
        let descriptor = Transformed::new_or_panic(self.descriptor, transform);
        or_panic(self.check_aliasing(transform));
        Tensor {
            storage: self.storage,
            descriptor,
        }
    }

    #[inline]
    fn check_aliasing<T: Transform<D::Shape>>(&self, transform: T) -> Result<(), LayoutError> {
        if S::IS_MUTABLE && transform.may_alias(self.shape()) {
            Err(LayoutError::Aliased)
        } else {
            Ok(())
        }
    }

    /// Slices it by a tuple of indices and ranges, at any nesting. An index drops its mode.
    ///
    /// ```
    /// use tilewright_layout::{Layout, Tensor};
    ///
    /// let tensor = Tensor::new(&[0, 1, 2, 3, 4, 5, 6, 7][..], Layout::packed(((2, 2), 2)))?;
    /// let odd = tensor.slice(((1, 0..2), ..));
    /// assert_eq!(odd.shape(), ((2,), 2));
    /// assert_eq!(odd.get((1, 1)), 7);
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    ///
    /// # Panics
    /// If an index or a range lies outside its mode.
    #[inline]
    #[track_caller]
    pub fn slice<T: Slicer<Transform: Transform<D::Shape>>>(self, slices: T) -> SliceOf<S, D, T> {
        self.transform(slices.into_transform())
    }

    /// As [`slice`](Self::slice).
    ///
    /// # Errors
    /// If an index or a range lies outside its mode.
    #[inline]
    pub fn try_slice<T: Slicer<Transform: Transform<D::Shape>>>(
        self,
        slices: T,
    ) -> Result<SliceOf<S, D, T>, LayoutError> {
        self.try_transform(slices.into_transform())
    }

    /// The tile of shape `T` at `index` in the grid of tiles that covers it.
    ///
    /// Where `T` does not divide the shape, the elements of the last tile that hang over the edge
    /// are invalid: they read as zero and ignore writes.
    ///
    /// ```
    /// use tilewright_layout::{Layout, Tensor, shape};
    ///
    /// let matrix = Tensor::new(&[1, 2, 3, 4, 5, 6][..], Layout::row_major((2, 3)))?;
    /// assert_eq!(matrix.tile_count::<shape!(2, 2)>(), (1, 2));
    /// assert_eq!(matrix.tile::<shape!(2, 2)>((0, 1)).to_string(), "3 .\n6 .");
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    ///
    /// # Panics
    /// If the tile lies wholly outside, which [`tile_or_empty`](Self::tile_or_empty) allows.
    #[inline]
    #[track_caller]
    pub fn tile<T>(self, index: T::Index) -> TileOf<S, D, T>
    where
        T: Tiler<Tile: Transform<D::Shape>> + StaticShape,
    {
        self.transform(T::VALUE.tile(index))
    }

    /// As [`tile`](Self::tile), for any index. A tile that lies wholly outside, as every tile of an
    /// empty range does, has no valid element.
    ///
    /// ```
    /// use tilewright_layout::{Const, Layout, Tensor};
    ///
    /// let tokens = Tensor::new(&[1, 2, 3, 4, 5, 6][..], Layout::packed(6))?;
    /// let tile = |range, index| tokens.slice(range).tile_or_empty::<Const<3>>(index).to_string();
    /// assert_eq!(tile(1..6, 1), "5 6 .");
    /// assert_eq!(tile(5..5, 0), ". . .");
    /// assert_eq!(tile(0..6, usize::MAX), ". . .");
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn tile_or_empty<T>(self, index: T::Index) -> View<S, D, T::Window>
    where
        T: Tiler<Window: Transform<D::Shape>> + StaticShape,
    {
        self.transform(T::VALUE.tile_or_empty(index))
    }

    /// A tile by the modes `P` of a tile shape and of its index, which may have more than it does.
    ///
    /// ```
    /// use tilewright_layout::{Layout, Tensor, modes, shape};
    ///
    /// type Mnk = shape!(4, 8, 2);
    /// let a = Tensor::new(&[0.0; 64][..], Layout::packed((8, 8)))?;
    /// assert_eq!(a.tile_projected::<Mnk, modes!(0, 2)>((1, 0, 3)).origin(), (4, 6));
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    ///
    /// # Panics
    /// If the tile lies wholly outside.
    #[inline]
    #[track_caller]
    pub fn tile_projected<T, P>(self, index: T::Index) -> TileOf<S, D, Selected<T, P>>
    where
        T: Tiler<Index: Shape> + StaticShape,
        P: Selection<T> + Selection<T::Index>,
        Selected<T, P>: Tiler<Index = Selected<T::Index, P>, Tile: Transform<D::Shape>>,
    {
        self.transform(T::VALUE.select::<P>().tile(index.select::<P>()))
    }

    /// Pads each mode with invalid elements, to a multiple of the tile shape `T`.
    ///
    /// # Panics
    /// If an extent overflows.
    #[inline]
    #[track_caller]
    pub fn pad_to<T: Padding<Transform: Transform<D::Shape>>>(self) -> View<S, D, T::Transform> {
        self.transform(T::TRANSFORM)
    }

    /// Its modes in the order and the nesting that [`modes!`](crate::modes) gives.
    #[inline]
    pub fn regroup<P: Selection<D::Shape>>(self) -> View<S, D, Regroup<P>> {
        self.transform(Regroup::new())
    }

    /// Each nested mode merged into one extent: CK's merged-nesting descriptor.
    ///
    /// # Panics
    /// In a kernel, if a mode has more than `i32::MAX` elements.
    #[inline]
    #[track_caller]
    pub fn merged(self) -> View<S, D, <D::Shape as MergeModes>::Transform>
    where
        D::Shape: MergeModes,
    {
        self.transform(D::Shape::TRANSFORM)
    }

    /// How many tiles of shape `T` cover each mode.
    #[inline]
    pub fn tile_count<T: Covers<D::Shape> + StaticShape>(&self) -> T::Index {
        T::VALUE.count(self.shape())
    }

    /// The matrix with its two modes swapped.
    #[inline]
    pub fn transposed(self) -> View<S, D, Transpose>
    where
        Transpose: Transform<D::Shape>,
    {
        self.transform(Transpose)
    }
}
