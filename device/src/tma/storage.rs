//! Tensors that a kernel reaches through a tensor map.

use core::marker::PhantomData;

use tilewright_layout::launch::{Decoder, DeviceSlice, DeviceSliceMut, Encoder, StorageArgument};
use tilewright_layout::space::Global;
use tilewright_layout::storage::Storage;
use tilewright_layout::{
    Const, Count, Element, Invariant, Layout, Selection, Shape, StaticLayout, Strided,
    StridedBatch, Strides, Tensor, Whole,
};

use super::form::{ALIGN, MAX_RANK};
use super::map::encode_map;
use super::options::Write;
use crate::ptx;

/// A tensor in global memory with the [`Layout`] `D`, whose tiles TMA loads into shared tiles of
/// layout `L`: [`Panels`](crate::Panels), or any layout with no gaps.
///
/// `D` has 1 to 5 modes, and `Modes` names those that the tile's lie along, by default the first.
/// The launch derives the tensor map from all three. The tensor must be contiguous along the same
/// mode as `L`, and its address and its other strides must be multiples of 16 bytes.
///
/// Where the `Sharers` blocks of a cluster all load the same tile, each fetches a part of it for all.
///
/// ```
/// use tilewright_device::prelude::*;
/// use tilewright_device::{ByRows, Delivery, Panels, TmaTensor};
/// use tilewright_layout::{Layout, modes};
///
/// type Tile = shape!(128, 64);
/// type Staged = Panels<bf16, Tile, ByRows>;
/// /// (tokens, heads, size)
/// type Heads = Layout<(usize, usize, usize), (usize, usize, usize)>;
/// type Keys = TmaTensor<bf16, Heads, Staged, modes!(0, 2)>;
///
/// fn load(keys: &Keys, first: usize, head: usize, staged: &mut LdsTile<bf16, Staged>, delivery: &mut Delivery) {
///     delivery.copy(&keys.view().slice((first.., head, ..)).tile::<Tile>((0, 0)), staged);
/// }
/// ```
///
/// # Tiles
/// TMA takes a corner and a size, so a tile may come from any slices, tiles, windows, shifts and
/// padding. Other views do not compile. A copy panics in three cases, and tests for each only where
/// the view's type leaves it open:
///
/// - The tile does not start at a multiple of 16 bytes along the contiguous mode.
/// - It crosses an edge of a slice that is no edge of the tensor, where TMA would not stop.
/// - A store starts before the tensor does.
pub type TmaTensor<T, D, L, Modes = Whole, Sharers = Const<1>> =
    Tensor<Tma<T, L, Sharers, Modes>, D>;

/// A [`TmaTensor`] that TMA may also store to.
///
/// TMA stores whole chunks of 16 bytes, so the launch refuses a contiguous extent that is not a
/// whole number of them.
pub type TmaTensorMut<T, D, L, Modes = Whole> = Tensor<TmaMut<T, L, Const<1>, Modes>, D>;

/// A [`TmaTensor`] of two modes.
pub type TmaMatrix<T, L, Sharers = Const<1>> = Tensor<Tma<T, L, Sharers>, Strided>;

/// A [`TmaTensorMut`] of two modes.
pub type TmaMatrixMut<T, L> = Tensor<TmaMut<T, L>, Strided>;

/// A batch of [`TmaMatrix`], a multiple of 16 bytes apart. See [`Matrices`].
pub type TmaBatch<T, L, Sharers = Const<1>> = Tensor<Tma<T, L, Sharers>, StridedBatch>;

/// A batch of [`TmaMatrixMut`].
pub type TmaBatchMut<T, L> = Tensor<TmaMut<T, L>, StridedBatch>;

/// The storage of a [`TmaTensor`] or a [`TmaTensorMut`], or a view of it.
///
/// # Safety
/// The map must describe the tensor's root, with boxes that are panels of [`Staged`](Self::Staged).
pub unsafe trait TmaStorage: Storage<Space = Global> {
    /// The layout of its tiles in shared memory.
    type Staged: StaticLayout;

    /// The number of blocks that load each tile together.
    type Sharers: Count;

    /// The tensor's mode that each of the tile's lies along.
    #[doc(hidden)]
    const MODES: [Option<usize>; MAX_RANK] = modes::<Whole>();
    #[doc(hidden)]
    const IS_HINTED: bool = false;
    #[doc(hidden)]
    const WRITE: Write = Write::Replace;

    /// The generic address of its tensor map, which for a matrix has three axes.
    fn tensor_map(&self) -> u64;

    /// A matrix's coordinate along the map's last axis.
    fn plane(&self) -> u32;

    #[doc(hidden)]
    #[inline]
    fn cache_policy(&self) -> u64 {
        0
    }

