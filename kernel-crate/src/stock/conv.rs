//! The stock convolutions: the GEMM kernels over an im2col view.

use tilewright_device::{ByRows, GlobalTensor};
use tilewright_layout::{Const, bf16, f16, shape};

use super::ampere::{Input, OnAmpere, Real, Scalars};
use super::family;
use super::hopper::{OnHopper, Square};
use crate::conv::Im2col;
use crate::gemm::{
    Cooperative, Flexible, MultiplyAdds, TensorCores, TileB, Tiles, TmaLoader, VectorLoader,
    direct_gemm,
};

family! {
    Hopper:
    hopper_conv for [bf16, f16] { = Wide[]; }
}

family! {
    HopperSmall:
    hopper_small_conv for [bf16, f16] {
        = Gathered[Narrow];
        by_element = OnHopperByElement[];
    }
}

family! {
    Multistage:
    multistage_conv for [bf16, f16] { = InVectors[8]; }
    multistage_conv for [f32] { = InVectors[4]; }
}

family! {
    ByElement:
    flexible_conv for [bf16, f16] { = HalvesByElement[]; }
    flexible_conv for [f32] { = InElements[Scalars<f32, 128, 4>]; }
}

family! {
    Direct:
    direct_conv for [bf16, f16, f32] { = ThreadForEach[]; }
}

type Narrow = Tiles<shape!(128, 64, 64), 6>;
/// For channels that make no vectors, where a thread holds every element that it copies.
type Shallow = Tiles<shape!(128, 64, 32), 4>;

type Pixels<T> = GlobalTensor<T, Im2col<1>>;

type Wide<T> = Gathered<T, Square<T>>;
type Gathered<T, Tiling> = OnHopper<
    T,
    Cooperative<Tiling, VectorLoader<T, Im2col<8>>, TmaLoader<T, TileB<Tiling>, ByRows>>,
    16,
>;
type OnHopperByElement<T> = OnHopper<T, Cooperative<Shallow, Pixels<T>, Flexible<T>>, 16>;

type InVectors<T, const V: usize> =
    OnAmpere<T, <T as Real>::InVectors, VectorLoader<T, Im2col<V>>, <T as Real>::Rows>;
type InElements<T, Parts> = OnAmpere<T, Parts, Pixels<T>, Flexible<T>>;
type HalvesByElement<T> = InElements<T, (Shallow, TensorCores<T, shape!(32, 32)>)>;

type ThreadForEach<T> = (
    direct_gemm<Im2col<1>, T, <T as Input>::Output>,
    (Tiles<shape!(1, 1, 1), 1>, MultiplyAdds<T, Const<1>>),
);
