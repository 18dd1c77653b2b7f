//! An im2col view that threads copy for themselves, on any architecture and for any stencil.

use core::marker::PhantomData;

use tilewright_layout::algebra::DynLayout;
use tilewright_layout::launch::{ArgumentError, Decoder, Encoder};
use tilewright_layout::{
    Const, Count, Counted, Descriptor, Element, Invariant, Shape, Static, StaticLayout, unroll,
};

use super::digits::{Digits, Radices};
use super::stencil::MOST_DEPTH;
use super::{Patches, Slide};
use crate::async_copy::{copy_async, is_asynchronous};
use crate::group::writer_among;
use crate::memory::load_element;
use crate::static_layout::{flat, pair};
use crate::{Argument, AsyncCopies, ByRows, LdsStorage, LdsTile, Major};

/// The most rows of a tile that one thread copies. Each takes five registers.
const MOST_ROWS: usize = 8;
/// The most elements that a thread holds between its loads and its stores.
const MOST_IN_REGISTERS: usize = 32;

/// The matrices of a [`Stencil`](crate::Stencil), which threads copy in vectors of `V` channels.
///
/// `M` says which mode has the channels: [`ByRows`] gives (pixels, columns, groups), and
/// [`ByColumns`](crate::ByColumns) the transpose. The host passes [`Patches`]. Unless `V` is 1, the
/// channels must be whole, contiguous and aligned vectors.
#[derive(Debug)]
pub struct GatheredPatches<T, const V: usize, M = ByRows> {
    address: u64,
    geometry: Geometry,
    types: Invariant<(T, M)>,
}

#[derive(Argument, Clone, Copy, Debug)]
struct Geometry {
    pixels: Radices,
    columns: Radices,
    axes: (Axis, Axis, Axis),
    channels: u32,
    groups: usize,
    image_bytes: u64,
    channel_bytes: u64,
    group_bytes: u64,
}

#[derive(Argument, Clone, Copy, Debug)]
struct Axis {
    extent: u32,
    stride_bytes: u64,
    slide: Slide,
}

/// A row's or a column's part of an element's place, which is the sum of the two.
#[derive(Clone, Copy, Debug, Default)]
struct Term {
    bytes: u64,
    /// Along the depth, the height and the width.
    position: [i32; 3],
}

impl Geometry {
    /// The term of some digits of the pixels, or else of the columns.
    #[inline]
    fn term(&self, is_pixel: bool, digits: Digits) -> Term {
        let (along, bytes, is_inside) = if is_pixel {
            let [width, height, depth, image] = digits;
            let bytes = u64::from(image).wrapping_mul(self.image_bytes);
            ([depth, height, width], bytes, image < self.pixels.top)
        } else {
            let [channel, width, height, depth] = digits;
            let bytes = u64::from(channel).wrapping_mul(self.channel_bytes);
            let is_inside = (depth < self.columns.top) & (channel < self.channels);
            ([depth, height, width], bytes, is_inside)
        };
        let mut term = Term {
            bytes,
            position: [0; 3],
        };
        unroll::<Const<3>>(|index| {
            let (axis, digit) = (<[Axis; 3]>::from(self.axes)[index], along[index] as i32);
            let position = match is_pixel {
                true => digit.wrapping_mul(axis.slide.stride as i32),
                false => (digit.wrapping_mul(axis.slide.dilation as i32))
                    .wrapping_sub(axis.slide.padding as i32),
            };
            let bytes = (i64::from(position) as u64).wrapping_mul(axis.stride_bytes);
            (term.position[index], term.bytes) = (position, term.bytes.wrapping_add(bytes));
        });
        if !is_inside {
            term.position[0] = 2 * MOST_DEPTH as i32;
        }
        term
    }

    /// The address of an element, and whether there is one.
    #[inline]
    fn locate(&self, row: Term, column: Term) -> (u64, bool) {
        let is_inside = |index: usize, axis: Axis| {
            (row.position[index].wrapping_add(column.position[index]) as u32) < axis.extent
        };
        let (depth, height, width) = self.axes;
        (
            row.bytes.wrapping_add(column.bytes),
            is_inside(0, depth) & is_inside(1, height) & is_inside(2, width),
        )
    }
}

impl<T: Element, const V: usize, M: Major> GatheredPatches<T, V, M> {
    /// The extents of its three modes.
    #[inline]
    pub fn shape(&self) -> (usize, usize, usize) {
        let [rows, columns] = self.radices().map(|side| side.count as usize);
        (rows, columns, self.geometry.groups)
    }

