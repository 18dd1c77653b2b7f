//! The bulk instructions, one for each box of a tile.

use tilewright_layout::{Count, Descriptor, StaticLayout, Strided, Tensor};

use super::TmaStorage;
use super::boxes::Boxes;
use super::options::Write;
use crate::barrier::fence_if_touched;
use crate::{AsyncSource, Delivery, LdsStorage, LdsTile, ptx};

/// The instruction for one box of `tile: &Tensor<S, D>`, with the rank of its map and its cache hint.
///
/// The two pairs of a text and its operands come before and after the map and the corner.
macro_rules! bulk {
    ($tile:ident, $corner:ident, $name:literal, $form:expr, $before:tt, ($after:literal $($last:tt)*)) => {
        if const { S::IS_HINTED } {
            bulk!(@ranks $tile, $corner, $name, concat!($form, ".L2::cache_hint"), $before,
                (concat!($after, ", {}"); $($last)* in(reg64) $tile.storage().cache_policy(),))
        } else {
            bulk!(@ranks $tile, $corner, $name, $form, $before, ($after; $($last)*))
        }
    };
    (@ranks $tile:ident, $corner:ident, $name:literal, $form:expr, $before:tt, $after:tt) => {
        match const { Boxes::<S, D>::AXES.rank } {
            1 => bulk!(@one $tile, $corner, $name, ".1d", $form, $before, $after, "{}", 0),
            3 => bulk!(@one $tile, $corner, $name, ".3d", $form, $before, $after, "{}, {}, {}", 0 1 2),
            4 => bulk!(@one $tile, $corner, $name, ".4d", $form, $before, $after, "{}, {}, {}, {}", 0 1 2 3),
            _ => bulk!(@one $tile, $corner, $name, ".5d", $form, $before, $after, "{}, {}, {}, {}, {}", 0 1 2 3 4),
        }
    };
    (@one $tile:ident, $corner:ident, $name:literal, $rank:literal, $form:expr,
        ($before:literal $($first:tt)*), ($after:expr; $($last:tt)*), $places:literal, $($axis:literal)*) => {
        ptx!(
            concat!($name, $rank, $form, " ", $before, "[{}, {{", $places, "}}]", $after, ";"),
            $($first)*
            in(reg64) $tile.storage().tensor_map(),
            $(in(reg32) $corner[$axis],)*
            $($last)*
        )
    };
}

#[diagnostic::do_not_recommend]
impl<S, D, Threads: Count, Cluster: Count>
    AsyncSource<LdsTile<S::Element, S::Staged>, Delivery<Threads, Cluster>> for Tensor<S, D>
where
    S: TmaStorage,
    D: Descriptor<Shape = <S::Staged as StaticLayout>::Shape>,
{
    #[inline]
    fn start_copy(
        &self,
        target: &mut LdsTile<S::Element, S::Staged>,
        delivery: &mut Delivery<Threads, Cluster>,
    ) {
        const {
            assert!(
                S::Sharers::COUNT == 1 || S::Sharers::COUNT == Cluster::COUNT,
                "a tile is shared by the pipeline's whole cluster, or not at all"
            )
        };
        let (tile, boxes) = (self, Boxes::of(self));
        fence_if_touched(target);
        delivery.bulk(target.size() * size_of::<S::Element>(), |barrier| {
            boxes.for_each(|offset, corner| {
                let (address, barrier) = (target.storage().async_address() + offset, barrier.address());
                // SAFETY: the hardware keeps reads inside the tensor, and the box lies in `target`,
                // which every block of the cluster has at the same address.
                unsafe {
                    if const { S::Sharers::COUNT == 1 } {
                        bulk!(
                            tile, corner, "cp.async.bulk.tensor",
                            ".shared::cluster.global.mbarrier::complete_tx::bytes",
                            ("[{}], " in(reg32) address,), (", [{}]" in(reg32) barrier,)
                        );
                    } else {
                        let blocks = u16::MAX >> (16 - S::Sharers::COUNT);
                        bulk!(
                            tile, corner, "cp.async.bulk.tensor",
                            ".shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster",
                            ("[{}], " in(reg32) address,), (", [{}], {}" in(reg32) barrier, in(reg16) blocks,)
                        );
                    }
                }
            });
        });
    }
}

impl<Threads: Count, Cluster: Count> Delivery<Threads, Cluster> {
    /// Starts a TMA copy of a tile into the stage.
    #[deprecated = "use `copy`, which takes TMA tiles too"]
    #[inline]
    #[track_caller]
    pub fn bulk_copy<S, D>(
        &mut self,
        source: &Tensor<S, D>,
        target: &mut LdsTile<S::Element, S::Staged>,
    ) where
        S: TmaStorage,
        D: Descriptor<Root = Strided, Shape = <S::Staged as StaticLayout>::Shape>,
    {
        self.copy(source, target);
    }
}

/// Starts storing a tile, as one group. What lies outside the tensor is dropped.
#[inline]
#[track_caller]
pub(super) fn store<S, D>(source: &LdsTile<S::Element, S::Staged>, tile: &mut Tensor<S, D>)
where
    S: TmaStorage,
    D: Descriptor<Shape = <S::Staged as StaticLayout>::Shape>,
{
    Boxes::to_store(tile).for_each(|offset, corner| {
        let address = source.storage().async_address() + offset;
        macro_rules! write_by {
            ($name:literal, $operation:literal) => {
                bulk!(
                    tile, corner, $name, concat!(".global.shared::cta", $operation, ".bulk_group"),
                    (""), (", [{}]" in(reg32) address,)
                )
            };
        }
        // SAFETY: the hardware keeps writes inside the tensor, and the box lies in `source`.
        unsafe {
            match const { S::WRITE } {
                Write::Add => write_by!("cp.reduce.async.bulk.tensor", ".add"),
                Write::Min => write_by!("cp.reduce.async.bulk.tensor", ".min"),
                Write::Max => write_by!("cp.reduce.async.bulk.tensor", ".max"),
                Write::Replace => write_by!("cp.async.bulk.tensor", ""),
            }
        }
    });
    // SAFETY: it only closes the group.
    unsafe { ptx!("cp.async.bulk.commit_group;") }
}

/// Starts bringing this block's share of a tile into the L2 cache.
#[inline]
#[track_caller]
pub(super) fn prefetch<S, D>(tile: &Tensor<S, D>)
where
    S: TmaStorage,
    D: Descriptor<Shape = <S::Staged as StaticLayout>::Shape>,
{
    // SAFETY: a prefetch changes no memory.
    Boxes::of(tile).for_each(|_, corner| unsafe {
        bulk!(
            tile,
            corner,
            "cp.async.bulk.prefetch.tensor",
            ".L2.global",
            (""),
            ("")
        );
    });
}

/// Waits until this thread's stores have read all their shared memory.
#[inline]
pub(super) fn wait_for_stores_to_read() {
    // SAFETY: a wait changes no memory.
    unsafe { ptx!("cp.async.bulk.wait_group.read 0;") }
}
