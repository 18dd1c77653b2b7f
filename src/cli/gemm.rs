//! `tilewright gemm`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use tilewright::host::{Order, Scalar, TaggedTensor};
use tilewright::{Complex32, Complex64, Gemm, GemmInput, HostTensor, bf16, f16};

use crate::fused::{Fused, Product, with_options};
use crate::operand::{Operand, elements, padded_matrices, random, row_major};
use crate::reference::Values;
use crate::target::{Runner, Target};
use crate::terminal::wait_for;
use crate::types::Type;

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
    let fused = &arguments.fused;
    fused.check()?;
    let runner = arguments.target.open()?;
    let (files, input) = match (&arguments.a, &arguments.b) {
        (Some(a), Some(b)) => fused
            .read([a, b])
            .map(|(files, input)| (Some(files), input))?,
        _ => (None, fused.dtype.unwrap_or(Type::Bf16)),
    };
    let multiply = match (input, fused.result_type(input)) {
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
    multiply(arguments, &runner, files, input, out)
}

fn random_matrices<T: Scalar>(
    &Arguments { m, n, k, .. }: &Arguments,
    input: Type,
) -> Result<[HostTensor<T>; 2]> {
    for (name, extent) in [("M", m), ("N", n), ("K", k)] {
        ensure!(
            extent <= i32::MAX as usize,
            "{name} is {extent}, which is past the limit of {}",
            i32::MAX
        );
    }
    random([&[m, k], &[k, n]], input)
}

fn multiply<T: GemmInput<Out>, Out: Scalar>(
    arguments: &Arguments,
    runner: &Runner,
    files: Option<[TaggedTensor; 2]>,
    input: Type,
    out: &mut dyn Write,
) -> Result<()> {
    let (device, is_random) = (&runner.device, files.is_none());
    // An algorithm that is insisted on takes the operands only as they lie.
    let must_align = arguments.target.algorithm.is_some();
    let epilogue = arguments.fused.epilogue::<T::Sum, Out>(device, input)?;
    let [a, b] = wait_for("preparing the operands", || {
        let [a, b] = match files {
            Some([a, b]) => [elements::<T>(a, input)?, elements(b, input)?],
            None => random_matrices(arguments, input)?,
        };
        let [of_a, of_b] = [&a, &b].map(|host| {
            // A Fortran-order file keeps its order, and so runs a column-major kernel.
            let order = match *host.strides() {
                [1, across] if across > 1 => Order::ColumnMajor,
                _ => Order::RowMajor,
            };
            let mut matrices = padded_matrices(device, host.shape(), order, must_align)?;
            matrices.copy_from(host)?;
            anyhow::Ok(matrices)
        });
        // The check reads both along K.
        let b = if b.rank() == 3 {
            b.permute(&[0, 2, 1])?
        } else {
            b.transposed()
        };
        anyhow::Ok([
            Operand {
                device: of_a?,
                host: row_major(a)?,
            },
            Operand {
                device: of_b?,
                host: row_major(b)?,
            },
        ])
    })?;
    let gemm = Gemm::new(&a.device, &b.device).tf32(input == Type::Tf32);
    let gemm = with_options!(gemm, epilogue, arguments.target, device);
    let shape = gemm.result_shape()?;
    let mut d = wait_for("preparing the result", || {
        padded_matrices(device, &shape, Order::RowMajor, false)
    })?;
    runner.run(&gemm.plan(&mut d)?, epilogue.has_product(), out)?;

    let depth = a.host.shape()[a.host.rank() - 1];
    let (rows, columns) = (Values::of(&a.host), Values::of(&b.host));
    let at = &|index: &[usize]| {
        let (matrix, row, column) = (index[0], index[index.len() - 2], index[index.len() - 1]);
        Values::dot(
            [(&rows, &[matrix, row, 0]), (&columns, &[matrix, column, 0])],
            depth,
        )
    };
    epilogue.finish(
        d,
        &Product {
            depth,
            at,
            is_random,
        },
        out,
    )
}
