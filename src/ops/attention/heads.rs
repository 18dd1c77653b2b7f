//! Tensors of (batch, heads, tokens, size), and the copies of those that no kernel can follow.

use tilewright_host::{DType, Device, Prepared};
use tilewright_layout::launch::GlobalAddress;
use tilewright_layout::{Layout, Shape, Strides};

use crate::Result;
use crate::convert::{Piece, Side};
use crate::ops::view::View;

/// The bytes of the vectors that both kernels move.
const VECTOR: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Heads {
    pub(super) start: GlobalAddress,
    pub(super) dtype: DType,
    pub(super) shape: [usize; 4],
    strides: [usize; 4],
}

impl Heads {
    pub(super) fn of(view: &View) -> Result<Self> {
        match (view.shape[..].try_into(), view.strides[..].try_into()) {
            (Ok(shape), Ok(strides)) => Ok(Self::new(view, shape, strides)),
            _ => Err(view.wrong_rank("(batch, heads, tokens, size)")),
        }
    }

    /// A tensor of (batch, heads, queries), with a size of 1.
    pub(super) fn of_queries(view: &View) -> Self {
        let [shape, strides] = [&view.shape, &view.strides].map(|own| [own[0], own[1], own[2], 1]);
        Self::new(view, shape, strides)
    }

    fn new(view: &View, shape: [usize; 4], mut strides: [usize; 4]) -> Self {
        let start = GlobalAddress {
            device: view.device.id(),
            address: view.address,
        };
        // An axis with one position has no use for a stride, and zero is as aligned as can be.
        for axis in (0..3).filter(|&axis| shape[axis] == 1) {
            strides[axis] = 0;
        }
        let heads = Self {
            start,
            dtype: view.dtype,
            shape,
            strides,
        };
        if shape.contains(&0) {
            heads.empty(shape)
        } else {
            heads
        }
    }

    /// One with no elements, on the same device.
    pub(super) const fn empty(self, shape: [usize; 4]) -> Self {
        Self {
            shape,
            strides: [0, 0, 0, 1],
            ..self.at(0)
        }
    }

    pub(super) const fn at(mut self, address: u64) -> Self {
        self.start.address = address;
        self
    }

    /// Sees each `group` of neighbouring heads, which have one token, as the tokens of one head.
    pub(super) const fn with_heads_as_tokens(self, group: usize) -> Self {
        let ([batch, heads, _, size], [of_batch, of_head, _, of_size]) = (self.shape, self.strides);
        let of_group = if heads == group { 0 } else { of_head * group };
        Self {
            shape: [batch, heads / group, group, size],
            strides: [of_batch, of_group, of_head, of_size],
            ..self
        }
    }

    /// Whether each token is aligned vectors of its own. Sequences and heads may repeat.
    pub(super) fn has_vectors(&self) -> bool {
        let is_aligned = |stride: &usize| (stride * self.dtype.bytes()).is_multiple_of(VECTOR);
        self.start.address.is_multiple_of(VECTOR as u64)
            && self.strides[3] == 1
            && self.strides[..3].iter().all(is_aligned)
            && (self.shape[2] <= 1 || self.strides[2] >= self.shape[3])
    }

    /// Its shape, with a sequence or a head that repeats counted once.
    fn distinct(&self) -> [usize; 4] {
        std::array::from_fn(|axis| match self.strides[axis] {
            0 if axis < 2 => 1,
            _ => self.shape[axis],
        })
    }

    /// The bytes of its [packed](Self::packed) form, or `usize::MAX`.
    pub(super) fn packed_bytes(&self) -> usize {
        (self.distinct().into_iter()).fold(self.dtype.bytes(), usize::saturating_mul)
    }

    /// A layout for the same elements with no gaps, which [has vectors](Self::has_vectors).
    pub(super) fn packed(self) -> Self {
        let (mut strides, mut stride) = ([0; 4], 1);
        for (axis, extent) in self.distinct().into_iter().enumerate().rev() {
            strides[axis] = if extent == 1 { 0 } else { stride };
            stride *= extent;
        }
        Self { strides, ..self }
    }

    /// Adds the launches that copy it. Both tensors must be borrowed for as long as those are.
    pub(super) fn copy_to(
        &self,
        target: &Self,
        device: &Device,
        launches: &mut Vec<Prepared<'_>>,
    ) -> Result<()> {
        let sides = [self, target].map(|&Self { start, dtype, .. }| Side { start, dtype });
        let piece = Piece::new(sides, &target.distinct(), [&self.strides, &target.strides]);
        Ok(piece.prepare(device, launches)?)
    }

    pub(super) fn layout<S: Shape, D: Strides<S>>(&self) -> Result<Layout<S, D>> {
        type Four = (usize, usize, usize, usize);
        let layout = Layout::<Four, Four>::try_new(self.shape.into(), self.strides.into())?;
        Ok(layout.try_retype()?)
    }
}
