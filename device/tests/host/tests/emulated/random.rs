//! Each kernel that was drawn at random is right, or is refused for a rule that it breaks.

use tilewright_device_random_kernels::{self as drawn, ILLEGAL, for_each_kernel};
use tilewright_host::{DeviceTensor, Plain, Result};
#[allow(unused_imports, reason = "a few cases may name neither")]
use tilewright_host::{bf16, f16};
use tilewright_layout::launch::Kernel;

use crate::Emulated;
use crate::mistakes::errors_of;
use crate::numbers::Numbers;

/// Every (row, column) in a grid of tiles.
fn places([rows, columns]: [usize; 2]) -> impl Iterator<Item = (usize, usize)> {
    (0..rows * columns).map(move |index| (index / columns, index % columns))
}

/// A matrix that is contiguous along `mode`, with the bytes of `word(row, column)` as its elements.
fn matrix<T: Plain + bytemuck::Pod>(
    gpu: &Emulated,
    shape: [usize; 2],
    mode: usize,
    word: impl Fn(usize, usize) -> u64,
) -> Result<DeviceTensor<T>> {
    let (lines, order) = ([shape[1 - mode], shape[mode]], [1 - mode, mode]);
    let elements = places(lines).map(|(line, along)| {
        let place = [line, along];
        let bytes = word(place[order[0]], place[order[1]]).to_be_bytes();
        bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()])
    });
    gpu.tensor(&lines, &Vec::from_iter(elements))?
        .permute(&order)
}

fn scattered(row: usize, column: usize) -> u64 {
    ((row * 1009 + column + 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A launch may fail only for a group of threads that does not divide the block, and must say so.
fn is_refused(outcome: Result<()>, groups: &[u32], threads: u32, source: &str) -> bool {
    let Err(error) = outcome else { return false };
    let is_named = |group: &u32| {
        let reason = format!("a group of {group} threads does not divide a block of {threads}");
        !threads.is_multiple_of(*group) && error.to_string().contains(&reason)
    };
    assert!(groups.iter().any(is_named), "{source}\n{error}");
    true
}

macro_rules! check {
    ($source:literal, copy $name:ident, $element:ty, $tile:expr, $modes:expr, $tiles:expr, $groups:expr) => {
        (|| -> Result<()> {
            // The last tiles are ragged where they can be, with lines of whole 16-byte chunks.
            let chunk = 16 / size_of::<$element>();
            let shape = $tile.map(|extent: usize| (extent + 1).next_multiple_of(chunk));
            let grid = (shape[0].div_ceil($tile[0]), shape[1].div_ceil($tile[1]));
            let gpu = Emulated::new()?;
            let source = matrix::<$element>(&gpu, shape, $modes[0], scattered)?;
            for at in places($tiles) {
                let mut target = matrix::<$element>(&gpu, shape, $modes[1], |_, _| 0)?;
                let outcome =
                    gpu.launch::<drawn::$name>(grid, (source.lend()?, target.lend_mut()?, at));
                if !is_refused(outcome, &$groups, drawn::$name::THREADS, $source) {
                    assert!(
                        target.to_vec()? == source.to_vec()?,
                        "{} at {at:?}",
                        $source
                    );
                }
            }
            Ok(())
        })()
        .expect($source);
    };
    ($source:literal, product $name:ident, $element:ty, $sum:ty, $extents:expr, $of_a:expr, $of_b:expr) => {
        (|| -> Result<()> {
            let (gpu, [m, n, k]) = (Emulated::new()?, $extents);
            let a = Numbers::new(m * $of_a[0], k * $of_a[1], 0);
            let b = Numbers::new(n * $of_b[0], k * $of_b[1], 7);
            let (left, right) = (a.upload::<$element>(&gpu)?, b.upload::<$element>(&gpu)?);
            for at in places($of_a).flat_map(|of_a| places($of_b).map(move |of_b| (of_a, of_b))) {
                let mut d = Numbers::new(m, n, 1).upload::<$sum>(&gpu)?;
                gpu.launch::<drawn::$name>(1, ((left.lend()?, right.lend()?, d.lend_mut()?), at))?;
                let expected = a.tile([m, k], at.0).times(&b.tile([n, k], at.1));
                assert!(expected.is(&d)?, "{} at {at:?}", $source);
            }
            Ok(())
        })()
        .expect($source);
    };
}

#[test]
fn a_kernel_that_keeps_the_rules_is_right() {
    for_each_kernel!(check);
}

#[test]
fn a_kernel_that_breaks_a_rule_is_told_so() {
    for (name, source) in ILLEGAL {
        let errors = errors_of(&format!(
            "mod drawn {{
                use tilewright_device_random_kernels::names::*;
                {source};
            }}
            pub fn build() -> usize {{ <drawn::{name} as compiler::Definition>::run as usize }}"
        ));
        let first = errors.lines().find(|line| line.starts_with("error"));
        let is_explained = |line: &str| {
            [
                "wgmma",
                "TMA",
                "tensor cores",
                "an operand",
                "an accumulator",
            ]
            .iter()
            .any(|subject| line.contains(subject))
        };
        assert!(first.is_some_and(is_explained), "{source}\n{errors}");
    }
}
