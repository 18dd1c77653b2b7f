//! Encoding tensor maps. The rules are stated here again, so that they do not rest on the emulator's.

use tilewright_emulator::{Swizzle, TensorMap, TensorType};

use crate::driver::Driver;
use crate::memory::Kind;
use crate::{Code, Outcome, Refusal, array, give};

/// `CUtensorMapDataType` in order, with each size.
const TYPES: [(TensorType, u64); 13] = {
    use TensorType::*;
    [
        (U8, 1),
        (U16, 2),
        (U32, 4),
        (I32, 4),
        (U64, 8),
        (I64, 8),
        (F16, 2),
        (F32, 4),
        (F64, 8),
        (Bf16, 2),
        (F32Ftz, 4),
        (Tf32, 4),
        (Tf32Ftz, 4),
    ]
};

/// `CUtensorMapSwizzle` in order, with the most bytes that a box's inner dimension may have.
const SWIZZLES: [(Swizzle, u64); 4] = [
    (Swizzle::None, u64::MAX),
    (Swizzle::Bytes32, 32),
    (Swizzle::Bytes64, 64),
    (Swizzle::Bytes128, 128),
];

/// The arguments that both kinds of map have.
struct Tensor<'a> {
    element: TensorType,
    element_bytes: u64,
    /// In the emulator's memory.
    address: u64,
    extents: &'a [u64],
    strides: &'a [u64],
    element_strides: &'a [u32],
    swizzle: (Swizzle, u64),
}

impl Tensor<'_> {
    #[rustfmt::skip]
    unsafe fn check(
        driver: &Driver, data_type: u32, rank: usize, address: u64,
        (extents, strides, element_strides): (*const u64, *const u64, *const u32),
        [interleave, swizzle, l2_promotion, fill]: [u32; 4],
    ) -> Outcome<Self> {
        require!(driver.is_hopper()?, NotSupported, "tensor maps need compute capability 9.0");
        require!(l2_promotion <= 3, InvalidValue, "{l2_promotion} is no L2 promotion");
        let (Some(&(element, element_bytes)), Some(&swizzle), 0, 0) = (TYPES.get(data_type as usize), SWIZZLES.get(swizzle as usize), interleave, fill) else {
            return Err(Refusal(Code::NotSupported, "this type, swizzle, interleave or fill".to_owned()));
        };

        // SAFETY: the caller's arrays are as long as the rank needs.
        let (extents, strides, element_strides) = unsafe { (array(extents, rank)?, array(strides, rank - 1)?, array(element_strides, rank)?) };
        require!(address.is_multiple_of(16), InvalidValue, "the address {address:#x} is not a multiple of 16");
        require!(extents.iter().all(|extent| (1..=1 << 32).contains(extent)), InvalidValue, "the extents {extents:?} are not from 1 to 2^32");
        require!(strides.iter().all(|&stride| stride % 16 == 0 && stride < 1 << 40), InvalidValue, "the strides {strides:?} are not multiples of 16 below 2^40");
        require!(element_strides.iter().all(|stride| (1..=8).contains(stride)), InvalidValue, "the element strides {element_strides:?} are not from 1 to 8");

        // A map stays valid if the same addresses are registered again, so a launch redirects those.
        let mirrored = driver.allocation(address).filter(|allocation| allocation.kind != Kind::Registered);
        let address = mirrored.map_or(address, |allocation| allocation.emulated + (address - allocation.start));
        Ok(Self { element, element_bytes, address, extents, strides, element_strides, swizzle })
    }

    /// Completes and writes a map whose box has rows of `width` elements.
    #[rustfmt::skip]
    unsafe fn encode(&self, map: *mut [u8; 128], width: u32, described: TensorMap) -> Outcome {
        let (inner, (swizzle, span)) = (u64::from(width) * self.element_bytes, self.swizzle);
        require!(map.addr().is_multiple_of(64), InvalidValue, "the map must be aligned to 64 bytes");
        require!(inner % 16 == 0 && inner <= span, InvalidValue, "the box's {inner} inner bytes are no multiple of 16, or pass the swizzle");
        let encoded = described.swizzle(swizzle).element_strides(self.element_strides).encode();
        // SAFETY: the caller gave a place for a map.
        unsafe { give(map, encoded.map_err(|error| Refusal(Code::InvalidValue, error.to_string()))?) }
    }
}

exports! {
    fn cuTensorMapEncodeTiled(
        driver, map: *mut [u8; 128], data_type: u32, rank: u32, address: u64, extents: *const u64, strides: *const u64,
        box_extents: *const u32, element_strides: *const u32, interleave: u32, swizzle: u32, l2_promotion: u32, fill: u32,
    ) {
        require!((1..=5).contains(&rank), InvalidValue, "the rank {rank} is not from 1 to 5");
        let tensor = Tensor::check(driver, data_type, rank as usize, address, (extents, strides, element_strides), [interleave, swizzle, l2_promotion, fill])?;
        let box_extents = array(box_extents, rank as usize)?;
        require!(box_extents.iter().all(|extent| (1..=256).contains(extent)), InvalidValue, "the box {box_extents:?} is not from 1 to 256");
        tensor.encode(map, box_extents[0], TensorMap::tiled(tensor.element, tensor.address, tensor.extents, tensor.strides, box_extents))
    }

    fn cuTensorMapEncodeIm2col(
        driver, map: *mut [u8; 128], data_type: u32, rank: u32, address: u64, extents: *const u64, strides: *const u64,
        lower: *const i32, upper: *const i32, channels: u32, pixels: u32, element_strides: *const u32,
        interleave: u32, swizzle: u32, l2_promotion: u32, fill: u32,
    ) {
        require!((3..=5).contains(&rank), InvalidValue, "the rank {rank} is not from 3 to 5");
        let tensor = Tensor::check(driver, data_type, rank as usize, address, (extents, strides, element_strides), [interleave, swizzle, l2_promotion, fill])?;
        let (lower, upper) = (array(lower, rank as usize - 2)?, array(upper, rank as usize - 2)?);
        let range = [-32768..=32767, -128..=127, -16..=15][rank as usize - 3].clone();
        require!(lower.iter().chain(upper).all(|corner| range.contains(corner)), InvalidValue, "the corners {lower:?} and {upper:?} are not in {range:?}");
        let has_area = (0..lower.len()).all(|axis| tensor.extents[1 + axis] as i64 > i64::from(lower[axis] - upper[axis]));
        require!(has_area, InvalidValue, "the corners {lower:?} and {upper:?} bound no area");
        require!((1..=256).contains(&channels), InvalidValue, "{channels} channels are not from 1 to 256");
        require!((1..=1024).contains(&pixels), InvalidValue, "{pixels} pixels are not from 1 to 1024");
        tensor.encode(map, channels, TensorMap::im2col(tensor.element, tensor.address, tensor.extents, tensor.strides, [channels, pixels], lower, upper))
    }
}
