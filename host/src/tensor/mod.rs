//! Tensors of run-time rank, with their memory kind in their type.

mod arc;
mod build;
mod copy;
mod display;
mod host;
mod leaves;
mod lend;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
mod views;

use std::marker::PhantomData;

pub use arc::ArcTensor;
pub use build::Order;
pub use leaves::FromLeaves;

use crate::kind::{self, Kind};
use crate::memory::Region;
use crate::sealed::Sealed;
use crate::{Device, Plain, Result};

/// Elements of type `T` in memory of the [kind](crate::kind) `K`, with a run-time shape and strides.
///
/// It owns them, or with `A` borrows them; the aliases name each case. Views take a tensor by
/// value, so to keep the original start from [`view`](Self::view) or [`view_mut`](Self::view_mut).
/// Methods that touch elements wait for the work that uses them, and so does freeing.
///
/// ```
/// use tilewright_host::{Device, DeviceTensor};
///
/// let device = Device::from_env()?;
/// let mut matrix = DeviceTensor::full(&device, &[2, 3], 1.0_f32)?;
/// matrix.view_mut().slice(1, 1..)?.fill(7.0)?;
/// assert_eq!(matrix.to_vec()?, [1.0, 7.0, 7.0, 1.0, 7.0, 7.0]);
/// # Ok::<(), tilewright_host::Error>(())
/// ```
pub struct DynTensor<T, K, A = Owned> {
    pub(crate) region: Region,
    types: PhantomData<(Invariant<T>, K, A)>,
}

type Invariant<T> = fn(T) -> T;

/// A tensor in ordinary host memory.
pub type HostTensor<T> = DynTensor<T, kind::Host>;
/// A tensor in page-locked host memory.
pub type PinnedTensor<T> = DynTensor<T, kind::Pinned>;
/// A tensor in a device's memory.
pub type DeviceTensor<T> = DynTensor<T, kind::Device>;
/// A tensor in a device's memory, with a pinned staging copy.
pub type StagedTensor<T> = DynTensor<T, kind::Staged>;
/// A tensor in managed memory.
pub type ManagedTensor<T> = DynTensor<T, kind::Managed>;
/// A tensor that borrows its elements for reading.
pub type TensorView<'a, T, K> = DynTensor<T, K, Borrowed<'a>>;
/// A tensor that borrows its elements for writing.
pub type TensorViewMut<'a, T, K> = DynTensor<T, K, BorrowedMut<'a>>;

/// How a tensor holds its elements.
pub trait Access: Sealed {}

/// An [`Access`] that allows writing.
#[diagnostic::on_unimplemented(message = "this view is read-only", note = "start from `view_mut`")]
pub trait Writable: Access {}

/// The tensor owns its elements.
#[derive(Debug)]
pub enum Owned {}

/// The tensor borrows its elements as a `&'a` does.
#[derive(Debug)]
pub struct Borrowed<'a>(PhantomData<&'a ()>);

/// The tensor borrows its elements as a `&'a mut` does.
#[derive(Debug)]
pub struct BorrowedMut<'a>(PhantomData<&'a mut ()>);

impl Sealed for Owned {}
impl Sealed for Borrowed<'_> {}
impl Sealed for BorrowedMut<'_> {}
impl Access for Owned {}
impl Access for Borrowed<'_> {}
impl Access for BorrowedMut<'_> {}
impl Writable for Owned {}
impl Writable for BorrowedMut<'_> {}

impl<T, K, A> DynTensor<T, K, A> {
    /// # Safety
    /// The region must hold valid `T`s in memory of kind `K`, and the caller must have the access
    /// to it that `A` states. If that is writing, no two indices may share an element.
    pub(crate) unsafe fn from_region(region: Region) -> Self {
        Self {
            region,
            types: PhantomData,
        }
    }
}

impl<T: Plain, K: Kind, A: Access> DynTensor<T, K, A> {
    /// Whether the host can read and write its elements in place.
    pub const HOST_ACCESSIBLE: bool = K::HOST_ACCESSIBLE;
    /// Whether kernels can.
    pub const DEVICE_ACCESSIBLE: bool = K::DEVICE_ACCESSIBLE;

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.region.geometry.shape
    }

    /// Refuses any other shape.
    ///
    /// # Errors
    /// [`Error::View`](crate::Error::View), with its [name](Self::name) if it has one.
    pub fn check_shape(&self, shape: &[usize]) -> Result<()> {
        if self.shape() == shape {
            return Ok(());
        }
        let error = self
            .region
            .geometry
            .refuse(format!("must have the shape {shape:?}"));
        Err(self.region.name_in(error))
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[usize] {
        &self.region.geometry.strides
    }

    /// The number of axes. With none, it has one element.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.geometry.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of its elements together, without the gaps between them.
    pub fn byte_len(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// Whether its elements lie in row-major order with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.region.geometry.is_row_major()
    }

    /// The device that its memory belongs to. Ordinary host memory has none.
    pub fn device(&self) -> Option<&Device> {
        self.region.device()
    }

    /// A number that only its views share, in this process.
    pub fn id(&self) -> u64 {
        self.region.buffer.id
    }

    /// Its name, which its views and copies take too.
    pub fn name(&self) -> Option<&str> {
        self.region.name.as_deref()
    }

    /// Names it.
    pub fn set_name(&mut self, name: &str) {
        self.region.name = Some(name.into());
    }
}

/// All but its elements.
impl<T: Plain, K: Kind, A: Access> std::fmt::Debug for DynTensor<T, K, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct(&format!(
            "{}Tensor<{}>",
            K::NAME,
            std::any::type_name::<T>()
        ))
        .field("id", &self.id())
        .field("name", &self.name())
        .field("shape", &self.shape())
        .field("strides", &self.strides())
        .finish_non_exhaustive()
    }
}
