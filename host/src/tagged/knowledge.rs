//! What a `TaggedTensor` knows at compile time.

use crate::sealed::Sealed;
use crate::{DType, Scalar};

/// The element type is known only at run time.
#[derive(Debug)]
pub enum AnyType {}

/// The rank is known only at run time.
#[derive(Debug)]
pub enum AnyRank {}

/// The rank is `N`.
#[derive(Debug)]
pub enum Rank<const N: usize> {}

/// What is known of a value at compile time: [`AnyType`] or a [`Scalar`], [`AnyRank`] or a [`Rank`].
pub trait Knowledge<V>: Sealed {
    /// The value, if it is known.
    const KNOWN: Option<V>;
}

impl Sealed for AnyType {}
impl Sealed for AnyRank {}
impl<const N: usize> Sealed for Rank<N> {}

impl Knowledge<DType> for AnyType {
    const KNOWN: Option<DType> = None;
}

impl<T: Scalar> Knowledge<DType> for T {
    const KNOWN: Option<DType> = Some(T::DTYPE);
}

impl Knowledge<usize> for AnyRank {
    const KNOWN: Option<usize> = None;
}

impl<const N: usize> Knowledge<usize> for Rank<N> {
    const KNOWN: Option<usize> = Some(N);
}
