//! Views that change how TMA moves a tile: cache hints, and stores that reduce.

use core::marker::PhantomData;

use tilewright_layout::storage::Storage;
use tilewright_layout::{Descriptor, Invariant, StaticLayout, Tensor, bf16, f16};

use super::TmaStorage;
use super::form::MAX_RANK;
use crate::ptx;

/// What can be asked of a [`TmaTensor`](crate::TmaTensor), or of any view of it, besides a copy.
///
/// ```
/// use tilewright_device::prelude::*;
/// use tilewright_device::{ByAdd, Eviction, TmaMatrixMut, TmaStores, TmaTile};
///
/// type Tile = shape!(8, 32);
/// type Staged = layout!((8, 32):(32, 1));
///
/// /// Every block adds ones to the same tile, which stays in the cache between them.
/// #[kernel(arch = "sm_90a", threads = 256)]
/// pub fn count(totals: TmaMatrixMut<f32, Staged>, #[shared] mut ones: LdsTile<f32, Staged>) {
///     ones.set(thread_idx_x(), 1.0);
///     let totals = totals.with_eviction(Eviction::Last).reducing::<ByAdd>();
///     TmaStores::of_block().copy(&ones, &mut totals.tile::<Tile>((0, 0)));
/// }
/// ```
pub trait TmaTile<S: TmaStorage, D: Descriptor> {
    /// The same view, whose copies tell the L2 cache when to evict what they touch.
    fn with_eviction(self, eviction: Eviction) -> Tensor<Hinted<S>, D>;

    /// The same view, in which a store combines each element with the one that is there, atomically.
    fn reducing<R: Reduction<S::Element>>(self) -> Tensor<Reducing<S, R>, D>;

    /// Starts bringing the tile into the L2 cache. One thread is enough.
    ///
    /// # Panics
    /// If TMA [cannot take the tile](crate::TmaTensor#tiles).
    #[track_caller]
    fn prefetch(&self)
    where
        D: Descriptor<Shape = <S::Staged as StaticLayout>::Shape>;
}

impl<S: TmaStorage, D: Descriptor> TmaTile<S, D> for Tensor<S, D> {
    #[inline]
    fn with_eviction(self, eviction: Eviction) -> Tensor<Hinted<S>, D> {
        let (descriptor, storage) = (*self.descriptor(), self.into_storage());
        // SAFETY: it is the same tensor.
        unsafe {
            Tensor::from_raw_parts(
                Hinted {
                    storage,
                    policy: eviction.policy(),
                },
                descriptor,
            )
        }
    }

    #[inline]
    fn reducing<R: Reduction<S::Element>>(self) -> Tensor<Reducing<S, R>, D> {
        let (descriptor, storage) = (*self.descriptor(), self.into_storage());
        // SAFETY: it is the same tensor.
        unsafe {
            Tensor::from_raw_parts(
                Reducing {
                    storage,
                    reduction: PhantomData,
                },
                descriptor,
            )
        }
    }

    #[inline]
    fn prefetch(&self)
    where
        D: Descriptor<Shape = <S::Staged as StaticLayout>::Shape>,
    {
        super::copy::prefetch(self);
    }
}

/// When the L2 cache should evict a tile. It changes no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Eviction {
    /// Before other data, as suits what is read once.
    First,
    /// As with no hint.
    Normal,
    /// After other data, as suits what many blocks read.
    Last,
}

impl Eviction {
    #[inline]
    fn policy(self) -> u64 {
        let policy;
        macro_rules! create {
            ($priority:literal) => {
                ptx!(
                    concat!("createpolicy.fractional.L2::", $priority, ".b64 {}, 1.0;"),
                    out(reg64) policy,
                    options(pure, nomem),
                )
            };
        }
        // SAFETY: it touches only its operand.
        unsafe {
            match self {
                Self::First => create!("evict_first"),
                Self::Normal => create!("evict_normal"),
                Self::Last => create!("evict_last"),
            }
        }
        policy
    }
}

/// What a store does to an element of its target.
#[derive(Clone, Copy, Debug)]
#[allow(unreachable_pub, reason = "it seals the constants that name it")]
pub enum Write {
    Replace,
    Add,
    Min,
    Max,
}

/// A way in which TMA can combine elements of type `T`: [`ByAdd`], [`ByMin`] or [`ByMax`].
#[diagnostic::on_unimplemented(
    message = "TMA cannot reduce `{T}` with `{Self}`",
    note = "it adds f16, bf16, f32, i32, u32 and u64, and compares f16, bf16, i32, u32, i64 and u64"
)]
pub trait Reduction<T> {
    #[doc(hidden)]
    const WRITE: Write;
}

macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident = $write:ident for $($element:ty),*;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $name {}

        $(#[diagnostic::do_not_recommend]
        impl Reduction<$element> for $name {
            const WRITE: Write = Write::$write;
        })*
    )*};
}

reductions! {
    /// Adds. Where several stores add floats to one element, their order and so the rounding may vary.
    ByAdd = Add for f16, bf16, f32, i32, u32, u64;
    /// Keeps the smaller.
    ByMin = Min for f16, bf16, i32, u32, i64, u64;
    /// Keeps the larger.
    ByMax = Max for f16, bf16, i32, u32, i64, u64;
}

/// The storage that [`TmaTile::with_eviction`] gives.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Hinted<S> {
    storage: S,
    policy: u64,
}

/// The storage that [`TmaTile::reducing`] gives.
#[doc(hidden)]
#[derive(Debug)]
pub struct Reducing<S, R> {
    storage: S,
    reduction: Invariant<R>,
}

macro_rules! wrapper {
    ([$($generics:tt)*] $name:ty, $is_hinted:expr, |$this:ident| $policy:expr, $write:expr) => {
        // SAFETY: it is the same memory as `S`.
        unsafe impl<$($generics)*> Storage for $name {
            type Element = S::Element;
            type Space = S::Space;
            const ALIGN: usize = S::ALIGN;
            const IS_MUTABLE: bool = S::IS_MUTABLE;
        }

        // SAFETY: it is the same map as that of `S`.
        unsafe impl<$($generics)*> TmaStorage for $name {
            type Staged = S::Staged;
            type Sharers = S::Sharers;
            const MODES: [Option<usize>; MAX_RANK] = S::MODES;
            const IS_HINTED: bool = $is_hinted;
            const WRITE: Write = $write;

            #[inline]
            fn tensor_map(&self) -> u64 {
                self.storage.tensor_map()
            }

            #[inline]
            fn plane(&self) -> u32 {
                self.storage.plane()
            }

            #[inline]
            fn cache_policy(&$this) -> u64 {
                $policy
            }
        }
    };
}

wrapper!([S: TmaStorage] Hinted<S>, true, |self| self.policy, S::WRITE);
wrapper!(
    [S: TmaStorage, R: Reduction<S::Element>] Reducing<S, R>,
    S::IS_HINTED, |self| self.storage.cache_policy(), R::WRITE
);
