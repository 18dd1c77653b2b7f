//! Faults that other libraries have shipped, each with its right value.

use tilewright::{bf16, f16};

use crate::case::Case;
use crate::placed::Placement;
use crate::{archs, device};

/// With Q = 0 and V given by its head and token, every kernel gives `expected` down each column.
#[track_caller]
fn check(case: Case, value: impl Fn(usize, usize) -> f64, expected: &[f64]) {
    let device = device();
    let element = |tensor, [_, head, token, _]: [usize; 4]| match tensor {
        0 => 0.0,
        1 => 1.0,
        _ => value(head, token),
    };
    for arch in archs(&device) {
        for size in [64, 128, 256] {
            let case = Case {
                sizes: [size; 2],
                ..case
            };
            let expected = Vec::from_iter(expected.iter().flat_map(|&row| vec![row; size]));
            assert_eq!(
                case.check_on::<f16>(&device, arch, element).result,
                expected
            );
            assert_eq!(
                case.check_on::<bf16>(&device, arch, element).result,
                expected
            );
        }
    }
}

#[test]
fn the_last_query_sees_the_last_key() {
    check(Case::causal(2, 5, 64), |_, token| token as f64, &[1.5, 2.0]);
}

#[test]
fn queries_that_see_no_key_give_zeros() {
    check(
        Case::causal(4, 2, 64),
        |_, token| [2.0, 4.0][token],
        &[0.0, 0.0, 2.0, 3.0],
    );
}

#[test]
fn nan_in_the_unused_part_of_a_cache_is_not_read() {
    let mut case = Case::plain(1, 3, 64);
    case.placements[1..3].fill(Placement {
        gaps: [0, 0, 125, 0],
        ..Placement::PACKED
    });
    check(case, |_, token| token as f64 + 1.0, &[2.0]);
}

#[test]
fn neighbouring_query_heads_share_their_keys() {
    // A lone query takes another way, in which a group's heads are the rows of one tile.
    for queries in [1, 2] {
        let case = Case {
            key_heads: 2,
            group: 3,
            ..Case::plain(queries, 4, 64)
        };
        let expected = [10.0, 10.0, 10.0, 20.0, 20.0, 20.0].map(|head| vec![head; queries]);
        check(case, |head, _| [10.0, 20.0][head], &expected.concat());
    }
}

#[test]
fn no_keys_give_zeros_and_no_queries_launch_nothing() {
    check(Case::causal(3, 0, 64), |_, _| 1.0, &[0.0; 3]);
    let (device, plain) = (device(), Case::plain(3, 3, 64));
    for arch in archs(&device) {
        for case in [
            Case {
                queries: 0,
                ..plain
            },
            Case { batch: 0, ..plain },
            Case {
                key_heads: 0,
                ..plain
            },
            Case { group: 0, ..plain },
        ] {
            let outcome = case.check::<f16>(&device, arch);
            assert_eq!((outcome.kernels.len(), outcome.workspace_bytes), (0, 0));
        }
    }
}

#[test]
fn a_scale_of_zero_or_below_does_not_bring_hidden_keys_back() {
    let device = device();
    for arch in archs(&device) {
        // The first tile of keys is whole, and the last is both ragged and on the diagonal.
        for scale in [0.0, -0.0, -3.0] {
            let case = Case {
                scale: Some(scale),
                ..Case::causal(20, 150, 64)
            };
            case.check::<bf16>(&device, arch);
        }
    }
}

#[test]
fn scores_far_beyond_the_range_of_exp_do_not_overflow() {
    let device = device();
    for arch in archs(&device) {
        // They rise to 160,000 along the keys for one query, and fall as far for the other.
        let element = |tensor, [_, _, token, _]: [usize; 4]| match tensor {
            0 => [100.0, -100.0][token],
            _ => token as f64 + 1.0,
        };
        let outcome = Case::plain(2, 200, 64).check_on::<f16>(&device, arch, element);
        assert_eq!([outcome.result[0], outcome.result[64]], [200.0, 1.0]);
    }
}
