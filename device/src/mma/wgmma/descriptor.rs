//! Matrix descriptors, derived from the layout of a shared tile.

use core::marker::PhantomData;

use tilewright_layout::storage::Storage;
use tilewright_layout::{
    Descriptor, Invariant, Position, Shape, Static, StaticExtent, StaticLayout, Tensor, message,
};

use crate::memory::PanelForm;
use crate::{LdsStorage, Major, MmaOperand, MmaTile};

/// Descriptors count in these many bytes.
const UNIT: usize = 16;
/// The bytes along K that one instruction takes.
const STEP_BYTES: usize = 32;
/// The start address has 14 bits. In a cluster, higher bits of an address name the block.
const ADDRESS_MASK: u32 = (UNIT as u32) * 0x4000 - 1;

/// An [atom's](crate::Mma) operand in shared memory, of shape (M or N, K) and contiguous as `M` says.
///
/// [`Mma::gemm`](crate::Mma::gemm) makes them from a tile laid out as [`Panels`](crate::Panels), a
/// tile or slice of that, or the transpose of any of these. The view must start at a multiple of 8
/// lines, and along the contiguous mode at a multiple of 32 bytes for K or of a panel for M or N.
///
/// ```compile_fail,E0080
/// # use tilewright_device::prelude::*;
/// # use tilewright_device::{ByRows, InFlight, Panels};
/// # use tilewright_layout::transform::Slice;
/// fn shifted(tile: LdsTile<f16, Panels<f16, shape!(128, 64), ByRows>>) {
///     let rows = tile.view().transform((Slice::new(Const::<4>, Const::<64>), ..));
///     InFlight::start(None, &tile, |sums, _| sums.gemm(&rows, &rows)).finish();
/// }
/// # std::hint::black_box(shifted as fn(_));
/// ```
///
/// Only 16-bit elements may be contiguous along M or N.
///
/// ```compile_fail,E0080
/// # use tilewright_device::prelude::*;
/// # use tilewright_device::{ByColumns, InFlight, Panels};
/// fn bytes(tile: LdsTile<i8, Panels<i8, shape!(64, 64), ByColumns>>) {
///     InFlight::start(None, &tile, |sums, tile| sums.gemm(tile, tile)).finish();
/// }
/// # std::hint::black_box(bytes as fn(_));
/// ```
#[derive(Debug)]
pub struct MatrixDescriptor<T, Extents, M> {
    bits: u64,
    tile: Invariant<(T, Extents, M)>,
}

impl<T, Extents, M> MatrixDescriptor<T, Extents, M> {
    /// The operand as `wgmma` takes it.
    #[inline]
    pub const fn bits(&self) -> u64 {
        self.bits
    }
}

impl<T, Rows: StaticExtent, K: StaticExtent, M> MmaTile for MatrixDescriptor<T, (Rows, K), M> {
    type Rows = Rows;
    type Columns = K;
}

impl<S, D, Rows, K> MmaTile for Tensor<S, D>
where
    S: Storage,
    D: Descriptor<Shape = (Rows, K)>,
    Rows: StaticExtent,
    K: StaticExtent,
{
    type Rows = Rows;
    type Columns = K;
}

impl<T, S, D, L, Rows, K, PartRows, Step, M> MmaOperand<MatrixDescriptor<T, (PartRows, Step), M>>
    for Tensor<S, D>
where
    S: LdsStorage<Element = T>,
    D: Descriptor<Shape = (Rows, K), Root = Static<L>>,
    L: StaticLayout,
    Rows: StaticExtent,
    K: StaticExtent,
    PartRows: StaticExtent,
    Step: StaticExtent,
    M: Major,
{
    const IS_IN_REGISTERS: bool = false;

    #[inline]
    fn parts(&self, _: bool) -> impl Fn(usize, usize) -> MatrixDescriptor<T, (PartRows, Step), M> {
        const { View::<T, D>::check(PartRows::SIZE, M::CONTIGUOUS_MODE) };
        let start_of = |row, depth| {
            let point = (Position::ZERO + row, Position::ZERO + depth);
            let (corner, _) = self.descriptor().to_root(point);
            let offset = Static::<L>::locate_unswizzled(corner);
            let address = offset.address::<T>(self.storage().async_address().into()) as u32;
            (address & ADDRESS_MASK) / UNIT as u32
        };
        let first = start_of(0, 0);
        move |row, step| {
            let (row, depth) = (row * PartRows::SIZE, step * Step::SIZE);
            let (start, bytes) = if const { View::<T, D>::MAY_STRADDLE_PANELS } {
                (start_of(row, depth), 0)
            } else {
                (first, View::<T, D>::bytes_to(row, depth))
            };
            // The sum stays within the address field, so the high word is a constant.
            let fixed = View::<T, D>::STRIDES_AND_SWIZZLE;
            let low = start + (fixed as u32 + (bytes / UNIT) as u32);
            MatrixDescriptor {
                bits: u64::from(low) | fixed >> 32 << 32,
                tile: PhantomData,
            }
        }
    }
}

