//! Layouts in types, from run-time shapes and strides.

use tilewright_layout::{Const, Divisor, Extent, Layout, Multiple, Shape, Strides};

use crate::Result;
use crate::memory::Geometry;

/// A shape, strides or a layout in types that can be built from run-time values, with a check.
///
/// It is `usize`, `Const`, `Multiple`, `Divisor`, tuples of them, and a `Layout` of two such. A
/// nested shape takes one axis for each leaf. It cannot be implemented elsewhere.
pub trait FromLeaves: Sized {
    #[doc(hidden)]
    fn take(leaves: &mut Leaves<'_>) -> Result<Self, String>;
    #[doc(hidden)]
    const COUNT: usize = 1;
}

/// Each leaf with whether it is free, as the stride of an axis with one position is.
#[allow(unreachable_pub, reason = "it seals `FromLeaves`")]
pub struct Leaves<'a>(&'a mut dyn Iterator<Item = (usize, bool)>);

macro_rules! extents {
    ($([$($generics:tt)*] $extent:ty),*) => {$(
        impl<$($generics)*> FromLeaves for $extent {
            fn take(leaves: &mut Leaves<'_>) -> Result<Self, String> {
                let (value, is_free) = leaves.0.next().expect("the rank was checked");
                let taken = Self::from_value(value)
                    .or_else(|error| if is_free { Self::from_value(Self::FACTOR) } else { Err(error) });
                taken.map_err(|error| match Self::IS_STATIC {
                    true => format!("{value} is not {}", Self::FACTOR),
                    false => error.to_string(),
                })
            }
        }
    )*};
}

extents!([] usize, [const N: usize] Const<N>, [const N: usize] Multiple<N>, [const N: usize] Divisor<N>);

macro_rules! tuples {
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first: FromLeaves, $($rest: FromLeaves),*)?> FromLeaves for ($($first, $($rest),*)?) {
            const COUNT: usize = 0 $(+ $first::COUNT $(+ $rest::COUNT)*)?;

            #[allow(unused_variables)]
            fn take(leaves: &mut Leaves<'_>) -> Result<Self, String> {
                Ok(($($first::take(leaves)?, $($rest::take(leaves)?),*)?))
            }
        }
        $(tuples!($($rest)*);)?
    };
}

tuples!(A B C D E F G H);

impl<S: Shape + FromLeaves, D: Strides<S> + FromLeaves> FromLeaves for Layout<S, D> {
    const COUNT: usize = S::COUNT + D::COUNT;

    fn take(leaves: &mut Leaves<'_>) -> Result<Self, String> {
        let shape = S::take(leaves).map_err(|problem| format!("the extent {problem}"))?;
        let strides = D::take(leaves).map_err(|problem| format!("the stride {problem}"))?;
        Self::try_new(shape, strides).map_err(|error| error.to_string())
    }
}

impl Geometry {
    pub(crate) fn to_layout<L: FromLeaves>(&self) -> Result<L> {
        let refuse = |problem| {
            self.refuse(format!(
                "does not have the layout that is needed: {problem}"
            ))
        };
        self.check_rank(L::COUNT / 2)?;
        let extents = self.shape.iter().map(|&extent| (extent, false));
        let strides = self
            .strides
            .iter()
            .zip(&self.shape)
            .map(|(&stride, &extent)| (stride, extent == 1 || self.len() == 0));
        L::take(&mut Leaves(&mut extents.chain(strides))).map_err(refuse)
    }
}
