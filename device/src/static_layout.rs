//! Short forms for the layouts that this crate computes at compile time.

use tilewright_layout::algebra::{AlgebraError, DynLayout, DynSwizzle};
use tilewright_layout::message;

/// The value, or a compile error in the algebra's own words.
pub(crate) const fn checked<T: Copy>(result: Result<T, AlgebraError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => message!("{error}").panic(),
    }
}

/// The layout of two modes.
pub(crate) const fn pair(first: DynLayout, second: DynLayout) -> DynLayout {
    checked(DynLayout::tuple(&[first, second]))
}

/// The layout with these (extent, stride) leaves.
pub(crate) const fn flat<const N: usize>(leaves: [(usize, usize); N]) -> DynLayout {
    let mut modes = [DynLayout::leaf(1, 0); N];
    let mut leaf = 0;
    while leaf < N {
        modes[leaf] = DynLayout::leaf(leaves[leaf].0, leaves[leaf].1);
        leaf += 1;
    }
    checked(DynLayout::tuple(&modes))
}

/// The swizzle that moves `chunks` chunks of `chunk` elements by the lines of `line` elements.
pub(crate) const fn swizzle(chunks: usize, chunk: usize, line: usize) -> DynSwizzle {
    checked(DynSwizzle::new(
        chunks.ilog2(),
        chunk.ilog2(),
        (line / chunk).ilog2() as i32,
    ))
}
