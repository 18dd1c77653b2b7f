//! The stock steps. Each is skipped, by a uniform branch, in a launch that has no use for it.

use core::marker::PhantomData;

use tilewright_device::math::Summable;
use tilewright_device::thread::fence_async_proxy_global;
use tilewright_device::{
    Argument, GlobalTensor, RowByLanes, WarpgroupRows, WarpgroupTile, WgmmaWidth, Window,
    for_each_rolled,
};
use tilewright_layout::{Const, StridedBatch};

use super::{Addend, Slab, Step, Sums};
use crate::gemm::Tiling;

/// Multiplies the sums by a factor.
#[derive(Argument, Clone, Copy, Debug)]
pub struct Scale<Sum> {
    factor: Sum,
    is_one: bool,
}

impl<Sum: Summable + From<i8>> Scale<Sum> {
    /// The step for this factor.
    pub fn by(factor: Sum) -> Self {
        Self {
            factor,
            is_one: factor == Sum::from(1),
        }
    }
}

impl<T: Tiling<N: WgmmaWidth>, Sum: Summable> Step<T, Sum> for Scale<Sum>
where
    Self: Argument,
{
    #[inline(always)]
    fn apply(&mut self, _: &Slab<'_, T>, sums: Sums<T, Sum>) -> Sums<T, Sum> {
        match self.is_one {
            true => sums,
            false => sums.map(|sum| sum.times(self.factor)),
        }
    }
}

/// Multiplies each column by a factor. A sum of no steps stays zero, whatever the factor.
#[derive(Argument)]
#[argument(host = ScaleColumnsHost)]
pub struct ScaleColumns {
    /// Of shape (1, N, the matrices of B), or with no matrices.
    pub factors: GlobalTensor<f32, StridedBatch>,
}

impl<T: Tiling<N: WgmmaWidth>> Step<T, f32> for ScaleColumns {
    #[inline(always)]
    fn apply(&mut self, slab: &Slab<'_, T>, sums: Sums<T, f32>) -> Sums<T, f32> {
        if self.factors.shape().2 == 0 || slab.work.steps.is_empty() {
            return sums;
        }
        let (_, columns, _) = slab.block::<T::N>(0);
        let factors = Window::of(&self.factors, (0..1, columns, slab.work.batch));
        sums.zip_map_row(&factors.load::<RowByLanes, _, _>(), f32::times)
    }
}

/// Adds one value to each column, or to each row.
#[derive(Argument)]
#[argument(host = AddBiasHost)]
pub struct AddBias<A: Argument> {
    /// The values, repeated to the result's shape.
    pub bias: A,
    /// Whether each row has a value, rather than each column.
    pub is_for_rows: bool,
}

impl<T: Tiling<N: WgmmaWidth>, Sum: Summable, A: Addend<Sum>> Step<T, Sum> for AddBias<A> {
    #[inline(always)]
    fn apply(&mut self, slab: &Slab<'_, T>, sums: Sums<T, Sum>) -> Sums<T, Sum> {
        if self.bias.is_absent() {
            sums
        } else if self.is_for_rows {
            let bias = self.bias.read::<WarpgroupRows, _, _>(slab, 0); // (64, 1)
            sums.zip_map(&bias, Sum::plus)
        } else {
            let bias = self.bias.read::<RowByLanes, _, _>(slab, 0); // (1, N)
            sums.zip_map_row(&bias, Sum::plus)
        }
    }
}

/// Adds a factor times a tensor of the result's shape, which is read `Width` columns at a time.
#[derive(Argument)]
#[argument(host = AddScaledHost)]
pub struct AddScaled<Sum: Argument, A: Argument, Width = Const<64>> {
    /// The factor.
    pub factor: Sum,
    /// The tensor. It may be the result itself.
    pub addend: A,
    /// Holds no value.
    pub width: PhantomData<Width>,
}

impl<T, Sum, A, Width> Step<T, Sum> for AddScaled<Sum, A, Width>
where
    T: Tiling<N: WgmmaWidth>,
    Sum: Summable + Argument,
    A: Addend<Sum>,
    Width: WgmmaWidth,
{
    #[inline(always)]
    fn apply(&mut self, slab: &Slab<'_, T>, mut sums: Sums<T, Sum>) -> Sums<T, Sum> {
        if !self.addend.is_absent() {
            for_each_rolled(slab.blocks::<Width>(), |block| {
                let addend = self.addend.read::<WarpgroupTile<Width>, _, _>(slab, block);
                sums.with_columns::<Width>(block, |sums| {
                    *sums = sums.zip_map(&addend, |sum, value| value.mul_add(self.factor, sum));
                });
            });
            // If the addend is the result, TMA may be about to overwrite it.
            fence_async_proxy_global();
        }
        sums
    }
}
