//! Tensors that a finish adds to its sums.

use tilewright_device::{Argument, ConvertFrom, Distribution, Fragment, GlobalTensor, Window};
use tilewright_layout::{Element, StaticExtent, StridedBatch};

use super::Slab;
use crate::gemm::{Either, Tiling};

/// A batch of the result's shape (M, N, matrices) that reads as `Sum`. A stride of zero repeats it.
pub trait Addend<Sum: Element>: Argument {
    /// Whether the launch left it out, which for a tensor is to give it no matrices.
    fn is_absent(&self) -> bool;

    /// Reads the first rows of one of a slab's blocks of columns, in the shape that `L` spreads.
    fn read<L: Distribution<Tile = (Rows, Columns)>, Rows: StaticExtent, Columns: StaticExtent>(
        &self,
        slab: &Slab<'_, impl Tiling>,
        block: usize,
    ) -> Fragment<Sum, L>;
}

impl<Sum: ConvertFrom<T>, T: Element> Addend<Sum> for GlobalTensor<T, StridedBatch> {
    #[inline]
    fn is_absent(&self) -> bool {
        self.shape().2 == 0
    }

    #[inline]
    fn read<L: Distribution<Tile = (Rows, Columns)>, Rows: StaticExtent, Columns: StaticExtent>(
        &self,
        slab: &Slab<'_, impl Tiling>,
        block: usize,
    ) -> Fragment<Sum, L> {
        let window = Window::of(self, slab.block::<Columns>(block));
        window.load::<L, _, _>().convert()
    }
}

impl<Sum: Element, A: Addend<Sum>, B: Addend<Sum>> Addend<Sum> for Either<A, B> {
    #[inline]
    fn is_absent(&self) -> bool {
        self.first.is_absent() & self.second.is_absent()
    }

    #[inline]
    fn read<L: Distribution<Tile = (Rows, Columns)>, Rows: StaticExtent, Columns: StaticExtent>(
        &self,
        slab: &Slab<'_, impl Tiling>,
        block: usize,
    ) -> Fragment<Sum, L> {
        match self.first.is_absent() {
            false => self.first.read(slab, block),
            true => self.second.read(slab, block),
        }
    }
}
