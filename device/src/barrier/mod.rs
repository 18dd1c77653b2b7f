//! Barriers that a kernel declares as `#[shared]` parameters.

mod mbarrier;
mod named;
mod transaction;
mod turns;

pub use mbarrier::fence_async_proxy;
pub(crate) use mbarrier::{MBarrier, fence_if_touched};
pub use named::NamedBarrier;
pub use transaction::{Delivery, TransactionBarrier};
pub use turns::{Turn, Turns};
