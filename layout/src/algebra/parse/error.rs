//! What is wrong with a piece of text, and where.

use core::fmt::{self, Write};

use crate::algebra::AlgebraError;

/// Text that is not a layout, or an expression that has no value.
///
/// `Display` gives the cause, and [`pointer`](Self::pointer) the place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct ParseError {
    pub(crate) position: usize,
    pub(crate) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("expected {0}, found {1:?}")]
    Unexpected(&'static str, char),
    #[error("expected {0}, found the end")]
    EndedEarly(&'static str),
    #[error("{0}")]
    Refused(&'static str),
    #[error("the number is larger than {0}")]
    NumberTooLarge(usize),
    #[error("expressions can nest at most {0} deep")]
    TooNested(usize),
    #[error("expected {0}")]
    WrongKind(&'static str),
    #[error("expected a layout at offset 0, and this one is at offset {0}")]
    Offset(usize),
    #[error("a layout takes one swizzle, and this is a second")]
    SecondSwizzle,
    #[error("wrong number of arguments: the form is {0}")]
    Arguments(&'static str),
    #[error("a swizzle of byte addresses is no swizzle of {0}-bit elements: {1}")]
    ByteSwizzle(usize, &'static str),
    #[error("{0}")]
    Algebra(AlgebraError),
    #[error("{0} is refused: {1}")]
    Operation(&'static str, AlgebraError),
}

impl Cause {
    pub(crate) fn at(self, position: usize) -> ParseError {
        ParseError {
            position,
            cause: self,
        }
    }
}

impl ParseError {
    /// The offset of the place in the text, in bytes.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The algebra's reason, if the text was well formed and its value was refused.
    pub fn algebra_error(&self) -> Option<AlgebraError> {
        match self.cause {
            Cause::Algebra(error) | Cause::Operation(_, error) => Some(error),
            _ => None,
        }
    }

    /// Two lines: the `text` that was parsed, cut short if it is long, and a caret under the place.
    ///
    /// ```
    /// use tilewright_layout::algebra::DynLayout;
    ///
    /// let text = "(4,8):(1;4)";
    /// let error = text.parse::<DynLayout>().unwrap_err();
    /// assert_eq!(error.to_string(), "expected ',' or ')', found ';'");
    /// assert_eq!(error.pointer(text).to_string(), "(4,8):(1;4)\n        ^");
    /// ```
    pub fn pointer<'a>(&self, text: &'a str) -> impl fmt::Display + use<'a> {
        const CONTEXT: usize = 72;
        let (before, after) = text.split_at(text.floor_char_boundary(self.position));
        fmt::from_fn(move |f| {
            let column = before.chars().count();
            let skipped = column.saturating_sub(CONTEXT);
            let lead = if skipped > 0 { "..." } else { "" };
            f.write_str(lead)?;
            for c in before
                .chars()
                .skip(skipped)
                .chain(after.chars().take(CONTEXT))
            {
                f.write_char(if c.is_control() || super::cursor::is_blank(c) {
                    ' '
                } else {
                    c
                })?;
            }
            let tail = if after.chars().nth(CONTEXT).is_some() {
                "..."
            } else {
                ""
            };
            write!(f, "{tail}\n{:1$}^", "", lead.len() + column - skipped)
        })
    }
}
