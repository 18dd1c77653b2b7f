//! Kernels that test copies.
