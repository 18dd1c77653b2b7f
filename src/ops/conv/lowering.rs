//! From a convolution to products, and the copies around them.

use std::fmt;

use tilewright_device::Slide;

use super::ConvPass;
use super::array::{Array, Comb, FILTER_ORDER, IMAGE_ORDER};
use super::copies::Transfer;
use super::fold::Fold;
use super::phase::Phase;
use super::results::Link;
use crate::Result;
use crate::ops::job::{Job, Source, SourceView, Target, are_small_groups};
use crate::ops::options::Overrides;
use crate::ops::route::{Route, Stage};
use crate::ops::view::Matrices;

/// The bytes of one tap that TMA brings in a step.
const STEP_BYTES: usize = 128;
/// A folded image is at most this many times as large as the image and the result together.
const MOST_GROWTH: usize = 2;

/// A convolution or one of its gradients, whose arguments have been checked.
#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Convolution {
    pub(super) pass: ConvPass,
    /// X, W and Y, or their gradients. The pass says which is the result.
    pub(super) tensors: [Array; 3],
    pub(super) slides: [Slide; 3],
    pub(super) c: Option<Array>,
    pub(super) bias: Option<Array>,
    /// The factors and the activation, with no tensors.
    pub(super) finish: Target,
    pub(super) allows_tf32: bool,
}

/// How the operands are prepared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::ops) struct Lowering {
    /// With any, operands are copied wherever that makes their channels whole vectors.
    fold: Option<Fold>,
    /// Whether each tap counts as whole steps, so that TMA can load it.
    pads_taps: bool,
    phases: Phases,
}

/// How the phases of an image's gradient reach it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phases {
    /// Each is a batch of matrices, in the workspace if need be.
    #[default]
    AsMatrices,
    /// TMA stores each in place.
    ByPixels,
    /// They are the channels of one product, which suits an image with few of its own.
    Merged,
}

impl Convolution {
    pub(in crate::ops) fn lowerings(&self, overrides: &Overrides) -> Vec<Lowering> {
        let [x, w, y] = self.tensors;
        let (image, other) = match self.pass {
            ConvPass::Forward => (x, None),
            ConvPass::InputGradient => (y, None),
            ConvPass::FilterGradient => (x, Some(y)),
        };
        let (channels, is_grouped) = (image.shape[4], image.shape[5] > 1);
        let mut folds = vec![None];
        if self.may_copy(overrides) && ![x, w, y].iter().any(Array::is_empty) {
            if !(image.has_vectors() && other.as_ref().is_none_or(Array::has_vectors)) {
                folds.push(Some(Fold::NONE));
            }
            let is_shallow = channels * image.dtype.bytes() < STEP_BYTES;
            if is_shallow && !is_grouped && self.pass != ConvPass::InputGradient {
                let most = x
                    .bytes()
                    .saturating_add(y.bytes())
                    .saturating_mul(MOST_GROWTH);
                let fits = |fold: &Fold| {
                    let creases = fold.creases(self.slides, spatial(&x));
                    let stencil = x.stencil(creases.map(|crease| crease.of_image));
                    let elements = stencil.pixels().saturating_mul(stencil.columns());
                    elements <= most / x.dtype.bytes() && stencil.is_countable()
                };
                folds.extend(Fold::all(self.slides).filter(fits).map(Some));
            }
        }
        let pads: &[bool] = if is_grouped { &[false] } else { &[false, true] };
        let mut phases = vec![Phases::AsMatrices];
        if self.pass == ConvPass::InputGradient
            && !is_grouped
            && self.slides.iter().any(|own| own.stride > 1)
        {
            if x.dtype.bytes() == 2 && x.has_vectors() && x.by_pixels().is_some() {
                phases.push(Phases::ByPixels);
            }
            let is_dense = |own: &Slide| own.dilation == 1 && own.stride <= own.taps;
            if x.shape[4] * y.dtype.bytes() < STEP_BYTES && self.slides.iter().all(is_dense) {
                phases.push(Phases::Merged);
            }
        }
        let mut all = Vec::new();
        for (&fold, &pads_taps) in folds
            .iter()
            .flat_map(|fold| pads.iter().map(move |pad| (fold, pad)))
        {
            all.extend(phases.iter().map(|&phases| Lowering {
                fold,
                pads_taps,
                phases,
            }));
        }
        all
    }

    fn has_small_groups(&self) -> bool {
        let [filters, .., channels, groups] = self.tensors[1].shape;
        groups > 1 && are_small_groups([groups, channels, filters])
    }

    /// A gradient has few kernels, so it always may.
    fn may_copy(&self, overrides: &Overrides) -> bool {
        self.pass != ConvPass::Forward || overrides.may_repack()
    }

