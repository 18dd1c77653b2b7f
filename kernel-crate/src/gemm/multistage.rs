//! The GEMM for Ampere and later, in which every thread both copies and multiplies.

use tilewright_device::thread::{block_dim_x, sync_threads};
use tilewright_device::{BlockCopies, LdsTile, Multistage, Overlay, SumTile, TileOrder, kernel};
use tilewright_layout::Coordinates;

use super::engine::ThreadsOf;
use super::output::drain;
use super::tiling::grid;
use super::{Engine, Loader, Operand, Output, TileD, Tiling};

/// The layout of an operand's tile in shared memory.
type Staged<T, E, O, Rows> = <E as Engine<T>>::Staged<Rows, <O as Operand>::Major>;

/// Computes A·Bᵀ, each product in `splits` partial sums, and gives the sums to `output`.
///
/// Launch a block for each piece of work; fewer will take them in turn.
#[kernel(threads = E::THREADS, arch = E::ARCH)]
pub fn multistage_gemm<T, E, A, B, O, Order>(
    a: A,
    b: B,
    splits: usize,
    mut output: O,
    #[shared] shared: Overlay<
        Multistage<
            (
                LdsTile<E::Element, Staged<T, E, A, T::M>>,
                LdsTile<E::Element, Staged<T, E, B, T::N>>,
            ),
            T::Stages,
        >,
        LdsTile<E::Sum, SumTile<E::Sum, TileD<T>>>,
    >,
) where
    T: Tiling,
    E: Engine<T>,
    A: Operand<Element = E::Element> + Loader<Staged<T, E, A, T::M>, BlockCopies<ThreadsOf<E, T>>>,
    B: Operand<Element = E::Element> + Loader<Staged<T, E, B, T::N>, BlockCopies<ThreadsOf<E, T>>>,
    O: Output<E::Sum>,
    Order: TileOrder,
{
    // Known once here, it is not tested again in every step.
    assert!(block_dim_x().get() == E::THREADS, "the block lacks threads");
    let Overlay(mut stages, mut staged) = shared;
    Order::for_each(grid::<T>(&a, &b, splits), |work| {
        let mut sums = E::zeros();
        let mut load_a = a.load_from((work.row, work.steps.start), work.batch);
        let mut load_b = b.load_from((work.column, work.steps.start), work.batch);
        stages.run(
            work.steps,
            |step, (staged_a, staged_b), copies| {
                load_a(step, staged_a, copies);
                load_b(step, staged_b, copies);
            },
            |_, (a, b)| E::multiply(&mut sums, a, b),
        );

        E::store(&sums, &mut staged); // (M, N), where the stages were
        sync_threads();
        let places =
            Coordinates::of_matrix(output.extents()).tile::<TileD<T>>((work.row, work.column));
        drain::<ThreadsOf<E, T>, _, _, _>(&staged, &places, work.plane, &mut output);
        sync_threads();
    });
}
