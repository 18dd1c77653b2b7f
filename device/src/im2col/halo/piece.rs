//! A block's work on one piece of a grouped convolution.

use tilewright_layout::{Const, Element, Extent, unroll};

use super::boxes::Pattern;
use super::{GRADIENT_ROWS, Halo, HaloTile, LANES, PIXELS, THREADS, divide, for_each_step};
use crate::async_copy::{commit_copies, wait_for_copies};
use crate::math::fma;
use crate::memory::{load_shared, store_shared};
use crate::thread::{sync_threads, thread_idx_x};
use crate::{ByColumns, ByRows, ConvertFrom, Major};

/// In the table of the summed box, what lies past the edge. A zero would not do: 0·∞ is NaN.
const OUTSIDE: u32 = 1;

/// A thread's sums: a few rows of the result, for a run of filters.
#[derive(Clone, Copy, Debug)]
pub struct HaloSums([[f32; LANES]; GRADIENT_ROWS]);

impl HaloSums {
    /// Takes out the first row. A loop that indexed the rows would put them on the stack.
    #[inline]
    fn shift<const ROWS: usize>(&mut self) -> [f32; LANES] {
        let first = self.0[0];
        unroll::<Const<ROWS>>(|row| self.0[row] = self.0[(row + 1).min(ROWS - 1)]);
        first
    }
}

/// A box of the result's rows, for a run of filters. The whole block must make each call together.
#[derive(Debug)]
pub struct HaloPiece<'a, T, M> {
    halo: &'a Halo<T, M>,
    origin: [u32; 4],
    /// The first of the run, among those of all groups.
    filter: u32,
    split: u32,
    /// This thread's first filter in the run, its set of rows, and its slice of the terms.
    lane: u32,
    set: u32,
    slice: u32,
}

