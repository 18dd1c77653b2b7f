//! Matrix products, made of parts that an author can replace one at a time.
//!
//! [`warpgroup_gemm`], for Hopper, is a [`Schedule`], a [`MainLoop`] and a [`Finish`].
//! [`multistage_gemm`], for Ampere and later, is an [`Engine`], two [`Loader`]s and an [`Output`].
//!
//! Operands are batches with K as their second mode: A is (M, K, matrices), B is (N, K, matrices),
//! and each result is A·Bᵀ.

mod activation;
mod direct;
mod engine;
mod epilogue;
mod finish;
mod flexible;
mod groups;
mod hopper;
mod loader;
mod main_loop;
mod multistage;
mod output;
mod patches;
mod promoting;
mod reduce;
mod schedule;
mod stacked;
mod tiling;
mod unfolding;

pub use activation::{Activate, Activation, RunTimeActivation};
pub use direct::direct_gemm;
pub use engine::{Engine, MultiplyAdds, TensorCores};
#[allow(deprecated)]
pub use epilogue::{Epilogue, TmaEpilogue, hopper_gemm};
pub use finish::{
    AddBias, AddBiasHost, AddScaled, AddScaledHost, Addend, Arrivals, Finish, PartialSums,
    PixelStore, RaggedStore, RaggedStoreHost, Reduced, ReducedHost, Room, Scale, ScaleColumns,
    ScaleColumnsHost, Slab, SlabOf, Step, Sums, ThroughShared, ThroughSharedHost, TmaStore,
};
pub use flexible::{Conjugate, Flexible, FlexibleHost, Triangle};
pub use groups::{GroupLoader, GroupLoaderHost, Groups, GroupsHost};
pub use hopper::warpgroup_gemm;
pub use loader::{Loader, Operand, TmaLoader, VectorLoader};
pub use main_loop::{Cooperative, InTeams, MainLoop, PingPong, ProducerOf};
pub use multistage::multistage_gemm;
pub use output::{Either, EitherHost, Linear, LinearHost, Output};
pub use patches::{FilterLoader, FilterLoaderHost, PatchLoader, Weights};
pub use promoting::{Promoting, SCALE_BLOCK, Scaled, ScaledHost};
pub use reduce::{Partials, sum_partials};
pub(crate) use schedule::check_covers;
pub use schedule::{Division, Schedule, Shares};
pub use stacked::Stacked;
pub use tiling::{TileA, TileB, TileD, Tiles, Tiling, tile_counts};
#[doc(hidden)]
pub use unfolding::{UNFOLD_TILE, unfold};
