//! Divides, which cut a layout into tiles, and products, which repeat a tile.
//!
//! Both make a pair of modes (within a tile, which tile). Their variants differ only in how the
//! pairs of a by-mode tiler are grouped.

use super::builder::{Builder, grown_size};
use super::{AlgebraError, DynLayout, Tiler};

#[derive(Clone, Copy)]
enum Operation {
    Divide,
    Product,
}

#[derive(Clone, Copy)]
enum Grouping {
    Zipped,
    Tiled,
    Flat,
}

impl DynLayout {
    /// Splits into `(tile, rest)`; by mode, into `((tile0, rest0), (tile1, rest1), …)`.
    ///
    /// A tile that does not divide the size rounds the count of tiles up, so the last reaches
    /// past the layout.
    ///
    /// # Errors
    /// If the tiler has no [`complement`](Self::complement), if the
    /// [`composition`](Self::composition) with it is refused, or if it has too many modes.
    pub const fn logical_divide(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        self.logical(Operation::Divide, tiler)
    }

    /// Splits into `((tile0, tile1, …), (rest0, rest1, …))`.
    ///
    /// # Errors
    /// As for [`logical_divide`](Self::logical_divide), or if the tiler [skips](Tiler::SKIP) a mode.
    pub const fn zipped_divide(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        self.grouped(Operation::Divide, tiler, Grouping::Zipped)
    }

    /// Splits into `((tile0, tile1, …), rest0, rest1, …)`.
    ///
    /// # Errors
    /// As for [`zipped_divide`](Self::zipped_divide).
    pub const fn tiled_divide(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        self.grouped(Operation::Divide, tiler, Grouping::Tiled)
    }

    /// Splits into `(tile0, tile1, …, rest0, rest1, …)`.
    ///
    /// # Errors
    /// As for [`zipped_divide`](Self::zipped_divide).
    pub const fn flat_divide(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        self.grouped(Operation::Divide, tiler, Grouping::Flat)
    }

    /// Repeats `self` in the order of `tiler`, as `(self, copies)`; by mode, a pair for each.
    ///
    /// # Errors
    /// If `self` has no [`complement`](Self::complement), if the
    /// [`composition`](Self::composition) of that with the tiler is refused, or if the tiler has
    /// too many modes.
    pub const fn logical_product(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        self.logical(Operation::Product, tiler)
    }

    /// Repeats `self` as `((mode0, mode1, …), (copies0, copies1, …))`.
    ///
    /// # Errors
    /// As for [`logical_product`](Self::logical_product), or if the tiler [skips](Tiler::SKIP) a mode.
    pub const fn zipped_product(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        self.grouped(Operation::Product, tiler, Grouping::Zipped)
    }

    /// Repeats `self` as `((mode0, mode1, …), copies0, copies1, …)`.
    ///
    /// # Errors
    /// As for [`zipped_product`](Self::zipped_product).
    pub const fn tiled_product(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        self.grouped(Operation::Product, tiler, Grouping::Tiled)
    }

    /// Repeats `self` as `(mode0, mode1, …, copies0, copies1, …)`.
    ///
    /// # Errors
    /// As for [`zipped_product`](Self::zipped_product).
    pub const fn flat_product(&self, tiler: &Tiler) -> Result<Self, AlgebraError> {
        self.grouped(Operation::Product, tiler, Grouping::Flat)
    }

    /// Repeats `self` in whole blocks: mode `i` is `(self's mode i, copies' mode i)`.
    ///
    /// # Errors
    /// If the modes of `self` overlap, or if `copies` does not split evenly over the gaps between them.
    pub const fn blocked_product(&self, copies: &Self) -> Result<Self, AlgebraError> {
        zip(self, &attempt!(self.copies_by_mode(copies)))
    }

    /// Repeats `self` with the copies interleaved: mode `i` is `(copies' mode i, self's mode i)`.
    ///
    /// # Errors
    /// As for [`blocked_product`](Self::blocked_product).
    pub const fn raked_product(&self, copies: &Self) -> Result<Self, AlgebraError> {
        zip(&attempt!(self.copies_by_mode(copies)), self)
    }

