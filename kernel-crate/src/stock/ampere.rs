//! The stock GEMMs for Ampere and everything later.

use num_complex::Complex;
use tilewright_device::{Bands, instantiate};
use tilewright_layout::{Const, Layout, Multiple, bf16, f16, shape};

use super::family;
use super::hopper::{Col, Row};
use crate::gemm::{
    Either, Flexible, Linear, MultiplyAdds, TensorCores, Tiles, VectorLoader, multistage_gemm,
    sum_partials,
};

family! {
    Multistage:
    multistage_gemm for [bf16, f16, i8, tf32, f32, f64, f64_sm90] {
        row_col = InVectors[Row, Col];
        row_row = InVectors[Row, Row];
        col_row = InVectors[Col, Row];
        col_col = InVectors[Col, Col];
    }
}

family! {
    ByElement:
    flexible_gemm for [bf16, f16, i8, tf32, f32, f64, c32, c64] {
        = InElements[];
    }
}

/// An `f32` for the tensor cores.
#[derive(Debug)]
#[allow(non_camel_case_types)]
pub enum tf32 {}
/// An `f64` for the tensor cores of Hopper.
#[derive(Debug)]
#[allow(non_camel_case_types)]
pub enum f64_sm90 {}
#[allow(non_camel_case_types)]
type c32 = Complex<f32>;
#[allow(non_camel_case_types)]
type c64 = Complex<f64>;

/// The parts that suit a type of operand.
pub trait Input {
    /// What it is in memory.
    type Element;
    /// What takes the sums.
    type Output;
    /// The tiles and the engine for operands that move by elements.
    type ByElement: Parts;
}

/// The same for a type that can move in vectors.
pub trait Real: Input {
    /// The tiles and the engine.
    type InVectors: Parts;
    /// The loader of an operand that is contiguous along K.
    type Rows;
    /// That of one that is contiguous along M or N.
    type Columns;
}

/// A pair of a tiling and an engine.
pub trait Parts {
    /// The first.
    type Tiling;
    /// The second.
    type Engine;
}

impl<Tiling, Engine> Parts for (Tiling, Engine) {
    type Tiling = Tiling;
    type Engine = Engine;
}

macro_rules! inputs {
    ($($name:ty: $element:ty => $output:ty, $by_element:ty $(, $vector:literal => $in_vectors:ty)?;)*) => {$(
        impl Input for $name {
            type Element = $element;
            type Output = $output;
            type ByElement = $by_element;
        }

        $(impl Real for $name {
            type InVectors = $in_vectors;
            type Rows = Rows<Self::Element, $vector>;
            type Columns = Columns<Self::Element, $vector>;
        })?
    )*};
}

// Each has its output, its parts by element, and the length of its vectors with their parts.
inputs! {
    bf16: bf16 => Halves<bf16>, (Shallow<32>, EightWarps<bf16>), 8 => (Deep<64>, FourWarps<bf16>);
    f16: f16 => Halves<f16>, (Shallow<32>, EightWarps<f16>), 8 => (Deep<64>, FourWarps<f16>);
    i8: i8 => Plain<i32>, (Shallow<32>, EightWarps<i8>), 16 => (Shallow<64>, FourWarps<i8>);
    tf32: f32 => Plain<f32>, (Shallow<16>, EightWarps<f32>), 4 => (Shallow<16>, FourWarps<f32>);
    f32: f32 => Plain<f32>, Scalars<f32, 128, 4>, 4 => Scalars<f32, 128, 4>;
    f64: f64 => Plain<f64>, Doubles<64, 32>, 2 => Doubles<128, 64>;
    f64_sm90: f64 => Plain<f64>, Doubles<64, 32, true>, 2 => Doubles<128, 64, true>;
    c32: c32 => Plain<c32>, Scalars<c32, 64, 2>;
    c64: c64 => Plain<c64>, Scalars<c64, 32, 1>;
}

