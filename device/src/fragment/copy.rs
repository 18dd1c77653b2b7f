//! Copies between fragments and memory, in the instructions that the two types allow.

use core::marker::PhantomData;

use tilewright_layout::storage::{Load, Storage, Store};
use tilewright_layout::{Descriptor, Element, Position, Root, Shape, StaticShape, Tensor};

use super::shared::Rows;
use super::{Distribution, Fragment};
use crate::group::writer_among;
use crate::thread::sync_warp;
use crate::{LdsStorage, collective_ptx};

/// Copies a tile from memory to a [`Fragment`], or from a fragment to memory. Invalid elements read
/// as zero, and are not written.
///
/// It takes `ldmatrix`, or on sm_90a `stmatrix`, where the layouts allow, and otherwise the widest
/// vectors. All the threads of a warp must call it together, for the same tile.
///
/// ```
/// use tilewright_device::prelude::*;
/// use tilewright_device::{ByRows, Panels, copy};
///
/// type Tile = shape!(16, 64);
///
/// #[kernel(threads = 32)]
/// pub fn double(
///     values: AlignedMatrixMut<f16, 8>,
///     #[shared] mut staged: LdsTile<f16, Panels<f16, Tile, ByRows>>,
/// ) {
///     let mut tile = values.tile::<Tile>(block_index());
///     Const::<32>::copy(&tile, &mut staged);
///     sync_warp();
///     let mut fragment = Fragment::<f16, MmaA<f16, Const<16>, Const<64>>>::zeros();
///     copy(&staged, &mut fragment); // Four `ldmatrix`.
///     copy(&(fragment + fragment), &mut tile);
/// }
/// ```
///
/// # Panics
/// If the block lacks some of the threads that the fragment is spread over.
#[inline]
#[track_caller]
pub fn copy<Source: CopyTo<Target>, Target>(source: &Source, target: &mut Target) {
    source.copy_to(target);
}

/// The pairs that [`copy`] takes.
#[diagnostic::on_unimplemented(
    message = "cannot `copy` from `{Self}` to `{Target}`",
    label = "one must be a fragment, and the other a tile with the same shape and element",
    note = "between two tiles, name the threads that share the work: `Threads::copy(&source, &mut target)`",
    note = "a TMA tile moves only to or from shared memory, by `delivery.copy` or `stores.copy`"
)]
pub trait CopyTo<Target> {
    /// Does the work of [`copy`].
    #[track_caller]
    fn copy_to(&self, target: &mut Target);
}

#[diagnostic::do_not_recommend]
impl<T, L, S, D> CopyTo<Fragment<T, L>> for Tensor<S, D>
where
    T: Element,
    L: Distribution,
    S: Load<Element = T>,
    D: Descriptor<Shape = L::Tile>,
{
    #[inline]
    fn copy_to(&self, target: &mut Fragment<T, L>) {
        *target = Ways::<T, L, S, D>::LOAD_TOGETHER(self, Fragment::<T, L>::thread());
    }
}

#[diagnostic::do_not_recommend]
impl<T, L, S, D> CopyTo<Tensor<S, D>> for Fragment<T, L>
where
    T: Element,
    L: Distribution,
    S: Store<Element = T>,
    D: Descriptor<Shape = L::Tile>,
{
    #[inline]
    fn copy_to(&self, target: &mut Tensor<S, D>) {
        Ways::<T, L, S, D>::STORE_TOGETHER(self, target, writer_among(L::Threads::SIZE));
    }
}

impl<T: Element, L: Distribution> Fragment<T, L> {
    /// Reads this thread's share of a tile. Invalid elements read as zero.
    ///
    /// It takes the same instructions as [`copy`], and any threads may call it. So before an
    /// `ldmatrix` it tests that the whole warp has come for one tile, which `copy` spares a main loop.
    ///
    /// # Panics
    /// If the block has fewer threads than the fragment is spread over.
    #[inline]
    #[track_caller]
    pub fn load(source: &Tensor<impl Load<Element = T>, impl Descriptor<Shape = L::Tile>>) -> Self {
        Ways::LOAD_ANYHOW(source, Self::thread())
    }

    /// Writes this thread's share of a tile. It is to [`copy`] as [`load`](Self::load) is.
    ///
    /// # Panics
    /// If the block lacks some of the threads that the fragment is spread over.
    #[inline]
    #[track_caller]
    pub fn store(
        &self,
        target: &mut Tensor<impl Store<Element = T>, impl Descriptor<Shape = L::Tile>>,
    ) {
        Ways::STORE_ANYHOW(self, target, writer_among(L::Threads::SIZE));
    }

    /// Reads a tile in shared memory. All the threads of a warp must call it together.
    #[deprecated = "use `copy(&source, &mut fragment)`, or `Fragment::load`"]
    #[inline]
    #[track_caller]
    pub fn load_shared<S, D>(source: &Tensor<S, D>) -> Self
    where
        S: LdsStorage + Load<Element = T>,
        D: Descriptor<Shape = L::Tile>,
    {
        let mut fragment = Self::zeros();
        copy(source, &mut fragment);
        fragment
    }

