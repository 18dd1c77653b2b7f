//! The types that an exported function can take and give.

use super::abi::{Any, Value};
use super::{Call, Error, Result};

/// A type of argument: a tensor ([`Input`](super::Input), [`Output`](super::Output) or
/// [`AnyTensor`](super::AnyTensor)), an integer, a float, `bool`, `&str`, a `Vec` of integers, or an
/// `Option` of one of these. It cannot be implemented elsewhere.
#[diagnostic::on_unimplemented(
    message = "an exported function cannot take `{Self}`",
    note = "it takes `Input<T>`, `Output<T>`, numbers, `bool`, `&str`, `Vec<usize>` and `Option`s of them"
)]
pub trait Argument<'a>: Sized {
    #[doc(hidden)]
    fn take(given: Given<'a>) -> Result<Self>;
}

/// A value that the caller gave for an argument.
#[derive(Clone, Copy)]
#[allow(unreachable_pub, reason = "it seals `Argument`")]
pub struct Given<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) name: &'static str,
    pub(super) value: Value<'a>,
}

impl Given<'_> {
    pub(super) fn is_not(&self, expected: &str) -> Error {
        let (name, found) = (self.name, self.value.in_words());
        Error::wrong_type(format!("`{name}` must be {expected}, not {found}"))
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl<'a> Argument<'a> for $type {
            fn take(given: Given<'a>) -> Result<Self> {
                let Value::Integer(value) = given.value else {
                    return Err(given.is_not("an integer"));
                };
                Self::try_from(value).map_err(|_| {
                    let (name, least, most) = (given.name, Self::MIN, Self::MAX);
                    Error::wrong_value(format!("`{name}` must be from {least} to {most}, not {value}"))
                })
            }
        }

        impl<'a> Argument<'a> for Vec<$type> {
            fn take(given: Given<'a>) -> Result<Self> {
                let take = |value| Argument::take(Given { value, ..given });
                match given.value {
                    Value::Shape(items) => items.iter().map(|&item| take(Value::Integer(item))).collect(),
                    Value::Array(items) => items.iter().map(|item| take(item.value())).collect(),
                    _ => Err(given.is_not("a sequence of integers")),
                }
            }
        }
    )*};
}

integers!(i32, i64, u32, u64, usize);

impl<'a> Argument<'a> for f64 {
    fn take(given: Given<'a>) -> Result<Self> {
        match given.value {
            Value::Float(value) => Ok(value),
            Value::Integer(value) => Ok(value as Self),
            _ => Err(given.is_not("a number")),
        }
    }
}

impl<'a> Argument<'a> for f32 {
    fn take(given: Given<'a>) -> Result<Self> {
        f64::take(given).map(|value| value as Self)
    }
}

impl<'a> Argument<'a> for bool {
    fn take(given: Given<'a>) -> Result<Self> {
        match given.value {
            Value::Bool(value) => Ok(value),
            _ => Err(given.is_not("a bool")),
        }
    }
}

impl<'a> Argument<'a> for &'a str {
    fn take(given: Given<'a>) -> Result<Self> {
        let Value::Text(bytes) = given.value else {
            return Err(given.is_not("a string"));
        };
        str::from_utf8(bytes)
            .map_err(|error| Error::wrong_value(format!("`{}` is not text: {error}", given.name)))
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    fn take(given: Given<'a>) -> Result<Self> {
        match given.value {
            Value::None => Ok(None),
            _ => T::take(given).map(Some),
        }
    }
}

/// What an exported function can give: `()`, `bool`, `i64`, `usize` or `f64`. Tensors are the
/// caller's to allocate, and are passed as [`Output`](super::Output)s.
pub trait Return {
    #[doc(hidden)]
    fn into_any(self) -> Returned;
}

#[allow(unreachable_pub, reason = "it seals `Return`")]
pub struct Returned(pub(super) Any);

macro_rules! returns {
    ($($type:ty => $make:expr,)*) => {$(
        impl Return for $type {
            fn into_any(self) -> Returned {
                Returned($make(self))
            }
        }
    )*};
}

returns! {
    () => |()| Any::default(),
    bool => Any::bool,
    i64 => Any::integer,
    usize => |value| Any::integer(i64::try_from(value).expect("the result must fit an `i64`")),
    f64 => Any::float,
}
