//! Rectangles of matrices whose strides and alignment are known only at run time.
//!
//! Any tile can be read and written through its views. But inside a persistent loop, the compiler
//! then computes each element's offset once, ahead of the loop, and runs out of registers. A window
//! hides its strides from that, and has no branch for an element.

use core::marker::PhantomData;
use core::ops::Range;

use tilewright_layout::storage::Storage;
use tilewright_layout::{
    Const, Coordinates, Count, Element, RowMajor, StaticExtent, StaticShape, StridedBatch, Tensor,
    VgprTensor, unroll,
};

use crate::group::{check_readers, check_writers};
use crate::thread::fresh_thread_idx;
use crate::{Distribution, Fragment, GlobalMut, GlobalRef, LdsStorage, LdsTile, Ratio, ptx};

/// Some rows and columns of one matrix of a batch with any strides, for a finish to read or write.
///
/// It ends where the matrix does, and may be empty. Its elements have 2 or 4 bytes.
#[derive(Debug)]
pub struct Window<'a, S> {
    address: u64,
    stride_bytes: [u64; 2],
    extents: [i32; 2],
    batch: PhantomData<&'a S>,
}

impl<'a, T: Element> Window<'a, GlobalRef<T>> {
    /// Opens it for reading.
    #[inline]
    pub fn of(
        batch: &'a Tensor<GlobalRef<T>, StridedBatch>,
        (rows, columns, matrix): (Range<usize>, Range<usize>, usize),
    ) -> Self {
        Self::new(
            batch.storage().address(),
            batch.descriptor(),
            [rows, columns],
            matrix,
        )
    }

    /// Reads a tile from its corner. What lies outside the window reads as zero.
    ///
    /// # Panics
    /// If the block has fewer threads than the fragment is spread over.
    #[inline]
    #[track_caller]
    pub fn load<L, Rows: StaticExtent, Columns: StaticExtent>(&self) -> Fragment<T, L>
    where
        L: Distribution<Tile = (Rows, Columns)>,
    {
        let own = self.of_thread::<L, Rows, Columns>();
        let places = const { &Places::of::<L>(Rows::SIZE) };
        let locate =
            |value: usize, step_bytes: u64| own.locate(places.of_values[value], step_bytes);

        let mut values = VgprTensor::<T, L::Values>::zeros();
        let [down, across] = self.stride_bytes;
        let has_pairs =
            (across == 2) & (self.address | down | (2 * self.extents[1] as u64)).is_multiple_of(4);
        if size_of::<T>() == 2 && places.are_in_pairs && has_pairs {
            unroll::<L::Values>(|value| {
                if value % 2 == 0 {
                    // SAFETY: both elements are inside the window or neither is, and they are aligned.
                    let pair: [u16; 2] = unsafe { load_if(locate(value, 2)) };
                    values.as_mut_slice()[value..][..2]
                        .copy_from_slice(bytemuck::cast_slice(&pair));
                }
            });
        } else {
            // SAFETY: an element before the end of its row's room is inside the window.
            values = VgprTensor::from_fn(|value| unsafe { load_if(locate(value, across)) });
        }
        Fragment::new(values)
    }

    /// Gives what reads its next column on each call, and zeros after the last.
    ///
    /// Each column is fetched one call ahead, so that a main loop does not wait for it.
    ///
    /// # Panics
    /// If the block has fewer threads than the fragment is spread over.
    #[inline]
    #[track_caller]
    pub fn into_columns<L, Rows: StaticExtent>(self) -> impl FnMut() -> Fragment<T, L>
    where
        L: Distribution<Tile = (Rows, Const<1>)>,
    {
        let mut rest = self.of_thread::<L, Rows, Const<1>>();
        let places = const { &Places::of::<L>(Rows::SIZE) };
        let mut fetch = move || {
            // SAFETY: an element before the end of its row's room is inside the window.
            let load = |value: usize| unsafe { load_if(rest.locate(places.of_values[value], 0)) };
            let column = Fragment::new(VgprTensor::from_fn(load));
            rest = rest.from([0, 1]);
            column
        };
        let mut ahead = fetch();
        move || core::mem::replace(&mut ahead, fetch())
    }

