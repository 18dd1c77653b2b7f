//! The problems that are timed.

use std::fmt;

use serde::{Deserialize, Serialize};
use tilewright::{Conv, ConvPass, bf16};

use super::data::Dense;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "operation")]
pub(super) enum Problem {
    Gemm(Product),
    Conv(Layer),
    Convert(Conversion),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Element {
    Bf16,
    F32,
}

/// D = A·B, where no matrix has a gap between its lines.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Product {
    pub(super) element: Element,
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    /// For A, B and D.
    pub(super) row_major: [bool; 3],
    /// Applied after a bias along N, which needs a row-major D.
    pub(super) fused: Option<Fused>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fused {
    Relu,
    Gelu,
    /// GELU's approximation by tanh, which is the form that cuBLASLt has.
    GeluTanh,
}

/// A convolution of an NHWC image in bf16. Each pair is the height's and the width's.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) struct Layer {
    pub(super) batch: usize,
    pub(super) image: [usize; 2],
    pub(super) channels: usize,
    pub(super) filters: usize,
    pub(super) taps: [usize; 2],
    pub(super) stride: [usize; 2],
    pub(super) padding: [usize; 2],
    pub(super) dilation: [usize; 2],
    pub(super) pass: Pass,
}

/// What is computed of a layer.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Pass {
    Forward,
    /// ReLU(X ⋆ W + residual + bias).
    FusedForward,
    InputGradient,
    FilterGradient,
}

impl From<Pass> for ConvPass {
    fn from(pass: Pass) -> Self {
        match pass {
            Pass::Forward | Pass::FusedForward => Self::Forward,
            Pass::InputGradient => Self::InputGradient,
            Pass::FilterGradient => Self::FilterGradient,
        }
    }
}

/// A copy of a square matrix.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Conversion {
    pub(super) from: Element,
    pub(super) to: Element,
    pub(super) side: usize,
    pub(super) transposes: bool,
}

impl Element {
    pub(super) const fn bytes(self) -> usize {
        match self {
            Self::Bf16 => 2,
            Self::F32 => 4,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
        })
    }
}

impl Product {
    /// A, B and D.
    pub(super) fn matrices(&self) -> [Dense; 3] {
        let shapes = [[self.m, self.k], [self.k, self.n], [self.m, self.n]];
        std::array::from_fn(|matrix| Dense::matrix(shapes[matrix], self.row_major[matrix]))
    }
}

impl Layer {
    /// The shapes of the image, the filters and the forward result, which is empty if a filter does not fit.
    pub(super) fn shapes(&self) -> [[usize; 4]; 3] {
        let ([h, w], [r, s]) = (self.image, self.taps);
        let [p, q] = [0, 1].map(|axis| {
            let reach = (self.taps[axis] - 1) * self.dilation[axis] + 1;
            let room = (self.image[axis] + 2 * self.padding[axis]).checked_sub(reach);
            room.map_or(0, |room| room / self.stride[axis] + 1)
        });
        [
            [self.batch, h, w, self.channels],
            [self.filters, r, s, self.channels],
            [self.batch, p, q, self.filters],
        ]
    }

    pub(super) fn with_window<'a>(&self, conv: Conv<'a, bf16>) -> Conv<'a, bf16> {
        conv.stride(&self.stride)
            .padding(&self.padding)
            .dilation(&self.dilation)
    }
}

impl Problem {
    pub(super) fn operations(&self) -> f64 {
        match *self {
            Self::Gemm(Product { m, n, k, .. }) => 2.0 * size(&[m, n, k]),
            Self::Conv(layer) => {
                let [_, filters, result] = layer.shapes();
                2.0 * size(&result) * size(&filters[1..])
            }
            Self::Convert(_) => 0.0,
        }
    }

    /// With each input read once, and the result written once.
    pub(super) fn least_bytes(&self) -> f64 {
        match *self {
            Self::Gemm(Product {
                element, m, n, k, ..
            }) => element.bytes() as f64 * (size(&[m, k]) + size(&[k, n]) + size(&[m, n])),
            Self::Conv(layer) => {
                let [[batch, h, w, channels], filters, result @ [_, p, q, _]] = layer.shapes();
                // A stride that is longer than the filter skips pixels, but their gradient is written.
                let [h, w] = match layer.pass {
                    Pass::InputGradient => [h, w],
                    _ => [h.min(p * layer.taps[0]), w.min(q * layer.taps[1])],
                };
                let addends = match layer.pass {
                    Pass::FusedForward => size(&result) + layer.filters as f64,
                    _ => 0.0,
                };
                2.0 * (size(&[batch, h, w, channels]) + size(&filters) + size(&result) + addends)
            }
            Self::Convert(Conversion { from, to, side, .. }) => {
                size(&[side, side, from.bytes() + to.bytes()])
            }
        }
    }
}

fn size(extents: &[usize]) -> f64 {
    extents.iter().map(|&extent| extent as f64).product()
}
