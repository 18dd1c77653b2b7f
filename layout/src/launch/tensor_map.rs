//! The description of a tensor that the TMA unit reads.

use super::GlobalAddress;

/// The type of a [`TensorMap`]'s elements, in which a reducing store adds or compares them.
///
/// Loads and plain stores move the same bits whatever the type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MapElement {
    /// An unsigned integer of the map's `element_bytes`.
    #[default]
    Unsigned,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// [`f16`](crate::f16).
    F16,
    /// [`bf16`](crate::bf16).
    Bf16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
}

/// The pixels that the boxes of an im2col map walk over, along the width, the height and the depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PixelWindow<'a> {
    /// The first position along each axis.
    pub lower: &'a [i32],
    /// What is added to each extent to give the position where the walk turns back.
    pub upper: &'a [i32],
    /// The distance between the pixels of a box.
    pub strides: &'a [u32],
}

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col` for one tensor, with its
/// contiguous axis first.
///
/// Nothing is interleaved, and elements outside the tensor read as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TensorMap<'a> {
    /// The first element.
    pub address: GlobalAddress,
    /// The size of one element.
    pub element_bytes: usize,
    /// The type of the elements.
    pub element: MapElement,
    /// The extent of each axis, in elements.
    pub extents: &'a [u64],
    /// The stride of each axis but the first, in bytes.
    pub stride_bytes: &'a [u64],
    /// The extents of the box that one instruction moves. For im2col, its channels and its pixels.
    pub box_extents: &'a [u32],
    /// The width of the swizzle in shared memory: 0, 32, 64 or 128.
    pub swizzle_bytes: u32,
    /// Only an im2col map has one.
    pub window: Option<PixelWindow<'a>>,
}

impl<'a> TensorMap<'a> {
    /// The size of an encoded map.
    pub const BYTES: usize = 128;

    /// Describes a tiled map. The device that encodes it checks the values.
    pub const fn tiled(
        address: GlobalAddress,
        element_bytes: usize,
        extents: &'a [u64],
        stride_bytes: &'a [u64],
        box_extents: &'a [u32],
        swizzle_bytes: u32,
    ) -> Self {
        Self {
            address,
            element_bytes,
            element: MapElement::Unsigned,
            extents,
            stride_bytes,
            box_extents,
            swizzle_bytes,
            window: None,
        }
    }

    /// Describes an im2col map of (channels, one to three spatial axes, images).
    pub const fn im2col(
        address: GlobalAddress,
        element_bytes: usize,
        extents: &'a [u64],
        stride_bytes: &'a [u64],
        channels_and_pixels: &'a [u32; 2],
        swizzle_bytes: u32,
        window: PixelWindow<'a>,
    ) -> Self {
        Self {
            window: Some(window),
            ..Self::tiled(
                address,
                element_bytes,
                extents,
                stride_bytes,
                channels_and_pixels,
                swizzle_bytes,
            )
        }
    }

    /// Sets the type of the elements. The device that encodes the map checks that it has
    /// `element_bytes` bytes.
    #[must_use]
    pub const fn of_type(self, element: MapElement) -> Self {
        Self { element, ..self }
    }
}
