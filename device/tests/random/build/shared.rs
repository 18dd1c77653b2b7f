//! Layouts of shared tiles, and views of them.

use fastrand::Rng;

use crate::pick;

/// The name and the size of an element type.
pub type Element = (&'static str, usize);

pub struct Layout {
    pub name: String,
    pub contiguous_mode: usize,
    /// The width of its panels in elements, if TMA and `wgmma` can read it as such.
    pub panel: Option<usize>,
    /// Whether it has no gaps and no swizzle.
    pub is_dense: bool,
    pub is_legal: bool,
}

impl Layout {
    pub fn panels(
        rng: &mut Rng,
        (element, bytes): Element,
        extents @ [rows, columns]: [usize; 2],
    ) -> Self {
        let contiguous_mode = rng.usize(..2);
        let (line, major) = (
            extents[contiguous_mode] * bytes,
            ["ByColumns", "ByRows"][contiguous_mode],
        );
        let width = [128, 64, 32].into_iter().find(|width| line % width == 0);
        Self {
            name: format!("Panels<{element}, shape!({rows}, {columns}), {major}>"),
            contiguous_mode,
            panel: width.map(|width| width / bytes),
            is_dense: false,
            is_legal: width.is_some() && extents[1 - contiguous_mode].is_multiple_of(8),
        }
    }

    /// Panels, or lines with any gaps between them and any swizzle.
    pub fn any(rng: &mut Rng, element: Element, extents @ [rows, columns]: [usize; 2]) -> Self {
        if rng.u8(..3) == 0 {
            return Self::panels(rng, element, extents);
        }
        let (contiguous_mode, gap) = (rng.usize(..2), pick(rng, &[0, 0, 0, 1, 2, 4, 8, 16]));
        let mut strides = [extents[contiguous_mode] + gap; 2];
        strides[contiguous_mode] = 1;
        let mut name = format!(
            "layout!(({rows}, {columns}):({}, {}))",
            strides[0], strides[1]
        );
        let (bits, base) = (pick(rng, &[0, 0, 1, 2, 3]), rng.u32(..5));
        let shift = (bits + rng.i32(0..3)) * pick(rng, &[1, 1, 1, -1]);
        if bits > 0 {
            name = format!("Swizzled<{name}, Swizzle<{bits}, {base}, {shift}>>");
        }
        let line = extents[contiguous_mode];
        let is_one_panel = (gap, shift, element.1 << base) == (0, 3, 16)
            && bits > 0
            && line * element.1 == 16 << bits
            && extents[1 - contiguous_mode].is_multiple_of(8);
        Self {
            name,
            contiguous_mode,
            panel: is_one_panel.then_some(line),
            is_dense: gap == 0 && bits == 0,
            is_legal: true,
        }
    }
}

/// A shared tile, of which a view has some tiles along each mode.
pub struct View {
    /// The type of the shared tile, and then the calls that give the view.
    pub source: String,
    pub tiles: [usize; 2],
    /// Where it starts in the shared tile, along each of its own modes.
    pub start: [usize; 2],
    pub contiguous_mode: usize,
    pub layout: Layout,
}

impl View {
    pub fn new(
        rng: &mut Rng,
        element: Element,
        tile: [usize; 2],
        layout: fn(&mut Rng, Element, [usize; 2]) -> Layout,
    ) -> Self {
        let tiles = pick(rng, &[[1, 1], [1, 2], [2, 1], [1, 3], [2, 2]]);
        let (is_sliced, is_transposed) = (rng.bool(), rng.bool());
        let mut margins =
            || [0; 2].map(|_| usize::from(is_sliced) * pick(rng, &[0, 0, 4, 8, 16, 32]));
        let (start, after) = (margins(), margins());
        let end = [0, 1].map(|mode| start[mode] + tiles[mode] * tile[mode]);
        let mut extents = [0, 1].map(|mode| end[mode] + after[mode]);
        let mut calls = String::new();
        if is_transposed {
            extents.reverse();
            calls += ".transposed()";
        }
        if is_sliced {
            let [rows, columns] =
                [0, 1].map(|mode| format!("range!({}..{})", start[mode], end[mode]));
            calls += &format!(".slice(({rows}, {columns}))");
        }
        // Two must fit a block.
        if extents[0] * extents[1] * element.1 > 48 << 10 {
            return Self::new(rng, element, tile, layout);
        }
        let layout = layout(rng, element, extents);
        Self {
            source: format!("LdsTile<{}, {}>, [{calls}]", element.0, layout.name),
            tiles,
            start,
            contiguous_mode: layout.contiguous_mode ^ usize::from(is_transposed),
            layout,
        }
    }
}