/// Three stages of 128 bytes along K fit the 99 KB of a consumer card.
type Deep<const K: usize> = Tiles<(Const<128>, Const<128>, Const<K>), 3>;
/// Half as deep, since a thread holds every element that it copies.
type Shallow<const K: usize> = Tiles<(Const<128>, Const<128>, Const<K>), 4>;
/// On a tile of 128 × 128, this reads shared memory least.
type FourWarps<T> = TensorCores<T, shape!(64, 64)>;
/// This leaves each thread half as many elements to copy.
type EightWarps<T> = TensorCores<T, shape!(64, 32)>;
/// Four warps on tiles of `ROWS` × 64, each with `WARP_ROWS` × 32.
type Doubles<const ROWS: usize, const WARP_ROWS: usize, const FOR_HOPPER: bool = false> = (
    Tiles<(Const<ROWS>, Const<64>, Const<16>), 3>,
    TensorCores<f64, (Const<WARP_ROWS>, Const<32>), FOR_HOPPER>,
);
/// Plain multiply-adds on a square of 32 vectors.
pub(super) type Scalars<T, const SIDE: usize, const V: usize> = (
    Tiles<(Const<SIDE>, Const<SIDE>, Const<16>), 3>,
    MultiplyAdds<T, Const<V>>,
);

type Plain<T> = Linear<T, T>;
/// One kernel serves both widths of output, which halves the number to compile.
type Halves<T> = Either<Linear<f32, T>, Plain<f32>>;

/// A batch that is contiguous along K, in vectors of `V`.
pub type Rows<T, const V: usize> =
    VectorLoader<T, Layout<(usize, Multiple<V>, usize), (Multiple<V>, Const<1>, Multiple<V>)>>;
/// A batch that is contiguous along M or N, in vectors of `V`.
pub type Columns<T, const V: usize> =
    VectorLoader<T, Layout<(Multiple<V>, usize, usize), (Const<1>, Multiple<V>, Multiple<V>)>>;

/// The loaders of a matrix of `T` in one order.
pub trait Loaders<T> {
    /// As A.
    type OfA;
    /// As B.
    type OfB;
}

impl<T: Real> Loaders<T> for Row {
    type OfA = T::Rows;
    type OfB = T::Columns;
}

impl<T: Real> Loaders<T> for Col {
    type OfA = T::Columns;
    type OfB = T::Rows;
}

pub(super) type OnAmpere<T, P, A, B> = (
    multistage_gemm<
        <P as Parts>::Tiling,
        <P as Parts>::Engine,
        A,
        B,
        <T as Input>::Output,
        Bands<8>,
    >,
    P,
);
type InVectors<T, A, B> =
    OnAmpere<T, <T as Real>::InVectors, <A as Loaders<T>>::OfA, <B as Loaders<T>>::OfB>;
type InElements<T> = OnAmpere<T, <T as Input>::ByElement, AnyStrides<T>, AnyStrides<T>>;
type AnyStrides<T> = Flexible<<T as Input>::Element>;

instantiate! {
    /// Ends a split product whose result is `bf16`.
    pub gemm_sum_partials_bf16 = sum_partials<f32, Linear<f32, bf16>>;
    /// Ends a split product whose result is `f16`.
    pub gemm_sum_partials_f16 = sum_partials<f32, Linear<f32, f16>>;
    /// Ends a split product whose result is `f32`.
    pub gemm_sum_partials_f32 = sum_partials<f32, Plain<f32>>;
    /// Ends a split product whose result is `f64`.
    pub gemm_sum_partials_f64 = sum_partials<f64, Plain<f64>>;
    /// Ends a split product whose result is `i32`.
    pub gemm_sum_partials_i32 = sum_partials<i32, Plain<i32>>;
    /// Ends a split product whose result is `Complex<f32>`.
    pub gemm_sum_partials_c32 = sum_partials<c32, Plain<c32>>;
    /// Ends a split product whose result is `Complex<f64>`.
    pub gemm_sum_partials_c64 = sum_partials<c64, Plain<c64>>;
}
