//! The instances that the `tilewright` package chooses from, in families. They are not public API.
//!
//! A name gives the input type, then the orders of A (M × K) and of B (K × N). The kernels see B as
//! (N, K), so in its type the order is the other way round.

#[cfg(feature = "gemm")]
pub mod ampere;
#[cfg(feature = "attention")]
pub mod attention;
#[cfg(feature = "conv")]
pub mod conv;
mod form;
#[cfg(feature = "fp8")]
pub mod fp8;
#[cfg(feature = "grouped")]
pub mod grouped;
#[cfg(feature = "gemm")]
pub mod hopper;
#[cfg(feature = "int4")]
pub mod int4;

pub use form::{Arithmetic, Form, Formed, Row};

/// Declares an instance of each row of a table for each of some types, and a type that lists them.
///
/// A row names an alias of a [`Row`], which takes the element type before the row's own arguments. The list is
/// made of pairs, with `[Instance; 0]` for leaves.
#[allow(unused_macros, reason = "not every family is made of rows")]
macro_rules! family {
    ($family:ident: $($prefix:ident for [$($element:ident),*] $rows:tt)*) => {
        $($(family!(@instances $prefix $element $rows);)*)*

        /// A family of kernels.
        pub type $family = family!(@list $($((family!(@leaves $prefix $element $rows)))*)*);
    };
    (@instances $prefix:ident $element:ident { $($($name:ident)? = $alias:ident [$($argument:tt)*];)* }) => {
        pastey::paste! {
            tilewright_device::instantiate! {$(
                /// A stock kernel.
                pub [<$prefix _ $element $(_ $name)?>] = <$alias<$element, $($argument)*> as super::Row>::Kernel;
            )*}

            $(impl super::Formed for [<$prefix _ $element $(_ $name)?>] {
                const FORM: super::Form =
                    <<$alias<$element, $($argument)*> as super::Row>::Formed as super::Formed>::FORM;
            })*
        }
    };
    (@leaves $prefix:ident $element:ident { $($($name:ident)? = $alias:ident $arguments:tt;)* }) => {
        pastey::paste! { family!(@list $(([[<$prefix _ $element $(_ $name)?>]; 0]))*) }
    };
    (@list) => { () };
    (@list ($first:ty) $($rest:tt)*) => { ($first, family!(@list $($rest)*)) };
}
#[allow(unused_imports, reason = "as above")]
use family;
