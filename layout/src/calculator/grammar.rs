//! Reads expressions, and the forms in which CuTe prints layouts, tilers and tensors.
//!
//! Nothing is read twice but for a look ahead, and every recursion counts towards [`MAX_NESTING`].
//! Values are large, so the functions that recur hold few of them.

use super::operations::{COMPOSITION, Operation, operations};
use super::placed::Placed;
use super::value::{Argument, Value};
use super::{Answer, MAX_NESTING};
use crate::algebra::parse::{Cause, Cursor, Literal, Pointer};
use crate::algebra::{ParseError, Tiler};
use crate::picture::Picture;

/// The most arguments that an operation takes.
const MAX_ARGUMENTS: usize = 4;

type Read = Result<Value, ParseError>;

pub(super) fn answer(cursor: &mut Cursor<'_>) -> Result<Answer, ParseError> {
    let mut reader = Reader {
        cursor,
        nesting: 0,
        picture: None,
    };
    Ok(Answer {
        value: reader.expression()?,
        picture: reader.picture,
    })
}

struct Reader<'a, 'text> {
    cursor: &'a mut Cursor<'text>,
    nesting: usize,
    /// That of the last operation, unless its value became an argument.
    picture: Option<Picture>,
}

impl Reader<'_, '_> {
    fn expression(&mut self) -> Read {
        let position = self.cursor.position();
        if self.nesting > MAX_NESTING {
            return Err(Cause::TooNested(MAX_NESTING).at(position));
        }
        self.nesting += 1;
        let mut outer = Argument {
            value: self.term()?,
            position,
        };
        loop {
            let sign = self.cursor.position();
            if !self.cursor.eat_compose() {
                self.nesting -= 1;
                return Ok(outer.value);
            }
            let offset = self.cursor.inner_offset().unwrap_or(0);
            let inner = Argument {
                position: self.cursor.position(),
                value: self.term()?,
            };
            outer.value = self.compose(&outer, offset, &inner, sign)?;
        }
    }

    fn argument(&mut self) -> Result<Argument, ParseError> {
        let position = self.cursor.position();
        let value = self.expression();
        self.picture = None;
        value.map(|value| Argument { value, position })
    }

    fn term(&mut self) -> Read {
        let position = self.cursor.position();
        if let Some(pointer) = self.cursor.pointer()? {
            if !self.cursor.eat_compose() {
                return Err(self.cursor.expected("'o' and a layout after the pointer"));
            }
            return self.tensor(&pointer, position);
        }
        if let Some(swizzle) = self.cursor.swizzle()? {
            return Ok(Value::Swizzle(swizzle));
        }
        if self.cursor.eat("\"") {
            let value = self.expression();
            self.cursor.eat("\\n");
            return self.closed(value, "\"", "the closing quotation mark");
        }
        if self.cursor.eat("<cutlass.") {
            let reason = "this is a Python object's address: print the object itself";
            return Err(Cause::Refused(reason).at(position));
        }
        if self.cursor.eat("<") {
            return self.tiler(Tiler::EMPTY, ">", "',' or '>'");
        }
        if self.cursor.eat("[") {
            return self.tiler(Tiler::EMPTY, "]", "';' or ']'");
        }
        if self.cursor.is_at_tuple_of_layouts() {
            return self.parenthesis();
        }
        for namespace in ["!cute.", "#cute.", "cute.", "cute::"] {
            self.cursor.eat(namespace);
        }
        if !self.cursor.clone().eat_skip()
            && let Some(name) = self.cursor.name()
        {
            return self.named(name, position);
        }
        literal(self.cursor)
    }

    fn closed(&mut self, value: Read, sign: &str, what: &'static str) -> Read {
        if value.is_ok() {
            self.cursor.expect(sign, what)?;
        }
        value
    }

    /// Adds modes to `tiler` up to the sign that closes it.
    fn tiler(&mut self, mut tiler: Tiler, close: &str, what: &'static str) -> Read {
        while !self.cursor.clone().eat(close) {
            add_mode(&mut tiler, &self.argument()?)?;
            if !(self.cursor.eat(",") || close == "]" && self.cursor.eat(";")) {
                break;
            }
        }
        self.closed(Ok(Value::Tiler(tiler)), close, what)
    }

    /// Reads a tiler as CuTe prints it, such as `(4:2,_)`, or an expression in parentheses.
    fn parenthesis(&mut self) -> Read {
        self.cursor.eat("(");
        let first = self.argument()?;
        // C++ prints a tiler of one mode with no comma, but never with a name or an `o` in it.
        let text = &self.cursor.passed()[first.position..];
        if text.contains(|c: char| c.is_ascii_alphabetic() || c == '∘') && self.cursor.eat(")") {
            return Ok(first.value);
        }
        if !self.cursor.is_at(')') {
            self.cursor.expect(",", "',' or ')'")?;
        }
        let mut tiler = Tiler::EMPTY;
        add_mode(&mut tiler, &first)?;
        self.tiler(tiler, ")", "',' or ')'")
    }

