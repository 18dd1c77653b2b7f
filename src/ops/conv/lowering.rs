//! The ways to turn a convolution into products.

use std::fmt;

use tilewright_device::Slide;

use super::ConvPass;
use super::array::Array;
use super::builder::Builder;
use super::fold::Fold;
use crate::ops::job::{Target, are_small_groups};
use crate::ops::options::Overrides;
use crate::ops::route::Route;
use crate::{Algorithm, Error, Result};

/// The bytes of one tap that TMA brings in a step.
pub(super) const STEP_BYTES: usize = 128;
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
    pub(super) fold: Option<Fold>,
    /// Whether each tap counts as whole steps, so that TMA can load it.
    pub(super) pads_taps: bool,
    pub(super) phases: Phases,
    /// Whether a plain product stays an im2col view, as the kernels for small groups need.
    pub(super) is_direct: bool,
}

/// How the phases of an image's gradient reach it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phases {
    /// Each is a batch of matrices, in the workspace if need be.
    #[default]
    AsMatrices,
    /// Each is stored in place, by a kernel that takes a view of its pixels.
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
                    let creases = fold.creases(self.slides, x.spatial());
                    let stencil = x.stencil(creases.map(|crease| crease.of_image));
                    let elements = stencil.pixels().saturating_mul(stencil.columns());
                    elements <= most / x.dtype.bytes() && stencil.is_countable()
                };
                folds.extend(Fold::all(self.slides).filter(fits).map(Some));
            }
        }
        let pads: &[bool] = if is_grouped { &[false] } else { &[false, true] };
        let mut phases = vec![Phases::AsMatrices];
        if self.pass == ConvPass::InputGradient && self.slides.iter().any(|own| own.stride > 1) {
            let suits_tma = !is_grouped && x.dtype.bytes() == 2 && x.has_vectors();
            if (suits_tma || self.has_small_groups()) && x.by_pixels().is_some() {
                phases.push(Phases::ByPixels);
            }
            let is_dense = |own: &Slide| own.dilation == 1 && own.stride <= own.taps;
            let is_shallow = x.shape[4] * y.dtype.bytes() < STEP_BYTES;
            let may_merge = is_shallow && !is_grouped && overrides.splits != Some(1);
            if may_merge && self.slides.iter().all(is_dense) {
                phases.push(Phases::Merged);
            }
        }
        let is_direct =
            (overrides.algorithm).map_or(self.has_small_groups(), |own| own == Algorithm::Direct);
        let mut all = Vec::new();
        for (&fold, &pads_taps) in folds
            .iter()
            .flat_map(|fold| pads.iter().map(move |pad| (fold, pad)))
        {
            all.extend(phases.iter().map(|&phases| Lowering {
                fold,
                pads_taps,
                phases,
                is_direct,
            }));
        }
        all
    }

    pub(super) fn has_small_groups(&self) -> bool {
        let [filters, .., channels, groups] = self.tensors[1].shape;
        groups > 1 && are_small_groups([groups, channels, filters])
    }

    /// Refuses what would make a side of a product too long.
    pub(super) fn check_counts(&self) -> Result<()> {
        let [_, w, y] = self.tensors;
        let count = |extents: &[usize]| extents.iter().copied().fold(1, usize::saturating_mul);
        let counts = [
            ("the number of pixels in Y", count(&y.shape[..4])),
            ("the size of one filter", count(&w.shape[1..5])),
            ("the number of filters in a group", w.shape[0]),
            ("the number of groups", w.shape[5]),
        ];
        match counts
            .into_iter()
            .find(|&(_, extent)| extent > i32::MAX as usize)
        {
            Some((what, extent)) => Err(Error::TooLarge { what, extent }),
            None => Ok(()),
        }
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
        Ok((builder.has_padded == lowering.pads_taps).then(|| builder.into_route()))
    }

    /// The route for an alpha of zero, which reads no operand.
    pub(in crate::ops) fn route_without_product(&self, workspace: u64) -> Result<Route> {
        let mut builder = Builder::new(self, Lowering::default(), workspace);
        if !self.result().is_empty() {
            builder.without_product()?;
        }
        Ok(builder.into_route())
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
        f.write_str(if self.allows_tf32 { ", in tf32" } else { "" })
    }
}
