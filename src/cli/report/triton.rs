//! The counts of Triton's products on the stock kernels' tiles.
//!
//! The PTX is in `tests/report/triton`. A test assembles it, and checks these counts or writes new ones.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
pub(super) struct Product {
    /// What Triton compiled it for. A product for sm_80 has counts for sm_90a too.
    pub(super) arch: String,
    pub(super) element_bytes: usize,
    pub(super) tile: [usize; 3],
    pub(super) warps: usize,
    /// Whether each of A and B is contiguous along K.
    pub(super) k_major: [bool; 2],
    /// A `report::Kernel` without its `loops`, and with its `file` and the release of `ptxas`.
    pub(super) counts: Value,
}

pub(super) static PRODUCTS: LazyLock<Vec<Product>> = LazyLock::new(|| {
    let product = |line| serde_json::from_str(line).expect("the test wrote it");
    include_str!("triton.jsonl").lines().map(product).collect()
});
