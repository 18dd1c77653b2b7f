//! Tensor maps, as `cuTensorMapEncodeTiled` and `cuTensorMapEncodeIm2col` make them.

mod encoding;
mod window;

pub(crate) use encoding::MapField;
use window::Window;

use crate::Error;
use crate::memory::little_endian;
use crate::numeric::{Format, Scalar};

const MAX_RANK: usize = 5;

/// The element type of a tensor map. The discriminants are the driver's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum TensorType {
    U8,
    U16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
    Bf16,
    /// An `f32` whose subnormals a reduction flushes to zero.
    F32Ftz,
    /// An `f32` that a load rounds to the nearest tf32, with ties to even.
    Tf32,
    /// A [`Tf32`](Self::Tf32) whose subnormals a reduction flushes to zero.
    Tf32Ftz,
}

/// The span within which a box's 16-byte chunks are permuted. The discriminants are the driver's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Swizzle {
    #[default]
    None,
    Bytes32,
    Bytes64,
    Bytes128,
}

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`, fastest dimension first,
/// with no interleave.
///
/// ```
/// use tilewright_emulator::{Swizzle, TensorMap, TensorType};
///
/// // 64×64 boxes of a row-major matrix with 300 rows of 200 halves.
/// let map = TensorMap::tiled(TensorType::F16, 0x1000, &[200, 300], &[400], &[64, 64]);
/// let bytes: [u8; 128] = map.swizzle(Swizzle::Bytes128).encode()?;
/// # Ok::<(), tilewright_emulator::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TensorMap {
    pub(crate) element: TensorType,
    pub(crate) address: u64,
    pub(crate) extents: Vec<u64>,
    pub(crate) stride_bytes: Vec<u64>,
    /// With a window, the channels and the pixels.
    pub(crate) box_extents: Vec<u32>,
    pub(crate) element_strides: Vec<u32>,
    pub(crate) swizzle: Swizzle,
    pub(crate) nan_fill: bool,
    pub(crate) window: Option<Window>,
}

impl TensorType {
    pub(crate) fn scalar(self) -> Scalar {
        match self {
            Self::U8 => Scalar::Unsigned(8),
            Self::U16 => Scalar::Unsigned(16),
            Self::U32 => Scalar::Unsigned(32),
            Self::I32 => Scalar::Signed(32),
            Self::U64 => Scalar::Unsigned(64),
            Self::I64 => Scalar::Signed(64),
            Self::F16 => Scalar::Float(Format::F16),
            Self::F32 | Self::F32Ftz | Self::Tf32 | Self::Tf32Ftz => Scalar::Float(Format::F32),
            Self::F64 => Scalar::Float(Format::F64),
            Self::Bf16 => Scalar::Float(Format::Bf16),
        }
    }

    /// Converts an element inside the tensor as a load does. The fill is not converted.
    pub(crate) fn loaded(self, element: &mut [u8]) {
        if let Self::Tf32 | Self::Tf32Ftz = self {
            let value = Format::F32.value(little_endian(element));
            // The mask makes a NaN 0x7fffe000, which the tensor cores still read as one.
            let rounded = Format::Tf32.nearest(value) as u32 & !0x1fff;
            element.copy_from_slice(&rounded.to_le_bytes());
        }
    }

    /// Whether a reduction takes subnormals for zero. Copies leave them as they are.
    pub(crate) fn flushes(self) -> bool {
        matches!(self, Self::F32Ftz | Self::Tf32Ftz)
    }
}

impl Swizzle {
    /// The span in bytes; with no swizzle, one chunk.
    pub(crate) fn width(self) -> u32 {
        16 << self as u32
    }

    /// Where the byte at this shared address is really kept.
    pub(crate) fn apply(self, address: u32) -> u32 {
        address ^ (address >> 7 & (self.width() / 16 - 1)) << 4
    }
}

