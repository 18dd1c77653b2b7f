//! The boxes that a shared tile's layout asks of a tensor map, and the order of the map's axes.

use tilewright_layout::message;
use tilewright_layout::{Count, Shape, StaticLayout};

use super::TmaStorage;
use crate::memory::PanelForm;

/// The most axes that a tensor map has.
pub(super) const MAX_RANK: usize = 5;
/// What TMA needs of a global address, of each stride and of a box's lines, in bytes.
pub(super) const ALIGN: usize = 16;
/// What it needs of a box's address in shared memory.
const SHARED_ALIGN: usize = 128;
/// The largest extent of a box.
const MAX_EXTENT: usize = 256;

/// What one instruction moves: one block's share of one of the boxes that make a tile.
#[derive(Clone, Copy)]
pub(super) struct BoxForm {
    /// The tile's number of modes.
    pub(super) rank: usize,
    /// The tile's mode along each axis, contiguous one first.
    pub(super) modes: [usize; MAX_RANK],
    /// The extent along each axis. Blocks share a box along the tile's last.
    pub(super) extents: [usize; MAX_RANK],
    /// How many boxes lie side by side along the first axis, and the elements from each to the next.
    pub(super) boxes: usize,
    pub(super) width: usize,
    pub(super) share_bytes: usize,
    pub(super) swizzle_bytes: usize,
}

impl BoxForm {
    pub(super) const fn of<S: TmaStorage>() -> Self {
        let mut form = if S::Staged::SWIZZLE.bits() == 0 {
            Self::dense::<S::Element, S::Staged>()
        } else {
            Self::panels(PanelForm::of::<S::Element, S::Staged>())
        };
        let (sharers, last) = (S::Sharers::COUNT, form.rank - 1);
        let lines = form.extents[last];
        form.extents[last] /= sharers;
        form.share_bytes /= sharers;
        let align = if form.swizzle_bytes == 0 {
            SHARED_ALIGN
        } else {
            8 * form.swizzle_bytes
        };
        if !lines.is_multiple_of(sharers)
            || (sharers * form.boxes > 1 && !form.share_bytes.is_multiple_of(align))
        {
            message!(
                "TMA moves this tile in {} parts, which each need whole lines and a multiple of \
                 {align} bytes, but have {}",
                sharers * form.boxes,
                form.share_bytes
            )
            .panic();
        }
        let mut axis = 0;
        while axis < form.rank {
            if form.extents[axis] > MAX_EXTENT {
                message!(
                    "TMA moves at most 256 along a mode of a tile at once, but this has {}",
                    form.extents[axis]
                )
                .panic();
            }
            axis += 1;
        }
        form
    }

    const fn panels(tile: PanelForm) -> Self {
        Self {
            rank: 2,
            modes: [tile.contiguous_mode, 1 - tile.contiguous_mode, 0, 0, 0],
            extents: [tile.width, tile.lines, 1, 1, 1],
            boxes: tile.panels,
            width: tile.width,
            share_bytes: tile.panel_bytes(),
            swizzle_bytes: tile.width_bytes,
        }
    }

    /// Reads the order of the modes from a layout with no gaps.
    const fn dense<T, L: StaticLayout>() -> Self {
        let (shape, size) = (L::Shape::LEAVES, L::LAYOUT.size());
        let rank = shape.count();
        assert!(rank <= MAX_RANK, "a tile for TMA has at most 5 modes");
        let (mut modes, mut extents) = ([0; MAX_RANK], [1; MAX_RANK]);
        let (mut is_taken, mut stride, mut axis) = ([false; MAX_RANK], 1, 0);
        while axis < rank {
            // Modes of extent 1 have no stride to go by, and come last.
            let (mut mode, mut place) = (0, 1);
            while mode < rank
                && (is_taken[mode]
                    || (stride < size && !steps_by::<L>(place, shape.factor(mode), stride)))
            {
                place *= shape.factor(mode);
                mode += 1;
            }
            if mode == rank {
                message!(
                    "TMA cannot address the shared layout {}: use `Panels`, or a layout with no \
                     gaps",
                    L::LAYOUT
                )
                .panic();
            }
            (modes[axis], extents[axis], is_taken[mode]) = (mode, shape.factor(mode), true);
            stride *= extents[axis];
            axis += 1;
        }
        // A single line may be longer than a box.
        let mut boxes = 1;
        if extents[0] == size && size > MAX_EXTENT {
            extents[0] = 1 << (size | MAX_EXTENT).trailing_zeros();
            boxes = size / extents[0];
        }
        if !matches!(size_of::<T>(), 1 | 2 | 4 | 8)
            || !(extents[0] * size_of::<T>()).is_multiple_of(ALIGN)
        {
            message!(
                "a tile for TMA needs elements of 1, 2, 4 or 8 bytes in lines of a multiple of \
                 16, but this has lines of {} elements of {} bytes",
                extents[0],
                size_of::<T>()
            )
            .panic();
        }
        Self {
            rank,
            modes,
            extents,
            boxes,
            width: extents[0],
            share_bytes: size / boxes * size_of::<T>(),
            swizzle_bytes: 0,
        }
    }
}

/// Whether the mode with this extent, whose weight in a 1-D index is `place`, has this one stride.
const fn steps_by<L: StaticLayout>(place: usize, extent: usize, stride: usize) -> bool {
    let mut step = 1;
    while step < extent && L::LAYOUT.offset(step * place) == step * stride {
        step += 1;
    }
    extent > 1 && step == extent
}

/// The axes of a tensor's map: those of its boxes, then the tensor's other modes in order.
#[derive(Clone, Copy)]
pub(super) struct MapAxes {
    /// The tensor's number of modes.
    pub(super) modes: usize,
    /// The same, except that a matrix has a third axis, since it may be one of a batch.
    pub(super) rank: usize,
    /// The tensor's mode along each axis.
    pub(super) order: [usize; MAX_RANK],
}

impl MapAxes {
    pub(super) const fn of<S: TmaStorage, Root: Shape>() -> Self {
        let (form, modes) = (BoxForm::of::<S>(), Root::LEAVES.count());
        if modes > MAX_RANK {
            message!("a tensor for TMA has at most 5 modes, but this has {modes}").panic();
        }
        let (mut order, mut is_taken, mut axis) = ([0; MAX_RANK], [false; MAX_RANK], 0);
        while axis < form.rank {
            match S::MODES[form.modes[axis]] {
                Some(mode) if mode < modes && !is_taken[mode] => {
                    (order[axis], is_taken[mode]) = (mode, true)
                }
                _ => message!(
                    "each of the {} modes of a TMA tile must lie along its own one of the \
                     tensor's {modes}",
                    form.rank
                )
                .panic(),
            }
            axis += 1;
        }
        let mut mode = 0;
        while mode < modes {
            if !is_taken[mode] {
                order[axis] = mode;
                axis += 1;
            }
            mode += 1;
        }
        Self {
            modes,
            rank: if modes == 2 { 3 } else { modes },
            order,
        }
    }
}
