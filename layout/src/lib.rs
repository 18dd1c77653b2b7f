//! Shapes, layouts and tensors in types, for GPU kernels and their hosts.
//!
//! A [`Layout`] maps coordinates to offsets, and a [`Tensor`] lays one over memory. Tiles, slices
//! and each thread's share are views, which know where their edges are. What is known at compile
//! time is in the types and takes no space. The crate is `no_std`, and needs no GPU toolchain.
//!
//! ```
//! use tilewright_layout::{Layout, Tensor, layout, shape};
//!
//! let data: Vec<i32> = (0..30).collect();
//! let matrix = Tensor::new(&data[..], Layout::row_major((5, 6)))?;
//! assert_eq!(matrix.slice((2, 1..4)).to_string(), "13 14 15");
//!
//! // This tile hangs over the right edge, and what lies past it is invalid.
//! let tile = matrix.tile::<shape!(2, 4)>((1, 1));
//! assert_eq!(tile.to_string(), "16 17  .  .\n22 23  .  .");
//!
//! // The share of thread 3 of four, in its registers.
//! let share = tile.partition_interleaved::<layout!((2, 2))>(3).to_registers();
//! assert_eq!(share.as_slice(), [23, 0]);
//! # Ok::<(), tilewright_layout::LayoutError>(())
//! ```
//!
//! | For | See |
//! |---|---|
//! | Shapes and strides | [`shape!`], [`layout!`], [`Const`], [`Multiple`], [`Divisor`], [`Layout`] |
//! | Tensors and their views | [`Tensor`], [`VgprTensor`], [`copy`] |
//! | Padding, merging, im2col, and mappings of your own | [`transform`] |
//! | CuTe's algebra on values, and on types | [`algebra`], [`computed`] |
//! | Expressions, tables and SVG | [`calculator`], [`picture`] |
//! | Other kinds of memory, and passing tensors to kernels | [`space`], [`storage`], [`launch`] |
#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    allow(internal_features),
    feature(asm_experimental_arch, core_intrinsics)
)]

pub mod algebra;
// Kernels have no use for text, and every kernel build compiles this crate.
#[cfg(not(target_arch = "nvptx64"))]
pub mod calculator;
pub mod computed;
pub mod launch;
#[cfg(not(target_arch = "nvptx64"))]
pub mod picture;
pub mod space;
pub mod storage;
pub mod transform;

mod descriptor;
mod error;
mod float8;
mod hint;
mod invariant;
mod offset;
mod position;
mod shape;
mod tensor;
mod threads;
mod unroll;

#[doc(hidden)]
pub use descriptor::Axes;
pub use descriptor::{
    ColumnMajor, Descriptor, Lanes, Layout, Packed, PointOf, Root, RowMajor, Run, Static,
    StaticLayout, Strided, StridedBatch, Swizzle, Swizzled, Transformed,
};
pub use error::LayoutError;
pub use float8::{e4m3, e5m2};
pub use half::{bf16, f16};
#[doc(hidden)]
pub use invariant::Invariant;
pub use offset::Offset;
pub use position::Position;
pub use shape::{
    At, Const, Coordinate, Counted, DivisibleBy, Divisor, Extent, HasMode, Mode, Multiple, NewMode,
    Product, Quotient, Selected, Selection, Shape, SizeOf, StaticExtent, StaticShape, Strides, Sum,
    Whole,
};
#[doc(hidden)]
pub use shape::{Leaves, Prepend, gcd};
pub use storage::Element;
pub use tensor::{
    Coordinates, CopyPlan, NoStorage, PartitionOf, Place, Registers, RootIndex, SgprTensor,
    SliceOf, Tensor, TileOf, Uniform, UniformRegisters, VectorsOf, VgprTensor, View, copy, copy_or,
};
pub use threads::{Blocked, Interleaved, Projected, ThreadLayout, Threads};
pub use transform::Transform;
pub use unroll::{Count, unroll};

#[cfg(doctest)]
#[doc = include_str!("../../docs/layouts.md")]
struct Manual;
