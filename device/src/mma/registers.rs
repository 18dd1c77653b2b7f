//! Fragments as the operands and sums of atoms.

use core::marker::PhantomData;

use tilewright_layout::algebra::DynLayout;
use tilewright_layout::message;
use tilewright_layout::{Count, Element, StaticExtent, StaticShape, unroll};

use super::{MmaOperand, MmaSums, MmaTile};
use crate::fragment::Ratio;
use crate::static_layout::flat;
use crate::{Distribution, Fragment, ptx};

impl<T: Element, L: Distribution> Fragment<T, L> {
    /// This thread's values as the `N` 32-bit registers that they fill, for an instruction.
    #[inline]
    pub fn registers<const N: usize>(&self) -> [u32; N] {
        const { Words::<T, L>::check(N) };
        self.words(0)
    }

    /// The inverse of [`registers`](Self::registers).
    #[inline]
    pub fn from_registers<const N: usize>(registers: [u32; N]) -> Self {
        const { Words::<T, L>::check(N) };
        let mut fragment = Self::zeros();
        fragment.set_words(0, registers);
        fragment
    }

    /// The same values, in registers that only this point of the kernel writes.
    ///
    /// `ptxas` would drop a plain move, and then let a loop load the next operand into registers
    /// that `wgmma` is still reading. It cannot drop an `or` with a zero that it does not know.
    #[inline]
    fn in_own_registers(&self) -> Self {
        let mut copy = *self;
        let zero: u32;
        // SAFETY: it touches only its operand. A grid has fewer than 2³¹ blocks along x.
        unsafe {
            ptx!("mov.u32 {0}, %nctaid.x; shr.u32 {0}, {0}, 31;", out(reg32) zero, options(pure, nomem))
        };
        unroll::<Words<T, L>>(|index| {
            let [mut word] = self.words(index);
            // SAFETY: it touches only its operands.
            unsafe { ptx!("or.b32 {}, {}, {};", out(reg32) word, in(reg32) word, in(reg32) zero) };
            copy.set_words(index, [word]);
        });
        copy
    }

    /// An accumulator as a left operand spread as `A`, which has the same values in the same order.
    #[inline]
    pub(super) fn respread_halves<A: Distribution<Values = L::Values>>(self) -> Fragment<T, A> {
        const {
            assert!(
                size_of::<T>() == 2,
                "only a 16-bit accumulator has the layout of an operand: convert it first"
            )
        };
        Fragment::new(*self.values())
    }
}

/// The 32-bit registers of a `Fragment<T, L>`.
pub(super) struct Words<T, L>(PhantomData<(T, L)>);

impl<T, L: Distribution> Count for Words<T, L> {
    const COUNT: usize = L::Values::SIZE * size_of::<T>() / 4;
}

impl<T, L: Distribution> Words<T, L> {
    pub(super) const fn check(registers: usize) {
        if 4 * registers != L::Values::SIZE * size_of::<T>() {
            message!(
                "a thread's values have {} bytes, which are not {registers} registers of 4",
                L::Values::SIZE * size_of::<T>()
            )
            .panic();
        }
    }
}

impl<T, L, Rows, Columns> MmaTile for Fragment<T, L>
where
    T: Element,
    L: Distribution<Tile = (Rows, Columns)>,
    Rows: StaticExtent,
    Columns: StaticExtent,
{
    type Rows = Rows;
    type Columns = Columns;
}

impl<T: Element, L: Distribution, P: Distribution> MmaOperand<Fragment<T, P>> for Fragment<T, L>
where
    Self: MmaTile,
    Fragment<T, P>: MmaTile,
{
    const IS_IN_REGISTERS: bool = true;

    #[inline]
    fn parts(&self, is_lent: bool) -> impl Fn(usize, usize) -> Fragment<T, P> {
        let whole = if is_lent {
            self.in_own_registers()
        } else {
            *self
        };
        move |row, column| Parts::<T, L, P>::get(&whole, row, column)
    }
}

