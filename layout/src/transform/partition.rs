//! One thread's share of a tile, by a thread-value layout.

use core::marker::PhantomData;

use super::{Facts, Transform};
use crate::algebra::DynLayout;
use crate::descriptor::Pieces;
use crate::shape::{Leaves, gcd};
use crate::{
    Coordinate, Invariant, LayoutError, Position, Static, StaticLayout, StaticShape, message,
};

/// The values that the thread-value layout `L` gives to one thread.
///
/// `L` maps (thread, value) to a 1-D index into a static tile, leftmost mode fastest.
pub struct Partition<L> {
    thread: usize,
    layout: Invariant<L>,
}

impl<L> Partition<L> {
    /// The share of this thread.
    #[inline]
    pub const fn new(thread: usize) -> Self {
        Self {
            thread,
            layout: PhantomData,
        }
    }
}

impl<L, Threads, Values, Lower> Transform<Lower> for Partition<L>
where
    L: StaticLayout<Shape = (Threads, Values)>,
    Threads: StaticShape,
    Values: StaticShape,
    Lower: StaticShape,
{
    type Upper = Values;
    const FACTS: Facts<Self> = {
        if L::LAYOUT.cosize() > Lower::SIZE || L::SWIZZLE.bits() != 0 {
            message!(
                "thread-value layout {} must be unswizzled and stay within a tile of {} elements",
                L::LAYOUT,
                Lower::SIZE
            )
            .panic();
        }
        facts(&Static::<L>::PIECES, Threads::LEAVES.count, &Lower::LEAVES)
    };

    #[inline]
    fn upper(&self, _: Lower) -> Result<Values, LayoutError> {
        self.thread.locate(Threads::VALUE).map(|_| Values::VALUE)
    }

    #[inline]
    fn lower(&self, value: Values::Point, lower: Lower) -> Lower::Point {
        let (thread, value) = (
            (
                Threads::VALUE.split(Position::ZERO + self.thread),
                Values::VALUE.split(Position::ZERO),
            ),
            (Threads::VALUE.split(Position::ZERO), value),
        );
        let of_thread = Position::ZERO + Static::<L>::locate_unswizzled(thread).get();
        let of_value = Position::step(Static::<L>::locate_unswizzled(value).get());
        if const { !never_carries(&Static::<L>::PIECES, &Lower::LEAVES) } {
            return lower.split(of_thread + of_value);
        }
        let (of_thread, of_value) = (lower.split(of_thread), lower.split(of_value));
        Lower::point(0, |leaf| {
            Lower::position(of_thread, leaf)
                + Position::step(Lower::position(of_value, leaf).get() as usize)
        })
    }

    #[inline]
    fn may_alias(&self, _: Lower) -> bool {
        const {
            match L::LAYOUT.composition(&DynLayout::leaf(Values::SIZE, Threads::SIZE)) {
                Ok(values) => !matches!(values.is_injective(), Ok(true)),
                Err(_) => true,
            }
        }
    }
}

/// The largest digit, and the gcd of all digits, that a piece puts on one leaf of the tile.
const fn digits(pieces: &Pieces, number: usize, tile: &Leaves, leaf: usize) -> (usize, usize) {
    let piece = pieces.pieces[number];
    let place = tile.place(leaf);
    let (mut largest, mut divisor, mut step) = (0, 0, 1);
    while step < piece.extent {
        let digit = step * piece.stride / place % tile.factor[leaf];
        largest = if digit > largest { digit } else { largest };
        divisor = gcd(divisor, digit);
        step += 1;
    }
    (largest, divisor)
}

/// Whether the pieces can be added up leaf by leaf of the tile, with no carry from one to the next.
const fn never_carries(pieces: &Pieces, tile: &Leaves) -> bool {
    let mut leaf = 0;
    while leaf < tile.count {
        let (mut sum, mut number) = (0, 0);
        while number < pieces.count {
            sum += digits(pieces, number, tile, leaf).0;
            number += 1;
        }
        if sum >= tile.factor[leaf] {
            return false;
        }
        leaf += 1;
    }
    true
}

/// A leaf of the values walks a leaf of the tile if it starts with that leaf's own stride.
const fn facts<T>(pieces: &Pieces, thread_leaves: usize, tile: &Leaves) -> Facts<T> {
    let mut facts = Facts::trusted(true);
    let mut leaf = if never_carries(pieces, tile) {
        0
    } else {
        tile.count
    };
    while leaf < tile.count {
        let (mut walker, mut width, mut number) = (None, 0, 0);
        while number < pieces.count {
            let piece = pieces.pieces[number];
            let walks =
                piece.leaf >= thread_leaves && piece.place == 1 && piece.stride == tile.place(leaf);
            if walks && walker.is_none() {
                walker = Some(piece.leaf - thread_leaves);
                width = gcd(width, piece.extent);
            } else {
                width = gcd(width, digits(pieces, number, tile, leaf).1);
            }
            number += 1;
        }
        if let Some(upper) = walker {
            facts = facts.with_run(leaf, upper, width);
        }
        leaf += 1;
    }
    facts
}

impl<L> Clone for Partition<L> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<L> Copy for Partition<L> {}

impl<L> core::fmt::Debug for Partition<L> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Partition")
            .field("thread", &self.thread)
            .finish()
    }
}