    /// What it has from this thread's first value on.
    #[inline(always)]
    #[track_caller]
    fn of_thread<L, Rows: StaticExtent, Columns: StaticExtent>(&self) -> Self
    where
        L: Distribution<Tile = (Rows, Columns)>,
    {
        check_readers(L::Threads::SIZE);
        let tile = Coordinates::of_matrix((Rows::SIZE, Columns::SIZE)).tile::<L::Tile>((0, 0));
        let (row, column) = tile
            .partition::<L>(fresh_thread_idx() % L::Threads::SIZE)
            .origin();
        self.from([row as i32, column as i32])
    }

    /// The address of a row and a column, the column, and the columns that the row has room for.
    #[inline(always)]
    fn locate(&self, place: [u16; 2], step_bytes: u64) -> (u64, i32, i32) {
        let [row, column] = place.map(i32::from);
        let offset = row as u64 * self.stride_bytes[0] + column as u64 * step_bytes;
        let room = if row < self.extents[0] {
            self.extents[1]
        } else {
            0
        };
        (self.address.wrapping_add(offset), column, room)
    }
}

impl<'a, T: Element> Window<'a, GlobalMut<T>> {
    /// Opens it for writing.
    #[inline]
    pub fn of_mut(
        batch: &'a mut Tensor<GlobalMut<T>, StridedBatch>,
        (rows, columns, matrix): (Range<usize>, Range<usize>, usize),
    ) -> Self {
        Self::new(
            batch.storage().address(),
            batch.descriptor(),
            [rows, columns],
            matrix,
        )
    }

    /// Has `Threads` threads copy a shared tile to its corner, with neighbours along the shorter
    /// stride. What falls outside the window is dropped. Both extents must divide `Threads`.
    ///
    /// # Panics
    /// If the block lacks some of the threads.
    #[inline]
    #[track_caller]
    pub fn store<Threads: Count, const ROWS: usize, const COLUMNS: usize, const PITCH: usize>(
        &mut self,
        staged: &LdsTile<T, RowMajor<Const<ROWS>, Const<COLUMNS>, Const<PITCH>>>,
    ) {
        check_writers(Threads::COUNT);
        let (thread, [down, across]) = (
            (fresh_thread_idx() % Threads::COUNT) as i32,
            self.stride_bytes,
        );
        let [rows, columns, pitch] = [ROWS, COLUMNS, PITCH].map(|number| number as i32);
        let (start, step) = if down > 0 && down < across {
            (
                [thread % rows, thread / rows],
                [0, Ratio::<Threads, Const<ROWS>>::COUNT as i32],
            )
        } else {
            (
                [thread / columns, thread % columns],
                [Ratio::<Threads, Const<COLUMNS>>::COUNT as i32, 0],
            )
        };
        let own = self.from(start);
        let [rows_left, columns_left] = own.extents;
        let room = match step[0] {
            _ if rows_left <= 0 || columns_left <= 0 => 0,
            0 => columns_left,
            _ => rows_left,
        };
        let in_shared =
            |[row, column]: [i32; 2]| (row * pitch + column) as u32 * size_of::<T>() as u32;
        let (mut source, mut target) = (staged.storage().address() + in_shared(start), own.address);
        let step_bytes = step[0] as u64 * down + step[1] as u64 * across;
        unroll::<Ratio<(Const<ROWS>, Const<COLUMNS>), Threads>>(|turn| {
            // SAFETY: the turns stay inside the tile, and those within the room inside the window.
            unsafe { move_if::<T>(source, (target, turn as i32 * (step[0] + step[1]), room)) };
            source += in_shared(step);
            target = target.wrapping_add(step_bytes);
        });
    }
}

