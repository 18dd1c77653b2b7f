//! The stock kernels that quantise to 8-bit floats. They are not public API.
//!
//! A scale is the largest magnitude among its elements, over the largest that the target holds.

use core::array;

use tilewright_device::prelude::*;
use tilewright_device::thread::WARP_SIZE;
use tilewright_device::{ConvertFrom, LoadRun, StoreRun};
use tilewright_layout::StridedBatch;

use crate::gemm::{Either, SCALE_BLOCK};

/// The neighbouring elements of a row that a thread moves at once.
pub const RUN: usize = 8;

type Batch<T> = GlobalTensor<T, StridedBatch>;
type BatchMut<T> = GlobalTensorMut<T, StridedBatch>;
/// Memory is the limit, so the types are a uniform branch, and one kernel serves them all.
pub type Source = Either<Batch<bf16>, Either<Batch<f16>, Batch<f32>>>;
/// See [`Source`].
pub type Target = Either<BatchMut<e4m3>, BatchMut<e5m2>>;

type Run = VgprTensor<f32, Const<RUN>>;
type Place = (usize, usize, usize);
type Threads = Const<256>;

/// A scale for each [`SCALE_BLOCK`] of a row, which half a warp holds. It reads each element once.
#[kernel(arch = "sm_90a", threads = Threads::COUNT)]
pub fn quantize_row_blocks(
    source: Source,
    mut target: Target,
    (mut scales, largest): (BatchMut<f32>, f32),
) {
    const LANES: usize = SCALE_BLOCK / RUN;
    let (rows, blocks, matrices) = scales.shape();
    let runs = (blocks * LANES).next_multiple_of(WARP_SIZE);
    for_each_in_grid([runs, rows, matrices], |[run, row, matrix]| {
        let place = (row, run * RUN, matrix);
        let values = read(&source, place);
        let mut peak = peak(0.0, &values);
        for bit in 0..LANES.ilog2() {
            peak = peak.max(warp::shuffle_xor(peak, 1 << bit));
        }
        let scale = peak / largest;
        if run % LANES == 0 {
            scales.store_run((row, run / LANES, matrix), [scale]);
        }
        write(&mut target, place, &values, scale);
    });
}

/// A block for each of `down` × `across` regions of each matrix, which it measures and then writes.
///
/// If a matrix has `known` scales, it takes their largest instead of measuring. What lies outside
/// `scales` or `target` is dropped. `width` must be a multiple of [`RUN`].
#[kernel(arch = "sm_90a", threads = Threads::COUNT)]
pub fn quantize_regions(
    source: Source,
    mut target: Target,
    (mut scales, largest): (BatchMut<f32>, f32),
    ((height, width), (down, across)): ((usize, usize), (usize, usize)),
    known: Batch<f32>,
    #[shared] mut block: BlockReducer<f32>,
) {
    let (region, runs): (usize, _) = (block_index(), (width / RUN).max(1));
    let (row, column, matrix) = (
        region / across % down,
        region % across,
        region / across / down,
    );
    let places = Threads::share_of(0..height * runs).map(|run| {
        (
            row * height + run / runs,
            column * width + run % runs * RUN,
            matrix,
        )
    });

    let own = match known.shape().1 {
        0 => (places.clone()).fold(0.0, |most, place| peak(most, &read(&source, place))) / largest,
        count => Threads::share_of(0..count)
            .fold(0.0, |most, index| known.get((0, index, matrix)).max(most)),
    };
    let scale = block.reduce(own, f32::max);
    if thread_idx_x() == 0 {
        scales.store_run((row, column, matrix), [scale]);
    }
    if !(target.first.is_empty() && target.second.is_empty()) {
        places.for_each(|place| write(&mut target, place, &read(&source, place), scale));
    }
}

#[inline(always)]
fn peak(so_far: f32, run: &Run) -> f32 {
    (run.as_slice().iter()).fold(so_far, |most, value| most.max(value.abs()))
}

#[inline(always)]
fn read(source: &Source, place: Place) -> Run {
    #[inline(always)]
    fn widen<T: Element>(batch: &Batch<T>, place: Place) -> Run
    where
        f32: ConvertFrom<T>,
    {
        let run: [T; RUN] = batch.load_run(place);
        f32::convert_all(&VgprTensor::from_fn(|lane| run[lane]))
    }
    match (source.first.shape().2, source.second.first.shape().2) {
        (1.., _) => widen(&source.first, place),
        (_, 1..) => widen(&source.second.first, place),
        _ => widen(&source.second.second, place),
    }
}

#[inline(always)]
fn write(target: &mut Target, place: Place, run: &Run, scale: f32) {
    #[inline(always)]
    fn narrow<T: ConvertFrom<f32>>(batch: &mut BatchMut<T>, place: Place, run: &Run) {
        let rounded = T::convert_all(run);
        batch.store_run::<RUN>(place, array::from_fn(|lane| rounded.as_slice()[lane]));
    }
    // Zeros have a scale of zero, and must not become NaN.
    let divisor = if scale == 0.0 { 1.0 } else { scale };
    let run = Run::from_fn(|lane| run.as_slice()[lane] / divisor);
    match target.first.shape().2 {
        0 => narrow(&mut target.second, place, &run),
        _ => narrow(&mut target.first, place, &run),
    }
}
