//! Example kernels. The package beside this one launches each and checks it against a reference.
#![no_std]
#![forbid(unsafe_code)]

pub mod address_spaces;
pub mod convolution;
pub mod dot;
pub mod epilogue;
pub mod gemm;
pub mod im2col;
pub mod paged_attention;
pub mod rms_norm;
pub mod softmax;
pub mod swiglu;
pub mod transpose;
