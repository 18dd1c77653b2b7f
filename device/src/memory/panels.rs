//! The one layout of a shared tile that TMA and `wgmma` both take.
//!
//! The contiguous mode is cut into panels 32, 64 or 128 bytes wide. Each panel is dense, and its
//! 16-byte chunks are swizzled over eight lines.

use tilewright_layout::algebra::{DynLayout, DynSwizzle};
use tilewright_layout::message;
use tilewright_layout::{Descriptor, Element, Invariant, StaticExtent, StaticLayout};

use crate::static_layout::{flat, pair, swizzle};

/// Which mode of a matrix is contiguous.
pub trait Major {
    /// The mode whose stride is one.
    const CONTIGUOUS_MODE: usize;
}

/// Row-major: the second mode is contiguous.
#[derive(Debug)]
pub enum ByRows {}

/// Column-major: the first mode is contiguous.
#[derive(Debug)]
pub enum ByColumns {}

/// The major of the descriptor `D`: by columns if its vectors run down its first leaf.
#[derive(Debug)]
pub struct MajorOf<D>(Invariant<D>);

impl<D: Descriptor> Major for MajorOf<D> {
    const CONTIGUOUS_MODE: usize = !(D::RUN.leaf() == 0 && D::RUN.width() > 1) as usize;
}

impl Major for ByRows {
    const CONTIGUOUS_MODE: usize = 1;
}

impl Major for ByColumns {
    const CONTIGUOUS_MODE: usize = 0;
}

/// The layout of a shared tile of `T` for TMA and `wgmma`, with the widest swizzle that fits it.
///
/// ```
/// use tilewright_device::{ByColumns, Panels};
/// use tilewright_layout::{Static, bf16, shape};
///
/// let layout = Static::<Panels<bf16, shape!(128, 64), ByColumns>>::new();
/// assert_eq!(layout.to_string(), "Sw<3,3,3> o ((64,2),64):((1,4096),64)");
/// ```
#[derive(Debug)]
pub struct Panels<T, Shape, M>(Invariant<(T, Shape, M)>);

impl<T: Element, Rows: StaticExtent, Columns: StaticExtent, M: Major>
    Panels<T, (Rows, Columns), M>
{
    const FORM: PanelForm = {
        let extents = [Rows::SIZE, Columns::SIZE];
        let line_bytes = extents[M::CONTIGUOUS_MODE] * size_of::<T>();
        PanelForm::new(
            extents,
            M::CONTIGUOUS_MODE,
            size_of::<T>(),
            1 << (line_bytes | 128).trailing_zeros(),
        )
    };
}

impl<T: Element, Rows: StaticExtent, Columns: StaticExtent, M: Major> StaticLayout
    for Panels<T, (Rows, Columns), M>
{
    type Shape = (Rows, Columns);
    const LAYOUT: DynLayout = Self::FORM.layout();
    const SWIZZLE: DynSwizzle = Self::FORM.swizzle();
}

/// The numbers that tensor maps and matrix descriptors are made from.
#[derive(Clone, Copy)]
pub(crate) struct PanelForm {
    pub(crate) contiguous_mode: usize,
    /// The width of a panel, and of its swizzle.
    pub(crate) width_bytes: usize,
    /// The same in elements.
    pub(crate) width: usize,
    /// The extent of the other mode.
    pub(crate) lines: usize,
    pub(crate) panels: usize,
}

impl PanelForm {
    const fn new(
        extents: [usize; 2],
        contiguous_mode: usize,
        element_bytes: usize,
        width_bytes: usize,
    ) -> Self {
        let (along, lines) = (extents[contiguous_mode], extents[1 - contiguous_mode]);
        if !matches!(width_bytes, 32 | 64 | 128)
            || !matches!(element_bytes, 1 | 2 | 4 | 8)
            || lines % 8 != 0
        {
            message!(
                "a tile for TMA or wgmma needs a multiple of 8 lines of a multiple of 32 bytes, \
                 but this has {lines} lines of {} bytes",
                along * element_bytes
            )
            .panic();
        }
        let width = width_bytes / element_bytes;
        Self {
            contiguous_mode,
            width_bytes,
            width,
            lines,
            panels: along / width,
        }
    }

    /// Reads the form from a layout of `T`, and refuses to compile if it has none.
    pub(crate) const fn of<T, L: StaticLayout>() -> Self {
        let (layout, swizzle) = (L::LAYOUT, L::SWIZZLE);
        if layout.rank() == 2 && matches!(swizzle.bits(), 1..=3) {
            let extents = [layout.mode(0).size(), layout.mode(1).size()];
            let contiguous_mode = (layout.offset(1) != 1) as usize;
            let form = Self::new(
                extents,
                contiguous_mode,
                size_of::<T>(),
                16 << swizzle.bits(),
            );
            let expected = form.swizzle();
            if form.layout().same_function(&layout)
                && swizzle.base() == expected.base()
                && swizzle.shift() == 3
            {
                return form;
            }
        }
        message!(
            "TMA and wgmma cannot address the shared layout {swizzle} o {layout}: use `Panels`"
        )
        .panic()
    }

    pub(crate) const fn panel_bytes(&self) -> usize {
        self.lines * self.width_bytes
    }

    const fn layout(&self) -> DynLayout {
        let along = flat([(self.width, 1), (self.panels, self.width * self.lines)]);
        let across = DynLayout::leaf(self.lines, self.width);
        if self.contiguous_mode == 0 {
            pair(along, across)
        } else {
            pair(across, along)
        }
    }

    const fn swizzle(&self) -> DynSwizzle {
        let chunks = self.width_bytes / 16;
        let chunk = self.width / chunks;
        swizzle(chunks, chunk, 8 * chunk)
    }
}
