//! The calculator's values, and reading one as the kind that an operation takes.

use core::fmt;

use super::Answer;
use super::placed::Placed;
use crate::algebra::parse::{Cause, Numbers};
use crate::algebra::{DynLayout, DynSwizzle, DynSwizzled, ParseError, Tiler};

#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    /// A number, a shape or a coordinate: the operation that takes it decides.
    Numbers(Numbers),
    Layout(Placed),
    Tiler(Tiler),
    Swizzle(DynSwizzle),
    Truth(bool),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbers(numbers) => numbers.fmt(f),
            Self::Layout(layout) => layout.fmt(f),
            Self::Tiler(tiler) => tiler.fmt(f),
            Self::Swizzle(swizzle) => swizzle.fmt(f),
            Self::Truth(truth) => truth.fmt(f),
        }
    }
}

impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        Self {
            value,
            picture: None,
        }
    }
}

/// A value, and where its text starts.
#[derive(Clone, Copy)]
pub(super) struct Argument {
    pub(super) value: Value,
    pub(super) position: usize,
}

impl Argument {
    fn expected(&self, kind: &'static str) -> ParseError {
        Cause::WrongKind(kind).at(self.position)
    }

    pub(super) fn number(&self) -> Result<usize, ParseError> {
        match self.value {
            Value::Numbers(numbers) => numbers.as_number(),
            _ => None,
        }
        .ok_or(self.expected("a number"))
    }

    pub(super) fn coordinate(&self) -> Result<Numbers, ParseError> {
        match self.value {
            Value::Numbers(numbers) => Ok(numbers),
            _ => Err(self.expected("a coordinate")),
        }
    }

    pub(super) fn swizzle(&self) -> Result<DynSwizzle, ParseError> {
        match self.value {
            Value::Swizzle(swizzle) => Ok(swizzle),
            _ => Err(self.expected("Sw<bits,base,shift>")),
        }
    }

    pub(super) fn placed(&self) -> Result<Placed, ParseError> {
        match self.value {
            Value::Layout(placed) => Ok(placed),
            Value::Numbers(shape) => shape
                .packed()
                .map(Placed::from)
                .map_err(|cause| cause.at(self.position)),
            _ => Err(self.expected("a layout")),
        }
    }

    pub(super) fn swizzled(&self) -> Result<DynSwizzled, ParseError> {
        let placed = self.placed()?;
        match placed.start() {
            0 => Ok(*placed.swizzled()),
            start => Err(Cause::Offset(start).at(self.position)),
        }
    }

    pub(super) fn layout(&self) -> Result<DynLayout, ParseError> {
        if self.placed()?.is_swizzled() {
            return Err(self.expected("a layout with no swizzle"));
        }
        Ok(*self.swizzled()?.layout())
    }

    pub(super) fn tiler(&self) -> Result<Tiler, ParseError> {
        match self.value {
            Value::Tiler(tiler) => Ok(tiler),
            Value::Numbers(shape) => shape.tiler().map_err(|cause| cause.at(self.position)),
            Value::Layout(_) => Ok(Tiler::whole(&self.layout()?)),
            _ => Err(self.expected("a layout, a shape or a tiler")),
        }
    }

    /// Whether it is, or has, a swizzle that moves something.
    pub(super) fn is_swizzled(&self) -> bool {
        match self.value {
            Value::Layout(placed) => placed.is_swizzled(),
            Value::Swizzle(swizzle) => swizzle.bits() > 0,
            _ => false,
        }
    }
}
