//! The stock products of 8-bit floats, named by the types of A and of B. Both are contiguous along K.
//!
//! Each takes every kind of scales and of result. The pairs with e5m2 are rare, and have one tile.

use tilewright_device::{Bands, ByRows, GlobalTensorMut};
use tilewright_layout::{Const, StridedBatch, bf16, e4m3, e5m2, f16};

use super::family;
use crate::gemm::{
    Either, Promoting, Reduced, ScaleColumns, Shares, Tiles, TmaLoader, TmaStore, warpgroup_gemm,
};

family! {
    Scaled:
    scaled_gemm for [e4m3] {
        e4m3_128x256_pairs = Dense[e4m3, 128, 256, 4, 128, 64, 2, 8];
        e4m3_128x256 = Dense[e4m3, 128, 256, 4, 128, 64, 1, 16];
        e4m3_64x32 = Dense[e4m3, 64, 32, 16, 32, 32, 1, 16];
    }
    scaled_gemm for [e4m3, e5m2] {
        e4m3_128x128 = Square[e4m3];
        e5m2_128x128 = Square[e5m2];
    }
}

/// A step, and a block of scales along K.
type Depth = Const<128>;

type Square<A, B> = Dense<A, B, 128, 128, 6, 128, 64, 1, 12>;

/// After the tile and its stages come the columns of one product and of one 16-bit store, the
/// blocks that share their loads of B, and the rows of a band.
type Dense<
    A,
    B,
    const M: usize,
    const N: usize,
    const STAGES: usize,
    const WIDTH: usize,
    const STORED: usize,
    const SHARERS: usize,
    const BAND: u32,
> = Divided<
    Promoting<
        Tiles<(Const<M>, Const<N>, Depth), STAGES>,
        TmaLoader<A, (Const<M>, Depth), ByRows>,
        TmaLoader<B, (Const<N>, Depth), ByRows, Const<SHARERS>>,
        Const<WIDTH>,
    >,
    Reduced<f32, Const<N>, (ScaleColumns, Store<STORED>)>,
    BAND,
>;

type Divided<L, F, const BAND: u32> = (warpgroup_gemm<Shares<Bands<BAND>>, L, F>, L);

/// Each type of result. By TMA, a 16-bit one leaves `WIDTH` columns at a time.
type Store<const WIDTH: usize> = Either<
    TmaStore<bf16, Const<WIDTH>>,
    Either<TmaStore<f16, Const<WIDTH>>, Either<TmaStore<f32, Const<32>>, ByThreads>>,
>;
type ByThreads = Either<Strided<bf16>, Either<Strided<f16>, Strided<f32>>>;
type Strided<T> = GlobalTensorMut<T, StridedBatch>;
