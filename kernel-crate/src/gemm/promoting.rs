//! The main loop for 8-bit floats, which moves each step's sums to `f32` and scales them there.

use core::marker::PhantomData;

use tilewright_device::{
    Argument, ByRows, Consumer, GlobalTensor, InFlight, Mma, Ratio, WarpgroupRows, Wgmma,
    WgmmaElement, WgmmaRight, WgmmaWidth, Window, Work, for_each_rolled, warp,
};
use tilewright_layout::{Const, Count, Interleaved, StridedBatch, layout, shape};

use super::loader::{Producers, Sharers};
use super::main_loop::{Copies, Pair, Staged, fill_stages};
use super::{Loader, MainLoop, Operand, ProducerOf, Slab, Sums, TileA, TileB, Tiling};

/// The columns of the result that share a scale of B.
pub const SCALE_BLOCK: usize = 128;

/// An operand whose elements stand for themselves times a scale.
#[derive(Argument)]
#[argument(host = ScaledHost)]
pub struct Scaled<O: Argument> {
    /// What the tensor cores multiply.
    pub elements: O,
    /// For A, (M, steps along K, matrices). For B, (blocks of [`SCALE_BLOCK`] along N, steps,
    /// matrices), or no matrices for ones. A stride of zero repeats a scale.
    pub scales: GlobalTensor<f32, StridedBatch>,
}

impl<O: Operand> Operand for Scaled<O> {
    type Element = O::Element;
    type Major = O::Major;
    const PRODUCERS: usize = O::PRODUCERS;
    const SHARERS: usize = O::SHARERS;

    #[inline]
    fn extents(&self) -> (usize, usize, usize) {
        self.elements.extents()
    }

    #[inline]
    fn prepare(&self) {
        self.elements.prepare();
    }
}

/// `wgmma` on [`Scaled`] operands, which starts each step from zero and adds its scaled sums to the
/// totals in `f32`. The tensor cores keep only some 14 bits of a sum of 8-bit floats.
///
/// A step's sums need registers beside the totals, so it takes the tile `Width` columns at a time.
/// While one warpgroup scales, the tensor cores work for the other.
#[derive(Debug)]
pub struct Promoting<T, A, B, Width>(PhantomData<(T, A, B, Width)>);

/// A lane for each part's scale. Were one the same in all lanes, `ptxas` would move it to a uniform
/// register, and so wait for its load at once.
type ByLanes = Interleaved<shape!(2, 1), layout!((2, 1))>;

impl<T, A, B, Width> MainLoop for Promoting<T, A, B, Width>
where
    T: Tiling<N: WgmmaWidth>,
    A: Operand<Element: WgmmaElement<Accumulator = f32>>
        + Loader<Staged<A, TileA<T>>, Copies<A, B>>,
    B: Operand<Element: WgmmaRight<A::Element>> + Loader<Staged<B, TileB<T>>, Copies<A, B>>,
    Width: WgmmaWidth,
{
    type Tiling = T;
    type A = Scaled<A>;
    type B = Scaled<B>;
    type Sum = f32;
    type Stage = Pair<T, A, B>;
    type Producers = Producers<A, B>;
    type Cluster = Sharers<B>;
    type Teams = Const<1>;

    #[inline]
    fn load(a: &Scaled<A>, b: &Scaled<B>, work: &Work, producer: &mut ProducerOf<Self>) {
        fill_stages::<T, A, B>(&a.elements, &b.elements, work, producer);
    }

    #[inline(always)]
    fn multiply(
        a: &Scaled<A>,
        b: &Scaled<B>,
        consumer: &mut Consumer<Self::Stage, T::Stages, Self::Cluster>,
        slab: &Slab<'_, T>,
        pass: impl FnOnce(),
    ) -> Sums<T, f32> {
        let parts = const {
            assert!(
                SCALE_BLOCK.is_multiple_of(Width::COUNT)
                    && (T::N::COUNT == Width::COUNT || T::N::COUNT == 2 * SCALE_BLOCK),
                "a tile must be one part within a block of scales, or two whole blocks"
            );
            Ratio::<T::N, Width>::COUNT
        };
        let ((rows, columns, _), work) = (slab.block::<Width>(0), slab.work);
        let window = |scales, lines| Window::of(scales, (lines, work.steps.clone(), work.batch));
        let block = columns.start / SCALE_BLOCK;
        let mut of_rows = window(&a.scales, rows).into_columns::<WarpgroupRows, _>();
        let mut of_parts = window(&b.scales, block..block + parts).into_columns::<ByLanes, _>();
        let has_ones = b.scales.shape().2 == 0;

        let mut totals = Sums::<T, f32>::zeros();
        for _ in work.each_step() {
            let row_scales = of_rows(); // (64, 1)
            let held = of_parts().map(|scale| if has_ones { 1.0 } else { scale }); // (2, 1)
            let stage = consumer.wait();
            // With `unroll`, `ptxas` starts a part before the last has left its registers, and spills.
            for_each_rolled(parts, |part| {
                let scales = row_scales * warp::shuffle(held.values().as_slice()[0], part);
                let product = InFlight::start(None, &*stage, |sums, (a, b)| {
                    let a = a.view().tile::<(Const<64>, T::K)>((slab.index, 0));
                    let b = b.view().tile::<(Width, T::K)>((part, 0));
                    Wgmma::<A::Element, Width, ByRows, ByRows, B::Element>::gemm(sums, &a, &b);
                });
                let sums = product.finish(); // (64, Width)
                totals.with_columns::<Width>(part, |own| *own = sums.mul_add(&scales, own));
            });
        }
        pass();
        totals
    }
}
