//! The stock convolutions: the GEMM kernels with an im2col view for A.
//!
//! The gradient of an image is a forward convolution too. That of a filter, named `wgrad`, has the
//! view's transpose for A, and the gradient of the result for B.

use tilewright_device::{Bands, ByColumns, ByRows, GatheredPatches, instantiate};
use tilewright_layout::{Const, bf16, f16, shape};

use super::ampere::{self, OnAmpere, Real, Scalars, tf32};
use super::family;
use super::hopper::{Fused, Input, Tile, WidthOf};
use crate::conv::{grouped_conv, grouped_filter_gradient};
use crate::gemm::{
    Cooperative, Either, FilterLoader, Flexible, InTeams, MainLoop, MultiplyAdds, Operand,
    PatchLoader, PixelStore, Shares, TensorCores, TileA, TileB, Tiles, TmaLoader, unfold,
    warpgroup_gemm,
};

family! {
    Hopper:
    hopper_conv for [bf16, f16] {
        = Forward[256, 4, 1];
        tile_128x128 = Forward[128, 5, 2];
        gather = Gathered[];
        wgrad = OfFilter[256, 4, 1];
        wgrad_128x128 = OfFilter[128, 6, 1];
    }
    hopper_conv for [tf32] { = InWords[128, 5, 2]; }
}

family! {
    HopperSmall:
    hopper_small_conv for [bf16, f16] {
        = Forward[64, 6, 2];
        tile_128x16 = FewFilters[];
        by_element = OnHopperByElement[];
        wgrad = OfFilter[64, 8, 1];
    }
}

family! {
    Multistage:
    multistage_conv for [bf16, f16] { = InVectors[8]; wgrad = OfFilterInVectors[8]; }
    multistage_conv for [tf32, f32] { = InVectors[4]; wgrad = OfFilterInVectors[4]; }
}

family! {
    ByElement:
    flexible_conv for [bf16, f16] { = HalvesByElement[]; }
    flexible_conv for [f32] { = InElements[Scalars<f32, 128, 4>]; }
}

family! {
    Direct:
    direct_conv for [bf16, f16, f32] { = InGroups[]; wgrad = OfFilterInGroups[]; }
}

instantiate! {
    /// Folds an image of 2-byte elements.
    pub unfold_2_bytes = unfold<u16>;
    /// Folds an image of 4-byte elements.
    pub unfold_4_bytes = unfold<u32>;
}

/// Convolutions are never swapped, so the result has A's major, but for planes of partial sums.
type OnHopper<T, L> = Storing<T, L, Store<T, L>>;
type Storing<T, L, Store> = (
    warpgroup_gemm<Shares<Bands<16>>, L, Fused<T, WidthOf<L>, Store>>,
    L,
);
type Store<T, L> = <T as Input>::StoreIn<WidthOf<L>, <<L as MainLoop>::A as Operand>::Major>;

type ByTma<T, const N: usize, const STAGES: usize, const TEAMS: usize> = InTeams<
    Tile<T, 128, N, STAGES>,
    PatchLoader<T, TileA<Tile<T, 128, N, STAGES>>>,
    FilterLoader<T, Const<N>, <T as Input>::Depth>,
    Const<TEAMS>,
>;
/// It can also store one phase of an image's gradient.
type Forward<T, const N: usize, const STAGES: usize, const TEAMS: usize> = Storing<
    T,
    ByTma<T, N, STAGES, TEAMS>,
    Either<PixelStore<T, Const<64>>, <T as Input>::StoreIn<Const<N>, ByRows>>,
>;
/// For a network's last layer, and the input's gradient of its first.
type FewFilters<T> = OnHopper<T, ByTma<T, 16, 8, 2>>;
/// On Hopper, the type of a `tf32` operand is its element's.
type InWords<T, const N: usize, const STAGES: usize, const TEAMS: usize> =
    OnHopper<<T as ampere::Input>::Element, ByTma<<T as ampere::Input>::Element, N, STAGES, TEAMS>>;
type OfFilter<T, const N: usize, const STAGES: usize, const TEAMS: usize> = OnHopper<
    T,
    InTeams<
        Tile<T, 128, N, STAGES>,
        PatchLoader<T, TileA<Tile<T, 128, N, STAGES>>, ByColumns>,
        TmaLoader<T, TileB<Tile<T, 128, N, STAGES>>, ByColumns>,
        Const<TEAMS>,
    >,
>;

/// What TMA cannot load is mostly groups that are narrower than a step.
type Narrow = Tiles<shape!(128, 64, 64), 6>;
type Gathered<T> =
    OnHopper<T, Cooperative<Narrow, GatheredPatches<T, 8>, TmaLoader<T, TileB<Narrow>, ByRows>>>;

/// For channels that make no vectors, where a thread holds every element that it copies.
type Shallow = Tiles<shape!(128, 64, 32), 4>;
type OnHopperByElement<T> = OnHopper<T, Cooperative<Shallow, GatheredPatches<T, 1>, Flexible<T>>>;

type InVectors<T, const V: usize> = OnAmpere<
    T,
    <T as Gathering>::Parts,
    GatheredPatches<<T as ampere::Input>::Element, V>,
    <T as Real>::Rows,
>;
type OfFilterInVectors<T, const V: usize> = OnAmpere<
    T,
    <T as Gathering>::Parts,
    GatheredPatches<<T as ampere::Input>::Element, V, ByColumns>,
    <T as Real>::Columns,
>;
type InElements<T, Parts> = OnAmpere<T, Parts, GatheredPatches<T, 1>, Flexible<T>>;
type HalvesByElement<T> = InElements<T, (Shallow, TensorCores<T, shape!(32, 32)>)>;

type InGroups<T> = (grouped_conv<T, <T as ampere::Input>::Output>, Untiled<T>);
type OfFilterInGroups<T> = (
    grouped_filter_gradient<T, <T as ampere::Input>::Output>,
    Untiled<T>,
);
/// Their boxes are chosen for each problem.
type Untiled<T> = (Tiles<shape!(1, 1, 1), 1>, MultiplyAdds<T, Const<1>>);

/// The tiles and the engine that leave a thread registers for the rows that it gathers.
pub trait Gathering {
    /// The pair of them.
    type Parts;
}

impl Gathering for bf16 {
    type Parts = (
        Tiles<shape!(128, 128, 32), 4>,
        TensorCores<Self, shape!(64, 64)>,
    );
}

impl Gathering for f16 {
    type Parts = (
        Tiles<shape!(128, 128, 32), 4>,
        TensorCores<Self, shape!(64, 64)>,
    );
}

impl Gathering for tf32 {
    type Parts = <Self as Real>::InVectors;
}

impl Gathering for f32 {
    type Parts = <Self as Real>::InVectors;
}
