//! The 128 bytes of a tensor map, and the fields in them that `tensormap.replace` sets.

use std::ops::Range;

use super::window::{Window, axis_bits};
use super::{MAX_RANK, Swizzle, TensorMap, TensorType};
use crate::memory::little_endian;

const MAGIC: &[u8; 8] = b"tiledmap";
const IM2COL_MAGIC: &[u8; 8] = b"pixelmap";

/// Where an im2col map has its lower and upper corner. No instruction sets them.
const CORNERS: [Range<usize>; 2] = [124..126, 126..128];

/// The values of `.elemtype`, whose order is not the driver's.
const ELEMENTS: [TensorType; 13] = {
    use TensorType::*;
    [
        U8, U16, U32, I32, U64, I64, F16, F32, F32Ftz, F64, Bf16, Tf32, Tf32Ftz,
    ]
};

/// The values of `.swizzle_mode`.
const SWIZZLES: [Swizzle; 4] = {
    use Swizzle::*;
    [None, Bytes32, Bytes64, Bytes128]
};

/// A field of a tensor map. It holds its value as `tensormap.replace` gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapField {
    GlobalAddress,
    /// One less than the rank.
    Rank,
    BoxDim,
    GlobalDim,
    /// In bytes. Ordinal 0 is the stride of the second dimension.
    GlobalStride,
    ElementStride,
    ElemType,
    InterleaveLayout,
    SwizzleMode,
    FillMode,
}

impl MapField {
    pub(crate) fn parse(modifier: &str) -> Option<Self> {
        Some(match modifier {
            "global_address" => Self::GlobalAddress,
            "rank" => Self::Rank,
            "box_dim" => Self::BoxDim,
            "global_dim" => Self::GlobalDim,
            "global_stride" => Self::GlobalStride,
            "element_stride" => Self::ElementStride,
            "elemtype" => Self::ElemType,
            "interleave_layout" => Self::InterleaveLayout,
            "swizzle_mode" => Self::SwizzleMode,
            "fill_mode" => Self::FillMode,
            _ => return None,
        })
    }

    /// How many values it has. With more than one, the instruction takes an ordinal.
    pub(crate) fn count(self) -> usize {
        match self {
            Self::BoxDim | Self::GlobalDim | Self::ElementStride => MAX_RANK,
            Self::GlobalStride => MAX_RANK - 1,
            _ => 1,
        }
    }

    fn place(self, ordinal: usize) -> Range<usize> {
        let (start, size) = match self {
            Self::GlobalAddress => (8, 8),
            Self::GlobalDim => (16, 8),
            Self::GlobalStride => (56, 8),
            Self::BoxDim => (88, 4),
            Self::ElementStride => (108, 2),
            Self::Rank => (118, 2),
            Self::ElemType => (120, 1),
            Self::InterleaveLayout => (121, 1),
            Self::SwizzleMode => (122, 1),
            Self::FillMode => (123, 1),
        };
        start + ordinal * size..start + (ordinal + 1) * size
    }

