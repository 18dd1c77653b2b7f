//! Shuffles, votes and reductions. Each thread writes a row of results.

use tilewright_device::prelude::*;

#[kernel(threads = 64)]
pub fn shuffles<T: Element>(values: Vector<T>, mut results: MatrixMut<T>) {
    let thread = thread_idx_x();
    let value = values.get(thread);
    results.set((thread, 0), warp::shuffle(value, 3 * thread));
    results.set((thread, 1), warp::shuffle_xor(value, 5));
    results.set((thread, 2), warp::shuffle_up(value, 3));
    results.set((thread, 3), warp::shuffle_down(value, 3));
    results.set((thread, 4), warp::broadcast(value).get());
    let pair = values.tile::<Const<2>>(thread / 2);
    results.set((thread, 5), warp::broadcast_tensor(&pair)[1]);
}

instantiate! {
    pub shuffles_u8 = shuffles<u8>;
    pub shuffles_u64 = shuffles<u64>;
}

#[kernel(threads = 64)]
pub fn votes(mut results: VectorMut<u32>) {
    let thread = thread_idx_x();
    results.set(thread, warp::ballot(thread.is_multiple_of(3)).get());
}

/// The grid's first `voters` threads vote yes, in their warp and in their block.
#[kernel(threads = 64)]
pub fn polls(voters: usize, mut results: MatrixMut<u32>) {
    let index = thread::index_1d();
    let votes = index < voters;
    thread::nanosleep(10);
    results.set((index, 0), warp::all(votes).into());
    results.set((index, 1), warp::any(votes).into());
    results.set((index, 2), thread::sync_threads_and(votes).into());
    results.set((index, 3), thread::sync_threads_or(votes).into());
    results.set((index, 4), thread::sync_threads_count(votes) as u32);
}

#[kernel(threads = THREADS)]
pub fn reductions<const THREADS: usize>(
    values: Vector<i64>,
    mut results: MatrixMut<i64>,
    #[shared] mut block: BlockReducer<i64>,
) {
    let thread = thread_idx_x();
    let value = values.get(thread);
    results.set((thread, 0), block.reduce(value, |a, b| a + b));
    results.set((thread, 1), block.reduce(value, i64::max));
    results.set((thread, 2), warp::reduce(value, |a, b| a + b));
}

instantiate! {
    pub reductions_32 = reductions<32>;
    pub reductions_48 = reductions<48>;
    pub reductions_160 = reductions<160>;
    pub reductions_1024 = reductions<1024>;
}

/// The first `warps` warps count their lanes, though the second has only 16.
#[kernel(threads = 48)]
pub fn count_lanes(warps: usize, mut counts: VectorMut<u32>) {
    if thread_idx_x() / 32 < warps {
        counts.set(thread_idx_x(), warp::reduce(1, |a, b| a + b));
    }
}