    /// Its stages, with the workspace at this address. There are none if the lowering changes nothing.
    pub(in crate::ops) fn route(
        &self,
        lowering: Lowering,
        workspace: u64,
    ) -> Result<Option<Route>> {
        let mut builder = Builder::new(self, lowering, workspace);
        if let Some(fold) = lowering.fold.filter(|&fold| fold != Fold::NONE) {
            builder.route.note(fold);
        }
        let [x, w, y] = self.tensors;
        match self.pass {
            _ if self.result().is_empty() => {}
            _ if [x, w, y].iter().any(Array::is_empty) => builder.without_product()?,
            ConvPass::Forward => builder.forward()?,
            ConvPass::InputGradient => builder.input_gradient()?,
            ConvPass::FilterGradient => builder.filter_gradient()?,
        }
        builder.route.stages.append(&mut builder.last);
        Ok((builder.has_padded == lowering.pads_taps).then_some(builder.route))
    }

    /// The route for an alpha of zero, which reads no operand.
    pub(in crate::ops) fn route_without_product(&self, workspace: u64) -> Result<Route> {
        let mut builder = Builder::new(self, Lowering::default(), workspace);
        if !self.result().is_empty() {
            builder.without_product()?;
        }
        builder.route.stages.append(&mut builder.last);
        Ok(builder.route)
    }

    pub(super) const fn result(&self) -> Array {
        match self.pass {
            ConvPass::Forward => self.tensors[2],
            ConvPass::InputGradient => self.tensors[0],
            ConvPass::FilterGradient => self.tensors[1],
        }
    }

    pub(in crate::ops) const fn finish(&self) -> (&Target, [bool; 2]) {
        (&self.finish, [self.c.is_some(), self.bias.is_some()])
    }

    /// Whether it differs from another at most in its addresses, addends, factors and activation.
    pub(in crate::ops) fn is_like(&self, other: &Self) -> bool {
        let key = |own: &Self| {
            let tensors = own
                .tensors
                .map(|array| (array.dtype, array.shape, array.strides));
            (own.pass, tensors, own.slides)
        };
        key(self) == key(other)
    }
}

impl fmt::Display for Convolution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, w, y] = self.tensors;
        let slides = self
            .slides
            .map(|own| (own.stride, own.padding, own.dilation));
        write!(
            f,
            "{:?} of X {x}, W {w}, Y {y}, with strides, paddings and dilations {slides:?}",
            self.pass
        )?;
        if self.pass == ConvPass::InputGradient && self.c.is_some() {
            f.write_str(", added to a tensor")?;
        }
        f.write_str(if self.allows_tf32 { ", in tf32" } else { "" })
    }
}

const fn spatial(array: &Array) -> [usize; 3] {
    [array.shape[1], array.shape[2], array.shape[3]]
}

pub(super) struct Builder<'a> {
    pub(super) convolution: &'a Convolution,
    lowering: Lowering,
    pub(super) route: Route,
    /// What writes to the result, and so waits until nothing more reads it as C.
    pub(super) last: Vec<Stage>,
    /// Whether every part of the result must wait for that.
    pub(super) has_gaps: bool,
    has_padded: bool,
}

impl<'a> Builder<'a> {
    const fn new(convolution: &'a Convolution, lowering: Lowering, workspace: u64) -> Self {
        Self {
            convolution,
            lowering,
            route: Route::at(workspace),
            last: Vec::new(),
            has_gaps: false,
            has_padded: false,
        }
    }