    /// Saturates, so that a value that is too large does not become a valid one.
    fn set(self, bytes: &mut [u8; 128], ordinal: usize, value: u64) {
        let place = self.place(ordinal);
        let size = place.len();
        let value = value.min(u64::MAX >> (64 - 8 * size));
        bytes[place].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    fn get(self, bytes: &[u8; 128], ordinal: usize) -> u64 {
        little_endian(&bytes[self.place(ordinal)])
    }
}

/// A map with no field set. A dimension that a higher rank brings in has one element.
fn blank() -> [u8; 128] {
    let mut bytes = [0; 128];
    bytes[..MAGIC.len()].copy_from_slice(MAGIC);
    for axis in 0..MAX_RANK {
        MapField::GlobalDim.set(&mut bytes, axis, 1);
        MapField::BoxDim.set(&mut bytes, axis, 1);
        MapField::ElementStride.set(&mut bytes, axis, 1);
    }
    bytes
}

fn pack_corner(corner: &[i32]) -> [u8; 2] {
    let bits = axis_bits(corner.len());
    let append = |packed, &value: &i32| packed << bits | value & ((1 << bits) - 1);
    (corner.iter().rev().fold(0, append) as u16).to_le_bytes()
}

fn unpack_corner(bytes: &[u8], axes: usize) -> Vec<i32> {
    let (bits, packed) = (axis_bits(axes), little_endian(bytes) as i32);
    let signed = |axis| packed << (32 - (axis + 1) * bits) >> (32 - bits);
    (0..axes).map(signed).collect()
}

impl TensorMap {
    /// The bytes of a valid map.
    pub(super) fn to_bytes(&self) -> [u8; 128] {
        use MapField::*;
        let mut bytes = blank();
        let element = ELEMENTS.iter().take_while(|&&other| other != self.element);
        GlobalAddress.set(&mut bytes, 0, self.address);
        Rank.set(&mut bytes, 0, self.extents.len() as u64 - 1);
        ElemType.set(&mut bytes, 0, element.count() as u64);
        SwizzleMode.set(&mut bytes, 0, self.swizzle as u64);
        FillMode.set(&mut bytes, 0, self.nan_fill.into());
        for (axis, &extent) in self.extents.iter().enumerate() {
            GlobalDim.set(&mut bytes, axis, extent);
            ElementStride.set(&mut bytes, axis, self.element_strides[axis].into());
        }
        for (axis, &extent) in self.box_extents.iter().enumerate() {
            BoxDim.set(&mut bytes, axis, extent.into());
        }
        if let Some(Window { lower, upper }) = &self.window {
            bytes[..IM2COL_MAGIC.len()].copy_from_slice(IM2COL_MAGIC);
            for (place, corner) in CORNERS.into_iter().zip([lower, upper]) {
                bytes[place].copy_from_slice(&pack_corner(corner));
            }
        }
        for (ordinal, &stride) in self.stride_bytes.iter().enumerate() {
            GlobalStride.set(&mut bytes, ordinal, stride);
        }
        bytes
    }

    /// The map that a copy finds in these bytes, or why it is not a valid one.
    pub(crate) fn decode(bytes: &[u8; 128]) -> Result<Self, String> {
        use MapField::*;
        let unencoded = || "the bytes there were not encoded as one".to_owned();
        let is_im2col = bytes.starts_with(IM2COL_MAGIC);
        if !is_im2col && !bytes.starts_with(MAGIC) {
            return Err(unencoded());
        }
        let code = |field: MapField| field.get(bytes, 0) as usize;
        let rank = code(Rank) + 1;
        super::check_rank(rank)?;
        if code(InterleaveLayout) != 0 {
            return Err("the emulator does not cover interleaved layouts".to_owned());
        }
        let values = |field: MapField, count| (0..count).map(move |index| field.get(bytes, index));
        let small = |field, count| values(field, count).map(|value| value as u32).collect();
        let window = is_im2col.then(|| {
            // Validation refuses a rank that has no spatial axis.
            let [lower, upper] = CORNERS.map(|place| unpack_corner(&bytes[place], rank.max(3) - 2));
            Window { lower, upper }
        });
        let map = Self {
            element: *ELEMENTS.get(code(ElemType)).ok_or_else(unencoded)?,
            address: GlobalAddress.get(bytes, 0),
            extents: values(GlobalDim, rank).collect(),
            stride_bytes: values(GlobalStride, rank - 1).collect(),
            box_extents: small(BoxDim, if is_im2col { 2 } else { rank }),
            element_strides: small(ElementStride, rank),
            swizzle: *SWIZZLES.get(code(SwizzleMode)).ok_or_else(unencoded)?,
            nan_fill: code(FillMode) != 0,
            window,
        };
        map.validate().map(|()| map)
    }

