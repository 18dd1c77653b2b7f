//! The first half of a gated MLP in one Hopper kernel: silu(X·Gateᵀ) ⊙ (X·Upᵀ).

use tilewright_device::prelude::*;
use tilewright_device::{Bands, ByRows};
use tilewright_kernels::gemm::{
    Cooperative, Finish, Shares, Slab, Stacked, Sums, TileA, TileB, Tiles, TmaLoader, TmaStore,
    warpgroup_gemm,
};

/// The tiling of the result: M, N and K of one step, and the number of stages.
pub type Narrow = Tiles<shape!(128, 128, 64), 4>;
/// The tiling of the product: 128 columns of X·Gateᵀ, then the same 128 of X·Upᵀ.
type Wide = Tiles<shape!(128, 256, 64), 4>;

type Inputs = TmaLoader<bf16, TileA<Wide>, ByRows>;
type Weights = Stacked<bf16, TileB<Narrow>>;
/// Rounds to bf16, and stores by TMA, 64 columns at a time, which must divide those of `Narrow`.
type Output = TmaStore<bf16, Const<64>>;

/// Gates one half of the accumulators by the other, and stores the result.
#[derive(Argument)]
#[argument(host = SwiGluHost)]
pub struct SwiGlu {
    /// The result, of shape (M, N, matrices).
    pub output: Output,
}

impl Finish<Wide, f32> for SwiGlu {
    type Staging = <Output as Finish<Narrow, f32>>::Staging;

    fn finish(&mut self, slab: &Slab<Wide>, sums: Sums<Wide, f32>, staging: &mut Self::Staging) {
        let (gate, up) = sums.halves::<Const<128>>(); // (64, 128) each
        let hidden = gate.map(math::silu) * up;
        let slab = slab.narrowed::<Narrow>();
        self.output.finish(&slab, hidden, staging);
    }
}

instantiate! {
    /// The stock schedule and main loop, with our finish.
    pub swiglu = warpgroup_gemm<Shares<Bands<8>>, Cooperative<Wide, Inputs, Weights>, SwiGlu>;
}