impl<T: Element, L: Distribution, P: Distribution> MmaSums<Fragment<T, P>> for Fragment<T, L>
where
    Self: MmaTile,
    Fragment<T, P>: MmaTile,
{
    #[inline]
    fn prepare<R>(&mut self, _: bool, cut: impl FnOnce(bool) -> R) -> R {
        cut(false)
    }

    #[inline]
    fn update(&mut self, row: usize, column: usize, multiply: impl FnOnce(&mut Fragment<T, P>)) {
        let mut part = Parts::<T, L, P>::get(self, row, column);
        multiply(&mut part);
        self.values_mut().as_mut_slice()[Parts::<T, L, P>::start(row, column)..][..P::Values::SIZE]
            .copy_from_slice(part.values().as_slice());
    }
}

/// A fragment spread as `L`, whose values are those of one fragment spread as `P` after another.
struct Parts<T, L, P>(PhantomData<(T, L, P)>);

/// A thread has fewer registers than this.
const MOST_PARTS: usize = 256;

impl<T: Element, L: Distribution, P: Distribution> Parts<T, L, P>
where
    Fragment<T, L>: MmaTile,
    Fragment<T, P>: MmaTile,
{
    const ROWS: usize = <Fragment<T, L> as MmaTile>::Rows::SIZE;
    const PART_ROWS: usize = <Fragment<T, P> as MmaTile>::Rows::SIZE;
    const PART_COLUMNS: usize = <Fragment<T, P> as MmaTile>::Columns::SIZE;
    const DOWN: usize =
        Ratio::<<Fragment<T, L> as MmaTile>::Rows, <Fragment<T, P> as MmaTile>::Rows>::COUNT;

    /// Where each part comes among a thread's values, column by column of parts.
    const ORDER: [u8; MOST_PARTS] = match Self::find_order() {
        Some(order) => order,
        None => message!(
            "a fragment spread as {} is not made of copies of the atom's {}",
            L::LAYOUT,
            P::LAYOUT
        )
        .panic(),
    };

    const fn find_order() -> Option<[u8; MOST_PARTS]> {
        let (size, count) = (P::LAYOUT.size(), L::Values::SIZE / P::Values::SIZE);
        let corner = flat([(Self::PART_ROWS, 1), (Self::PART_COLUMNS, Self::ROWS)]);
        let (Ok(expected), Ok(first), Ok(corners)) = (
            corner.composition(&P::LAYOUT),
            L::LAYOUT.composition(&DynLayout::leaf(size, 1)),
            L::LAYOUT.composition(&DynLayout::leaf(count, size)),
        ) else {
            return None;
        };
        if L::Threads::SIZE != P::Threads::SIZE
            || count * P::Tile::SIZE != L::Tile::SIZE
            || count > MOST_PARTS
            || !first.same_function(&expected)
        {
            return None;
        }
        let (mut order, mut is_found, mut part) = ([0; MOST_PARTS], [false; MOST_PARTS], 0);
        while part < count {
            let corner = corners.offset(part);
            let (row, column) = (corner % Self::ROWS, corner / Self::ROWS);
            let place = row / Self::PART_ROWS + column / Self::PART_COLUMNS * Self::DOWN;
            if row % Self::PART_ROWS != 0 || column % Self::PART_COLUMNS != 0 || is_found[place] {
                return None;
            }
            (order[place], is_found[place]) = (part as u8, true);
            part += 1;
        }
        Some(order)
    }

    /// The index of a part's first value.
    #[inline]
    fn start(row: usize, column: usize) -> usize {
        usize::from(const { &Self::ORDER }[row + column * Self::DOWN]) * P::Values::SIZE
    }

    #[inline]
    fn get(whole: &Fragment<T, L>, row: usize, column: usize) -> Fragment<T, P> {
        let mut part = Fragment::zeros();
        let values = &whole.values().as_slice()[Self::start(row, column)..][..P::Values::SIZE];
        part.values_mut().as_mut_slice().copy_from_slice(values);
        part
    }
}
