//! Products in flight, which own their accumulators and hold their operands until they are done.

use core::ops::Deref;

use tilewright_layout::Element;

use super::WgmmaSums;
use super::sums::{LentRegisters, wait};
use crate::{Fragment, MmaExtent, WarpgroupTile};

type Sums<Sum, N> = Fragment<Sum, WarpgroupTile<N>>;

/// A 64 × `N` sum of products that a warpgroup's tensor cores are working on. Needs sm_90a.
///
/// It holds the `Buffers` that the operands lie in, such as a pipeline's [`Stage`](crate::Stage),
/// until the hardware is done with them. Dropping it waits for that. All the warpgroup's threads
/// must call each method together.
///
/// ```
/// # use tilewright_device::prelude::*;
/// # use tilewright_device::{ByRows, InFlight, Panels, WarpgroupTile};
/// type Tile = LdsTile<bf16, Panels<bf16, shape!(64, 64), ByRows>>;
/// type Sums = Fragment<f32, WarpgroupTile<Const<64>>>;
///
/// /// Computes (A·Aᵀ / 2)·A + C.
/// fn chain(a: Tile, c: Sums) -> Sums {
///     let square = InFlight::start(None, &a, |sums, a| sums.gemm(a, a));
///     let half = (square.finish() / 2.0).convert::<bf16>().into_operand();
///     InFlight::start(Some(c), &a, |sums, a| sums.gemm(&half, &a.view().transposed())).finish()
/// }
/// ```
///
/// The sums cannot be read before their wait,
///
/// ```compile_fail,E0369
/// # use tilewright_device::prelude::*;
/// # use tilewright_device::{ByRows, InFlight, Panels};
/// fn early(a: LdsTile<bf16, Panels<bf16, shape!(64, 64), ByRows>>) {
///     let square = InFlight::start(None, &a, |sums, a| sums.gemm(a, a));
///     square / 2.0;
/// }
/// ```
///
/// nor can the buffers be written.
///
/// ```compile_fail,E0502
/// # use tilewright_device::prelude::*;
/// # use tilewright_device::{ByRows, InFlight, Panels};
/// fn early(mut a: LdsTile<bf16, Panels<bf16, shape!(64, 64), ByRows>>) {
///     let square = InFlight::start(None, &a, |sums, a| sums.gemm(a, a));
///     a.set((0, 0), bf16::ZERO);
///     square.finish();
/// }
/// ```
#[must_use = "only `finish` gives the sums"]
pub struct InFlight<Sum, N: MmaExtent, Buffers> {
    /// First, so that it is dropped before the buffers.
    running: Running,
    sums: WgmmaSums<Sum, N>,
    buffers: Option<Buffers>,
}

/// Waits for the tensor cores when it is dropped.
struct Running;

impl Drop for Running {
    #[inline]
    fn drop(&mut self) {
        wait::<0>();
    }
}

impl<Sum: Element, N: MmaExtent, Buffers: Deref> InFlight<Sum, N, Buffers> {
    /// A sum that starts from `sums`, or from zero at no cost, with no product yet.
    #[inline]
    pub fn new(sums: Option<Sums<Sum, N>>) -> Self {
        Self {
            running: Running,
            sums: WgmmaSums::new(sums),
            buffers: None,
        }
    }

    /// A [new](Self::new) sum, on which `multiply` starts products of tiles in `buffers`. It returns at once.
    #[inline]
    pub fn start(
        sums: Option<Sums<Sum, N>>,
        buffers: Buffers,
        multiply: impl FnOnce(&mut WgmmaSums<Sum, N>, &Buffers::Target),
    ) -> Self {
        let mut product = Self::new(sums);
        product.sums.issue(|sums| multiply(sums, &buffers));
        product.buffers = Some(buffers);
        product
    }