    /// Reads what follows a name.
    fn named(&mut self, name: &str, position: usize) -> Read {
        if let Some(operation) = operations().iter().find(|known| known.name() == name) {
            return self.call(operation, position);
        }
        let reason = match name {
            "Layout" if self.cursor.is_at('<') => {
                "this is a layout's C++ type: give what print() shows of it"
            }
            "Layout" => {
                return (self.cursor.layout_arguments()).map(|layout| Value::Layout(layout.into()));
            }
            "ComposedLayout" => return self.composed_layout(position),
            "tensor" if self.cursor.eat("(") => {
                let value = self.contents(name, position);
                if self.cursor.eat_data() {
                    return value;
                }
                return self.closed(value, ")", "', data=' or ')'");
            }
            "tensor" | "Tensor" | "tensor_value" | "memref" | "coord_tensor" | "layout"
            | "composed_layout" | "swizzle" | "tile" | "shape" | "coord"
                if self.cursor.eat("<") =>
            {
                let value = self.contents(name, position);
                return self.closed(value, ">", "'>'");
            }
            "Tiled" | "TiledCopy" | "TiledMMA" | "ThrCopy" | "ThrMMA" | "Copy" | "Copy_Atom"
            | "MMA" | "MMA_Atom" => "a copy or an MMA holds several layouts: give the line of one",
            _ => "there is no operation of this name",
        };
        Err(Cause::Refused(reason).at(position))
    }

    /// Reads what Python prints inside `tensor<…>` and its like.
    fn contents(&mut self, name: &str, position: usize) -> Read {
        let pointer = match name {
            "memref" => Some(self.cursor.memref()?),
            "coord_tensor" => Some(self.cursor.quoted_counter()?),
            _ => self.cursor.bare_pointer(),
        };
        match pointer {
            Some(pointer) => self.tensor(&pointer, position),
            None => self.expression(),
        }
    }

    /// Reads the layout that follows a pointer.
    fn tensor(&mut self, pointer: &Pointer, position: usize) -> Read {
        let inner = self.argument()?;
        let outer = Argument {
            value: Value::Swizzle(pointer.swizzle),
            position,
        };
        self.compose(&outer, pointer.offset, &inner, position)
    }

    /// Reads Python's `(outer, offset, inner)`.
    fn composed_layout(&mut self, position: usize) -> Read {
        self.cursor.expect("(", "'('")?;
        let outer = self.argument()?;
        self.cursor.expect(",", "','")?;
        let offset = self.cursor.number(usize::MAX, "an offset")?;
        self.cursor.expect(",", "','")?;
        let inner = self.argument()?;
        self.cursor.expect(")", "')'")?;
        self.compose(&outer, offset, &inner, position)
    }

    fn call(&mut self, operation: &Operation, position: usize) -> Read {
        self.cursor.expect("(", "'('")?;
        let mut arguments = [Argument {
            value: Value::Truth(false),
            position,
        }; MAX_ARGUMENTS];
        let mut count = 0;
        while !self.cursor.is_at(')') {
            if count == *operation.arity.end() {
                return Err(Cause::Arguments(operation.form()).at(self.cursor.position()));
            }
            arguments[count] = self.argument()?;
            count += 1;
            if !self.cursor.eat(",") {
                break;
            }
        }
        let end = self.cursor.position();
        self.cursor.expect(")", "',' or ')'")?;
        if count < *operation.arity.start() {
            return Err(Cause::Arguments(operation.form()).at(end));
        }
        self.apply(operation, &arguments[..count], position)
    }

    /// CuTe's `outer o offset o inner`, which is `outer(offset + inner(c))`.
    fn compose(
        &mut self,
        outer: &Argument,
        offset: usize,
        inner: &Argument,
        position: usize,
    ) -> Read {
        let refused = |reason| Err(Cause::Refused(reason).at(position));
        let mut inner = *inner;
        // A second swizzle is the better reason to refuse.
        if offset > 0 && !(outer.is_swizzled() && inner.is_swizzled()) {
            if !matches!(outer.value, Value::Swizzle(_)) {
                return refused(
                    "in 'a o n o b', n is an offset, and must be 0 unless a is a swizzle; as a layout, write n:1",
                );
            }
            if inner.is_swizzled() {
                return refused("an offset cannot be added after a swizzle");
            }
            inner.value = moved(&inner.placed()?, offset, position)?;
        }
        self.apply(&COMPOSITION, &[*outer, inner], position)
    }

    fn apply(&mut self, operation: &Operation, arguments: &[Argument], position: usize) -> Read {
        let answer = operation.apply(arguments, position)?;
        self.picture = answer.picture;
        Ok(answer.value)
    }
}

fn literal(cursor: &mut Cursor<'_>) -> Read {
    let position = cursor.position();
    match cursor.literal()? {
        Literal::Numbers(numbers) => Ok(Value::Numbers(numbers)),
        Literal::Layout(layout) if cursor.eat("at offset") => moved(
            &layout.into(),
            cursor.number(usize::MAX, "a number")?,
            position,
        ),
        Literal::Layout(layout) => Ok(Value::Layout(layout.into())),
    }
}

fn moved(layout: &Placed, by: usize, position: usize) -> Read {
    let moved = layout.moved(by).map(Value::Layout);
    moved.map_err(|error| Cause::Algebra(error).at(position))
}

fn add_mode(tiler: &mut Tiler, mode: &Argument) -> Result<(), ParseError> {
    let longer = tiler.with_mode(&mode.tiler()?);
    *tiler = longer.map_err(|error| Cause::Algebra(error).at(mode.position))?;
    Ok(())
}
