//! What a matrix instruction is to a kernel, and how it is repeated over a tile.

use tilewright_layout::{StaticExtent, unroll};

use crate::fragment::Ratio;

/// An atom: one matrix instruction, which adds `a·bᵀ` to its sums.
///
/// The three types give its elements, its shape, and where each operand lies. A
/// [`Fragment`](crate::Fragment) is in registers, a [`MatrixDescriptor`](crate::MatrixDescriptor)
/// in shared memory, and [`WgmmaSums`](crate::WgmmaSums) are written asynchronously. The stock atoms
/// are [`MmaSync`](crate::MmaSync), [`Wgmma`](crate::Wgmma) and [`MultiplyAdd`](crate::MultiplyAdd).
///
/// ```
/// use tilewright_device::prelude::*;
/// use tilewright_device::{Mma, collective_ptx};
///
/// /// `mma.sync` with sums in `f16`.
/// enum HalfSums {}
///
/// impl Mma for HalfSums {
///     type A = Fragment<f16, MmaA<f16, Const<16>, Const<16>>>;
///     type B = Fragment<f16, MmaB<f16, Const<8>, Const<16>>>;
///     type Sums = Fragment<f16, MmaC<Const<16>, Const<8>>>;
///
///     fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B) {
///         let ([a0, a1, a2, a3], [b0, b1]) = (a.registers(), b.registers());
///         let [mut d0, mut d1] = sums.registers();
///         // SAFETY: it touches only its operands.
///         unsafe {
///             collective_ptx!(
///                 "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16",
///                 "{{{0}, {1}}}, {{{2}, {3}, {4}, {5}}}, {{{6}, {7}}}, {{{0}, {1}}};",
///                 inout(reg32) d0, inout(reg32) d1,
///                 in(reg32) a0, in(reg32) a1, in(reg32) a2, in(reg32) a3,
///                 in(reg32) b0, in(reg32) b1,
///             );
///         }
///         *sums = Fragment::from_registers([d0, d1]);
///     }
/// }
///
/// type Side = Const<32>;
///
/// fn square(tile: Matrix<f16>) -> Fragment<f16, MmaC<Side, Side>> {
///     let tile = tile.tile::<(Side, Side)>((0, 0));
///     let a = Fragment::<f16, MmaA<f16, Side, Side>>::load(&tile);
///     let b = Fragment::<f16, MmaB<f16, Side, Side>>::load(&tile);
///     let mut sums = Fragment::zeros();
///     HalfSums::gemm(&mut sums, &a, &b); // 2 × 4 × 2 instructions
///     sums
/// }
/// ```
pub trait Mma {
    /// The left operand, of shape (M, K).
    type A: MmaTile;
    /// The right operand, of shape (N, K).
    type B: MmaTile<Columns = Columns<Self::A>>;
    /// The accumulator, of shape (M, N).
    type Sums: MmaTile<Rows = Rows<Self::A>, Columns = Rows<Self::B>>;

    /// Issues the instruction once. All its threads must call it together.
    fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B);

    /// Adds `a·bᵀ` for tiles of any multiple of the atom's shape, by repeating it.
    ///
    /// All its threads must call it together. It does not compile if a fragment is not spread as
    /// copies of the atom's are, or if a shared tile is not laid out as the atom reads it.
    #[inline]
    fn gemm<Sums, A, B>(sums: &mut Sums, a: &A, b: &B)
    where
        Sums: MmaSums<Self::Sums>,
        A: MmaOperand<Self::A, Rows = Sums::Rows>,
        B: MmaOperand<Self::B, Rows = Sums::Columns, Columns = A::Columns>,
    {
        let (a, b) = sums.prepare(A::IS_IN_REGISTERS, |is_lent| {
            (a.parts(is_lent), b.parts(false))
        });
        unroll::<Ratio<A::Columns, Columns<Self::A>>>(|step| {
            unroll::<Ratio<A::Rows, Rows<Self::A>>>(|row| {
                unroll::<Ratio<B::Rows, Rows<Self::B>>>(|column| {
                    sums.update(row, column, |sums| {
                        Self::multiply(sums, &a(row, step), &b(column, step));
                    });
                });
            });
        });
    }
}

type Rows<T> = <T as MmaTile>::Rows;
type Columns<T> = <T as MmaTile>::Columns;

/// A matrix of a static shape that takes part in a product.
pub trait MmaTile {
    /// The extent of its first mode.
    type Rows: StaticExtent;
    /// The extent of its second mode.
    type Columns: StaticExtent;
}

/// A tile that [`Mma::gemm`] can cut into an atom's operands of type `Part`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cut into operands of type `{Part}`",
    note = "an atom takes a `Fragment` where it reads registers, and a shared tile where it has a `MatrixDescriptor`, with the same elements"
)]
pub trait MmaOperand<Part>: MmaTile {
    #[doc(hidden)]
    const IS_IN_REGISTERS: bool;

    /// The part at each (row, column). If `is_lent`, instructions read them after they are issued.
    #[doc(hidden)]
    fn parts(&self, is_lent: bool) -> impl Fn(usize, usize) -> Part;
}

/// An accumulator that [`Mma::gemm`] can cut into an atom's sums of type `Part`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cut into sums of type `{Part}`",
    note = "`wgmma` adds to the `WgmmaSums` of an `InFlight`, and other atoms to a `Fragment`"
)]
pub trait MmaSums<Part>: MmaTile {
    /// Has `cut` get the operands ready, and tells it whether the registers of A will be lent.
    #[doc(hidden)]
    fn prepare<R>(&mut self, is_in_registers: bool, cut: impl FnOnce(bool) -> R) -> R;

    /// Lends out one part. Each step along K must visit them all, in order.
    #[doc(hidden)]
    fn update(&mut self, row: usize, column: usize, multiply: impl FnOnce(&mut Part));
}