/// How the view `D`, of shape (M or N, K), lies in the panels of a shared tile of `T`.
struct View<T, D>(PhantomData<(T, D)>);

impl<T, D, L, Rows, K> View<T, D>
where
    D: Descriptor<Shape = (Rows, K), Root = Static<L>>,
    L: StaticLayout,
    Rows: StaticExtent,
    K: StaticExtent,
{
    const FORM: PanelForm = PanelForm::of::<T, L>();
    const IS_TRANSPOSED: bool = !D::IS_BOX && matches!(D::AXES.root_leaf(0), Some(1));
    const CONTIGUOUS_MODE: usize = Self::FORM.contiguous_mode ^ Self::IS_TRANSPOSED as usize;
    const IS_K_MAJOR: bool = Self::CONTIGUOUS_MODE == 1;
    /// Whether the steps at which it passes from one panel to the next depend on where it starts.
    const MAY_STRADDLE_PANELS: bool = {
        let is_in_one =
            Self::FORM.width.is_multiple_of(K::SIZE) && D::AXES.starts_at_multiple(1, K::SIZE);
        Self::IS_K_MAJOR && !is_in_one && !D::AXES.starts_at_multiple(1, Self::FORM.width)
    };

    /// All but the start address.
    const STRIDES_AND_SWIZZLE: u64 = {
        let between_panels = if Self::IS_K_MAJOR {
            1
        } else {
            Self::FORM.panel_bytes() / UNIT
        };
        let between_eight_lines = 8 * Self::FORM.width_bytes / UNIT;
        let swizzle = 8 - Self::FORM.width_bytes.ilog2();
        (between_panels as u64) << 16 | (between_eight_lines as u64) << 32 | (swizzle as u64) << 62
    };

    /// Checks that an atom can read it, `rows` at a time and contiguous along this mode.
    const fn check(rows: usize, contiguous_mode: usize) {
        assert!(
            D::IS_TOTAL,
            "wgmma cannot take a view that is ragged or padded"
        );
        let is_box = D::AXES.is_box()
            && <L::Shape as Shape>::DEPTH == 1
            && D::AXES.root_leaf(0).is_some()
            && D::AXES.root_leaf(1).is_some();
        assert!(
            D::IS_BOX || is_box,
            "wgmma takes a shared tile, a tile or slice of it, or the transpose of one, and no other view"
        );
        assert!(
            (K::SIZE * size_of::<T>()).is_multiple_of(STEP_BYTES),
            "wgmma needs a multiple of 32 bytes along K"
        );
        assert!(
            Self::IS_K_MAJOR || size_of::<T>() == 2,
            "wgmma transposes only 16-bit elements, so an operand of any other type must be contiguous along K"
        );
        assert!(
            contiguous_mode == Self::CONTIGUOUS_MODE,
            "the atom's `MatrixDescriptor` and the tile differ in which mode is contiguous"
        );
        if !Self::IS_K_MAJOR && !rows.is_multiple_of(Self::FORM.width) {
            message!(
                "an operand that is contiguous along M or N must be whole panels of its shared \
                 tile, but it has {rows} rows and a panel has {}",
                Self::FORM.width
            )
            .panic();
        }
        let units = match Self::IS_K_MAJOR {
            true => [8, STEP_BYTES / size_of::<T>()],
            false => [Self::FORM.width, 8],
        };
        let is_aligned =
            D::AXES.starts_at_multiple(0, units[0]) && D::AXES.starts_at_multiple(1, units[1]);
        if !D::IS_BOX && !is_aligned {
            message!(
                "wgmma needs this operand to start at a multiple of {} rows and of {} along K, \
                 and its type does not say that it does",
                units[0],
                units[1]
            )
            .panic();
        }
    }

    /// The distance from the view's corner.
    #[inline]
    fn bytes_to(row: usize, depth: usize) -> usize {
        let form = Self::FORM;
        let (line, along) = if Self::IS_K_MAJOR {
            (row, depth)
        } else {
            (depth, row)
        };
        along / form.width * form.panel_bytes()
            + along % form.width * size_of::<T>()
            + line * form.width_bytes
    }
}
