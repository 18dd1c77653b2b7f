//! The ways to do a job.

use std::fmt;

use tilewright_kernels::gemm::Division;
use tilewright_layout::launch::Arch;

use super::Algorithm;
use super::bind::direct_splits;
use super::job::{Job, Source};
use super::options::Overrides;
use super::variant::{MENU, Variant};

/// One block adds up a tile's parts in turn, so with more than this a second kernel always wins.
pub(super) const MOST_PARTS_IN_KERNEL: usize = 16;

/// A kernel, and all that is decided about its launch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Strategy {
    pub(super) variant: &'static Variant,
    /// For A and for B: whether it is copied to the workspace first, and which mode is contiguous there.
    pub(super) repacks: [Option<usize>; 2],
    /// Whether the kernel computes Dᵀ = B·Aᵀ.
    pub(super) is_swapped: bool,
    /// Its parts leave none empty, and only a persistent kernel has any but `Planes`.
    pub(super) division: Division,
    /// The most blocks that run at once.
    pub(super) blocks: usize,
}

impl Strategy {
    /// All that take the job and that the overrides allow.
    pub(super) fn all(
        job: &Job,
        overrides: &Overrides,
        arch: Arch,
        multiprocessors: usize,
    ) -> Vec<Self> {
        let is_narrow = job.has_small_groups();
        let is_allowed = |variant: &Variant| {
            let is_built = [arch, Arch::Sm80].contains(&variant.arch);
            match overrides.algorithm {
                Some(insisted) => {
                    variant.algorithm == insisted && (is_built || variant.arch == insisted.arch())
                }
                None => is_built && (is_narrow || variant.algorithm != Algorithm::Direct),
            }
        };
        let [of_a, of_b] = [job.a, job.b].map(|source| repacks(&source, overrides.may_repack()));

        let mut all = Vec::new();
        for repacks in of_a.iter().flat_map(|&a| of_b.iter().map(move |&b| [a, b])) {
            for is_swapped in [false, true] {
                let job = job.repacked(repacks).swapped_if(is_swapped);
                let is_changed = is_swapped || repacks != [None; 2];
                let variants = MENU.iter().filter(|variant| {
                    is_allowed(variant)
                        && (variant.is_persistent() || !is_changed)
                        && variant.takes(&job)
                });
                for variant in variants {
                    let blocks = (multiprocessors / variant.cluster).max(1) * variant.cluster;
                    let divisions = divisions(variant, &job, blocks, overrides.splits);
                    all.extend(divisions.into_iter().map(|division| Self {
                        variant,
                        repacks,
                        is_swapped,
                        division,
                        blocks,
                    }));
                }
            }
        }
        let is_direct = |strategy: &Self| strategy.variant.algorithm == Algorithm::Direct;
        if all.iter().any(is_direct) {
            all.retain(is_direct);
        }
        all
    }

    /// The job as the kernel sees it, but for where the workspace lies.
    pub(super) fn seen(&self, job: &Job) -> Job {
        job.repacked(self.repacks).swapped_if(self.is_swapped)
    }

    /// The parts of each tile. For stream-K, it is how much shorter the busiest block's work gets.
    pub(super) fn splits(&self, job: &Job) -> f64 {
        match self.division {
            Division::Split(parts) | Division::Planes(parts) => parts as f64,
            _ => {
                let tiles = self.variant.result_tiles(&self.seen(job));
                tiles.next_multiple_of(self.blocks) as f64 / tiles as f64
            }
        }
    }

    pub(super) fn has_workspace(&self) -> bool {
        self.repacks != [None; 2]
            || !matches!(self.division, Division::Split(1) | Division::Planes(1))
    }

    /// In terms of the caller's A and B. It tells a job's strategies apart, so a search can store it.
    pub(super) fn in_words(self, job: &Job) -> impl fmt::Display {
        let mut repacks = self.repacks;
        if job.is_transposed {
            repacks.reverse();
        }
        fmt::from_fn(move |f| {
            f.write_str(self.variant.name)?;
            if self.is_swapped != job.is_transposed {
                f.write_str(", swapped")?;
            }
            for (operand, mode) in ["A", "B"].into_iter().zip(repacks) {
                match mode {
                    Some(0) => write!(f, ", {operand} repacked across K")?,
                    Some(_) => write!(f, ", {operand} repacked along K")?,
                    None => {}
                }
            }
            match self.division {
                Division::Split(1) | Division::Planes(1) => Ok(()),
                Division::Split(parts) => write!(f, ", split-K in {parts}"),
                Division::Planes(parts) => write!(f, ", split-K in {parts} with a second kernel"),
                _ => f.write_str(", stream-K"),
            }
        })
    }
}

/// Leaving an operand where it is, and each copy that would bring it within reach of `wgmma`.
fn repacks(source: &Source, may_repack: bool) -> Vec<Option<usize>> {
    let matrices = &source.matrices;
    // `wgmma` takes only 16-bit operands in either order.
    let modes: &[usize] = if matrices.dtype.bytes() == 2 {
        &[1, 0]
    } else {
        &[1]
    };
    let is_needed = may_repack
        && source.is_strided()
        && !matrices.extents.contains(&0)
        && !modes.iter().any(|&mode| matrices.has_aligned_lines(mode));
    let copies = modes.iter().copied().filter(|_| is_needed).map(Some);
    [None].into_iter().chain(copies).collect()
}

/// The ways to divide K that can pay: into half a wave, one wave or two, or evenly.
pub(super) fn divisions(
    variant: &Variant,
    job: &Job,
    blocks: usize,
    splits: Option<usize>,
) -> Vec<Division> {
    if variant.algorithm == Algorithm::Direct {
        return vec![Division::Planes(direct_splits(job, blocks, splits))];
    }
    let (tiles, steps) = (variant.result_tiles(job), variant.tiles(job)[2].max(1));
    let mut counts = match splits {
        Some(splits) => vec![splits],
        None => vec![1, blocks / 2 / tiles, blocks / tiles, 2 * blocks / tiles],
    };
    for count in &mut counts {
        *count = steps.div_ceil(steps.div_ceil((*count).max(1)));
    }
    counts.dedup();

    let mut divisions = Vec::new();
    for parts in counts {
        if variant.is_persistent() && parts <= MOST_PARTS_IN_KERNEL {
            divisions.push(Division::Split(parts));
        }
        if (!variant.is_persistent() || parts > 1) && job.target.pixels.is_none() {
            divisions.push(Division::Planes(parts));
        }
    }
    let is_uneven = !tiles.is_multiple_of(blocks) && !blocks.is_multiple_of(tiles);
    let has_few_parts = blocks / tiles < 4;
    if variant.is_persistent() && splits.is_none() && steps > 1 && is_uneven && has_few_parts {
        divisions.push(Division::Stream);
    }
    divisions
}
