//! The stock GEMMs for Hopper.
//!
//! Each also serves with A and B swapped, which turns `row_row` into `col_col`. The common orders
//! have many tiles and the rare ones few, since each instance lengthens every first build. A
//! name with no tile has the largest of its family.

use tilewright_device::{
    Bands, ByColumns, ByRows, GlobalTensor, GlobalTensorMut, Major, WgmmaElement, WgmmaWidth,
};
use tilewright_layout::{Const, Element, StaticExtent, StridedBatch, bf16, f16};

use super::family;
use crate::gemm::{
    AddBias, AddScaled, Either, Flexible, InTeams, MainLoop, Reduced, RunTimeActivation, Scale,
    Shares, TileA, TileB, Tiles, Tiling, TmaLoader, TmaStore, warpgroup_gemm,
};

family! {
    Hopper:
    hopper_gemm for [bf16, f16] {
        row_col = Cooperative[Row, Col, 128, 256, 4];
        row_col_192x160 = Cooperative[Row, Col, 192, 160, 4];
        row_col_128x160 = Cooperative[Row, Col, 128, 160, 5];
        row_col_128x128 = PingPong[Row, Col, 128, 128, 5];
        row_col_128x80 = Cooperative[Row, Col, 128, 80, 7];
        row_row = Cooperative[Row, Row, 128, 256, 4];
        row_row_128x128 = PingPong[Row, Row, 128, 128, 5];
        col_row = Cooperative[Col, Row, 128, 256, 4];
    }
    hopper_gemm for [tf32, i8] {
        row_col = Cooperative[Row, Col, 128, 256, 4];
        row_col_128x128 = PingPong[Row, Col, 128, 128, 5];
    }
}

family! {
    HopperCluster:
    hopper_cluster_gemm for [bf16, f16] {
        row_col = InPairs[Row, Col, 128, 256, 4];
        row_row = InPairs[Row, Row, 128, 256, 4];
        col_row = InPairs[Col, Row, 128, 256, 4];
        col_col = InPairs[Col, Col, 128, 256, 4];
    }
}

family! {
    HopperSmall:
    hopper_small_gemm for [bf16, f16] {
        row_col = PingPong[Row, Col, 64, 128, 8];
        row_col_64x80 = PingPong[Row, Col, 64, 80, 10];
        row_col_64x48 = PingPong[Row, Col, 64, 48, 12];
        row_col_64x16 = PingPong[Row, Col, 64, 16, 12];
        row_row = PingPong[Row, Row, 64, 128, 8];
        col_col_64x48 = PingPong[Col, Col, 64, 48, 12];
        col_col_64x16 = PingPong[Col, Col, 64, 16, 12];
        col_row = PingPong[Col, Row, 64, 128, 8];
        any_col = WithAnyA[Col];
        any_row = WithAnyA[Row];
    }
    hopper_small_gemm for [tf32, i8] {
        row_col_64x48 = PingPong[Row, Col, 64, 48, 12];
    }
}

/// What the tensor cores make of an `f32`.
#[allow(non_camel_case_types)]
pub type tf32 = f32;

/// The order of a matrix in memory, as A's and as B's.
pub trait Order {
    /// Its major as (M, K).
    type OfA: Major;
    /// Its major as (N, K).
    type OfB: Major;
}

/// Row-major.
#[derive(Debug)]
pub enum Row {}
/// Column-major.
#[derive(Debug)]
pub enum Col {}

impl Order for Row {
    type OfA = ByRows;
    type OfB = ByColumns;
}

impl Order for Col {
    type OfA = ByColumns;
    type OfB = ByRows;
}

/// A step is 128 bytes along K, which is one swizzled row of shared memory.
pub(super) type Tile<T, const M: usize, const N: usize, const STAGES: usize> =
    Tiles<(Const<M>, Const<N>, <T as Input>::Depth), STAGES>;

type ByTma<T, A, B, Tiling, Teams, Sharers> = InTeams<
    Tiling,
    TmaLoader<T, TileA<Tiling>, <A as Order>::OfA>,
    TmaLoader<T, TileB<Tiling>, <B as Order>::OfB, Sharers>,
    Teams,
>;

type Cooperative<T, A, B, const M: usize, const N: usize, const STAGES: usize> =
    OnHopper<T, ByTma<T, A, B, Tile<T, M, N, STAGES>, Const<1>, Const<1>>, 16>;
type PingPong<T, A, B, const M: usize, const N: usize, const STAGES: usize> =
    OnHopper<T, ByTma<T, A, B, Tile<T, M, N, STAGES>, Const<2>, Const<1>>, 12>;
