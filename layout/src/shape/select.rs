//! Naming modes of a shape, to take, reorder or regroup them.

use core::marker::PhantomData;

use super::{Const, Extent, Shape, for_each_rank};
use crate::algebra::MAX_LEAVES;
use crate::message;

/// Modes of the shape `S` in a new order and nesting, as [`modes!`](crate::modes) writes them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` names no modes of shape `{S}`",
    note = "write a selection with `modes!`, as in `modes!(1, [0, 2])`"
)]
pub trait Selection<S: Shape>: super::sealed::Sealed {
    /// The shape that they make.
    type Output: Shape;
    #[doc(hidden)]
    const PICKS: Picks;
    #[doc(hidden)]
    fn select(shape: S) -> Self::Output;
}

/// The modes `P` of the shape `S`.
pub type Selected<S, P> = <P as Selection<S>>::Output;

/// Selects mode `I`, and within it `Then`.
#[doc(hidden)]
#[derive(Debug)]
pub struct At<const I: usize, Then = Whole>(PhantomData<Then>);

/// Selects a whole shape.
#[doc(hidden)]
#[derive(Debug)]
pub enum Whole {}

/// Selects nothing, and gives a mode of extent 1.
#[doc(hidden)]
#[derive(Debug)]
pub enum NewMode {}

/// A shape with a top-level mode numbered `I`. An extent is its own mode 0.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` has no mode {I}",
    label = "modes count from 0"
)]
pub trait HasMode<const I: usize>: Shape {
    /// That mode.
    type Mode: Shape;
    #[doc(hidden)]
    const FIRST_LEAF: usize;
    #[doc(hidden)]
    fn mode(self) -> Self::Mode;
}

/// For each leaf of a selection, the leaf of the shape that it is.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Picks {
    pub(crate) count: usize,
    pub(crate) leaves: [Option<usize>; MAX_LEAVES],
}

impl Picks {
    const NONE: Self = Self {
        count: 0,
        leaves: [None; MAX_LEAVES],
    };

    /// The leaf of the shape that a leaf of the selection is, if any.
    pub const fn leaf(&self, pick: usize) -> Option<usize> {
        self.leaves[pick]
    }

    pub(crate) const fn all(count: usize) -> Self {
        let mut picks = Self::NONE;
        while picks.count < count {
            picks.leaves[picks.count] = Some(picks.count);
            picks.count += 1;
        }
        picks
    }

    /// Appends `other`, whose leaves are counted from `first`.
    const fn then(mut self, other: &Self, first: usize) -> Self {
        let mut pick = 0;
        while pick < other.count {
            if let Some(leaf) = other.leaves[pick] {
                self.leaves[self.count] = Some(first + leaf);
            }
            self.count += 1;
            pick += 1;
        }
        self
    }

    /// Where a leaf of the shape went. Refuses to compile if that is more than one place.
    pub(crate) const fn find(&self, leaf: usize) -> Option<usize> {
        let (mut found, mut pick) = (None, 0);
        while pick < self.count {
            if matches!(self.leaves[pick], Some(picked) if picked == leaf) {
                if found.is_some() {
                    message!("the modes name leaf {leaf} of the shape twice").panic();
                }
                found = Some(pick);
            }
            pick += 1;
        }
        found
    }
}

impl super::sealed::Sealed for Whole {}
impl super::sealed::Sealed for NewMode {}
impl<const I: usize, Then> super::sealed::Sealed for At<I, Then> {}

impl<S: Shape> Selection<S> for Whole {
    type Output = S;
    const PICKS: Picks = Picks::all(S::LEAVES.count);

    #[inline]
    fn select(shape: S) -> S {
        shape
    }
}

impl<S: Shape> Selection<S> for NewMode {
    type Output = Const<1>;
    const PICKS: Picks = Picks {
        count: 1,
        ..Picks::NONE
    };

    #[inline]
    fn select(_: S) -> Const<1> {
        Const
    }
}

impl<S: HasMode<I>, const I: usize, Then: Selection<S::Mode>> Selection<S> for At<I, Then> {
    type Output = Then::Output;
    const PICKS: Picks = Picks::NONE.then(&Then::PICKS, S::FIRST_LEAF);

    #[inline]
    fn select(shape: S) -> Then::Output {
        Then::select(shape.mode())
    }
}

#[diagnostic::do_not_recommend]
impl<E: Extent> HasMode<0> for E {
    type Mode = E;
    const FIRST_LEAF: usize = 0;

    #[inline]
    fn mode(self) -> E {
        self
    }
}

macro_rules! has_mode {
    ($all:tt [$($before:tt)*] [] $indices:tt) => {};
    ([$([$All:ident $all:ident])*] [$($Before:ident)*] [[$M:ident $m:ident] $($after:tt)*] [$index:literal $($next:literal)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($All: Shape),*> HasMode<$index> for ($($All,)*) {
            type Mode = $M;
            const FIRST_LEAF: usize = 0 $(+ $Before::LEAVES.count)*;

            #[inline]
            #[allow(unused_variables)]
            fn mode(self) -> $M {
                let ($($all,)*) = self;
                $m
            }
        }

        has_mode!([$([$All $all])*] [$($Before)* $M] [$($after)*] [$($next)*]);
    };
}

macro_rules! tuple_selection {
    ($([$P:ident $M:ident $p:ident $m:ident])*) => {
        impl<S: Shape, $($P: Selection<S>),*> Selection<S> for ($($P,)*) {
            type Output = ($($P::Output,)*);
            const PICKS: Picks = Picks::NONE $(.then(&$P::PICKS, 0))*;

            #[inline]
            fn select(shape: S) -> Self::Output {
                ($($P::select(shape),)*)
            }
        }

        has_mode!([$([$M $m])*] [] [$([$M $m])*] [0 1 2 3 4 5 6 7]);
    };
}

for_each_rank!(tuple_selection);

/// The type that names modes of a shape.
///
/// A number is a top-level mode, `[i, j]` is mode `j` of mode `i`, `_` is a new mode of extent 1,
/// and parentheses group.
///
/// ```
/// use tilewright_layout::{Selected, StaticShape, modes, shape};
///
/// type Picked = Selected<shape!((2, 3), 4), modes!((1, [0, 0]), _, [0, 1])>;
/// let _: shape!((4, 2), 1, 3) = Picked::VALUE;
/// ```
#[macro_export]
macro_rules! modes {
    (_) => { $crate::NewMode };
    ([]) => { $crate::Whole };
    ([$first:tt $(, $rest:tt)*]) => { $crate::At<$first, $crate::modes!([$($rest),*])> };
    (($($mode:tt),+ $(,)?)) => { ($($crate::modes!($mode),)+) };
    ($mode:tt) => { $crate::At<$mode> };
    ($($mode:tt),+ $(,)?) => { ($($crate::modes!($mode),)+) };
}
