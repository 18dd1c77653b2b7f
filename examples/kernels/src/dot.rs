//! A dot product in the style of Rust-CUDA and CUDA C++: by threads and indices, with no tiles.

use tilewright_device::prelude::*;

/// The threads of a block.
pub const THREADS: usize = 256;
const WARPS: usize = THREADS / thread::WARP_SIZE;

/// Adds the dot product of `a` and `b` to `total[0]`. Launch a thread for each element.
#[kernel(threads = THREADS)]
pub fn dot(
    a: Vector<f32>,
    b: Vector<f32>,
    mut total: VectorMut<f32>,
    #[shared] mut of_warps: LdsTile<f32, layout!(WARPS)>,
) {
    let index = thread::index_1d();
    let mut sum = 0.0;
    if index < a.size() {
        sum = a.get(index) * b.get(index);
    }

    for distance in [16, 8, 4, 2, 1] {
        sum += warp::shuffle_down(sum, distance);
    }
    let warp = thread::warp_idx().get();
    if thread::lane_idx() == 0 {
        of_warps.set(warp, sum);
    }
    thread::sync_threads();

    if thread::thread_idx_x() == 0 {
        let of_block = (0..WARPS).map(|warp| of_warps.get(warp)).sum();
        total.atomic(0).fetch_add(of_block);
    }
}
