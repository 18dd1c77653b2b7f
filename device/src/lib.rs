//! What tilewright kernels are written with.
//!
//! A kernel is a function in a `no_std` crate. It cuts tiles from its tensors, moves them between
//! address spaces and computes on them, and the layouts do the index arithmetic.
//!
//! ```
//! use tilewright_device::prelude::*;
//!
//! type Tile = shape!(32, 128);
//! type Threads = layout!((8, 32):(32, 1));
//! type Values = Fragment<f32, Interleaved<Tile, Threads>>;
//!
//! /// y = a·x + y, for matrices of any shape. Launch a block for each tile.
//! #[kernel(threads = Threads::COUNT)]
//! pub fn axpy(a: f32, x: Matrix<f32>, y: MatrixMut<f32>) {
//!     let (x, mut y) = (x.tile::<Tile>(block_index()), y.tile::<Tile>(block_index()));
//!     (Values::load(&x) * a + Values::load(&y)).store(&mut y);
//! }
//! ```
//!
//! | For | See |
//! |---|---|
//! | Declaring kernels | [`kernel`], [`instantiate!`], [`Argument`](macro@Argument), [`Shared`](macro@Shared) |
//! | Global memory | [`Vector`], [`Matrix`], [`AlignedMatrix`], [`GlobalTensor`] |
//! | Shared memory | [`LdsTile`], [`Panels`], [`Overlay`] |
//! | Indices and barriers | [`thread`], [`warp_coordinate`], [`for_each_in_grid`] |
//! | Working together | [`ThreadGroup`], [`warp`], [`BlockReducer`], [`Atomics`] |
//! | Tiles in registers, and `mma.sync` | [`Fragment`], [`Distribution`], [`Mma`], [`copy`] |
//! | Arithmetic | [`math`], [`ConvertFrom`], [`NibbleFloat`] |
//! | `cp.async` | [`Multistage`], [`AsyncCopies`] |
//! | Warp specialisation | [`split_block`], [`TransactionBarrier`], [`NamedBarrier`], [`Turns`] |
//! | TMA and `wgmma` | [`Pipeline`], [`TmaTensor`], [`WarpgroupProduct`], [`InFlight`], [`StoreQueue`] |
//! | Convolutions | [`Stencil`], [`TmaPatches`], [`GatheredPatches`], [`HaloPlan`] |
//! | Persistent blocks | [`TileOrder`] |
//! | Debugging | [`println!`], and `core`'s `assert!` |
//! | Another instruction | [`ptx!`], [`collective_ptx!`] |
//!
//! Shapes, layouts and views are in [`tilewright_layout`]. This crate also builds for the host, so
//! that editors and `cargo check` see kernels. Its instructions panic there.
#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    allow(internal_features),
    feature(
        allow_internal_unsafe,
        allow_internal_unstable,
        asm_experimental_arch,
        core_float_math,
        link_llvm_intrinsics
    )
)]

// The derives name this crate, and are used inside it too.
extern crate self as tilewright_device;

#[doc(hidden)]
pub mod compiler;
pub mod math;
pub mod prelude;
pub mod thread;
pub mod warp;

mod async_copy;
mod barrier;
mod columns;
mod convert;
mod fragment;
mod group;
mod halves;
mod im2col;
mod memory;
mod mma;
mod nibbles;
mod pipeline;
mod reducer;
mod roles;
mod share;
mod shared;
mod static_layout;
mod tile_order;
mod tma;
mod warpgroup;
mod window;

pub use async_copy::*;
pub use barrier::{Delivery, NamedBarrier, TransactionBarrier, Turn, Turns};
pub use columns::RowByLanes;
pub use compiler::macros::{Argument, Shared, kernel};
pub use convert::ConvertFrom;
pub use fragment::*;
pub use group::{ThreadGroup, warp_coordinate};
pub use im2col::*;
pub use memory::*;
pub use mma::*;
pub use nibbles::NibbleFloat;
pub use pipeline::{Between, Consumer, Multistage, Pipeline, Producer, ProducerRegisters, Stage};
pub use reducer::BlockReducer;
pub use roles::{LaunchBounds, Role, Roles, role, split_block};
pub use share::{for_each_in_grid, for_each_rolled, for_each_run};
pub use shared::{Overlay, Shared};
pub use tile_order::{Bands, Part, TileGrid, TileOrder, Work};
pub use tilewright_layout::launch::Argument;
pub use tma::*;
pub use warpgroup::{Elected, PerWarpgroup, Warpgroup};
pub use window::Window;
