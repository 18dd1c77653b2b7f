//! A Hopper convolution with a finish of one's own: a PReLU, whose slope is learned for each channel.

use tilewright_device::prelude::*;
use tilewright_device::{Bands, ByRows, GlobalTensor, RowByLanes};
use tilewright_kernels::gemm::{
    Addend, PatchLoader, PingPong, Shares, Slab, Step, Sums, TileA, TileB, Tiles, TmaLoader,
    TmaStore, warpgroup_gemm,
};
use tilewright_layout::StridedBatch;

/// The pixels and the filters of a tile, the channels of a step, and the stages.
pub type Tiling = Tiles<shape!(128, 64, 64), 6>;

/// Scales each negative sum by its channel's slope.
#[derive(Argument)]
#[argument(host = PreluHost)]
pub struct Prelu {
    /// The slopes, repeated to the result's shape.
    pub slopes: GlobalTensor<f32, StridedBatch>,
}

impl Step<Tiling, f32> for Prelu {
    fn apply(&mut self, slab: &Slab<'_, Tiling>, sums: Sums<Tiling, f32>) -> Sums<Tiling, f32> {
        let slopes = Addend::<f32>::read::<RowByLanes, _, _>(&self.slopes, slab, 0); // (1, filters)
        sums.zip_map_row(
            &slopes,
            |sum, slope| if sum < 0.0 { sum * slope } else { sum },
        )
    }
}

instantiate! {
    /// The stock GEMM, with TMA's im2col view of the images for A, and the filters for B.
    pub convolve = warpgroup_gemm<
        Shares<Bands<16>>,
        PingPong<Tiling, PatchLoader<bf16, TileA<Tiling>>, TmaLoader<bf16, TileB<Tiling>, ByRows>>,
        (Prelu, TmaStore<bf16, Const<64>>),
    >;
}
