//! Kernels that multiply the tiles `at` of two views of shared memory.

use tilewright_device::prelude::*;
use tilewright_layout::storage::Store;
use tilewright_layout::{Descriptor, Tensor};

/// Copies a matrix to a view of its shape, an element at a time.
#[inline]
pub fn stage<T: Element>(
    matrix: Matrix<T>,
    view: &mut Tensor<impl Store<Element = T>, impl Descriptor>,
) {
    for index in Const::<32>::share_of(0..matrix.size()) {
        view.set(index, matrix.get(index));
    }
}

/// By `wgmma`, with A in shared memory or spread as `$registers`.
#[macro_export]
macro_rules! by_wgmma {
    ($name:ident, $element:ty, $sum:ty, [$m:literal, $n:literal, $k:literal],
     $a:ty, [$($of_a:tt)*], $b:ty, [$($of_b:tt)*] $(, $registers:ty)?) => {
        #[kernel(arch = "sm_90a", threads = 128)]
        pub fn $name(
            (a, b, d): (Matrix<$element>, Matrix<$element>, MatrixMut<$sum>),
            at: ((usize, usize), (usize, usize)),
            #[shared] tiles: ($a, $b),
        ) {
            let (mut left, mut right) = (tiles.0$($of_a)*, tiles.1$($of_b)*);
            match thread_idx_x() / 32 {
                0 => stage(a, &mut left),
                1 => stage(b, &mut right),
                _ => {}
            }
            fence_async_proxy();
            sync_threads();
            let (a, b) = (left.tile::<shape!($m, $k)>(at.0), right.tile::<shape!($n, $k)>(at.1));
            $(let a = Fragment::<$element, $registers>::load(&a);)?
            let product = InFlight::start(None, &b, |sums, b| sums.gemm(&a, b));
            product.finish().store(&mut d.tile::<shape!($m, $n)>((0, 0)));
        }
    };
}

/// By `mma.sync`, once with B in registers and once more with B in shared memory.
#[macro_export]
macro_rules! by_mma_sync {
    ($name:ident, $arch:tt, $element:ty, $sum:ty, [$m:literal, $n:literal, $k:literal],
     $a:ty, [$($of_a:tt)*], $b:ty, [$($of_b:tt)*]) => {
        #[kernel(arch = $arch, threads = 32)]
        pub fn $name(
            (a, b, d): (Matrix<$element>, Matrix<$element>, MatrixMut<$sum>),
            at: ((usize, usize), (usize, usize)),
            #[shared] tiles: ($a, $b),
        ) {
            let (mut left, mut right) = (tiles.0$($of_a)*, tiles.1$($of_b)*);
            stage(a, &mut left);
            stage(b, &mut right);
            sync_warp();
            let a = Fragment::<$element, _>::load(&left.tile::<shape!($m, $k)>(at.0));
            let b = right.tile::<shape!($n, $k)>(at.1);
            let mut sums = Fragment::<$sum, MmaC<Const<$m>, Const<$n>>>::zeros();
            sums.gemm(&a, &Fragment::load(&b));
            sums.gemm_shared(&a, &b);
            (sums / 2 as $sum).store(&mut d.tile::<shape!($m, $n)>((0, 0)));
        }
    };
}
