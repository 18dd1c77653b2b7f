//! `mma.sync`, the tensor-core instruction that one warp issues on registers. Needs sm_80 or later.

use tilewright_layout::storage::Load;
use tilewright_layout::{Const, Descriptor, Element, StaticShape, Tensor, bf16, f16, unroll};

use crate::fragment::Ratio;
use crate::{Fragment, LdsStorage, MmaA, MmaB, MmaC, MmaExtent, collective_ptx};

/// An element type that `mma.sync` multiplies. It reads an `f32` as tf32, cutting off its low 13 bits.
#[diagnostic::on_unimplemented(
    message = "mma.sync cannot multiply `{Self}`",
    note = "it takes `f16`, `bf16`, `i8`, and `f32` as tf32"
)]
pub trait MmaElement: Element {
    /// The type that products are summed in, which has four bytes.
    type Accumulator: Element;
    /// The K of one instruction, which is 32 bytes.
    type Depth: MmaExtent;

    /// One 16 × 8 instruction, on the bits of its registers. The whole warp must call it together.
    fn mma(sums: [u32; 4], a: [u32; 4], b: [u32; 2]) -> [u32; 4];
}

macro_rules! mma_elements {
    ($($element:ty, $accumulator:ty, $depth:literal, $types:literal;)*) => {$(
        impl MmaElement for $element {
            type Accumulator = $accumulator;
            type Depth = Const<$depth>;

            #[inline]
            fn mma(mut sums: [u32; 4], a: [u32; 4], b: [u32; 2]) -> [u32; 4] {
                // SAFETY: it touches only its operands.
                unsafe {
                    collective_ptx!(
                        concat!("mma.sync.aligned.m16n8k", $depth, ".row.col.", $types),
                        "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
                        inout(reg32) sums[0], inout(reg32) sums[1], inout(reg32) sums[2], inout(reg32) sums[3],
                        in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
                        in(reg32) b[0], in(reg32) b[1],
                        options(nomem),
                    );
                }
                sums
            }
        }
    )*};
}

mma_elements! {
    f16, f32, 16, "f32.f16.f16.f32";
    bf16, f32, 16, "f32.bf16.bf16.f32";
    f32, f32, 8, "f32.tf32.tf32.f32";
    i8, i32, 32, "s32.s8.s8.s32";
}

impl<Sum: Element, M: MmaExtent, N: MmaExtent> Fragment<Sum, MmaC<M, N>> {
    /// Adds `a·bᵀ` on the tensor cores. The whole warp must call it together.
    #[inline]
    pub fn gemm<T, K>(&mut self, a: &Fragment<T, MmaA<T, M, K>>, b: &Fragment<T, MmaB<T, N, K>>)
    where
        T: MmaElement<Accumulator = Sum>,
        K: MmaExtent,
    {
        let steps = K::SIZE / T::Depth::SIZE;
        unroll::<Ratio<K, T::Depth>>(|step| {
            self.add_step(a, step, |column| b.words(column * steps + step))
        });
    }

    /// As [`gemm`](Self::gemm), with `b` in shared memory. It is read a step at a time, so it takes
    /// few registers.
    #[inline]
    pub fn gemm_shared<T, K>(
        &mut self,
        a: &Fragment<T, MmaA<T, M, K>>,
        b: &Tensor<impl LdsStorage + Load<Element = T>, impl Descriptor<Shape = (N, K)>>,
    ) where
        T: MmaElement<Accumulator = Sum>,
        K: MmaExtent,
    {
        unroll::<Ratio<K, T::Depth>>(|step| {
            let slab = b.view().tile::<(N, T::Depth)>((0, step));
            let slab = Fragment::<T, MmaB<T, N, T::Depth>>::load_shared(&slab);
            self.add_step(a, step, |column| slab.words(column));
        });
    }

    /// Adds one instruction's depth of the product. `b` gives the registers of eight of its rows.
    #[inline]
    fn add_step<T: MmaElement, K: MmaExtent>(
        &mut self,
        a: &Fragment<T, MmaA<T, M, K>>,
        step: usize,
        b: impl Fn(usize) -> [u32; 2],
    ) {
        let (steps, columns) = (K::SIZE / T::Depth::SIZE, N::SIZE / 8);
        unroll::<Ratio<M, Const<16>>>(|row| {
            unroll::<N::Eighth>(|column| {
                let place = row * columns + column;
                let sums = T::mma(self.words(place), a.words(row * steps + step), b(column));
                self.set_words(place, sums);
            });
        });
    }

    /// The same tile as the left operand of the next product. A 16-bit tile does not move at all.
    #[inline]
    pub fn into_operand(self) -> Fragment<Sum, MmaA<Sum, M, N>> {
        const {
            assert!(
                size_of::<Sum>() == 2,
                "only a 16-bit accumulator has the layout of an operand: convert it first"
            )
        };
        Fragment::new(*self.values())
    }
}
