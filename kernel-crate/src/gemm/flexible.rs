//! The loader that asks nothing of an operand: any strides, any alignment, or only a triangle.

use num_complex::Complex;
use tilewright_device::{Argument, AsyncCopies, ByRows, GlobalTensor, LdsTile, for_each_run};
use tilewright_layout::storage::Load;
use tilewright_layout::transform::Tiler;
use tilewright_layout::{
    Descriptor, Element, StaticExtent, StaticLayout, StaticShape, StridedBatch, Tensor, Transform,
    bf16, f16,
};

use super::{Loader, Operand};

/// A batch with any strides, which moves one element at a time.
#[derive(Argument)]
#[argument(host = FlexibleHost)]
pub struct Flexible<T: Element> {
    /// The elements.
    pub matrices: GlobalTensor<T, StridedBatch>,
    /// Which of them are stored.
    pub stored: Triangle,
}

/// Which half of a square matrix is stored, the other being its mirror image.
#[derive(Argument, Clone, Copy, Debug, Default)]
pub struct Triangle {
    /// Whether only a triangle is stored.
    pub is_mirrored: bool,
    /// Whether that is the upper one.
    pub is_upper: bool,
    /// Whether the image is conjugated and the diagonal real, as in a Hermitian matrix.
    pub is_hermitian: bool,
}

impl Triangle {
    #[inline]
    fn element<T: Conjugate>(
        self,
        matrix: &Tensor<impl Load<Element = T>, impl Descriptor<Shape = (usize, usize)>>,
        row: usize,
        column: usize,
    ) -> T {
        let is_stored = (row < column) == self.is_upper;
        let element = matrix.get(if is_stored {
            (row, column)
        } else {
            (column, row)
        });
        match self.is_hermitian {
            true if row == column => element.real(),
            true if !is_stored => element.conjugate(),
            _ => element,
        }
    }
}

/// An element that a Hermitian matrix can hold.
pub trait Conjugate: Element {
    /// Its complex conjugate.
    #[inline]
    fn conjugate(self) -> Self {
        self
    }

    /// Its real part.
    #[inline]
    fn real(self) -> Self {
        self
    }
}

impl Conjugate for i8 {}
impl Conjugate for f16 {}
impl Conjugate for bf16 {}
impl Conjugate for f32 {}
impl Conjugate for f64 {}

impl<T: Element + Default + core::ops::Neg<Output = T>> Conjugate for Complex<T> {
    #[inline]
    fn conjugate(self) -> Self {
        Self::new(self.re, -self.im)
    }

    #[inline]
    fn real(self) -> Self {
        Self::new(self.re, T::default())
    }
}

impl<T: Element> Operand for Flexible<T> {
    type Element = T;
    type Major = ByRows;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        self.matrices.shape()
    }
}

impl<T, Staged, Rows, K, Copies> Loader<Staged, Copies> for Flexible<T>
where
    T: Conjugate,
    Staged: StaticLayout<Shape = (Rows, K)>,
    Rows: StaticExtent,
    K: StaticExtent,
    Copies: AsyncCopies,
{
    #[inline]
    fn load(
        &self,
        tile: (usize, usize),
        matrix: usize,
        staged: &mut LdsTile<T, Staged>,
        copies: &mut Copies,
    ) {
        let shape = <(Rows, K)>::VALUE;
        let (rows, depth) = shape.tile(tile);
        let is_inside = (rows, depth, matrix).upper(self.matrices.shape()).is_ok();
        let source = || self.matrices.transform((rows, depth, matrix));
        if is_inside & !self.stored.is_mirrored {
            return copies.copy(&source(), staged);
        }
        // A mirrored tile, or the zeros of one that lies wholly outside.
        for_each_run::<Copies::Threads, _, _, 1>(shape, |place| {
            let mut element = T::zeroed();
            if is_inside && source().is_valid(place) {
                let (row, column, _) = source().root_coordinate(place);
                let matrix = self.matrices.transform((.., .., matrix)); // (M or N, K)
                element = self.stored.element(&matrix, row as usize, column as usize);
            }
            staged.set(place, element);
        });
    }
}
