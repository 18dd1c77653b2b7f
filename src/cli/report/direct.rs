//! Small problems for the operations that have no recipes: fp8, grouped, 4-bit and attention.
//!
//! They choose their own kernels. So each kernel gets every problem of its family at the size of its
//! tile, on a GPU that holds only its one cluster, until a plan names it.

use anyhow::{Context, Result};
use tilewright::host::emulator::Report;
use tilewright::host::{EmulatedGpu, Scalar};
use tilewright::layout::launch::Kernel;
use tilewright::{Device, DeviceTensor, Plan, Ptx, Stream, bf16, f16};
use tilewright_kernels::stock::{self, Formed};

use super::emulated::{Emulated, Step};

/// Enough to go round a pipeline, once doubled.
const STEPS: usize = 5;

/// Runs a problem if it gets the trial's kernel.
type Problem = fn(&Trial<'_>) -> Result<Option<Ran>>;

/// A kernel, and the problems that may reach it.
pub(super) struct Direct {
    pub(super) name: &'static str,
    /// For attention: a block's queries, a step's keys, and the size of a head.
    pub(super) tile: Option<[usize; 3]>,
    cluster: usize,
    problems: &'static [Problem],
}

struct Ran {
    report: Report,
    /// With each input read once, and each result written once.
    least_bytes: usize,
    step: Option<Step>,
}

struct Trial<'a> {
    kernel: &'a str,
    stream: &'a Stream,
    /// The tile, times the blocks of a cluster along the first axis.
    size: [usize; 3],
    steps: usize,
}

