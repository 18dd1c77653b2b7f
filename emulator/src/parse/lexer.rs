//! Splits PTX into tokens, and steps through them.

use crate::Error;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A directive or modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    Text(&'a str),
    Mark(char),
    End,
}

pub(super) struct Tokens<'a> {
    /// Each with its line; the last is `End`.
    tokens: Vec<(Token<'a>, u32)>,
    position: usize,
}

fn word_length(text: &str, number: bool) -> usize {
    let bytes = text.as_bytes();
    let mut end = 1;
    loop {
        end += match bytes[end..] {
            [b':', b':', ..] if bytes[0] == b'.' => 2,
            [b'.', ..] if number => 1,
            [b'+' | b'-', ..]
                if number && text[..end].contains('.') && text[..end].ends_with(['e', 'E']) =>
            {
                1
            }
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$".contains(&byte) => 1,
            _ => return end,
        };
    }
}

/// The length of the string that starts `text`, with its quotes.
fn string_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    let end = text[1..].find(|c| {
        let closes = c == '\n' || c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    })?;
    text[1 + end..].starts_with('"').then_some(end + 2)
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Result<Self, Error> {
        // Editors add the byte-order mark, and NVRTC the terminator.
        let mut rest = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let (mut tokens, mut line) = (Vec::new(), 1);
        while let Some(first) = rest.chars().next() {
            let unclosed = |what| Error::parse(line, format!("this {what} is never closed"));
            let length = match first {
                '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
                '/' if rest.starts_with("/*") => {
                    rest[2..].find("*/").ok_or_else(|| unclosed("comment"))? + 4
                }
                '"' => string_length(rest).ok_or_else(|| unclosed("string"))?,
                '0'..='9' => word_length(rest, true),
                'a'..='z' | 'A'..='Z' | '_' | '$' | '%' | '.' => word_length(rest, false),
                _ if first.is_ascii_punctuation() || first.is_ascii_whitespace() => 1,
                _ => {
                    return Err(Error::parse(
                        line,
                        format!("unexpected character {first:?}"),
                    ));
                }
            };
            let (word, after) = rest.split_at(length);
            rest = after;
            let token = match first {
                _ if first.is_ascii_whitespace() || first == '/' && length > 1 => {
                    line += word.bytes().filter(|&byte| byte == b'\n').count() as u32;
                    continue;
                }
                '"' => Token::Text(&word[1..length - 1]),
                '.' => Token::Dotted(&word[1..]),
                '0'..='9' => Token::Number(word),
                'a'..='z' | 'A'..='Z' | '_' | '$' | '%' => Token::Name(word),
                _ => Token::Mark(first),
            };
            tokens.push((token, line));
        }
        tokens.push((Token::End, line));
        Ok(Self {
            tokens,
            position: 0,
        })
    }

    /// Every token with its line, wherever the position is.
    pub(super) fn all(&self) -> impl Iterator<Item = (Token<'a>, u32)> {
        self.tokens.iter().copied()
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.tokens[self.position].0
    }

    pub(super) fn line(&self) -> u32 {
        self.tokens[self.position].1
    }

    pub(super) fn advance(&mut self) {
        self.position = (self.position + 1).min(self.tokens.len() - 1);
    }

    /// Takes the next token if `pick` makes something of it.
    pub(super) fn take<T>(&mut self, pick: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        pick(self.peek()).inspect(|_| self.advance())
    }

    pub(super) fn eat(&mut self, mark: char) -> bool {
        self.take(|token| (token == Token::Mark(mark)).then_some(()))
            .is_some()
    }

    pub(super) fn dotted(&mut self) -> Option<&'a str> {
        self.take(|token| {
            if let Token::Dotted(word) = token {
                Some(word)
            } else {
                None
            }
        })
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        let found = match self.peek() {
            Token::Name(word) | Token::Number(word) => format!("`{word}`"),
            Token::Dotted(word) => format!("`.{word}`"),
            Token::Text(text) => format!("{text:?}"),
            Token::Mark(mark) => format!("`{mark}`"),
            Token::End => "the end of the text".into(),
        };
        Error::parse(self.line(), format!("expected {what}, found {found}"))
    }

    pub(super) fn expect(&mut self, mark: char) -> Result<(), Error> {
        if self.eat(mark) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{mark}`")))
        }
    }

    pub(super) fn name(&mut self) -> Result<&'a str, Error> {
        self.take(|token| {
            if let Token::Name(name) = token {
                Some(name)
            } else {
                None
            }
        })
        .ok_or_else(|| self.expected("a name"))
    }

    pub(super) fn text(&mut self) -> Option<&'a str> {
        self.take(|token| {
            if let Token::Text(text) = token {
                Some(text)
            } else {
                None
            }
        })
    }

    /// A count, size or index.
    pub(super) fn count(&mut self) -> Result<u32, Error> {
        self.take(|token| match token {
            Token::Number(word) => integer(word)?.try_into().ok(),
            _ => None,
        })
        .ok_or_else(|| self.expected("a number below 2^32"))
    }

    /// Items separated by commas, up to and including `close`.
    pub(super) fn list<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(',') {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn skip_past(&mut self, mark: char) -> Result<(), Error> {
        while self.peek() != Token::Mark(mark) && self.peek() != Token::End {
            self.advance();
        }
        self.expect(mark)
    }
}

pub(super) fn integer(word: &str) -> Option<u64> {
    let word = word.strip_suffix('U').unwrap_or(word);
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', _, ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}
