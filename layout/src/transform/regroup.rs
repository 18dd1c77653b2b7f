//! Reordering and regrouping modes.

use core::marker::PhantomData;

use super::{Facts, Motion, Transform};
use crate::algebra::MAX_LEAVES;
use crate::launch::argument_by_fields;
use crate::shape::{Leaves, Picks};
use crate::{Invariant, LayoutError, Position, Selection, Shape, message};

/// Puts the modes in the order and the nesting that [`modes!`](crate::modes) gives.
///
/// It must name each leaf once, but may leave out those of a static extent of 1.
pub struct Regroup<P>(Invariant<P>);

impl<P> Regroup<P> {
    /// The transform.
    #[inline]
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

/// For each lower leaf, the upper leaf that it becomes.
const fn places(picks: &Picks, lower: &Leaves) -> [Option<usize>; MAX_LEAVES] {
    let (mut places, mut leaf) = ([None; MAX_LEAVES], 0);
    while leaf < lower.count {
        places[leaf] = picks.find(leaf);
        if places[leaf].is_none() && !(lower.is_static[leaf] && lower.factor[leaf] == 1) {
            message!(
                "the modes leave out leaf {leaf} of the shape: to drop a mode, slice it at an \
                 index"
            )
            .panic();
        }
        leaf += 1;
    }
    places
}

impl<P: Selection<Lower>, Lower: Shape> Transform<Lower> for Regroup<P> {
    type Upper = P::Output;
    const FACTS: Facts<Self> = {
        let places = places(&P::PICKS, &Lower::LEAVES);
        let (mut facts, mut leaf) = (Facts::trusted(true).moving(Motion::Forward), 0);
        while leaf < Lower::LEAVES.count {
            if let Some(upper) = places[leaf] {
                facts = facts.with_leaves(leaf, upper, 1);
            }
            leaf += 1;
        }
        facts
    };

    #[inline]
    fn upper(&self, lower: Lower) -> Result<P::Output, LayoutError> {
        Ok(P::select(lower))
    }

    #[inline]
    fn lower(&self, point: <P::Output as Shape>::Point, _: Lower) -> Lower::Point {
        Lower::point(0, |leaf| {
            match const { &places(&P::PICKS, &Lower::LEAVES) }[leaf] {
                Some(upper) => P::Output::position(point, upper),
                None => Position::ZERO,
            }
        })
    }
}

impl<P> Clone for Regroup<P> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Regroup<P> {}

impl<P> Default for Regroup<P> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl<P> core::fmt::Debug for Regroup<P> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("Regroup")
    }
}

argument_by_fields!([P] Regroup<P> { 0: Invariant<P> });
argument_by_fields!([] Transpose {});

/// Swaps the two modes of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Transpose;

impl<Rows: Shape, Columns: Shape> Transform<(Rows, Columns)> for Transpose {
    type Upper = (Columns, Rows);
    const FACTS: Facts<Self> = {
        let (rows, columns) = (Rows::LEAVES.count, Columns::LEAVES.count);
        Facts::trusted(true)
            .moving(Motion::Forward)
            .with_leaves(0, columns, rows)
            .with_leaves(rows, 0, columns)
    };

    #[inline]
    fn upper(&self, (rows, columns): (Rows, Columns)) -> Result<(Columns, Rows), LayoutError> {
        Ok((columns, rows))
    }

    #[inline]
    fn lower(
        &self,
        (column, row): (Columns::Point, Rows::Point),
        _: (Rows, Columns),
    ) -> (Rows::Point, Columns::Point) {
        (row, column)
    }
}
