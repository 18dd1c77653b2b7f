//! Copies from global to shared memory that go on while the threads that started them do.

mod elements;
mod source;

use core::marker::PhantomData;

pub use source::AsyncSource;
use tilewright_layout::storage::{Load, Store};
use tilewright_layout::{
    CopyPlan, Count, Counted, Descriptor, Element, Invariant, StaticExtent, StaticShape,
    StridedBatch, Tensor,
};

use crate::group::writer_among;
use crate::{GlobalRef, GlobalTensor, LdsStorage, ptx};

/// A pipeline's side of the copies that fill one of its stages. It waits for them later.
///
/// Every thread of [`Threads`](Self::Threads) must make the same calls. Invalid elements arrive as zero.
pub trait AsyncCopies {
    /// The threads that share each copy.
    type Threads: Count;

    /// Starts copying a tile in the widest vectors that both layouts allow, or else by elements.
    ///
    /// Fewer than four bytes, which `cp.async` cannot move, pass through registers. On a
    /// [`Delivery`](crate::Delivery), the method of this name takes TMA tiles too.
    ///
    /// # Panics
    /// If the block lacks some of the threads.
    #[inline]
    #[track_caller]
    fn copy<T, D, S, E, const ALIGN: usize>(
        &mut self,
        source: &Tensor<GlobalRef<T, ALIGN>, D>,
        target: &mut Tensor<S, E>,
    ) where
        T: Element,
        D: Descriptor<Shape: StaticShape>,
        S: LdsStorage + Store<Element = T>,
        E: Descriptor<Shape = D::Shape>,
    {
        start::<Self::Threads, _, _, _, _>(source, source.storage().address(), target);
    }

    /// Starts copying a tile that makes no vectors.
    #[deprecated = "use `copy`, which goes by elements where it must"]
    #[inline]
    fn copy_down<T, Rows, Columns, const ALIGN: usize>(
        &mut self,
        source: &Tensor<GlobalRef<T, ALIGN>, impl Descriptor<Shape = (Rows, Columns)>>,
        target: &mut Tensor<
            impl LdsStorage + Store<Element = T>,
            impl Descriptor<Shape = (Rows, Columns)>,
        >,
    ) where
        T: Element,
        Rows: StaticExtent,
        Columns: StaticExtent,
    {
        start::<Self::Threads, _, _, _, _>(source, source.storage().address(), target);
    }

    /// Starts copying a tile of one matrix of a batch with any strides. One that lies wholly
    /// outside the batch arrives as zero.
    #[deprecated = "use `copy` on the tile, which follows the shorter stride"]
    #[inline]
    fn copy_strided<T: Element, Rows: StaticExtent, Columns: StaticExtent>(
        &mut self,
        source: &GlobalTensor<T, StridedBatch>,
        tile: (usize, usize),
        matrix: usize,
        target: &mut Tensor<
            impl LdsStorage + Store<Element = T>,
            impl Descriptor<Shape = (Rows, Columns)>,
        >,
    ) {
        let (rows, columns, matrices) = source.shape();
        if tile.0 < rows.div_ceil(Rows::SIZE)
            && tile.1 < columns.div_ceil(Columns::SIZE)
            && matrix < matrices
        {
            let source = source
                .transform((.., .., matrix))
                .tile::<(Rows, Columns)>(tile);
            start::<Self::Threads, _, _, _, _>(&source, source.storage().address(), target);
        } else {
            elements::clear::<Self::Threads, _, _>(target);
        }
    }
}

