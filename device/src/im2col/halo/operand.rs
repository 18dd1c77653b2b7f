//! An operand in global memory, of which a block copies a box for a run of groups.

use tilewright_layout::{Const, Divisor, Element, unroll};

use super::THREADS;
use super::counting::{Divides, Small, divisor, for_each_step};
use crate::Argument;
use crate::async_copy::copy_async;
use crate::memory::{load_element, store_shared};
use crate::thread::fresh_thread_idx;

/// One of an operand's four axes, as the host describes it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) extent: usize,
    pub(super) stride: usize,
    /// The positions in the box.
    pub(super) size: usize,
    /// The distance between them.
    pub(super) step: usize,
}

/// What lies at each position: the channels or filters of every group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanes {
    /// Of a group, and of the groups.
    pub(super) extents: [usize; 2],
    pub(super) strides: [usize; 2],
    /// Those of a group that the box takes at once.
    pub(super) part: usize,
    /// All that the box takes.
    pub(super) size: usize,
    /// It divides `size`, and the number of each box's first lane.
    pub(super) granule: usize,
}

#[derive(Argument, Clone, Copy, Debug)]
struct Axis {
    extent: u32,
    step: u32,
    stride_bytes: u64,
    /// The threads' places along it.
    places: Small,
    shared_bytes: u32,
}

#[derive(Argument, Clone, Copy, Debug)]
pub(super) struct Operand {
    axes: (Axis, Axis, Axis, Axis),
    /// The box's positions along the second axis, which a thread walks so as to divide less.
    rows: u32,
    places: u32,
    /// The vectors at a position.
    vectors: Small,
    vector_bytes: u32,
    part: Divisor,
    extents: (u32, u32),
    stride_bytes: (u64, u64),
}

impl Operand {
    /// In shared memory, the positions lie `pitch` bytes apart, with the first axis fastest.
    pub(super) fn new<T>(address: u64, spans: [Span; 4], lanes: Lanes, pitch: usize) -> Self {
        let bytes = |elements: usize| (elements as u64).wrapping_mul(size_of::<T>() as u64);
        let ([each, groups], [stride, group_stride]) = (lanes.extents, lanes.strides);
        let is_vector = |length: usize| {
            let divides = |counts: [usize; 3]| counts.iter().all(|n| n.is_multiple_of(length));
            let is_in_group = divides([each, lanes.part, group_stride]);
            let is_across_groups = (group_stride == each || groups == 1)
                && divides([each * groups, lanes.granule, 0])
                && lanes.part == each;
            (stride == 1 || each == 1)
                && (is_in_group || is_across_groups)
                && address.is_multiple_of(bytes(length))
                && (spans.iter()).all(|span| span.extent == 1 || span.stride.is_multiple_of(length))
        };
        let lengths = [16, 8, 4].map(|bytes| bytes / size_of::<T>());
        let length = lengths.into_iter().find(|&length| is_vector(length));
        let length = length.unwrap_or(1);

        let mut places = spans.map(|span| span.size);
        let in_a_row = lanes.size / length * places[0] * places[2] * places[3];
        places[1] = (THREADS / in_a_row).clamp(1, places[1]);
        let mut next_pitch = pitch;
        let axes = [0, 1, 2, 3].map(|axis| {
            let (span, shared_bytes) = (spans[axis], next_pitch as u32);
            next_pitch *= span.size;
            Axis {
                extent: span.extent as u32,
                step: span.step as u32,
                stride_bytes: bytes(span.stride),
                places: Small::new(places[axis]),
                shared_bytes,
            }
        });
        Self {
            axes: axes.into(),
            rows: spans[1].size as u32,
            places: (in_a_row * places[1]) as u32,
            vectors: Small::new(lanes.size / length),
            vector_bytes: bytes(length) as u32,
            part: divisor(lanes.part),
            extents: (each as u32, groups as u32),
            stride_bytes: (bytes(stride), bytes(group_stride)),
        }
    }

    /// Starts this thread's part of copying the box at `origin`. What lies outside arrives as zero.
    ///
    /// The box's lanes are counted from a `group` and a `channel` of it, and begin at `first`.
    ///
    /// # Safety
    /// `address` must be that of the operand as it was described, and `shared` must have room for
    /// the box at a multiple of 16 bytes. The box's first lane must agree with [`Lanes`].
    #[inline]
    pub(super) unsafe fn copy<T: Element>(
        &self,
        address: u64,
        origin: [u32; 4],
        [group, channel, first]: [u32; 3],
        shared: u32,
    ) {
        let axes = <[Axis; 4]>::from(self.axes);
        let offset = |at: u32, stride_bytes: u64| u64::from(at).wrapping_mul(stride_bytes);
        let thread = fresh_thread_idx() as u32;
        for_each_step(thread..self.places, THREADS as u32, |place| {
            let (mut rest, vector) = self.vectors.split(place);
            let bytes = vector * self.vector_bytes;
            let within = self.part.split(first + bytes / size_of::<T>() as u32);
            let (group, channel) = (group + within.0, channel + within.1);
            let mut is_inside = (channel < self.extents.0) & (group < self.extents.1);
            let mut from = (address.wrapping_add(offset(channel, self.stride_bytes.0)))
                .wrapping_add(offset(group, self.stride_bytes.1));
            let (mut to, mut first_row) = (shared + bytes, 0);
            // A position that wraps is one that no output reads, and it is still checked.
            let position = |axis: usize, index: u32| {
                origin[axis].wrapping_add(index.wrapping_mul(axes[axis].step))
            };
            unroll::<Const<4>>(|axis| {
                let index;
                (rest, index) = match axis {
                    3 => (0, rest),
                    _ => axes[axis].places.split(rest),
                };
                if axis == 1 {
                    first_row = index;
                } else {
                    is_inside &= position(axis, index) < axes[axis].extent;
                    from =
                        from.wrapping_add(offset(position(axis, index), axes[axis].stride_bytes));
                    to += index * axes[axis].shared_bytes;
                }
            });
            let (down, rows) = (axes[1], first_row..self.rows);
            let extent = if is_inside { down.extent } else { 0 };
            let locate = |row: u32| {
                let at = position(1, row);
                let from = from.wrapping_add(offset(at, down.stride_bytes));
                (to + row * down.shared_bytes, from, at < extent)
            };
            let step = down.places.value;
            let start = |bytes: usize| {
                for_each_step(rows.clone(), step, |row| {
                    let (to, from, is_inside) = locate(row);
                    // SAFETY: the place is checked, and `new` chose vectors that are aligned and whole.
                    unsafe { copy_async(to, from, bytes, is_inside) }
                })
            };
            match self.vector_bytes {
                bytes if bytes & 16 != 0 => start(16),
                bytes if bytes & 8 != 0 => start(8),
                bytes if bytes & 4 != 0 || size_of::<T>() == 4 => start(4),
                _ => for_each_step(rows.clone(), step, |row| {
                    let (to, from, is_inside) = locate(row);
                    // SAFETY: as above.
                    unsafe {
                        let value = if is_inside {
                            load_element(from)
                        } else {
                            T::zeroed()
                        };
                        store_shared::<T, Const<16>>(to, value);
                    }
                }),
            }
        });
    }
}
