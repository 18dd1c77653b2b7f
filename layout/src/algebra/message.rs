//! Text formatted in a `const fn`, so that `Display` and compile errors say the same.
//!
//! `const_format` does the formatting. Its `formatcp!` cannot see generic parameters or a function's
//! arguments, which nearly every message needs, so these go through its `writec!`.

use const_format::marker_traits::{FormatMarker, IsNotStdKind};
use const_format::{Formatter, Result, StrWriter, try_, writec};

use super::layout::Token;
use super::{AlgebraError, DynLayout, DynSwizzle};

/// Room for the longest layout. Text past it is dropped.
const CAPACITY: usize = 2048;

/// `format!` for compile time, which gives a [`Message`](crate::algebra::Message).
///
/// It takes integers, strings, layouts, swizzles and the algebra's errors. They may be generic.
///
/// ```compile_fail,E0080
/// use tilewright_layout::{StaticLayout, layout, message};
///
/// const fn check<L: StaticLayout>(threads: usize) {
///     if L::LAYOUT.size() % threads != 0 {
///         message!("{threads} threads cannot share {}", L::LAYOUT).panic();
///     }
/// }
///
/// const _: () = check::<layout!(6:1)>(4); // error: 4 threads cannot share 6:1
/// ```
#[macro_export]
macro_rules! message {
    ($($format:tt)+) => {{
        let mut message = $crate::algebra::Message::new();
        // A message that is cut short is still worth having.
        let _ = $crate::algebra::writec!(message.writer(), $($format)+);
        message
    }};
}

/// The text of [`message!`](crate::message). If it panics at compile time, rustc prints it on the
/// first line of its error.
#[must_use]
pub struct Message(StrWriter<[u8; CAPACITY]>);

macro_rules! appenders {
    ($($(#[$doc:meta])* $name:ident($argument:ident: $type:ty) => $value:expr;)*) => {$(
        $(#[$doc])*
        #[deprecated(note = "use `message!`")]
        pub const fn $name(mut self, $argument: $type) -> Self {
            let _ = writec!(self.writer(), "{}", $value);
            self
        }
    )*};
}

impl Message {
    /// An empty message.
    #[expect(clippy::new_without_default, reason = "`Default` is not const")]
    pub const fn new() -> Self {
        Self(StrWriter::new([0; CAPACITY]))
    }

    /// Its text.
    pub const fn as_str(&self) -> &str {
        self.0.unsize().as_str()
    }

    /// Panics with the text.
    #[track_caller]
    pub const fn panic(&self) -> ! {
        panic!("{}", self.as_str())
    }

    #[doc(hidden)]
    pub const fn writer(&mut self) -> &mut StrWriter {
        &mut self.0
    }

    appenders! {
        /// Adds text.
        text(text: &str) => text;
        /// Adds a number in decimal.
        number(number: usize) => number;
        /// Adds a layout as `shape:stride`.
        layout(layout: &DynLayout) => layout;
        /// Adds the shape of a layout.
        shape(layout: &DynLayout) => Nested::shape(layout);
        /// Adds a swizzle as `Sw<bits,base,shift>`.
        swizzle(swizzle: &DynSwizzle) => swizzle;
        /// Adds what `Display` says of an error.
        error(error: &AlgebraError) => error;
    }
}

/// A number for each leaf of a layout, in that layout's parentheses.
pub(crate) struct Nested<'a> {
    layout: &'a DynLayout,
    values: &'a [usize],
}

impl<'a> Nested<'a> {
    pub(crate) const fn shape(layout: &'a DynLayout) -> Self {
        let values = &layout.extents;
        Self { layout, values }
    }

    pub(crate) const fn strides(layout: &'a DynLayout) -> Self {
        let values = &layout.strides;
        Self { layout, values }
    }

    pub(crate) const fn const_display_fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (mut token, mut leaf, mut follows_mode) = (0, 0, false);
        while token < self.layout.token_count {
            let current = self.layout.tokens[token];
            if follows_mode && !matches!(current, Token::Close) {
                try_!(f.write_str(","));
            }
            try_!(match current {
                Token::Open => f.write_str("("),
                Token::Close => f.write_str(")"),
                Token::Leaf => {
                    leaf += 1;
                    f.write_usize_display(self.values[leaf - 1])
                }
            });
            follows_mode = !matches!(current, Token::Open);
            token += 1;
        }
        Ok(())
    }
}

impl DynLayout {
    #[doc(hidden)]
    pub const fn const_display_fmt(&self, f: &mut Formatter<'_>) -> Result {
        writec!(f, "{}:{}", Nested::shape(self), Nested::strides(self))
    }
}

impl DynSwizzle {
    #[doc(hidden)]
    pub const fn const_display_fmt(&self, f: &mut Formatter<'_>) -> Result {
        writec!(f, "Sw<{},{},{}>", self.bits(), self.base(), self.shift())
    }
}

/// Tells `const_format` to call each type's `const_display_fmt`.
macro_rules! formatted {
    ($($type:ty),*) => {$(
        #[doc(hidden)]
        impl FormatMarker for $type {
            type Kind = IsNotStdKind;
            type This = Self;
        }
    )*};
}

formatted!(AlgebraError, DynLayout, DynSwizzle, Nested<'_>);
