//! The one asynchronous `copy`, whose source picks the instructions.

use tilewright_layout::storage::Store;
use tilewright_layout::{Descriptor, Element, StaticShape, Tensor};

use super::{AsyncCopies, BlockCopies, start};
use crate::{Delivery, GlobalMut, GlobalRef, LdsStorage};

/// A tile in global memory that `Copies` can bring into the shared tile `Target`.
#[diagnostic::on_unimplemented(
    message = "`{Copies}` cannot copy from `{Self}` to `{Target}`",
    label = "the source must be a tile in global memory, and the target a shared tile of the same shape and element",
    note = "a TMA tile goes to a whole `LdsTile` of the layout that its tensor's type names",
    note = "TMA signals a barrier, so it needs a `Pipeline` or a `TransactionBarrier`, not a `Multistage`"
)]
pub trait AsyncSource<Target, Copies> {
    /// Does the work of [`Delivery::copy`] and [`BlockCopies::copy`].
    #[track_caller]
    fn start_copy(&self, target: &mut Target, copies: &mut Copies);
}

macro_rules! global_sources {
    ($($storage:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, D, S, E, Copies, const ALIGN: usize> AsyncSource<Tensor<S, E>, Copies> for Tensor<$storage, D>
        where
            T: Element,
            D: Descriptor<Shape: StaticShape>,
            S: LdsStorage + Store<Element = T>,
            E: Descriptor<Shape = D::Shape>,
            Copies: AsyncCopies,
        {
            #[inline]
            fn start_copy(&self, target: &mut Tensor<S, E>, _: &mut Copies) {
                start::<Copies::Threads, _, _, _, _>(self, self.storage().address(), target);
            }
        }
    )*};
}

global_sources!(GlobalRef<T, ALIGN>, &GlobalRef<T, ALIGN>, GlobalMut<T, ALIGN>, &GlobalMut<T, ALIGN>);

impl<Threads, Cluster> Delivery<Threads, Cluster> {
    /// Starts copying a tile into shared memory. Invalid elements arrive as zero.
    ///
    /// A tile of a [`TmaTensor`](crate::TmaTensor) goes by TMA. If it has several sharers, each block
    /// of the cluster must ask for the same tile. Any other goes as [`AsyncCopies::copy`] says, which
    /// needs a producer of 128 threads. A pair of row-major TMA tiles fills the target's upper and
    /// lower halves, if a row has 32, 64 or 128 bytes.
    ///
    /// # Panics
    /// If TMA [cannot take the tile](crate::TmaTensor#tiles).
    #[inline]
    #[track_caller]
    pub fn copy<Source, U, E>(&mut self, source: &Source, target: &mut Tensor<U, E>)
    where
        Source: AsyncSource<Tensor<U, E>, Self>,
    {
        source.start_copy(target, self);
    }
}

impl<Threads> BlockCopies<Threads> {
    /// Starts copying a tile into shared memory, as [`AsyncCopies::copy`] says.
    ///
    /// # Panics
    /// If the block lacks some of the threads.
    #[inline]
    #[track_caller]
    pub fn copy<S, D, U, E>(&mut self, source: &Tensor<S, D>, target: &mut Tensor<U, E>)
    where
        Tensor<S, D>: AsyncSource<Tensor<U, E>, Self>,
    {
        source.start_copy(target, self);
    }
}
