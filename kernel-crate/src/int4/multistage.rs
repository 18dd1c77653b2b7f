//! The kernel for Ampere and later, in which one warpgroup copies, unpacks and multiplies.

use core::array;
use core::marker::PhantomData;

use tilewright_device::{
    BlockCopies, ByRows, Fragment, GlobalTensor, LdsTile, Mma, MmaB, MmaElement, Multistage,
    NibbleFloat, Overlay, Panels, WarpgroupA, WarpgroupTile, Warpgroups, copy, kernel, role,
    split_block,
};
use tilewright_layout::{Const, Count, unroll};

use super::format::Lines;
use super::unpack::Unpacker;
use super::weights::{Int4Tiling, StagedWeights, Weights};
use crate::gemm::{Finish, Loader, Operand, Schedule, Slab, Sums, TileB, check_covers};

/// Weights with scales of `E`, which move by `cp.async`.
pub type VectorWeights<E> =
    Weights<GlobalTensor<u32, Lines<128>, 16>, GlobalTensor<E, Lines<32>, 16>>;

type StagedB<E, T> = Panels<E, TileB<T>, ByRows>;
type Stage<E, T> = (LdsTile<E, StagedB<E, T>>, StagedWeights<E, T>);

/// Computes Wᵀ·Bᵀ for activations B of shape (N, K), and gives each of a tile's `SLABS` slabs of 64
/// rows to a finish that does not use TMA.
///
/// Launch a block for each of the schedule's shares; fewer will take them in turn.
#[kernel(threads = 128)]
#[rustfmt::skip]
pub fn multistage_int4_gemm<E, T, B, S, F, const SLABS: usize>(
    weights: VectorWeights<E>,
    b: B,
    schedule: S,
    mut finish: F,
    #[shared] shared: Overlay<Multistage<Stage<E, T>, T::Stages>, F::Staging>,
) where
    E: NibbleFloat + MmaElement<Accumulator = f32>,
    T: Int4Tiling,
    B: Operand<Element = E> + Loader<StagedB<E, T>, BlockCopies<Const<128>>>,
    S: Schedule,
    F: Finish<T, f32>,
{
    const { assert!(SLABS == Warpgroups::<T::M>::COUNT, "the slabs must make up the tile") };
    check_covers::<T>(&schedule, weights.shape(), b.extents());
    let Overlay(mut stages, mut staging) = shared;
    split_block::<Self>((role::<Const<1>>(#[inline(always)] |warpgroup| {
        schedule.for_each::<Const<1>>(#[inline(always)] |work| {
            assert!(F::TAKES_PARTS || work.part.count == 1, "a divided tile needs `Reduced`");
            let mut load_weights = weights.load_from::<T, _>(&work);
            let mut load_b = b.load_from((work.column, work.steps.start), work.batch);
            let mut slabs: [_; SLABS] = array::from_fn(|_| {
                (Unpacker::new(weights.groups::<T>(&work)), Sums::<T, f32>::zeros())
            });
            stages.run(
                work.steps.clone(),
                #[inline(always)] |step, (staged_b, staged_weights), copies| {
                    load_weights(step, staged_weights, copies);
                    load_b(step, staged_b, copies);
                },
                #[inline(always)] |step, (staged_b, staged_weights)| {
                    let mut b = Fragment::<E, MmaB<E, T::N, T::K>>::zeros();
                    copy(staged_b, &mut b);
                    unroll::<Const<SLABS>>(#[inline(always)] |index| {
                        let (unpacker, sums) = &mut slabs[index];
                        FourWarps::<E>::gemm(sums, &unpacker.unpack(staged_weights, index, step), &b);
                    });
                },
            );
            let mut slab = Slab::new(&work, warpgroup);
            unroll::<Const<SLABS>>(#[inline(always)] |index| {
                slab.index = index;
                finish.finish(&slab, slabs[index].1, &mut staging); // Where the stages were.
            });
        });
    }),));
}

/// `mma.sync` in each warp of a warpgroup, whose operands and sums then lie as those of `wgmma` do.
struct FourWarps<E>(PhantomData<E>);

impl<E: MmaElement<Accumulator = f32>> Mma for FourWarps<E> {
    type A = Fragment<E, WarpgroupA<E, Const<16>>>;
    type B = Fragment<E, MmaB<E, Const<8>, Const<16>>>;
    type Sums = Fragment<f32, WarpgroupTile<Const<8>>>;

    #[inline]
    fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B) {
        *sums = Fragment::from_registers(E::mma(sums.registers(), a.registers(), b.registers()));
    }
}
