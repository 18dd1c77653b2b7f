//! An estimate of the time that a strategy takes on an H100 SXM, in microseconds.
//!
//! The constants are fitted to the bf16 times that NVIDIA publishes for cuBLAS, and are not the
//! hardware's own. Those marked as assumed had nothing to be fitted to. docs/performance.md has the
//! terms and their error.

use tilewright_host::DType;
use tilewright_kernels::gemm::{Activation, Division};
use tilewright_kernels::stock::Arithmetic;
use tilewright_layout::launch::Arch;

use super::Algorithm;
use super::bind::Feed;
use super::job::{Job, Source, Target};
use super::strategy::Strategy;
use super::variant::Variant;

const LAUNCH: f64 = 2.5;
const CYCLES_PER_MICROSECOND: f64 = 1600.0;
/// Bytes in a microsecond: into one multiprocessor, out of one, through L2, and through DRAM.
const LOADS: f64 = 100e3;
const STORES: f64 = 40e3;
const L2: f64 = 14e6;
const DRAM: f64 = 2.9e6;
/// Half of a working set of this size comes from DRAM.
const HALF_COLD: f64 = 35e6;
const L2_BYTES: f64 = (50 << 20) as f64;
/// What it costs to split K at all.
const REDUCTION: f64 = 2.0;

/// Assumed: a trip to L2 and back.
const ROUND_TRIP: f64 = 0.35;
/// Assumed: how much longer bytes take when they move an element at a time.
const BY_ELEMENT: f64 = 1.5;
/// Assumed: how much the barrier in each step of a gather adds to its issue cycles.
const GATHER_WAITS: f64 = 1.5;
/// Assumed: the share of the peak that a loop without `wgmma` reaches.
const SYNCHRONOUS_SHARE: f64 = 0.6;
/// Assumed: allocating a workspace, waiting for the device and freeing it.
pub(super) const ALLOCATION: f64 = 200.0;

pub(super) fn estimate(strategy: &Strategy, job: &Job) -> f64 {
    if strategy.variant.algorithm == Algorithm::Direct {
        return direct(strategy, job);
    }
    let (variant, seen) = (strategy.variant, strategy.seen(job));
    let [down, across, steps, _] = variant.tiles(&seen).map(|count| count as f64);
    let (tiles, splits) = (variant.result_tiles(&seen) as f64, strategy.splits(job));

    // The busiest block's pieces and steps, and the pieces of all the blocks that leave a part.
    let most = strategy.blocks as f64;
    let (blocks, pieces, steps, parts) = match strategy.division {
        Division::Stream => (
            most,
            (tiles / most).ceil(),
            (tiles * steps / most).ceil(),
            most,
        ),
        _ => {
            let (all, pieces) = (tiles * splits, (tiles * splits / most).ceil());
            (most.min(all), pieces, pieces * (steps / splits).ceil(), all)
        }
    };

    let [rows, columns, depth] = variant.form.tile.map(|extent| extent as f64);
    let dtype = job.a.matrices.dtype;
    let tensor = steps * step_cycles(variant, dtype) / CYCLES_PER_MICROSECOND;
    let [feed_a, feed_b] = variant.feeds.map(feed_cycles);
    let feeding = depth * (rows * feed_a + columns * feed_b) / CYCLES_PER_MICROSECOND;
    let loads = steps * feeding.max(depth * dtype.bytes() as f64 * (rows + columns) / LOADS);

    let [m, n, _] = seen.target.d.extents.map(|extent| extent as f64);
    let filled = rows.min(m) * columns.min(n);
    let (finishes, reduction) = if splits > 1.0 {
        let bytes = filled * job.target.sum.bytes() as f64 * parts;
        let fitted = REDUCTION + bytes / blocks / STORES + bytes / L2;
        (
            (tiles / blocks).ceil() / splits,
            fitted + handicap(strategy, job, splits, bytes),
        )
    } else {
        (pieces, 0.0)
    };
    let stores = finishes * finish(&job.target, filled, rows * columns);
    // With two teams, all but the last finish run beside another tile's main loop.
    let exposed = if variant.form.teams > 1 {
        stores / pieces
    } else {
        stores
    };
    let computing = slowest([tensor, loads, stores - exposed]) + exposed;

    let result = job.target.d.bytes();
    let through_l2 = seen.a.matrices.bytes() * across
        + seen.b.matrices.bytes() * down / variant.cluster as f64
        + result;
    let (a, b) = (job.a.footprint(), job.b.footprint());
    // Weights are rarely still in L2 from their last use, as up to five take turns in the timings.
    let working_set = a + result + b * (L2_BYTES / b).ceil().min(5.0);
    let cold = (a + b + result) / (1.0 + (HALF_COLD / working_set).powi(6));
    let power_limit = 0.15 * tensor * tensor / (tensor + 3000.0);

    let copies = [job.a, job.b].into_iter().zip(strategy.repacks);
    let copies: f64 = copies
        .filter(|(_, mode)| mode.is_some())
        .map(|(source, _)| repack(&source))
        .sum();
    LAUNCH + copies + reduction + slowest([computing, through_l2 / L2, cold / DRAM]) + power_limit
}

