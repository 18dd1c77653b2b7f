//! Where the boxes of a tile lie, and the checks that the hardware will take them rightly.

use core::marker::PhantomData;

use tilewright_layout::message;
use tilewright_layout::{
    Count, Descriptor, Invariant, Position, Root, Shape, StaticLayout, Tensor, unroll,
};

use super::TmaStorage;
use super::form::{ALIGN, BoxForm, MAX_RANK, MapAxes};
use crate::thread::cluster_rank;

type RootShape<D> = <<D as Descriptor>::Root as Descriptor>::Shape;

/// The boxes of a tile of a `Tensor<S, D>`, which it counts.
pub(super) struct Boxes<S, D> {
    /// The tile's corner along each axis of the map.
    corner: [i32; MAX_RANK],
    tile: Invariant<(S, D)>,
}

impl<S: TmaStorage, D> Count for Boxes<S, D> {
    const COUNT: usize = BoxForm::of::<S>().boxes;
}

impl<S: TmaStorage, D: Descriptor<Shape = <S::Staged as StaticLayout>::Shape>> Boxes<S, D> {
    const FORM: BoxForm = BoxForm::of::<S>();
    pub(super) const AXES: MapAxes = {
        assert!(
            D::AXES.is_box() && D::AXES.is_linear(),
            "TMA takes tiles, slices and shifted views, but not views that merge, embed or permute positions"
        );
        let (axes, mut mode) = (MapAxes::of::<S, RootShape<D>>(), 0);
        while mode < Self::FORM.rank {
            if let Some(wanted) = S::MODES[mode]
                && !matches!(D::AXES.root_leaf(mode), Some(found) if found == wanted)
            {
                message!(
                    "the tensor's type says that mode {mode} of a TMA tile lies along its mode \
                     {wanted}, but in this view it does not"
                )
                .panic();
            }
            mode += 1;
        }
        axes
    };

    /// # Panics
    /// If the tile has an edge that the hardware does not know, or starts within a chunk.
    #[inline]
    #[track_caller]
    pub(super) fn of(tile: &Tensor<S, D>) -> Self {
        let (axes, root) = (const { &Self::AXES }, tile.descriptor().root());
        let (origin, _) = tile
            .descriptor()
            .to_root(tile.shape().split(Position::ZERO));
        let along = |axis: usize| {
            let mode = axes.order[axis];
            let position = RootShape::<D>::position(origin, mode);
            // The map has only the first of a mode that repeats one tile.
            let repeats = axis >= Self::FORM.rank
                && root.leaf_step(mode) == 0
                && position.is_within(root.shape().leaf(mode));
            if repeats { 0 } else { position.get() as i32 }
        };
        let mut corner = [0, 0, tile.storage().plane() as i32, 0, 0];
        for (axis, place) in corner[..axes.modes].iter_mut().enumerate() {
            *place = along(axis);
        }
        if const { !D::AXES.starts_at_multiple(Self::FORM.modes[0], ALIGN / size_of::<S::Element>()) }
            && corner[0] % (ALIGN / size_of::<S::Element>()) as i32 != 0
        {
            starts_within_chunk(corner[0], size_of::<S::Element>());
        }
        assert!(
            tile.is_clipped_by_root(),
            "TMA clips a tile only at the edges of its whole tensor, and this one crosses the edge of a slice"
        );
        Self {
            corner,
            tile: PhantomData,
        }
    }

    /// As [`of`](Self::of), for a store, which unlike a load cannot start before its tensor.
    #[inline]
    #[track_caller]
    pub(super) fn to_store(tile: &Tensor<S, D>) -> Self {
        const {
            assert!(
                S::IS_MUTABLE && S::Sharers::COUNT == 1,
                "a TMA store needs a mutable view of a `TmaMatrixMut` or a `TmaTensorMut`"
            )
        };
        let boxes = Self::of(tile);
        if const { !D::AXES.starts_within_root() } {
            let [a, b, c, d, e] = boxes.corner;
            assert!(
                a | b | c | d | e >= 0,
                "a TMA store cannot start before its tensor does"
            );
        }
        boxes
    }

    /// Gives the offset in the shared tile, in bytes, and the corner of this block's share of each box.
    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(u32, [i32; MAX_RANK])) {
        let form = const { &Self::FORM };
        let share = if const { S::Sharers::COUNT == 1 } {
            0
        } else {
            cluster_rank().get()
        };
        unroll::<Self>(|index| {
            let (mut corner, last) = (self.corner, form.rank - 1);
            corner[0] = corner[0].wrapping_add((index * form.width) as i32);
            corner[last] = corner[last].wrapping_add((share * form.extents[last]) as i32);
            visit(
                ((index * S::Sharers::COUNT + share) * form.share_bytes) as u32,
                corner,
            );
        });
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn starts_within_chunk(start: i32, element_bytes: usize) -> ! {
    panic!(
        "a TMA tile must start at a multiple of {ALIGN} bytes along its contiguous mode, but this starts at element {start} of {element_bytes} bytes"
    )
}
