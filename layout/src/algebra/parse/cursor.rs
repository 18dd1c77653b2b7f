//! Steps through text by names, numbers and signs.

use super::error::{Cause, ParseError};

const RUN_TIME_VALUE: Cause =
    Cause::Refused("'?' is a run-time value, and needs a number in its place");
pub(super) const BASIS_STRIDE: Cause = Cause::Refused(
    "a basis stride, such as 1@0, gives coordinates, and a layout here gives offsets",
);
const FRACTION: Cause = Cause::Refused("extents and strides cannot be fractions");

/// A place in the text.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
}

/// White space, and the marks of no width that come along when text is pasted.
pub(super) fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}')
}

/// The sign that a typeset or full-width one stands for. Every quotation mark is `"`.
pub(super) fn plain(c: char) -> char {
    match c {
        '\'' | '`' | '‘' | '’' | '“' | '”' => '"',
        '−' | '–' => '-',
        '⟨' | '〈' => '<',
        '⟩' | '〉' => '>',
        '◦' | '○' => '∘',
        '（' => '(',
        '）' => ')',
        '，' => ',',
        '：' => ':',
        _ => c,
    }
}

impl<'a> Cursor<'a> {
    /// The place `position` bytes into `text`.
    pub(super) fn new(text: &'a str, position: usize) -> Self {
        let mut cursor = Self { text, rest: text };
        cursor.advance(position);
        cursor
    }

    pub(crate) fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub(crate) fn rest(&self) -> &'a str {
        self.rest
    }

    /// The text that has been passed.
    pub(crate) fn passed(&self) -> &'a str {
        &self.text[..self.position()]
    }

    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start_matches(is_blank);
    }

    pub(crate) fn is_at(&self, sign: char) -> bool {
        self.rest.starts_with(|c| plain(c) == sign)
    }

    /// Passes `token` if it is next.
    pub(crate) fn eat(&mut self, token: &str) -> bool {
        let mut ahead = self.rest.chars();
        let found = token.chars().all(|c| ahead.next().map(plain) == Some(c));
        if found {
            self.advance(self.rest.len() - ahead.as_str().len());
        }
        found
    }

    /// Whether a parenthesis is next that holds layouts or calls, as in the tiler `(4:2,_)`.
    pub(crate) fn is_at_tuple_of_layouts(&self) -> bool {
        if !self.is_at('(') {
            return false;
        }
        let (mut level, mut found, mut before) = (0_usize, false, ' ');
        for (index, c) in self.rest.char_indices() {
            found |= plain(c) == ':' || (plain(c) == '(' && before.is_ascii_alphabetic());
            before = c;
            match plain(c) {
                '(' => level += 1,
                ')' if level > 1 => level -= 1,
                ')' => {
                    let after = Self::new(self.text, self.position() + index + c.len_utf8());
                    return found && !after.is_at(':');
                }
                _ => {}
            }
        }
        false
    }

    pub(crate) fn expect(&mut self, token: &str, what: &'static str) -> Result<(), ParseError> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(what))
        }
    }

    pub(crate) fn expected(&self, what: &'static str) -> ParseError {
        match self.rest.chars().next() {
            Some(found) => Cause::Unexpected(what, found),
            None => Cause::EndedEarly(what),
        }
        .at(self.position())
    }

    /// Passes a name, if one is next.
    pub(crate) fn name(&mut self) -> Option<&'a str> {
        if !self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return None;
        }
        Some(self.take_while(|c| c.is_ascii_alphanumeric() || c == '_'))
    }

    pub(super) fn take_while(&mut self, accept: fn(char) -> bool) -> &'a str {
        let taken = &self.rest[..self.rest.len() - self.rest.trim_start_matches(accept).len()];
        self.advance(taken.len());
        taken
    }

    /// A number up to `largest`, and whether it is negative. CuTe prints static ones as `_8`.
    pub(super) fn signed_number(
        &mut self,
        largest: usize,
        what: &'static str,
    ) -> Result<(usize, bool), ParseError> {
        let start = self.position();
        self.eat("_");
        let negative = self.eat("-");
        let digits = self.take_while(|c| c.is_ascii_digit());
        match digits.parse() {
            _ if self.is_at('?') => Err(RUN_TIME_VALUE.at(self.position())),
            Ok(_) if self.is_at('@') => Err(BASIS_STRIDE.at(start)),
            Ok(_) if self.is_at('/') && !self.rest.starts_with("//") => Err(FRACTION.at(start)),
            Ok(number) if number <= largest => Ok((number, negative)),
            _ if digits.is_empty() => Err(self.expected(what)),
            _ => Err(Cause::NumberTooLarge(largest).at(start)),
        }
    }

    pub(crate) fn number(
        &mut self,
        largest: usize,
        what: &'static str,
    ) -> Result<usize, ParseError> {
        let start = self.position();
        match self.signed_number(largest, what)? {
            (number, false) => Ok(number),
            _ => Err(Cause::Refused("extents, strides and indices cannot be negative").at(start)),
        }
    }
}
