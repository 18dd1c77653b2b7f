//! Attention as a graph, which cuDNN recognises and runs as one fused kernel.
//!
//! The pattern is that of the composite SDPA node in NVIDIA's cudnn-frontend. Every cuDNN 9 takes it,
//! whereas the single operation for attention takes a causal mask only from 9.21 on.

use anyhow::Result;
use cudarc::cudnn::sys::cudnnDataType_t::{CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT};
use cudarc::cudnn::sys::cudnnPointwiseMode_t::*;
use cudarc::cudnn::sys::cudnnReduceTensorOp_t::{CUDNN_REDUCE_TENSOR_ADD, CUDNN_REDUCE_TENSOR_MAX};

use super::graph::{Graph, Tensor};
use crate::bench::data::Dense;
use crate::bench::problem::SelfAttention;

/// The first version that takes minus infinity for a masked score.
const TAKES_INFINITY: usize = 91000;

pub(super) fn graph(attention: &SelfAttention, version: usize) -> Result<Graph> {
    let [batch, heads, tokens, _] = attention.shape();
    let (layout, square) = (
        Dense::row_major(&attention.shape()),
        Dense::row_major(&[batch, heads, tokens, tokens]),
    );
    let stored = |number| Tensor::stored(layout.clone(), number);
    let (q, v, result) = (stored(1)?, stored(3)?, stored(4)?);
    let k_transposed = Tensor::stored(layout.permuted(&[0, 1, 3, 2]), 2)?;

    let mut graph = Graph::default();
    let products = graph.passing(square.clone(), CUDNN_DATA_FLOAT)?;
    graph.multiply(&q, &k_transposed, &products)?;
    let scale = graph.constant(attention.scale() as f32)?;
    let mut scores = graph.map(CUDNN_POINTWISE_MUL, &[&products, &scale])?;
    if attention.causal {
        let (query, key) = (graph.positions(&scores, 2)?, graph.positions(&scores, 3)?);
        let is_seen = graph.map(CUDNN_POINTWISE_CMP_GE, &[&query, &key])?;
        let unseen = graph.constant(if version < TAKES_INFINITY {
            f32::MIN
        } else {
            f32::NEG_INFINITY
        })?;
        scores = graph.map(CUDNN_POINTWISE_BINARY_SELECT, &[&scores, &unseen, &is_seen])?;
    }

    let most = graph.reduce(CUDNN_REDUCE_TENSOR_MAX, &scores)?;
    let shifted = graph.map(CUDNN_POINTWISE_SUB, &[&scores, &most])?;
    let weights = graph.map(CUDNN_POINTWISE_EXP, &[&shifted])?;
    let total = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, &weights)?;
    // The pattern has the log-sum-exp, even if it is not stored.
    let logarithm = graph.map(CUDNN_POINTWISE_LOG, &[&total])?;
    graph.map(CUDNN_POINTWISE_ADD, &[&most, &logarithm])?;
    let shares = graph.passing(square, CUDNN_DATA_BFLOAT16)?;
    graph.map_into(CUDNN_POINTWISE_DIV, &[&weights, &total], &shares)?;
    graph.multiply(&shares, &v, &result)?;
    Ok(graph)
}
