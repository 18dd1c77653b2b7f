//! The columns of a warpgroup's accumulator: one value for each, and blocks of them.

use core::marker::PhantomData;

use tilewright_layout::{Const, Count, Element, Interleaved, VgprTensor, layout, shape, unroll};

use crate::thread::{WARP_SIZE, fresh_thread_idx};
use crate::{Distribution, Fragment, MmaExtent, WarpgroupTile, ptx, warp};

/// A row of the widest accumulator, dealt to a warp's lanes in turn.
///
/// It takes an eighth of the loads and registers that it would for each thread to hold its own columns.
pub type RowByLanes = Interleaved<shape!(1, 256), layout!((1, 32))>;

impl<T: Element, N: MmaExtent> Fragment<T, WarpgroupTile<N>> {
    /// Applies `function` to each element and to its column's value in `row`, which shuffles bring.
    ///
    /// The whole warp must call it together.
    #[inline]
    pub fn zip_map_row<U: Element>(
        mut self,
        row: &Fragment<U, RowByLanes>,
        mut function: impl FnMut(T, U) -> T,
    ) -> Self {
        let (values, first) = (self.values_mut().as_mut_slice(), fresh_thread_idx() % 4 * 2);
        unroll::<(Const<2>, N::Eighth)>(|own| {
            let (column, upper) = (own / 2 * 8 + own % 2, own / 2 * 4 + own % 2);
            let held = row.values().as_slice()[column / WARP_SIZE];
            let value = warp::shuffle(held, first + column % WARP_SIZE);
            values[upper] = function(values[upper], value);
            values[upper + 2] = function(values[upper + 2], value);
        });
        self
    }
}

/// The blocks of `Width` columns that cover `N`.
struct Blocks<N, Width>(PhantomData<(N, Width)>);

impl<N: Count, Width: Count> Count for Blocks<N, Width> {
    const COUNT: usize = N::COUNT.div_ceil(Width::COUNT);
}

impl<T: Element, N: MmaExtent> Fragment<T, WarpgroupTile<N>> {
    /// Its left and right halves, of `Half` columns each. No value leaves its thread.
    ///
    /// ```
    /// # use tilewright_device::{WarpgroupTile, prelude::*};
    /// type Accumulator<const N: usize> = Fragment<f32, WarpgroupTile<Const<N>>>;
    ///
    /// fn swiglu(product: Accumulator<256>) -> Accumulator<128> {
    ///     let (gate, up) = product.halves::<Const<128>>();
    ///     gate.map(math::silu) * up
    /// }
    /// ```
    #[inline]
    pub fn halves<Half: MmaExtent>(
        &self,
    ) -> (
        Fragment<T, WarpgroupTile<Half>>,
        Fragment<T, WarpgroupTile<Half>>,
    ) {
        const {
            assert!(
                2 * Half::SIZE == N::SIZE,
                "each of an accumulator's halves must have half its columns"
            )
        };
        let (left, right) = self.values().as_slice().split_at(Half::SIZE / 2);
        let half = |values: &[T]| Fragment::new(VgprTensor::from_fn(|own| values[own]));
        (half(left), half(right))
    }

    /// Has `visit` read or change one block of `Width` columns. Those past the edge are zero.
    ///
    /// The block may be known only at run time, so a loop over the blocks can stay a loop: only
    /// `visit` is compiled once for each.
    #[inline]
    pub fn with_columns<Width: MmaExtent>(
        &mut self,
        block: usize,
        mut visit: impl FnMut(&mut Fragment<T, WarpgroupTile<Width>>),
    ) {
        unroll::<Blocks<N, Width>>(|index| {
            // Seen to be one number, the tests would become a jump table, which `ptxas` takes to diverge.
            let mut wanted = block as u32;
            // SAFETY: it is only a comment.
            unsafe { ptx!("/* {} */", inout(reg32) wanted, options(nomem)) };
            if index as u32 == wanted {
                let own = &mut self.values_mut().as_mut_slice()[index * Width::SIZE / 2..];
                let read = |value: usize| own.get(value).copied().unwrap_or(T::zeroed());
                let mut part = Fragment::new(VgprTensor::from_fn(read));
                visit(&mut part);
                unroll::<<WarpgroupTile<Width> as Distribution>::Values>(|value| {
                    if let Some(own) = own.get_mut(value) {
                        *own = part.values().as_slice()[value];
                    }
                });
            }
        });
    }
}
