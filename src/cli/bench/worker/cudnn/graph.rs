//! A graph of operations on tensors of four axes.

use std::rc::Rc;

use anyhow::Result;
use cudarc::cudnn::sys::cudnnBackendAttributeName_t::*;
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use cudarc::cudnn::sys::cudnnDataType_t::{self as DataType, *};
use cudarc::cudnn::sys::cudnnPointwiseMode_t::{
    self as Mode, CUDNN_POINTWISE_CMP_GE, CUDNN_POINTWISE_GEN_INDEX,
};
use cudarc::cudnn::sys::cudnnReduceTensorOp_t;

use super::descriptor::Descriptor;
use crate::bench::data::Dense;

/// A stored tensor's number is its place among a case's addresses, from 1. The others start here.
pub(super) const FIRST_CONSTANT: i64 = 50;
const FIRST_VIRTUAL: i64 = 100;

pub(super) struct Tensor {
    pub(super) descriptor: Rc<Descriptor>,
    layout: Dense,
}

#[derive(Default)]
pub(super) struct Graph {
    pub(super) operations: Vec<Rc<Descriptor>>,
    /// cuDNN reads these from the host in each run.
    pub(super) constants: Vec<f32>,
    virtuals: i64,
}

impl Tensor {
    /// One of the case's, in bf16.
    pub(super) fn stored(layout: Dense, number: i64) -> Result<Self> {
        Self::new(layout, CUDNN_DATA_BFLOAT16, number)
    }

    fn new(layout: Dense, element: DataType, number: i64) -> Result<Self> {
        let signed = |values: &[usize]| Vec::from_iter(values.iter().map(|&value| value as i64));
        let (shape, strides) = layout.layout();
        let is_constant = (FIRST_CONSTANT..FIRST_VIRTUAL).contains(&number);
        let descriptor = Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)?
            .set(CUDNN_ATTR_TENSOR_DATA_TYPE, &[element])?
            .set(CUDNN_ATTR_TENSOR_DIMENSIONS, &signed(shape))?
            .set(CUDNN_ATTR_TENSOR_STRIDES, &signed(strides))?
            .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, &[number])?
            .set(
                CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT,
                &[if is_constant { 4_i64 } else { 32 }],
            )?
            .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, &[number >= FIRST_VIRTUAL])?
            .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, &[is_constant])?
            .finalize()?;
        Ok(Self { descriptor, layout })
    }
}

impl Graph {
    /// A tensor that passes from one operation to the next, and is never stored.
    pub(super) fn passing(&mut self, layout: Dense, element: DataType) -> Result<Tensor> {
        self.virtuals += 1;
        Tensor::new(layout, element, FIRST_VIRTUAL + self.virtuals)
    }

    pub(super) fn constant(&mut self, value: f32) -> Result<Tensor> {
        let number = FIRST_CONSTANT + self.constants.len() as i64;
        self.constants.push(value);
        Tensor::new(Dense::row_major(&[1; 4]), CUDNN_DATA_FLOAT, number)
    }

    /// A function of each element, whose result is unrounded and of the first input's shape.
    pub(super) fn map(&mut self, mode: Mode, inputs: &[&Tensor]) -> Result<Tensor> {
        let element = match mode {
            CUDNN_POINTWISE_CMP_GE => CUDNN_DATA_BOOLEAN,
            _ => CUDNN_DATA_FLOAT,
        };
        let result = self.passing(inputs[0].layout.clone(), element)?;
        self.apply(function(mode, element)?, inputs, &result)?;
        Ok(result)
    }

    pub(super) fn map_into(
        &mut self,
        mode: Mode,
        inputs: &[&Tensor],
        result: &Tensor,
    ) -> Result<()> {
        self.apply(function(mode, CUDNN_DATA_FLOAT)?, inputs, result)
    }

    /// Each element's position along an axis.
    pub(super) fn positions(&mut self, input: &Tensor, axis: i64) -> Result<Tensor> {
        let result = self.passing(input.layout.clone(), CUDNN_DATA_INT32)?;
        let function = function(CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_FLOAT)?;
        self.apply(
            function.set(CUDNN_ATTR_POINTWISE_AXIS, &[axis])?,
            &[input],
            &result,
        )?;
        Ok(result)
    }

    fn apply(&mut self, function: Descriptor, inputs: &[&Tensor], result: &Tensor) -> Result<()> {
        let mut operation = Descriptor::new(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)?
            .set_part(
                CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                &function.finalize()?,
            )?
            .set_part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, &result.descriptor)?
            .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, &[1.0_f32])?
            .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, &[1.0_f32])?;
        let names = [
            CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_TDESC,
        ];
        for (name, input) in names.into_iter().zip(inputs) {
            operation = operation.set_part(name, &input.descriptor)?;
        }
        self.operations.push(operation.finalize()?);
        Ok(())
    }

    /// Reduces the last axis to one element.
    pub(super) fn reduce(
        &mut self,
        operator: cudnnReduceTensorOp_t,
        input: &Tensor,
    ) -> Result<Tensor> {
        let shape = [&input.layout.layout().0[..3], &[1]].concat();
        let result = self.passing(Dense::row_major(&shape), CUDNN_DATA_FLOAT)?;
        let function = Descriptor::new(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)?
            .set(CUDNN_ATTR_REDUCTION_OPERATOR, &[operator])?
            .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, &[CUDNN_DATA_FLOAT])?
            .finalize()?;
        let operation = Descriptor::new(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)?
            .set_part(CUDNN_ATTR_OPERATION_REDUCTION_DESC, &function)?
            .set_part(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, &input.descriptor)?
            .set_part(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, &result.descriptor)?;
        self.operations.push(operation.finalize()?);
        Ok(result)
    }

    /// Multiplies the matrices in the last two axes.
    pub(super) fn multiply(&mut self, a: &Tensor, b: &Tensor, result: &Tensor) -> Result<()> {
        let function = Descriptor::new(CUDNN_BACKEND_MATMUL_DESCRIPTOR)?
            .set(CUDNN_ATTR_MATMUL_COMP_TYPE, &[CUDNN_DATA_FLOAT])?
            .finalize()?;
        let operation = Descriptor::new(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)?
            .set_part(CUDNN_ATTR_OPERATION_MATMUL_DESC, &function)?
            .set_part(CUDNN_ATTR_OPERATION_MATMUL_ADESC, &a.descriptor)?
            .set_part(CUDNN_ATTR_OPERATION_MATMUL_BDESC, &b.descriptor)?
            .set_part(CUDNN_ATTR_OPERATION_MATMUL_CDESC, &result.descriptor)?;
        self.operations.push(operation.finalize()?);
        Ok(())
    }
}

/// It is not yet finalised.
fn function(mode: Mode, precision: DataType) -> Result<Descriptor> {
    Descriptor::new(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)?
        .set(CUDNN_ATTR_POINTWISE_MODE, &[mode])?
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, &[precision])
}