    fn forward(&mut self) -> Result<()> {
        let Convolution {
            tensors: [x, w, _],
            slides,
            ..
        } = *self.convolution;
        let (x, w, slides) = match self.lowering.fold {
            None => (x, w, slides),
            Some(fold) => {
                let creases = fold.creases(slides, spatial(&x));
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

    fn input_gradient(&mut self) -> Result<()> {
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
        let (phases, has_gaps) = Phase::all(slides, spatial(&dx));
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

    /// A and B of a forward convolution.
    fn operands(&mut self, image: Array, filter: Array, slides: [Slide; 3]) -> [Source; 2] {
        let a = self.patches(image, slides);
        // Only the loaders of a plain product, and those that go by element, take any filter.
        let takes_any = a.is_strided() || !image.has_vectors();
        let matrices = match filter.by_filters() {
            Some(matrices) if takes_any || matrices.has_vectors(1) => matrices,
            Some(matrices)
                if self.convolution.pass == ConvPass::Forward && self.lowering.fold.is_none() =>
            {
                matrices
            }
            _ => packed(self.copied("W", filter, FILTER_ORDER).by_filters()),
        };
        let mut b = Source::strided(matrices);
        if let SourceView::Patches { stencil, .. } = a.view
            && stencil.pitch != image.shape[4]
        {
            b.matrices.extents[1] = stencil.columns();
            b.view = SourceView::Taps {
                channels: image.shape[4],
                pitch: stencil.pitch,
            };
        }
        [a, b]
    }

    fn filter_gradient(&mut self) -> Result<()> {
        let Convolution {
            tensors: [mut x, dw, mut dy],
            slides,
            ..
        } = *self.convolution;
        let fold = self.lowering.fold.unwrap_or(Fold::NONE);
        let creases = fold.creases(slides, spatial(&x));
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
    fn without_product(&mut self) -> Result<()> {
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

    /// The im2col view of an image.
    fn patches(&mut self, image: Array, slides: [Slide; 3]) -> Source {
        // One tap that visits every pixel is a plain product.
        let is_plain = |(slide, &extent): (&Slide, &usize)| {
            (slide.outputs, slide.taps, slide.padding) == (extent, 1, 0)
                && (slide.stride == 1 || extent == 1)
        };
        // The kernels for small groups and those that store by pixels take only im2col views.
        let is_narrow = self.convolution.has_small_groups()
            && (self.convolution.pass == ConvPass::InputGradient || image.shape[4] < 4);
        if !is_narrow
            && self.lowering.phases != Phases::ByPixels
            && slides.iter().zip(&image.shape[1..]).all(is_plain)
            && let Some(matrices) = image.by_pixels()
        {
            return Source::strided(matrices);
        }
        let mut stencil = image.stencil(slides);
        if self.lowering.pads_taps {
            stencil.pitch = stencil
                .pitch
                .next_multiple_of(STEP_BYTES / image.dtype.bytes());
            self.has_padded |= stencil.pitch != image.shape[4];
        }
        Source::patches(image.address, image.dtype, stencil)
    }

    /// An array whose channels are whole vectors, with the taps of these slides folded into them.
    fn in_vectors(
        &mut self,
        name: &str,
        array: Array,
        slides: [Slide; 3],
        order: [usize; 6],
    ) -> Array {
        if self.convolution.has_small_groups() {
            // Their kernels' vectors run across groups, and take any filter.
            let is_ready =
                order == FILTER_ORDER || array.strides == array.packed(array.shape, order).strides;
            return if is_ready {
                array
            } else {
                self.copied(name, array, order)
            };
        }
        let stencil = array.stencil(slides);
        let channels = stencil.columns().next_multiple_of(array.vector());
        if slides == array.pointwise() && channels == array.shape[4] {
            return if array.has_vectors() {
                array
            } else {
                self.copied(name, array, order)
            };
        }
        let [depth, height, width] = slides.map(|slide| slide.outputs);
        let shape = [
            array.shape[0],
            depth,
            height,
            width,
            channels,
            array.shape[5],
        ];
        let same = Array {
            address: array.address,
            ..array.packed(shape, order)
        };
        if is_reshaped(&array, slides, order) && same.bytes() == array.bytes() && same.has_vectors()
        {
            return same;
        }
        let folded = self.scratch(array.packed(shape, order));
        if slides == array.pointwise() {
            self.route
                .note(format_args!("{name} padded to {channels} channels"));
        }
        self.prepare(Transfer::Unfold {
            from: Source::patches(array.address, array.dtype, stencil),
            to: packed(folded.by_pixels()),
        });
        folded
    }

    fn copied(&mut self, name: &str, array: Array, order: [usize; 6]) -> Array {
        let copy = self.scratch(array.packed(array.shape, order));
        let verb = if array.is_channels_first() {
            "transposed"
        } else {
            "repacked"
        };
        self.route.note(format_args!("{name} {verb}"));
        self.prepare(Transfer::Copy {
            from: array,
            to: copy,
        });
        copy
    }

    fn prepare(&mut self, transfer: Transfer) {
        self.route.stages.push(Stage::Transfer(transfer));
    }

    pub(super) fn scratch(&mut self, mut array: Array) -> Array {
        array.address.address = self.route.workspace.reserve(array.bytes());
        array
    }
}

/// Whether an array has no gaps, and the slides cut its innermost axes into blocks that follow on.
fn is_reshaped(array: &Array, slides: [Slide; 3], order: [usize; 6]) -> bool {
    let is_cut = |(slide, &extent): (&Slide, &usize)| {
        (
            slide.stride,
            slide.dilation,
            slide.padding,
            slide.outputs * slide.taps,
        ) == (slide.taps, 1, 0, extent)
    };
    let mut inner = slides.iter().skip_while(|slide| slide.taps == 1).skip(1);
    array.shape[5] == 1
        && array.strides == array.packed(array.shape, order).strides
        && slides.iter().zip(&array.shape[1..]).all(is_cut)
        && inner.all(|slide| slide.outputs == 1)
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
