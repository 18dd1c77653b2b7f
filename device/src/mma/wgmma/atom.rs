//! The stock atoms of `wgmma`, and the choice among them from the operands' types.

use tilewright_layout::{
    Const, Descriptor, Element, Invariant, Static, StaticExtent, StaticLayout, Tensor,
};

use super::instruction::Operands;
use super::{MatrixDescriptor, WgmmaElement, WgmmaRight, WgmmaSums, WgmmaWidth};
use crate::{
    Fragment, LdsStorage, Major, MajorOf, Mma, MmaExtent, MmaOperand, WarpgroupA, WarpgroupTile,
};

/// The atom of `wgmma` on `T`: a warpgroup multiplies 64 × `N` × 32 bytes. Needs sm_90a.
///
/// `A` and `B` are the [`Major`]s of the operands in shared memory, or `A` is [`InRegisters`].
/// `U` is the right operand's element, which only for 8-bit floats may differ from `T`.
#[derive(Debug)]
pub struct Wgmma<T, N, A, B, U = T>(Invariant<(T, N, A, B, U)>);

/// Says that the left operand of a [`Wgmma`] is a [`Fragment`].
#[derive(Debug)]
pub enum InRegisters {}

impl<T: WgmmaElement, N: WgmmaWidth, A: Major, B: Major, U: WgmmaRight<T>> Mma
    for Wgmma<T, N, A, B, U>
{
    type A = MatrixDescriptor<T, (Const<64>, T::Step), A>;
    type B = MatrixDescriptor<U, (N, T::Step), B>;
    type Sums = WgmmaSums<T::Accumulator, N>;

    #[inline]
    fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B) {
        let adds = sums.adds();
        // SAFETY: the descriptors come from tiles of these shapes, and the product in flight owns
        // the sums and holds the buffers until its wait.
        unsafe { N::multiply::<Self>(sums.words(), (a.bits(), [0; 4]), b.bits(), adds) }
    }
}

impl<T: WgmmaElement, N, A: Major, B: Major, U: WgmmaElement> Operands for Wgmma<T, N, A, B, U> {
    type Element = T;
    type Right = U;
    const A_IS_IN_REGISTERS: bool = false;
    const A_IS_TRANSPOSED: bool = A::CONTIGUOUS_MODE == 0;
    const B_IS_TRANSPOSED: bool = B::CONTIGUOUS_MODE == 0;
}

impl<T: WgmmaElement, N: WgmmaWidth, B: Major, U: WgmmaRight<T>> Mma
    for Wgmma<T, N, InRegisters, B, U>
{
    type A = Fragment<T, WarpgroupA<T, T::Step>>;
    type B = MatrixDescriptor<U, (N, T::Step), B>;
    type Sums = WgmmaSums<T::Accumulator, N>;

    #[inline]
    fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B) {
        let adds = sums.adds();
        // SAFETY: as above, and `gemm` has lent the registers of A.
        unsafe { N::multiply::<Self>(sums.words(), (0, a.registers()), b.bits(), adds) }
    }
}

impl<T: WgmmaElement, N, B: Major, U: WgmmaElement> Operands for Wgmma<T, N, InRegisters, B, U> {
    type Element = T;
    type Right = U;
    const A_IS_IN_REGISTERS: bool = true;
    const A_IS_TRANSPOSED: bool = false;
    const B_IS_TRANSPOSED: bool = B::CONTIGUOUS_MODE == 0;
}

impl<Sum: Element, N: WgmmaWidth> WgmmaSums<Sum, N> {
    /// Adds `a·bᵀ` by [`Wgmma`], for `a` of shape (64, K) and `b` of shape (N, K).
    ///
    /// `b` is in shared memory, and `a` is there or in registers. The hardware reads registers
    /// late too, so a product from registers first waits for any earlier one on these sums.
    #[inline]
    pub fn gemm<T, K, B, Layout>(
        &mut self,
        a: &impl WgmmaLeft<T, K>,
        b: &Tensor<impl LdsStorage<Element = T>, B>,
    ) where
        T: WgmmaElement<Accumulator = Sum>,
        K: StaticExtent,
        B: Descriptor<Shape = (N, K), Root = Static<Layout>>,
        Layout: StaticLayout,
    {
        a.times::<N, MajorOf<B>>(b, self);
    }
}

/// A left operand of [`WgmmaSums::gemm`]: 64 × `K` elements of `T`, in shared memory or in registers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a left operand of wgmma with 64 rows of `{K}` elements of `{T}`",
    note = "it takes a shared tile, or a `Fragment` spread as `WarpgroupA`, which `into_operand` makes of sums"
)]
pub trait WgmmaLeft<T: WgmmaElement, K> {
    #[doc(hidden)]
    fn times<N: WgmmaWidth, B: Major>(
        &self,
        b: &impl MmaOperand<MatrixDescriptor<T, (N, T::Step), B>, Rows = N, Columns = K>,
        sums: &mut WgmmaSums<T::Accumulator, N>,
    );
}

impl<T, K, S, A, Layout> WgmmaLeft<T, K> for Tensor<S, A>
where
    T: WgmmaElement,
    K: StaticExtent,
    S: LdsStorage<Element = T>,
    A: Descriptor<Shape = (Const<64>, K), Root = Static<Layout>>,
    Layout: StaticLayout,
{
    #[inline]
    fn times<N: WgmmaWidth, B: Major>(
        &self,
        b: &impl MmaOperand<MatrixDescriptor<T, (N, T::Step), B>, Rows = N, Columns = K>,
        sums: &mut WgmmaSums<T::Accumulator, N>,
    ) {
        Wgmma::<T, N, MajorOf<A>, B>::gemm(sums, self, b);
    }
}

impl<T: WgmmaElement, K: MmaExtent> WgmmaLeft<T, K> for Fragment<T, WarpgroupA<T, K>> {
    #[inline]
    fn times<N: WgmmaWidth, B: Major>(
        &self,
        b: &impl MmaOperand<MatrixDescriptor<T, (N, T::Step), B>, Rows = N, Columns = K>,
        sums: &mut WgmmaSums<T::Accumulator, N>,
    ) {
        Wgmma::<T, N, InRegisters, B>::gemm(sums, self, b);
    }
}

impl<T: Element, N: MmaExtent> Fragment<T, WarpgroupTile<N>> {
    /// The same tile as the left operand of the next product. A 16-bit tile does not move at all.
    #[inline]
    pub fn into_operand(self) -> Fragment<T, WarpgroupA<T, N>> {
        self.respread_halves()
    }
}
