//! Reads the parts of CuTe's notation. The calculator puts them together.

mod cursor;
mod error;
mod pasted;
mod pointer;

use core::fmt;

pub(crate) use cursor::Cursor;
pub(crate) use error::Cause;
pub use error::ParseError;
pub(crate) use pointer::Pointer;

use super::builder::Builder;
use super::{DynLayout, DynSwizzle, MAX_LEAVES, Nested, Tiler};
use crate::message;

const MISPLACED_SKIP: Cause = Cause::Refused("'_' can stand only in a tiler or a coordinate");

/// A nested tuple of numbers: a shape, a stride or a coordinate.
///
/// They are held as the strides of leaves of extent 1, where no number can overflow anything.
/// A `_` is a leaf of extent 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Numbers(DynLayout);

impl Numbers {
    pub(crate) fn from_number(number: usize) -> Self {
        Self(DynLayout::leaf(1, number))
    }

    pub(crate) fn as_number(&self) -> Option<usize> {
        (self.0.depth == 0 && !self.skips()).then_some(self.0.strides[0])
    }

    /// Whether it is, or holds, a `_`.
    pub(crate) fn skips(&self) -> bool {
        self.0.size == 0
    }

    pub(crate) fn as_coordinate(&self) -> &DynLayout {
        &self.0
    }

    pub(crate) fn rank(&self) -> usize {
        self.0.rank
    }

    pub(crate) fn mode(&self, index: usize) -> Self {
        Self(self.0.mode(index))
    }

    /// The layout of this shape with default strides.
    pub(crate) fn packed(&self) -> Result<DynLayout, Cause> {
        if self.skips() {
            return Err(MISPLACED_SKIP);
        }
        let shape = self.0.with_leaves(&self.0.strides, &[0; MAX_LEAVES]);
        Ok(shape.map_err(Cause::Algebra)?.packed())
    }

    /// Tiles of this shape, mode by mode at every depth.
    pub(crate) fn tiler(&self) -> Result<Tiler, Cause> {
        if !self.skips() {
            return Ok(Tiler::shape(&self.packed()?));
        }
        if self.0.depth == 0 {
            return Ok(Tiler::SKIP);
        }
        (0..self.rank()).try_fold(Tiler::EMPTY, |tiler, index| {
            let mode = self.mode(index).tiler()?;
            tiler.with_mode(&mode).map_err(Cause::Algebra)
        })
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(message!("{}", Nested::strides(&self.0)).as_str())
    }
}

/// What starts with a number or a parenthesis.
pub(crate) enum Literal {
    Numbers(Numbers),
    Layout(DynLayout),
}