/// Starts this thread's part of a copy from the array at `address`.
#[inline]
#[track_caller]
fn start<Threads: Count, S, D, U, E>(source: &Tensor<S, D>, address: u64, target: &mut Tensor<U, E>)
where
    S: Load,
    D: Descriptor<Shape: StaticShape>,
    U: LdsStorage + Store<Element = S::Element>,
    E: Descriptor<Shape = D::Shape>,
{
    type Start<S, D, U, E> = fn(usize, &Tensor<S, D>, u64, &mut Tensor<U, E>);
    // rustc instantiates every function that a branch names, but only the one that a constant picks.
    let start: Start<S, D, U, E> = const {
        let (width, bytes) = (Plan::<Threads, S, D, U, E>::WIDTH, size_of::<S::Element>());
        if elements::Strategy::<Threads, D>::FOLLOWS_STRIDES {
            elements::along_shorter_stride::<Threads, S, D, U, E>
        } else if elements::Strategy::<Threads, D>::KEEPS_TO_ROWS {
            elements::down::<Threads, S, D, U, E>
        } else if is_asynchronous(width * bytes, bytes, S::ALIGN) {
            in_vectors::<Threads, S, D, U, E>
        } else {
            |thread, source, _, target| source.copy_with::<Counted<Threads>>(thread, target)
        }
    };
    start(writer_among(Threads::COUNT), source, address, target);
}

type Plan<Threads, S, D, U, E> = CopyPlan<Counted<Threads>, S, D, U, E>;

/// Starts a copy whose vectors [are asynchronous](is_asynchronous).
#[inline]
fn in_vectors<Threads: Count, S, D, U, E>(
    thread: usize,
    source: &Tensor<S, D>,
    address: u64,
    target: &mut Tensor<U, E>,
) where
    S: Load,
    D: Descriptor<Shape: StaticShape>,
    U: LdsStorage + Store<Element = S::Element>,
    E: Descriptor<Shape = D::Shape>,
{
    let bytes = const { Plan::<Threads, S, D, U, E>::WIDTH * size_of::<S::Element>() };
    Plan::<Threads, S, D, U, E>::for_each(thread, source, target, |from, to| {
        if to.is_valid {
            let global = from.offset.address::<S::Element>(address);
            let shared = target.storage().address_of(to.offset);
            // SAFETY: the plan's valid vectors lie inside their storage, aligned to their size.
            unsafe { copy_async(shared, global, bytes, from.is_valid) }
        }
    });
}

/// The copies of a [`Multistage`](crate::Multistage) pipeline, which a block of `Threads` shares.
#[derive(Debug)]
pub struct BlockCopies<Threads>(Invariant<Threads>);

impl<Threads> BlockCopies<Threads> {
    #[inline]
    pub(crate) const fn new() -> Self {
        Self(PhantomData)
    }
}

impl<Threads: Count> AsyncCopies for BlockCopies<Threads> {
    type Threads = Threads;
}

/// Whether `cp.async` can move a vector. A lone element may be aligned to less than its size.
pub(crate) const fn is_asynchronous(bytes: usize, element_bytes: usize, align: usize) -> bool {
    matches!(bytes, 4 | 8 | 16) && (bytes > element_bytes || align >= bytes)
}

/// Starts copying 4, 8 or 16 bytes, or writing as many zeros.
///
/// # Safety
/// `shared` must have room for them, and if `is_valid`, `global` must hold them. Both must be
/// aligned to their number.
#[inline]
pub(crate) unsafe fn copy_async(shared: u32, global: u64, bytes: usize, is_valid: bool) {
    // A predicate costs two instructions fewer than a size of zero.
    macro_rules! copy {
        ($cache:literal, $bytes:literal) => {
            ptx!(
                "{{ .reg .pred ignored; setp.eq.u32 ignored, {}, 0;",
                concat!("cp.async.", $cache, ".shared.global [{}], [{}], ", $bytes, ", ignored; }}"),
                in(reg32) u32::from(is_valid), in(reg32) shared, in(reg64) global,
            )
        };
    }
    // SAFETY: the caller vouches for the addresses, and an ignored source is not read.
    unsafe {
        match bytes {
            4 => copy!("ca", 4),
            8 => copy!("ca", 8),
            _ => copy!("cg", 16),
        }
    }
}

/// Closes the group of this thread's copies since the last one.
#[inline]
pub(crate) fn commit_copies() {
    // SAFETY: it only closes the group.
    unsafe { ptx!("cp.async.commit_group;") }
}

/// Waits until at most `Pending` of this thread's groups are in flight.
#[inline]
pub(crate) fn wait_for_copies<Pending: Count>() {
    // SAFETY: a wait changes no memory.
    unsafe { ptx!("cp.async.wait_group {};", const Pending::COUNT) }
}
