//! A marker for parameters that subtyping must not change.

use core::marker::PhantomData;

/// Holds a parameter that sets a size, a stride, a count or an alignment.
///
/// A type and its subtype, such as `for<'a> fn(&'a ())` and `fn(&'static ())`, may implement a trait
/// with different numbers. Under a plain `PhantomData`, an assignment would swap one for the other.
pub type Invariant<T> = PhantomData<fn(T) -> T>;
