//! NumPy's `.npy` files.
//!
//! ```
//! use tilewright_host::{DType, HostTensor, npy};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("a.npy");
//! npy::write(&path, &HostTensor::from_vec(&[2], vec![0.5_f64, 2.0])?)?;
//! let file = npy::read(&path)?;
//! assert_eq!(file.dtype(), DType::F64);
//! assert_eq!(file.convert::<f32>()?.to_vec()?, [0.5, 2.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod header;

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::path::Path;

use npyz::{AutoSerialize, Deserialize, FixedSizeBytes, NpyFile, WriterBuilder};

use crate::kind::Kind;
use crate::memory::Geometry;
use crate::{
    Access, Complex32, Complex64, DType, DynTensor, Error, HostTensor, Result, Scalar,
    TaggedTensor, bf16, e4m3, e5m2, f16,
};

/// Reads a file of either order and byte order. The result is named after the path, and has
/// column-major strides if the file is in Fortran order. The type `<f1`, which is how NumPy saves
/// `ml_dtypes.float8_e5m2`, is `e5m2`.
///
/// # Errors
/// [`Error::File`] if it is missing, truncated, not `.npy`, or not of a number type. For `bf16`
/// and `e4m3`, see [`read_with_bf16`] and [`read_with_e4m3`].
pub fn read(path: impl AsRef<Path>) -> Result<TaggedTensor> {
    let path = path.as_ref();
    read_any(path, None).map_err(file_error(path))
}

/// As [`read`], but takes untyped elements of two bytes (`V2`) for `bf16`. That is how NumPy saves
/// `ml_dtypes.bfloat16`, so only the caller can know that they are.
///
/// Every other file keeps its type: the result is [`DType::Bf16`] only for such a file.
///
/// # Errors
/// As for [`read`].
pub fn read_with_bf16(path: impl AsRef<Path>) -> Result<TaggedTensor> {
    let path = path.as_ref();
    read_any(path, Some(DType::Bf16)).map_err(file_error(path))
}

/// As [`read_with_bf16`], but takes untyped bytes (`V1`) for `e4m3`. That is how NumPy saves
/// `ml_dtypes.float8_e4m3fn`, and most of that package's other types too.
///
/// # Errors
/// As for [`read`].
pub fn read_with_e4m3(path: impl AsRef<Path>) -> Result<TaggedTensor> {
    let path = path.as_ref();
    read_any(path, Some(DType::E4m3)).map_err(file_error(path))
}

fn read_any(path: &Path, untyped: Option<DType>) -> io::Result<TaggedTensor> {
    let mut reader = BufReader::new(File::open(path)?);
    let (header, is_f1) = header::read(&mut reader)?;
    let file = NpyFile::with_header(header, reader);
    let dtype = file.dtype();
    macro_rules! first_of {
        ($($type:ty),*) => {$(
            if <$type>::reader(&dtype).is_ok() {
                return read_as(file, path, |element: $type| element);
            }
        )*};
    }
    // Dates and durations read as integers too, and are not numbers.
    if matches!(&dtype, npyz::DType::Plain(text) if text.time_units().is_none()) {
        first_of!(
            bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64, Complex32, Complex64
        );
    }
    let descr = dtype.descr();
    let from_bytes = match descr.as_str() {
        "'<V2'" | "'|V2'" => bf16::from_le_bytes,
        "'>V2'" => bf16::from_be_bytes,
        "'<V1'" | "'|V1'" => return read_bytes(file, path, is_f1, untyped),
        _ => return Err(unreadable_type(&descr)),
    };
    if untyped != Some(DType::Bf16) {
        return Err(invalid(format!(
            "its type is {descr}, any two bytes: if they are bf16, use `npy::read_with_bf16`"
        )));
    }
    read_as(file, path, |bytes: FixedSizeBytes<2>| from_bytes(bytes.0))
}

fn read_bytes(
    file: NpyFile<BufReader<File>>,
    path: &Path,
    is_f1: bool,
    untyped: Option<DType>,
) -> io::Result<TaggedTensor> {
    if is_f1 {
        read_as(file, path, |FixedSizeBytes([byte])| e5m2::from_bits(byte))
    } else if untyped == Some(DType::E4m3) {
        read_as(file, path, |FixedSizeBytes([byte])| e4m3::from_bits(byte))
    } else {
        Err(invalid(
            "its type is V1, any byte: if they are e4m3, use `npy::read_with_e4m3`",
        ))
    }
}