/// Two blocks share their loads of B. A band counts in pairs of rows.
type InPairs<T, A, B, const M: usize, const N: usize, const STAGES: usize> =
    OnHopper<T, ByTma<T, A, B, Tile<T, M, N, STAGES>, Const<1>, Const<2>>, 8>;

/// Leaves a producer warpgroup that copies for itself enough registers.
type Square<T> = Tile<T, 128, 128, 6>;
/// The producer warpgroup copies A by elements, and TMA copies B.
type WithAnyA<T, B> = OnHopper<
    T,
    InTeams<Square<T>, Flexible<T>, TmaLoader<T, TileB<Square<T>>, <B as Order>::OfB>, Const<1>>,
    12,
>;

/// The main loop `L` on inputs `T`, in bands of `BAND` rows, with every fused finish.
type OnHopper<T, L, const BAND: u32> = (
    warpgroup_gemm<Shares<Bands<BAND>>, L, Fused<T, WidthOf<L>, <T as Input>::Store<WidthOf<L>>>>,
    L,
);
pub(super) type WidthOf<L> = <<L as MainLoop>::Tiling as Tiling>::N;

type Sum<T> = <T as WgmmaElement>::Accumulator;

/// The finish of inputs `T`, in tiles `N` wide.
pub(super) type Fused<T, N, Store> =
    Reduced<Sum<T>, N, Steps<Sum<T>, <T as Input>::Addend, <N as Width>::OfC, Store>>;

/// D = activation(alpha·sums + beta·C + bias).
///
/// The second [`AddScaled`] is for a bias that is a whole matrix. That is rare, so its code is short.
pub type Steps<Sum, Addend, OfC, Store> = (
    Scale<Sum>,
    (
        AddScaled<Sum, Addend, OfC>,
        (
            AddBias<Addend>,
            (AddScaled<Sum, Addend, Const<8>>, (RunTimeActivation, Store)),
        ),
    ),
);

type Strided<T> = GlobalTensor<T, StridedBatch>;
type ByThreads<T> = GlobalTensorMut<T, StridedBatch>;
/// The result is column-major when A and B are swapped.
type ByTmaOr<T, Width, Other> =
    Either<TmaStore<T, Width, ByRows>, Either<TmaStore<T, Width, ByColumns>, Other>>;

/// A type of operand, and what its finish reads and writes.
pub trait Input: Element {
    /// The elements in 128 bytes.
    type Depth: StaticExtent;
    /// Each form that C and the bias may take.
    type Addend;
    /// Each way to store the result.
    type Store<N: Width>;
    /// Fewer: TMA stores a 16-bit result only in the order `M`, and a 32-bit one only by rows.
    type StoreIn<N: Width, M: Major>;
}

macro_rules! inputs {
    ($($half:ty),*; $($other:ty: $depth:literal),*) => {
        // One kernel serves both widths of result, which halves the number to compile.
        $(impl Input for $half {
            type Depth = Const<64>;
            type Addend = Either<Strided<Self>, Strided<f32>>;
            type Store<N: Width> = ByTmaOr<
                Self,
                N::Halves,
                ByTmaOr<f32, N::Words, Either<ByThreads<Self>, ByThreads<f32>>>,
            >;
            type StoreIn<N: Width, M: Major> = Either<
                TmaStore<Self, N::Halves, M>,
                Either<TmaStore<f32, N::Words>, Either<ByThreads<Self>, ByThreads<f32>>>,
            >;
        })*

        $(impl Input for $other {
            type Depth = Const<$depth>;
            type Addend = Strided<Sum<Self>>;
            type Store<N: Width> = ByTmaOr<Sum<Self>, N::Words, ByThreads<Sum<Self>>>;
            type StoreIn<N: Width, M: Major> = Either<TmaStore<Sum<Self>, N::Words>, ByThreads<Sum<Self>>>;
        })*
    };
}

inputs!(bf16, f16; f32: 32, i8: 128);

/// A tile's width, and the columns that its finish moves at a time.
pub trait Width: WgmmaWidth {
    /// To a 16-bit result.
    type Halves: WgmmaWidth;
    /// To a 32-bit result.
    type Words: WgmmaWidth;
    /// From C: as many as there are registers for.
    type OfC: WgmmaWidth;
}

macro_rules! widths {
    ($($width:literal: $halves:literal, $words:literal, $of_c:literal;)*) => {$(
        impl Width for Const<$width> {
            type Halves = Const<$halves>;
            type Words = Const<$words>;
            type OfC = Const<$of_c>;
        }
    )*};
}

widths! {
    16: 16, 16, 16;
    48: 48, 16, 48;
    64: 64, 32, 32;
    80: 80, 16, 48;
    128: 64, 32, 32;
    160: 32, 32, 32;
    256: 64, 32, 64;
}
