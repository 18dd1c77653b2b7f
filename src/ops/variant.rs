//! The menu of stock kernels, as data.

use std::sync::LazyLock;

use tilewright_device::Argument;
use tilewright_host::{DType, Device, Prepared};
use tilewright_kernels::stock::{self, Arithmetic, Form, Formed};
use tilewright_layout::launch::{Arch, Kernel};

use super::Algorithm;
use super::arrangement::Deal;
use super::bind::{Bind, Feed, Loads};
use super::job::{Job, Source, Target};
use crate::{KERNELS, Result};

/// One stock kernel.
#[derive(Debug)]
pub(super) struct Variant {
    pub(super) name: &'static str,
    pub(super) algorithm: Algorithm,
    pub(super) arch: Arch,
    pub(super) form: Form,
    /// The blocks that share their loads of B, which take neighbouring rows of tiles.
    pub(super) cluster: usize,
    /// How A and B reach shared memory.
    pub(super) feeds: [Feed; 2],
    binds: fn(&Job) -> bool,
    /// The caller ties the launch to the lifetime of the job's tensors.
    pub(super) prepare: fn(&Device, &Job, &Deal) -> Result<Prepared<'static>>,
}

pub(super) static MENU: LazyLock<Vec<Variant>> = LazyLock::new(|| {
    let mut menu = Vec::new();
    stock::hopper::Hopper::add(Algorithm::Hopper, &mut menu);
    stock::hopper::HopperCluster::add(Algorithm::HopperCluster, &mut menu);
    stock::hopper::HopperSmall::add(Algorithm::HopperSmall, &mut menu);
    stock::ampere::Multistage::add(Algorithm::Multistage, &mut menu);
    stock::ampere::ByElement::add(Algorithm::Flexible, &mut menu);
    #[cfg(feature = "conv")]
    {
        stock::conv::Hopper::add(Algorithm::Hopper, &mut menu);
        stock::conv::HopperSmall::add(Algorithm::HopperSmall, &mut menu);
        stock::conv::Multistage::add(Algorithm::Multistage, &mut menu);
        stock::conv::ByElement::add(Algorithm::Flexible, &mut menu);
        stock::conv::Direct::add(Algorithm::Direct, &mut menu);
    }
    menu
});

impl Variant {
    /// Whether it is a `warpgroup_gemm`: persistent, able to add up parts, and to store either order.
    pub(super) fn is_persistent(&self) -> bool {
        self.form.arithmetic == Arithmetic::Wgmma
    }

    pub(super) fn takes(&self, job: &Job) -> bool {
        // An `f32` goes through the tensor cores if that is allowed, and only then.
        let uses_tensor_cores = self.form.arithmetic != Arithmetic::MultiplyAdd;
        let has_choice = job.a.matrices.dtype == DType::F32 && self.algorithm != Algorithm::Direct;
        (!has_choice || uses_tensor_cores == job.allows_tf32)
            && (self.binds)(job)
            && self.tiles(job)[0].is_multiple_of(self.cluster)
    }

    /// The tiles along M, N and K, and the matrices.
    pub(super) fn tiles(&self, job: &Job) -> [usize; 4] {
        let ([m, k, matrices], [n, ..]) = (job.a.matrices.extents, job.b.matrices.extents);
        let [rows, columns, depth] = self.form.tile;
        // Each group may add a ragged row of tiles. This is the most that there can be.
        let (ragged, matrices) = job.ends.map_or((0, matrices), |_| (matrices.min(m), 1));
        [
            m.div_ceil(rows) + ragged,
            n.div_ceil(columns),
            k.div_ceil(depth),
            matrices,
        ]
    }

    /// The tiles of D, in the whole batch.
    pub(super) fn result_tiles(&self, job: &Job) -> usize {
        let [rows, columns, _, matrices] = self.tiles(job);
        rows.saturating_mul(columns).saturating_mul(matrices)
    }
}

/// A tree of kernels, as the stock families are.
pub(super) trait Family {
    fn add(algorithm: Algorithm, menu: &mut Vec<Variant>);
}

impl Family for () {
    fn add(_: Algorithm, _: &mut Vec<Variant>) {}
}

impl<First: Family, Rest: Family> Family for (First, Rest) {
    fn add(algorithm: Algorithm, menu: &mut Vec<Variant>) {
        First::add(algorithm, menu);
        Rest::add(algorithm, menu);
    }
}

impl<K: Kernel<Arguments: FromJob> + Formed> Family for [K; 0] {
    fn add(algorithm: Algorithm, menu: &mut Vec<Variant>) {
        menu.push(Variant {
            name: K::ENTRY,
            algorithm,
            arch: K::ARCH,
            form: K::FORM,
            cluster: K::CLUSTER as usize,
            feeds: K::Arguments::FEEDS,
            binds: K::Arguments::takes,
            prepare: |device, job, deal| {
                let arguments = K::Arguments::bind(job, deal)?;
                let blocks = K::Arguments::blocks(&arguments, deal);
                // SAFETY: the kernel is one of these, and has no race as long as the result and the
                // workspace overlap no input, which the operation checked.
                Ok(unsafe { device.prepare::<K>(KERNELS, blocks, arguments) }?)
            },
        });
    }
}

/// The parameters of a product kernel.
pub(super) trait FromJob: Argument {
    const FEEDS: [Feed; 2];

    fn takes(job: &Job) -> bool;
    fn bind<'a>(job: &Job, deal: &Deal) -> Result<Self::Host<'a>>;

    fn blocks(_: &Self::Host<'_>, deal: &Deal) -> usize {
        deal.blocks
    }
}

impl<A, B, S: Bind<Deal>, O: Bind<Target>> FromJob for (A, B, S, O)
where
    A: Bind<Source> + Loads,
    B: Bind<Source> + Loads,
{
    const FEEDS: [Feed; 2] = [A::FEED, B::FEED];

    fn takes(job: &Job) -> bool {
        A::takes(&job.a) && B::takes(&job.b) && O::takes(&job.target)
    }

    fn bind<'a>(job: &Job, deal: &Deal) -> Result<Self::Host<'a>> {
        Ok((
            A::bind(&job.a)?,
            B::bind(&job.b)?,
            S::bind(deal)?,
            O::bind(&job.target)?,
        ))
    }
}
