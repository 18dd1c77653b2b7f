//! Where a view lies in its root: CK's multi-index offset.

use super::{Tensor, View};
use crate::storage::Storage;
use crate::transform::Shift;
use crate::{Coordinate, Descriptor, PointOf, Position, Shape, Transformed};

/// An `isize` for each leaf of the root of the descriptor `D`.
pub type RootIndex<D> = <<<D as Descriptor>::Root as Descriptor>::Shape as Shape>::MultiIndex;

impl<S: Storage, D: Descriptor> Tensor<S, D> {
    /// The coordinate of an element in the tensor that all the views began with, as a mask needs.
    ///
    /// An element in the padding or past an edge has one too, outside the root's shape. Where a
    /// nested mode was taken by a 1-D index, that of an invalid element is unspecified.
    ///
    /// ```
    /// use tilewright_layout::{Layout, Tensor, layout, shape};
    ///
    /// let scores = Tensor::new(&[0.0; 100][..], Layout::packed((10, 10)))?;
    /// let mine = scores.tile::<shape!(4, 4)>((2, 1)).partition_interleaved::<layout!((2, 2))>(1);
    /// assert_eq!(mine.origin(), (9, 4));
    /// assert_eq!(mine.root_coordinate((1, 1)), (11, 6));
    /// assert!(!mine.is_valid((1, 1)));
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    ///
    /// # Panics
    /// If the coordinate lies outside the shape.
    #[inline]
    #[track_caller]
    pub fn root_coordinate(&self, coordinate: impl Coordinate<D::Shape>) -> RootIndex<D> {
        self.root_index(coordinate.point_in(self.shape()))
    }

    /// The [`root_coordinate`](Self::root_coordinate) at which it starts.
    #[inline]
    pub fn origin(&self) -> RootIndex<D> {
        self.root_index(D::Shape::point(0, |_| Position::ZERO))
    }

    /// Whether a coordinate names an element, rather than padding or a place past an edge.
    ///
    /// # Panics
    /// If the coordinate lies outside the shape.
    #[inline]
    #[track_caller]
    pub fn is_valid(&self, coordinate: impl Coordinate<D::Shape>) -> bool {
        self.locate(coordinate).is_some()
    }

    /// A view of the same shape whose coordinates have `offset` added, which can be set again.
    ///
    /// ```
    /// use tilewright_layout::{Layout, Tensor};
    ///
    /// let mut line = Tensor::new(&[1, 2, 3][..], Layout::packed(3))?.with_multi_index_offset(1);
    /// assert_eq!(line.to_string(), "2 3 .");
    /// line.set_multi_index_offset(-1);
    /// assert_eq!(line.to_string(), ". 1 2");
    /// # Ok::<(), tilewright_layout::LayoutError>(())
    /// ```
    ///
    /// # Panics
    /// If an offset is as large as a position can be: `i32::MAX` in a kernel.
    #[inline]
    #[track_caller]
    pub fn with_multi_index_offset(
        self,
        offset: <D::Shape as Shape>::MultiIndex,
    ) -> View<S, D, Shift<D::Shape>> {
        self.transform(Shift(offset))
    }

    /// Whether a [box](crate::Axes::is_box) is valid wherever it overlaps its root, so that a copy
    /// that knows only the root's edges clips it rightly.
    #[doc(hidden)]
    #[inline]
    pub fn is_clipped_by_root(&self) -> bool {
        if const { D::AXES.ends_with_root() } {
            return true;
        }
        let (origin, root) = (self.origin(), self.descriptor.root().shape());
        // Each leaf is valid in one range, so the overlap's two extreme corners decide.
        let agrees_at = |is_last: bool| {
            let point = D::Shape::point(0, |leaf| match const { &D::AXES }.root_leaf(leaf) {
                Some(along) => {
                    let edge = if is_last {
                        root.leaf(along) as isize - 1
                    } else {
                        0
                    };
                    let start = <D::Root as Descriptor>::Shape::multi_index_leaf(origin, along);
                    let last = self.shape().leaf(leaf) as isize - 1;
                    Position::new((edge - start).min(last).max(0))
                }
                None => Position::ZERO,
            });
            let (below, is_valid) = self.descriptor.to_root(point);
            is_valid == root.contains(below)
        };
        agrees_at(false) & agrees_at(true)
    }

    #[inline]
    fn root_index(&self, point: PointOf<D>) -> RootIndex<D> {
        <D::Root as Descriptor>::Shape::to_multi_index(self.descriptor.to_root(point).0)
    }
}

impl<S: Storage, D: Descriptor<Shape = Sh>, Sh: Shape> View<S, D, Shift<Sh>> {
    /// The offset that was last set.
    #[inline]
    pub const fn multi_index_offset(&self) -> Sh::MultiIndex {
        self.descriptor.transform().0
    }

    /// Replaces the offset.
    ///
    /// # Panics
    /// As [`with_multi_index_offset`](Tensor::with_multi_index_offset).
    #[inline]
    #[track_caller]
    pub fn set_multi_index_offset(&mut self, offset: Sh::MultiIndex) {
        self.descriptor = Transformed::new_or_panic(*self.descriptor.lower(), Shift(offset));
    }
}
