//! The host's description of an im2col view.

use tilewright_layout::launch::{ArgumentError, DeviceSlice, GlobalAddress};
use tilewright_layout::storage::Buffer;
use tilewright_layout::{Element, LayoutError};

use crate::Argument;

/// The gather marks what lies outside the view by a depth beyond this.
pub(super) const MOST_DEPTH: usize = 1 << 29;

/// How a filter slides along one axis of an image.
///
/// At output `o`, tap `t` reads position `o·stride + t·dilation − padding`, or zero outside the image.
#[derive(Argument, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    /// The positions of the filter.
    pub outputs: usize,
    /// The extent of the filter.
    pub taps: usize,
    /// The distance between its positions.
    pub stride: usize,
    /// The distance between its taps. It is negative for a flipped filter, as in a gradient.
    pub dilation: isize,
    /// The zeros before the image. Those after it follow from the number of outputs.
    pub padding: isize,
}

impl Slide {
    /// One tap that visits each of `extent` positions.
    pub const fn pointwise(extent: usize) -> Self {
        Self {
            outputs: extent,
            taps: 1,
            stride: 1,
            dilation: 1,
            padding: 0,
        }
    }

    /// The lowest and the highest position that the first output reads.
    pub(super) const fn reach(&self) -> [i128; 2] {
        let first = -(self.padding as i128);
        let last = first + self.taps.saturating_sub(1) as i128 * self.dilation as i128;
        if first <= last {
            [first, last]
        } else {
            [last, first]
        }
    }

    /// The distance from the first output's taps to the last's.
    pub(super) const fn travel(&self) -> i128 {
        (self.outputs.saturating_sub(1) as i128).saturating_mul(self.stride as i128)
    }
}

/// The geometry of an im2col view, in one to three dimensions.
///
/// For each group, the view is a matrix. It has a row for each output pixel, with the last axis
/// fastest, and a column for each channel of each tap, with the channels fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stencil {
    /// The images, their depth, height and width, the channels of a group, and the groups.
    pub shape: [usize; 6],
    /// The stride of each of those, in elements.
    pub strides: [usize; 6],
    /// Along the depth, the height and the width. An axis that the images lack has one position.
    pub slides: [Slide; 3],
    /// The columns that each tap takes. Those past a group's channels are zero.
    pub pitch: usize,
}

impl Stencil {
    /// The view of channels-last images, of shape (N, W, C), (N, H, W, C) or (N, D, H, W, C).
    ///
    /// # Errors
    /// If there is not one slide for each of one to three spatial axes, or `groups` does not divide
    /// the channels.
    pub fn new(
        shape: &[usize],
        strides: &[usize],
        slides: &[Slide],
        groups: usize,
    ) -> Result<Self, LayoutError> {
        let rank = slides.len();
        if !(1..=3).contains(&rank) || shape.len() != rank + 2 || strides.len() != rank + 2 {
            return Err(LayoutError::NestingMismatch);
        }
        let (all, stride) = (shape[rank + 1], strides[rank + 1]);
        if groups == 0 || !all.is_multiple_of(groups) {
            return Err(LayoutError::NotAMultiple {
                value: all,
                factor: groups,
            });
        }
        let pitch = all / groups;
        let mut stencil = Self {
            shape: [shape[0], 1, 1, 1, pitch, groups],
            strides: [strides[0], 0, 0, 0, stride, stride.saturating_mul(pitch)],
            slides: [Slide::pointwise(1); 3],
            pitch,
        };
        stencil.shape[4 - rank..4].copy_from_slice(&shape[1..=rank]);
        stencil.strides[4 - rank..4].copy_from_slice(&strides[1..=rank]);
        stencil.slides[3 - rank..].copy_from_slice(slides);
        // An axis with one position has no use for a stride, and zero is as aligned as can be.
        for (stride, extent) in stencil.strides.iter_mut().zip(stencil.shape) {
            *stride *= usize::from(extent > 1);
        }
        Ok(stencil)
    }

    /// The rows of the view.
    pub fn pixels(&self) -> usize {
        let outputs = self.slides.iter().map(|slide| slide.outputs);
        outputs.fold(self.shape[0], usize::saturating_mul)
    }