impl TensorMap {
    /// A map with no swizzle, element strides of one and zero fill. `stride_bytes` leaves out the
    /// first dimension, which is contiguous.
    pub fn tiled(
        element: TensorType,
        address: u64,
        extents: &[u64],
        stride_bytes: &[u64],
        box_extents: &[u32],
    ) -> Self {
        Self {
            element,
            address,
            extents: extents.to_vec(),
            stride_bytes: stride_bytes.to_vec(),
            box_extents: box_extents.to_vec(),
            element_strides: vec![1; extents.len()],
            swizzle: Swizzle::None,
            nan_fill: false,
            window: None,
        }
    }

    /// An im2col map of (channels, one to three spatial axes, images), with the defaults of
    /// [`tiled`](Self::tiled).
    ///
    /// A box has a row of channels for each of its pixels. They run along the width, then the
    /// height and the depth, each from `lower` to just before its extent plus `upper`.
    ///
    /// ```
    /// use tilewright_emulator::{TensorMap, TensorType};
    ///
    /// // Eight 14×14 images of 64 halves, under a 3×3 filter with a padding of 1 and a stride of 2.
    /// let (extents, strides) = ([64, 14, 14, 8], [128, 14 * 128, 14 * 14 * 128]);
    /// let map = TensorMap::im2col(TensorType::F16, 0x1000, &extents, &strides, [64, 128], &[-1, -1], &[-1, -1]);
    /// map.element_strides(&[1, 2, 2, 1]).encode()?;
    /// # Ok::<(), tilewright_emulator::Error>(())
    /// ```
    pub fn im2col(
        element: TensorType,
        address: u64,
        extents: &[u64],
        stride_bytes: &[u64],
        channels_and_pixels: [u32; 2],
        lower: &[i32],
        upper: &[i32],
    ) -> Self {
        Self {
            window: Some(Window {
                lower: lower.to_vec(),
                upper: upper.to_vec(),
            }),
            ..Self::tiled(
                element,
                address,
                extents,
                stride_bytes,
                &channels_and_pixels,
            )
        }
    }

    /// Sets the swizzle of the box in shared memory.
    #[must_use]
    pub fn swizzle(self, swizzle: Swizzle) -> Self {
        Self { swizzle, ..self }
    }

    /// Takes only every n-th element along each dimension but the first.
    #[must_use]
    pub fn element_strides(self, strides: &[u32]) -> Self {
        Self {
            element_strides: strides.to_vec(),
            ..self
        }
    }

    /// Makes elements outside the tensor load as NaN instead of zero.
    #[must_use]
    pub fn nan_fill(self) -> Self {
        Self {
            nan_fill: true,
            ..self
        }
    }

    /// The 128 opaque bytes that a kernel takes. They mean something to the emulator only.
    ///
    /// # Errors
    /// If a precondition that `cuda.h` documents does not hold.
    pub fn encode(&self) -> Result<[u8; 128], Error> {
        self.validate().map_err(Error::TensorMap)?;
        Ok(self.to_bytes())
    }

    /// How many rows a box has.
    pub(crate) fn row_count(&self) -> usize {
        match self.window {
            Some(_) => self.box_extents[1] as usize,
            None => (1..self.extents.len())
                .map(|axis| self.steps(axis))
                .product(),
        }
    }

    /// Where each row of a box is, in bytes from the tensor's start, unless it lies outside.
    /// `start` leaves out the first coordinate.
    pub(crate) fn rows(&self, start: &[i64], offsets: &[i64]) -> Vec<Option<u64>> {
        if let Some(window) = &self.window {
            return window.walk(self, start, offsets);
        }
        let tiled_row = |mut row: usize| {
            self.row_offset((1..).zip(start).map(|(axis, first)| {
                let step = row % self.steps(axis);
                row /= self.steps(axis);
                first + step as i64 * i64::from(self.element_strides[axis])
            }))
        };
        (0..self.row_count()).map(tiled_row).collect()
    }

    /// The elements that a tiled box takes along an axis.
    fn steps(&self, axis: usize) -> usize {
        self.box_extents[axis].div_ceil(self.element_strides[axis]) as usize
    }

