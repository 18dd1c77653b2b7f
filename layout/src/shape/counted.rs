//! An extent that a `const fn` computes.

use core::fmt;
use core::marker::PhantomData;

use super::extent::always_static;
use super::{Extent, StaticShape};
use crate::launch::argument_by_fields;
use crate::{Count, Element, Invariant, LayoutError};

/// The static extent `C::COUNT`, as in the shapes of [computed](crate::computed) layouts, or that
/// many [`Threads`](crate::Threads).
///
/// Stable Rust cannot make an array of that length, so registers cannot have it in their shape.
pub struct Counted<C>(Invariant<C>);

impl<C: Count> Extent for Counted<C> {
    always_static!();
    const FACTOR: usize = C::COUNT;

    #[inline]
    fn get(self) -> usize {
        C::COUNT
    }
}

impl<C: Count> StaticShape for Counted<C> {
    type Array<T: Element> = [T; 0];
    const VALUE: Self = Self(PhantomData);
    const SIZE: usize = C::COUNT;
}

impl<C> Clone for Counted<C> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for Counted<C> {}

impl<C> PartialEq for Counted<C> {
    #[inline]
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<C: Count> fmt::Debug for Counted<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Counted<{}>", C::COUNT)
    }
}

argument_by_fields!([C] Counted<C> { 0: Invariant<C> });
