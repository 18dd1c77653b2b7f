//! What multiplies a stage of the multistage GEMM.

use core::marker::PhantomData;

use tilewright_device::math::Summable;
use tilewright_device::thread::{WARP_SIZE, warp_in_columns_of};
use tilewright_device::{
    FmaC, FmaOperandTile, Fragment, LdsTile, Major, MmaC, MmaExtent, MmaOperandTile, Ratio,
    TensorCoreElement, copy,
};
use tilewright_layout::launch::Arch;
use tilewright_layout::{Count, Element, StaticExtent, StaticLayout, StaticShape, unroll};

use super::{TileA, TileB, TileD, Tiling};

/// The arithmetic of a block with the tiling `T`, from shared memory into its threads' registers.
pub trait Engine<T: Tiling> {
    /// The type of the operands.
    type Element: Element;
    /// The type of the sums.
    type Sum: Element;
    /// One thread's sums.
    type Sums;
    /// The layout in which it reads an operand without bank conflicts.
    type Staged<Rows: StaticExtent, M: Major>: StaticLayout<Shape = (Rows, T::K)>;
    /// The threads in a block.
    const THREADS: usize;
    /// The architecture that the kernel is compiled for.
    const ARCH: Arch = Arch::Sm80;

    /// Sums of nothing.
    fn zeros() -> Self::Sums;

    /// Adds `a·bᵀ`.
    fn multiply(
        sums: &mut Self::Sums,
        a: &LdsTile<Self::Element, impl StaticLayout<Shape = TileA<T>>>,
        b: &LdsTile<Self::Element, impl StaticLayout<Shape = TileB<T>>>,
    );

    /// Writes this thread's sums to their places in the block's tile.
    fn store(sums: &Self::Sums, tile: &mut LdsTile<Self::Sum, impl StaticLayout<Shape = TileD<T>>>);
}

/// `mma.sync` on elements `E`, where each warp takes a `WarpTile` of the block's tile.
///
/// `FOR_HOPPER` compiles it for sm_90a, whose `f64` instruction has twice the rate.
#[derive(Debug)]
pub struct TensorCores<E, WarpTile, const FOR_HOPPER: bool = false>(PhantomData<(E, WarpTile)>);

impl<T: Tiling, E: TensorCoreElement, M: MmaExtent, N: MmaExtent, const FOR_HOPPER: bool> Engine<T>
    for TensorCores<E, (M, N), FOR_HOPPER>
{
    type Element = E;
    type Sum = E::Sum;
    type Sums = Fragment<E::Sum, MmaC<M, N>>;
    type Staged<Rows: StaticExtent, Along: Major> = MmaOperandTile<E, (Rows, T::K), Along>;
    const THREADS: usize = WARP_SIZE * Ratio::<T::M, M>::COUNT * Ratio::<T::N, N>::COUNT;
    const ARCH: Arch = if FOR_HOPPER { Arch::Sm90a } else { Arch::Sm80 };

    #[inline]
    fn zeros() -> Self::Sums {
        Fragment::zeros()
    }

    #[inline]
    fn multiply(
        sums: &mut Self::Sums,
        a: &LdsTile<E, impl StaticLayout<Shape = TileA<T>>>,
        b: &LdsTile<E, impl StaticLayout<Shape = TileB<T>>>,
    ) {
        let (row, column) = warp_in_columns_of(Ratio::<T::M, M>::COUNT);
        unroll::<Ratio<T::K, E::Depth>>(|step| {
            let (mut left, mut right) = (Fragment::zeros(), Fragment::zeros());
            copy(&a.view().tile::<(M, E::Depth)>((row, step)), &mut left);
            copy(&b.view().tile::<(N, E::Depth)>((column, step)), &mut right);
            sums.gemm::<E, E::Depth>(&left, &right);
        });
    }

    #[inline]
    fn store(
        sums: &Self::Sums,
        tile: &mut LdsTile<Self::Sum, impl StaticLayout<Shape = TileD<T>>>,
    ) {
        sums.store(
            &mut tile
                .view_mut()
                .tile::<(M, N)>(warp_in_columns_of(Ratio::<T::M, M>::COUNT)),
        );
    }
}

/// Plain multiply-adds on elements `E`, in vectors of `V`. The block's tile is 32 vectors square.
#[derive(Debug)]
pub struct MultiplyAdds<E, V>(PhantomData<(E, V)>);

impl<T, Side, E, V> Engine<T> for MultiplyAdds<E, V>
where
    T: Tiling<M = Side, N = Side>,
    Side: StaticExtent,
    E: Summable,
    V: StaticExtent,
{
    type Element = E;
    type Sum = E;
    type Sums = Fragment<E, FmaC<Side, V>>;
    type Staged<Rows: StaticExtent, Along: Major> = FmaOperandTile<E, (Rows, T::K), Along>;
    const THREADS: usize = <FmaC<Side, V> as tilewright_device::Distribution>::Threads::SIZE;

    #[inline]
    fn zeros() -> Self::Sums {
        Fragment::zeros()
    }

    #[inline]
    fn multiply(
        sums: &mut Self::Sums,
        a: &LdsTile<E, impl StaticLayout<Shape = TileA<T>>>,
        b: &LdsTile<E, impl StaticLayout<Shape = TileB<T>>>,
    ) {
        unroll::<Ratio<T::K, V>>(|step| {
            let a = Fragment::load(&a.view().tile::<(Side, V)>((0, step)));
            let b = Fragment::load(&b.view().tile::<(Side, V)>((0, step)));
            sums.gemm(&a, &b);
        });
    }

    #[inline]
    fn store(sums: &Self::Sums, tile: &mut LdsTile<E, impl StaticLayout<Shape = TileD<T>>>) {
        sums.store(tile);
    }
}

/// The threads of an engine's block.
#[doc(hidden)]
#[derive(Debug)]
pub struct ThreadsOf<E, T>(PhantomData<(E, T)>);

impl<E: Engine<T>, T: Tiling> Count for ThreadsOf<E, T> {
    const COUNT: usize = E::THREADS;
}
