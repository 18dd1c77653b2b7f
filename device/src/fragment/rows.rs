//! One value for each row of an accumulator: reducing to it, and spreading it back.

use tilewright_layout::algebra::DynLayout;
use tilewright_layout::{
    Const, Coordinates, Descriptor, Element, Invariant, StaticExtent, StaticLayout, StaticShape,
    Strided, VgprTensor, shape, unroll,
};

use super::{Distribution, Fragment, MmaC, MmaExtent, WarpgroupA, WarpgroupTile, distribution};
use crate::group::check_readers;
use crate::static_layout::{flat, pair};
use crate::thread::fresh_thread_idx;
use crate::warp::reduce_neighbours;

/// An M × 1 tile in which each lane has the rows that it has in an [`MmaC`].
#[derive(Debug)]
pub struct MmaRows<M>(Invariant<M>);

/// A 64 × 1 tile in which each thread has the rows that it has in a [`WarpgroupTile`].
#[derive(Debug)]
pub enum WarpgroupRows {}

distribution! {
    [M: MmaExtent] MmaRows<M>:
    (M, Const<1>), shape!(4, 8), (Const<2>, M::Sixteenth),
    pair(flat([(4, 0), (8, 1)]), flat([(2, 8), (M::SIZE / 16, 16)]))
}

distribution! {
    [] WarpgroupRows:
    shape!(64, 1), shape!(4, 8, 4), Const<2>,
    pair(flat([(4, 0), (8, 1), (4, 16)]), DynLayout::leaf(2, 8))
}

/// A distribution that gives each thread a value for each of those that `L` gives it.
///
/// It is `L` itself, or the [rows](Accumulator::Rows) of `L`.
#[diagnostic::on_unimplemented(
    message = "a fragment spread as `{Self}` cannot be combined with one spread as `{L}`",
    note = "the right operand must be spread as the left is, or have one value for each of its rows",
    note = "to combine a warpgroup's accumulators with one value for each column, such as a bias, use `zip_map_row`"
)]
pub trait BroadcastsTo<L>: Distribution {
    /// The index of its value for this value of `L`.
    #[doc(hidden)]
    fn source(value: usize) -> usize;
}

impl<L: Distribution> BroadcastsTo<L> for L {
    #[inline]
    fn source(value: usize) -> usize {
        value
    }
}

impl<M: MmaExtent, N: MmaExtent> BroadcastsTo<MmaC<M, N>> for MmaRows<M> {
    #[inline]
    fn source(value: usize) -> usize {
        value / 2 % 2 + value / (N::SIZE / 2) * 2
    }
}

impl<N: MmaExtent> BroadcastsTo<WarpgroupTile<N>> for WarpgroupRows {
    #[inline]
    fn source(value: usize) -> usize {
        value / 2 % 2
    }
}

impl<T: Element, K: MmaExtent> BroadcastsTo<WarpgroupA<T, K>> for WarpgroupRows {
    #[inline]
    fn source(value: usize) -> usize {
        value / 4_usize.div_ceil(size_of::<T>()) % 2
    }
}

/// The distribution of a tensor core's sums, in which four neighbouring lanes share each row.
pub trait Accumulator: Distribution + Sized {
    /// The distribution of one value for each row, which all four lanes hold.
    type Rows: BroadcastsTo<Self>;
}

impl<M: MmaExtent, N: MmaExtent> Accumulator for MmaC<M, N> {
    type Rows = MmaRows<M>;
}

impl<N: MmaExtent> Accumulator for WarpgroupTile<N> {
    type Rows = WarpgroupRows;
}

impl<T: Element, L: Accumulator> Fragment<T, L> {
    /// Combines the elements of each row. The whole warp must call it together.
    ///
    /// As the right operand of [`zip_map`](Self::zip_map) or an operator, the result applies to
    /// whole rows, with no further shuffle.
    ///
    /// ```
    /// use tilewright_device::prelude::*;
    ///
    /// type Scores = Fragment<f32, MmaC<Const<16>, Const<64>>>;
    ///
    /// fn softmax(scores: Scores) -> Scores {
    ///     let weights = (scores - scores.reduce_rows(f32::max)).map(math::exp);
    ///     weights / weights.reduce_rows(|a, b| a + b)
    /// }
    /// ```
    #[inline]
    pub fn reduce_rows(&self, combine: impl Fn(T, T) -> T) -> Fragment<T, L::Rows> {
        let mut rows = Fragment::<T, L::Rows>::zeros();
        let mut is_started = Fragment::<u8, L::Rows>::zeros();
        unroll::<L::Values>(|index| {
            let (row, value) = (L::Rows::source(index), self.values[index]);
            rows.values[row] = match core::mem::replace(&mut is_started.values[row], 1) {
                0 => value,
                _ => combine(rows.values[row], value),
            };
        });
        rows.map(|partial| reduce_neighbours::<Const<2>, T>(partial, &combine))
    }

    /// Keeps each row up to the column that `end` gives for it, and makes the rest `fill`.
    ///
    /// Rows and columns are counted in the root of `places`, as in [`mask`](Self::mask). Unlike that,
    /// it needs no register for each column, and does not ask whether a place is valid.
    ///
    /// ```
    /// use tilewright_device::prelude::*;
    ///
    /// type Scores = Fragment<f32, MmaC<Const<16>, Const<16>>>;
    ///
    /// fn hide_the_future(scores: Scores, tokens: usize, tile: (usize, usize)) -> Scores {
    ///     let places = Coordinates::of_matrix((tokens, tokens)).tile::<shape!(16, 16)>(tile);
    ///     scores.mask_rows(&places, f32::NEG_INFINITY, |query| query + 1)
    /// }
    /// ```
    #[inline]
    pub fn mask_rows<D, Rows: StaticExtent, Columns: StaticExtent>(
        &self,
        places: &Coordinates<D>,
        fill: T,
        end: impl Fn(u32) -> u32,
    ) -> Self
    where
        L: Distribution<Tile = (Rows, Columns)>,
        D: Descriptor<Shape = (Rows, Columns), Root = Strided>,
    {
        const {
            assert!(
                D::AXES.is_box() && matches!(D::AXES.root_leaf(1), Some(1)),
                "the places must be a tile of a matrix, with its rows along the matrix's"
            )
        };
        check_readers(L::Threads::SIZE);
        let places = places
            .view()
            .partition::<L>(fresh_thread_idx() % L::Threads::SIZE);
        let first = places.origin().1 as u32;
        // Every thread has the pattern of the first, so each comparison is with a constant.
        let pattern = Coordinates::of_matrix((Rows::SIZE, Columns::SIZE)).tile::<L::Tile>((0, 0));
        let pattern = pattern.partition::<L>(0);
        Self::new(VgprTensor::from_fn(|index| {
            let room = end(places.root_coordinate(index).0 as u32).wrapping_sub(first) as i32;
            match (pattern.root_coordinate(index).1 as i32) < room {
                true => self.values.as_slice()[index],
                false => fill,
            }
        }))
    }
}
