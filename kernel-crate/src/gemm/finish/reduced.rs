//! Adding up the parts of a tile that several blocks have summed, inside the kernel.

use core::array;
use core::ops::RangeFull;

use tilewright_device::math::Summable;
use tilewright_device::thread::{Scope, fence};
use tilewright_device::{
    Argument, Atomic, Atomics, GlobalTensorMut, MmaExtent, Part, Warpgroups, WgmmaWidth,
    for_each_rolled,
};
use tilewright_layout::{
    Const, Count, Descriptor, Element, Layout, Multiple, RowMajor, VgprTensor, copy, unroll,
};

use super::{Finish, Slab, Sums};
use crate::gemm::Tiling;

/// Where parts wait, as (4 sums, N / 8 vectors, threads, the slabs of every slot). A warp moves
/// whole lines.
pub type PartialSums<N> = Layout<Vectors<N>, (Const<1>, Const<512>, Const<4>, Multiple<4>)>;

type Vectors<N> = (Const<4>, <N as MmaExtent>::Eighth, Const<128>, usize);

/// Where [`Reduced`] keeps parts. The width of a tile stands for its [`PartialSums`].
pub trait Room {
    /// The width of a tile.
    type Width: MmaExtent;
    /// A view with the shape of [`PartialSums`]. Sums that are invalid in it are left out of the totals.
    type Parts: Descriptor<Shape = Vectors<Self::Width>>;
}

impl<N: MmaExtent> Room for N {
    type Width = N;
    type Parts = PartialSums<N>;
}

/// The counters of parts that have arrived, as (slabs of a tile, slots).
pub type Arrivals = RowMajor;

/// A counter in use has these upper bits, so that the workspace need not be cleared first: any
/// other value counts as zero. The last part to arrive takes the mark off again.
const MARK: u64 = 0xfff3_9d6c_41b7_0000;
/// The lower bits, which count.
const MOST_PARTS: u64 = 0xffff;

/// The finish `F`, on the totals of tiles that the schedule has divided along K.
///
/// Each part is left in global memory, and the last to arrive adds them in the order of their
/// steps. So no block waits for another, and every run gives the same bits. A tile has at most
/// 65,535 parts. The workspace may hold anything but what a run that was cut short left there.
#[derive(Argument)]
#[argument(host = ReducedHost)]
pub struct Reduced<Sum: Element, R: Room, F: Argument> {
    /// Room for the parts, with the schedule's [`slots`](crate::gemm::Shares::slots).
    pub parts: GlobalTensorMut<Sum, R::Parts, 16>,
    /// Room for as many counters.
    pub arrivals: GlobalTensorMut<u64, Arrivals>,
    /// What takes the totals.
    pub then: F,
}

impl<T, Sum, N, R, F> Finish<T, Sum> for Reduced<Sum, R, F>
where
    T: Tiling<N = N>,
    Sum: Summable + From<i8>,
    N: WgmmaWidth,
    R: Room<Width = N>,
    F: Finish<T, Sum>,
    Self: Argument,
{
    type Staging = F::Staging;

    const TAKES_PARTS: bool = true;

    #[inline]
    fn prepare(&self) {
        self.then.prepare();
    }

    #[inline(always)]
    fn finish(&mut self, slab: &Slab<'_, T>, mut sums: Sums<T, Sum>, staging: &mut F::Staging) {
        let part = slab.work.part;
        if part.count > 1 {
            // The first two parts commute, so either can stay in its registers.
            let stays = part.index < 2;
            if !(stays && self.finds_the_others_done(slab)) {
                self.leave(slab, &sums);
                if !self.arrives_last(slab) {
                    return;
                }
            }
            if !stays {
                // Adding to −0 changes nothing, not even the sign of a zero.
                sums = Sums::<T, Sum>::splat(Sum::zeroed().times(Sum::from(-1)));
            }
            for other in 0..part.count as u32 {
                if !stays || other != part.index as u32 {
                    self.add(slab, part.slot(other as usize), &mut sums);
                }
            }
        }
        self.then.finish(slab, sums, staging);
    }
}

impl<Sum: Summable, N: WgmmaWidth, R: Room<Width = N>, F: Argument> Reduced<Sum, R, F> {
    /// Whether only this part is missing, which saves it the trip through memory.
    #[inline]
    fn finds_the_others_done(&mut self, slab: &Slab<'_, impl Tiling>) -> bool {
        self.is_last(slab, |counter| counter.load())
    }

    #[inline]
    fn arrives_last(&mut self, slab: &Slab<'_, impl Tiling>) -> bool {
        slab.warpgroup.sync();
        self.is_last(slab, |counter| {
            let seen = counter.load();
            if seen & !MOST_PARTS != MARK {
                // If this fails, another part has just marked it.
                counter.compare_and_swap(seen, MARK);
            }
            counter.release(Scope::Gpu).fetch_add(1)
        })
    }

    /// Has one thread `read` the counter. If all other parts have arrived, the warpgroup sees them.
    #[inline]
    fn is_last(
        &mut self,
        slab: &Slab<'_, impl Tiling>,
        read: impl FnOnce(Atomic<'_, u64>) -> u64,
    ) -> bool {
        let part: Part = slab.work.part;
        let counter = self.arrivals.atomic((slab.index, part.slot(0)));
        let is_last = slab.warpgroup.thread() == 0 && read(counter) == MARK + part.count as u64 - 1;
        if is_last {
            fence(Scope::Gpu);
            counter.store(0);
        }
        slab.warpgroup.sync_any(is_last)
    }

    #[inline]
    fn leave<T: Tiling<N = N>>(&mut self, slab: &Slab<'_, T>, sums: &Sums<T, Sum>) {
        let part = slab.work.part;
        let place = place(slab, part.slot(part.index));
        let vectors = VgprTensor::from_fn(|value| sums.values().as_slice()[value]); // (4, N / 8)
        copy(&vectors, &mut self.parts.view_mut().transform(place));
    }

    #[inline]
    fn add<T: Tiling<N = N>>(&self, slab: &Slab<'_, T>, slot: usize, sums: &mut Sums<T, Sum>) {
        let part = self.parts.view().transform(place(slab, slot)); // (4, N / 8)
        let (vectors, _) = sums.values_mut().as_mut_slice().as_chunks_mut::<4>();
        // `ptxas` starts all of a block's loads at once, and a wide part has no room beside the sums.
        let rounds = N::SIZE.div_ceil(128);
        for_each_rolled(rounds, |round| {
            unroll::<N::Eighth>(|index| {
                if index * rounds / vectors.len() == round {
                    let vector = part.transform((.., index)).to_registers();
                    let sums = &mut vectors[index];
                    *sums = array::from_fn(|lane| sums[lane].plus(vector.get(lane)));
                }
            });
        });
    }
}

/// This thread's vectors in a slot. Were the slab a mode of its own, each vector's offset would be
/// computed ahead of the loop over tiles, and spill.
#[inline]
fn place<T: Tiling>(slab: &Slab<'_, T>, slot: usize) -> (RangeFull, RangeFull, usize, usize) {
    let earlier = slot * Warpgroups::<T::M>::COUNT;
    (.., .., slab.warpgroup.thread(), earlier + slab.index)
}
