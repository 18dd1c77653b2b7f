//! The format of `launches.jsonl`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::matrix::Dtype;

/// One launch that should leave `c = a·b`, or with `slides` the convolution of `a` with `b`.
#[derive(Deserialize)]
pub(crate) struct Witness {
    pub(crate) ptx: String,
    pub(crate) entry: String,
    pub(crate) grid: [usize; 3],
    pub(crate) block: [usize; 3],
    pub(crate) shared_bytes: usize,
    /// Triton leaves this fence out after `cp.async`, or puts it after the barrier.
    #[serde(default)]
    pub(crate) has_proxy_fences: bool,
    /// Slowest axis first. With these, `a` has a row for each pixel of its images.
    #[serde(default)]
    pub(crate) slides: Vec<Slide>,
    pub(crate) buffers: BTreeMap<String, Buffer>,
    pub(crate) params: Vec<Parameter>,
}

/// How a filter slides along one axis of an image.
#[derive(Deserialize)]
pub(crate) struct Slide {
    pub(crate) extent: usize,
    pub(crate) outputs: usize,
    pub(crate) taps: usize,
    pub(crate) stride: usize,
    pub(crate) dilation: usize,
    pub(crate) padding: usize,
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Buffer {
    pub(crate) dtype: Dtype,
    pub(crate) shape: [usize; 2],
    /// In elements.
    pub(crate) strides: [usize; 2],
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Parameter {
    U32(u32),
    U64(u64),
    Pointer(String),
    TensorMap(TensorMapArguments),
}

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`, fastest dimension first.
#[derive(Deserialize)]
pub(crate) struct TensorMapArguments {
    pub(crate) buffer: String,
    pub(crate) dims: Vec<u64>,
    pub(crate) stride_bytes: Vec<u64>,
    pub(crate) r#box: Vec<u32>,
    pub(crate) swizzle_bytes: u32,
    pub(crate) window: Option<Window>,
}

#[derive(Deserialize)]
pub(crate) struct Window {
    pub(crate) lower: Vec<i32>,
    pub(crate) upper: Vec<i32>,
    pub(crate) strides: Vec<u32>,
}