impl<S: Storage> Window<'_, S> {
    #[inline]
    fn new(
        base: u64,
        layout: &StridedBatch,
        [rows, columns]: [Range<usize>; 2],
        matrix: usize,
    ) -> Self {
        const {
            assert!(
                matches!(
                    (size_of::<S::Element>(), align_of::<S::Element>()),
                    (2, 2) | (4, 4)
                ),
                "a window's elements have 2 or 4 bytes, and are aligned to that"
            )
        };
        let (shape, strides, bytes) = (layout.shape(), layout.strides(), size_of::<S::Element>());
        let (mut down, mut across) = (strides.0 as u64, strides.1 as u64);
        // SAFETY: it is only a comment.
        unsafe { ptx!("/* {} {} */", inout(reg64) down, inout(reg64) across, options(nomem)) };
        let offset =
            rows.start as u64 * down + columns.start as u64 * across + (matrix * strides.2) as u64;
        let length = |range: Range<usize>, extent: usize| {
            range.end.min(extent).saturating_sub(range.start) as i32
        };
        Self {
            address: base.wrapping_add(offset * bytes as u64),
            stride_bytes: [down * bytes as u64, across * bytes as u64],
            extents: [
                length(rows, if matrix < shape.2 { shape.0 } else { 0 }),
                length(columns, shape.1),
            ],
            batch: PhantomData,
        }
    }

    /// What it has from a place on. The extents may be negative.
    #[inline]
    fn from(&self, [row, column]: [i32; 2]) -> Self {
        let [down, across] = self.stride_bytes;
        let offset = u64::from(row as u32) * down + u64::from(column as u32) * across;
        Self {
            address: self.address.wrapping_add(offset),
            extents: [self.extents[0] - row, self.extents[1] - column],
            ..*self
        }
    }
}

/// Where a distribution's values lie, from each thread's first.
struct Places {
    /// The row and the column of each.
    of_values: [[u16; 2]; 256],
    /// Whether each even value starts at an even column, with the next value beside it.
    are_in_pairs: bool,
}

impl Places {
    const fn of<L: Distribution>(rows: usize) -> Self {
        let (layout, threads, values) = (&L::LAYOUT, L::Threads::SIZE, L::Values::SIZE);
        let mut places = Self {
            of_values: [[0; 2]; 256],
            are_in_pairs: values % 2 == 0,
        };
        let (mut value, mut lowest) = (0, 0);
        while value < values {
            let index = layout.offset(value * threads);
            let [row, column] = [(index % rows) as u16, (index / rows) as u16];
            let before = places.of_values[value & !1];
            places.are_in_pairs &= match value % 2 {
                0 => column % 2 == 0,
                _ => row == before[0] && column == before[1] + 1,
            };
            places.of_values[value] = [row, column];
            lowest = if row > lowest { row } else { lowest };
            value += 1;
        }
        let mut thread = 0;
        while thread < threads {
            let index = layout.offset(thread);
            assert!(
                index % rows + (lowest as usize) < rows,
                "a window needs a distribution that gives every thread the same pattern of rows"
            );
            places.are_in_pairs &= (index / rows).is_multiple_of(2);
            thread += 1;
        }
        places
    }
}

/// Reads 2 or 4 bytes if `place` is before `room`, and otherwise gives zero.
///
/// # Safety
/// If it is, the address must hold a `V`, aligned to its size.
#[inline]
unsafe fn load_if<V: Element>((address, place, room): (u64, i32, i32)) -> V {
    let mut word = 0_u32;
    macro_rules! load {
        ($type:literal) => {
            ptx!(
                "{{ .reg .pred inside; setp.lt.s32 inside, {}, {};",
                concat!("@inside ld.global.", $type, " {}, [{}]; }}"),
                in(reg32) place, in(reg32) room, inout(reg32) word, in(reg64) address,
            )
        };
    }
    // SAFETY: the caller's promise is the same.
    unsafe {
        if const { size_of::<V>() == 2 } {
            load!("u16")
        } else {
            load!("b32")
        }
    }
    bytemuck::pod_read_unaligned(&word.to_le_bytes()[..size_of::<V>()])
}

/// Copies an element from shared memory if `place` is before `room`.
///
/// # Safety
/// `source` must hold a `T`. If the place is before the room, the address must have room for one.
#[inline]
unsafe fn move_if<T>(source: u32, (address, place, room): (u64, i32, i32)) {
    macro_rules! copy {
        ($type:literal) => {
            ptx!(
                "{{ .reg .pred inside; .reg .b32 element; setp.lt.s32 inside, {}, {};",
                concat!("ld.shared.", $type, " element, [{}];"),
                concat!("@inside st.global.", $type, " [{}], element; }}"),
                in(reg32) place, in(reg32) room, in(reg32) source, in(reg64) address,
            )
        };
    }
    // SAFETY: the caller's promise is the same.
    unsafe {
        if const { size_of::<T>() == 2 } {
            copy!("u16")
        } else {
            copy!("b32")
        }
    }
}
