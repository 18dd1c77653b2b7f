//! Tiles, which may be ragged at the end of a mode.

use super::{Facts, Motion, Transform, Window, axis, counts_along_the_mode};
use crate::launch::argument_by_fields;
use crate::position::MAX_EXTENT;
use crate::shape::for_each_rank;
use crate::{Extent, LayoutError, Position, Shape};

/// One of the tiles of extent `E` that cover a mode. What hangs over the mode's end is invalid.
#[derive(Clone, Copy, Debug)]
pub struct Tile<E> {
    extent: E,
    index: usize,
}

impl<E: Extent> Tile<E> {
    /// It is exact once [`starts_within`](Self::starts_within) has held.
    #[inline]
    fn start(self) -> usize {
        self.index.wrapping_mul(self.extent.get())
    }

    #[inline]
    fn starts_within(self, extent: usize) -> bool {
        // Apart, the two need no more than a position's width, and the first often folds away.
        let fits = if const { E::IS_STATIC } {
            self.index <= MAX_EXTENT / E::FACTOR
        } else {
            self.index.saturating_mul(self.extent.get()) <= MAX_EXTENT
        };
        fits & Position::unsigned(self.start()).is_within(extent)
    }
}

const fn check_not_empty<E: Extent>() {
    assert!(E::FACTOR != 0, "a tile cannot have an extent of 0");
}

impl<E: Extent, Lower: Shape> Transform<Lower> for Tile<E> {
    type Upper = E;
    const FACTS: Facts<Self> = {
        check_not_empty::<E>();
        let is_exact = E::IS_STATIC && Lower::Size::FACTOR.is_multiple_of(E::FACTOR);
        Facts::trusted(is_exact)
            .tiling()
            .moving_axis::<Lower>(Motion::Forward)
            .with_run(0, 0, E::FACTOR)
    };

    #[inline]
    fn upper(&self, lower: Lower) -> Result<E, LayoutError> {
        let extent = axis(lower)?;
        if self.starts_within(extent) {
            Ok(self.extent)
        } else {
            Err(LayoutError::TileOutOfRange {
                index: self.index,
                tile: self.extent.get(),
                extent,
            })
        }
    }

    #[inline]
    fn lower(&self, position: Position, lower: Lower) -> Lower::Point {
        lower.split(position + self.start())
    }

    #[inline]
    fn is_valid(&self, position: Position, lower: Lower) -> bool {
        (const { <Self as Transform<Lower>>::FACTS.is_total })
            || (position + self.start()).is_below(lower.size())
    }

    counts_along_the_mode!();
}

argument_by_fields!([E] Tile<E> { extent: E, index: usize });

/// The shape of a tile: an extent for each mode that it cuts.
pub trait Tiler: Shape {
    /// A `usize` for each extent.
    type Index: Copy;
    /// A [`Tile`] for each extent.
    type Tile: Copy;
    /// A [`Window`] for each extent.
    type Window: Copy;

    /// The transform that gives the tile at this index.
    fn tile(self, index: Self::Index) -> Self::Tile;

    /// The same for an index that may lie past the last tile, where every element is invalid.
    fn tile_or_empty(self, index: Self::Index) -> Self::Window;
}

impl<E: Extent> Tiler for E {
    type Index = usize;
    type Tile = Tile<E>;
    type Window = Window<E, E>;

    #[inline]
    fn tile(self, index: usize) -> Tile<E> {
        Tile {
            extent: self,
            index,
        }
    }

    #[inline]
    fn tile_or_empty(self, index: usize) -> Window<E, E> {
        const { check_not_empty::<E>() };
        Window::of_tile(self, index)
    }
}

/// A tile shape that can cut the shape `S`.
#[diagnostic::on_unimplemented(
    message = "tiles of shape `{Self}` do not cover shape `{S}`",
    label = "a tile needs one extent for each mode"
)]
pub trait Covers<S>: Tiler {
    /// How many tiles it takes along each mode.
    ///
    /// # Panics
    /// If a run-time extent of the tile is zero.
    fn count(self, shape: S) -> Self::Index;
}

impl<E: Extent, S: Shape> Covers<S> for E {
    #[inline]
    fn count(self, shape: S) -> usize {
        const { check_not_empty::<E>() };
        shape.size().div_ceil(self.get())
    }
}

macro_rules! tuple_tiler {
    ($([$T:ident $S:ident $tiler:ident $index:ident])*) => {
        #[diagnostic::do_not_recommend]
        impl<$($T: Covers<$S>, $S),*> Covers<($($S,)*)> for ($($T,)*) {
            #[inline]
            fn count(self, ($($index,)*): ($($S,)*)) -> Self::Index {
                let ($($tiler,)*) = self;
                ($($tiler.count($index),)*)
            }
        }

        impl<$($T: Tiler),*> Tiler for ($($T,)*) {
            type Index = ($($T::Index,)*);
            type Tile = ($($T::Tile,)*);
            type Window = ($($T::Window,)*);

            #[inline]
            fn tile(self, ($($index,)*): Self::Index) -> Self::Tile {
                let ($($tiler,)*) = self;
                ($($tiler.tile($index),)*)
            }

            #[inline]
            fn tile_or_empty(self, ($($index,)*): Self::Index) -> Self::Window {
                let ($($tiler,)*) = self;
                ($($tiler.tile_or_empty($index),)*)
            }
        }
    };
}

for_each_rank!(tuple_tiler);
