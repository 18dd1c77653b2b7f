//! Thread layouts, and the thread-value layouts that they make of a tile.

use crate::algebra::{DynLayout, MAX_LEAVES};
use crate::computed::unwrap;
use crate::shape::Picks;
use crate::{
    Const, Count, Counted, DivisibleBy, Invariant, Selection, Shape, SizeOf, StaticLayout,
    StaticShape, message,
};

/// Memory safety rests on a grid that matches its places.
pub trait Sealed {}

impl<const N: usize> Sealed for Const<N> {}
impl<C> Sealed for Counted<C> {}
#[diagnostic::do_not_recommend]
impl<L: StaticLayout> Sealed for L {}
impl<L, P> Sealed for Projected<L, P> {}

/// Threads that work together: a number, as `Const<256>`, or a [`ThreadLayout`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number or a layout of threads",
    note = "use `Const<256>`, or a static layout such as `layout!((8, 32):(32, 1))`"
)]
pub trait Threads: Sealed {
    /// How many there are.
    const COUNT: usize;
    #[doc(hidden)]
    const PLACES: Option<Places>;
}

/// A grid of threads. A static layout is one if it numbers them from 0 without gaps, so
/// `layout!((8, 32):(32, 1))` has 8 rows of 32 neighbours.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a layout of threads",
    note = "use a static layout such as `layout!((8, 32):(32, 1))`, or a `Projected` one"
)]
pub trait ThreadLayout: Threads {
    /// The extent of the threads along each mode of a tile.
    type Grid: StaticShape;
    /// The shape of all the threads, which a projection does not change.
    type All: StaticShape;
}

/// The modes `P` of the thread layout `L`, one for each mode of a tile.
///
/// Threads that differ only in a mode that is left out get the same share, and `_` leaves a mode of
/// the tile whole. With threads over (M, N), an (M, K) tile takes `modes!(0, _)`.
#[derive(Debug)]
pub struct Projected<L, P>(Invariant<(L, P)>);

/// A thread's number as digits, fastest first, and the leaf of the grid that each counts along.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Places {
    pub(crate) count: usize,
    pub(crate) digits: [Digit; MAX_LEAVES],
    pub(crate) grid: crate::Leaves,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Digit {
    /// Its weight in the thread's number.
    pub(crate) place: usize,
    pub(crate) extent: usize,
    /// The leaf of the grid, unless a projection dropped it, and the digit's weight along that.
    pub(crate) along: Option<(usize, usize)>,
}

impl Places {
    const fn new<L: StaticLayout, Grid: Shape>(picks: &Picks) -> Self {
        let pieces = crate::Static::<L>::PIECES;
        let blank = Digit {
            place: 1,
            extent: 1,
            along: None,
        };
        let mut places = Self {
            count: 0,
            digits: [blank; MAX_LEAVES],
            grid: Grid::LEAVES,
        };
        let mut place = 1;
        while places.count < pieces.count {
            let mut next = 0;
            while next < pieces.count && pieces.pieces[next].stride != place {
                next += 1;
            }
            if next == pieces.count || L::SWIZZLE.bits() != 0 {
                message!(
                    "thread layout {} must be unswizzled, and number its threads from 0 without \
                     gaps or repeats",
                    L::LAYOUT
                )
                .panic();
            }
            let piece = pieces.pieces[next];
            let along = match picks.find(piece.leaf) {
                Some(leaf) => Some((leaf, piece.place)),
                None => None,
            };
            places.digits[places.count] = Digit {
                place,
                extent: piece.extent,
                along,
            };
            places.count += 1;
            place *= piece.extent;
        }
        places
    }
}

impl<C: Count> Threads for Counted<C> {
    const COUNT: usize = C::COUNT;
    const PLACES: Option<Places> = None;
}

impl<const N: usize> Threads for Const<N> {
    const COUNT: usize = N;
    const PLACES: Option<Places> = None;
}

