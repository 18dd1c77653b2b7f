//! Each transform maps as it says, stays in bounds, and claims only the runs that it has.

use proptest::prelude::*;
use tilewright_layout::transform::{
    Bounds, Broadcast, Embed, Merge, Pad, PadTo, Regroup, Retype, Shift, Slice, Tiler, Transpose,
    Unmerge, Window, Xor,
};
use tilewright_layout::{
    Const, Descriptor, Divisor, Extent, Layout, LayoutError, Multiple, Position, Root, RowMajor,
    Static, Swizzle, Swizzled, Transform, layout, modes, range,
};

use crate::support::{offsets, run, seeded, values, verified};

type Matrix = RowMajor<usize, Multiple<4>, Multiple<8>>;

fn multiple<const N: usize>(count: usize) -> Multiple<N> {
    Multiple::new(N * count).unwrap()
}

fn matrices() -> impl Strategy<Value = Matrix> {
    (0..7usize, 0..7usize, 3..5usize).prop_map(|(rows, columns, pitch)| {
        Layout::new((rows, multiple(columns)), (multiple(pitch), Const))
    })
}

/// A transform of the columns gives `column` of each position, or is refused if it does not `fit`.
#[track_caller]
fn check_columns<T: Transform<Multiple<4>, Upper: tilewright_layout::Mode>>(
    matrix: Matrix,
    transform: T,
    fits: bool,
    width: usize,
    columns: impl IntoIterator<Item = i64>,
) where
    (core::ops::RangeFull, T): Transform<(usize, Multiple<4>)>,
{
    let view = matrix.through((.., transform));
    assert_eq!(view.is_ok(), fits);
    let Ok(view) = view else { return };
    let (rows, extent) = (matrix.shape().0 as i64, matrix.shape().1.get() as i64);
    let pitch = matrix.strides().0.get() as i64;
    let offset = |row, column| {
        if (0..extent).contains(&column) {
            row * pitch + column
        } else {
            -1
        }
    };
    let expected = columns
        .into_iter()
        .flat_map(|column| (0..rows).map(move |row| offset(row, column)));
    assert_eq!(verified(view), expected.collect::<Vec<_>>());
    assert_eq!(run(view).1, width);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn boxes_know_whether_their_edges_are_the_roots(
        matrix in matrices(),
        (start, end) in (0..4usize, 0..8usize),
        (down, across) in (-5..9isize, -2..7isize),
    ) {
        let tile = <(Const<3>, Const<4>)>::default().tile((start / 2, 1));
        let window = (Window::new(down, Const::<3>), Window::aligned(across, Const::<4>, Const::<8>));
        if let Ok(rows) = matrix.through((Bounds::new(start..end), ..)) {
            verified(rows.through(window).unwrap());
            verified(rows.through(Shift((down, across))).unwrap().through(Transpose).unwrap());
            rows.through(tile).map(verified).ok();
        }
        if let Ok(tile) = matrix.through(tile) {
            verified(tile.through(window).unwrap());
            verified(tile.through((2, Window::new(across, Const::<3>))).unwrap());
        }
    }

    #[test]
    fn transforms_of_one_axis(matrix in matrices(), a in 0..6usize, b in 0..6usize, start in -9..30isize) {
        let n = matrix.shape().1.get();
        let (i, j, end, from) = (a as i64, b as i64, n as i64, start as i64);
        check_columns(matrix, Bounds::new(a..a + b), a + b <= n, 1, i..i + j);
        check_columns(matrix, range!(2..8), 8 <= n, 2, 2..8);
        check_columns(matrix, Slice::new(multiple::<4>(a), Const::<8>), 4 * a + 8 <= n, 4, 4 * i..4 * i + 8);
        check_columns(matrix, Slice::new(a, Const::<4>), a + 4 <= n, 1, i..i + 4);
        check_columns(matrix, Window::new(start, b), true, 1, from..from + j);
        check_columns(matrix, Window::aligned(start, Const::<2>, Const::<8>), true, 2, 2 * from..2 * from + 8);
        check_columns(matrix, Pad::new(a, b), true, 1, -i..end + j);
        check_columns(matrix, Pad::new(Const::<4>, multiple::<8>(b)), true, 4, -4..end + 8 * j);
        check_columns(matrix, Pad::new(Const::<0>, Const::<2>), true, 2, 0..end + 2);
        check_columns(matrix, PadTo::<6>, true, 2, 0..n.next_multiple_of(6) as i64);
        check_columns(matrix, Const::<8>.tile(a), 8 * a < n, 4, 8 * i..8 * i + 8);
        check_columns(matrix, Const::<3>.tile(a), 3 * a < n, 1, 3 * i..3 * i + 3);
        check_columns(matrix, Const::<2>.tile(a), 2 * a < n, 2, 2 * i..2 * i + 2);
        check_columns(matrix, b.tile(a), a * b < n, 1, i * j..i * j + j);
        check_columns(matrix, Shift::<Multiple<4>>(start), true, 1, from..from + end);
        check_columns(matrix, Retype(Const::<8>), n == 8, 4, 0..8);
        check_columns(matrix, Unmerge::new((Const::<2>, a)), 2 * a == n, 2, 0..end);
        let last_fastest = (0..4).flat_map(|fast| (0..i).map(move |slow| 4 * slow + fast));
        check_columns(matrix, Unmerge::last_fastest((a, Const::<4>)), 4 * a == n, 4, last_fastest);
        let windows = Embed(Layout::new((Const::<4>, a), (Const::<1>, multiple::<2>(b))));
        let taps = (0..i).flat_map(|window| 2 * j * window..2 * j * window + 4);
        check_columns(matrix, windows, a == 0 || 2 * b * (a - 1) + 4 <= n, 2, taps);
    }

    #[test]
    fn a_view_of_a_view_keeps_its_own_edges(matrix in matrices(), pad in 0..3usize, index in 0..3usize, start in -3..3isize) {
        let Ok(tile) = matrix.through((.., Const::<8>.tile(index))) else { return Ok(()) };
        let padded = tile.through((Pad::new(pad, pad), Pad::new(Const::<4>, Const::<4>))).unwrap();
        let window = padded.through((.., Window::aligned(start, Const::<4>, Const::<12>))).unwrap();
        let view = window.through(Transpose).unwrap().through(Merge).unwrap();
        let (rows, columns) = (matrix.shape().0 as i64, matrix.shape().1.get() as i64);
        let mut expected = vec![];
        for row in -(pad as i64)..rows + pad as i64 {
            for in_tile in (0..12).map(|place| place + 4 * start as i64 - 4) {
                let column = in_tile + 8 * index as i64;
                let inside = (0..rows).contains(&row) && (0..8).contains(&in_tile) && column < columns;
                expected.push(if inside { row * matrix.strides().0.get() as i64 + column } else { -1 });
            }
        }
        prop_assert_eq!(verified(view), expected);
        prop_assert_eq!(run(view), (0, 4));
    }

    #[test]
    fn im2col_is_a_convolution_s_operand(
        [n, h, w, r, s] in [1..3usize, 3..7usize, 3..7usize, 1..3usize, 1..4usize],
        [chunks, padding, stride, dilation] in [1..3usize, 1..3usize, 1..4usize, 1..3usize],
    ) {
        let c = 4 * chunks;
        let outputs = |extent: usize, taps: usize| (extent + 2 * padding - dilation * (taps - 1) - 1) / stride + 1;
        let (p, q) = (outputs(h, r), outputs(w, s));
        let divisor = |value| Divisor::<1>::new(value).unwrap();
        let taps = |outputs, taps| Embed(Layout::new((divisor(outputs), divisor(taps)), (stride, dilation)));
        let strides = (multiple::<4>(h * w * chunks), multiple::<4>(w * chunks), multiple::<4>(chunks), Const::<1>);
        let pad = Pad::new(padding, padding);
        let view = Layout::new((n, h, w, Divisor::<4>::new(c)?), strides)
            .through((.., pad, pad, ..))?
            .through((.., taps(p, r), taps(q, s), ..))?
            .through(Regroup::<modes!(([2, 0], [1, 0], 0), (3, [2, 1], [1, 1]))>::new())?
            .through((Merge, Merge))?;
        let expected = (0..r * s * c).flat_map(|k| (0..n * p * q).map(move |m| {
            let y = (m / q % p * stride + k / c / s * dilation).wrapping_sub(padding);
            let x = (m % q * stride + k / c % s * dilation).wrapping_sub(padding);
            if y < h && x < w { (((m / q / p * h + y) * w + x) * c + k % c) as i64 } else { -1 }
        }));
        prop_assert_eq!(verified(view), expected.collect::<Vec<_>>());
        prop_assert_eq!(run(view), (1, 4));
    }

    #[test]
    fn a_divisor_divides_exactly(bits in 0..31u32, value in 1..=i32::MAX as usize, back in 0..3usize, any in 0..=i32::MAX as usize) {
        for value in [(value >> bits).max(1), 1 << bits, (1 << bits) + 1, i32::MAX as usize] {
            let last = i32::MAX as usize / value * value;
            for number in [any, last.saturating_sub(back), i32::MAX as usize - back, any << 8] {
                let (quotient, remainder) = Divisor::<1>::new(value)?.divide(Position::new(number as isize));
                prop_assert_eq!((quotient.get() as usize, remainder.get() as usize), (number / value, number % value));
            }
        }
    }

    #[test]
    fn a_layout_s_claims_hold(shape in [0..4usize, 0..4usize], strides in [0..9usize, 0..9usize]) {
        let layout = Layout::new((shape[0], (multiple::<4>(1), shape[1])), (multiple::<2>(strides[0]), (Const::<1>, multiple::<4>(strides[1]))));
        verified(layout);
        prop_assert_eq!(run(layout), (1, 2));
    }
}

