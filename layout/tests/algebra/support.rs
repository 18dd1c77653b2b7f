//! Random layouts, and the brute force that results are held against.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tilewright_layout::algebra::DynLayout;
use tilewright_layout::calculator::evaluate;

pub(crate) fn layout(text: &str) -> DynLayout {
    text.parse().unwrap()
}

/// The calculator's answer, or its error's text.
pub(crate) fn answer(text: &str) -> String {
    evaluate(text).map_or_else(|error| error.to_string(), |answer| answer.to_string())
}

pub(crate) fn offsets(layout: &DynLayout) -> Vec<usize> {
    (0..layout.size()).map(|i| layout.offset(i)).collect()
}

pub(crate) fn sorted(mut numbers: Vec<usize>) -> Vec<usize> {
    numbers.sort_unstable();
    numbers
}

pub(crate) fn all_differ(numbers: &[usize]) -> bool {
    numbers.iter().collect::<HashSet<_>>().len() == numbers.len()
}

pub(crate) fn flat(leaves: impl IntoIterator<Item = (usize, usize)>) -> DynLayout {
    let leaves: Vec<_> = leaves
        .into_iter()
        .map(|(extent, stride)| DynLayout::leaf(extent, stride))
        .collect();
    DynLayout::tuple(&leaves).unwrap()
}

pub(crate) fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_global_rejects: 100_000,
        ..Config::with_cases(400)
    }
}

/// Nested, with any strides.
pub(crate) fn any_layout() -> impl Strategy<Value = DynLayout> {
    let stride = prop_oneof![
        0..14usize,
        prop::sample::select(vec![1, 2, 4, 6, 8, 12, 16, 24, 48])
    ];
    let leaf = (1..7usize, stride).prop_map(|(extent, stride)| DynLayout::leaf(extent, stride));
    leaf.prop_recursive(2, 5, 3, |mode| {
        prop::collection::vec(mode, 0..4).prop_map(|modes| DynLayout::tuple(&modes).unwrap())
    })
    .prop_filter("small enough to enumerate", |layout| layout.size() <= 300)
}

/// These extents, laid out in any order, each stride a multiple (up to `gap`) of the span below it.
pub(crate) fn permuted(extents: Vec<usize>, gap: usize) -> impl Strategy<Value = DynLayout> {
    let order = Just((0..extents.len()).collect::<Vec<_>>()).prop_shuffle();
    (order, prop::collection::vec(1..=gap, extents.len())).prop_map(move |(order, gaps)| {
        let (mut strides, mut span) = (vec![0; extents.len()], 1);
        for leaf in order {
            strides[leaf] = span * gaps[leaf];
            span = strides[leaf] * extents[leaf];
        }
        flat(extents.iter().copied().zip(strides))
    })
}

/// Injective, with a complement. Extents are powers of two, so that no operation may refuse them.
pub(crate) fn regular_layout(gap: usize) -> impl Strategy<Value = DynLayout> {
    prop::collection::vec(prop::sample::select(vec![1, 2, 4]), 1..4)
        .prop_flat_map(move |extents| permuted(extents, gap))
}

/// Each expression has the value, or the error, beside it.
#[track_caller]
pub(crate) fn assert_answers(rows: &[(&str, &str)]) {
    for (expression, value) in rows {
        assert_eq!(answer(expression), *value, "{expression}");
    }
}
