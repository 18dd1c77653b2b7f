//! Packed weights as an operand, and their way into shared memory.

use core::marker::PhantomData;

use tilewright_device::{
    Argument, AsyncSource, Distribution, LdsTile, MmaExtent, Ratio, Shared, WgmmaWidth, Work,
};
use tilewright_layout::algebra::DynLayout;
use tilewright_layout::storage::Storage;
use tilewright_layout::{
    Const, Count, Divisor, Element, Extent, Interleaved, Position, StaticExtent, StaticLayout,
    Tensor, TileOf, layout, shape, unroll,
};

use super::format::{LINE_ROWS, LINE_SCALES, LINE_WORDS, Lines, SLICE, STRIP};
use crate::gemm::Tiling;

/// A step along K that packed weights can be taken in: 64 or 128.
pub trait Depth: MmaExtent {
    /// The lines of words that a strip has in it.
    type Lines: StaticExtent;
    /// How a warpgroup's threads share those of its four strips.
    type Words: Distribution<Tile = (Const<LINE_WORDS>, Const<4>, Self::Lines)>;
}

impl Depth for Const<64> {
    type Lines = Const<1>;
    type Words = FourEach<shape!(128, 4, 1)>;
}

impl Depth for Const<128> {
    type Lines = Const<2>;
    type Words = FourEach<shape!(128, 4, 2)>;
}

type FourEach<Tile> = Interleaved<Tile, layout!((32, 4, 1)), shape!(4, 1, 1)>;

/// The slices in the deepest step, each of which may start a group.
const MOST_SLICES: usize = 4;

/// A tiling that suits packed weights.
pub trait Int4Tiling: Tiling<M: MmaExtent, N: WgmmaWidth, K: Depth> {}

impl<T: Tiling<M: MmaExtent, N: WgmmaWidth, K: Depth>> Int4Tiling for T {}

type Strips<T> = <<T as Tiling>::M as MmaExtent>::Sixteenth;
pub(super) type WordTile<T> = (
    Const<LINE_WORDS>,
    Strips<T>,
    <<T as Tiling>::K as Depth>::Lines,
);
pub(super) type ScaleTile<T> = (Const<LINE_SCALES>, Strips<T>, Const<1>);

/// The layout of a tile of lines in shared memory. A warp reads whole lines, so it needs no swizzle.
#[derive(Debug)]
pub struct Dense<Tile>(PhantomData<Tile>);

impl<A: StaticExtent, B: StaticExtent, C: StaticExtent> StaticLayout for Dense<(A, B, C)> {
    type Shape = (A, B, C);
    const LAYOUT: DynLayout = match DynLayout::tuple(&[
        DynLayout::leaf(A::SIZE, 1),
        DynLayout::leaf(B::SIZE, A::SIZE),
        DynLayout::leaf(C::SIZE, A::SIZE * B::SIZE),
    ]) {
        Ok(layout) => layout,
        Err(_) => panic!("the tile is too large"),
    };
}

/// The weights of one step in shared memory.
#[derive(Shared)]
pub struct StagedWeights<E: Element, T: Int4Tiling> {
    pub(super) words: LdsTile<u32, Dense<WordTile<T>>>,
    /// For each slice. Only those of the slices that start a group are filled.
    pub(super) scales: [LdsTile<E, Dense<ScaleTile<T>>>; MOST_SLICES],
}

/// A matrix of weights in [the packed form](super::format).
#[derive(Argument)]
#[argument(host = WeightsHost)]
pub struct Weights<Words: Argument, Scales: Argument> {
    /// The 4-bit integers, as [`Lines`].
    pub words: Words,
    /// The scales and zero points, likewise.
    pub scales: Scales,
    /// The [slices](SLICE) in a group.
    pub group: Divisor,
}

impl<W: Storage<Element = u32>, S: Storage> Weights<Tensor<W, Lines<128>>, Tensor<S, Lines<32>>>
where
    Tensor<W, Lines<128>>: Argument,
    Tensor<S, Lines<32>>: Argument,
{
    /// Its shape as an operand, with the padding of its last strip and line.
    #[inline]
    pub(super) fn shape(&self) -> (usize, usize, usize) {
        let (_, strips, lines) = self.words.shape();
        (strips * STRIP, lines * LINE_ROWS, 1)
    }

    /// The groups that a piece of work passes through.
    #[inline]
    pub(super) fn groups<T: Int4Tiling>(&self, work: &Work) -> Groups<T> {
        let first = Groups::<T>::number(work.steps.start, 0);
        let (group, _) = self.group.divide(Position::new(first as isize));
        Groups {
            next: group.get() as u32,
            due: first,
            length: self.group.get() as u32,
            count: self.scales.shape().2 as u32,
            tiling: PhantomData,
        }
    }

    /// Gives what loads each step of `work` in turn. It fetches each group's scales once.
    #[inline]
    pub(super) fn load_from<T: Int4Tiling, Copies>(
        &self,
        work: &Work,
    ) -> impl FnMut(usize, &mut StagedWeights<S::Element, T>, &mut Copies)
    where
        for<'a> TileOf<&'a W, Lines<128>, WordTile<T>>:
            AsyncSource<LdsTile<u32, Dense<WordTile<T>>>, Copies>,
        for<'a> TileOf<&'a S, Lines<32>, ScaleTile<T>>:
            AsyncSource<LdsTile<S::Element, Dense<ScaleTile<T>>>, Copies>,
    {
        let (row, mut groups) = (work.row, self.groups::<T>(work));
        move |step, staged, copies| {
            let words = self.words.view().tile::<WordTile<T>>((0, row, step));
            words.start_copy(&mut staged.words, copies);
            unroll::<Slices<T>>(|slice| {
                if let Some(group) = groups.starting(step, slice) {
                    let scales = self.scales.view().tile::<ScaleTile<T>>((0, row, group));
                    scales.start_copy(&mut staged.scales[slice], copies);
                }
            });
        }
    }
}

type Slices<T> = Ratio<<T as Tiling>::K, Const<SLICE>>;

/// Follows the groups along K. Both ends of a pipeline have one, and so agree on where scales are.
pub(super) struct Groups<T> {
    next: u32,
    /// The slice that needs the next group's scales.
    due: u32,
    length: u32,
    count: u32,
    tiling: PhantomData<T>,
}

impl<T: Tiling> Groups<T> {
    #[inline]
    fn number(step: usize, slice: usize) -> u32 {
        step as u32 * Slices::<T>::COUNT as u32 + slice as u32
    }

    /// The group that starts at this slice, or that the work starts in. Ask of every slice in order.
    #[inline]
    pub(super) fn starting(&mut self, step: usize, slice: usize) -> Option<usize> {
        (Self::number(step, slice) == self.due).then(|| {
            let group = self.next;
            self.next += 1;
            // The last group also takes whatever a step has past the end of K.
            self.due = match self.next < self.count {
                true => self.next * self.length,
                false => u32::MAX,
            };
            group as usize
        })
    }
}
