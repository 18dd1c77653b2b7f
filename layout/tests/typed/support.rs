//! Tensors whose elements are their own offsets, and the checks that every view must pass.

use std::collections::HashSet;
use std::sync::LazyLock;

use proptest::test_runner::{Config, RngSeed};
use tilewright_layout::storage::Load;
use tilewright_layout::{Descriptor, Position, Root, Shape, Tensor};

static OFFSETS: LazyLock<Vec<i64>> = LazyLock::new(|| (0..1 << 16).collect());

pub(crate) fn offsets<D: Descriptor>(descriptor: D) -> Tensor<&'static [i64], D> {
    Tensor::new(&OFFSETS[..], descriptor).unwrap()
}

/// The elements in 1-D order, with -1 for an invalid one.
pub(crate) fn values<S: Load<Element = i64>, D: Descriptor>(tensor: &Tensor<S, D>) -> Vec<i64> {
    (0..tensor.size())
        .map(|index| tensor.get_or(index, -1))
        .collect()
}

pub(crate) fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(200)
    }
}

/// Checks by enumeration what a descriptor that claims to be a box says of its origin and its edges.
#[track_caller]
fn verify_axes<D: Descriptor>(descriptor: D) {
    let (axes, shape, root) = (D::AXES, descriptor.shape(), descriptor.root().shape());
    if !axes.is_box() || shape.size() == 0 {
        return;
    }
    let position = |point, leaf| <D::Root as Descriptor>::Shape::position(point, leaf).get();
    let origin = descriptor.to_root(shape.split(Position::ZERO)).0;
    let mut is_clipped_by_root = true;
    for index in 0..shape.size() {
        let point = shape.split(Position::ZERO + index);
        let (below, is_valid) = descriptor.to_root(point);
        is_clipped_by_root &= is_valid == root.contains(below);
        for leaf in 0..D::Shape::LEAVES.count() {
            let Some(along) = axes.root_leaf(leaf) else {
                assert_eq!(shape.leaf(leaf), 1);
                continue;
            };
            let start = position(origin, along);
            assert_eq!(
                position(below, along),
                start + D::Shape::position(point, leaf).get()
            );
            assert!(start >= 0 || !axes.starts_within_root());
            assert!(start % 4 == 0 || !axes.starts_at_multiple(leaf, 4));
        }
    }
    assert_eq!(offsets(descriptor).is_clipped_by_root(), is_clipped_by_root);
}

/// Checks by enumeration all that a descriptor claims, and gives its values.
#[track_caller]
pub(crate) fn verified<D: Descriptor>(descriptor: D) -> Vec<i64> {
    let (shape, root) = (descriptor.shape(), descriptor.root());
    let points = || (0..shape.size()).map(|index| shape.split(Position::new(index as isize)));
    for point in points() {
        let (below, is_valid) = descriptor.to_root(point);
        assert!(is_valid || !D::IS_TOTAL, "{point:?} is invalid");
        assert!(
            !is_valid || root.shape().contains(below),
            "{point:?} leaves the root"
        );
    }
    verify_axes(descriptor);
    let values = values(&offsets(descriptor));
    let valid: Vec<_> = values.iter().filter(|&&value| value >= 0).collect();
    assert!(valid.iter().all(|&&value| (value as usize) < root.cosize()));
    assert!(
        descriptor.may_alias() || valid.iter().collect::<HashSet<_>>().len() == valid.len(),
        "it aliases"
    );

    let (leaf, width) = (D::RUN.leaf(), D::RUN.width());
    assert_eq!(
        shape.leaf(leaf) % width,
        0,
        "the run does not divide its leaf"
    );
    let place: usize = (0..leaf).map(|before| shape.leaf(before)).product();
    for (index, &value) in values.iter().enumerate() {
        let lane = index / place % width;
        let first = values[index - lane * place];
        assert_eq!(
            value,
            if first < 0 { -1 } else { first + lane as i64 },
            "the run breaks at {index}"
        );
        assert!(
            first < 0 || first % width as i64 == 0,
            "the run at {index} is not aligned"
        );
    }
    values
}

pub(crate) fn run<D: Descriptor>(_: D) -> (usize, usize) {
    (D::RUN.leaf(), D::RUN.width())
}