/// The kernels for small groups, which move each byte about once and are bound by that or by issue.
fn direct(strategy: &Strategy, job: &Job) -> f64 {
    /// A thread's instructions for a multiply-add and for an element of Y, from the machine code.
    const FOR_PRODUCT: f64 = 2.5;
    const FOR_ELEMENT: f64 = 20.0;

    let [filters, _, groups] = job.b.matrices.extents.map(|extent| extent as f64);
    let [rows, depth, _] = job.a.matrices.extents.map(|extent| extent as f64);
    // A thread takes eight filters, whether or not there are so many.
    let lanes = (filters * groups / 8.0).ceil() * 8.0;
    let instructions = lanes * (rows * depth * FOR_PRODUCT + rows.max(depth) * FOR_ELEMENT);
    let rate = 128.0 * SYNCHRONOUS_SHARE * CYCLES_PER_MICROSECOND * strategy.blocks as f64;
    let bytes = job.a.footprint() + job.b.footprint() + job.target.d.bytes();
    let reduction = match strategy.splits(job) {
        1.0 => 0.0,
        splits => handicap(
            strategy,
            job,
            splits,
            4.0 * splits * rows * filters * groups,
        ),
    };
    LAUNCH + slowest([instructions / rate, bytes / DRAM]) + reduction
}

/// A maximum that still tells near ties apart.
fn slowest<const N: usize>(times: [f64; N]) -> f64 {
    times.iter().map(|time| time.powi(5)).sum::<f64>().powf(0.2)
}

fn step_cycles(Variant { form, arch, .. }: &Variant, dtype: DType) -> f64 {
    let [rows, columns, depth] = form.tile.map(|extent| extent as f64);
    let bytes = dtype.bytes() as f64;
    // The multiply-adds in a multiprocessor's cycle.
    let peak = match (form.arithmetic, dtype) {
        (Arithmetic::Wgmma, _) => {
            // Each takes 64 rows and 32 bytes of K. A narrow one is bound by reading A.
            let each = (columns / 2.0).max(16.0 + columns / 4.0);
            return rows / 64.0 * depth * bytes / 32.0 * each;
        }
        (Arithmetic::MmaSync, DType::F64) if *arch == Arch::Sm80 => 64.0,
        (Arithmetic::MmaSync, DType::F64) | (Arithmetic::MultiplyAdd, DType::F32) => 128.0,
        (Arithmetic::MmaSync, _) => 4096.0 / bytes,
        (_, DType::C32) => 32.0,
        (_, DType::C64) => 16.0,
        _ => 64.0,
    };
    rows * columns * depth / (peak * SYNCHRONOUS_SHARE)
}

/// The producer's issue cycles for each element of a stage, from its machine code.
fn feed_cycles(feed: Feed) -> f64 {
    match feed {
        Feed::Bulk | Feed::Vectors => 0.0,
        Feed::Gather => 0.053 * GATHER_WAITS,
        Feed::Elements => 0.144,
    }
}

/// One tile's finish, with `filled` of its `elements` inside the result.
fn finish(target: &Target, filled: f64, elements: f64) -> f64 {
    let bytes = filled * target.d.dtype.bytes() as f64;
    let stores = bytes / STORES
        * if target.d.has_vectors(1) {
            1.0
        } else {
            BY_ELEMENT
        };
    let addend = if target.c.is_absent() {
        0.0
    } else {
        bytes / STORES
    };
    // A smooth activation has two special functions, and a multiprocessor does 16 in a cycle.
    let is_smooth = !matches!(target.activation, Activation::Identity | Activation::Relu);
    let activation = if is_smooth {
        elements / 8.0 / CYCLES_PER_MICROSECOND
    } else {
        0.0
    };
    stores + addend + activation
}

/// How much longer this way to add up `bytes` of parts takes than the other would.
fn handicap(strategy: &Strategy, job: &Job, splits: f64, bytes: f64) -> f64 {
    let [rows, columns, _] = strategy.variant.form.tile;
    let part = (rows * columns * job.target.sum.bytes()) as f64;
    let by_last_block = splits.ceil() * (ROUND_TRIP + part / LOADS);
    let by_second_kernel = LAUNCH + splits * ROUND_TRIP / 4.0 + BY_ELEMENT * bytes / DRAM;
    match strategy.division {
        Division::Planes(_) if !strategy.variant.is_persistent() => by_second_kernel,
        Division::Planes(_) => (by_second_kernel - by_last_block).max(0.0),
        _ => (by_last_block - by_second_kernel).max(0.0),
    }
}

fn repack(source: &Source) -> f64 {
    pass(source.footprint(), source.footprint())
}

/// A launch that only moves bytes, of which some go an element at a time.
pub(super) fn pass(by_element: f64, in_vectors: f64) -> f64 {
    LAUNCH + (BY_ELEMENT * by_element + in_vectors) / DRAM
}
