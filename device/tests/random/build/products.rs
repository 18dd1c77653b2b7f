//! Draws kernels that multiply.

use fastrand::Rng;

use crate::shared::{Element, Layout, View};
use crate::{Case, arch, pick};

/// Each element, and the type of its sums. `wgmma` takes all but the last.
const ELEMENTS: [(Element, &str); 6] = [
    (("f16", 2), "f32"),
    (("f16", 2), "f32"),
    (("bf16", 2), "f32"),
    (("f32", 4), "f32"),
    (("i8", 1), "i32"),
    (("f64", 8), "f64"),
];

pub fn by_mma_sync(rng: &mut Rng, name: &str) -> Case {
    let (element, sum) = pick(rng, &ELEMENTS);
    let step = (32 / element.1).max(8);
    let extents @ [m, n, k] = [
        pick(rng, &[16, 32]),
        pick(rng, &[8, 16, 32]),
        step * rng.usize(1..3),
    ];
    let [a, b] = [m, n].map(|rows| View::new(rng, element, [rows, k], Layout::any));
    let types = format!("{}, {sum}, {extents:?}", element.0);
    Case {
        kernel: format!(
            "by_mma_sync!({name}, {}, {types}, {}, {})",
            arch(rng),
            a.source,
            b.source
        ),
        check: format!("product {name}, {types}, {:?}, {:?}", a.tiles, b.tiles),
        is_legal: a.layout.is_legal && b.layout.is_legal,
    }
}

pub fn by_wgmma(rng: &mut Rng, name: &str) -> Case {
    let (element, sum) = pick(rng, &ELEMENTS[..5]);
    let k = 32 / element.1 * pick(rng, &[1, 2, 4, 6]);
    let k = if element.1 == 2 {
        pick(rng, &[k, 48])
    } else {
        k
    };
    let extents @ [m, n, _] = [64, pick(rng, &[8, 16, 32, 48, 64, 96]), k];
    let is_in_registers = rng.u8(..4) == 0;
    let mut operand = |rows, layout| {
        let keeps_rules = rng.u8(..4) > 0;
        let mut views = (0..20).map(|_| View::new(rng, element, [rows, k], layout));
        let first = views.next().unwrap();
        let legal = views.find(|view| keeps_rules && is_operand(view, element, rows));
        legal.unwrap_or(first)
    };
    let (a, b) = (operand(m, Layout::any), operand(n, Layout::panels));
    let (a_is_legal, registers) = match is_in_registers {
        true => (
            a.layout.is_legal,
            format!(", WarpgroupA<{}, Const<{k}>>", element.0),
        ),
        false => (is_operand(&a, element, m), String::new()),
    };
    let types = format!("{}, {sum}, {extents:?}", element.0);
    Case {
        kernel: format!(
            "by_wgmma!({name}, {types}, {}, {}{registers})",
            a.source, b.source
        ),
        check: format!("product {name}, {types}, {:?}, {:?}", a.tiles, b.tiles),
        is_legal: a_is_legal && is_operand(&b, element, n),
    }
}

/// The rules for an operand of `wgmma` in shared memory, from docs/tensor-cores.md.
fn is_operand(view: &View, (_, bytes): Element, rows: usize) -> bool {
    let Some(panel) = view.layout.panel.filter(|_| view.layout.is_legal) else {
        return false;
    };
    let [row, depth] = view.start;
    match view.contiguous_mode {
        1 => row % 8 == 0 && depth * bytes % 32 == 0,
        _ => bytes == 2 && depth % 8 == 0 && row % panel == 0 && rows.is_multiple_of(panel),
    }
}
