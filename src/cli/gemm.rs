//! `tilewright gemm`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tilewright::host::{Order, Scalar, TensorDescriptor, npy};
use tilewright::{
    Complex32, Complex64, Device, DeviceTensor, Gemm, GemmInput, HostTensor, bf16, f16,
};

use crate::fused::{Fused, with_options};
use crate::reference::Values;
use crate::target::{self, Target};
use crate::types::{Type, elements, padded_matrices, unit_roundoff};

/// Computes activation(alpha·A·B + beta·C + bias) from .npy files, or from random data
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A, of shape (M, K) or (batch, M, K)
    #[arg(requires = "b", conflicts_with_all = ["m", "n", "k"])]
    a: Option<PathBuf>,
    /// B, of shape (K, N) or (batch, K, N)
    b: Option<PathBuf>,
    /// The rows of a random A, which is bf16 unless --dtype says otherwise
    #[arg(short, default_value_t = 1200)]
    m: usize,
    /// The columns of a random B
    #[arg(short, default_value_t = 2000)]
    n: usize,
    /// The columns of a random A
    #[arg(short, default_value_t = 200)]
    k: usize,
    #[command(flatten)]
    fused: Fused,
    #[command(flatten)]
    target: Target,
}

pub(crate) fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let device = arguments.target.open()?;
    let (operands, default) = match (&arguments.a, &arguments.b) {
        (Some(a), Some(b)) => ([npy::read(a)?, npy::read(b)?], None),
        _ => (random(arguments)?, Some(Type::Bf16)),
    };
    let types = arguments.fused.types(&operands, default)?;
    let multiply = match types {
        (Type::F16, Type::F16) => multiply::<f16, f16>,
        (Type::F16, Type::F32) => multiply::<f16, f32>,
        (Type::Bf16, Type::Bf16) => multiply::<bf16, bf16>,
        (Type::Bf16, Type::F32) => multiply::<bf16, f32>,
        (Type::F32 | Type::Tf32, Type::F32) => multiply::<f32, f32>,
        (Type::F64, Type::F64) => multiply::<f64, f64>,
        (Type::I8, Type::I32) => multiply::<i8, i32>,
        (Type::C32, Type::C32) => multiply::<Complex32, Complex32>,
        (Type::C64, Type::C64) => multiply::<Complex64, Complex64>,
        (input, output) => bail!(
            "there is no product of {input} that gives {output}: f16 and bf16 give their own type or f32, \
             i8 gives i32, tf32 gives f32, and f32, f64, c32 and c64 give their own type"
        ),
    };
    multiply(arguments, &device, &operands, types, out)
}

/// Operands that are the same on every run.
fn random(
    &Arguments {
        m, n, k, ref fused, ..
    }: &Arguments,
) -> Result<[TensorDescriptor; 2]> {
    for (name, extent) in [("M", m), ("N", n), ("K", k)] {
        ensure!(
            extent <= i32::MAX as usize,
            "{name} is {extent}, which is past the limit of {}",
            i32::MAX
        );
    }
    let mut generator = SmallRng::seed_from_u64(0);
    let mut draw = || match fused.dtype {
        Some(Type::I8) => generator.random::<i8>().into(),
        _ => generator.random_range(-1.0..1.0_f32),
    };
    let mut matrices = [HostTensor::zeros(&[m, k])?, HostTensor::zeros(&[k, n])?];
    for matrix in &mut matrices {
        matrix
            .as_mut_slice()
            .expect("a new tensor is contiguous")
            .fill_with(&mut draw);
    }
    Ok(matrices.map(|matrix| matrix.describe().erase()))
}

fn multiply<T: GemmInput<Out>, Out: Scalar>(
    arguments: &Arguments,
    device: &Device,
    operands: &[TensorDescriptor; 2],
    (input, output): (Type, Type),
    out: &mut dyn Write,
) -> Result<()> {
    let ((a, host_a), (b, host_b)) = (
        upload::<T>(device, &operands[0], input)?,
        upload(device, &operands[1], input)?,
    );
    let addends = arguments.fused.addends::<Out>(device, output)?;
    let gemm = with_options!(
        Gemm::new(&a, &b).tf32(input == Type::Tf32),
        arguments,
        addends,
        device
    );
    let mut d = padded_matrices(device, &gemm.result_shape()?, Order::RowMajor)?;
    target::run(device, &gemm.plan(&mut d)?, out)?;

    let depth = a.shape()[a.rank() - 1];
    let along_k: &[usize] = if b.rank() == 2 { &[1, 0] } else { &[0, 2, 1] };
    let (rows, columns) = (Values::of(&host_a)?, Values::of(&host_b.permute(along_k)?)?);
    let product = |index: &[usize]| {
        let (matrix, row, column) = (index[0], index[index.len() - 2], index[index.len() - 1]);
        Values::dot(
            [(&rows, &[matrix, row, 0]), (&columns, &[matrix, column, 0])],
            depth,
        )
    };
    let accuracy = arguments.fused.finish(&d, &addends, depth, product, out)?;
    if arguments.a.is_none() {
        // One rounding of the result, one for each product, and a few in the epilogue.
        let bound = unit_roundoff(Out::DTYPE) + (depth + 32) as f64 * unit_roundoff(T::Sum::DTYPE);
        ensure!(
            accuracy.relative_error <= bound,
            "the result is further from float64 than the {bound:.2e} that rounding explains"
        );
    }
    Ok(())
}

/// Keeps a file's own order, so that a Fortran-order file runs the column-major kernel.
fn upload<T: Scalar>(
    device: &Device,
    file: &TensorDescriptor,
    as_type: Type,
) -> Result<(DeviceTensor<T>, HostTensor<T>)> {
    let order = match *file.strides() {
        [1, across] if across > 1 => Order::ColumnMajor,
        _ => Order::RowMajor,
    };
    let host = elements::<T>(file, as_type)?;
    let mut matrices = padded_matrices(device, host.shape(), order)?;
    matrices.copy_from(&host)?;
    Ok((matrices, host))
}
