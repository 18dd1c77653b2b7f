//! Compiles the code in the pages for kernel authors.

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/concepts.md")]
struct Concepts;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/kernels.md")]
struct Kernels;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/tensor-cores.md")]
struct TensorCores;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/copies.md")]
struct Copies;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/hopper.md")]
struct Hopper;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/algebra.md")]
struct Algebra;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/emulator.md")]
struct Emulator;
