//! The operands of a convolution's products, and the copies that bring them into reach of a kernel.

use tilewright_device::Slide;

use super::ConvPass;
use super::array::{Array, FILTER_ORDER};
use super::builder::{Builder, packed};
use super::copies::Transfer;
use super::lowering::{Phases, STEP_BYTES};
use crate::ops::job::{Source, SourceView};
use crate::ops::route::Stage;

impl Builder<'_> {
    /// A and B of a forward convolution.
    pub(super) fn operands(
        &mut self,
        image: Array,
        filter: Array,
        slides: [Slide; 3],
    ) -> [Source; 2] {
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

    /// The im2col view of an image.
    pub(super) fn patches(&mut self, image: Array, slides: [Slide; 3]) -> Source {
        // One tap that visits every pixel is a plain product.
        let is_plain = |(slide, &extent): (&Slide, &usize)| {
            (slide.outputs, slide.taps, slide.padding) == (extent, 1, 0)
                && (slide.stride == 1 || extent == 1)
        };
        // The kernels for small groups and those that store by pixels take only im2col views.
        if !self.lowering.is_direct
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
    pub(super) fn in_vectors(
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

    pub(super) fn copied(&mut self, name: &str, array: Array, order: [usize; 6]) -> Array {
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