    /// Has `multiply` start more products, of tiles in `buffers`.
    ///
    /// It returns when the earlier products are done, and drops their buffers, so the tensor cores
    /// always have work queued.
    #[inline]
    pub fn add(
        &mut self,
        buffers: Buffers,
        multiply: impl FnOnce(&mut WgmmaSums<Sum, N>, &Buffers::Target),
    ) {
        // Assumed in a loop's first turn too, so that the wait needs no branch.
        self.sums.operands = LentRegisters::ToAnEarlierGroup;
        self.sums.issue(|sums| multiply(sums, &buffers));
        wait::<1>();
        if self.sums.operands == LentRegisters::ToAnEarlierGroup {
            self.sums.operands = LentRegisters::None;
        }
        self.buffers = Some(buffers);
    }

    /// [Starts](Self::start) a second sum behind this one.
    #[inline]
    pub fn then<Other: Element, Width: MmaExtent, Others: Deref>(
        self,
        sums: Option<Sums<Other, Width>>,
        buffers: Others,
        multiply: impl FnOnce(&mut WgmmaSums<Other, Width>, &Others::Target),
    ) -> InFlightPair<Self, InFlight<Other, Width, Others>> {
        let newer = InFlight::start(sums, buffers, |sums, buffers| {
            if self.sums.operands == LentRegisters::ToAnEarlierGroup {
                sums.operands = LentRegisters::ToAnEarlierGroup;
            }
            multiply(sums, buffers);
        });
        InFlightPair { older: self, newer }
    }

    /// Waits for every product that the warpgroup has started, drops the buffers, and gives the sums.
    #[inline]
    pub fn finish(self) -> Sums<Sum, N> {
        drop(self.running);
        self.sums.read(|| drop(self.buffers))
    }
}

/// Two sums in flight, one [behind](InFlight::then) the other.
///
/// ```
/// # use tilewright_device::prelude::*;
/// # use tilewright_device::{ByRows, InFlight, Panels};
/// fn overlap(a: LdsTile<bf16, Panels<bf16, shape!(64, 64), ByRows>>) {
///     let first = InFlight::start(None, &a, |sums, a| sums.gemm(a, a));
///     let both = first.then(None, &a, |sums, a| sums.gemm(a, &a.view().transposed()));
///     let (first, second) = both.finish_older();
///     let weights = first.map(math::exp2); // While the tensor cores work on the second.
///     weights * second.finish();
/// }
/// ```
///
/// The newer cannot be read after only that wait.
///
/// ```compile_fail,E0308
/// # use tilewright_device::prelude::*;
/// # use tilewright_device::{ByRows, InFlight, Panels};
/// fn early(a: LdsTile<bf16, Panels<bf16, shape!(64, 64), ByRows>>) {
///     let first = InFlight::start(None, &a, |sums, a| sums.gemm(a, a));
///     let (first, second) = first.then(None, &a, |sums, a| sums.gemm(a, a)).finish_older();
///     first.zip_map(&second, f32::max);
/// }
/// ```
#[must_use = "only `finish_older` gives the sums"]
pub struct InFlightPair<Older, Newer> {
    older: Older,
    newer: Newer,
}

impl<Sum: Element, N: MmaExtent, Buffers, Other, Width: MmaExtent, Others>
    InFlightPair<InFlight<Sum, N, Buffers>, InFlight<Other, Width, Others>>
{
    /// Waits for the older only and drops its buffers. Gives its sums, and the newer still in flight.
    #[inline]
    pub fn finish_older(self) -> (Sums<Sum, N>, InFlight<Other, Width, Others>) {
        let Self { older, mut newer } = self;
        core::mem::forget(older.running);
        wait::<1>();
        // A loop may carry the newer round to the same instruction, with no full wait between.
        if newer.sums.operands == LentRegisters::ToThisGroup {
            newer.sums.operands = LentRegisters::ToAnEarlierGroup;
        }
        (older.sums.read(|| drop(older.buffers)), newer)
    }
}
