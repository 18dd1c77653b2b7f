//! Matrix descriptors, derived from the layout of a shared tile.

use core::marker::PhantomData;

use tilewright_layout::{Descriptor, Position, Shape, Static, StaticLayout, Tensor};

use crate::LdsStorage;
use crate::memory::PanelForm;

/// Descriptors count in these many bytes.
const UNIT: usize = 16;
/// The bytes along K that one instruction takes.
pub(super) const STEP_BYTES: usize = 32;
/// The start address has 14 bits. In a cluster, higher bits of an address name the block.
const ADDRESS_MASK: u32 = (UNIT as u32) * 0x4000 - 1;

/// An operand of shape (M or N, K), within a shared tile of `T` with layout `L`.
pub(super) struct Operand<T, L> {
    start: u32,
    tile: PhantomData<(T, L)>,
}

impl<T, L: StaticLayout> Operand<T, L> {
    const FORM: PanelForm = PanelForm::of::<T, L>();
    /// Whether M or N, rather than K, is contiguous.
    pub(super) const IS_TRANSPOSED: bool = Self::FORM.contiguous_mode == 0;

    /// All but the start address.
    const STRIDES_AND_SWIZZLE: u64 = {
        let between_panels = if Self::IS_TRANSPOSED {
            Self::FORM.panel_bytes() / UNIT
        } else {
            1
        };
        let between_eight_lines = 8 * Self::FORM.width_bytes / UNIT;
        let swizzle = 8 - Self::FORM.width_bytes.ilog2();
        (between_panels as u64) << 16 | (between_eight_lines as u64) << 32 | (swizzle as u64) << 62
    };

    /// Checks at compile time that `rows` × `depth` tiles start where a descriptor can.
    pub(super) const fn check(rows: usize, depth: usize) {
        assert!(
            (depth * size_of::<T>()).is_multiple_of(STEP_BYTES),
            "wgmma needs a multiple of 32 bytes along K"
        );
        assert!(
            !Self::IS_TRANSPOSED || size_of::<T>() == 2,
            "wgmma transposes only 16-bit elements, so an operand of any other type must be contiguous along K"
        );
        assert!(
            !Self::IS_TRANSPOSED || rows.is_multiple_of(Self::FORM.width),
            "an operand that is contiguous along M or N must be whole panels of its shared tile"
        );
    }

    #[inline]
    pub(super) fn new<S, D>(tile: &Tensor<S, D>) -> Self
    where
        S: LdsStorage<Element = T>,
        D: Descriptor<Root = Static<L>>,
    {
        const {
            assert!(
                D::IS_BOX && D::IS_TOTAL,
                "wgmma takes a shared tile, or a tile of it that is not ragged"
            )
        };
        let (corner, _) = tile
            .descriptor()
            .to_root(tile.shape().split(Position::ZERO));
        let address = tile
            .storage()
            .address_of(Static::<L>::locate_unswizzled(corner));
        Self {
            start: (address & ADDRESS_MASK) / UNIT as u32,
            tile: PhantomData,
        }
    }

    /// The descriptor of the instruction that starts `depth` elements along K.
    #[inline]
    pub(super) fn descriptor(&self, depth: usize) -> u64 {
        let form = Self::FORM;
        let bytes = if Self::IS_TRANSPOSED {
            depth * form.width_bytes
        } else {
            depth / form.width * form.panel_bytes() + depth % form.width * size_of::<T>()
        };
        // The sum stays within the address field, so the high word is a constant.
        let low = self.start + (Self::STRIDES_AND_SWIZZLE as u32 + (bytes / UNIT) as u32);
        u64::from(low) | Self::STRIDES_AND_SWIZZLE >> 32 << 32
    }
}
