//! A batch of products D = A·Bᵀ, which is what every operation comes down to.

use std::fmt;

use tilewright_device::Stencil;
use tilewright_host::{DType, Scalar};
use tilewright_kernels::gemm::{Activation, Triangle};
use tilewright_layout::launch::GlobalAddress;

use super::view::Matrices;

#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    /// (M, K, matrices).
    pub(super) a: Source,
    /// (N, K, matrices).
    pub(super) b: Source,
    pub(super) target: Target,
    /// Whether `f32` may go through the tensor cores.
    pub(super) allows_tf32: bool,
    /// Whether D is the transpose of the caller's result.
    pub(super) is_transposed: bool,
    /// For a grouped product, (groups, 1, 1). A then repeats for each matrix of B, and D is one matrix.
    pub(super) ends: Option<Matrices>,
}

impl Job {
    pub(super) const fn new(a: Source, b: Source, target: Target, allows_tf32: bool) -> Self {
        Self {
            a,
            b,
            target,
            allows_tf32,
            is_transposed: false,
            ends: None,
        }
    }

    /// Makes the rows of D its contiguous lines, as most kernels prefer.
    pub(super) fn with_row_major_result(self) -> Self {
        let [down, across, _] = self.target.d.strides;
        self.swapped_if(down == 1 && across > 1)
    }

    /// The same products as Dᵀ = B·Aᵀ.
    pub(super) fn swapped_if(self, swaps: bool) -> Self {
        if !swaps {
            return self;
        }
        let Target { d, c, bias, .. } = self.target;
        let target = Target {
            d: d.transposed(),
            c: c.transposed(),
            bias: bias.transposed(),
            ..self.target
        };
        Self {
            a: self.b,
            b: self.a,
            target,
            is_transposed: !self.is_transposed,
            ..self
        }
    }

    /// Whether it is a convolution that would leave most of a tensor core's tile idle.
    pub(super) fn has_small_groups(&self) -> bool {
        matches!(self.a.view, SourceView::Patches { stencil, .. }
            if are_small_groups([stencil.shape[5], stencil.shape[4], self.b.matrices.extents[0]]))
    }

    /// Those that the result needs.
    pub(super) fn multiply_adds(&self) -> f64 {
        let [rows, columns, matrices] = self.target.d.extents.map(|extent| extent as f64);
        rows * columns * matrices * self.a.matrices.extents[1] as f64
    }

    /// The same job with a K of zero, which leaves only C, the bias and the activation.
    pub(super) fn without_product(mut self) -> Self {
        for source in [&mut self.a, &mut self.b] {
            let [lines, _, count] = source.matrices.extents;
            *source = Source::strided(Matrices {
                extents: [lines, 0, count],
                ..source.matrices.absent()
            });
        }
        self
    }

    /// With aligned copies of A and B that are contiguous along these modes, at no address yet.
    pub(super) fn repacked(mut self, modes: [Option<usize>; 2]) -> Self {
        for (source, mode) in [&mut self.a, &mut self.b].into_iter().zip(modes) {
            source.matrices = mode.map_or(source.matrices, |mode| source.matrices.packed(mode));
        }
        self
    }
}

/// Takes the groups, and the channels and filters of each. A lone group is better folded, unless it
/// has hardly any of either.
pub(super) const fn are_small_groups([groups, channels, filters]: [usize; 3]) -> bool {
    channels.saturating_mul(filters) <= if groups > 1 { 64 } else { 2 }
}

/// Where an operand's elements come from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    /// For an image, its address and the extents of its im2col view.
    pub(super) matrices: Matrices,
    pub(super) view: SourceView,
}

#[derive(Clone, Copy, Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "a job is copied, and never kept in numbers"
)]
pub(super) enum SourceView {
    Strided,
    Mirrored(Triangle),
    /// An im2col view, with its pixels along the first mode, or else along K.
    Patches {
        stencil: Stencil,
        is_transposed: bool,
    },
    /// Filters whose taps each have `channels` in memory, and count as `pitch` with zeros.
    Taps {
        channels: usize,
        pitch: usize,
    },
    /// 8-bit floats, with the scales that each step along K takes.
    #[cfg_attr(not(feature = "fp8"), allow(dead_code))]
    Scaled(Matrices),
}