    /// Where each copy of `self` starts.
    const fn copies(&self, order: &Self) -> Result<Self, AlgebraError> {
        let size = attempt!(grown_size(self.size, order.cosize));
        attempt!(self.complement(size)).composition(order)
    }

    /// Keeps the rank of `order`, even where it is a leaf that the composition splits.
    const fn copies_by_mode(&self, order: &Self) -> Result<Self, AlgebraError> {
        attempt!(self.room_for(order.cosize)).composition(&order.modes_from(0))
    }

    const fn pair(&self, operation: Operation, tile: &Self) -> Result<Self, AlgebraError> {
        match operation {
            Operation::Divide => {
                let rest = attempt!(tile.complement(self.size));
                self.composition(&attempt!(Self::tuple(&[*tile, rest])))
            }
            Operation::Product => Self::tuple(&[*self, attempt!(self.copies(tile))]),
        }
    }

    const fn logical(&self, operation: Operation, tiler: &Tiler) -> Result<Self, AlgebraError> {
        if !tiler.is_by_mode() {
            return if tiler.skips() {
                Ok(*self)
            } else {
                self.pair(operation, tiler.layout())
            };
        }
        let rank = attempt!(tiler.rank_within(self));
        let mut builder = Builder::new();
        builder.open();
        let mut i = 0;
        while i < rank {
            builder.append(&attempt!(self.mode(i).logical(operation, &tiler.mode(i))));
            i += 1;
        }
        builder.append_modes(self, rank, self.rank);
        builder.close();
        builder.finish()
    }

    /// Writes the first of every pair to `tiles`, and the second to `rests`.
    const fn unzip(
        &self,
        operation: Operation,
        tiler: &Tiler,
        tiles: &mut Builder,
        rests: &mut Builder,
    ) -> Result<(), AlgebraError> {
        if !tiler.is_by_mode() {
            let pair = attempt!(self.pair(operation, tiler.layout()));
            tiles.append_modes(&pair, 0, 1);
            rests.append_modes(&pair, 1, 2);
            return Ok(());
        }
        let rank = attempt!(tiler.rank_within(self));
        tiles.open();
        rests.open();
        let mut i = 0;
        while i < rank {
            attempt!(self.mode(i).unzip(operation, &tiler.mode(i), tiles, rests));
            i += 1;
        }
        rests.append_modes(self, rank, self.rank);
        tiles.close();
        rests.close();
        Ok(())
    }

    const fn grouped(
        &self,
        operation: Operation,
        tiler: &Tiler,
        grouping: Grouping,
    ) -> Result<Self, AlgebraError> {
        if tiler.skips() {
            return Err(AlgebraError::SkippedMode);
        }
        let (mut tiles, mut rests) = (Builder::new(), Builder::new());
        attempt!(self.unzip(operation, tiler, &mut tiles, &mut rests));
        let (tile, rest) = (attempt!(tiles.finish()), attempt!(rests.finish()));
        let mut builder = Builder::new();
        builder.open();
        match grouping {
            Grouping::Zipped | Grouping::Tiled => builder.append(&tile),
            Grouping::Flat => builder.append_modes(&tile, 0, tile.rank),
        }
        match grouping {
            Grouping::Zipped => builder.append(&rest),
            Grouping::Tiled | Grouping::Flat => builder.append_modes(&rest, 0, rest.rank),
        }
        builder.close();
        builder.finish()
    }
}

/// Pairs the modes of two layouts, with `1:0` for those that one lacks.
const fn zip(first: &DynLayout, second: &DynLayout) -> Result<DynLayout, AlgebraError> {
    const fn mode_or_unit(builder: &mut Builder, layout: &DynLayout, index: usize) {
        if index < layout.rank {
            builder.append_modes(layout, index, index + 1);
        } else {
            builder.leaf(1, 0);
        }
    }

    let mut builder = Builder::new();
    builder.open();
    let mut i = 0;
    while i < first.rank || i < second.rank {
        builder.open();
        mode_or_unit(&mut builder, first, i);
        mode_or_unit(&mut builder, second, i);
        builder.close();
        i += 1;
    }
    builder.close();
    builder.finish()
}
