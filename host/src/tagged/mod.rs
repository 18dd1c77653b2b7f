//! Tensors whose element type, like their rank, may be known only at run time.

mod knowledge;
mod specialize;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

pub use knowledge::{AnyRank, AnyType, Knowledge, Rank};

use crate::kind::{self, DeviceAccessible, HostAccessible, Kind};
use crate::memory::Region;
use crate::{
    Access, Borrowed, BorrowedMut, DType, Device, DynTensor, Error, HostTensor, Owned, Result,
    Scalar,
};

/// Memory with an element type, a shape and strides, whose type `T` and rank `R` may each be known
/// at compile time. It holds the memory as a [`DynTensor`] of the same `K` and `A` does.
///
/// Knowledge is added with a check, or by [`specialize!`](crate::specialize), and is dropped only
/// by [`erase`](Self::erase). Once its type is known it dereferences to a tensor.
///
/// ```
/// use tilewright_host::{DType, HostTensor};
///
/// let unknown = HostTensor::from_vec(&[1, 2], vec![0.5_f32, 1.5])?.describe().erase();
/// assert_eq!((unknown.dtype(), unknown.rank()), (DType::F32, 2));
/// let matrix = unknown.with_type::<f32>()?.with_rank::<2>()?;
/// assert_eq!((matrix.extents(), matrix[[0, 1]]), ([1, 2], 1.5));
/// # Ok::<(), tilewright_host::Error>(())
/// ```
///
/// What is known cannot be replaced:
///
/// ```compile_fail,E0599
/// fn retype(known: tilewright_host::TaggedTensor<f32>) {
///     known.with_type::<i32>();
/// }
/// ```
pub struct TaggedTensor<T = AnyType, R = AnyRank, K = kind::Host, A = Owned> {
    tensor: DynTensor<T, K, A>,
    dtype: DType,
    rank: PhantomData<R>,
}

impl<T: Scalar, K: Kind, A: Access> DynTensor<T, K, A> {
    /// Makes it a [`TaggedTensor`] of known type.
    pub fn describe(self) -> TaggedTensor<T, AnyRank, K, A> {
        TaggedTensor {
            tensor: self,
            dtype: T::DTYPE,
            rank: PhantomData,
        }
    }
}

impl<T: Knowledge<DType>, R: Knowledge<usize>, K: Kind, A: Access> TaggedTensor<T, R, K, A> {
    /// The element type, if it is known at compile time.
    pub const KNOWN_TYPE: Option<DType> = T::KNOWN;
    /// The rank, if it is known at compile time.
    pub const KNOWN_RANK: Option<usize> = R::KNOWN;

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.tensor.region.geometry.shape
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[usize] {
        &self.tensor.region.geometry.strides
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// As [`DynTensor::name`].
    pub fn name(&self) -> Option<&str> {
        self.tensor.region.name.as_deref()
    }

    /// As [`DynTensor::device_pointer`].
    pub fn device_pointer(&self) -> u64
    where
        K: DeviceAccessible,
    {
        self.tensor.region.device_address()
    }

    /// Borrows it for reading.
    pub fn view(&self) -> TaggedTensor<T, R, K, Borrowed<'_>> {
        // SAFETY: the view borrows this tensor.
        unsafe { TaggedTensor::from_region(self.tensor.region.clone(), self.dtype) }
    }

    /// Forgets what is known at compile time.
    pub fn erase(self) -> TaggedTensor<AnyType, AnyRank, K, A> {
        // SAFETY: it claims nothing.
        unsafe { TaggedTensor::from_region(self.tensor.region, self.dtype) }
    }

    /// A row-major host copy with each element [cast](Scalar::cast) to `U`.
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn convert<U: Scalar>(&self) -> Result<HostTensor<U>>
    where
        K: HostAccessible,
    {
        use crate::{Complex32, Complex64, bf16, e4m3, e5m2, f16};
        crate::specialize!(
            self.view().erase(),
            types [bool, i8, i16, i32, i64, u8, u16, u32, u64, e4m3, e5m2, f16, bf16, f32, f64, Complex32, Complex64],
            |typed| typed.into_tensor().convert()
        )?
    }

