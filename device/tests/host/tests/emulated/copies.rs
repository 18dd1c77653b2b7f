//! Copies, against exact values. Each target is a part of a larger tensor, whose rest must not change.

use std::fmt::Debug;

use tilewright_device_test_kernels::copies::*;
use tilewright_host::{DeviceTensor, Plain, Result};
use tilewright_layout::launch::{Argument, DeviceSlice, DeviceSliceMut, Kernel};
use tilewright_layout::{Element, Layout, RowMajor, Strided, StridedBatch, Tensor, bf16};

use crate::{Emulated, assert_faults};

const GUARD: u16 = 0xFFFF;

type Lent<'a, T, D> = Tensor<DeviceSlice<'a, T>, D>;
type LentMut<'a, T, D> = Tensor<DeviceSliceMut<'a, T>, D>;

/// A tensor that counts from 1, so that no element is mistaken for padding.
fn counting<T: Plain + From<u16>>(gpu: &Emulated, shape: &[usize]) -> Result<DeviceTensor<T>> {
    let size: usize = shape.iter().product();
    gpu.tensor(shape, &Vec::from_iter((1..=size as u16).map(T::from)))
}

/// The elements of a row-major matrix, from their coordinates.
fn matrix<T: From<u16>>(shape: [usize; 2], element: impl Fn(usize, usize) -> usize) -> Vec<T> {
    let elements = (0..shape[0] * shape[1]).map(|at| element(at / shape[1], at % shape[1]));
    elements.map(|number| T::from(number as u16)).collect()
}

fn executions(gpu: &Emulated, instructions: [&str; 2]) -> [u64; 2] {
    let reports = gpu.0.take_reports();
    instructions.map(|name| reports.last().unwrap().executions(name))
}

/// Gives the number of `ldmatrix` and `stmatrix` that it took.
fn check_fragment<K, T>(strides: (usize, usize), width: usize) -> Result<[u64; 2]>
where
    T: Plain + Element + From<u16> + PartialEq + Debug,
    K: Kernel,
    for<'a> K::Arguments: Argument<
        Host<'a> = (
            Lent<'a, T, Strided>,
            LentMut<'a, T, Strided>,
            LentMut<'a, T, Strided>,
        ),
    >,
{
    let (gpu, layout) = (Emulated::new()?, Layout::new((72, 40), strides));
    let source = counting::<T>(&gpu, &[80, 80])?;
    let guarded = || gpu.full(&[80, 80], T::from(GUARD));
    let (mut direct, mut queued) = (guarded()?, guarded()?);
    let arguments = (
        Tensor::new(source.device_slice(), layout)?,
        Tensor::new(direct.device_slice_mut(), layout)?,
        Tensor::new(queued.device_slice_mut(), layout)?,
    );
    gpu.launch::<K>((2, 40_usize.div_ceil(width)), arguments)?;
    let (lines, length) = if strides.1 == 1 { (72, 40) } else { (40, 72) };
    let expected = matrix::<T>([80, 80], |line, at| match line < lines && at < length {
        true => 1 + 80 * line + at,
        false => GUARD.into(),
    });
    assert_eq!(direct.to_vec()?, expected);
    assert_eq!(queued.to_vec()?, expected);
    Ok(executions(&gpu, ["ldmatrix", "stmatrix"]))
}

#[test]
fn fragments_pass_through_panels_by_matrices_where_they_can() -> Result<()> {
    // Blocks × warps × instructions.
    assert_eq!(
        check_fragment::<halves_by_rows, u16>((80, 1), 32)?,
        [4 * 4 * 2; 2]
    );
    assert_eq!(
        check_fragment::<halves_by_columns, u16>((1, 80), 16)?,
        [6 * 4; 2]
    );
    assert_eq!(
        check_fragment::<words_by_columns, u32>((1, 80), 16)?,
        [0; 2]
    );
    Ok(())
}

#[test]
fn load_and_store_take_matrices_only_if_the_whole_warp_agrees() -> Result<()> {
    let gpu = Emulated::new()?;
    let source = counting::<u16>(&gpu, &[32, 16])?;
    for (lanes, strays, matrices) in [(32, 32, [1, 1]), (13, 32, [0, 0]), (32, 21, [0, 1])] {
        let mut target = gpu.full(&[16, 16], GUARD)?;
        gpu.launch::<some_lanes>(1, (source.lend()?, target.lend_mut()?, lanes, strays))?;
        let expected = matrix::<u16>([16, 16], |row, column| {
            match 4 * (row % 8) + column % 8 / 2 {
                lane if lane >= lanes => GUARD.into(),
                lane => 1 + 16 * row + column + 256 * usize::from(lane >= strays),
            }
        });
        assert_eq!(target.to_vec()?, expected);
        assert_eq!(executions(&gpu, ["ldmatrix", "stmatrix"]), matrices);
    }
    Ok(())
}

