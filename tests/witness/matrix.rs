//! Matrices as bytes, with NaN all around them, and the product that they should have.

use half::{bf16, f16};
use rand::Rng;
use serde::Deserialize;

use crate::launches::{Buffer, Slide};

/// The bytes before and after a matrix.
pub(crate) const MARGIN: usize = 1024;
/// NaN in every floating-point type.
const POISON: u8 = 0xff;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dtype {
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
    I8,
    I32,
}

pub(crate) struct Matrix {
    pub(crate) buffer: Buffer,
    pub(crate) bytes: Vec<u8>,
}

impl Dtype {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::I8 | Self::E4m3 | Self::E5m2 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 => 8,
        }
    }

    fn random(self, rng: &mut impl Rng) -> u64 {
        let value = rng.random_range(-1.0..1.0);
        match self {
            // An H100 keeps 14 bits of a sum of fp8 products, in which sums of these are exact.
            Self::E4m3 | Self::E5m2 => loop {
                let bits = rng.random::<u8>().into();
                let sixteenths = 16.0 * self.value(bits);
                if sixteenths.abs() <= 16.0 && sixteenths.fract() == 0.0 {
                    return bits;
                }
            },
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            Self::I8 | Self::I32 => rng.random::<i8>() as u64,
        }
    }

    fn value(self, bits: u64) -> f64 {
        match self {
            Self::E4m3 => finite_fp8(bits as u8, 3, 7),
            Self::E5m2 => finite_fp8(bits as u8, 2, 15),
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::I8 => (bits as i8).into(),
            Self::I32 => (bits as i32).into(),
        }
    }

    /// The error allowed in a result, given the sum of its terms' magnitudes.
    fn tolerance(self, result: f64, magnitude: f64) -> f64 {
        match self {
            Self::F16 => 1e-6 * magnitude + result.abs() / 2048.0,
            Self::Bf16 => 1e-6 * magnitude + result.abs() / 256.0,
            Self::F32 => 1e-6 * magnitude,
            Self::F64 => 1e-14 * magnitude,
            Self::I8 | Self::I32 | Self::E4m3 | Self::E5m2 => 0.0,
        }
    }
}

/// The value of a byte with a sign, an exponent of this bias, and a fraction of this many bits.
fn finite_fp8(byte: u8, fraction_bits: i32, bias: i32) -> f64 {
    let (exponent, fraction) = ((byte & 0x7f) >> fraction_bits, byte % (1 << fraction_bits));
    let significand = f64::from(u8::from(exponent > 0) << fraction_bits | fraction);
    let size = significand * 2_f64.powi(i32::from(exponent.max(1)) - bias - fraction_bits);
    if byte < 0x80 { size } else { -size }
}

/// The pixel that a tap of an output reads, unless it is padding. With no slides it is the output's own.
fn pixel_read(slides: &[Slide], output: usize, tap: usize) -> Option<usize> {
    let Some((slide, outer)) = slides.split_last() else {
        return Some(output);
    };
    let padded = output % slide.outputs * slide.stride + tap % slide.taps * slide.dilation;
    let position = padded
        .checked_sub(slide.padding)
        .filter(|&position| position < slide.extent)?;
    Some(pixel_read(outer, output / slide.outputs, tap / slide.taps)? * slide.extent + position)
}

impl Matrix {
    pub(crate) fn poisoned(buffer: Buffer) -> Self {
        let Buffer {
            dtype,
            shape,
            strides,
        } = buffer;
        let span = (shape[0] - 1) * strides[0] + (shape[1] - 1) * strides[1] + 1;
        Self {
            buffer,
            bytes: vec![POISON; span * dtype.size() + 2 * MARGIN],
        }
    }

    pub(crate) fn random(buffer: Buffer, rng: &mut impl Rng) -> Self {
        let mut matrix = Self::poisoned(buffer);
        for range in matrix.elements() {
            matrix.bytes[range]
                .copy_from_slice(&buffer.dtype.random(rng).to_le_bytes()[..buffer.dtype.size()]);
        }
        matrix
    }

    /// The bytes of each element, row by row.
    fn elements(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let Buffer {
            dtype,
            shape: [rows, columns],
            strides,
        } = self.buffer;
        (0..rows * columns).map(move |index| {
            let start = MARGIN
                + (index / columns * strides[0] + index % columns * strides[1]) * dtype.size();
            start..start + dtype.size()
        })
    }

    fn values(&self, mask: u64) -> Vec<f64> {
        let bits = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        self.elements()
            .map(|range| self.buffer.dtype.value(bits(&self.bytes[range]) & mask))
            .collect()
    }

    /// Tensor cores cut f32 inputs to tf32.
    fn inputs(&self) -> Vec<f64> {
        self.values(if self.buffer.dtype == Dtype::F32 {
            !0x1fff
        } else {
            u64::MAX
        })
    }

    /// Checks that this is `a·b` or their convolution, and that nothing around it was written.
    pub(crate) fn check_product(
        mut self,
        a: &Self,
        b: &Self,
        slides: &[Slide],
    ) -> Result<(), String> {
        let ([k, n], channels) = (b.buffer.shape, a.buffer.shape[1]);
        let (a, b) = (a.inputs(), b.inputs());
        for (index, found) in self.values(u64::MAX).into_iter().enumerate() {
            let (row, column) = (index / n, index % n);
            let (mut expected, mut magnitude) = (0.0, 0.0);
            for depth in 0..k {
                let Some(pixel) = pixel_read(slides, row, depth / channels) else {
                    continue;
                };
                let term = a[pixel * channels + depth % channels] * b[depth * n + column];
                expected += term;
                magnitude += term.abs();
            }
            if found.is_nan()
                || (found - expected).abs() > self.buffer.dtype.tolerance(expected, magnitude)
            {
                return Err(format!(
                    "c[{row}, {column}] is {found}, and should be {expected}"
                ));
            }
        }
        self.elements()
            .for_each(|range| self.bytes[range].fill(POISON));
        match self.bytes.iter().position(|&byte| byte != POISON) {
            Some(at) => Err(format!(
                "byte {} from the start of c was written",
                at as isize - MARGIN as isize
            )),
            None => Ok(()),
        }
    }
}
