//! `hopper_gemm` and its epilogues, as one arrangement of the parts of `warpgroup_gemm`.
#![allow(deprecated)]

use core::marker::PhantomData;

use tilewright_device::{
    Argument, Fragment, Overlay, Shared, TileGrid, TileOrder, TmaBatchMut, Warpgroup,
    WarpgroupTile, Warpgroups, WgmmaElement, WgmmaWidth, Work, kernel,
};
use tilewright_layout::{Count, Element, StaticLayout};

use super::hopper::{Memory, run};
use super::main_loop::{Copies, Staged};
use super::tiling::grid;
use super::{
    Cooperative, Either, Finish, Loader, Operand, Output, Schedule, Slab, Sums, ThroughShared,
    TileA, TileB, Tiling, TmaStore,
};

/// Computes A·Bᵀ, each product in `splits` partial sums, and gives the sums to `epilogue`.
///
/// Launch a block for each multiprocessor. If B has several sharers, they form a cluster. `Order`
/// must then give them one column of tiles, as [`Bands`](tilewright_device::Bands) does when they
/// divide its height and the rows of tiles.
#[kernel(
    arch = "sm_90a",
    threads = 128 * (1 + Warpgroups::<T::M>::COUNT),
    cluster = B::SHARERS,
    blocks_per_sm = 1
)]
#[deprecated = "use `warpgroup_gemm`, with `Shares`, `Cooperative` and a `Finish`"]
pub fn hopper_gemm<T, A, B, E, Order>(
    a: A,
    b: B,
    splits: usize,
    epilogue: E,
    #[shared] memory: Memory<Cooperative<T, A, B>, AsFinish<E>>,
) where
    T: Tiling<N: WgmmaWidth>,
    A: Operand<Element: WgmmaElement<Accumulator = f32>>
        + Loader<Staged<A, TileA<T>>, Copies<A, B>>,
    B: Operand<Element = A::Element> + Loader<Staged<B, TileB<T>>, Copies<A, B>>,
    E: Epilogue<T>,
    Order: TileOrder,
{
    let schedule = InOrder::<Order>(grid::<T>(&a, &b, splits), PhantomData);
    run::<Self, _, _>(a, b, schedule, AsFinish(epilogue), memory);
}

/// The end of [`hopper_gemm`] with the tiling `T`, which takes whole fragments.
#[deprecated = "implement `Finish`, or `Step`"]
pub trait Epilogue<T: Tiling<N: WgmmaWidth>>: Argument {
    /// The shared memory that each consumer warpgroup needs for it.
    type Staging: Shared;

    /// Takes a warpgroup's 64 rows of a tile. All its threads call this together.
    fn store(
        &mut self,
        work: &Work,
        sums: Fragment<f32, WarpgroupTile<T::N>>,
        warpgroup: Warpgroup,
        staging: &mut Self::Staging,
    );
}

/// A row-major [`TmaStore`].
#[deprecated = "use `TmaStore`"]
pub type TmaEpilogue<Out, Width> = TmaStore<Out, Width>;

#[derive(Argument)]
struct InOrder<Order>(TileGrid, PhantomData<Order>);

impl<Order: TileOrder> Schedule for InOrder<Order> {
    #[inline(always)]
    fn for_each<Cluster: Count>(&self, visit: impl FnMut(Work)) {
        Order::for_each(self.0, visit);
    }
}

#[derive(Argument)]
#[argument(host = AsFinishHost)]
pub(super) struct AsFinish<E: Argument>(E);

impl<T: Tiling<N: WgmmaWidth>, E: Epilogue<T>> Finish<T, f32> for AsFinish<E> {
    type Staging = E::Staging;

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, sums: Sums<T, f32>, staging: &mut E::Staging) {
        self.0.store(slab.work, sums, slab.warpgroup, staging);
    }
}

macro_rules! finishes {
    ($([$($generics:tt)*] $finish:ty;)*) => {$(
        impl<T: Tiling<N: WgmmaWidth>, $($generics)*> Epilogue<T> for $finish
        where
            Self: Finish<T, f32>,
        {
            type Staging = <Self as Finish<T, f32>>::Staging;

            #[inline(always)]
            fn store(
                &mut self,
                work: &Work,
                sums: Sums<T, f32>,
                warpgroup: Warpgroup,
                staging: &mut <Self as Epilogue<T>>::Staging,
            ) {
                self.finish(&Slab::new(work, warpgroup), sums, staging);
            }
        }
    )*};
}

finishes! {
    [Out: Element, L: StaticLayout] TmaBatchMut<Out, L>;
    [O: Output<f32>] ThroughShared<O>;
}

impl<T, Out, L, Other> Epilogue<T> for Either<TmaBatchMut<Out, L>, Other>
where
    T: Tiling<N: WgmmaWidth>,
    Out: Element,
    L: StaticLayout,
    TmaBatchMut<Out, L>: Epilogue<T>,
    Other: Epilogue<T>,
{
    type Staging = Overlay<<TmaBatchMut<Out, L> as Epilogue<T>>::Staging, Other::Staging>;

    #[inline(always)]
    fn store(
        &mut self,
        work: &Work,
        sums: Sums<T, f32>,
        warpgroup: Warpgroup,
        staging: &mut Self::Staging,
    ) {
        if self.first.is_empty() {
            self.second.store(work, sums, warpgroup, &mut staging.1);
        } else {
            self.first.store(work, sums, warpgroup, &mut staging.0);
        }
    }
}