impl<'a, T: Element, M: Major> HaloPiece<'a, T, M>
where
    f32: ConvertFrom<T>,
{
    const IS_GRADIENT: bool = M::CONTIGUOUS_MODE == 0;

    #[inline]
    pub(super) fn new(halo: &'a Halo<T, M>, number: u32) -> Self {
        let geometry = &halo.geometry;
        // Blocks that run together then read whole pixels.
        let (rest, run) = divide(number, geometry.runs);
        let (split, kept) = divide(rest, geometry.kept.boxes);
        let (slot, vector) = divide(thread_idx_x() as u32, geometry.vectors);
        let (slice, set) = divide(slot, geometry.sets);
        Self {
            halo,
            origin: geometry.kept.origin(kept),
            filter: run * (geometry.vectors.get() * LANES) as u32,
            split,
            lane: vector * LANES as u32,
            set,
            slice,
        }
    }

    /// Which part of the sums it has, and how many parts there are.
    #[inline]
    pub fn split(&self) -> (usize, usize) {
        (self.split as usize, self.halo.geometry.splits as usize)
    }

    /// Brings each box that it needs into shared memory, and adds up the products.
    #[inline]
    pub fn multiply(&self, tile: &mut HaloTile) -> HaloSums {
        let (geometry, shared) = (&self.halo.geometry, tile.address);
        let mut sums = HaloSums([[0.0; LANES]; GRADIENT_ROWS]);
        let first = self.split * geometry.steps_in_split;
        let end = (first + geometry.steps_in_split).min(geometry.summed.boxes.get() as u32);
        for_each_step(first..end, 1, |step| {
            self.copy(geometry.summed.origin(step), shared);
            if self.slice < geometry.slices {
                let (sums, is) = (&mut sums, |pattern: Pattern| {
                    geometry.pattern == pattern as u32
                });
                match () {
                    _ if is(Pattern::Depthwise) => self.add::<1, 1, 8>(shared, sums),
                    _ if is(Pattern::Doubling) => self.add::<1, 2, 4>(shared, sums),
                    _ if is(Pattern::Halving) => self.add::<2, 1, 16>(shared, sums),
                    _ if is(Pattern::Fours) => self.add::<4, 4, 8>(shared, sums),
                    _ if is(Pattern::Eights) => self.add::<4, 8, 4>(shared, sums),
                    _ => self.add::<1, 1, 1>(shared, sums),
                }
            }
            sync_threads();
        });
        sums
    }

    /// Fills shared memory for the summed box at `origin`.
    #[inline]
    fn copy(&self, origin: [u32; 4], shared: u32) {
        let Halo {
            images,
            other,
            geometry,
            ..
        } = self.halo;
        let (mut corner, column) = match Self::IS_GRADIENT {
            true => (origin, self.origin),
            false => (self.origin, origin),
        };
        unroll::<Const<3>>(|axis| {
            let (stride, dilation, start) = <[_; 3]>::from(geometry.slides)[axis];
            corner[axis] = (corner[axis].wrapping_mul(stride).wrapping_add(start))
                .wrapping_add(column[axis + 1].wrapping_mul(dilation));
        });
        let group = divide(self.filter, geometry.filters).0;
        // SAFETY: the plan described these operands and boxes, and left room for both.
        unsafe {
            (geometry.images).copy::<T>(*images, corner, [group, column[0], 0], shared);
            (geometry.other).copy::<T>(
                *other,
                origin,
                [0, 0, self.filter],
                shared + geometry.other_start,
            );
        }
        commit_copies();
        for_each_step(
            thread_idx_x() as u32..geometry.summed.size,
            THREADS as u32,
            |term| {
                let place = geometry.summed.place(origin, term);
                let bytes = if place.is_inside {
                    place.bytes
                } else {
                    OUTSIDE
                };
                // SAFETY: the plan left room for a word for each term.
                unsafe {
                    store_shared::<u32, Const<4>>(shared + geometry.table_start + 4 * term, bytes)
                };
            },
        );
        wait_for_copies::<Const<0>>();
        sync_threads();
    }

    /// The place in the kept box of one of a set's rows.
    #[inline]
    fn row(&self, set: u32, row: u32) -> u32 {
        let geometry = &self.halo.geometry;
        match Self::IS_GRADIENT {
            // A load brings neighbouring channels.
            true => set * geometry.rows + row,
            // Neighbouring pixels lie in different banks.
            false => set + row * geometry.sets.get() as u32,
        }
    }

    /// Adds this thread's terms. A load of `N` elements has `C` channels for every `K` of its
    /// filters. If `N` is 1, each filter has a load of its own.
    #[inline]
    fn add<const C: usize, const K: usize, const N: usize>(
        &self,
        shared: u32,
        HaloSums(sums): &mut HaloSums,
    ) {
        let geometry = &self.halo.geometry;
        let group = |lane: u32| divide(self.filter + lane, geometry.filters).0;
        let group_bytes = |lane: u32| (group(lane) - group(0)) * geometry.group_bytes;
        let (mut lanes, mut rows) = ([0; LANES], [0; GRADIENT_ROWS]);
        let start = shared + geometry.first_tap + if N > 1 { group_bytes(self.lane) } else { 0 };
        if N == 1 {
            unroll::<Const<LANES>>(|lane| lanes[lane] = group_bytes(self.lane + lane as u32));
        }
        let (loads, spacing) = match Self::IS_GRADIENT {
            true => (GRADIENT_ROWS / C, C),
            false => (PIXELS, 1),
        };
        unroll::<Const<GRADIENT_ROWS>>(|load| {
            if load < loads {
                let row = self.row(self.set, (load * spacing) as u32);
                rows[load] = start.wrapping_add(geometry.kept.place(self.origin, row).bytes);
            }
        });

        let pitch = (geometry.vectors.get() * size_of::<[T; LANES]>()) as u32;
        let factors = shared + geometry.other_start + self.lane * size_of::<T>() as u32;
        let (terms, step) = match Self::IS_GRADIENT {
            true => (self.slice..geometry.summed.size, geometry.slices),
            false => (0..geometry.summed.size, C as u32),
        };
        for_each_step(terms, step, |term| {
            // SAFETY: `copy` wrote the table.
            let bytes =
                unsafe { load_shared::<u32, Const<4>>(shared + geometry.table_start + 4 * term) };
            if bytes == OUTSIDE {
                return;
            }
            let mut others = [[0.0; LANES]; C];
            unroll::<Const<C>>(|channel| {
                others[channel] = match Self::IS_GRADIENT && channel > 0 {
                    true => others[0],
                    // SAFETY: the term is in the box, and the lanes in the run.
                    false => unsafe {
                        widened::<T, LANES>(factors + (term + channel as u32) * pitch)
                    },
                };
            });
            unroll::<Const<GRADIENT_ROWS>>(|load| {
                if load >= loads {
                    return;
                }
                let address = rows[load].wrapping_add(bytes);
                let mut inputs = [0.0; N];
                for lane in 0..LANES {
                    if N == 1 || lane == 0 {
                        // SAFETY: the halo has each tap of each pixel of the two boxes, and the
                        // pattern was chosen for groups that make such vectors.
                        inputs = unsafe { widened::<T, N>(address + lanes[lane]) };
                    }
                    for channel in 0..C {
                        let sum = &mut sums[load * spacing + channel % spacing][lane];
                        *sum = fma(
                            inputs[(lane / K * C + channel) % N],
                            others[channel][lane],
                            *sum,
                        );
                    }
                }
            });
        });
    }
}

