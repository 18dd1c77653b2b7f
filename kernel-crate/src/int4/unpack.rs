//! From words in shared memory to a left operand in registers.

use tilewright_device::{Fragment, NibbleFloat, ThreadGroup, WarpgroupA, WarpgroupRows, copy};
use tilewright_layout::{Const, VgprTensor, layout, shape};

use super::format::SLICE;
use super::weights::{Depth, Groups, Int4Tiling, StagedWeights};

/// The scales and zero points of a thread's two columns, among those of a warpgroup's four strips.
type OwnScales = layout!(((4, 8, 4), (2, 2)):((0, 4, 32), (1, 2)));

/// Unpacks a warpgroup's 64 columns of weights, step by step.
///
/// A weight is (q − whole)·scale + rest, where `whole` is the integer nearest to the zero point. The
/// difference is exact, so with no fraction to make a `rest`, a weight is rounded only once.
pub(super) struct Unpacker<E: NibbleFloat, T> {
    groups: Groups<T>,
    /// It includes the base that each q comes with.
    whole: Fragment<E, WarpgroupRows>,
    scale: Fragment<E, WarpgroupRows>,
    rest: Fragment<E, WarpgroupRows>,
}

impl<E: NibbleFloat, T: Int4Tiling> Unpacker<E, T> {
    #[inline]
    pub(super) fn new(groups: Groups<T>) -> Self {
        let [whole, scale, rest] = [Fragment::zeros(); 3];
        Self {
            groups,
            whole,
            scale,
            rest,
        }
    }

    /// The weights of one slab of the tile, as (64, K). Call it for every step in order.
    #[inline(always)]
    pub(super) fn unpack(
        &mut self,
        staged: &StagedWeights<E, T>,
        slab: usize,
        step: usize,
    ) -> Fragment<E, WarpgroupA<E, T::K>> {
        let mut words = Fragment::<u32, <T::K as Depth>::Words>::zeros();
        let lines = staged.words.view();
        copy(
            &lines.tile::<(Const<128>, Const<4>, <T::K as Depth>::Lines)>((0, slab, 0)),
            &mut words,
        );
        Fragment::<E, WarpgroupA<E, T::K>>::from_nibbles(words.values())
            .map_columns::<Const<SLICE>>(|slice, q| {
                let lines = staged.scales[slice]
                    .view()
                    .tile::<shape!(32, 4, 1)>((0, slab, 0));
                if self.groups.starting(step, slice).is_some() {
                    let own = lines
                        .partition::<OwnScales>(Const::<128>::thread())
                        .to_registers();
                    let [scale, zero] = [0, 1].map(|kind| {
                        Fragment::new(VgprTensor::from_fn(|column| own.get((column, kind))))
                    });
                    self.start_group(scale, zero);
                }
                (q - self.whole).mul_add(&self.scale, &self.rest) // (64, 32)
            })
    }

    #[inline]
    fn start_group(&mut self, scale: Fragment<E, WarpgroupRows>, zero: Fragment<E, WarpgroupRows>) {
        self.whole = zero + E::BASE; // It rounds to an integer.
        self.scale = scale;
        self.rest = (self.whole - E::BASE - zero) * scale;
    }
}
