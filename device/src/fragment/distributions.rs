//! How the tensor cores spread their operands over threads.
//!
//! All are made of the same matrix: 8 rows of 16 bytes, where each lane holds 4 bytes and four
//! lanes share a row. An `f64` takes the place of those 4 bytes.

use tilewright_layout::algebra::DynLayout;
use tilewright_layout::{Const, Element, Invariant, StaticExtent, StaticLayout, shape};

use super::Distribution;
use crate::static_layout::{flat, pair};

/// An extent that tensor-core instructions tile: 8, or a multiple of 16 up to 256.
#[diagnostic::on_unimplemented(
    message = "tensor cores are not known to tile an extent of `{Self}`",
    note = "it must be 8, or a multiple of 16 up to 256",
    note = "if it is generic, add `where {Self}: MmaExtent`"
)]
pub trait MmaExtent: StaticExtent {
    /// An eighth of it.
    type Eighth: StaticExtent;
    /// A sixteenth of it, rounded down.
    type Sixteenth: StaticExtent;
}

macro_rules! extents {
    ($($extent:literal)*) => {$(
        impl MmaExtent for Const<$extent> {
            type Eighth = Const<{ $extent / 8 }>;
            type Sixteenth = Const<{ $extent / 16 }>;
        }
    )*};
}

extents!(8 16 32 48 64 80 96 112 128 144 160 176 192 208 224 240 256);

/// A warp's M × K left operand of `mma.sync`.
#[derive(Debug)]
pub struct MmaA<T, M, K>(Invariant<(T, M, K)>);

/// A warp's N × K right operand of `mma.sync`.
#[derive(Debug)]
pub struct MmaB<T, N, K>(Invariant<(T, N, K)>);

/// A warp's M × N accumulator of `mma.sync`.
#[derive(Debug)]
pub struct MmaC<M, N>(Invariant<(M, N)>);

/// A warpgroup's 64 × N accumulator of `wgmma`: an [`MmaC`] of 16 rows in each warp.
#[derive(Debug)]
pub struct WarpgroupTile<N>(Invariant<N>);

/// A warpgroup's 64 × K left operand of `wgmma`: an [`MmaA`] of 16 rows in each warp.
#[derive(Debug)]
pub struct WarpgroupA<T, K>(Invariant<(T, K)>);

/// The neighbouring columns of an operand that a lane holds.
const fn per_register<T>() -> usize {
    4_usize.div_ceil(size_of::<T>())
}

/// A warpgroup's tile, in which each warp has 16 rows as [`warp_tile`] spreads them.
const fn warpgroup_tile(columns: usize, run: usize) -> DynLayout {
    assert!(
        columns.is_multiple_of(4 * run),
        "an operand needs a multiple of 16 bytes along K"
    );
    let threads = flat([(4, 64 * run), (8, 1), (4, 16)]);
    let values = flat([(run, 64), (2, 8), (columns / (4 * run), 4 * run * 64)]);
    pair(threads, values)
}

/// A warp's tile with `run` neighbouring columns to a lane, in blocks of `height` rows.
///
/// A lane's values go through its run, then down the block, then along the columns, then down the
/// blocks.
const fn warp_tile(rows: usize, columns: usize, run: usize, height: usize) -> DynLayout {
    assert!(
        rows.is_multiple_of(height),
        "a left operand or an accumulator needs a multiple of 16 rows"
    );
    assert!(
        columns.is_multiple_of(4 * run),
        "an operand needs a multiple of 16 bytes along K"
    );
    let lanes = flat([(4, run * rows), (8, 1)]);
    let values = flat([
        (run, rows),
        (height / 8, 8),
        (columns / (4 * run), 4 * run * rows),
        (rows / height, height),
    ]);
    pair(lanes, values)
}

macro_rules! distribution {
    ([$($generics:tt)*] $name:ty: $tile:ty, $threads:ty, $values:ty, $layout:expr) => {
        impl<$($generics)*> StaticLayout for $name {
            type Shape = ($threads, $values);
            const LAYOUT: DynLayout = $layout;
        }

        impl<$($generics)*> Distribution for $name {
            type Tile = $tile;
            type Threads = $threads;
            type Values = $values;
        }
    };
}
pub(crate) use distribution;

distribution! {
    [T: Element, M: MmaExtent, K: MmaExtent] MmaA<T, M, K>:
    (M, K), shape!(4, 8), (Const<2>, Const<2>, K::Eighth, M::Sixteenth),
    warp_tile(M::SIZE, K::SIZE, per_register::<T>(), 16)
}

distribution! {
    [T: Element, N: MmaExtent, K: MmaExtent] MmaB<T, N, K>:
    (N, K), shape!(4, 8), (Const<2>, K::Eighth, N::Eighth),
    warp_tile(N::SIZE, K::SIZE, per_register::<T>(), 8)
}

distribution! {
    [M: MmaExtent, N: MmaExtent] MmaC<M, N>:
    (M, N), shape!(4, 8), (Const<2>, Const<2>, N::Eighth, M::Sixteenth),
    warp_tile(M::SIZE, N::SIZE, 2, 16)
}

distribution! {
    [N: MmaExtent] WarpgroupTile<N>:
    (Const<64>, N), shape!(4, 8, 4), (Const<2>, Const<2>, N::Eighth),
    warpgroup_tile(N::SIZE, 2)
}

distribution! {
    [T: Element, K: MmaExtent] WarpgroupA<T, K>:
    (Const<64>, K), shape!(4, 8, 4), (Const<2>, Const<2>, K::Eighth),
    warpgroup_tile(K::SIZE, per_register::<T>())
}