    /// Writes it to a tile in shared memory. All the threads of a warp must call it together.
    #[deprecated = "use `copy(&fragment, &mut target)`"]
    #[inline]
    #[track_caller]
    pub fn store_shared<S, D>(&self, target: &mut Tensor<S, D>)
    where
        S: LdsStorage + Store<Element = T>,
        D: Descriptor<Shape = L::Tile>,
    {
        copy(self, target);
    }
}

/// The functions that move a thread's share of a `Fragment<T, L>` from or to a `Tensor<S, D>`.
///
/// rustc instantiates every function that a branch names, but only the one that a constant picks.
struct Ways<T, L, S, D>(PhantomData<(T, L, S, D)>);

type Loading<T, L, S, D> = fn(&Tensor<S, D>, usize) -> Fragment<T, L>;
type Storing<T, L, S, D> = fn(&Fragment<T, L>, &mut Tensor<S, D>, usize);

impl<T: Element, L: Distribution, S: Load<Element = T>, D: Descriptor<Shape = L::Tile>>
    Ways<T, L, S, D>
{
    const LOAD_TOGETHER: Loading<T, L, S, D> = match Rows::<T, L, S, D>::CAN_LOAD {
        true => Fragment::load_matrices,
        false => Self::load_vectors,
    };
    const LOAD_ANYHOW: Loading<T, L, S, D> = match Rows::<T, L, S, D>::CAN_LOAD && D::AXES.is_box()
    {
        true => Self::load_either,
        false => Self::load_vectors,
    };

    #[inline]
    fn load_vectors(source: &Tensor<S, D>, thread: usize) -> Fragment<T, L> {
        let fragment = Fragment::new(source.view().partition::<L>(thread).to_registers());
        if const { S::IS_SHARED_ARRAY } {
            return fragment.with_bytes_packed();
        }
        fragment
    }

    #[inline]
    fn load_either(source: &Tensor<S, D>, thread: usize) -> Fragment<T, L> {
        if warp_agrees_on(source) {
            return as_own_accesses(|| Fragment::load_matrices(source, thread));
        }
        Self::load_vectors(source, thread)
    }
}

impl<T: Element, L: Distribution, S: Store<Element = T>, D: Descriptor<Shape = L::Tile>>
    Ways<T, L, S, D>
{
    const STORE_TOGETHER: Storing<T, L, S, D> = match Rows::<T, L, S, D>::CAN_STORE {
        true => Fragment::store_matrices,
        false => Self::store_vectors,
    };
    const STORE_ANYHOW: Storing<T, L, S, D> =
        match Rows::<T, L, S, D>::CAN_STORE && D::AXES.is_box() {
            true => Self::store_either,
            false => Self::store_vectors,
        };

    /// The neighbouring threads that hold the same values, as four do of a [row's](Fragment::reduce_rows).
    const HOLDERS: usize = {
        let mut holders = 1;
        while holders < L::Threads::SIZE && L::LAYOUT.offset(holders) == 0 {
            holders += 1;
        }
        holders
    };

    #[inline]
    fn store_vectors(fragment: &Fragment<T, L>, target: &mut Tensor<S, D>, thread: usize) {
        if const { Self::HOLDERS > 1 } && !thread.is_multiple_of(Self::HOLDERS) {
            return;
        }
        tilewright_layout::copy(
            &fragment.values,
            &mut target.view_mut().partition::<L>(thread),
        );
    }

    #[inline]
    fn store_either(fragment: &Fragment<T, L>, target: &mut Tensor<S, D>, thread: usize) {
        if warp_agrees_on(target) {
            return as_own_accesses(|| fragment.store_matrices(target, thread));
        }
        Self::store_vectors(fragment, target, thread);
    }
}

/// Whether all 32 lanes are here, with the same box of shared memory.
#[inline]
fn warp_agrees_on<S: Storage, D: Descriptor>(tile: &Tensor<S, D>) -> bool {
    let (corner, _) = tile
        .descriptor()
        .to_root(tile.shape().split(Position::ZERO));
    let offset = tile.descriptor().root().locate(corner);
    let address = offset.address::<S::Element>(tile.storage().shared_address().into()) as u32;
    let lanes: u32;
    // SAFETY: it touches only its operands, and names just the lanes that are here.
    unsafe {
        collective_ptx!(
            "{{ .reg .b32 here; activemask.b32 here; match.all.sync.b32 {}, {}, here; }}",
            out(reg32) lanes,
            in(reg32) address,
            options(nomem),
        );
    }
    lanes == u32::MAX
}

/// Keeps an access that lanes make for each other in order with each lane's own, before and after.
#[inline]
fn as_own_accesses<R>(access: impl FnOnce() -> R) -> R {
    sync_warp();
    let result = access();
    sync_warp();
    result
}