fn read_as<Stored: Deserialize, T: Scalar>(
    file: NpyFile<BufReader<File>>,
    path: &Path,
    convert: impl Fn(Stored) -> T,
) -> io::Result<TaggedTensor> {
    let mut shape: Vec<_> = file.shape().iter().map(|&extent| extent as usize).collect();
    let geometry = Geometry::row_major(&shape);
    geometry.span_bytes(size_of::<T>()).map_err(invalid)?;
    let is_fortran = file.order() == npyz::Order::Fortran;
    // A header alone must not claim the host's memory. A pipe has no length, and grows as it goes.
    let present = fs::metadata(path)?.len() as usize / size_of::<T>();
    let mut elements = Vec::new();
    elements.try_reserve_exact(geometry.len().min(present))?;
    for element in file.data().map_err(invalid)? {
        let element = element.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => invalid(format!(
                "it is truncated: shape {shape:?} has {} elements, and it ends after {}",
                geometry.len(),
                elements.len()
            )),
            _ => error,
        })?;
        elements.try_reserve(1)?;
        elements.push(convert(element));
    }
    if is_fortran {
        shape.reverse();
    }
    let mut tensor = HostTensor::from_vec(&shape, elements).map_err(invalid)?;
    tensor.set_name(&path.to_string_lossy());
    Ok(if is_fortran {
        tensor.transposed()
    } else {
        tensor
    }
    .describe()
    .erase())
}

/// Writes a tensor in C order. NumPy has no `bf16`, `e4m3` or `e5m2`, so those are written as `f32`.
///
/// The file is replaced only once all of it is written.
///
/// # Errors
/// [`Error::File`] if it cannot be written, and the errors of [`DynTensor::to_host`].
pub fn write<T: Scalar>(
    path: impl AsRef<Path>,
    tensor: &DynTensor<T, impl Kind, impl Access>,
) -> Result<()> {
    write_any(path.as_ref(), tensor.to_host()?.describe().erase())
}

fn write_any(path: &Path, mut tensor: TaggedTensor) -> Result<()> {
    if matches!(tensor.dtype(), DType::Bf16 | DType::E4m3 | DType::E5m2) {
        tensor = tensor.convert::<f32>()?.describe().erase();
    }
    crate::specialize!(
        tensor,
        types [bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64, Complex32, Complex64],
        |typed| replace(path, &|file| write_as(file, &typed))
    )?
    .map_err(file_error(path))
}

fn write_as<T: Scalar + AutoSerialize>(file: &File, tensor: &HostTensor<T>) -> io::Result<()> {
    let shape: Vec<_> = tensor.shape().iter().map(|&extent| extent as u64).collect();
    let mut buffered = BufWriter::new(file);
    let mut writer = npyz::WriteOptions::new()
        .default_dtype()
        .shape(&shape)
        .writer(&mut buffered)
        .begin_nd()?;
    writer.extend(
        tensor
            .as_slice()
            .expect("a copy is contiguous")
            .iter()
            .copied(),
    )?;
    writer.finish()?;
    buffered.flush()
}

/// Writes beside a file and renames over it, keeping a link to it and its permissions.
fn replace(path: &Path, write: &dyn Fn(&File) -> io::Result<()>) -> io::Result<()> {
    let (path, permissions) = match fs::metadata(path) {
        // A pipe or a device cannot be replaced, and a folder fails here.
        Ok(existing) if !existing.is_file() => return write(&File::create(path)?),
        Ok(existing) if existing.permissions().readonly() => {
            return Err(io::Error::new(
                ErrorKind::PermissionDenied,
                "it is read-only",
            ));
        }
        Ok(existing) => (fs::canonicalize(path)?, Some(existing.permissions())),
        Err(_) => (std::path::absolute(path)?, None),
    };
    let folder = path.parent().unwrap_or(&path);
    let draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    write(draft.as_file())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}

fn file_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |error| Error::File {
        path: path.to_owned(),
        error,
    }
}

fn unreadable_type(name: &str) -> io::Error {
    invalid(format!(
        "its type is {name}, and only bool, integers, float16 to float64, complex64 and complex128 can be read"
    ))
}

fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem.to_string())
}