    /// Starts a walk at one tile of a group's matrix, for `Threads` threads and shared tiles of
    /// layout `L`. All its divisions are done here.
    ///
    /// # Panics
    /// If there is no such group, or the block lacks some of the threads.
    #[inline]
    #[track_caller]
    pub fn walk<L: StaticLayout, Threads: Count>(
        &self,
        tile: (usize, usize),
        group: usize,
    ) -> PatchWalk<'_, T, V, M, L, Threads> {
        assert!(
            group < self.geometry.groups,
            "the images have no such group"
        );
        let ([down, across], [rows, columns]) = (Deal::<V, M, L, Threads>::SIDES, self.radices());
        let thread = writer_among(Threads::COUNT);
        let start = (self.address).wrapping_add(group as u64 * self.geometry.group_bytes);
        let mut terms = [Term::default(); MOST_ROWS];
        unroll::<Turns<V, M, L, Threads, 0>>(|turn| {
            let digits = rows.split(down.first(tile.0, thread) + turn * down.spacing());
            terms[turn] = self.geometry.term(M::CONTIGUOUS_MODE == 1, digits);
            terms[turn].bytes = terms[turn].bytes.wrapping_add(start);
        });
        PatchWalk {
            patches: self,
            rows: terms,
            column: columns.split(across.first(tile.1, thread)),
            step: columns.split(across.spacing()),
            team: PhantomData,
        }
    }

    #[inline]
    fn radices(&self) -> [Radices; 2] {
        match M::CONTIGUOUS_MODE {
            1 => [self.geometry.pixels, self.geometry.columns],
            _ => [self.geometry.columns, self.geometry.pixels],
        }
    }
}

/// One thread's way along a row of tiles of a [`GatheredPatches`].
#[derive(Debug)]
pub struct PatchWalk<'a, T, const V: usize, M, L, Threads> {
    patches: &'a GatheredPatches<T, V, M>,
    rows: [Term; MOST_ROWS],
    column: Digits,
    step: Digits,
    team: Invariant<(L, Threads)>,
}

impl<T: Element, const V: usize, M: Major, L: StaticLayout, Threads: Count>
    PatchWalk<'_, T, V, M, L, Threads>
{
    /// Starts copying the tile that it stands at, and moves on to the next along the second mode.
    ///
    /// What lies outside the images or the matrix arrives as zero.
    #[inline]
    pub fn copy_next(
        &mut self,
        target: &mut LdsTile<T, L>,
        _: &mut impl AsyncCopies<Threads = Threads>,
    ) {
        let (geometry, bytes) = (&self.patches.geometry, V * size_of::<T>());
        let is_asynchronous =
            const { is_asynchronous(V * size_of::<T>(), size_of::<T>(), align_of::<T>()) };
        const {
            let run = Static::<L>::RUN;
            assert!(
                V == 1
                    || (matches!(V * size_of::<T>(), 4 | 8 | 16)
                        && run.leaf() == M::CONTIGUOUS_MODE
                        && run.width().is_multiple_of(V)),
                "a gather's vectors need 4, 8 or 16 bytes, and a shared tile that is contiguous along the channels"
            )
        };
        let mut own =
            (target.view_mut()).partition::<Deal<V, M, L, Threads>>(writer_among(Threads::COUNT));
        let rows = Turns::<V, M, L, Threads, 0>::COUNT;
        // Where elements pass through registers, all the loads go first, so that they overlap.
        let mut values = [T::zeroed(); MOST_IN_REGISTERS];
        unroll::<Turns<V, M, L, Threads, 1>>(|across| {
            let column = geometry.term(M::CONTIGUOUS_MODE == 0, self.column);
            self.column = self.patches.radices()[1].add(self.column, self.step);
            unroll::<Turns<V, M, L, Threads, 0>>(|down| {
                let (from, is_valid) = geometry.locate(self.rows[down], column);
                let turn = across * rows + down;
                if is_asynchronous && let Some(to) = own.locate(turn * V) {
                    // SAFETY: a valid place is inside the images, and both vectors are aligned.
                    unsafe { copy_async(own.storage().address_of(to), from, bytes, is_valid) }
                } else if is_valid {
                    // SAFETY: as above.
                    values[turn] = unsafe { load_element(from) };
                }
            });
        });
        if !is_asynchronous {
            unroll::<Deal<V, M, L, Threads>>(|turn| own.set(turn, values[turn]));
        }
    }
}

/// How one mode of a tile is dealt out.
#[derive(Clone, Copy)]
struct Side {
    extent: usize,
    vector: usize,
    threads: usize,
    /// The distance between neighbours along it, in the threads' numbers.
    place: usize,
}

impl Side {
    const fn spacing(self) -> usize {
        self.threads * self.vector
    }

    const fn turns(self) -> usize {
        self.extent / self.spacing()
    }

    #[inline]
    fn first(self, tile: usize, thread: usize) -> usize {
        tile * self.extent + thread / self.place % self.threads * self.vector
    }
}

/// The thread-value layout of a tile, with eight neighbours along the channels where it can. It counts a
/// thread's vectors.
struct Deal<const V: usize, M, L, Threads>(PhantomData<(M, L, Threads)>);

