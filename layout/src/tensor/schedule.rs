//! Which vector of a tile each thread takes in each turn of a cooperative copy.

use core::marker::PhantomData;

use crate::algebra::MAX_LEAVES;
use crate::shape::{Leaves, gcd};
use crate::unroll::{Count, unroll};
use crate::{Position, Shape, Threads, message};

/// One digit of a number in a mixed radix.
#[derive(Clone, Copy)]
struct Radix {
    place: u32,
    extent: u32,
    /// The last digit has no end, so a number past the tile gives a point outside it.
    is_last: bool,
}

impl Radix {
    #[inline]
    fn digit(self, number: u32) -> usize {
        let above = number / self.place;
        (if self.is_last {
            above
        } else {
            above % self.extent
        }) as usize
    }
}

pub(super) struct Schedule {
    pub(super) width: usize,
    pub(super) turns: usize,
    /// In the turns before this one, every thread has a vector.
    full_turns: usize,
    /// The leaf that vectors lie along.
    leaf: usize,
    /// For each leaf, its digit of a vector's number, or under a thread layout of a turn's.
    radices: [Radix; MAX_LEAVES],
    /// Whether a thread's digits and a turn's add without a carry.
    adds_up: bool,
}

impl Schedule {
    pub(super) const fn new<T: Threads>(tile: &Leaves, leaf: usize, mut width: usize) -> Self {
        assert!(T::COUNT > 0, "a copy needs at least one thread");
        assert!(
            T::COUNT.saturating_add(tile.place(tile.count)) <= i32::MAX as usize,
            "the tile of a cooperative copy is too large"
        );
        let grid = match T::PLACES {
            Some(places) if places.grid.count != tile.count => message!(
                "a copy's thread layout needs an extent for each of the tile's {}, but it has {}",
                tile.count,
                places.grid.count
            )
            .panic(),
            Some(places) => places.grid,
            None => Leaves::NONE,
        };
        // Narrower vectors are better than idle threads.
        if tile.factor[leaf].is_multiple_of(grid.factor[leaf]) {
            width = gcd(width, tile.factor[leaf] / grid.factor[leaf]);
        }

        let mut radices = [Radix {
            place: 1,
            extent: 1,
            is_last: true,
        }; MAX_LEAVES];
        let (mut place, mut is_exact, mut adds_up, mut rank) = (1_usize, true, true, 0);
        while rank < tile.count && place != 0 {
            // The vectors' leaf runs fastest, and then the others from the left.
            let next = if rank == 0 {
                leaf
            } else if rank <= leaf {
                rank - 1
            } else {
                rank
            };
            let vectors = tile.factor[next] / if next == leaf { width } else { 1 };
            let extent = vectors.div_ceil(grid.factor[next]);
            is_exact &= vectors.is_multiple_of(grid.factor[next]);
            adds_up &= place.is_multiple_of(T::COUNT) || T::COUNT.is_multiple_of(place);
            rank += 1;
            radices[next] = Radix {
                place: place as u32,
                extent: extent as u32,
                is_last: rank == tile.count,
            };
            place *= extent;
        }
        let (turns, full_turns) = match T::PLACES {
            Some(_) => (place, if is_exact { place } else { 0 }),
            None => (place.div_ceil(T::COUNT), place / T::COUNT),
        };
        Self {
            width,
            turns,
            full_turns,
            leaf,
            radices,
            adds_up,
        }
    }

    #[inline]
    pub(super) fn is_full(&self, turn: usize) -> bool {
        turn < self.full_turns
    }

    /// Where a thread's vector starts. The turn's part is kept apart, to become an immediate.
    #[inline]
    pub(super) fn point<T: Threads, Tile: Shape>(&self, thread: u32, turn: usize) -> Tile::Point {
        Tile::point(0, |leaf| {
            let radix = self.radices[leaf];
            let (of_thread, of_turn) = match const { &T::PLACES } {
                Some(places) => (
                    coordinate::<T>(thread, leaf),
                    radix.digit(turn as u32) * places.grid.factor[leaf],
                ),
                None if self.adds_up => {
                    (radix.digit(thread), radix.digit((turn * T::COUNT) as u32))
                }
                None => (radix.digit(thread + (turn * T::COUNT) as u32), 0),
            };
            (Position::step(of_turn) + of_thread) * if leaf == self.leaf { self.width } else { 1 }
        })
    }
}

/// The number of digits in the number of one of the threads `T`.
struct Digits<T>(PhantomData<T>);

impl<T: Threads> Count for Digits<T> {
    const COUNT: usize = match T::PLACES {
        Some(places) => places.count,
        None => 0,
    };
}

/// Where a thread stands along a leaf of its layout's grid.
#[inline]
fn coordinate<T: Threads>(thread: u32, leaf: usize) -> usize {
    let mut coordinate = 0;
    unroll::<Digits<T>>(|number| {
        if let Some(places) = const { &T::PLACES }
            && let digit = places.digits[number]
            && let Some((along, weight)) = digit.along
            && along == leaf
        {
            coordinate += (thread / digit.place as u32 % digit.extent as u32) as usize * weight;
        }
    });
    coordinate
}
