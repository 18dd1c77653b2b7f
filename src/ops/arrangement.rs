//! A strategy's launches, and the parts of the workspace that they use.

use tilewright_device::GlobalTensor;
use tilewright_host::{DType, Device, Prepared};
use tilewright_kernels::gemm::{Division, Partials, Shares};
use tilewright_kernels::stock::ampere as stock;
use tilewright_layout::launch::{GlobalAddress, Kernel};
use tilewright_layout::{Element, Layout, LayoutError};

use super::Algorithm;
use super::bind::{Bind, lend};
use super::job::{Exchange, Job, Target};
use super::route::Workspace;
use super::strategy::Strategy;
use super::variant::Variant;
use super::view::Matrices;
use crate::convert::{Piece, Side};
use crate::{Error, KERNELS, Result};

/// Kernels take a block's number as 31 bits, and the grid-wide ones step through the rest.
const MOST_BLOCKS: usize = i32::MAX as usize;

/// How a kernel's work is dealt to its blocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Deal {
    tiles: [usize; 4],
    pub(super) division: Division,
    cluster: usize,
    /// Those that a persistent kernel's work is planned for, with one on each multiprocessor.
    pub(super) resident: usize,
    /// Those that are launched.
    pub(super) blocks: usize,
    /// For a grouped product, the ends of the groups, and M, N and K.
    pub(super) groups: Option<(Matrices, [usize; 3])>,
}

impl Deal {
    pub(super) fn shares<Order>(&self) -> Result<Shares<Order>, LayoutError> {
        Shares::new(self.tiles, self.division, self.resident, self.cluster)
    }
}

#[derive(Debug)]
pub(super) struct Arrangement {
    /// The source and the target of each operand that is repacked.
    copies: Vec<[Matrices; 2]>,
    variant: &'static Variant,
    job: Job,
    deal: Deal,
    /// Where the kernel leaves each part in a plane, and what a second kernel makes of their sums.
    planes: Option<(Matrices, Target)>,
    pub(super) workspace_bytes: usize,
}

impl Arrangement {
    pub(super) fn new(strategy: &Strategy, given: &Job, mut workspace: Workspace) -> Result<Self> {
        let mut reserve = |bytes: usize| GlobalAddress {
            address: workspace.reserve(bytes),
            ..given.target.d.address
        };

        let (mut job, mut copies) = (given.repacked(strategy.repacks), Vec::new());
        let operands = [(&given.a, &mut job.a), (&given.b, &mut job.b)];
        for ((source, target), mode) in operands.into_iter().zip(strategy.repacks) {
            if mode.is_some() {
                target.matrices.address = reserve(target.matrices.span());
                copies.push([source.matrices, target.matrices]);
            }
        }

        let mut planes = None;
        if let Division::Planes(parts @ 2..) = strategy.division {
            let ([rows, columns, matrices], dtype) = (given.target.d.extents, given.target.sum);
            let pitch = columns.next_multiple_of(8);
            let mut partials = Matrices {
                dtype,
                extents: [rows, columns, matrices * parts],
                strides: [pitch, 1, rows * pitch],
                ..given.target.d
            };
            partials.address = reserve(partials.span());
            job.target = Target::plain(partials, dtype);
            planes = Some((partials, given.target));
        }

        let (variant, mut job) = (strategy.variant, job.swapped_if(strategy.is_swapped));
        let pieces = (variant.result_tiles(&job)).saturating_mul(strategy.splits(given) as usize);
        let too_many = || Error::TooLarge {
            what: "the number of tiles",
            extent: pieces,
        };
        let ([m, k, _], [n, ..]) = (job.a.matrices.extents, job.b.matrices.extents);
        let mut deal = Deal {
            tiles: variant.tiles(&job),
            division: strategy.division,
            cluster: variant.cluster,
            resident: strategy.blocks,
            blocks: pieces,
            groups: job.ends.map(|ends| (ends, [m, n, k])),
        };
        // A direct kernel has no tiles, and its arguments say how many blocks it needs.
        if pieces > MOST_BLOCKS && variant.algorithm != Algorithm::Direct {
            return Err(too_many());
        } else if variant.is_persistent() {
            let shares = deal.shares::<()>().map_err(|_| too_many())?;
            deal.blocks = shares.blocks().min(strategy.blocks);
            let ([rows, columns, _], slots) = (variant.form.tile, shares.slots());
            if slots > 0 {
                let slabs = rows / 64;
                job.target.exchange = Some(Exchange {
                    parts: reserve(slots * rows * columns * job.target.sum.bytes()),
                    arrivals: reserve(slots * slabs * size_of::<u64>()),
                    slabs,
                    slots,
                });
            }
        }
        Ok(Self {
            copies,
            variant,
            job,
            deal,
            planes,
            workspace_bytes: workspace.bytes,
        })
    }

    /// The job's tensors and the workspace must be borrowed for `'a`.
    pub(super) fn prepare<'a>(
        &self,
        device: &Device,
        launches: &mut Vec<Prepared<'a>>,
    ) -> Result<()> {
        for [source, target] in &self.copies {
            let sides = [source, target].map(|side| Side {
                start: side.address,
                dtype: side.dtype,
            });
            let strides = [&source.strides[..], &target.strides];
            Piece::new(sides, &target.distinct(), strides).prepare(device, launches)?;
        }
        let product = (self.variant.prepare)(device, &self.job, &self.deal)?;
        launches.push(match self.variant.is_persistent() {
            // SAFETY: both its roles wait for the previous kernel before they touch a tensor.
            true => unsafe { product.start_early() },
            false => product,
        });
        if let Some((partials, target)) = &self.planes {
            launches.push(sum_partials(device, partials, target)?);
        }
        Ok(())
    }
}

/// The launch that adds up the planes of a split product, and gives the totals to the real target.
fn sum_partials<'a>(device: &Device, planes: &Matrices, target: &Target) -> Result<Prepared<'a>> {
    fn prepare<'a, K, Sum, O>(
        device: &Device,
        planes: &Matrices,
        target: &Target,
    ) -> Result<Prepared<'a>>
    where
        K: Kernel<Arguments = (GlobalTensor<Sum, Partials>, O)>,
        Sum: Element,
        O: Bind<Target>,
    {
        let ([rows, columns, matrices], [pitch, _, plane]) = (target.d.extents, planes.strides);
        let splits = planes.extents[2] / matrices;
        let layout = Layout::try_new(
            (rows, columns, splits, matrices),
            (pitch, 1, plane, plane * splits),
        )?;
        let blocks = (rows * columns * matrices)
            .div_ceil(K::THREADS as usize)
            .min(MOST_BLOCKS);
        let arguments = (lend(planes.address, layout)?, O::bind(target)?);
        // SAFETY: the kernel is one of these, and each element of the result has one thread.
        Ok(unsafe { device.prepare::<K>(KERNELS, blocks, arguments) }?)
    }

    (match target.d.dtype {
        DType::Bf16 => prepare::<stock::gemm_sum_partials_bf16, _, _>,
        DType::F16 => prepare::<stock::gemm_sum_partials_f16, _, _>,
        DType::F32 => prepare::<stock::gemm_sum_partials_f32, _, _>,
        DType::F64 => prepare::<stock::gemm_sum_partials_f64, _, _>,
        DType::I32 => prepare::<stock::gemm_sum_partials_i32, _, _>,
        DType::C32 => prepare::<stock::gemm_sum_partials_c32, _, _>,
        DType::C64 => prepare::<stock::gemm_sum_partials_c64, _, _>,
        other => unreachable!("no product gives {other}"),
    })(device, planes, target)
}
