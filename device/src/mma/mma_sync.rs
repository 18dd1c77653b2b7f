//! `mma.sync`, the tensor-core instruction that one warp issues on registers. Needs sm_80 or later.

use tilewright_layout::storage::Load;
use tilewright_layout::{Const, Descriptor, Element, Invariant, Tensor, bf16, f16, unroll};

use crate::fragment::Ratio;
use crate::{
    Fragment, LdsStorage, Mma, MmaA, MmaB, MmaC, MmaExtent, MmaOperand, MmaSums, collective_ptx,
    copy,
};

/// The atom of `mma.sync` on `T`: a warp multiplies 16 × 8 × [`Depth`](TensorCoreElement::Depth).
#[derive(Debug)]
pub struct MmaSync<T>(Invariant<T>);

type Left<T, K> = Fragment<T, MmaA<T, Const<16>, K>>;
type Right<T, K> = Fragment<T, MmaB<T, Const<8>, K>>;
type Sums<Sum> = Fragment<Sum, MmaC<Const<16>, Const<8>>>;

impl<T: TensorCoreElement> Mma for MmaSync<T> {
    type A = Left<T, T::Depth>;
    type B = Right<T, T::Depth>;
    type Sums = Sums<T::Sum>;

    #[inline]
    fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B) {
        T::multiply(sums, a, b);
    }
}

/// An element type of [`MmaSync`]: any [`MmaElement`], or `f64`.
#[diagnostic::on_unimplemented(
    message = "mma.sync cannot multiply `{Self}`",
    note = "it takes `f16`, `bf16`, `i8`, `f64`, and `f32` as tf32"
)]
pub trait TensorCoreElement: Element {
    /// The type that products are summed in.
    type Sum: Element;
    /// The K of the atom.
    type Depth: MmaExtent;

    #[doc(hidden)]
    fn multiply(
        sums: &mut Sums<Self::Sum>,
        a: &Left<Self, Self::Depth>,
        b: &Right<Self, Self::Depth>,
    );
}

#[diagnostic::do_not_recommend]
impl<T: MmaElement> TensorCoreElement for T {
    type Sum = T::Accumulator;
    type Depth = <T as MmaElement>::Depth;

    #[inline]
    fn multiply(sums: &mut Sums<Self::Sum>, a: &Left<T, Self::Depth>, b: &Right<T, Self::Depth>) {
        *sums = Fragment::from_registers(T::mma(sums.registers(), a.registers(), b.registers()));
    }
}

/// One instruction on sm_90a. Ampere has only 8 × 8 × 4, which Hopper issues at half its rate.
impl TensorCoreElement for f64 {
    type Sum = f64;
    type Depth = Const<8>;

    #[inline]
    fn multiply(sums: &mut Sums<f64>, a: &Left<f64, Const<8>>, b: &Right<f64, Const<8>>) {
        let (a, b) = (a.values().as_slice(), b.values().as_slice());
        let sums = sums.values_mut().as_mut_slice();
        if cfg!(tilewright_arch = "sm_90a") {
            // SAFETY: it touches only its operands.
            unsafe {
                collective_ptx!(
                    "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64",
                    "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
                    inout(reg64) sums[0], inout(reg64) sums[1], inout(reg64) sums[2], inout(reg64) sums[3],
                    in(reg64) a[0], in(reg64) a[1], in(reg64) a[2], in(reg64) a[3],
                    in(reg64) b[0], in(reg64) b[1],
                    options(nomem),
                );
            }
            return;
        }
        unroll::<Const<4>>(|quarter| {
            let (half, step) = (quarter % 2, quarter / 2);
            // SAFETY: it touches only its operands.
            unsafe {
                collective_ptx!(
                    "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64",
                    "{{{0}, {1}}}, {{{2}}}, {{{3}}}, {{{0}, {1}}};",
                    inout(reg64) sums[2 * half], inout(reg64) sums[2 * half + 1],
                    in(reg64) a[quarter], in(reg64) b[step],
                    options(nomem),
                );
            }
        });
    }
}

/// An element type that `mma.sync` sums in 32 bits. It reads an `f32` as tf32, cutting off its low 13 bits.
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
    /// Adds `a·bᵀ` by [`MmaSync`]. The whole warp must call it together.
    #[inline]
    pub fn gemm<T, K>(&mut self, a: &Fragment<T, MmaA<T, M, K>>, b: &Fragment<T, MmaB<T, N, K>>)
    where
        T: TensorCoreElement<Sum = Sum>,
        K: MmaExtent,
    {
        MmaSync::<T>::gemm(self, a, b);
    }

    /// As [`gemm`](Self::gemm), with `b` in shared memory. It is read a step at a time, so it takes
    /// few registers.
    #[inline]
    pub fn gemm_shared<T, K>(
        &mut self,
        a: &Fragment<T, MmaA<T, M, K>>,
        b: &Tensor<impl LdsStorage + Load<Element = T>, impl Descriptor<Shape = (N, K)>>,
    ) where
        T: TensorCoreElement<Sum = Sum>,
        K: MmaExtent,
    {
        let a = MmaOperand::<Left<T, T::Depth>>::parts(a, false);
        unroll::<Ratio<K, T::Depth>>(|step| {
            let mut slab = Fragment::<T, MmaB<T, N, T::Depth>>::zeros();
            copy(&b.view().tile::<(N, T::Depth)>((0, step)), &mut slab);
            unroll::<Ratio<M, Const<16>>>(|row| {
                self.update(row, 0, |rows: &mut Fragment<Sum, MmaC<Const<16>, N>>| {
                    MmaSync::<T>::gemm(rows, &a(row, step), &slab);
                });
            });
        });
    }

    /// The same tile as the left operand of the next product. A 16-bit tile does not move at all.
    #[inline]
    pub fn into_operand(self) -> Fragment<Sum, MmaA<Sum, M, N>> {
        self.respread_halves()
    }
}
