//! The stages of each pass of a convolution, in order.

use tilewright_device::Slide;

use super::ConvPass;
use super::array::{Array, Comb, FILTER_ORDER, IMAGE_ORDER};
use super::fold::Fold;
use super::lowering::{Convolution, Lowering, Phases};
use super::phase::Phase;
use super::results::Link;
use crate::Result;
use crate::ops::job::{Job, Source, SourceView, Target};
use crate::ops::route::{Route, Stage};
use crate::ops::view::Matrices;

pub(super) struct Builder<'a> {
    pub(super) convolution: &'a Convolution,
    pub(super) lowering: Lowering,
    pub(super) route: Route,
    /// What writes to the result, and so waits until nothing more reads it as C.
    pub(super) last: Vec<Stage>,
    /// Whether every part of the result must wait for that.
    pub(super) has_gaps: bool,
    pub(super) has_padded: bool,
}

impl<'a> Builder<'a> {
    pub(super) const fn new(
        convolution: &'a Convolution,
        lowering: Lowering,
        workspace: u64,
    ) -> Self {
        Self {
            convolution,
            lowering,
            route: Route::at(workspace),
            last: Vec::new(),
            has_gaps: false,
            has_padded: false,
        }
    }

    pub(super) fn into_route(mut self) -> Route {
        self.route.stages.append(&mut self.last);
        self.route.stages.dedup_by(|next, last| match (last, next) {
            (Stage::Transfer(last), Stage::Transfer(next)) => last.absorbs(next),
            _ => false,
        });
        self.route
    }

    pub(super) fn forward(&mut self) -> Result<()> {
        let Convolution {
            tensors: [x, w, _],
            slides,
            ..
        } = *self.convolution;
        let (x, w, slides) = match self.lowering.fold {
            None => (x, w, slides),
            Some(fold) => {
                let creases = fold.creases(slides, x.spatial());
                let x = self.in_vectors("X", x, creases.map(|own| own.of_image), IMAGE_ORDER);
                let w = self.in_vectors("W", w, creases.map(|own| own.of_filter), FILTER_ORDER);
                (x, w, creases.map(|own| own.rest))
            }
        };
        let [a, b] = self.operands(x, w, slides);
        let target = self.target([Comb::ALL; 3], Array::by_pixels, IMAGE_ORDER)?;
        self.route.stages.push(self.product(a, b, target));
        Ok(())
    }

    pub(super) fn input_gradient(&mut self) -> Result<()> {
        let Convolution {
            tensors: [dx, w, mut dy],
            slides,
            ..
        } = *self.convolution;
        if self.lowering.fold.is_some() {
            dy = self.in_vectors("DY", dy, dy.pointwise(), IMAGE_ORDER);
        }
        if self.lowering.phases == Phases::Merged {
            return self.merged_phases(dy);
        }
        let (phases, has_gaps) = Phase::all(slides, dx.spatial())?;
        self.has_gaps = has_gaps;
        for phase in &phases {
            let mut taps = w.reversed().combed(phase.map(|axis| axis.taps));
            if taps.shape[4] != dy.shape[4] {
                taps = self.in_vectors("W", taps, taps.pointwise(), FILTER_ORDER);
            }
            let pixels = phase.map(|axis| axis.pixels);
            let [a, b] = self.operands(dy, taps, phase.map(|axis| axis.slide));
            if self.lowering.phases == Phases::ByPixels {
                let target = self.target_by_pixels(pixels)?;
                self.last.push(self.product(a, b, target));
            } else {
                let target = self.target(pixels, Array::by_pixels, IMAGE_ORDER)?;
                self.route.stages.push(self.product(a, b, target));
            }
        }
        if phases.len() > 1 {
            self.route.note(format_args!("in {} phases", phases.len()));
        }
        if std::mem::take(&mut self.has_gaps) {
            // The phases overwrite their own pixels afterwards.
            let phases = std::mem::take(&mut self.last);
            self.without_product()?;
            self.last.extend(phases);
        }
        Ok(())
    }

    /// The gradient of the image after space-to-depth, which is then undone.
    fn merged_phases(&mut self, dy: Array) -> Result<()> {
        let Convolution {
            tensors: [dx, w, _],
            slides,
            ..
        } = *self.convolution;
        let merged = [0, 1, 2].map(|axis| Phase::merged(slides[axis], dx.shape[1 + axis]));
        let mut taps = self
            .in_vectors("W", w, merged.map(|[blocks, _]| blocks), FILTER_ORDER)
            .reversed();
        if taps.shape[4] != dy.shape[4] {
            taps = self.in_vectors("W", taps, taps.pointwise(), FILTER_ORDER);
        }
        let [a, b] = self.operands(dy, taps, merged.map(|[_, slide]| slide));

        let [depth, height, width] = merged.map(|[_, slide]| slide.outputs);
        let shape = [dx.shape[0], depth, height, width, taps.shape[0], 1];
        let sums = self.scratch(dx.packed(shape, IMAGE_ORDER));
        let [deep, high, wide] = slides.map(|slide| slide.stride);
        let link = |phase: usize| {
            let starts = [phase / wide / high, phase / wide % high, phase % wide];
            let combs = [0, 1, 2].map(|axis| Comb {
                start: starts[axis],
                step: slides[axis].stride,
            });
            let place = Array {
                shape: dx.combed(combs).shape,
                ..sums
            };
            (combs, place.advanced(phase * dx.shape[4]).tidied())
        };
        self.route.note("its phases merged");
        let links = Vec::from_iter((0..deep * high * wide).map(link));
        let target = self.target_apart(packed(sums.by_pixels()), &links, |_| None)?;
        self.route.stages.push(self.product(a, b, target));
        Ok(())
    }

