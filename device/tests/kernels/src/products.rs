//! Kernels that test products.