    /// # Safety
    /// As [`DynTensor::from_region`] for `dtype`, and `T` and `R` must be true of it.
    unsafe fn from_region(region: Region, dtype: DType) -> Self {
        // SAFETY: the caller's promise.
        let tensor = unsafe { DynTensor::from_region(region) };
        Self {
            tensor,
            dtype,
            rank: PhantomData,
        }
    }

    /// Refuses a type or a rank that is not listed. An empty list takes any.
    #[doc(hidden)]
    pub fn check(&self, types: &[DType], ranks: &[usize]) -> Result<()> {
        let expected = if !types.is_empty() && !types.contains(&self.dtype) {
            format!("type {}", alternatives(types))
        } else if !ranks.is_empty() && !ranks.contains(&self.rank()) {
            format!("rank {}", alternatives(ranks))
        } else {
            return Ok(());
        };
        let tensor = self
            .name()
            .map_or("the tensor".to_owned(), |name| format!("`{name}`"));
        Err(Error::TypeMismatch {
            tensor,
            dtype: self.dtype,
            shape: self.shape().to_vec(),
            expected,
        })
    }
}

fn alternatives(values: &[impl ToString]) -> String {
    let words: Vec<_> = values.iter().map(ToString::to_string).collect();
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}

impl<R: Knowledge<usize>, K: Kind, A: Access> TaggedTensor<AnyType, R, K, A> {
    /// Adds its element type to what is known.
    ///
    /// # Errors
    /// If it has another.
    pub fn with_type<T: Scalar>(self) -> Result<TaggedTensor<T, R, K, A>> {
        self.check(&[T::DTYPE], &[])?;
        // SAFETY: the type was checked.
        Ok(unsafe { TaggedTensor::from_region(self.tensor.region, self.dtype) })
    }
}

impl<T: Knowledge<DType>, K: Kind, A: Access> TaggedTensor<T, AnyRank, K, A> {
    /// Adds its rank to what is known.
    ///
    /// # Errors
    /// If it has another.
    pub fn with_rank<const N: usize>(self) -> Result<TaggedTensor<T, Rank<N>, K, A>> {
        self.check(&[], &[N])?;
        Ok(TaggedTensor {
            tensor: self.tensor,
            dtype: self.dtype,
            rank: PhantomData,
        })
    }
}

impl<T: Knowledge<DType>, const N: usize, K: Kind, A: Access> TaggedTensor<T, Rank<N>, K, A> {
    /// Its shape, as an array.
    pub fn extents(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.shape()[axis])
    }
}

impl<T: Scalar, R, K, A> TaggedTensor<T, R, K, A> {
    /// The tensor that it describes.
    pub fn into_tensor(self) -> DynTensor<T, K, A> {
        self.tensor
    }
}

impl<T: Scalar, R, K, A> Deref for TaggedTensor<T, R, K, A> {
    type Target = DynTensor<T, K, A>;

    fn deref(&self) -> &Self::Target {
        &self.tensor
    }
}

impl TaggedTensor<AnyType, AnyRank, kind::Device, BorrowedMut<'_>> {
    /// Describes device memory that someone else owns.
    ///
    /// # Errors
    /// As [`DynTensor::from_raw_parts`].
    ///
    /// # Safety
    /// As [`DynTensor::from_raw_parts`], for elements of `dtype`.
    pub unsafe fn from_raw_parts(
        device: &Device,
        pointer: u64,
        dtype: DType,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        let region = Region::foreign(device, pointer, dtype.memory_layout(), shape, strides)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::from_region(region, dtype) })
    }
}

impl<T: Knowledge<DType>, R: Knowledge<usize>, K: Kind, A: Access> fmt::Debug
    for TaggedTensor<T, R, K, A>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {:?}:{:?}",
            K::NAME,
            self.dtype,
            self.shape(),
            self.strides()
        )
    }
}
