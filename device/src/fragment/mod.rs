//! Fragments: tiles that are spread over the registers of a group of threads.

mod copy;
mod distributions;
mod elementwise;
mod rows;
mod shared;

pub use copy::{CopyTo, copy};
pub(crate) use distributions::distribution;
pub use distributions::{MmaA, MmaB, MmaC, MmaExtent, WarpgroupA, WarpgroupTile};
pub use rows::{Accumulator, BroadcastsTo, MmaRows, WarpgroupRows};
use tilewright_layout::{
    Count, DivisibleBy, Element, Interleaved, Invariant, Shape, SizeOf, StaticLayout, StaticShape,
    ThreadLayout, VgprTensor, message, unroll,
};

use crate::group::reader_among;

/// A thread-value layout that knows its tile.
///
/// The tensor cores' are [`MmaA`], [`MmaB`], [`MmaC`] and [`WarpgroupTile`]. For other work,
/// [`Interleaved`] deals a tile out to a layout of threads.
pub trait Distribution: StaticLayout<Shape = (Self::Threads, Self::Values)> {
    /// The shape of the tile.
    type Tile: StaticShape;
    /// The shape of the threads, which are consecutive and start at a multiple of their number.
    type Threads: StaticShape;
    /// The shape of one thread's values.
    type Values: StaticShape;
}

impl<Tile: DivisibleBy<T::Grid>, T: ThreadLayout, Vector: Shape> Distribution
    for Interleaved<Tile, T, Vector>
{
    type Tile = Tile;
    type Threads = SizeOf<T::All>;
    type Values = Tile::Quotient;
}

/// This thread's share of a tile of `T` that is spread as `L` says.
///
/// Code treats it as the whole tile. `+`, `-`, `*` and `/` work element by element, with a fragment
/// that is spread alike, one of [row values](Self::reduce_rows) or a scalar on the right.
///
/// ```
/// use tilewright_device::prelude::*;
///
/// /// One warp computes tanh(A·Bᵀ / 4).
/// #[kernel(threads = 32)]
/// pub fn product(a: Matrix<f16>, b: Matrix<f16>, d: MatrixMut<f16>) {
///     let mut sums = Fragment::<f32, MmaC<Const<16>, Const<8>>>::zeros();
///     sums.gemm(
///         &Fragment::load(&a.tile::<shape!(16, 32)>((0, 0))),
///         &Fragment::load(&b.tile::<shape!(8, 32)>((0, 0))),
///     );
///     let result = (sums / 4.0).map(math::tanh);
///     result.convert().store(&mut d.tile::<shape!(16, 8)>((0, 0)));
/// }
/// ```
pub struct Fragment<T: Element, L: Distribution> {
    values: VgprTensor<T, L::Values>,
}

impl<T: Element, L: Distribution> Fragment<T, L> {
    /// Takes this thread's values.
    #[inline]
    pub const fn new(values: VgprTensor<T, L::Values>) -> Self {
        Self { values }
    }

    /// A tile of zeros.
    #[inline]
    pub fn zeros() -> Self {
        Self::new(VgprTensor::zeros())
    }

    /// A tile with `value` everywhere.
    #[inline]
    pub fn splat(value: T) -> Self {
        Self::new(VgprTensor::from_fn(|_| value))
    }

    /// This thread's values.
    #[inline]
    pub const fn values(&self) -> &VgprTensor<T, L::Values> {
        &self.values
    }

    /// This thread's values.
    #[inline]
    pub const fn values_mut(&mut self) -> &mut VgprTensor<T, L::Values> {
        &mut self.values
    }

    #[inline]
    #[track_caller]
    fn thread() -> usize {
        reader_among(L::Threads::SIZE)
    }
}

impl<T: Element, L: Distribution> Clone for Fragment<T, L> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Element, L: Distribution> Copy for Fragment<T, L> {}

/// The number of `Part`s in a `Whole`, which they must divide.
#[doc(hidden)]
#[derive(Debug)]
pub struct Ratio<Whole, Part>(Invariant<(Whole, Part)>);

impl<Whole: Count, Part: Count> Count for Ratio<Whole, Part> {
    const COUNT: usize = {
        let (whole, part) = (Whole::COUNT, Part::COUNT);
        if !whole.is_multiple_of(part) {
            message!(
                "an extent is not a multiple of the step that covers it: {whole} in steps of {part}"
            )
            .panic();
        }
        whole / part
    };
}

impl<T: Element, N: MmaExtent> Fragment<T, WarpgroupTile<N>> {
    /// Visits it in blocks of `Width` columns, each with its index.
    #[inline]
    pub fn for_each_columns<Width: MmaExtent>(
        &self,
        mut visit: impl FnMut(usize, Fragment<T, WarpgroupTile<Width>>),
    ) {
        const {
            let (columns, width) = (N::SIZE, Width::SIZE);
            if !columns.is_multiple_of(width) {
                message!("a `Width` of {width} columns must divide the tile's {columns}").panic();
            }
        }
        unroll::<Ratio<N, Width>>(|block| {
            let values = &self.values.as_slice()[block * Width::SIZE / 2..];
            visit(block, Fragment::new(VgprTensor::from_fn(|own| values[own])));
        });
    }
}

impl<T: Element, K: MmaExtent> Fragment<T, WarpgroupA<T, K>> {
    /// Replaces each block of `Width` columns by what `function` makes of its index and of it.
    #[inline]
    pub fn map_columns<Width: MmaExtent>(
        mut self,
        mut function: impl FnMut(usize, LeftOperand<T, Width>) -> LeftOperand<T, Width>,
    ) -> Self {
        unroll::<Ratio<K, Width>>(|block| {
            let values = &mut self.values.as_mut_slice()[block * Width::SIZE / 2..];
            let mapped = function(block, Fragment::new(VgprTensor::from_fn(|own| values[own])));
            values[..Width::SIZE / 2].copy_from_slice(mapped.values.as_slice());
        });
        self
    }
}

type LeftOperand<T, K> = Fragment<T, WarpgroupA<T, K>>;
