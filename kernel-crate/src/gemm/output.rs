//! What becomes of each element of a product.

use tilewright_device::math::Summable;
use tilewright_device::{
    Argument, ConvertFrom, GlobalTensor, GlobalTensorMut, LdsTile, LoadRun, StoreRun, for_each_run,
};
use tilewright_layout::{
    Const, Coordinates, Count, Descriptor, Element, StaticExtent, StaticLayout, Strided,
    StridedBatch, VgprTensor,
};

use super::{Activate, RunTimeActivation};

/// The end of a product, element by element. Implement it to fuse your own into any main loop.
pub trait Output<Sum>: Argument {
    /// The rows and columns of one result.
    fn extents(&self) -> (usize, usize);

    /// Takes the sums of a run of a row from (row, column, matrix) on. It may hang over the row's end.
    fn write<const N: usize>(&mut self, start: (usize, usize, usize), sums: [Sum; N]);
}

/// D = activation(alpha·sums + beta·C + bias). An empty C or bias is not read, and C may be D.
#[derive(Argument)]
#[argument(host = LinearHost)]
pub struct Linear<
    Sum: Summable + for<'a> Argument<Host<'a> = Sum>,
    Out: Element,
    F: Activate<Sum> = RunTimeActivation,
> {
    /// The result.
    pub d: GlobalTensorMut<Out, StridedBatch>,
    /// The addend that `beta` scales.
    pub c: GlobalTensor<Out, StridedBatch>,
    /// The other addend, of the shape of D. A stride of zero repeats it.
    pub bias: GlobalTensor<Out, StridedBatch>,
    /// The factor of the product.
    pub alpha: Sum,
    /// The factor of C.
    pub beta: Sum,
    /// The last step.
    pub activation: F,
}

impl<Sum, Out, F> Output<Sum> for Linear<Sum, Out, F>
where
    Sum: Summable + ConvertFrom<Out> + for<'a> Argument<Host<'a> = Sum>,
    Out: ConvertFrom<Sum>,
    F: Activate<Sum>,
{
    #[inline]
    fn extents(&self) -> (usize, usize) {
        let (rows, columns, _) = self.d.shape();
        (rows, columns)
    }

    #[inline]
    fn write<const N: usize>(&mut self, start: (usize, usize, usize), sums: [Sum; N]) {
        let mut values = sums.map(|sum| sum.times(self.alpha));
        if !self.c.is_empty() {
            let c: [Out; N] = self.c.load_run(start);
            values =
                core::array::from_fn(|lane| Sum::convert(c[lane]).mul_add(self.beta, values[lane]));
        }
        if !self.bias.is_empty() {
            let bias: [Out; N] = self.bias.load_run(start);
            values = core::array::from_fn(|lane| Sum::convert(bias[lane]).plus(values[lane]));
        }
        let values = self.activation.apply(values);
        let rounded = Out::convert_all(&VgprTensor::<Sum, Const<N>>::from_fn(|lane| values[lane]));
        self.d
            .store_run::<N>(start, core::array::from_fn(|lane| rounded.get(lane)));
    }
}

/// Two outputs, finishes or addends in one kernel. The launch picks the second by leaving the first empty.
///
/// An output is left empty by giving it no rows, and a finish or an addend by giving it no matrices.
#[derive(Argument)]
#[argument(host = EitherHost)]
pub struct Either<A: Argument, B: Argument> {
    /// The one that is used if it has elements.
    pub first: A,
    /// The other.
    pub second: B,
}

impl<Sum, A: Output<Sum>, B: Output<Sum>> Output<Sum> for Either<A, B> {
    #[inline]
    fn extents(&self) -> (usize, usize) {
        if self.first.extents().0 > 0 {
            self.first.extents()
        } else {
            self.second.extents()
        }
    }

    #[inline]
    fn write<const N: usize>(&mut self, start: (usize, usize, usize), sums: [Sum; N]) {
        if self.first.extents().0 > 0 {
            self.first.write(start, sums)
        } else {
            self.second.write(start, sums)
        }
    }
}

/// Sixteen bytes of the narrowest output.
const RUN: usize = 8;

/// Has `Threads` threads give a shared tile of sums to an output, at a tile of its coordinates.
#[inline]
pub(super) fn drain<Threads: Count, Sum: Element, Rows: StaticExtent, Columns: StaticExtent>(
    staged: &LdsTile<Sum, impl StaticLayout<Shape = (Rows, Columns)>>,
    places: &Coordinates<impl Descriptor<Shape = (Rows, Columns), Root = Strided>>,
    matrix: usize,
    output: &mut impl Output<Sum>,
) {
    for_each_run::<Threads, _, _, RUN>(staged.shape(), |run| {
        let place = places.tile::<(Const<1>, Const<RUN>)>(run);
        if place.is_valid((0, 0)) {
            let (row, column) = place.origin();
            let sums = staged
                .view()
                .tile::<(Const<1>, Const<RUN>)>(run)
                .to_registers();
            output.write::<RUN>(
                (row as usize, column as usize, matrix),
                core::array::from_fn(|lane| sums.get(lane)),
            );
        }
    });
}