impl<const V: usize, M: Major, L: StaticLayout, Threads: Count> Deal<V, M, L, Threads> {
    const SIDES: [Side; 2] = {
        let (shape, mode) = (L::Shape::LEAVES, M::CONTIGUOUS_MODE);
        let vectors = shape.factor(mode) / V;
        let least = Threads::COUNT.div_ceil(shape.factor(1 - mode));
        // Single elements pass through registers, which leaves room for only half as many rows.
        let is_crowded = V == 1 && 2 * shape.factor(0) > Threads::COUNT;
        let wanted = if is_crowded && mode == 1 { 4 } else { 8 };
        let neighbours = if least > wanted {
            least
        } else if vectors < wanted {
            vectors
        } else {
            wanted
        };
        let channels = Side {
            extent: shape.factor(mode),
            vector: V,
            threads: neighbours,
            place: 1,
        };
        let pixels = Side {
            extent: shape.factor(1 - mode),
            vector: 1,
            threads: Threads::COUNT / neighbours,
            place: neighbours,
        };
        let turns = channels.turns() * pixels.turns();
        assert!(
            shape.count() == 2 && turns * V * Threads::COUNT == L::LAYOUT.size(),
            "a gather needs a matrix whose vectors its threads can share evenly"
        );
        let sides = if mode == 1 {
            [pixels, channels]
        } else {
            [channels, pixels]
        };
        assert!(
            sides[0].turns() <= MOST_ROWS && turns <= MOST_IN_REGISTERS,
            "a gather's thread takes at most 8 rows of a tile and 32 vectors: use more threads"
        );
        sides
    };
}

impl<const V: usize, M: Major, L: StaticLayout, Threads: Count> Count for Deal<V, M, L, Threads> {
    const COUNT: usize = Self::SIDES[0].turns() * Self::SIDES[1].turns();
}

impl<const V: usize, M: Major, L: StaticLayout, Threads: Count> StaticLayout
    for Deal<V, M, L, Threads>
{
    type Shape = (Counted<Threads>, Counted<Values<V, Self>>);
    const LAYOUT: DynLayout = {
        let ([down, across], mode) = (Self::SIDES, M::CONTIGUOUS_MODE);
        let weights = [1, down.extent];
        pair(
            flat([
                (Self::SIDES[mode].threads, V * weights[mode]),
                (Self::SIDES[1 - mode].threads, weights[1 - mode]),
            ]),
            flat([
                (V, weights[mode]),
                (down.turns(), down.spacing()),
                (across.turns(), across.spacing() * down.extent),
            ]),
        )
    };
}

/// The elements of some vectors.
struct Values<const V: usize, Vectors>(PhantomData<Vectors>);

impl<const V: usize, Vectors: Count> Count for Values<V, Vectors> {
    const COUNT: usize = V * Vectors::COUNT;
}

/// A thread's turns along one mode.
struct Turns<const V: usize, M, L, Threads, const MODE: usize>(PhantomData<(M, L, Threads)>);

impl<const V: usize, M: Major, L: StaticLayout, Threads: Count, const MODE: usize> Count
    for Turns<V, M, L, Threads, MODE>
{
    const COUNT: usize = Deal::<V, M, L, Threads>::SIDES[MODE].turns();
}

impl<T: Element, const V: usize, M> Argument for GatheredPatches<T, V, M> {
    type Host<'a> = Patches<'a, T>;
    const WORDS: usize = 1 + Geometry::WORDS;

    fn encode<E: Encoder>(host: Patches<'_, T>, encoder: &mut E) -> Result<(), E::Error> {
        let (stencil, address) = (host.stencil(), host.memory().address());
        let bytes = |elements: usize| (elements as u64).wrapping_mul(size_of::<T>() as u64);
        if V > 1 {
            stencil.check_aligned::<T>(address, V)?;
            ArgumentError::check_alignment(
                "a group's channels",
                bytes(stencil.shape[4]),
                bytes(V),
            )?;
        }
        let [pixels, columns] = Radices::of(stencil);
        let axes = [0, 1, 2].map(|axis| Axis {
            extent: stencil.shape[1 + axis] as u32,
            stride_bytes: bytes(stencil.strides[1 + axis]),
            slide: stencil.slides[axis],
        });
        let geometry = Geometry {
            pixels,
            columns,
            axes: axes.into(),
            channels: stencil.shape[4] as u32,
            groups: stencil.shape[5],
            image_bytes: bytes(stencil.strides[0]),
            channel_bytes: bytes(stencil.strides[4]),
            group_bytes: bytes(stencil.strides[5]),
        };
        encoder.address(address)?;
        Geometry::encode(geometry, encoder)
    }

    #[inline]
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
        Self {
            address: decoder.word(),
            // SAFETY: `encode` wrote it next.
            geometry: unsafe { Geometry::decode(decoder) },
            types: PhantomData,
        }
    }
}
