//! `cuTensorMapEncodeTiled`. The rules are stated here again, so that they do not rest on the emulator's.

use tilewright_emulator::{Swizzle, TensorMap, TensorType};

use crate::{Code, Refusal, array, give};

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

exports! {
    fn cuTensorMapEncodeTiled(
        driver, map: *mut [u8; 128], data_type: u32, rank: u32, address: u64, extents: *const u64, strides: *const u64,
        box_extents: *const u32, element_strides: *const u32, interleave: u32, swizzle: u32, l2_promotion: u32, fill: u32,
    ) {
        require!(driver.gpu()?.major >= 9, NotSupported, "tensor maps need compute capability 9.0");
        require!(map.addr().is_multiple_of(64), InvalidValue, "the map must be aligned to 64 bytes");
        require!((1..=5).contains(&rank), InvalidValue, "the rank {rank} is not from 1 to 5");
        require!(l2_promotion <= 3, InvalidValue, "{l2_promotion} is no L2 promotion");
        let (Some(&(element, bytes)), Some(&(swizzle, span)), 0, 0) = (TYPES.get(data_type as usize), SWIZZLES.get(swizzle as usize), interleave, fill) else {
            return Err(Refusal(Code::NotSupported, "this type, swizzle, interleave or fill".to_owned()));
        };

        let rank = rank as usize;
        let (extents, strides) = (array(extents, rank)?, array(strides, rank - 1)?);
        let (box_extents, element_strides) = (array(box_extents, rank)?, array(element_strides, rank)?);
        let inner = u64::from(box_extents[0]) * bytes;
        require!(address.is_multiple_of(16), InvalidValue, "the address {address:#x} is not a multiple of 16");
        require!(extents.iter().all(|extent| (1..=1 << 32).contains(extent)), InvalidValue, "the extents {extents:?} are not from 1 to 2^32");
        require!(strides.iter().all(|&stride| stride % 16 == 0 && stride < 1 << 40), InvalidValue, "the strides {strides:?} are not multiples of 16 below 2^40");
        require!(box_extents.iter().all(|extent| (1..=256).contains(extent)), InvalidValue, "the box {box_extents:?} is not from 1 to 256");
        require!(inner % 16 == 0 && inner <= span, InvalidValue, "the box's {inner} inner bytes are no multiple of 16, or pass the swizzle");
        require!(element_strides.iter().all(|stride| (1..=8).contains(stride)), InvalidValue, "the element strides {element_strides:?} are not from 1 to 8");

        let emulated = driver.allocation(address).map_or(address, |allocation| allocation.emulated + (address - allocation.start));
        let encoded = TensorMap::tiled(element, emulated, extents, strides, box_extents).swizzle(swizzle).element_strides(element_strides).encode();
        give(map, encoded.map_err(|error| Refusal(Code::InvalidValue, error.to_string()))?)
    }
}
