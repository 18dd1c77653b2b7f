//! The stock grouped products. A is row-major, and a name ends in the order of B's matrices.

use tilewright_device::{Bands, ByColumns, ByRows};
use tilewright_layout::{Const, bf16, e4m3, f16};

use super::family;
use crate::gemm::{
    Cooperative, Either, GroupLoader, Groups, MainLoop, Promoting, RaggedStore, ScaleColumns,
    Tiles, TmaLoader, warpgroup_gemm,
};

family! {
    Grouped:
    grouped_gemm for [bf16] {
        col = Halves[ByRows];
        row = Halves[ByColumns];
    }
    grouped_gemm for [e4m3] {
        col = Bytes[ByRows];
    }
}

type Halves<T, Major> =
    InGroups<Cooperative<Tile<Const<64>>, Left<T, Const<64>>, Right<T, Const<64>, Major>>, Store>;
type Bytes<T, Major> = InGroups<
    Promoting<Tile<Const<128>>, Left<T, Const<128>>, Right<T, Const<128>, Major>, Const<128>>,
    (ScaleColumns, Store),
>;

type Tile<K> = Tiles<(Const<128>, Const<256>, K), 4>;
type Left<T, K> = GroupLoader<T, Const<128>, K>;
type Right<T, K, Major> = TmaLoader<T, (Const<256>, K), Major>;
type Store = Either<
    RaggedStore<bf16, Const<64>>,
    Either<RaggedStore<f16, Const<64>>, RaggedStore<f32, Const<32>>>,
>;

type InGroups<L, F> = (
    warpgroup_gemm<Groups<<L as MainLoop>::Tiling, Bands<16>>, L, F>,
    L,
);