#[test]
fn an_xor_permutes_groups_within_each_row() {
    let matrix = <layout!((3, 8):(8, 1))>::default();
    let view = matrix
        .through(Xor::<2>)
        .unwrap()
        .through(Transpose)
        .unwrap();
    assert_eq!(
        verified(view)[8..],
        [10, 11, 8, 9, 14, 15, 12, 13, 20, 21, 22, 23, 16, 17, 18, 19]
    );
    assert_eq!(run(view), (0, 2));
    let refused = Layout::packed((4, 6)).through(Xor::<1>);
    assert_eq!(
        refused.err(),
        Some(LayoutError::NotAPowerOfTwo { extent: 6 })
    );
}

#[test]
fn a_broadcast_keeps_the_other_modes_vectors() {
    let row = <layout!(4)>::default()
        .through(Regroup::<modes!(_, 0)>::new())
        .unwrap();
    let rows = row.through((Broadcast(2), ..)).unwrap();
    assert_eq!(verified(rows), [0, 0, 1, 1, 2, 2, 3, 3]);
    assert_eq!(run(rows), (1, 4));
    let refused = row.through((.., Broadcast(2))).err();
    assert_eq!(
        refused,
        Some(LayoutError::ExtentMismatch {
            expected: 1,
            found: 4
        })
    );
}

