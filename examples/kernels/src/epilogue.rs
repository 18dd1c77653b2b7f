//! A finish of one's own on the stock Hopper GEMM: embeddings that leave it with unit length.

use tilewright_device::prelude::*;
use tilewright_device::{Bands, ByRows};
use tilewright_kernels::gemm::{
    Cooperative, Finish, Shares, Slab, Sums, TileA, TileB, Tiles, TmaLoader, warpgroup_gemm,
};

/// The longest embedding. A whole row must be in one tile to be measured.
const WIDTH: usize = 128;
/// M, N and K of one step, and the stages.
pub type Tiling = Tiles<shape!(128, WIDTH, 64), 4>;
type Operand<Tile> = TmaLoader<bf16, Tile, ByRows>;

/// Scales each row of one product to unit length, while it is still in registers.
#[derive(Argument)]
#[argument(host = NormalizeHost)]
pub struct Normalize {
    /// The result.
    pub output: AlignedMatrixMut<bf16, 2>,
    /// What is added to each squared length, so that a row of zeros stays zero.
    pub epsilon: f32,
}

impl Finish<Tiling, f32> for Normalize {
    type Staging = ();

    fn finish(&mut self, slab: &Slab<'_, Tiling>, sums: Sums<Tiling, f32>, _: &mut ()) {
        let work = slab.work;
        assert!(work.column == 0, "a row is longer than the tile");
        assert!(work.plane == 0, "it takes one product");
        let squares = (sums * sums).reduce_rows(|a, b| a + b); // (64, 1)
        let unit = sums * (squares + self.epsilon).map(math::rsqrt); // (64, WIDTH)
        unit.convert().store(&mut slab.of(self.output.view_mut()));
    }
}

instantiate! {
    /// The stock schedule and main loop, with our finish.
    pub embed = warpgroup_gemm<
        Shares<Bands<8>>,
        Cooperative<Tiling, Operand<TileA<Tiling>>, Operand<TileB<Tiling>>>,
        Normalize,
    >;
}