/// The nested pairs by which the kernel crate lists a family.
trait Family {
    fn each(visit: &mut impl FnMut(&'static str, [usize; 3], usize));
}

impl Family for () {
    fn each(_: &mut impl FnMut(&'static str, [usize; 3], usize)) {}
}

impl<K: Kernel + Formed> Family for [K; 0] {
    fn each(visit: &mut impl FnMut(&'static str, [usize; 3], usize)) {
        visit(K::ENTRY, K::FORM.tile, K::CLUSTER as usize);
    }
}

impl<First: Family, Rest: Family> Family for (First, Rest) {
    fn each(visit: &mut impl FnMut(&'static str, [usize; 3], usize)) {
        First::each(visit);
        Rest::each(visit);
    }
}

pub(super) fn kernels() -> Vec<Direct> {
    fn add<F: Family>(all: &mut Vec<Direct>, problems: &'static [Problem]) {
        F::each(&mut |name, tile, cluster| {
            all.push(Direct::new(name, Some(tile), cluster, problems))
        });
    }
    let mut all = Vec::new();
    #[cfg(feature = "attention")]
    for &(name, tile) in stock::attention::TILES {
        all.push(Direct::new(
            name,
            Some(tile),
            1,
            &[attention::<bf16>, attention::<f16>],
        ));
    }
    #[cfg(feature = "fp8")]
    {
        use tilewright::{e4m3, e5m2};
        use tilewright_kernels::quantize::{quantize_regions, quantize_row_blocks};
        let problems: &[Problem] = &[
            scaled::<e4m3, e4m3>,
            scaled::<e4m3, e5m2>,
            scaled::<e5m2, e4m3>,
            scaled::<e5m2, e5m2>,
        ];
        add::<stock::fp8::Scaled>(&mut all, problems);
        for name in [quantize_regions::ENTRY, quantize_row_blocks::ENTRY] {
            all.push(Direct::new(
                name,
                None,
                1,
                &[quantize::<true>, quantize::<false>],
            ));
        }
    }
    #[cfg(feature = "grouped")]
    add::<stock::grouped::Grouped>(
        &mut all,
        &[grouped::<true>, grouped::<false>, grouped_scaled],
    );
    #[cfg(feature = "int4")]
    add::<(stock::int4::Hopper, stock::int4::Multistage)>(&mut all, &[int4::<bf16>, int4::<f16>]);
    all
}

impl Direct {
    fn new(
        name: &'static str,
        tile: Option<[usize; 3]>,
        cluster: usize,
        problems: &'static [Problem],
    ) -> Self {
        Self {
            name,
            tile,
            cluster,
            problems,
        }
    }

    pub(super) fn emulate(&self, ptx: &Ptx) -> Result<(Emulated, Option<Step>)> {
        let mut gpu = EmulatedGpu::default();
        (gpu.arch, gpu.multiprocessors) = (ptx.arch(), self.cluster);
        let stream = Stream::new(&Device::emulate(gpu))?;
        let [rows, columns, depth] = self.tile.unwrap_or([128; 3]);
        let mut step = None;
        let emulated = Emulated::by_doubling(|doubling| {
            let trial = Trial {
                kernel: ptx.entry(),
                stream: &stream,
                size: [self.cluster * rows, columns, depth],
                steps: doubling * STEPS,
            };
            let ran = (self.problems.iter()).find_map(|problem| problem(&trial).transpose());
            let ran = ran.context("a problem of its own tile's size does not get it")??;
            step = ran.step;
            Ok((ran.report, ran.least_bytes))
        })?;
        Ok((emulated, step))
    }
}

impl Trial<'_> {
    fn zeros<T: Scalar>(&self, shape: &[usize]) -> Result<DeviceTensor<T>> {
        Ok(DeviceTensor::zeros(self.stream.device(), shape)?)
    }

    /// M, N and K.
    fn extents(&self) -> [usize; 3] {
        let [rows, columns, depth] = self.size;
        [rows, columns, self.steps * depth]
    }

    fn run(
        &self,
        plan: &Plan<'_, ()>,
        least_bytes: usize,
        step: Option<Step>,
    ) -> Result<Option<Ran>> {
        if plan.kernels().last() != Some(self.kernel) {
            return Ok(None);
        }
        plan.run(self.stream)?;
        let report = self.stream.take_reports().pop();
        Ok(report.map(|report| Ran {
            report,
            least_bytes,
            step,
        }))
    }
}

/// One tile of queries, which sees every key.
#[cfg(feature = "attention")]
fn attention<T: tilewright::AttentionInput>(trial: &Trial<'_>) -> Result<Option<Ran>> {
    let [queries, keys, size] = trial.size;
    let keys = trial.steps * keys;
    let [q, k, v, result] =
        [queries, keys, keys, queries].map(|tokens| trial.zeros::<T>(&[1, 1, tokens, size]));
    let (q, k, v, mut result) = (q?, k?, v?, result?);
    let least_bytes = 2 * (q.byte_len() + k.byte_len());
    let plan = tilewright::Attention::new(&q, &k, &v).plan(&mut result)?;
    trial.run(&plan, least_bytes, Some(Step::Attention))
}

/// The scales of A and of B by blocks, the form that has the most. `groups` is B's first axis, if any.
#[cfg(feature = "fp8")]
fn block_scales(trial: &Trial<'_>, groups: &[usize]) -> Result<[DeviceTensor<f32>; 2]> {
    use tilewright::Scaling::{Blocks, RowBlocks};
    let [m, n, k] = trial.extents();
    Ok([
        trial.zeros(&RowBlocks.scales_shape(&[m, k])?)?,
        trial.zeros(&Blocks.scales_shape(&[groups, &[k, n]].concat())?)?,
    ])
}

#[cfg(feature = "fp8")]
fn scaled<A: tilewright::Float8, B: tilewright::Float8>(trial: &Trial<'_>) -> Result<Option<Ran>> {
    let [m, n, k] = trial.extents();
    let (a, b) = (
        trial.zeros::<A>(&[m, k])?,
        trial.zeros::<B>(&[n, k])?.transposed(),
    );
    let ([of_a, of_b], mut d) = (block_scales(trial, &[])?, trial.zeros::<bf16>(&[m, n])?);
    let least_bytes =
        a.byte_len() + b.byte_len() + of_a.byte_len() + of_b.byte_len() + d.byte_len();
    let plan = tilewright::ScaledGemm::new(&a, &b, &of_a, &of_b).plan(&mut d)?;
    trial.run(&plan, least_bytes, Some(Step::Product([8, 8])))
}

#[cfg(feature = "fp8")]
fn quantize<const IN_BLOCKS: bool>(trial: &Trial<'_>) -> Result<Option<Ran>> {
    use tilewright::{Quantize, Scaling, e4m3};
    let scaling = if IN_BLOCKS {
        Scaling::RowBlocks
    } else {
        Scaling::Rows
    };
    let shape = [8, trial.extents()[2]];
    let (x, mut q) = (trial.zeros::<bf16>(&shape)?, trial.zeros::<e4m3>(&shape)?);
    let mut scales = trial.zeros::<f32>(&scaling.scales_shape(&shape)?)?;
    let least_bytes = x.byte_len() + q.byte_len() + scales.byte_len();
    let plan = Quantize::new(&x, scaling, &mut scales).plan(&mut q)?;
    trial.run(&plan, least_bytes, None)
}

/// A and B, and the end of the only group.
#[cfg(feature = "grouped")]
fn one_group<T: Scalar>(
    trial: &Trial<'_>,
    is_k_major: bool,
) -> Result<([DeviceTensor<T>; 2], DeviceTensor<i32>)> {
    let [m, n, k] = trial.extents();
    let b = match is_k_major {
        true => trial.zeros(&[1, n, k])?.permute(&[0, 2, 1])?,
        false => trial.zeros(&[1, k, n])?,
    };
    let ends = DeviceTensor::full(trial.stream.device(), &[1], m as i32)?;
    Ok(([trial.zeros(&[m, k])?, b], ends))
}

#[cfg(feature = "grouped")]
fn grouped<const IS_K_MAJOR: bool>(trial: &Trial<'_>) -> Result<Option<Ran>> {
    let ([a, b], ends) = one_group(trial, IS_K_MAJOR)?;
    let mut d = trial.zeros::<bf16>(&trial.size[..2])?;
    let least_bytes = a.byte_len() + b.byte_len() + ends.byte_len() + d.byte_len();
    let plan = tilewright::GroupedGemm::new(&a, &b, &ends).plan(&mut d)?;
    trial.run(&plan, least_bytes, Some(Step::Product([16, 16])))
}

#[cfg(feature = "grouped")]
fn grouped_scaled(trial: &Trial<'_>) -> Result<Option<Ran>> {
    let ([a, b], ends) = one_group(trial, true)?;
    let [of_a, of_b] = block_scales(trial, &[1])?;
    let mut d = trial.zeros::<bf16>(&trial.size[..2])?;
    let small_bytes = ends.byte_len() + of_a.byte_len() + of_b.byte_len();
    let least_bytes = a.byte_len() + b.byte_len() + d.byte_len() + small_bytes;
    let plan = tilewright::GroupedGemm::scaled(&a, &b, &ends, &of_a, &of_b).plan(&mut d)?;
    trial.run(&plan, least_bytes, Some(Step::Product([8, 8])))
}

/// In groups of 128. The kernels compute the transpose, so a tile's rows are columns of the weights.
#[cfg(feature = "int4")]
fn int4<T: tilewright::Int4Input>(trial: &Trial<'_>) -> Result<Option<Ran>> {
    let [n, m, k] = trial.extents();
    let format = tilewright::Int4Format::new(k, n, 128)?;
    let (a, mut d) = (trial.zeros::<T>(&[m, k])?, trial.zeros::<T>(&[m, n])?);
    let words = trial.zeros::<i32>(&format.words_shape())?;
    let scales = trial.zeros::<T>(&format.scales_shape())?;
    let least_bytes = a.byte_len() + words.byte_len() + scales.byte_len() + d.byte_len();
    let product = tilewright::Int4Gemm::new(&a, format, &words, &scales).splits(1);
    trial.run(
        &product.plan(&mut d)?,
        least_bytes,
        Some(Step::Product([4, 16])),
    )
}
