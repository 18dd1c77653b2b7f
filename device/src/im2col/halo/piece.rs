//! A block's work on one piece of a grouped convolution.

use tilewright_layout::{Const, Element, Extent, unroll};

use super::boxes::Pattern;
use super::counting::{Divides, for_each_step, opaque};
use super::{GRADIENT_ROWS, Halo, LANES, PIXELS, THREADS};
use crate::async_copy::{commit_copies, wait_for_copies};
use crate::math::fma;
use crate::memory::{load_shared, store_shared};
use crate::thread::{fresh_thread_idx, sync_threads, thread_idx_x};
use crate::{ByColumns, ByRows, ConvertFrom, Major};

/// In the table of the summed box, what lies past the edge. A zero would not do: 0·∞ is NaN.
const OUTSIDE: u32 = 1;

/// A thread's sums: a few rows of the result, for a run of filters.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct HaloSums([[f32; LANES]; GRADIENT_ROWS]);

impl HaloSums {
    /// Gives the first row, and moves it to the end. Indexed in a loop, the rows would be on the stack.
    #[inline]
    fn rotate<const ROWS: usize>(&mut self) -> [f32; LANES] {
        let old = self.0;
        unroll::<Const<ROWS>>(|row| self.0[row] = old[(row + 1) % ROWS]);
        old[0]
    }
}

