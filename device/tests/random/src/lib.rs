//! Kernels made from random tiles, distributions, majors and swizzles.
//!
//! The build script draws them. `TILEWRIGHT_SEED` and `TILEWRIGHT_CASES` make it draw others, or more.
#![no_std]

mod copies;
mod products;

/// What the drawn kernels name.
pub mod names {
    pub use tilewright_device::prelude::*;
    pub use tilewright_device::thread::fence_async_proxy;
    pub use tilewright_device::*;
    pub use tilewright_layout::{ColumnMajor, Multiple, RowMajor, Strided, range};

    pub use crate::copies::{ByCopy, ByGroup, ByLoad, Way};
    pub use crate::products::stage;
    pub use crate::{by_cp_async, by_mma_sync, by_threads, by_tma, by_wgmma};
}

#[allow(unused_imports, reason = "a few cases may name none")]
use names::*;

include!(concat!(env!("OUT_DIR"), "/cases.rs"));
