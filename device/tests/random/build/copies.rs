//! Draws kernels that copy.

use fastrand::Rng;

use crate::shared::{Element, Layout, View};
use crate::{Case, arch, pick};

const ELEMENTS: [Element; 5] = [("u8", 1), ("u16", 2), ("u16", 2), ("u32", 4), ("u64", 8)];

fn tile(rng: &mut Rng) -> [usize; 2] {
    [
        pick(rng, &[8, 16, 16, 24, 32, 64, 64]),
        pick(rng, &[8, 16, 32, 32, 48, 64]),
    ]
}

/// A type that implements `Way`.
struct Way {
    name: String,
    threads: usize,
    is_legal: bool,
}

impl Way {
    fn new(rng: &mut Rng, (element, bytes): Element, tile @ [rows, columns]: [usize; 2]) -> Self {
        let grid = tile.map(|extent| divisor(rng, extent));
        let (count, [down, across]) = (grid[0] * grid[1], grid);
        let strides = pick(rng, &[(1, down), (across, 1)]);
        let layout = format!("layout!(({down}, {across}):{strides:?})");
        let [high, wide] = [0, 1].map(|mode| divisor(rng, tile[mode] / grid[mode]));
        let (m, n) = (format!("Const<{rows}>"), format!("Const<{columns}>"));
        let (is_operand, by) = (columns * bytes % 16 == 0, pick(rng, &["ByLoad", "ByCopy"]));
        let (name, threads, is_legal) = match rng.u8(..10) {
            0 => {
                let threads = pick(rng, &[32, 64, 96, 128]);
                (format!("ByGroup<Const<{threads}>>"), threads, true)
            }
            1 => (format!("ByGroup<{layout}>"), count, true),
            2 | 3 => {
                let spread = format!("shape!({rows}, {columns}), {layout}, shape!({high}, {wide})");
                (format!("{by}<Interleaved<{spread}>>"), count, true)
            }
            4 => (
                format!("{by}<MmaA<{element}, {m}, {n}>>"),
                32,
                rows % 16 == 0 && is_operand,
            ),
            5 => (
                format!("{by}<MmaB<{element}, {m}, {n}>>"),
                32,
                rows != 24 && is_operand,
            ),
            8 if rows == 64 => (format!("{by}<WarpgroupTile<{n}>>"), 128, true),
            9 if rows == 64 => (format!("{by}<WarpgroupA<{element}, {n}>>"), 128, is_operand),
            _ => (format!("{by}<MmaC<{m}, {n}>>"), 32, rows % 16 == 0),
        };
        // A thread's share stays small enough for its registers, and quick to compile.
        if threads > 256 || rows * columns > 32 * threads {
            return Self::new(rng, (element, bytes), tile);
        }
        Self {
            name,
            threads,
            is_legal,
        }
    }
}

fn divisor(rng: &mut Rng, number: usize) -> usize {
    pick(
        rng,
        &Vec::from_iter((1..=number).filter(|divisor| number.is_multiple_of(*divisor))),
    )
}

/// The type of a matrix in global memory, and its contiguous mode.
fn global(rng: &mut Rng, (element, bytes): Element, tensor: &str) -> (String, usize) {
    let (vector, mode) = (
        format!("Multiple<{}>", (16 >> rng.u8(..2)) / bytes),
        rng.usize(..2),
    );
    let layout = match (rng.u8(..4), mode) {
        (0, _) => "Strided".into(),
        (1, 0) => "ColumnMajor".into(),
        (1, _) => "RowMajor".into(),
        (_, 0) => format!("ColumnMajor<{vector}, usize, {vector}>, 16"),
        _ => format!("RowMajor<usize, {vector}, {vector}>, 16"),
    };
    (format!("{tensor}<{element}, {layout}>"), mode)
}

/// `into` gives the type that brings the tile in.
fn through_view(
    rng: &mut Rng,
    name: &str,
    kind: &str,
    into: fn(&mut Rng, Element, [usize; 2]) -> Way,
) -> Case {
    let (element, tile @ [rows, columns]) = (pick(rng, &ELEMENTS), tile(rng));
    let (into, out) = (into(rng, element, tile), Way::new(rng, element, tile));
    let view = View::new(rng, element, tile, Layout::any);
    let (source, from) = global(rng, element, "GlobalTensor");
    let (target, to) = global(rng, element, "GlobalTensorMut");
    let groups = [into.threads, out.threads];
    let whole = (1..=512).find(|threads| groups.iter().all(|group| threads % group == 0));
    let threads = whole
        .filter(|_| rng.u8(..8) > 0)
        .unwrap_or(pick(rng, &[32, 64, 96]));
    Case {
        kernel: format!(
            "{kind}!({name}, {}, {threads}, shape!({rows}, {columns}), {source}, {target}, {}, {}, {})",
            arch(rng),
            view.source,
            into.name,
            out.name,
        ),
        check: format!(
            "copy {name}, {}, {tile:?}, [{from}, {to}], {:?}, {groups:?}",
            element.0, view.tiles
        ),
        is_legal: into.is_legal && out.is_legal && view.layout.is_legal,
    }
}

pub fn by_threads(rng: &mut Rng, name: &str) -> Case {
    through_view(rng, name, "by_threads", Way::new)
}

pub fn by_cp_async(rng: &mut Rng, name: &str) -> Case {
    through_view(rng, name, "by_cp_async", |rng, _, _| {
        let threads = pick(rng, &[32, 64, 96, 128, 256]);
        Way {
            name: format!("Const<{threads}>"),
            threads,
            is_legal: true,
        }
    })
}

pub fn by_tma(rng: &mut Rng, name: &str) -> Case {
    let (element, tile @ [rows, columns]) = (pick(rng, &ELEMENTS), tile(rng));
    let [first, second] = [0; 2].map(|_| Layout::any(rng, element, tile));
    let way = Way::new(rng, element, tile);
    let is_for_tma = |layout: &Layout| {
        let has_whole_chunks = tile[layout.contiguous_mode] * element.1 % 16 == 0;
        layout.is_legal && (layout.panel.is_some() || layout.is_dense && has_whole_chunks)
    };
    let modes = [first.contiguous_mode, second.contiguous_mode];
    Case {
        kernel: format!(
            "by_tma!({name}, {}, shape!({rows}, {columns}), {}, {}, {})",
            element.0, first.name, second.name, way.name,
        ),
        check: format!(
            "copy {name}, {}, {tile:?}, {modes:?}, [1, 1], [{}]",
            element.0, way.threads
        ),
        is_legal: way.is_legal && is_for_tma(&first) && is_for_tma(&second),
    }
}
