//! Fixes some modes of a layout at a coordinate, and keeps the others.
//!
//! A coordinate is held as a layout, so that it can nest. The leaf `1:n` is the index `n`, and a
//! leaf of extent 0 is `_`.

use super::builder::Builder;
use super::{AlgebraError, DynLayout, Tiler};

impl DynLayout {
    /// One tile of a [`zipped_divide`](Self::zipped_divide), and the offset at which it starts.
    ///
    /// `coordinate` counts tiles, mode by mode. A mode of tiles whose coordinate is `None` or left
    /// out is kept, and follows the modes of the tile. Under a swizzle, add the offset first.
    ///
    /// ```
    /// use tilewright_layout::algebra::DynLayout;
    ///
    /// let matrix: DynLayout = "(8,12):(12,1)".parse()?;
    /// let (tile, offset) = matrix.local_tile(&"(4,3)".parse()?, &[Some(1), Some(2)])?;
    /// assert_eq!((tile.to_string().as_str(), offset), ("(4,3):(12,1)", 54));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for `zipped_divide`, or if there is no tile at the coordinate.
    pub const fn local_tile(
        &self,
        tiler: &Tiler,
        coordinate: &[Option<usize>],
    ) -> Result<(Self, usize), AlgebraError> {
        let (mut builder, mut i) = (Builder::new(), 0);
        builder.open();
        while i < coordinate.len() {
            match coordinate[i] {
                Some(index) => builder.leaf(1, index),
                None => builder.leaf(0, 0),
            }
            i += 1;
        }
        builder.close();
        self.tile_at(tiler, &attempt!(builder.finish()))
    }

    /// [`local_tile`](Self::local_tile) at a 1-D, per-mode or nested coordinate.
    pub(crate) const fn tile_at(
        &self,
        tiler: &Tiler,
        coordinate: &Self,
    ) -> Result<(Self, usize), AlgebraError> {
        let divided = attempt!(self.zipped_divide(tiler));
        let (tile, tiles) = (divided.mode(0), divided.mode(1));
        let mut kept = Builder::new();
        kept.open();
        kept.append_modes(&tile, 0, tile.rank);
        let offset = if coordinate.depth > 0 && coordinate.rank < tiles.rank {
            let offset = attempt!(tiles.slice_modes(coordinate, &mut kept));
            kept.append_modes(&tiles, coordinate.rank, tiles.rank);
            offset
        } else {
            attempt!(tiles.slice_into(coordinate, &mut kept))
        };
        kept.close();
        Ok((attempt!(kept.finish()), offset))
    }

    /// The tuple of the modes that face a `_`, and the offset of the others' coordinates.
    #[cfg(not(target_arch = "nvptx64"))]
    pub(crate) fn slice(&self, coordinate: &Self) -> Result<(Self, usize), AlgebraError> {
        let mut kept = Builder::new();
        kept.open();
        let offset = self.slice_into(coordinate, &mut kept)?;
        kept.close();
        Ok((kept.finish()?, offset))
    }

    const fn slice_into(
        &self,
        coordinate: &Self,
        kept: &mut Builder,
    ) -> Result<usize, AlgebraError> {
        let (coordinate_rank, rank) = (coordinate.rank, self.rank);
        let (index, size) = (coordinate.strides[0], self.size);
        if coordinate.depth > 0 && coordinate_rank != rank {
            Err(AlgebraError::CoordinateRank {
                coordinate_rank,
                rank,
            })
        } else if coordinate.depth > 0 {
            self.slice_modes(coordinate, kept)
        } else if coordinate.size == 0 {
            kept.append(self);
            Ok(0)
        } else if index < size {
            Ok(self.offset(index))
        } else {
            Err(AlgebraError::IndexOutOfRange { index, size })
        }
    }

    /// Slices as many modes as the coordinate has.
    const fn slice_modes(
        &self,
        coordinate: &Self,
        kept: &mut Builder,
    ) -> Result<usize, AlgebraError> {
        let (mut offset, mut i) = (0, 0);
        while i < coordinate.rank {
            offset += attempt!(self.mode(i).slice_into(&coordinate.mode(i), kept));
            i += 1;
        }
        Ok(offset)
    }
}