/// A box of the result's rows, for a run of filters. The whole block must make each call together.
#[doc(hidden)]
#[derive(Debug)]
pub struct HaloPiece<'a, T, M> {
    halo: &'a Halo<T, M>,
    shared: u32,
    /// The first of the filters that an earlier piece left whole in shared memory.
    resident: &'a mut Option<u32>,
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
    pub(super) fn new(
        halo: &'a Halo<T, M>,
        number: u32,
        shared: u32,
        resident: &'a mut Option<u32>,
    ) -> Self {
        let geometry = &halo.geometry;
        // Blocks that run together then read whole pixels.
        let (rest, run) = geometry.runs.split(number);
        let (split, kept) = geometry.kept.boxes.split(rest);
        // A gradient's block has few pieces, and no registers for what they have in common.
        let thread = if Self::IS_GRADIENT {
            fresh_thread_idx()
        } else {
            thread_idx_x()
        };
        let (slot, vector) = geometry.vectors.split(thread as u32);
        let (slice, set) = geometry.sets.split(slot);
        Self {
            halo,
            shared,
            resident,
            origin: geometry.kept.origin(kept),
            filter: run * geometry.vectors.value * LANES as u32,
            split,
            lane: vector * LANES as u32,
            set,
            slice,
        }
    }

    /// How many pieces the plan divides each sum among.
    #[inline]
    pub fn splits(&self) -> usize {
        self.halo.geometry.splits as usize
    }

    /// Brings each box that it needs into shared memory, and adds up the products.
    #[inline]
    pub fn multiply(&mut self) -> HaloSums {
        let geometry = &self.halo.geometry;
        let mut rows =
            [self.shared + geometry.first_tap + self.group_bytes(self.lane); GRADIENT_ROWS];
        unroll::<Const<GRADIENT_ROWS>>(|load| {
            let spacing = if Self::IS_GRADIENT {
                geometry.channels_in_load
            } else {
                1
            };
            let place =
                (geometry.kept).place(self.origin, self.row(self.set, load as u32 * spacing));
            rows[load] = rows[load].wrapping_add(place.bytes);
        });

        let mut sums = HaloSums([[0.0; LANES]; GRADIENT_ROWS]);
        let first = self.split * geometry.steps_in_split;
        let end = (first + geometry.steps_in_split).min(geometry.summed.boxes.get() as u32);
        for_each_step(first..end, 1, |step| {
            self.copy(geometry.summed.origin(step));
            if self.slice < geometry.slices {
                let is = |pattern: Pattern| geometry.pattern & pattern.bit() != 0;
                match &mut sums {
                    sums if is(Pattern::Depthwise) => self.add::<1, 1, 8>(rows, sums),
                    sums if is(Pattern::Doubling) => self.add::<1, 2, 4>(rows, sums),
                    sums if is(Pattern::Halving) => self.add::<2, 1, 16>(rows, sums),
                    sums if is(Pattern::Fours) => self.add::<4, 4, 8>(rows, sums),
                    sums if is(Pattern::Eights) => self.add::<4, 8, 4>(rows, sums),
                    sums => self.add::<1, 1, 1>(rows, sums),
                }
            }
            sync_threads();
        });
        sums
    }

    /// Fills shared memory for the summed box at `origin`.
    #[inline]
    fn copy(&mut self, origin: [u32; 4]) {
        let (
            Halo {
                images,
                other,
                geometry,
                ..
            },
            shared,
        ) = (self.halo, self.shared);
        let (mut corner, column) = match Self::IS_GRADIENT {
            true => (origin, self.origin),
            false => (self.origin, origin),
        };
        unroll::<Const<3>>(|axis| {
            let (stride, dilation, start) = <[_; 3]>::from(geometry.slides)[axis];
            corner[axis] = (corner[axis].wrapping_mul(stride).wrapping_add(start))
                .wrapping_add(column[axis + 1].wrapping_mul(dilation));
        });
        let lanes = [geometry.filters.split(self.filter).0, column[0], 0];
        // SAFETY: the plan described the operand and its box, and left room for that.
        unsafe { geometry.images.copy::<T>(*images, corner, lanes, shared) };

        if *self.resident != Some(self.filter) {
            let (lanes, target) = ([0, 0, self.filter], shared + geometry.other_start);
            // SAFETY: as above.
            unsafe { geometry.other.copy::<T>(*other, origin, lanes, target) };
            let terms = fresh_thread_idx() as u32..geometry.summed.size;
            for_each_step(terms, THREADS as u32, |term| {
                let place = geometry.summed.place(origin, term);
                let bytes = if place.is_inside {
                    place.bytes
                } else {
                    OUTSIDE
                };
                // SAFETY: the plan left room for a word for each term.
                unsafe { store_shared::<u32, Const<4>>(self.table(term), bytes) };
            });
            let stays = !Self::IS_GRADIENT && geometry.summed.boxes.get() == 1;
            *self.resident = stays.then_some(self.filter);
        }
        commit_copies();
        wait_for_copies::<Const<0>>();
        sync_threads();
    }

    /// The address of a term's part of an offset in the halo.
    #[inline]
    fn table(&self, term: u32) -> u32 {
        self.shared + self.halo.geometry.table_start + term * size_of::<u32>() as u32
    }

    /// Where the channels that a filter of the run reads start, in a pixel of the halo.
    #[inline]
    fn group_bytes(&self, lane: u32) -> u32 {
        let geometry = &self.halo.geometry;
        let group = |lane: u32| geometry.filters.split(self.filter + lane).0;
        (group(lane) - group(0)) * geometry.group_bytes
    }

    /// The place in the kept box of one of a set's rows.
    #[inline]
    fn row(&self, set: u32, row: u32) -> u32 {
        let geometry = &self.halo.geometry;
        match Self::IS_GRADIENT {
            // A load brings neighbouring channels.
            true => set * geometry.rows + row,
            // Neighbouring pixels lie in different banks.
            false => set + row * geometry.sets.value,
        }
    }

    /// Adds this thread's terms. A load of `N` elements has `C` channels for every `K` of its
    /// filters. If `N` is 1, each filter has a load of its own.
    #[inline]
    fn add<const C: usize, const K: usize, const N: usize>(
        &self,
        rows: [u32; GRADIENT_ROWS],
        HaloSums(sums): &mut HaloSums,
    ) {
        let (geometry, mut lanes) = (&self.halo.geometry, [0; LANES]);
        if N == 1 {
            let first = opaque(self.lane);
            unroll::<Const<LANES>>(|lane| {
                lanes[lane] = self.group_bytes(first + lane as u32) - self.group_bytes(first);
            });
        }
        let (loads, spacing) = match Self::IS_GRADIENT {
            true => (GRADIENT_ROWS / C, C),
            false => (PIXELS, 1),
        };
        let pitch = geometry.vectors.value * size_of::<[T; LANES]>() as u32;
        let factors = self.shared + geometry.other_start + self.lane * size_of::<T>() as u32;
        let (terms, step) = match Self::IS_GRADIENT {
            true => (self.slice..geometry.summed.size, geometry.slices),
            false => (0..geometry.summed.size, C as u32),
        };
        for_each_step(terms, step, |term| {
            // SAFETY: `copy` wrote the table.
            let bytes = unsafe { load_shared::<u32, Const<4>>(self.table(term)) };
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
                let run = sums.rotate::<PIXELS>();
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
    /// each with its place in a tensor of shape (columns, filters of a group, groups·splits).
    /// The splits are fastest.
    #[inline]
    pub fn for_each_total(
        &self,
        mut sums: HaloSums,
        mut visit: impl FnMut((usize, usize, usize), f32),
    ) {
        let (geometry, thread) = (&self.halo.geometry, fresh_thread_idx() as u32);
        let totals = geometry.sets.value * geometry.vectors.value * LANES as u32;
        for_each_step(0..geometry.rows, 1, |row| {
            let own = self.shared + thread * size_of::<[f32; LANES]>() as u32;
            // SAFETY: the tile has room for a run from each thread.
            unsafe { store_shared::<_, Const<16>>(own, sums.rotate::<GRADIENT_ROWS>()) };
            sync_threads();
            for_each_step(thread..totals, THREADS as u32, |index| {
                let mut total = 0.0;
                for_each_step(index..totals * geometry.slices, totals, |part| {
                    // SAFETY: it is one of those just stored.
                    total += unsafe { load_shared::<f32, Const<4>>(self.shared + 4 * part) };
                });
                let (set, vector) = geometry.vectors.split(index / LANES as u32);
                let lane = vector * LANES as u32 + index % LANES as u32;
                let (group, filter) = geometry.filters.split(self.filter + lane);
                let column = geometry.kept.place(self.origin, self.row(set, row));
                if column.is_inside && group < geometry.groups {
                    let plane = group as usize * self.splits() + self.split as usize;
                    visit((column.number as usize, filter as usize, plane), total);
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
