//! The kernels for small groups, which take both operands in one parameter.

use tilewright_device::{ByColumns, Halo, HaloPlan, Major, Stencil};
use tilewright_host::{DType, Scalar};
use tilewright_layout::{Element, bf16};

use super::images::{is_image, patches};
use super::{Bind, Feed, read};
use crate::Result;
use crate::ops::arrangement::Deal;
use crate::ops::job::{Job, SourceView, Target};
use crate::ops::variant::FromJob;
use crate::ops::view::Matrices;

/// The blocks that a multiprocessor holds.
const BLOCKS: usize = 2;

impl<T: Scalar + Element, M: Major, O: Bind<Target>> FromJob for (Halo<T, M>, O) {
    const FEEDS: [Feed; 2] = [Feed::Vectors; 2];

    fn takes(job: &Job) -> bool {
        // Taps with zeros after their channels come only with such filters, or such a result.
        let has_no_gaps = matches!(job.a.view, SourceView::Patches { stencil, .. }
            if stencil.pitch == stencil.shape[4]);
        is_image::<T, M>(&job.a)
            && has_no_gaps
            && job.b.is_strided()
            && target::<M>(job).is_some_and(|target| O::takes(&target))
    }

    fn bind<'a>(job: &Job, deal: &Deal) -> Result<Self::Host<'a>> {
        let target = target::<M>(job).expect("it takes the job");
        let mut plan = plan(job)?.split(usize::bind(deal)?)?;
        if let Some(pixels) = job.target.pixels {
            plan = plan.with_row_steps(row_steps(&pixels).1);
        }
        Ok((plan, O::bind(&target)?))
    }

    fn blocks((plan, _): &Self::Host<'_>, deal: &Deal) -> usize {
        plan.blocks(BLOCKS * deal.resident)
    }
}

fn plan<'a, T: Element, M: Major>(job: &Job) -> Result<HaloPlan<'a, T, M>> {
    Ok(HaloPlan::new(patches(&job.a)?, read(&job.b.matrices)?)?)
}

/// A forward kernel's runs cross groups, so it sees one matrix with the filters of them all.
fn target<M: Major>(Job { target, .. }: &Job) -> Option<Target> {
    let joined = |matrices: Matrices| {
        let ([rows, columns, groups], [down, across, group]) = (matrices.extents, matrices.strides);
        let across = if columns == 1 { group } else { across };
        (groups <= 1 || group == columns * across).then_some(Matrices {
            extents: [rows, columns * groups, groups.min(1)],
            strides: [down, across, 0],
            ..matrices
        })
    };
    if M::CONTIGUOUS_MODE == ByColumns::CONTIGUOUS_MODE {
        return Some(*target);
    }
    let target = &target
        .pixels
        .map_or(Some(*target), |pixels| spread(target, &pixels))?;
    Some(Target {
        d: joined(target.d)?,
        c: joined(target.c)?,
        bias: joined(target.bias)?,
        ..*target
    })
}

/// The largest stride on which all of a view's pixels lie, and how many of it each mode steps by.
fn row_steps(pixels: &Stencil) -> (usize, [usize; 4]) {
    let pitch = (pixels.strides[..4].iter().copied()).fold(0, tilewright_layout::gcd);
    (
        pitch,
        [0, 1, 2, 3].map(|mode| pixels.strides[mode] / pitch.max(1)),
    )
}

/// A target with a row for each of those strides, of which the kernel writes only the view's.
fn spread(target: &Target, pixels: &Stencil) -> Option<Target> {
    let (pitch, steps) = row_steps(pixels);
    let reaches = steps
        .iter()
        .zip(pixels.shape)
        .map(|(step, extent)| step * (extent - 1));
    let ([.., columns, groups], [.., across, group]) = (pixels.shape, pixels.strides);
    let extents = [1 + reaches.sum::<usize>(), columns, groups];
    let repeated = |addend: Matrices| match addend.is_absent() {
        true => Some(addend),
        false => (addend.strides[0] == 0).then_some(Matrices { extents, ..addend }),
    };
    let d = Matrices {
        extents,
        strides: [pitch, across, group],
        ..target.d
    };
    let (c, bias) = (repeated(target.c)?, repeated(target.bias)?);
    (extents[0] <= i32::MAX as usize).then_some(Target {
        d,
        pixels: None,
        c,
        bias,
        ..*target
    })
}

/// The parts of each sum: those that were asked for, or enough for one wave. None is left empty.
pub(in crate::ops) fn direct_splits(
    job: &Job,
    multiprocessors: usize,
    asked: Option<usize>,
) -> usize {
    fn counts<T: Element>(job: &Job) -> Result<[usize; 2]> {
        plan::<T, ByColumns>(job).map(|plan| [plan.pieces(), plan.steps()])
    }

    let counts = match (job.a.view, job.a.matrices.dtype) {
        (SourceView::Patches { is_transposed, .. }, _) if !is_transposed => return 1,
        (_, DType::F32) => counts::<f32>(job),
        // Only the size of an element matters.
        _ => counts::<bf16>(job),
    };
    // A job that has no plan is refused when it is bound.
    let [pieces, steps] = counts.unwrap_or_default().map(|count| count.max(1));
    let parts = asked.unwrap_or(BLOCKS * multiprocessors / pieces).max(1);
    steps.div_ceil(steps.div_ceil(parts))
}
