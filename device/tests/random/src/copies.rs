//! Kernels that copy a matrix through shared memory, a tile for each block.

use core::marker::PhantomData;

use tilewright_device::prelude::*;
use tilewright_device::{Distribution, copy};
use tilewright_layout::storage::{Load, Store};
use tilewright_layout::{Descriptor, StaticShape, Tensor};

/// A way for threads to move a tile.
pub trait Way<Tile: StaticShape> {
    fn copy<T: Element>(
        source: &Tensor<impl Load<Element = T>, impl Descriptor<Shape = Tile>>,
        target: &mut Tensor<impl Store<Element = T>, impl Descriptor<Shape = Tile>>,
    );
}

macro_rules! ways {
    ($($name:ident<$with:ident: $bound:path> |$source:ident, $target:ident| $body:block)*) => {$(
        pub struct $name<$with>(PhantomData<$with>);

        impl<Tile: StaticShape, $with: $bound> Way<Tile> for $name<$with> {
            #[inline]
            fn copy<T: Element>(
                $source: &Tensor<impl Load<Element = T>, impl Descriptor<Shape = Tile>>,
                $target: &mut Tensor<impl Store<Element = T>, impl Descriptor<Shape = Tile>>,
            ) $body
        }
    )*};
}

ways! {
    ByGroup<G: ThreadGroup> |source, target| { G::copy(source, target) }
    ByLoad<L: Distribution<Tile = Tile>> |source, target| { Fragment::<T, L>::load(source).store(target) }
    ByCopy<L: Distribution<Tile = Tile>> |source, target| {
        let mut fragment = Fragment::<T, L>::zeros();
        copy(source, &mut fragment);
        copy(&fragment, target);
    }
}

/// Threads move the tile both ways, through the tile `at` of a view of shared memory.
#[macro_export]
macro_rules! by_threads {
    ($name:ident, $arch:tt, $threads:literal, $tile:ty, $source:ty, $target:ty,
     $staged:ty, [$($view:tt)*], $into:ty, $out:ty) => {
        #[kernel(arch = $arch, threads = $threads)]
        pub fn $name(source: $source, target: $target, at: (usize, usize), #[shared] staged: $staged) {
            let mut staged = staged$($view)*.tile::<$tile>(at);
            <$into as Way<$tile>>::copy(&source.tile::<$tile>(block_index()), &mut staged);
            sync_threads();
            <$out as Way<$tile>>::copy(&staged, &mut target.tile::<$tile>(block_index()));
        }
    };
}

/// The same, where `$copiers` threads bring the tile in asynchronously.
#[macro_export]
macro_rules! by_cp_async {
    ($name:ident, $arch:tt, $threads:literal, $tile:ty, $source:ty, $target:ty,
     $staged:ty, [$($view:tt)*], $copiers:ty, $out:ty) => {
        #[kernel(arch = $arch, threads = $threads)]
        pub fn $name(
            source: $source,
            target: $target,
            at: (usize, usize),
            #[shared] mut stages: Multistage<$staged, Const<2>>,
        ) {
            let source = source.tile::<$tile>(block_index());
            let mut target = target.tile::<$tile>(block_index());
            stages.run::<$copiers>(
                0..2,
                |_, staged, copies| copies.copy(&source, &mut staged.view_mut()$($view)*.tile::<$tile>(at)),
                |_, staged| <$out as Way<$tile>>::copy(&staged.view()$($view)*.tile::<$tile>(at), &mut target),
            );
        }
    };
}

/// TMA brings the tile in, threads move it to another layout, and TMA takes it out.
#[macro_export]
macro_rules! by_tma {
    ($name:ident, $element:ty, $tile:ty, $first:ty, $second:ty, $way:ty) => {
        #[kernel(arch = "sm_90a", threads = 128)]
        pub fn $name(
            source: TmaMatrix<$element, $first>,
            target: TmaMatrixMut<$element, $second>,
            _at: (usize, usize),
            #[shared] first: TransactionBarrier<LdsTile<$element, $first>>,
            #[shared] mut queue: StoreQueue<$element, $second>,
        ) {
            split_block::<Self>((role::<Const<1>>(|warpgroup| {
                if let Some(thread) = warpgroup.elect() {
                    let tile = source.tile::<$tile>(block_index());
                    first.fill(thread, |first, delivery| delivery.copy(&tile, first));
                }
                let target = target.tile::<$tile>(block_index());
                queue.store(warpgroup, target, |second| {
                    <$way as Way<$tile>>::copy(&first.wait(), second)
                });
            }),));
        }
    };
}
