//! Matrices on a device.

#[cfg(feature = "gemm")]
mod product;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

pub use tilewright_device::{ByColumns, ByRows, Major};
use tilewright_host::kind;
use tilewright_host::{
    Access, Device, DeviceTensor, DynTensor, Error, FromLeaves, Order, Result, Scalar,
    TensorViewMut,
};
use tilewright_layout::launch::DeviceSliceMut;
use tilewright_layout::{Element, Extent, Root, Tensor};

#[cfg(feature = "gemm")]
pub use product::Structured;

/// A matrix in a device's memory, [`ByRows`] or [`ByColumns`], whose leading dimension is rounded
/// up to 32 elements. Each extent is a `usize` or a [`Const`](tilewright_layout::Const).
///
/// It dereferences to a [`DeviceTensor`], which reads it back and lends it to kernels.
///
/// ```
/// use tilewright::host::{Device, HostTensor};
/// use tilewright::matrix::{ByColumns, DeviceMatrix};
///
/// let host = HostTensor::from_vec(&[2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let matrix = DeviceMatrix::<f32, ByColumns>::from_host(&Device::from_env()?, &host)?;
/// assert_eq!((matrix.rows(), matrix.columns(), matrix.leading_dimension()), (2, 3, 32));
/// assert_eq!(matrix.to_string(), "[[1 2 3]\n [4 5 6]]");
/// # Ok::<(), tilewright::host::Error>(())
/// ```
pub struct DeviceMatrix<T, M = ByRows, Rows = usize, Columns = usize> {
    tensor: DeviceTensor<T>,
    extents: (Rows, Columns),
    major: PhantomData<M>,
}

impl<T: Scalar, M: Major, Rows: Extent, Columns: Extent> DeviceMatrix<T, M, Rows, Columns> {
    /// Which way it lies in memory.
    pub const ORDER: Order = if M::CONTIGUOUS_MODE == 0 {
        Order::ColumnMajor
    } else {
        Order::RowMajor
    };

    /// A matrix of zeros.
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn zeros(device: &Device, rows: Rows, columns: Columns) -> Result<Self> {
        let shape = [rows.get(), columns.get()];
        let strides = Self::ORDER.padded_strides(shape);
        // The last line's padding is reserved too, so that any matrix of as many such lines fits.
        let across = 1 - M::CONTIGUOUS_MODE;
        let lines = if shape.contains(&0) { 0 } else { shape[across] };
        let mut tensor = DeviceTensor::zeros(device, &[lines, strides[across]]).map_err(
            |error| match error {
                Error::TooLarge { element_bytes, .. } => Error::TooLarge {
                    shape: shape.to_vec(),
                    element_bytes,
                },
                other => other,
            },
        )?;
        tensor.set_layout(&shape, &strides)?;
        Ok(Self {
            tensor,
            extents: (rows, columns),
            major: PhantomData,
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> Rows {
        self.extents.0
    }

    /// The number of columns.
    pub fn columns(&self) -> Columns {
        self.extents.1
    }

    /// The elements from the start of one contiguous line to the next.
    pub fn leading_dimension(&self) -> usize {
        self.strides()[1 - M::CONTIGUOUS_MODE]
    }

    /// Borrows it as a tensor, for writing.
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T, kind::Device> {
        self.tensor.view_mut()
    }

    /// Lends it to a kernel for writing, as [`DynTensor::lend_mut`] does.
    ///
    /// # Errors
    /// If an extent or a stride is not what `L` states.
    pub fn lend_mut<L: FromLeaves + Root>(&mut self) -> Result<Tensor<DeviceSliceMut<'_, T>, L>>
    where
        T: Element,
    {
        self.tensor.lend_mut()
    }

    /// Changes its extents, after which its elements have no stated values. It allocates only if it
    /// outgrows its [`capacity`](DynTensor::capacity).
    ///
    /// # Errors
    /// If the memory cannot be had. It is then unchanged.
    pub fn resize(&mut self, rows: Rows, columns: Columns) -> Result<()> {
        let shape = [rows.get(), columns.get()];
        match self
            .tensor
            .set_layout(&shape, &Self::ORDER.padded_strides(shape))
        {
            Ok(()) => self.extents = (rows, columns),
            Err(_) => *self = Self::zeros(self.own_device(), rows, columns)?,
        }
        Ok(())
    }

    fn own_device(&self) -> &Device {
        self.tensor.device().expect("device memory has a device")
    }

    /// A copy of a matrix of any strides and number type, with each element [cast](Scalar::cast).
    ///
    /// # Errors
    /// If it is no matrix or differs in a static extent, or the memory cannot be had.
    pub fn from_host(
        device: &Device,
        source: &DynTensor<impl Scalar, impl kind::HostAccessible, impl Access>,
    ) -> Result<Self> {
        let (rows, columns) = Self::extents_of(source)?;
        let source = source.convert::<T>()?;
        let mut matrix = Self::zeros(device, rows, columns)?;
        matrix.tensor.copy_from(&source)?;
        Ok(matrix)
    }

    /// [Resizes](Self::resize) it, and copies as [`from_host`](Self::from_host) does.
    ///
    /// # Errors
    /// As `from_host`. It is then unchanged.
    pub fn set(
        &mut self,
        source: &DynTensor<impl Scalar, impl kind::HostAccessible, impl Access>,
    ) -> Result<()> {
        let (rows, columns) = Self::extents_of(source)?;
        let source = source.convert::<T>()?;
        self.resize(rows, columns)?;
        self.tensor.copy_from(&source)
    }

    fn extents_of<U: Scalar>(
        source: &DynTensor<U, impl kind::Kind, impl Access>,
    ) -> Result<(Rows, Columns)> {
        let [rows, columns] = source.view().describe().with_rank()?.extents();
        let extents = Rows::from_value(rows)
            .ok()
            .zip(Columns::from_value(columns).ok());
        extents.ok_or_else(|| Error::ShapeMismatch {
            expected: vec![
                if Rows::IS_STATIC {
                    Rows::FACTOR
                } else {
                    rows.next_multiple_of(Rows::FACTOR)
                },
                if Columns::IS_STATIC {
                    Columns::FACTOR
                } else {
                    columns.next_multiple_of(Columns::FACTOR)
                },
            ],
            found: vec![rows, columns],
        })
    }
}

impl<T, M, Rows, Columns> Deref for DeviceMatrix<T, M, Rows, Columns> {
    type Target = DeviceTensor<T>;

    fn deref(&self) -> &DeviceTensor<T> {
        &self.tensor
    }
}

impl<T: Scalar, M, Rows, Columns> fmt::Display for DeviceMatrix<T, M, Rows, Columns> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.tensor, f)
    }
}

impl<T: Scalar, M, Rows, Columns> fmt::Debug for DeviceMatrix<T, M, Rows, Columns> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceMatrix").field(&self.tensor).finish()
    }
}