impl Cursor<'_> {
    /// Reads nested numbers. `visit` receives where each parenthesis and number starts.
    fn numbers(
        &mut self,
        builder: &mut Builder,
        visit: &mut dyn FnMut(usize),
    ) -> Result<(), ParseError> {
        let start = self.position();
        visit(start);
        if !self.eat("(") {
            if self.eat_skip() {
                builder.leaf(0, 0);
            } else {
                builder.leaf(1, self.number(usize::MAX, "a number or '('")?);
            }
            return builder
                .status()
                .map_err(|error| Cause::Algebra(error).at(start));
        }
        builder.open();
        builder
            .status()
            .map_err(|error| Cause::Algebra(error).at(start))?;
        while !self.is_at(')') {
            self.numbers(builder, visit)?;
            if !self.eat(",") {
                break;
            }
        }
        visit(self.position());
        builder.close();
        self.expect(")", "',' or ')'")
    }

    /// Passes `_`, or what else CuTe calls it, if that is next.
    pub(crate) fn eat_skip(&mut self) -> bool {
        let mut ahead = *self;
        let found = if ahead.eat("_") {
            !ahead.rest().starts_with(|c: char| c.is_ascii_digit()) && !ahead.is_at('-')
        } else {
            matches!(ahead.name(), Some("None" | "X"))
        };
        if found {
            *self = ahead;
        }
        found
    }

    fn tuple(&mut self, visit: &mut dyn FnMut(usize)) -> Result<DynLayout, ParseError> {
        let (start, mut builder) = (self.position(), Builder::new());
        self.numbers(&mut builder, visit)?;
        builder
            .finish()
            .map_err(|error| Cause::Algebra(error).at(start))
    }

    /// Reads `numbers` or `shape:stride`.
    pub(crate) fn literal(&mut self) -> Result<Literal, ParseError> {
        let start = self.position();
        let shape = self.tuple(&mut |_| {})?;
        if self.eat(":") {
            self.strides(&shape, start).map(Literal::Layout)
        } else {
            Ok(Literal::Numbers(Numbers(shape)))
        }
    }

    /// Reads the `(shape, stride)` of Python's `Layout(…)`. The stride may be left out.
    pub(crate) fn layout_arguments(&mut self) -> Result<DynLayout, ParseError> {
        self.expect("(", "'('")?;
        let start = self.position();
        let shape = self.tuple(&mut |_| {})?;
        let layout = if self.eat(",") {
            self.strides(&shape, start)?
        } else {
            Numbers(shape).packed().map_err(|cause| cause.at(start))?
        };
        self.expect(")", "')'")?;
        Ok(layout)
    }

    /// Reads the strides of a shape whose text began at `start`.
    fn strides(&mut self, shape: &DynLayout, start: usize) -> Result<DynLayout, ParseError> {
        let mut again = *self;
        let stride = self.tuple(&mut |_| {})?;
        if let Some(differing) = shape
            .tokens
            .iter()
            .zip(&stride.tokens)
            .position(|(a, b)| a != b)
        {
            let (mut token, mut place) = (0, start);
            again.tuple(&mut |position| {
                if token <= differing {
                    place = position;
                }
                token += 1;
            })?;
            return Err(Cause::Refused("the stride does not nest as the shape does").at(place));
        }
        if Numbers(*shape).skips() || Numbers(stride).skips() {
            return Err(MISPLACED_SKIP.at(start));
        }
        let layout = shape.with_leaves(&shape.strides, &stride.strides);
        layout.map_err(|error| Cause::Algebra(error).at(start))
    }

    /// Reads `Sw<3,4,3>`, or `S<…>`, `Swizzle<…>`, `Swizzle(…)` or `SW_3_4_3`, if one is next.
    pub(crate) fn swizzle(&mut self) -> Result<Option<DynSwizzle>, ParseError> {
        const LARGEST: usize = usize::BITS as usize;
        let (start, mut ahead) = (self.position(), *self);
        let close = match ahead.name() {
            // Each number then starts with a `_`, as a static one does.
            Some(name) if name.starts_with("SW_") && self.eat("SW") => None,
            Some("Swizzle") if ahead.eat("(") => Some((")", "')'")),
            Some("S") if ahead.eat("<") => Some((">", "'>'")),
            Some("Sw" | "Swizzle") => Some(ahead.expect("<", "'<'").map(|()| (">", "'>'"))?),
            _ => return Ok(None),
        };
        if close.is_some() {
            *self = ahead;
        }
        let mut field = || {
            let number = self.number(LARGEST, "a number")?;
            close.map_or(Ok(()), |_| self.expect(",", "','"))?;
            Ok(number as u32)
        };
        let (bits, base) = (field()?, field()?);
        let (distance, negative) = self.signed_number(LARGEST, "a number")?;
        close.map_or(Ok(()), |(sign, what)| self.expect(sign, what))?;
        let shift = if negative {
            -(distance as i32)
        } else {
            distance as i32
        };
        DynSwizzle::new(bits, base, shift)
            .map(Some)
            .map_err(|error| Cause::Algebra(error).at(start))
    }

    /// Passes the sign of composition, if it is next.
    pub(crate) fn eat_compose(&mut self) -> bool {
        self.eat("o") || self.eat("∘")
    }

    /// Passes the `n o` in CuTe's `outer o n o inner`, if that is next.
    pub(crate) fn inner_offset(&mut self) -> Option<usize> {
        let mut ahead = *self;
        // An offset with static and run-time bits is printed as `M_0|(8&56)=8`.
        if ahead.eat("M_") {
            ahead.take_while(|c| c.is_ascii_digit() || "|(&)".contains(c));
            ahead.eat("=");
        }
        let offset = ahead.number(usize::MAX, "").ok()?;
        ahead.eat_compose().then(|| {
            *self = ahead;
            offset
        })
    }
}
