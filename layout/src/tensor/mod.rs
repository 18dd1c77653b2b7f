//! Tensors: storage seen through a descriptor.

mod access;
mod cooperative;
mod coordinates;
mod copy;
mod index;
mod listing;
mod origin;
mod partitions;
mod registers;
mod retype;
mod schedule;
mod uniform;
mod vectors;
mod views;

pub use access::Place;
pub use cooperative::CopyPlan;
pub use coordinates::{Coordinates, NoStorage};
pub use copy::{copy, copy_or};
pub use origin::RootIndex;
pub use partitions::PartitionOf;
pub use registers::{Registers, VgprTensor};
pub use uniform::{SgprTensor, Uniform, UniformRegisters};
pub use vectors::VectorsOf;
pub use views::{SliceOf, TileOf, View};

use crate::launch::{Argument, Decoder, Encoder, StorageArgument};
use crate::space::AddressSpace;
use crate::storage::{Buffer, Storage};
use crate::unroll::{LeafCount, unroll};
use crate::{Descriptor, LayoutError, Root, Shape};

/// The storage `S` seen through the descriptor `D`.
///
/// Views take a tensor by value and give one with a longer descriptor. To keep the original,
/// start from [`view`](Self::view) or [`view_mut`](Self::view_mut); read-only tensors are `Copy`.
///
/// ```
/// use tilewright_layout::{Layout, Tensor, shape};
///
/// let mut data = [0; 15];
/// let mut matrix = Tensor::new(&mut data[..], Layout::row_major((3, 5)))?;
/// // This tile hangs over two edges, and only its valid element is written.
/// matrix.view_mut().tile::<shape!(2, 2)>((1, 2)).fill(7);
/// assert_eq!(matrix.get((2, 4)), 7);
/// assert_eq!(data.iter().sum::<i32>(), 7);
/// # Ok::<(), tilewright_layout::LayoutError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tensor<S, D> {
    storage: S,
    descriptor: D,
}

impl<S: Buffer, D: Descriptor> Tensor<S, D> {
    /// Lays a descriptor over a slice or another buffer.
    ///
    /// # Errors
    /// If the buffer is too small, or is mutable and two coordinates may share an element.
    #[inline]
    pub fn new(storage: S, descriptor: D) -> Result<Self, LayoutError> {
        let (needed, available) = (descriptor.root().cosize(), storage.capacity());
        if needed > available {
            Err(LayoutError::BufferTooSmall { needed, available })
        } else if S::IS_MUTABLE && descriptor.may_alias() {
            Err(LayoutError::Aliased)
        } else {
            Ok(Self {
                storage,
                descriptor,
            })
        }
    }
}

impl<S: Storage, D: Descriptor> Tensor<S, D> {
    /// Whether its elements are in registers, rather than in memory behind a pointer.
    pub const IS_REGISTER: bool = S::Space::IS_REGISTER;

    /// Lays a descriptor over storage of unknown length.
    ///
    /// # Safety
    /// The storage must hold the [`cosize`](Root::cosize) of the descriptor's root.
    #[inline]
    pub const unsafe fn from_raw_parts(storage: S, descriptor: D) -> Self {
        Self {
            storage,
            descriptor,
        }
    }

    /// Its storage.
    #[inline]
    pub const fn storage(&self) -> &S {
        &self.storage
    }

    /// Gives its storage up, to be wrapped in another.
    #[doc(hidden)]
    #[inline]
    pub fn into_storage(self) -> S {
        self.storage
    }

    /// Its descriptor.
    #[inline]
    pub const fn descriptor(&self) -> &D {
        &self.descriptor
    }

    /// Its shape.
    #[inline]
    pub fn shape(&self) -> D::Shape {
        self.descriptor.shape()
    }

    /// Whether one of its extents is zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        let mut is_empty = false;
        unroll::<LeafCount<D::Shape>>(|leaf| is_empty |= self.shape().leaf(leaf) == 0);
        is_empty
    }

    /// The number of coordinates, invalid ones included.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape().size()
    }
}

impl<S, D> Argument for Tensor<S, D>
where
    S: StorageArgument<D>,
    D: Descriptor + for<'a> Argument<Host<'a> = D>,
{
    type Host<'a> = Tensor<S::Host<'a>, D>;
    const WORDS: usize = S::WORDS + D::WORDS;
    const TENSOR_MAPS: usize = S::TENSOR_MAPS;

    fn encode<E: Encoder>(host: Self::Host<'_>, encoder: &mut E) -> Result<(), E::Error> {
        D::encode(host.descriptor, encoder)?;
        S::encode(host.storage, &host.descriptor, encoder)
    }

    #[inline]
    unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
        // SAFETY: `encode` wrote them in this order, from a tensor whose storage holds its descriptor.
        unsafe {
            Self {
                descriptor: D::decode(decoder),
                storage: S::decode(decoder),
            }
        }
    }
}
