//! The inputs of `gemm` and `conv`: read, converted, and laid out on the device.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tilewright::host::{DType, Order, Scalar, TaggedTensor, npy, specialize};
use tilewright::{Complex32, Complex64, Device, DeviceTensor, HostTensor, bf16, e4m3, e5m2, f16};

use crate::types::{Type, convert, widen};

/// Padding of up to this many bytes is not worth saving.
const SLACK_BYTES: usize = 1 << 20;

/// A tensor on the device, and the same elements on the host for the check.
pub(crate) struct Operand<T> {
    pub(crate) device: DeviceTensor<T>,
    /// It is row-major.
    pub(crate) host: HostTensor<T>,
}

impl<T: Scalar> Operand<T> {
    /// A file's elements, packed in row-major order.
    pub(crate) fn packed(device: &Device, file: TaggedTensor, as_type: Type) -> Result<Self> {
        let host = row_major(elements(file, as_type)?)?;
        Ok(Self {
            device: host.to_device(device)?,
            host,
        })
    }
}

/// A file's two-byte elements of no type are taken for bf16 only if `dtype` says so.
pub(crate) fn read(path: &Path, dtype: Option<Type>) -> Result<TaggedTensor> {
    let file = npy::read_with_bf16(path)?;
    ensure!(
        file.dtype() != DType::Bf16 || dtype == Some(Type::Bf16),
        "{} has the type V2, which is any two bytes: if they are bfloat16, pass --dtype bf16",
        path.display()
    );
    Ok(file)
}

/// Operands that are the same on every run.
pub(crate) fn random<T: Scalar>(shapes: [&[usize]; 2], input: Type) -> Result<[HostTensor<T>; 2]> {
    let mut generator = SmallRng::seed_from_u64(0);
    let zeros = |shape: &[usize]| {
        let extents = Vec::from_iter(shape.iter().map(usize::to_string)).join(" × ");
        HostTensor::zeros(shape).with_context(|| format!("an operand of {extents} is too large"))
    };
    let mut tensors = [zeros(shapes[0])?, zeros(shapes[1])?];
    for tensor in &mut tensors {
        for element in tensor.as_mut_slice().expect("a new tensor is contiguous") {
            let drawn = match input {
                Type::I8 => generator.random::<i8>().into(),
                _ => generator.random_range(-1.0..1.0_f32),
            };
            *element = convert(drawn.cast(), input, "a random operand")?;
        }
    }
    Ok(tensors)
}

pub(crate) fn row_major<T: Scalar>(tensor: HostTensor<T>) -> Result<HostTensor<T>> {
    Ok(match tensor.is_contiguous() {
        true => tensor,
        false => tensor.to_host()?,
    })
}

/// A file's elements as `T`, in the file's own order.
pub(crate) fn elements<T: Scalar>(file: TaggedTensor, as_type: Type) -> Result<HostTensor<T>> {
    if file.dtype() == T::DTYPE && as_type != Type::Tf32 {
        return Ok(file.with_type()?.into_tensor());
    }
    let name = file.name().unwrap_or("the input").to_owned();
    let (mut shape, mut converted) = (file.shape().to_vec(), Vec::new());
    converted.try_reserve_exact(shape.iter().product())?;
    let order = for_each_stored(file, as_type, &mut |value| {
        converted.push(convert(value, as_type, &name)?);
        Ok(())
    })?;
    if order == Order::RowMajor {
        return Ok(HostTensor::from_vec(&shape, converted)?);
    }
    shape.reverse();
    Ok(HostTensor::from_vec(&shape, converted)?.transposed())
}

/// Visits a file's elements as they lie, and gives their order.
fn for_each_stored(
    file: TaggedTensor,
    as_type: Type,
    visit: &mut dyn FnMut(Complex64) -> Result<()>,
) -> Result<Order> {
    Ok(specialize!(
        file,
        types [bool, i8, i16, i32, i64, u8, u16, u32, u64, e4m3, e5m2, f16, bf16, f32, f64, Complex32, Complex64],
        |typed| {
            let (tensor, order) = match typed.into_tensor() {
                tensor if tensor.is_contiguous() => (tensor, Order::RowMajor),
                tensor => (tensor.transposed(), Order::ColumnMajor),
            };
            for &element in tensor.as_slice().expect("a file is in one order or the other") {
                visit(widen(element, as_type))?;
            }
            order
        }
    )?)
}

/// Zeros on a device, in matrices whose rows or columns are padded so that TMA can address them.
///
/// Padding would multiply the size of a large and very narrow matrix, which gets none unless it `must_align`.
pub(crate) fn padded_matrices<T: Scalar>(
    device: &Device,
    shape: &[usize],
    order: Order,
    must_align: bool,
) -> Result<DeviceTensor<T>> {
    let (&[rows, columns] | &[_, rows, columns]) = shape else {
        return Ok(DeviceTensor::zeros(device, shape)?);
    };
    let (length, lines) = match order {
        Order::RowMajor => (columns.max(1), rows),
        Order::ColumnMajor => (rows.max(1), columns),
    };
    let batch = if shape.len() == 3 { shape[0] } else { 1 };
    let slack = SLACK_BYTES / size_of::<T>() / lines.saturating_mul(batch).max(1);
    let padding = |unit: usize| (unit - length % unit) % unit;
    let (wide, least) = (padding(32), padding(16 / size_of::<T>()));
    let pitch = length.saturating_add(if wide <= slack + length / 8 {
        wide
    } else if must_align || least <= slack + length {
        least
    } else {
        0
    });
    let strides = match order {
        Order::RowMajor => [pitch.saturating_mul(lines), pitch, 1],
        Order::ColumnMajor => [pitch.saturating_mul(lines), 1, pitch],
    };
    let strides = &strides[3 - shape.len()..];
    Ok(DeviceTensor::zeros_strided(device, shape, strides)?)
}
