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
    ScaledGemm(ScaledProduct),
    Int4Gemm(Int4Product),
    GroupedGemm(GroupedProduct),
    Attention(SelfAttention),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Element {
    Bf16,
    F32,
    E4m3,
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

/// A linear layer's product in e4m3, with scales in f32.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct ScaledProduct {
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) scaling: Scaling,
}

/// What shares a scale.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Scaling {
    Tensor,
    /// A row of A, or a column of B.
    Rows,
    /// 1 × 128 of A, or 128 × 128 of B.
    Blocks,
}

/// A linear layer's product of bf16 activations and 4-bit weights.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Int4Product {
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    /// The rows of the weights that share a scale and a zero point.
    pub(super) group_size: usize,
}

/// Linear layers, each on its own part of the `m` rows. In e4m3, each operand has one scale.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct GroupedProduct {
    pub(super) element: Element,
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) groups: usize,
}

/// Attention in bf16, with as many keys as queries.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct SelfAttention {
    pub(super) batch: usize,
    pub(super) heads: usize,
    pub(super) tokens: usize,
    pub(super) head_size: usize,
    pub(super) causal: bool,
}

impl Element {
    pub(super) const fn bytes(self) -> usize {
        match self {
            Self::Bf16 => 2,
            Self::F32 => 4,
            Self::E4m3 => 1,
        }
    }

    /// That of a product of such operands.
    pub(super) const fn of_result(self) -> Self {
        match self {
            Self::E4m3 => Self::Bf16,
            _ => self,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::E4m3 => "e4m3",
        })
    }
}

impl Product {
    /// Both operands are contiguous along K, as in a linear layer.
    const fn linear(element: Element, [m, n, k]: [usize; 3]) -> Self {
        Self {
            element,
            m,
            n,
            k,
            row_major: [true, false, true],
            fused: None,
        }
    }

    /// A, B and D.
    pub(super) fn matrices(&self) -> [Dense; 3] {
        let shapes = [[self.m, self.k], [self.k, self.n], [self.m, self.n]];
        std::array::from_fn(|matrix| Dense::matrix(shapes[matrix], self.row_major[matrix]))
    }
}

impl ScaledProduct {
    pub(super) const fn plain(&self) -> Product {
        Product::linear(Element::E4m3, [self.m, self.n, self.k])
    }
}

impl Int4Product {
    pub(super) const fn plain(&self) -> Product {
        Product::linear(Element::Bf16, [self.m, self.n, self.k])
    }
}

impl GroupedProduct {
    /// The same work, with one B for all the rows.
    pub(super) const fn plain(&self) -> Product {
        Product::linear(self.element, [self.m, self.n, self.k])
    }

    /// The row after a group's last. The groups grow, so that most end inside a tile.
    pub(super) fn end(&self, group: usize) -> usize {
        let share = |count: usize| count * (count + self.groups + 1);
        self.m * share(group + 1) / share(self.groups)
    }
}

impl SelfAttention {
    /// That of Q, K, V and the result.
    pub(super) const fn shape(&self) -> [usize; 4] {
        [self.batch, self.heads, self.tokens, self.head_size]
    }

    pub(super) fn scale(&self) -> f64 {
        (self.head_size as f64).sqrt().recip()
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
    /// What the peer computes in its place, but for any scales.
    pub(super) const fn of_peer(&self) -> Self {
        match self {
            Self::ScaledGemm(product) => Self::Gemm(product.plain()),
            Self::Int4Gemm(product) => Self::Gemm(product.plain()),
            Self::GroupedGemm(product) => Self::Gemm(product.plain()),
            _ => *self,
        }
    }

    pub(super) fn operations(&self) -> f64 {
        match *self {
            Self::Gemm(Product { m, n, k, .. }) => 2.0 * size(&[m, n, k]),
            Self::Conv(layer) => {
                let [_, filters, result] = layer.shapes();
                2.0 * size(&result) * size(&filters[1..])
            }
            Self::Convert(_) => 0.0,
            Self::ScaledGemm(_) | Self::Int4Gemm(_) | Self::GroupedGemm(_) => {
                self.of_peer().operations()
            }
            Self::Attention(attention) => {
                let keys = attention.tokens as f64;
                let mean_keys = if attention.causal {
                    (keys + 1.0) / 2.0
                } else {
                    keys
                };
                4.0 * size(&attention.shape()) * mean_keys
            }
        }
    }

    /// With each input read once, and the result written once. fp8's scales are left out.
    pub(super) fn least_bytes(&self) -> f64 {
        match *self {
            Self::Gemm(Product {
                element, m, n, k, ..
            }) => size(&[m + n, k, element.bytes()]) + size(&[m, n, element.of_result().bytes()]),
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
            Self::ScaledGemm(_) => self.of_peer().least_bytes(),
            // Each group has a scale and a zero point in bf16.
            Self::Int4Gemm(Int4Product {
                m,
                n,
                k,
                group_size,
            }) => {
                size(&[m, k + n, 2]) + size(&[k, n]) / 2.0 + size(&[k.div_ceil(group_size), n, 4])
            }
            Self::GroupedGemm(GroupedProduct {
                element,
                n,
                k,
                groups,
                ..
            }) => self.of_peer().least_bytes() + size(&[groups - 1, k, n, element.bytes()]),
            Self::Attention(attention) => 4.0 * 2.0 * size(&attention.shape()),
        }
    }
}

fn size(extents: &[usize]) -> f64 {
    extents.iter().map(|&extent| extent as f64).product()
}
