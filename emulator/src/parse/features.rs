//! Refuses a module that uses something newer than its `.version` or `.target`, as `ptxas` does.

use tilewright_isa::{Feature, Target, Version};

use super::lexer::{Token, Tokens};
use super::{Routine, Syntax};
use crate::Error;

/// What a module's `.version` and `.target` say.
pub(super) struct Header {
    pub(super) version: Version,
    pub(super) target: Target,
    pub(super) target_line: u32,
}

pub(super) fn check(
    syntax: &Syntax<'_>,
    tokens: &Tokens<'_>,
    header: &Header,
) -> Result<(), Error> {
    let check = |text: &str, operands, line| {
        let verdict = Feature::new(text, operands).check(header.version, header.target);
        verdict.map_err(|why| Error::parse(line, why))
    };
    check(&header.target.to_string(), 0, header.target_line)?;
    let mut checked = rustc_hash::FxHashSet::default();
    for routine in &syntax.routines {
        if routine.is_entry {
            let bytes = parameter_bytes(routine);
            check(".entry", bytes, routine.line).map_err(|error| match error {
                Error::Parse { line, message } => {
                    Error::parse(line, format!("with {bytes} bytes of parameters, {message}"))
                }
                other => other,
            })?;
        }
        for statement in routine.body.iter().flat_map(|body| &body.statements) {
            let (name, operands) = (statement.name, statement.operands.len());
            if checked.insert((name, &statement.modifiers, operands)) {
                let opcode = [&[name], &statement.modifiers[..]].concat().join(".");
                check(&opcode, operands, statement.line)?;
            }
        }
    }
    // Directives, types and special registers need the same wherever they stand.
    let mut checked = rustc_hash::FxHashSet::default();
    tokens.all().try_for_each(|(token, line)| match token {
        Token::Dotted(word) if checked.insert(word) => check(&format!(".{word}"), 0, line),
        Token::Name(name) if name.starts_with('%') && checked.insert(name) => check(name, 0, line),
        _ => Ok(()),
    })
}

fn parameter_bytes(entry: &Routine<'_>) -> usize {
    entry.parameters.iter().fold(0, |end: usize, declared| {
        let size = declared.size().unwrap_or(0).min(u32::MAX.into());
        end.next_multiple_of(declared.alignment as usize) + size as usize
    })
}