fn check_elements<K, T>() -> Result<()>
where
    T: Plain + Element + From<u16> + PartialEq + Debug,
    K: Kernel,
    for<'a> K::Arguments: Argument<
        Host<'a> = (
            Lent<'a, T, StridedBatch>,
            (usize, usize, usize),
            bool,
            LentMut<'a, T, RowMajor>,
        ),
    >,
{
    let gpu = Emulated::new()?;
    let (source, mut target) = (
        counting::<T>(&gpu, &[2000])?,
        gpu.full(&[8, 16], T::from(GUARD))?,
    );
    for strides in [(23, 1, 301), (1, 13, 301), (3, 41, 1), (0, 2, 50)] {
        for (down, across, is_merged) in [(0, 0, false), (1, 1, false), (1, 0, true), (2, 1, true)]
        {
            let batch = Tensor::new(source.device_slice(), Layout::new((11, 21, 2), strides))?;
            gpu.launch::<K>(1, (batch, (down, across, 1), is_merged, target.lend_mut()?))?;
            let expected = matrix::<T>([8, 16], |row, column| {
                let (row, column) = (8 * down + row, 16 * across + column);
                let (row, plane) = if is_merged {
                    (row % 11, row / 11)
                } else {
                    (row, 1)
                };
                match row < 11 && column < 21 && plane < 2 {
                    true => 1 + row * strides.0 + column * strides.1 + plane * strides.2,
                    false => 0,
                }
            });
            assert_eq!(
                target.to_vec()?,
                expected,
                "{strides:?}, tile ({down}, {across})"
            );
        }
    }
    Ok(())
}

#[test]
fn sources_with_no_vectors_move_by_elements() -> Result<()> {
    check_elements::<by_halves, u16>()?;
    check_elements::<by_words, u32>()
}

#[test]
fn copy_strided_gives_zeros_outside_the_batch() -> Result<()> {
    let gpu = Emulated::new()?;
    let source = counting::<u32>(&gpu, &[8, 16, 1])?;
    for tile in [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)] {
        let mut target = gpu.full(&[8, 16], GUARD.into())?;
        gpu.launch::<by_older_name>(1, (source.lend()?, tile, target.lend_mut()?))?;
        let expected = (1..=128).map(|number| if tile == (0, 0, 0) { number } else { 0 });
        assert_eq!(target.to_vec()?, Vec::from_iter(expected));
    }
    Ok(())
}

#[test]
fn work_for_threads_that_the_block_lacks_is_refused() -> Result<()> {
    let gpu = Emulated::new()?;
    let mut values = gpu.full(&[8, 16], 0)?;
    for case in 0..3 {
        let outcome = gpu.launch::<too_few_threads>(1, (values.lend_mut()?, case));
        assert_faults(
            outcome,
            "a group of 64 threads does not divide a block of 32",
        );
    }
    Ok(())
}

/// Moves a window of a (12, 24) matrix into the first (10, `width`) of a (12, 24).
fn window(rows: usize, from: (isize, isize), to: (isize, isize), width: usize) -> Result<Vec<u32>> {
    let gpu = Emulated::new()?;
    let (source, mut target) = (
        counting(&gpu, &[12, 24])?,
        gpu.full(&[12, 24], GUARD.into())?,
    );
    let part = Tensor::new(target.device_slice_mut(), Layout::new((10, width), (24, 1)))?;
    gpu.launch::<move_window>(1, (source.lend()?, rows, from, part, to))?;
    target.to_vec()
}

#[test]
fn tma_takes_any_origin_of_whole_chunks() -> Result<()> {
    let cases = [
        (12, (3, 4), (1, 4)),
        (12, (-3, -4), (0, 0)),
        (12, (7, 12), (5, 8)),
        (12, (40, 0), (0, 0)),
        (9, (1, 20), (2, 0)),
        (9, (-2, 0), (0, 16)),
    ];
    for (rows, from, to) in cases {
        let expected = matrix::<u32>([12, 24], |row, column| {
            let (down, across) = (row as isize - to.0, column as isize - to.1);
            if row >= 10 || column >= 20 || !(0..8).contains(&down) || !(0..16).contains(&across) {
                return GUARD.into();
            }
            match (from.0 + down, from.1 + across) {
                (row @ 0..12, column @ 0..24) => (1 + 24 * row + column) as usize,
                _ => 0,
            }
        });
        assert_eq!(window(rows, from, to, 20)?, expected, "{from:?} to {to:?}");
    }
    Ok(())
}

