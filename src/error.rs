//! Why an operation is refused.

use std::path::PathBuf;

use tilewright_host::DType;
use tilewright_layout::LayoutError;

use crate::{Activation, Algorithm};

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation is refused, which is before it launches anything, or why it failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message names its fields")]
pub enum Error {
    /// A device, a tensor or a kernel failed.
    #[error(transparent)]
    Host(#[from] tilewright_host::Error),
    /// A tensor has the wrong number of axes.
    #[error("{tensor} has shape {shape:?}, but must be {expected}")]
    Rank {
        tensor: &'static str,
        shape: Vec<usize>,
        expected: &'static str,
    },
    /// The columns of A are not the rows of B, or their batches differ.
    #[error("cannot multiply A of shape {a:?} by B of shape {b:?}: {reason}")]
    Product {
        a: Vec<usize>,
        b: Vec<usize>,
        reason: &'static str,
    },
    /// The result, or something added to it, has the wrong shape.
    #[error("{tensor} has shape {shape:?}, but the result has shape {result:?}")]
    Shape {
        tensor: &'static str,
        shape: Vec<usize>,
        result: Vec<usize>,
    },
    /// Scales, or the ends of groups, do not fit the tensor that they are for.
    #[error("{tensor} has shape {shape:?}, but {of} of shape {of_shape:?} takes {expected}")]
    Companion {
        tensor: &'static str,
        shape: Vec<usize>,
        of: &'static str,
        of_shape: Vec<usize>,
        expected: String,
    },
    /// The device lacks the instructions that an operation needs for a type.
    #[error("{operation} of {dtype} needs a Hopper GPU (sm_90a), which {device} is not")]
    NeedsHopper {
        operation: &'static str,
        dtype: DType,
        device: String,
    },
    /// The groups do not divide the channels as the filter needs.
    #[error(
        "{groups} groups do not fit an image of {channels} channels and {filters} filters of {filter_channels} \
         channels: the groups must divide the filters, and each must have a filter's channels"
    )]
    Groups {
        groups: usize,
        channels: usize,
        filters: usize,
        filter_channels: usize,
    },
    /// The gradient of a convolution's result has another shape than that result.
    #[error(
        "DY has shape {shape:?}, but an image of shape {image:?} and filters of shape {filters:?} give {expected:?}"
    )]
    Gradient {
        shape: Vec<usize>,
        image: Vec<usize>,
        filters: Vec<usize>,
        expected: Vec<usize>,
    },
    /// C and the bias of a convolution would each need a copy, which one does if its pixels or taps are
    /// not evenly spaced in the order that a kernel writes the result in.
    #[error(
        "C and the bias would both have to be copied, as neither is evenly spaced in the order that the kernel \
         writes the result in: add them up first"
    )]
    Addends,
    /// The queries, keys and values do not fit together, or no kernel takes their heads.
    #[error("cannot attend with Q of shape {q:?}, K of shape {k:?} and V of shape {v:?}: {reason}")]
    Attention {
        q: [usize; 4],
        k: [usize; 4],
        v: [usize; 4],
        reason: &'static str,
    },
    /// The scale of attention's scores is infinite or NaN.
    #[error("the scale of the scores is {scale}, but must be finite")]
    AttentionScale { scale: f32 },
    /// The log-sum-exp of attention does not have one element for each query.
    #[error(
        "the log-sum-exp has shape {shape:?}, but Q has {expected:?} for its batch, heads and tokens"
    )]
    LogSumExp {
        shape: Vec<usize>,
        expected: [usize; 3],
    },
    /// A filter is empty, or does not fit the image.
    #[error(
        "along the {axis}, a filter of {taps} taps with dilation {dilation} does not fit the padded input of {padded}"
    )]
    Filter {
        axis: &'static str,
        taps: usize,
        dilation: usize,
        padded: usize,
    },
    /// A stride, a padding, a dilation or a number of splits is out of range.
    #[error("the {option} is {values:?}, but must be {expected}")]
    Option {
        option: &'static str,
        values: Vec<usize>,
        expected: &'static str,
    },
    /// A tensor's strides are not ones that the operation can follow.
    #[error("{tensor} has shape {shape:?} and strides {strides:?}, but {expected}")]
    Strides {
        tensor: &'static str,
        shape: Vec<usize>,
        strides: Vec<usize>,
        expected: &'static str,
    },
    /// The result shares memory with something that is read.
    #[error("the result at {result:#x} overlaps {tensor} at {address:#x}")]
    Overlap {
        tensor: &'static str,
        address: u64,
        result: u64,
    },
    /// The activation has no meaning for the type.
    #[error("{activation:?} does not apply to {dtype}")]
    Activation {
        activation: Activation,
        dtype: DType,
    },
    /// The algorithm that was asked for has no kernel for these operands.
    #[error("the algorithm `{algorithm}` cannot take these {dtype} operands: {}", algorithm.needs())]
    Algorithm { algorithm: Algorithm, dtype: DType },
    /// An extent is past what a kernel can count.
    #[error("{what} is {extent}, which is past the limit of 2147483647")]
    TooLarge { what: &'static str, extent: usize },
    /// Packed 4-bit weights are in a format that this release does not know.
    #[error(
        "the 4-bit weights are packed in version {found} of the format, but this release reads version {known}"
    )]
    Int4Version { found: u32, known: u32 },
    /// The rows that share a scale are not a number that the kernels take.
    #[error(
        "4-bit weights cannot be in groups of {group}: a group is a multiple of 32 rows, or all {k}"
    )]
    Int4Group { group: usize, k: usize },
    /// A tensor does not fit the format of some 4-bit weights.
    #[error(
        "{tensor} has shape {shape:?}, but 4-bit weights of shape {weights:?} in groups of {group} need {expected:?}"
    )]
    Int4Shape {
        tensor: &'static str,
        shape: Vec<usize>,
        expected: Vec<usize>,
        weights: [usize; 2],
        group: usize,
    },
    /// A weight does not fit four bits.
    #[error("q is {value} at row {row} and column {column}, but must be from 0 to 15")]
    Int4Value {
        row: usize,
        column: usize,
        value: u8,
    },
    /// A group's weights would be infinite or NaN.
    #[error(
        "in group {group} of column {column}, a scale of {scale} and a zero point of {zero} give weights that are \
         not finite in {dtype}"
    )]
    Int4Scale {
        group: usize,
        column: usize,
        scale: f32,
        zero: f32,
        dtype: DType,
    },
    /// Packed 4-bit weights are not aligned.
    #[error("{tensor} starts at {address:#x}, but must start at a multiple of 16 bytes")]
    Int4Address { tensor: &'static str, address: u64 },
    /// The tensors are not like those that a recipe was made for.
    #[error("the recipe is for {planned}, but was given {given}")]
    Recipe { planned: String, given: String },
    /// The caller's workspace does not suit the recipe.
    #[error(
        "the workspace has shape {shape:?} and strides {strides:?} at {address:#x}, but must be at least {needed} \
         contiguous bytes at a multiple of 16"
    )]
    Workspace {
        needed: usize,
        shape: Vec<usize>,
        strides: Vec<usize>,
        address: u64,
    },
    /// The caller's workspace shares memory with a tensor.
    #[error("the workspace at {workspace:#x} overlaps {tensor} at {address:#x}")]
    WorkspaceOverlap {
        tensor: &'static str,
        address: u64,
        workspace: u64,
    },
    /// A search cannot run on this device.
    #[error("cannot search on {device}: {reason}")]
    Search {
        device: String,
        reason: &'static str,
    },
    /// A file of tuned recipes cannot be used.
    #[error("cannot use the tuning file {}: {reason}", path.display())]
    Tuning { path: PathBuf, reason: String },
}

impl From<LayoutError> for Error {
    fn from(error: LayoutError) -> Self {
        Self::Host(error.into())
    }
}