#[diagnostic::do_not_recommend]
impl<L: StaticLayout> Threads for L {
    const COUNT: usize = L::Shape::SIZE;
    const PLACES: Option<Places> = Some(Places::new::<L, L::Shape>(&Picks::all(
        L::Shape::LEAVES.count,
    )));
}

#[diagnostic::do_not_recommend]
impl<L: StaticLayout> ThreadLayout for L {
    type Grid = L::Shape;
    type All = L::Shape;
}

impl<L: StaticLayout, P: Selection<L::Shape, Output: StaticShape>> Threads for Projected<L, P> {
    const COUNT: usize = L::Shape::SIZE;
    const PLACES: Option<Places> = Some(Places::new::<L, P::Output>(&P::PICKS));
}

impl<L: StaticLayout, P: Selection<L::Shape, Output: StaticShape>> ThreadLayout
    for Projected<L, P>
{
    type Grid = P::Output;
    type All = L::Shape;
}

/// The thread-value layout that deals a tile out to the threads `T` in turn, a `Vector` at a time.
///
/// `Vector` has an extent for each of the threads', and by default each is 1.
#[derive(Debug)]
pub struct Interleaved<Tile, T, Vector = ()>(Invariant<(Tile, T, Vector)>);

/// The thread-value layout that gives each of the threads `T` one block of a tile.
#[derive(Debug)]
pub struct Blocked<Tile, T>(Invariant<(Tile, T)>);

impl<Tile: DivisibleBy<T::Grid>, T: ThreadLayout> StaticLayout for Blocked<Tile, T> {
    type Shape = (SizeOf<T::All>, Tile::Quotient);
    const LAYOUT: DynLayout = Interleaved::<Tile, T, Tile::Quotient>::LAYOUT;
}

impl<Tile: DivisibleBy<T::Grid>, T: ThreadLayout, Vector: Shape> StaticLayout
    for Interleaved<Tile, T, Vector>
{
    type Shape = (SizeOf<T::All>, Tile::Quotient);
    const LAYOUT: DynLayout = thread_values(
        &T::PLACES.expect("a thread layout has places"),
        &Tile::Quotient::LEAVES,
        &Vector::LEAVES,
    );
}

const fn thread_values(
    places: &Places,
    share: &crate::Leaves,
    vector: &crate::Leaves,
) -> DynLayout {
    let grid = &places.grid;
    if vector.count != 0 && vector.count != grid.count {
        message!(
            "a vector's shape needs an extent for each of the threads' {}, but it has {}",
            grid.count,
            vector.count
        )
        .panic();
    }
    let mut values = [DynLayout::leaf(1, 0); MAX_LEAVES];
    let mut leaf = 0;
    while leaf < grid.count {
        let (width, stride) = (vector.factor[leaf], grid.place(leaf) * share.place(leaf));
        if width == 0 || !share.factor[leaf].is_multiple_of(width) {
            message!(
                "a thread's extent of {} is not divisible by vector extent {width}",
                share.factor[leaf]
            )
            .panic();
        }
        let turns = DynLayout::leaf(
            share.factor[leaf] / width,
            stride * width * grid.factor[leaf],
        );
        values[leaf] =
            unwrap(DynLayout::tuple(&[DynLayout::leaf(width, stride), turns])).coalesce();
        leaf += 1;
    }
    let mut threads = [DynLayout::leaf(1, 0); MAX_LEAVES];
    let mut number = 0;
    while number < places.count {
        let digit = places.digits[number];
        let stride = match digit.along {
            Some((leaf, weight)) => {
                weight * vector.factor[leaf] * grid.place(leaf) * share.place(leaf)
            }
            None => 0,
        };
        threads[number] = DynLayout::leaf(digit.extent, stride);
        number += 1;
    }
    let threads = unwrap(DynLayout::tuple(threads.split_at(places.count).0));
    let values = unwrap(DynLayout::tuple(values.split_at(grid.count).0));
    unwrap(DynLayout::tuple(&[threads, values]))
}