    /// Does a `tensormap.replace` on a map, or on zeros, which is how Triton starts one.
    /// The fields need agree only when a copy uses the map.
    pub(crate) fn replace(
        bytes: &mut [u8; 128],
        field: MapField,
        ordinal: usize,
        value: u64,
    ) -> Result<(), String> {
        let largest = match field {
            MapField::ElemType => ELEMENTS.len() as u64 - 1,
            MapField::SwizzleMode => SWIZZLES.len() as u64 - 1,
            MapField::InterleaveLayout => 2,
            MapField::FillMode => 1,
            _ => u64::MAX,
        };
        if ordinal >= field.count() {
            let last = field.count() - 1;
            return Err(format!(
                "the ordinal is {ordinal}, and must be from 0 to {last}"
            ));
        } else if value > largest {
            return Err(format!(
                "the value is {value}, and must be from 0 to {largest}"
            ));
        } else if *bytes == [0; 128] {
            *bytes = blank();
        } else if bytes.starts_with(IM2COL_MAGIC) {
            return Err("the map is an im2col map, and only a tiled one can be changed".to_owned());
        } else if !bytes.starts_with(MAGIC) {
            return Err("the bytes there are neither a tensor map nor zeros".to_owned());
        }
        field.set(bytes, ordinal, value);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(mut bytes: [u8; 128], edits: &[(&str, usize, u64)]) -> Result<TensorMap, String> {
        for &(name, ordinal, value) in edits {
            TensorMap::replace(&mut bytes, MapField::parse(name).unwrap(), ordinal, value)?;
        }
        TensorMap::decode(&bytes)
    }

    fn matrix() -> [u8; 128] {
        let map = TensorMap::tiled(TensorType::U32, 256, &[16, 16], &[64], &[4, 2]);
        map.encode().unwrap()
    }

    #[test]
    fn every_field_is_replaced_in_a_map_or_in_zeros() {
        // The map is not valid until the last of these.
        let edits = [
            ("swizzle_mode", 0, 2),
            ("box_dim", 0, 256),
            ("global_address", 0, 1 << 44),
            ("rank", 0, 2),
            ("elemtype", 0, 10),
            ("fill_mode", 0, 1),
            ("interleave_layout", 0, 0),
            ("global_dim", 0, 100),
            ("global_dim", 1, u32::MAX.into()),
            ("global_stride", 0, 208),
            ("global_stride", 1, 1 << 39),
            ("element_stride", 1, 8),
            ("box_dim", 1, 24),
            ("box_dim", 0, 32),
        ];
        let (extents, strides) = ([100, u32::MAX.into(), 1], [208, 1 << 39]);
        let expected =
            TensorMap::tiled(TensorType::Bf16, 1 << 44, &extents, &strides, &[32, 24, 1])
                .element_strides(&[1, 8, 1])
                .swizzle(Swizzle::Bytes64)
                .nan_fill();
        assert_eq!(replaced(matrix(), &edits).unwrap(), expected);
        assert_eq!(replaced([0; 128], &edits).unwrap(), expected);
        assert_eq!(replaced(expected.encode().unwrap(), &[]), Ok(expected));
    }

    #[test]
    fn element_types_have_the_manuals_numbers() {
        use TensorType::*;
        for (value, element) in [(7, F32), (8, F32Ftz), (9, F64), (11, Tf32), (12, Tf32Ftz)] {
            let map = replaced(matrix(), &[("elemtype", 0, value)]).unwrap();
            assert_eq!(map.element, element);
        }
    }

    #[test]
    fn a_bad_field_is_refused_with_its_value() {
        for (edit, words) in [
            (("elemtype", 0, 13), "value is 13"),
            (("swizzle_mode", 0, 4), "value is 4"),
            (("global_stride", 4, 16), "ordinal is 4"),
            (("rank", 0, 5), "rank is 6"),
            (("global_dim", 1, 0), "extents [16, 0]"),
            (("box_dim", 1, 257), "extents [4, 257]"),
            (("element_stride", 1, 0x10001), "from 1 to 8"),
            (("global_address", 0, 8), "address 0x8"),
            (("interleave_layout", 0, 1), "interleaved"),
        ] {
            let why = replaced(matrix(), &[edit]).unwrap_err();
            assert!(why.contains(words), "{why}");
        }
        let why = replaced([1; 128], &[("rank", 0, 0)]).unwrap_err();
        assert!(why.contains("neither a tensor map"), "{why}");

        let map = TensorMap::im2col(TensorType::U32, 0, &[4; 3], &[16, 64], [4, 8], &[0], &[0]);
        let why = replaced(map.encode().unwrap(), &[("global_address", 0, 16)]).unwrap_err();
        assert!(why.contains("only a tiled one"), "{why}");
    }
}
