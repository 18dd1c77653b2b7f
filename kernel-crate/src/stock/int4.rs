//! The stock products with 4-bit weights. A name ends in the rows of activations that a tile has.

use tilewright_device::{Bands, ByColumns, GlobalTensor, GlobalTensorMut};
use tilewright_layout::{Const, Layout, Multiple, StridedBatch, bf16, f16};

use super::{Arithmetic, Form, Formed, family};
use crate::gemm::{
    AddBias, Either, Reduced, Shares, Tiles, Tiling, TmaStore, VectorLoader, warpgroup_gemm,
};
use crate::int4::{FirstColumns, Unpacking, multistage_int4_gemm};

family! {
    Hopper:
    int4_hopper for [bf16, f16] {
        m16 = Narrow[16, 128, 12];
        m64 = Narrow[64, 128, 8];
        m256 = Wide[256, 64, 5];
    }
}

family! {
    Multistage:
    int4_multistage for [bf16, f16] {
        m16 = OnAmpere[16, 128, 3];
        m64 = OnAmpere[64, 64, 3];
    }
}

/// Two slabs of weights by `N` rows of activations.
type Tile<const N: usize, const K: usize, const STAGES: usize> =
    Tiles<(Const<128>, Const<N>, Const<K>), STAGES>;

/// A tile's weights have an eighth of the bytes of its widest activations, so the bands are tall.
pub type Schedule = Shares<Bands<32>>;

/// Adds up a tile's parts, adds the bias and stores.
pub type Finished<E, Room, Store> =
    Reduced<f32, Room, (AddBias<GlobalTensor<E, StridedBatch>>, Store)>;

type ByThreads<E> = GlobalTensorMut<E, StridedBatch>;
/// The kernels see a row-major result transposed.
type ByTmaOrThreads<E> = Either<TmaStore<E, Const<64>, ByColumns>, ByThreads<E>>;

type OnHopper<E, T, Room, Store> = (
    warpgroup_gemm<Schedule, Unpacking<E, T>, Finished<E, Room, Store>>,
    Unpacking<E, T>,
);
type Narrow<E, const N: usize, const K: usize, const STAGES: usize> =
    OnHopper<E, Tile<N, K, STAGES>, FirstColumns<Const<N>>, ByThreads<E>>;
/// It has no registers to spare for leaving columns out of its parts.
type Wide<E, const N: usize, const K: usize, const STAGES: usize> =
    OnHopper<E, Tile<N, K, STAGES>, Const<N>, ByTmaOrThreads<E>>;

/// Activations in whole vectors along K.
type Rows<E> =
    VectorLoader<E, Layout<(usize, Multiple<8>, usize), (Multiple<8>, Const<1>, Multiple<8>)>>;

type OnAmpere<E, const N: usize, const K: usize, const STAGES: usize> = (
    multistage_int4_gemm<
        E,
        Tile<N, K, STAGES>,
        Rows<E>,
        Schedule,
        Finished<E, FirstColumns<Const<N>>, ByThreads<E>>,
        2,
    >,
    ByMmaSync<Tile<N, K, STAGES>>,
);

/// What tells the form of a kernel for Ampere.
#[derive(Debug)]
pub struct ByMmaSync<T>(core::marker::PhantomData<T>);

impl<T: Tiling> Formed for ByMmaSync<T> {
    const FORM: Form = super::form::form::<T>(Arithmetic::MmaSync, 1);
}

impl<E, T: Tiling> Formed for Unpacking<E, T> {
    const FORM: Form = super::form::form::<T>(Arithmetic::Wgmma, 1);
}
