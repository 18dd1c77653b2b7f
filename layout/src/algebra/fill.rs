//! Repeats a layout until it has a given shape.

use super::builder::Builder;
use super::{AlgebraError, DynLayout, MAX_LEAVES};

impl DynLayout {
    /// The [`blocked_product`](Self::blocked_product) whose modes have the sizes of those of `shape`.
    /// The copies run along the leftmost mode first.
    ///
    /// `shape` may have more modes, such as a pipeline's stages. Its strides are ignored.
    ///
    /// ```
    /// use tilewright_layout::algebra::DynLayout;
    ///
    /// let atom: DynLayout = "(2,4):(4,1)".parse()?;
    /// let tile = atom.tile_to_shape(&"(4,8)".parse()?)?;
    /// assert_eq!(tile.to_string(), "((2,2),(4,2)):((4,8),(1,16))");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If `shape` has fewer modes, if whole copies do not fill one, or as for `blocked_product`.
    pub const fn tile_to_shape(&self, shape: &Self) -> Result<Self, AlgebraError> {
        self.tile_to_shape_in_order(shape, &Self::leaf(1, 0))
    }

    /// [`tile_to_shape`](Self::tile_to_shape), with the copies running first along the mode of the
    /// least extent in `order`. So the shape `(1,0,2)` is CuTe's `Step<_1,_0,_2>`. A single number
    /// leaves the modes in their order.
    ///
    /// # Errors
    /// As for `tile_to_shape`, or if `order` is not a different number for each mode.
    pub const fn tile_to_shape_in_order(
        &self,
        shape: &Self,
        order: &Self,
    ) -> Result<Self, AlgebraError> {
        let counts = attempt!(self.counts_to_fill(shape));
        self.blocked_product(&attempt!(counts.packed_in_order(order)))
    }

    /// The flat shape of the copies.
    const fn counts_to_fill(&self, shape: &Self) -> Result<Self, AlgebraError> {
        let (rank, shape_rank) = (self.rank, shape.rank);
        if rank > shape_rank {
            return Err(AlgebraError::ShapeTooShort { rank, shape_rank });
        }
        if self.size == 0 {
            return Err(AlgebraError::Empty);
        }
        let (mut counts, mut mode) = (Builder::new(), 0);
        counts.open();
        while mode < shape_rank {
            let extent = shape.mode(mode).size;
            let block = if mode < rank { self.mode(mode).size } else { 1 };
            if !extent.is_multiple_of(block) {
                return Err(AlgebraError::UnevenFill {
                    mode,
                    extent,
                    block,
                });
            }
            counts.leaf(extent / block, 0);
            mode += 1;
        }
        counts.close();
        counts.finish()
    }

    /// Packs a flat shape. An extent of 1 gets stride 0, as in CuTe.
    const fn packed_in_order(&self, order: &Self) -> Result<Self, AlgebraError> {
        let rank = self.rank;
        if order.depth > 1 || (order.depth == 1 && order.rank != rank) {
            return Err(AlgebraError::BadOrder { rank });
        }
        let (mut strides, mut mode) = ([0; MAX_LEAVES], 0);
        while mode < rank {
            let (mut stride, mut other) = (1, 0);
            while other < rank {
                let (theirs, ours) = match order.depth {
                    0 => (other, mode),
                    _ => (order.extents[other], order.extents[mode]),
                };
                if theirs == ours && other != mode {
                    return Err(AlgebraError::BadOrder { rank });
                }
                if theirs < ours {
                    stride *= self.extents[other];
                }
                other += 1;
            }
            strides[mode] = if self.extents[mode] == 1 { 0 } else { stride };
            mode += 1;
        }
        self.with_leaves(&self.extents, &strides)
    }
}
