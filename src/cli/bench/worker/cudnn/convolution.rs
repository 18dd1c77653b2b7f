//! A layer's pass, as a graph.

use std::rc::Rc;

use anyhow::Result;
use cudarc::cudnn::sys::cudnnBackendAttributeName_t::{self as Name, *};
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::{self as Kind, *};
use cudarc::cudnn::sys::cudnnPointwiseMode_t::{CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_RELU_FWD};
use cudarc::cudnn::sys::{cudnnConvolutionMode_t, cudnnDataType_t};

use super::descriptor::Descriptor;
use super::graph::{Graph, Tensor};
use crate::bench::data::Dense;
use crate::bench::problem::{Layer, Pass};
use crate::terms::in_order;

pub(super) fn graph(layer: &Layer) -> Result<Graph> {
    // cuDNN lists the axes as NCHW, whatever their order in memory.
    let layout = |nhwc: [usize; 4]| Dense::row_major(&nhwc).permuted(&[0, 3, 1, 2]);
    let stored = |shape, number| Tensor::stored(layout(shape), number);
    let [a, b, shape] = in_order(layer.pass.into(), layer.shapes());
    let (mut graph, a, b) = (Graph::default(), stored(a, 1)?, stored(b, 2)?);
    if layer.pass != Pass::FusedForward {
        graph.operations = vec![convolution(layer, [&a, &b, &stored(shape, 3)?])?];
        return Ok(graph);
    }
    let (residual, bias) = (stored(shape, 3)?, stored([1, 1, 1, layer.filters], 4)?);
    let product = graph.passing(layout(shape), cudnnDataType_t::CUDNN_DATA_FLOAT)?;
    graph.operations = vec![convolution(layer, [&a, &b, &product])?];
    // Its precompiled engines for this pattern take the residual before the bias.
    let sum = graph.map(CUDNN_POINTWISE_ADD, &[&product, &residual])?;
    let biased = graph.map(CUDNN_POINTWISE_ADD, &[&sum, &bias])?;
    graph.map_into(CUDNN_POINTWISE_RELU_FWD, &[&biased], &stored(shape, 5)?)?;
    Ok(graph)
}

/// A pass's operation, and its names for the operands, the result, the window, alpha and beta.
const fn vocabulary(pass: Pass) -> (Kind, [Name; 6]) {
    match pass {
        Pass::Forward | Pass::FusedForward => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            ],
        ),
        Pass::InputGradient => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            ],
        ),
        Pass::FilterGradient => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
            ],
        ),
    }
}

/// The tensors are the pass's operands and its result.
fn convolution(layer: &Layer, tensors: [&Tensor; 3]) -> Result<Rc<Descriptor>> {
    let pair = |values: [usize; 2]| values.map(|value| value as i64);
    let sweep = Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?
        .set(
            CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
            &[cudnnDataType_t::CUDNN_DATA_FLOAT],
        )?
        .set(
            CUDNN_ATTR_CONVOLUTION_CONV_MODE,
            &[cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION],
        )?
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, &[2_i64])?
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &pair(layer.padding))?
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &pair(layer.padding))?
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, &pair(layer.dilation))?
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &pair(layer.stride))?
        .finalize()?;
    let (kind, [a, b, result, window, alpha, beta]) = vocabulary(layer.pass);
    Descriptor::new(kind)?
        .set_part(a, &tensors[0].descriptor)?
        .set_part(b, &tensors[1].descriptor)?
        .set_part(result, &tensors[2].descriptor)?
        .set_part(window, &sweep)?
        .set(alpha, &[1.0_f32])?
        .set(beta, &[0.0_f32])?
        .finalize()
}