    fn row_offset(&self, coordinates: impl Iterator<Item = i64>) -> Option<u64> {
        let mut axes = coordinates.zip(self.extents[1..].iter().zip(&self.stride_bytes));
        axes.try_fold(0_u64, |offset, (coordinate, (&extent, &stride))| {
            let inside = u64::try_from(coordinate).ok().filter(|&at| at < extent)?;
            Some(offset.wrapping_add(inside.wrapping_mul(stride)))
        })
    }

    fn validate(&self) -> Result<(), String> {
        let Self {
            address,
            extents,
            stride_bytes,
            box_extents,
            element_strides,
            ..
        } = self;
        let rank = extents.len();
        let box_rank = match &self.window {
            Some(window) => window.validate(self).map(|()| 2)?,
            None => check_rank(rank).map(|()| rank)?,
        };
        if [
            stride_bytes.len() + 1,
            box_extents.len(),
            element_strides.len(),
        ] != [rank, box_rank, rank]
        {
            return Err(format!(
                "rank {rank} needs {} strides, {box_rank} box extents and {rank} element strides, \
                 not {stride_bytes:?}, {box_extents:?} and {element_strides:?}",
                rank - 1
            ));
        }
        let row = u64::from(box_extents[0]) * self.element.scalar().bytes() as u64;
        let width = self.swizzle.width();
        Err(if address % 16 != 0 {
            format!("the address {address:#x} is not a multiple of 16")
        } else if extents.iter().any(|extent| !(1..=1 << 32).contains(extent)) {
            format!("the extents {extents:?} must be from 1 to 2^32")
        } else if stride_bytes
            .iter()
            .any(|&stride| stride % 16 != 0 || stride >= 1 << 40)
        {
            format!("the strides {stride_bytes:?} must be multiples of 16 bytes below 2^40")
        } else if self.window.is_none()
            && box_extents.iter().any(|extent| !(1..=256).contains(extent))
        {
            format!("the box extents {box_extents:?} must be from 1 to 256")
        } else if element_strides
            .iter()
            .any(|stride| !(1..=8).contains(stride))
        {
            format!("the element strides {element_strides:?} must be from 1 to 8")
        } else if !row.is_multiple_of(16) {
            format!("a row of the box is {row} bytes, which is not a multiple of 16")
        } else if self.swizzle != Swizzle::None && row > width.into() {
            format!("a row of the box is {row} bytes, more than the {width}-byte swizzle")
        } else if self.nan_fill && !matches!(self.element.scalar(), Scalar::Float(_)) {
            format!(
                "NaN fill needs a floating-point type, not {:?}",
                self.element
            )
        } else {
            return Ok(());
        })
    }
}

fn check_rank(rank: usize) -> Result<(), String> {
    match rank {
        1..=MAX_RANK => Ok(()),
        _ => Err(format!(
            "the rank is {rank}, and must be from 1 to {MAX_RANK}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::TensorType;

    #[test]
    fn only_a_tf32_load_changes_an_element() {
        let loaded = |element: TensorType, bits: u32| {
            let mut bytes = bits.to_le_bytes();
            element.loaded(&mut bytes);
            u32::from_le_bytes(bytes)
        };
        for (bits, rounded) in [
            (0x3f80_1000, 0x3f80_0000),
            (0x3f80_1001, 0x3f80_2000),
            (0xbf80_3000, 0xbf80_4000),
            (0x3fff_f000, 0x4000_0000),
            (0x0000_3001, 0x0000_4000),
            (0x7f7f_ffff, 0x7f80_0000),
            (0xff80_0000, 0xff80_0000),
            (0x7f80_0001, 0x7fff_e000),
            (0xffff_ffff, 0x7fff_e000),
        ] {
            assert_eq!(loaded(TensorType::Tf32, bits), rounded, "{bits:#x}");
            assert_eq!(loaded(TensorType::Tf32Ftz, bits), rounded, "{bits:#x}");
            assert_eq!(loaded(TensorType::F32, bits), bits);
            assert_eq!(loaded(TensorType::F32Ftz, bits), bits);
        }
    }
}