impl<T: Element> HaloPiece<'_, T, ByRows>
where
    f32: ConvertFrom<T>,
{
    /// Visits this thread's runs of the result: the pixel, the first filter among those of all
    /// groups, and the sums. A run may hang over the last filter.
    #[inline]
    pub fn for_each_run(&self, mut sums: HaloSums, mut visit: impl FnMut(usize, usize, [f32; 8])) {
        let (geometry, filter) = (&self.halo.geometry, self.filter + self.lane);
        if self.slice == 0 && filter < geometry.filters.get() as u32 * geometry.groups {
            for_each_step(0..PIXELS as u32, 1, |row| {
                let pixel = geometry.kept.place(self.origin, self.row(self.set, row));
                let run = sums.shift::<PIXELS>();
                if pixel.is_inside {
                    visit(pixel.number as usize, filter as usize, run);
                }
            });
        }
    }
}

impl<T: Element> HaloPiece<'_, T, ByColumns>
where
    f32: ConvertFrom<T>,
{
    /// Adds up the threads' sums in a fixed order, and visits this thread's share of the totals,
    /// each with its (column, filter of a group, group).
    #[inline]
    pub fn for_each_total(
        &self,
        mut sums: HaloSums,
        tile: &mut HaloTile,
        mut visit: impl FnMut((usize, usize, usize), f32),
    ) {
        let (geometry, thread) = (&self.halo.geometry, thread_idx_x() as u32);
        let totals = (geometry.sets.get() * geometry.vectors.get() * LANES) as u32;
        for_each_step(0..geometry.rows, 1, |row| {
            let own = tile.address + thread * size_of::<[f32; LANES]>() as u32;
            // SAFETY: the tile has room for a run from each thread.
            unsafe { store_shared::<_, Const<16>>(own, sums.shift::<GRADIENT_ROWS>()) };
            sync_threads();
            for_each_step(thread..totals, THREADS as u32, |index| {
                let mut total = 0.0;
                for_each_step(index..totals * geometry.slices, totals, |part| {
                    // SAFETY: it is one of those just stored.
                    total += unsafe { load_shared::<f32, Const<4>>(tile.address + 4 * part) };
                });
                let (set, vector) = divide(index / LANES as u32, geometry.vectors);
                let lane = vector * LANES as u32 + index % LANES as u32;
                let (group, filter) = divide(self.filter + lane, geometry.filters);
                let column = geometry.kept.place(self.origin, self.row(set, row));
                if column.is_inside && group < geometry.groups {
                    visit(
                        (column.number as usize, filter as usize, group as usize),
                        total,
                    );
                }
            });
            sync_threads();
        });
    }
}

/// # Safety
/// Shared memory must hold the elements there, aligned to their size or to 16 bytes.
#[inline]
unsafe fn widened<T: Element, const N: usize>(address: u32) -> [f32; N]
where
    f32: ConvertFrom<T>,
{
    // SAFETY: the caller's promise is the same.
    let values = unsafe { load_shared::<[T; N], Const<16>>(address) };
    let mut wide = [0.0; N];
    unroll::<Const<N>>(|index| {
        wide[index] = f32::convert_pair([values[index & !1], values[(index | 1) % N]])[index % 2];
    });
    wide
}
