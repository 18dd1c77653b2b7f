//! What comes along when a layout is copied from a program's output: a label before it, and
//! punctuation, a comment or a table of values after it.

use core::ops::Range;

use super::cursor::{is_blank, plain};
use super::{Cursor, ParseError};

/// Labels and quotations, as in `Out[3]: "sA: layout = …"`.
const MAX_WRAPPINGS: usize = 4;

impl<'a> Cursor<'a> {
    /// Reads `text` with `read`. It is unwrapped only if it cannot be read as it is.
    pub(crate) fn pasted<T>(
        text: &'a str,
        read: impl Fn(&mut Self) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        let (mut start, mut wrappings) = (Self::new(text, 0), 0);
        loop {
            // Prompts and comment marks.
            while [">>>", ">??", "//", "#"].iter().any(|mark| start.eat(mark)) {}
            let mut cursor = start;
            let result = read(&mut cursor).and_then(|value| cursor.end().map(|()| value));
            if result.is_ok() || wrappings == MAX_WRAPPINGS {
                return result;
            }
            let Some(inside) = quotation(start.rest()).or_else(|| labelled(start.rest())) else {
                return result;
            };
            let at = start.position();
            start = Self::new(&text[..at + inside.end], at + inside.start);
            wrappings += 1;
        }
    }

    /// Passes the values that Python prints after a tensor's layout, if they are next.
    pub(crate) fn eat_data(&mut self) -> bool {
        let mut ahead = *self;
        ahead.eat(",");
        ahead.eat("data");
        let found = ahead.eat("=") && is_values(ahead.rest(), "+-=.,()[]");
        if found {
            ahead.take_while(|_| true);
            *self = ahead;
        }
        found
    }

    /// Whether the rest is what C++'s `print_layout` or `print_tensor` puts under its first line.
    fn is_at_table(mut self) -> bool {
        let has_colon = self.eat(":");
        let blanks = self.passed().rsplit(|c| !is_blank(c)).next();
        let is_new_line = blanks.is_some_and(|blanks| blanks.contains('\n'));
        // A lone number could be a mistake, or the end of a line that was wrapped.
        let is_table = match self.rest().split_whitespace().take(2).count() {
            0 => true,
            1 => has_colon && is_new_line,
            _ => has_colon || is_new_line || self.rest().contains("+--"),
        };
        is_table && is_values(self.rest(), "+-|=.")
    }

    fn end(mut self) -> Result<(), ParseError> {
        let error = self.expected("the end");
        // Only what has strides is printed with values.
        if self.passed().contains(':') && (self.is_at_table() || self.eat_data()) {
            return Ok(());
        }
        let _ = self.eat(",") || self.eat(";") || self.eat(".");
        if self.eat("//") || self.eat("#") {
            self.take_while(|c| c != '\n');
        }
        if self.rest().is_empty() {
            Ok(())
        } else {
            Err(error)
        }
    }
}

/// Whether the text is numbers between these signs, and so holds no more of an expression.
fn is_values(text: &str, signs: &str) -> bool {
    let is_sign = |c: char| c.is_ascii_digit() || is_blank(c) || signs.contains(c);
    text.split(is_sign)
        .all(|word| matches!(word, "" | "e" | "E" | "nan" | "inf"))
}

/// The part inside, if all of the text is one quotation.
fn quotation(text: &str) -> Option<Range<usize>> {
    let is_mark = |c| plain(c) == '"';
    let opened = text.strip_prefix(is_mark)?.trim_start_matches(is_mark);
    let inside = opened.trim_end_matches(is_blank).strip_suffix(is_mark)?;
    let inside = inside.trim_end_matches(is_mark);
    let start = text.len() - opened.len();
    (!inside.contains(is_mark)).then_some(start..start + inside.len())
}

/// The part after a label such as `sA:` or `tile (M,K) =`, if the text starts with one.
fn labelled(text: &str) -> Option<Range<usize>> {
    let (mut level, mut has_word) = (0_usize, false);
    let (index, sign) = text.char_indices().find(|&(_, c)| {
        match plain(c) {
            '(' | '[' => level += 1,
            ')' | ']' => level = level.saturating_sub(1),
            _ => has_word |= level == 0 && c.is_alphabetic(),
        }
        level == 0 && matches!(plain(c), ':' | '=')
    })?;
    let (label, rest) = (&text[..index], &text[index + sign.len_utf8()..]);
    let is_expression = label.contains(['<', '?', '\n'])
        || label.chars().any(|c| matches!(plain(c), '∘' | '"'))
        || label.contains(" o ");
    // The colon of `sA (4,8):(8,1)` or of `M:1` is a layout's own.
    let has_strides = rest.contains([':', '：']) || rest.contains("Layout(");
    let last_word = label.split_whitespace().next_back()?;
    let ends_in_name = last_word.starts_with(char::is_alphabetic) && !last_word.ends_with(')');
    let ends_label = match (sign, ends_in_name) {
        ('=', _) => true,
        (_, true) => has_strides || rest.starts_with(is_blank),
        (_, false) => has_strides && rest.starts_with(is_blank),
    };
    (has_word && !is_expression && ends_label && !rest.starts_with(':'))
        .then_some(text.len() - rest.len()..text.len())
}