#[test]
fn tma_refuses_what_it_would_get_wrong() {
    for (rows, from, to, reason) in [
        (12, (0, 3), (0, 0), "starts at element 3 of 4 bytes"),
        (12, (0, 0), (0, -2), "starts at element -2 of 4 bytes"),
        (9, (2, 0), (0, 0), "crosses the edge of a slice"),
        (9, (10, -4), (0, 0), "crosses the edge of a slice"),
        (12, (0, 0), (-1, 0), "cannot start before its tensor"),
    ] {
        assert_faults(window(rows, from, to, 20).map(drop), reason);
    }
    let error = window(12, (0, 0), (0, 0), 19).unwrap_err().to_string();
    let reason = "TMA stores to is 76 bytes, but the kernel needs a multiple of 16";
    assert!(error.contains(reason), "{error}");
}

#[test]
fn tma_moves_a_vector() -> Result<()> {
    let gpu = Emulated::new()?;
    let (source, mut target) = (
        counting::<u32>(&gpu, &[801])?,
        gpu.full(&[900], GUARD.into())?,
    );
    let part = Tensor::new(target.device_slice_mut(), Layout::new(808, 1))?;
    gpu.launch::<move_vector>(2, (source.lend()?, part))?;
    let expected = (1..=801).chain([0; 7]).chain([GUARD.into(); 92]);
    assert_eq!(target.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

#[test]
fn tma_moves_the_heads_of_a_sequence() -> Result<()> {
    let gpu = Emulated::new()?;
    let source = counting::<u32>(&gpu, &[2, 3, 14, 40])?;
    // In the second, every head is the same one.
    for head_stride in [560, 0] {
        let mut target = gpu.full(&[12 * 3, 44], GUARD.into())?;
        let from = Layout::new((2, 3, 14, 40), (1680, head_stride, 40, 1));
        let to = Layout::new((11, 3, 40), (132, 44, 1));
        let from = Tensor::new(source.device_slice(), from)?;
        let to = Tensor::new(target.device_slice_mut(), to)?;
        gpu.launch::<move_heads>((2, 3), (from, (1, 3), to))?;
        let expected = matrix::<u32>([36, 44], |line, at| match line < 33 && at < 40 {
            true => 1 + 1680 + line % 3 * head_stride + (3 + line / 3) * 40 + at,
            false => GUARD.into(),
        });
        assert_eq!(target.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn tma_fills_a_tile_of_five_modes_in_any_order() -> Result<()> {
    let gpu = Emulated::new()?;
    let (source, mut target) = (
        counting::<u32>(&gpu, &[3, 2, 5, 4, 8])?,
        gpu.full(&[48], 0)?,
    );
    gpu.launch::<fetch_brick>(1, (source.lend()?, (1, 1, 1, 0, 1), target.lend_mut()?))?;
    let expected = (0..48).map(|at| match (2 + at % 2, 3 + at / 2 % 3) {
        (a @ ..3, c @ ..5) => 1 + 320 * a + 160 + 32 * c + 8 * (at / 6 % 2) + 4 + at / 12,
        _ => 0,
    });
    assert_eq!(target.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

/// The values have both signs, so a map of the wrong type gives other results.
fn check_reduction<K, T>(of: fn(i8) -> T, combine: fn(i8, i8) -> i8) -> Result<()>
where
    T: Plain + Element + PartialEq + Debug,
    K: Kernel,
    for<'a> K::Arguments: Argument<Host<'a> = (Lent<'a, T, RowMajor>, LentMut<'a, T, Strided>)>,
{
    let gpu = Emulated::new()?;
    let part = |at: usize| (at * at % 37) as i8 - 18;
    let parts = gpu.tensor(&[16, 32], &Vec::from_iter((0..512).map(part).map(of)))?;
    let mut totals = gpu.full(&[8, 16], of(-3))?;
    let inside = Tensor::new(totals.device_slice_mut(), Layout::new((7, 8), (16, 1)))?;
    gpu.launch::<K>(2, (parts.lend()?, inside))?;
    let expected = (0..128).map(|at| match (at / 16, at % 16) {
        (row @ ..7, column @ ..8) => {
            let places = [0, 16, 256, 272].map(|tile| tile + 32 * row + column);
            places.map(part).into_iter().fold(-3, combine)
        }
        _ => -3,
    });
    assert_eq!(totals.to_vec()?, Vec::from_iter(expected.map(of)));
    Ok(())
}

#[test]
fn tma_stores_reduce_in_the_type_of_the_elements() -> Result<()> {
    check_reduction::<add_floats, _>(f32::from, |a, b| a + b)?;
    check_reduction::<least_integers, _>(i32::from, i8::min)?;
    check_reduction::<greatest_halves, _>(bf16::from, i8::max)
}

#[test]
fn blocks_of_a_cluster_share_a_dense_tile() -> Result<()> {
    let gpu = Emulated::new()?;
    let (source, mut target) = (counting::<u32>(&gpu, &[7, 16])?, gpu.full(&[16, 16], 1)?);
    gpu.launch::<multicast>(2, (source.lend()?, target.lend_mut()?))?;
    let tile = Vec::from_iter((1..=112).chain([0; 16]));
    assert_eq!(target.to_vec()?, tile.repeat(2));
    Ok(())
}