/// What follows the description of its matrices.
impl fmt::Display for SourceView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mirrored(_) => f.write_str(" as a triangle"),
            _ => Ok(()),
        }
    }
}

impl Source {
    /// The bytes that its elements take in memory.
    pub(super) fn footprint(&self) -> f64 {
        let extents = match self.view {
            SourceView::Patches { ref stencil, .. } => &stencil.shape[..],
            _ => &self.matrices.distinct()[..],
        };
        let bytes = self.matrices.dtype.bytes() as f64;
        extents
            .iter()
            .fold(bytes, |bytes, &extent| bytes * extent as f64)
    }

    pub(super) const fn strided(matrices: Matrices) -> Self {
        Self {
            matrices,
            view: SourceView::Strided,
        }
    }

    pub(super) fn patches(address: GlobalAddress, dtype: DType, stencil: Stencil) -> Self {
        Self {
            matrices: Matrices {
                address,
                dtype,
                extents: [stencil.pixels(), stencil.columns(), stencil.shape[5]],
                strides: [0; 3],
            },
            view: SourceView::Patches {
                stencil,
                is_transposed: false,
            },
        }
    }

    /// With its first two modes swapped.
    pub(super) fn transposed(mut self) -> Self {
        if let SourceView::Patches { is_transposed, .. } = &mut self.view {
            *is_transposed ^= true;
        }
        self.matrices = self.matrices.transposed();
        self
    }

    /// Whether it is an im2col view whose channels are whole, aligned vectors of this length.
    pub(super) fn is_gathered_in(&self, length: usize) -> bool {
        let bytes = (length * self.matrices.dtype.bytes()) as u64;
        self.matrices.address.address.is_multiple_of(bytes)
            && matches!(self.view, SourceView::Patches { stencil, .. }
                if stencil.is_aligned_to(length) && stencil.shape[4].is_multiple_of(length))
    }

    pub(super) const fn is_strided(&self) -> bool {
        matches!(self.view, SourceView::Strided)
    }
}

/// D = activation(alpha·sums + beta·C + bias). An absent C or bias is empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub(super) d: Matrices,
    /// Where the rows of D lie if they are not evenly spaced, in which case its strides mean nothing.
    pub(super) pixels: Option<Stencil>,
    pub(super) c: Matrices,
    pub(super) bias: Matrices,
    /// A factor for each column, as (1, N, matrices). Only a product of 8-bit floats has any.
    pub(super) column_scales: Matrices,
    pub(super) alpha: Factor,
    pub(super) beta: Factor,
    pub(super) activation: Activation,
    /// The type that the products are summed in.
    pub(super) sum: DType,
    /// Only for a kernel that adds up parts itself.
    pub(super) exchange: Option<Exchange>,
}

/// The places in the workspace where the parts of divided tiles meet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exchange {
    pub(super) parts: GlobalAddress,
    pub(super) arrivals: GlobalAddress,
    /// The warpgroups that share a tile.
    pub(super) slabs: usize,
    pub(super) slots: usize,
}

impl Target {
    /// Writes the sums as they are.
    pub(super) fn plain(d: Matrices, sum: DType) -> Self {
        let (c, bias) = (d.absent(), d.absent());
        Self {
            d,
            pixels: None,
            c,
            bias,
            column_scales: d.absent(),
            alpha: Factor::ONE,
            beta: Factor::ZERO,
            activation: Activation::Identity,
            sum,
            exchange: None,
        }
    }

    /// The same factors and activation for these tensors.
    pub(super) fn with(mut self, d: Matrices, c: Matrices, bias: Matrices) -> Self {
        (self.d, self.c, self.bias) = (d, c, bias);
        // Kernels read a whole matrix fastest as C.
        if c.is_absent() && !bias.is_vector() {
            (self.c, self.beta, self.bias) = (bias, Factor::ONE, d.absent());
        }
        self
    }

    /// Whether the result depends on A and B. As in BLAS, with an alpha of zero they are not read.
    pub(super) fn has_product(&self) -> bool {
        self.alpha != Factor::ZERO
    }
}

/// Holds every type of sum exactly.
pub(super) type Factor = tilewright_host::Complex64;

pub(super) fn factor(value: impl Scalar) -> Factor {
    value.cast()
}
