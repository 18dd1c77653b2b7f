//! The tensors of a convolution, all in one form.

use std::fmt;
use std::ops::Range;

use tilewright_device::{Slide, Stencil};
use tilewright_host::DType;
use tilewright_layout::launch::GlobalAddress;

use crate::ops::view::{Matrices, View};

/// The modes of an [`Array`], fastest first, in channels-last images and in filters.
pub(super) const IMAGE_ORDER: [usize; 6] = [4, 5, 3, 2, 1, 0];
pub(super) const FILTER_ORDER: [usize; 6] = [4, 3, 2, 1, 0, 5];

/// A tensor as (images or a group's filters, depth, height, width, a group's channels, groups).
#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Array {
    pub(in crate::ops) address: GlobalAddress,
    pub(in crate::ops) dtype: DType,
    pub(in crate::ops) shape: [usize; 6],
    pub(in crate::ops) strides: [usize; 6],
}

/// Every `step`-th position of an axis, from `start` on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comb {
    pub(super) start: usize,
    pub(super) step: usize,
}

impl Comb {
    pub(super) const ALL: Self = Self { start: 0, step: 1 };

    pub(super) const fn count(self, extent: usize) -> usize {
        extent.saturating_sub(self.start).div_ceil(self.step)
    }
}

impl Array {
    /// A view of rank 3 to 5, whose first or last axis the groups divide.
    pub(super) fn new(view: &View, is_filter: bool, groups: usize) -> Self {
        let last = view.shape.len() - 1;
        let (mut shape, mut strides) = ([1; 6], [0; 6]);
        for (own, given) in [(&mut shape, &view.shape), (&mut strides, &view.strides)] {
            own[0] = given[0];
            own[5 - last..5].copy_from_slice(&given[1..]);
        }
        let divided = if is_filter { 0 } else { 4 };
        shape[divided] /= groups;
        (shape[5], strides[5]) = (groups, shape[divided] * strides[divided]);
        Self {
            address: GlobalAddress {
                device: view.device.id(),
                address: view.address,
            },
            dtype: view.dtype,
            shape,
            strides,
        }
        .tidied()
    }

    /// An axis with one position has no use for a stride, and zero is as aligned as can be.
    pub(super) fn tidied(mut self) -> Self {
        for (stride, extent) in self.strides.iter_mut().zip(self.shape) {
            *stride *= usize::from(extent > 1);
        }
        self
    }

    /// The same type in this shape, with no gaps and at no address yet.
    pub(super) fn packed(mut self, shape: [usize; 6], order: [usize; 6]) -> Self {
        let mut stride = 1_usize;
        for mode in order {
            self.strides[mode] = stride;
            stride = stride.saturating_mul(shape[mode]);
        }
        (self.shape, self.address.address) = (shape, 0);
        self.tidied()
    }

    /// The pixels or taps that a comb along each spatial axis picks.
    pub(super) fn combed(mut self, combs: [Comb; 3]) -> Self {
        for (mode, comb) in (1..).zip(combs) {
            self = self.advanced(comb.start * self.strides[mode]);
            self.shape[mode] = comb.count(self.shape[mode]);
            self.strides[mode] = self.strides[mode].saturating_mul(comb.step);
        }
        self.tidied()
    }

    pub(super) const fn advanced(mut self, elements: usize) -> Self {
        let bytes = (elements * self.dtype.bytes()) as u64;
        self.address.address = self.address.address.wrapping_add(bytes);
        self
    }

    /// With `next` as one more group, if it is like the others and follows them at their spacing.
    pub(super) fn extended(mut self, next: &Self) -> Option<Self> {
        let bytes = next.address.address.checked_sub(self.address.address)? as usize;
        let (groups, distance) = (self.shape[5], bytes / self.dtype.bytes());
        let stride = if groups == 1 {
            distance
        } else {
            self.strides[5]
        };
        let is_like = (
            next.dtype,
            &next.shape[..5],
            &next.strides[..5],
            next.shape[5],
        ) == (self.dtype, &self.shape[..5], &self.strides[..5], 1);
        (self.shape[5], self.strides[5]) = (groups + 1, stride);
        (is_like && stride.checked_mul(groups) == Some(distance)).then_some(self)
    }

    /// A filter that takes the result's channels to the image's.
    pub(super) const fn reversed(mut self) -> Self {
        self.shape.swap(0, 4);
        self.strides.swap(0, 4);
        self
    }

    pub(super) const fn is_channels_first(&self) -> bool {
        self.strides[4] > 1 || (self.shape[4] == 1 && self.strides[5] > self.strides[3])
    }

    pub(super) const fn spatial(&self) -> [usize; 3] {
        [self.shape[1], self.shape[2], self.shape[3]]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    pub(in crate::ops) fn bytes(&self) -> usize {
        (self.shape.into_iter()).fold(self.dtype.bytes(), usize::saturating_mul)
    }

    /// The elements in 16 bytes.
    pub(super) const fn vector(&self) -> usize {
        16 / self.dtype.bytes()
    }

    /// Whether each pixel's channels in each group are whole, aligned vectors.
    pub(super) fn has_vectors(&self) -> bool {
        let stencil = self.stencil(self.pointwise());
        self.address.address.is_multiple_of(16) && stencil.is_aligned_to(self.vector())
    }

    /// The slides that visit each pixel once.
    pub(super) fn pointwise(&self) -> [Slide; 3] {
        [1, 2, 3].map(|mode| Slide::pointwise(self.shape[mode]))
    }

    pub(super) const fn stencil(&self, slides: [Slide; 3]) -> Stencil {
        Stencil {
            shape: self.shape,
            strides: self.strides,
            slides,
            pitch: self.shape[4],
        }
    }

    /// As (pixels, channels, groups), if its pixels are evenly spaced.
    pub(super) fn by_pixels(&self) -> Option<Matrices> {
        self.matrices([0..4, 4..5])
    }

    /// As (filters, the channels of every tap, groups), if those are evenly spaced.
    pub(super) fn by_filters(&self) -> Option<Matrices> {
        self.matrices([0..1, 1..5])
    }

    fn matrices(&self, [rows, columns]: [Range<usize>; 2]) -> Option<Matrices> {
        let modes = [
            self.merged(rows)?,
            self.merged(columns)?,
            self.merged(5..6)?,
        ];
        Some(Matrices {
            address: self.address,
            dtype: self.dtype,
            extents: modes.map(|(extent, _)| extent),
            strides: modes.map(|(_, stride)| stride),
        })
    }

    /// The extent and the stride of several modes taken as one, the last fastest, if they have one stride.
    fn merged(&self, modes: Range<usize>) -> Option<(usize, usize)> {
        let size = (self.shape[modes.clone()].iter().copied()).fold(1, usize::saturating_mul);
        let mut long = modes.rev().filter(|&mode| self.shape[mode] > 1);
        let Some(first) = long.next().filter(|_| !self.is_empty()) else {
            return Some((size, 0));
        };
        long.try_fold(first, |inner, mode| {
            let next = self.shape[inner].saturating_mul(self.strides[inner]);
            (self.strides[mode] == next).then_some(mode)
        })?;
        Some((size, self.strides[first]))
    }
}

impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            shape,
            dtype,
            strides,
            ..
        } = self;
        write!(f, "{shape:?} of {dtype} with strides {strides:?}")?;
        match self.address.address % 16 {
            0 => Ok(()),
            past => write!(f, " at {past} bytes past a multiple of 16"),
        }
    }
}
