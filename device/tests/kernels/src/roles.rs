//! Kernels that test roles.