    /// The taps of the filter.
    pub(super) fn taps(&self) -> usize {
        let taps = self.slides.iter().map(|slide| slide.taps);
        taps.fold(1, usize::saturating_mul)
    }

    /// The columns of the view.
    pub fn columns(&self) -> usize {
        self.taps().saturating_mul(self.pitch)
    }

    /// Whether every pixel's channels are contiguous, and start at a multiple of `length` elements.
    #[doc(hidden)]
    pub fn is_aligned_to(&self, length: usize) -> bool {
        let [images, depth, height, width, channels, groups] = self.strides;
        let starts = [images, depth, height, width, groups, self.pitch];
        (channels == 1 || self.shape[4] == 1 || length == 1)
            && starts.iter().all(|start| start.is_multiple_of(length))
    }

    /// As [`is_aligned_to`](Self::is_aligned_to) for images of `T` at an address, with the cause.
    pub(super) fn check_aligned<T>(
        &self,
        start: GlobalAddress,
        length: usize,
    ) -> Result<(), ArgumentError> {
        let [images, depth, height, width, stride, groups] = self.strides;
        if stride != 1 && self.shape[4] > 1 {
            return Err(ArgumentError::NotContiguous { mode: 4, stride });
        }
        let bytes = |elements: usize| (elements as u64).wrapping_mul(size_of::<T>() as u64);
        let check = |what, found| ArgumentError::check_alignment(what, found, bytes(length));
        check("the images' address", start.address)?;
        check("the pitch of the taps", bytes(self.pitch))?;
        [images, depth, height, width, groups]
            .into_iter()
            .try_for_each(|stride| check("a stride of the images", bytes(stride)))
    }

    /// The elements from the first to the last.
    #[doc(hidden)]
    pub fn span(&self) -> usize {
        if self.shape.contains(&0) {
            return 0;
        }
        let axes = self.shape.iter().zip(self.strides);
        axes.map(|(extent, stride)| (extent - 1).saturating_mul(stride))
            .fold(1, usize::saturating_add)
    }

    /// Whether a kernel can count its rows, its columns and its positions in 32 bits.
    #[doc(hidden)]
    pub fn is_countable(&self) -> bool {
        let most = i32::MAX as usize;
        let counts = [self.pixels(), self.columns(), self.pitch];
        let mut axes = (self.slides.iter().zip(&self.shape[1..])).zip([MOST_DEPTH, most, most]);
        counts.iter().chain(&self.shape).all(|&count| count <= most)
            && axes.all(|((slide, &extent), limit)| {
                let ([low, high], travel) = (slide.reach(), slide.travel());
                let ends = [-low, high.saturating_add(travel), travel, extent as i128];
                slide.outputs.max(slide.taps) <= most
                    && ends.iter().all(|&end| end <= limit as i128)
            })
    }
}

/// Images in device memory with their [`Stencil`]: what the host passes for a
/// [`TmaPatches`](crate::TmaPatches) or a [`GatheredPatches`](crate::GatheredPatches).
#[derive(Clone, Copy, Debug)]
pub struct Patches<'a, T> {
    memory: DeviceSlice<'a, T>,
    stencil: Stencil,
}

impl<'a, T: Element> Patches<'a, T> {
    /// Checks that the stencil stays inside the memory.
    ///
    /// # Errors
    /// If it does not, or its pitch is less than its channels. Or if it has a count or a position
    /// past `i32::MAX`, or past 2²⁹ along the depth.
    pub fn new(memory: DeviceSlice<'a, T>, stencil: Stencil) -> Result<Self, LayoutError> {
        let (needed, available) = (stencil.span(), memory.capacity());
        if needed > available {
            return Err(LayoutError::BufferTooSmall { needed, available });
        }
        if stencil.pitch < stencil.shape[4] {
            return Err(LayoutError::ExtentMismatch {
                expected: stencil.shape[4],
                found: stencil.pitch,
            });
        }
        if !stencil.is_countable() {
            return Err(LayoutError::Overflow);
        }
        Ok(Self { memory, stencil })
    }

    /// Its geometry.
    pub(super) const fn stencil(&self) -> &Stencil {
        &self.stencil
    }

    /// The memory of the images.
    pub(super) const fn memory(&self) -> &DeviceSlice<'a, T> {
        &self.memory
    }
}
