//! Reads PTX into a syntax tree. What an instruction means is left to `decode`.

mod body;
mod declaration;
mod features;
mod lexer;
mod operand;

use std::collections::HashMap;

use tilewright_isa::Version;

pub(crate) use body::{Body, Label, Statement};
pub(crate) use declaration::Declaration;
use features::Header;
use lexer::{Token, Tokens};
pub(crate) use operand::Operand;

use crate::Error;

#[derive(Default)]
pub(crate) struct Syntax<'a> {
    pub(crate) target: &'a str,
    pub(crate) files: HashMap<u32, String>,
    pub(crate) variables: Vec<Declaration<'a>>,
    pub(crate) routines: Vec<Routine<'a>>,
}

/// An `.entry` or a `.func`.
pub(crate) struct Routine<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_entry: bool,
    pub(crate) results: Vec<Declaration<'a>>,
    pub(crate) parameters: Vec<Declaration<'a>>,
    /// Such as `.maxntid`, with their numbers.
    pub(crate) directives: HashMap<&'a str, Vec<u32>>,
    pub(crate) body: Option<Body<'a>>,
    pub(crate) line: u32,
}

pub(crate) fn parse(text: &str) -> Result<Syntax<'_>, Error> {
    let tokens = &mut Tokens::new(text)?;
    let mut syntax = Syntax::default();
    // A module that states no version is not held to one.
    let (mut version, mut target_line) = (Version(u32::MAX, 0), 1);
    while tokens.peek() != Token::End {
        let line = tokens.line();
        if declaration::starts_declaration(tokens.peek()) {
            syntax.variables.extend(declaration::declarations(tokens)?);
            continue;
        }
        match tokens
            .dotted()
            .ok_or_else(|| tokens.expected("a directive"))?
        {
            "visible" | "extern" | "weak" | "common" => {}
            "version" => {
                let Token::Number(number) = tokens.peek() else {
                    return Err(tokens.expected("a version, such as 8.0"));
                };
                version = number.parse().map_err(|why| Error::parse(line, why))?;
                tokens.advance();
            }
            "target" => {
                (syntax.target, target_line) = (tokens.name()?, line);
                while tokens.eat(',') {
                    tokens.name()?;
                }
            }
            "address_size" => {
                if tokens.count()? != 64 {
                    return Err(Error::parse(line, "only 64-bit addresses are supported"));
                }
            }
            "file" => {
                syntax.files.insert(tokens.count()?, file_name(tokens)?);
            }
            "section" => tokens.skip_past('}')?,
            "pragma" => tokens.skip_past(';')?,
            kind @ ("entry" | "func") => syntax.routines.push(routine(tokens, kind == "entry")?),
            other => return Err(Error::parse(line, format!("unknown directive `.{other}`"))),
        }
    }
    if syntax.target.is_empty() {
        return Err(Error::parse(
            1,
            "there is no `.target` directive, so this is not a PTX module",
        ));
    }
    let header = Header {
        version,
        target: (syntax.target.parse()).map_err(|why| Error::parse(target_line, why))?,
        target_line,
    };
    features::check(&syntax, tokens, &header)?;
    Ok(syntax)
}

/// A path, or a directory and a path; a time stamp and a size may follow.
fn file_name(tokens: &mut Tokens<'_>) -> Result<String, Error> {
    let first = tokens
        .text()
        .ok_or_else(|| tokens.expected("a file name"))?;
    let path = match tokens.text() {
        Some(name) => std::path::Path::new(first).join(name).display().to_string(),
        None => first.to_owned(),
    };
    while tokens.eat(',') {
        tokens.advance();
    }
    Ok(unescape(&path))
}

/// LLVM writes each byte outside ASCII as three octal digits.
fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4)
            }
            [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

fn routine<'a>(tokens: &mut Tokens<'a>, is_entry: bool) -> Result<Routine<'a>, Error> {
    let parameters = |tokens: &mut Tokens<'a>| {
        if tokens.eat('(') {
            tokens.list(')', declaration::parameter)
        } else {
            Ok(Vec::new())
        }
    };
    let line = tokens.line();
    let (results, name, parameters) = (parameters(tokens)?, tokens.name()?, parameters(tokens)?);
    let mut directives = HashMap::new();
    while let Some(directive) = tokens.dotted() {
        let mut numbers = Vec::new();
        if directive == "pragma" {
            tokens.skip_past(';')?;
        }
        while matches!(tokens.peek(), Token::Number(_)) {
            numbers.push(tokens.count()?);
            tokens.eat(',');
        }
        directives.insert(directive, numbers);
    }
    let body = if tokens.eat(';') {
        None
    } else {
        tokens.expect('{')?;
        Some(body::body(tokens)?)
    };
    Ok(Routine {
        name,
        is_entry,
        results,
        parameters,
        directives,
        body,
        line,
    })
}
