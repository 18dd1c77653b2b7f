//! Evaluates expressions of the layout algebra.
//!
//! ```
//! use tilewright_layout::{calculator, picture};
//!
//! let text = "composition((6,2):(8,2), (4,3):(3,1))";
//! match calculator::evaluate(text) {
//!     Ok(answer) => {
//!         assert_eq!(answer.to_string(), "((2,2),3):((24,2),8)");
//!         if let Some(picture) = answer.picture() {
//!             print!("{}", picture.table());
//!             let drawing = picture::svg(&[picture]).to_string();
//!         }
//!     }
//!     Err(error) => panic!("{error}\n{}", error.pointer(text)),
//! }
//! ```

mod grammar;
mod operations;
mod placed;
mod value;

use core::fmt;
use core::str::FromStr;

pub use operations::{Operation, operations};
use value::{Argument, Value};

use crate::algebra::parse::Cursor;
use crate::algebra::{DynLayout, DynSwizzle, DynSwizzled, ParseError, Tiler};
use crate::picture::Picture;

/// The deepest nesting of calls, tilers, tensors and quotations in an expression.
pub const MAX_NESTING: usize = 24;

/// The value of an expression. `Display` gives it alone, on one line.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    value: Value,
    /// In place of the picture of the value's offsets.
    picture: Option<Picture>,
}

impl Answer {
    /// The answer, if it is a layout, swizzled or not. Its offsets count from [`offset`](Self::offset).
    ///
    /// There is none if that offset is under a swizzle, as the two cannot be parted.
    pub fn layout(&self) -> Option<DynSwizzled> {
        match self.value {
            Value::Layout(placed) if placed.start() == 0 || !placed.is_swizzled() => {
                Some(*placed.swizzled())
            }
            _ => None,
        }
    }

    /// Where a tile or a slice starts, before any swizzle. It is 0 for every other answer.
    pub fn offset(&self) -> usize {
        match self.value {
            Value::Layout(placed) => placed.start(),
            _ => 0,
        }
    }

    /// What there is to see of the answer. Numbers, truth values, tilers and bare swizzles have none.
    pub fn picture(&self) -> Option<Picture> {
        self.picture.or(match self.value {
            Value::Layout(placed) => Some(Picture::offsets_from(placed.swizzled(), placed.start())),
            _ => None,
        })
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Evaluates a layout, a swizzle, `a o b`, or a call of one of the [`operations`] on expressions.
///
/// Layouts, tilers and tensors may be written as CuTe prints them, from C++ or from Python.
///
/// # Errors
/// If the text is malformed, nests deeper than [`MAX_NESTING`], or asks what the algebra refuses.
pub fn evaluate(text: &str) -> Result<Answer, ParseError> {
    let (answer, argument) = read(text)?;
    // With nothing to say otherwise, a bare tuple is a shape.
    Ok(match answer.value {
        Value::Numbers(shape) if shape.skips() => Value::Tiler(argument.tiler()?).into(),
        Value::Numbers(shape) if shape.as_number().is_none() => {
            Value::Layout(argument.placed()?).into()
        }
        _ => answer,
    })
}

fn read(text: &str) -> Result<(Answer, Argument), ParseError> {
    Cursor::pasted(text, |cursor| {
        let position = cursor.position();
        let answer = grammar::answer(cursor)?;
        let value = answer.value;
        Ok((answer, Argument { value, position }))
    })
}

macro_rules! from_str {
    ($($(#[$doc:meta])* $type:ty => $kind:ident,)*) => {$(
        $(#[$doc])*
        impl FromStr for $type {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                read(text)?.1.$kind()
            }
        }
    )*};
}

from_str! {
    /// Reads `shape:stride`, a bare shape with [packed](DynLayout::packed) strides, or any other
    /// text that [`evaluate`] takes for a layout with no swizzle and no offset.
    DynLayout => layout,
    /// Reads `Sw<bits,base,shift>`, or any other text that [`evaluate`] takes for a swizzle.
    DynSwizzle => swizzle,
    /// Reads `Sw<bits,base,shift> o layout`, or any other text that [`evaluate`] takes for a
    /// layout with no offset.
    DynSwizzled => swizzled,
    /// Reads `<a,b,…>`, a layout, a bare [shape](Tiler::shape), or a tiler as CuTe prints it.
    Tiler => tiler,
}
