//! Accumulators while the tensor cores have them, and the fences and waits that guard them.

use core::marker::PhantomData;

use tilewright_layout::{Const, Count, Element, Invariant, VgprTensor, unroll};

use crate::fragment::Ratio;
use crate::mma::registers::Words;
use crate::{
    Distribution, Fragment, MmaExtent, MmaSums, MmaTile, WarpgroupTile, collective_ptx, ptx,
};

/// The 64 × `N` accumulators of an [`InFlight`](crate::InFlight), to which products can be added.
pub struct WgmmaSums<Sum, N: MmaExtent> {
    /// Sums of 16 bits fill only the first half.
    registers: VgprTensor<u32, <WarpgroupTile<N> as Distribution>::Values>,
    is_started: bool,
    is_fenced: bool,
    pub(super) operands: LentRegisters,
    sum: Invariant<Sum>,
}

/// Whether the tensor cores may still be reading a left operand from registers.
///
/// Nothing but a wait keeps the next turn of a loop from overwriting those: `ptxas` does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LentRegisters {
    None,
    ToThisGroup,
    ToAnEarlierGroup,
}

impl<Sum: Element, N: MmaExtent> WgmmaSums<Sum, N> {
    /// For an [atom](crate::Mma): the `R` registers that its instruction adds to. Nothing else may use them.
    #[inline]
    pub fn registers<const R: usize>(&mut self) -> &mut [u32; R] {
        const { Words::<Sum, WarpgroupTile<N>>::check(R) };
        self.words().try_into().expect("the count was checked")
    }

    /// For an [atom](crate::Mma): whether its instruction adds to the registers, or overwrites them.
    #[inline]
    pub const fn adds(&self) -> bool {
        self.is_started
    }

    #[inline]
    pub(super) fn words(&mut self) -> &mut [u32] {
        &mut self.registers.as_mut_slice()[..Words::<Sum, WarpgroupTile<N>>::COUNT]
    }

    #[inline]
    pub(super) fn new(start: Option<Fragment<Sum, WarpgroupTile<N>>>) -> Self {
        let mut sums = Self {
            registers: VgprTensor::zeros(),
            is_started: start.is_some(),
            is_fenced: false,
            operands: LentRegisters::None,
            sum: PhantomData,
        };
        unroll::<Words<Sum, WarpgroupTile<N>>>(|index| {
            sums.words()[index] = match &start {
                Some(start) => pinned(start.words::<1>(index)[0]),
                // The first instruction overwrites the sums, so zeroing them would be wasted.
                None => anything(),
            };
        });
        sums
    }

    /// The same registers, as sums of another type of the same size.
    #[inline]
    pub(super) const fn retyped<Other>(&self) -> WgmmaSums<Other, N> {
        WgmmaSums {
            registers: self.registers,
            is_started: self.is_started,
            is_fenced: self.is_fenced,
            operands: self.operands,
            sum: PhantomData,
        }
    }

    /// Has `multiply` issue one group of instructions.
    #[inline]
    pub(super) fn issue(&mut self, multiply: impl FnOnce(&mut Self)) {
        self.is_fenced = false;
        multiply(self);
        commit();
    }

    /// The sums, once every group that adds to them has been waited for. Runs `release` on the way.
    #[inline]
    pub(super) fn read(mut self, release: impl FnOnce()) -> Fragment<Sum, WarpgroupTile<N>> {
        let mut sums = Fragment::zeros();
        unroll::<Words<Sum, WarpgroupTile<N>>>(|index| {
            sums.set_words(index, [pinned(self.words()[index])]);
        });
        release();
        if !self.is_started {
            core::hint::cold_path();
            // Written out, so that it stays a branch rather than a select for each sum.
            unroll::<Words<Sum, WarpgroupTile<N>>>(|index| {
                let zero: u32;
                // SAFETY: it touches only its operand.
                unsafe { ptx!("mov.b32 {}, 0;", out(reg32) zero, options(nomem)) };
                sums.set_words(index, [zero]);
            });
        }
        sums
    }
}

impl<Sum, N: MmaExtent> MmaTile for WgmmaSums<Sum, N> {
    type Rows = Const<64>;
    type Columns = N;
}

impl<Sum: Element, N: MmaExtent, Width: MmaExtent> MmaSums<WgmmaSums<Sum, Width>>
    for WgmmaSums<Sum, N>
{
    #[inline]
    fn prepare<R>(&mut self, is_in_registers: bool, cut: impl FnOnce(bool) -> R) -> R {
        if is_in_registers {
            if self.operands == LentRegisters::ToThisGroup {
                commit();
            }
            if self.operands != LentRegisters::None {
                wait::<0>();
            }
            self.operands = LentRegisters::ToThisGroup;
        }
        let operands = cut(is_in_registers);
        // As late as can be: `ptxas` adds another, with a warning, after any branch that follows it.
        if is_in_registers || !self.is_fenced {
            fence();
        }
        self.is_fenced = true;
        operands
    }

    #[inline]
    fn update(
        &mut self,
        _: usize,
        column: usize,
        multiply: impl FnOnce(&mut WgmmaSums<Sum, Width>),
    ) {
        let count = Words::<Sum, WarpgroupTile<Width>>::COUNT;
        let mut part = WgmmaSums {
            registers: VgprTensor::zeros(),
            is_started: self.is_started,
            is_fenced: self.is_fenced,
            operands: self.operands,
            sum: PhantomData,
        };
        part.words()
            .copy_from_slice(&self.words()[column * count..][..count]);
        multiply(&mut part);
        self.words()[column * count..][..count].copy_from_slice(part.words());
        self.is_started |= column + 1 == Ratio::<N, Width>::COUNT;
    }
}

#[inline]
fn fence() {
    // SAFETY: it only orders accesses to registers.
    unsafe { collective_ptx!("wgmma.fence.sync.aligned;") }
}

#[inline]
fn commit() {
    // SAFETY: it only counts instructions.
    unsafe { collective_ptx!("wgmma.commit_group.sync.aligned;") }
}

/// Waits for all of this warpgroup's groups but the latest `KEEP`.
#[inline]
pub(super) fn wait<const KEEP: usize>() {
    // SAFETY: a wait changes no memory.
    unsafe { collective_ptx!("wgmma.wait_group.sync.aligned {};", const KEEP) }
}

/// The compiler thinks that `wgmma` is done at once. This keeps what makes a value above a fence,
/// and what uses it below a wait.
#[inline]
fn pinned(mut value: u32) -> u32 {
    // SAFETY: it is only a comment.
    unsafe { ptx!("/* {} */", inout(reg32) value) };
    value
}

#[inline]
fn anything() -> u32 {
    let value;
    // SAFETY: any bits are a `u32`.
    unsafe { ptx!("/* {} */", out(reg32) value, options(nomem)) };
    value
}