    pub(super) fn filter_gradient(&mut self) -> Result<()> {
        let Convolution {
            tensors: [mut x, dw, mut dy],
            slides,
            ..
        } = *self.convolution;
        let fold = self.lowering.fold.unwrap_or(Fold::NONE);
        let creases = fold.creases(slides, x.spatial());
        if self.lowering.fold.is_some() {
            x = self.in_vectors("X", x, creases.map(|own| own.of_image), IMAGE_ORDER);
            dy = self.in_vectors("DY", dy, dy.pointwise(), IMAGE_ORDER);
        }
        let a = self.patches(x, creases.map(|own| own.rest));
        let b = dy
            .by_pixels()
            .unwrap_or_else(|| packed(self.copied("DY", dy, IMAGE_ORDER).by_pixels()));

        let [depth, height, width] = creases.map(|own| own.rest.taps);
        let pitch = a.matrices.extents[1] / (depth * height * width);
        let shape = [dy.shape[4], depth, height, width, pitch, dw.shape[5]];
        let as_matrices = |array: &Array| Some(array.by_filters()?.transposed());
        let target = if shape == dw.shape {
            self.target([Comb::ALL; 3], as_matrices, FILTER_ORDER)?
        } else {
            let sums = self.scratch(dw.packed(shape, FILTER_ORDER));
            let links = unfolded(dw, sums, fold, creases.map(|own| own.of_filter));
            self.target_apart(packed(as_matrices(&sums)), &links, |_| None)?
        };
        self.route.stages.push(self.product(
            a.transposed(),
            Source::strided(b.transposed()),
            target,
        ));
        Ok(())
    }

    /// Gives the whole result what it gets from C, the bias and the activation alone.
    pub(super) fn without_product(&mut self) -> Result<()> {
        let target = match self.convolution.pass {
            ConvPass::FilterGradient => {
                self.target([Comb::ALL; 3], Array::by_filters, FILTER_ORDER)?
            }
            _ => self.target([Comb::ALL; 3], Array::by_pixels, IMAGE_ORDER)?,
        };
        let [x, _, y] = self.convolution.tensors;
        let dtype = if self.convolution.pass == ConvPass::Forward {
            x.dtype
        } else {
            y.dtype
        };
        let [rows, columns, groups] = target.d.extents;
        let [a, b] = [rows, columns].map(|lines| {
            Source::strided(Matrices {
                extents: [lines, 0, groups],
                dtype,
                ..target.d.absent()
            })
        });
        self.route.stages.push(self.product(a, b, target));
        Ok(())
    }

    fn product(&self, a: Source, b: Source, target: Target) -> Stage {
        // Only whole vectors reach the tensor cores as `tf32`.
        let has_vectors = |source: &Source| match source.view {
            SourceView::Patches { .. } => source.is_gathered_in(4),
            _ => a.is_strided() || (0..2).any(|mode| source.matrices.has_vectors(mode)),
        };
        let allows_tf32 = self.convolution.allows_tf32 && has_vectors(&a) && has_vectors(&b);
        let job = Job::new(a, b, target, allows_tf32);
        let job = if a.is_strided() {
            job.with_row_major_result()
        } else {
            job
        };
        Stage::Product(job)
    }

    pub(super) fn scratch(&mut self, mut array: Array) -> Array {
        array.address.address = self.route.workspace.reserve(array.bytes());
        array
    }
}

pub(super) fn packed(matrices: Option<Matrices>) -> Matrices {
    matrices.expect("the workspace's arrays have no gaps")
}

/// Where the taps of a filter lie in its folded form.
fn unfolded(filter: Array, folded: Array, fold: Fold, slides: [Slide; 3]) -> Vec<Link> {
    let (mut place, mut inner) = (folded, filter.shape[4]);
    let mut block = (0, 1, 0);
    for (axis, slide) in slides.iter().enumerate().rev() {
        if fold.blocked_axis() == Some(axis) {
            block = (axis, slide.taps, inner);
        } else if slide.taps > 1 {
            place.strides[1 + axis] = inner;
        }
        inner *= slide.taps;
    }
    let (axis, step, stride) = block;
    let link = |start: usize| {
        let mut combs = [Comb::ALL; 3];
        combs[axis] = Comb { start, step };
        place.shape = filter.combed(combs).shape;
        (combs, place.advanced(start * stride).tidied())
    };
    (0..step).map(link).collect()
}