    /// Starts fetching the tensor map, so that the first copy need not wait for it.
    #[inline]
    fn prefetch_map(&self) {
        // SAFETY: a prefetch changes no memory.
        unsafe { ptx!("prefetch.tensormap [{}];", in(reg64) self.tensor_map()) }
    }
}

/// The shape with the most modes that a tensor map has.
type Largest = (usize, usize, usize, usize, usize);

const fn modes<Modes: Selection<Largest>>() -> [Option<usize>; MAX_RANK] {
    let picks = Modes::PICKS;
    [
        picks.leaf(0),
        picks.leaf(1),
        picks.leaf(2),
        picks.leaf(3),
        picks.leaf(4),
    ]
}

/// A batch that TMA takes one matrix at a time.
pub trait Matrices {
    /// One of its matrices.
    type Matrix;

    /// The matrix at this index.
    ///
    /// # Panics
    /// If there is none.
    fn matrix(&self, index: usize) -> Self::Matrix;
}

macro_rules! tma_storage {
    ($(#[$doc:meta])* $name:ident, $host:ident, $is_mutable:literal) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T, L, Sharers = Const<1>, Modes = Whole> {
            tensor_map: u64,
            plane: u32,
            tiles: Invariant<(T, L, Sharers, Modes)>,
        }

        // SAFETY: `encode` checks the alignment.
        unsafe impl<T: Element, L, Sharers, Modes> Storage for $name<T, L, Sharers, Modes> {
            type Element = T;
            type Space = Global;
            const ALIGN: usize = ALIGN;
            const IS_MUTABLE: bool = $is_mutable;
        }

        // SAFETY: `encode` makes the map from the tensor's layout and from `L`.
        unsafe impl<T: Element, L: StaticLayout, Sharers: Count, Modes: Selection<Largest>> TmaStorage
            for $name<T, L, Sharers, Modes>
        {
            type Staged = L;
            type Sharers = Sharers;
            const MODES: [Option<usize>; MAX_RANK] = modes::<Modes>();

            #[inline]
            fn tensor_map(&self) -> u64 {
                self.tensor_map
            }

            #[inline]
            fn plane(&self) -> u32 {
                self.plane
            }
        }

        // SAFETY: the map describes the host's tensor.
        unsafe impl<T, L, Sharers, Modes, S, D> StorageArgument<Layout<S, D>> for $name<T, L, Sharers, Modes>
        where
            T: Element,
            L: StaticLayout,
            Sharers: Count,
            Modes: Selection<Largest>,
            S: Shape,
            D: Strides<S>,
        {
            type Host<'a> = $host<'a, T>;
            const WORDS: usize = 0;
            const TENSOR_MAPS: usize = 1;

            fn encode<E: Encoder>(host: $host<'_, T>, layout: &Layout<S, D>, encoder: &mut E) -> Result<(), E::Error> {
                encode_map::<Self, _, _, _>(host.address(), layout, encoder)
            }

            #[inline]
            unsafe fn decode(decoder: &mut Decoder<'_>) -> Self {
                Self { tensor_map: decoder.tensor_map(), plane: 0, tiles: PhantomData }
            }
        }

        impl<T: Element, L, Sharers> Matrices for Tensor<$name<T, L, Sharers>, StridedBatch> {
            type Matrix = Tensor<$name<T, L, Sharers>, Strided>;

            #[inline]
            #[track_caller]
            fn matrix(&self, index: usize) -> Self::Matrix {
                let (layout, stride) = self.descriptor().matrices();
                assert!(index < self.shape().2, "the batch has no matrix at this index");
                let plane = if stride == 0 { 0 } else { index as u32 };
                let storage = $name { tensor_map: self.storage().tensor_map, plane, tiles: PhantomData };
                // SAFETY: the plane holds a matrix of this layout.
                unsafe { Tensor::from_raw_parts(storage, layout) }
            }
        }
    };
}

tma_storage! {
    /// The storage of a [`TmaTensor`].
    Tma, DeviceSlice, false
}

tma_storage! {
    /// The storage of a [`TmaTensorMut`].
    TmaMut, DeviceSliceMut, true
}

macro_rules! borrowed {
    ($($reference:ty),*) => {$(
        // SAFETY: it is the same map as that of `S`.
        unsafe impl<S: TmaStorage> TmaStorage for $reference {
            type Staged = S::Staged;
            type Sharers = S::Sharers;
            const MODES: [Option<usize>; MAX_RANK] = S::MODES;
            const IS_HINTED: bool = S::IS_HINTED;
            const WRITE: Write = S::WRITE;

            #[inline]
            fn cache_policy(&self) -> u64 {
                S::cache_policy(self)
            }

            #[inline]
            fn plane(&self) -> u32 {
                S::plane(self)
            }

            #[inline]
            fn tensor_map(&self) -> u64 {
                S::tensor_map(self)
            }
        }
    )*};
}

borrowed!(&S, &mut S);
