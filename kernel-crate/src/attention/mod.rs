//! The forward pass of attention, in one pass over the keys that never writes a score to memory.
//!
//! Both kernels take a [`Tiling`](crate::gemm::Tiling) of the product Q·Kᵀ: M is the queries of a
//! block, N the keys of a step, and K the largest head. A smaller head is padded with zeros as it is loaded.

mod hopper;
mod mask;
mod multistage;
mod schedule;
mod softmax;

pub use hopper::warpgroup_attention;
pub use mask::Mask;
pub use multistage::multistage_attention;
pub use schedule::{HeadCounts, Schedule, Task};
pub use softmax::Softmax;
use tilewright_device::GlobalTensorMut;
use tilewright_layout::{Const, Layout, Multiple};

/// (batch, heads, tokens, size), where each token of a head is whole, aligned vectors of 8 elements.
pub type Heads =
    Layout<(usize, usize, usize, Multiple<8>), (Multiple<8>, Multiple<8>, Multiple<8>, Const<1>)>;

/// (batch, heads, queries, 1), with any strides.
pub type PerQuery = Layout<(usize, usize, usize, Const<1>), (usize, usize, usize, Const<1>)>;

/// Takes the logarithm of the denominator of each query's softmax, unless it is empty.
pub type LogSumExp = GlobalTensorMut<f32, PerQuery>;