#[test]
fn a_swizzle_limits_the_run_under_any_view() {
    let tile = Static::<Swizzled<layout!((8, 16):(16, 1)), Swizzle<2, 2, 2>>>::new();
    let all = verified(tile);
    assert_eq!(all[..4], [0, 20, 40, 60]);
    let part = tile.through((range!(2..5), Const::<8>.tile(1))).unwrap();
    let expected = (8..16).flat_map(|column| &all[8 * column + 2..][..3]);
    assert_eq!(verified(part), expected.copied().collect::<Vec<_>>());
    assert_eq!(run(part), (1, 4));
    assert_eq!(
        verified(Layout::packed(tile.cosize()).through(Embed(tile)).unwrap()),
        all
    );
}

#[test]
fn a_transform_of_one_s_own_cannot_leave_its_tensor() {
    #[derive(Clone, Copy)]
    struct Stretch;

    impl Transform<usize> for Stretch {
        type Upper = usize;

        fn upper(&self, lower: usize) -> Result<usize, LayoutError> {
            Ok(lower)
        }

        fn lower(&self, position: Position, _: usize) -> Position {
            position * 3 - 2
        }
    }
    assert_eq!(
        values(&offsets(Layout::packed(9)).slice(1..6).transform(Stretch)),
        [-1, 2, 5, -1, -1]
    );
}

#[test]
fn sizes_that_overflow_are_errors() {
    let (line, huge) = (Layout::packed(1), usize::MAX);
    let overflow = Some(LayoutError::Overflow);
    assert_eq!(line.through(Pad::new(huge, 2)).err(), overflow);
    assert_eq!(line.through(Broadcast((1 << 40, 1 << 40))).err(), overflow);
    assert_eq!(line.through(Window::new(isize::MIN, 4)).err(), overflow);
    assert_eq!(
        line.through(Window::aligned(isize::MAX / 2, Const::<8>, 4))
            .err(),
        overflow
    );
    assert_eq!(line.through(Shift::<usize>(isize::MAX)).err(), overflow);
    assert_eq!(Layout::try_new((3, 3), (huge / 2, 1)).err(), overflow);
    assert_eq!(Layout::try_packed((1 << 32, 1 << 32)).err(), overflow);
    assert_eq!(Divisor::<1>::new(1 << 31).err(), overflow);
    assert!(line.through(Slice::new(huge, 2)).is_err());
    assert!(line.through(Const::<8>.tile(1 << 61)).is_err());
    assert!(line.through(8_usize.tile(1 << 61)).is_err());
}
