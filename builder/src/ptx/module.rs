//! Cuts a module of PTX into items, and a function's body into statements.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Error, Result, ensure};
use tilewright_isa::Version;

use super::lines::KernelFiles;
use super::statement::{Location, Statement, name_length, words};

#[derive(Default)]
pub(crate) struct Module {
    pub(super) version: Version,
    pub(super) files: KernelFiles,
    pub(super) items: Vec<Item>,
    positions: HashMap<String, Vec<usize>>,
}

/// A variable, or the declaration or definition of a function.
#[derive(Clone)]
pub(super) struct Item {
    pub(super) name: String,
    /// All but the body or the final semicolon.
    pub(super) head: String,
    pub(super) body: Option<Vec<Statement>>,
}

impl Module {
    pub(crate) fn parse(text: &str, files: KernelFiles) -> Result<Self> {
        let text = without_comments(text, &files);
        let mut reader = Reader(&text);
        let mut module = Self {
            files,
            ..Self::default()
        };
        while !reader.is_done() {
            let start = reader.0;
            module.read_item(&mut reader).with_context(|| {
                let line = start.lines().next().unwrap_or_default();
                format!("cannot read rustc's PTX, or inline PTX in it, from `{line}` on")
            })?;
        }
        Ok(module)
    }

    fn read_item(&mut self, reader: &mut Reader<'_>) -> Result<()> {
        if let Some(version) = reader.line_after(".version") {
            self.version = version.parse().map_err(Error::msg)?;
        } else if reader.take(".section") {
            reader.until('}')?;
        } else if [".target", ".address_size"]
            .iter()
            .all(|directive| reader.line_after(directive).is_none())
        {
            let item = reader.item()?;
            self.positions
                .entry(item.name.clone())
                .or_default()
                .push(self.items.len());
            self.items.push(item);
        }
        Ok(())
    }

    /// Where the declaration and the definition of a name are among the items.
    pub(super) fn positions(&self, name: &str) -> &[usize] {
        self.positions.get(name).map_or(&[], Vec::as_slice)
    }
}

impl Item {
    pub(super) fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.body.iter().flatten()
    }

    /// Every name that it mentions, but for registers.
    pub(super) fn symbols(&self) -> impl Iterator<Item = &str> {
        let operands = self
            .statements()
            .flat_map(|statement| words(statement.parts().1));
        words(&self.head)
            .chain(operands)
            .filter(|word| !matches!(word.as_bytes()[0], b'%' | b'0'..=b'9'))
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(body) = &self.body else {
            return write!(f, "{};", self.head);
        };
        writeln!(f, "\n{}\n{{", self.head)?;
        body.iter()
            .try_for_each(|statement| writeln!(f, "{statement}"))?;
        write!(f, "}}")
    }
}

/// The text that is still to be read.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn is_done(&mut self) -> bool {
        self.0 = self.0.trim_ascii_start();
        self.0.is_empty()
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.0
            .strip_prefix(prefix)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let (before, after) = self
            .0
            .split_once(end)
            .with_context(|| format!("`{end}` is missing"))?;
        self.0 = after;
        Ok(before)
    }

    /// The rest of the line, if it starts with a directive that takes no semicolon.
    fn line_after(&mut self, directive: &str) -> Option<&'a str> {
        let rest = self.0.strip_prefix(directive)?.strip_prefix([' ', '\t'])?;
        let line;
        (line, self.0) = rest.split_once('\n').unwrap_or((rest, ""));
        Some(line.trim())
    }

    fn item(&mut self) -> Result<Item> {
        let end = self.0.find(['{', ';', '=']).context("`;` is missing")?;
        let name = declared_name(&self.0[..end])
            .context("it has no name")?
            .to_owned();
        let (head, body) = match self.0[end..].starts_with('{') {
            true => (self.until('{')?, Some(self.body()?)),
            false => (self.until(';')?, None),
        };
        Ok(Item {
            name,
            head: head.trim().into(),
            body,
        })
    }

    fn body(&mut self) -> Result<Vec<Statement>> {
        let (mut body, mut depth) = (Vec::new(), 0_usize);
        loop {
            ensure!(!self.is_done(), "`}}` is missing");
            let statement = self.statement()?;
            match statement {
                Statement::Close if depth == 0 => return Ok(body),
                Statement::Close => depth -= 1,
                Statement::Open => depth += 1,
                _ => {}
            }
            body.push(statement);
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        let after_name = &self.0[name_length(self.0)..];
        Ok(if self.take("{") {
            Statement::Open
        } else if self.take("}") {
            Statement::Close
        } else if let Some(place) = self.line_after(".loc") {
            let mut numbers = words(place).map(str::parse);
            let mut next = || anyhow::Ok(numbers.next().context("`.loc` is cut short")??);
            Statement::Location(Location {
                file: next()?,
                line: next()?,
                column: next()?,
            })
        } else if after_name.trim_ascii_start().starts_with(':') {
            Statement::Label(self.until(':')?.trim().into())
        } else {
            let parts: Vec<_> = self.until(';')?.split_ascii_whitespace().collect();
            Statement::Text(parts.join(" "))
        })
    }
}

/// The first name in a declaration, after a function's results.
fn declared_name(head: &str) -> Option<&str> {
    let results = head
        .split_once(".func")
        .and_then(|(_, rest)| rest.trim_ascii_start().strip_prefix('('));
    let head = results
        .and_then(|results| results.split_once(')'))
        .map_or(head, |(_, rest)| rest);
    words(head).find(|word| !word.starts_with(|first: char| first.is_ascii_digit()))
}

/// Drops comments and rustc's file names, and puts the author's lines in place of its own.
fn without_comments(text: &str, files: &KernelFiles) -> String {
    let mut kept = String::new();
    let mut in_block_comment = false;
    for line in text.lines().filter(|line| !line.starts_with("\t.file\t")) {
        if line.starts_with("\t.loc\t") {
            let comment = line.split_once("// ").map(|(_, comment)| comment);
            if let Some(location) = comment.and_then(|comment| files.locate(comment)) {
                kept += &Statement::Location(location).to_string();
            }
        } else {
            push_code(line, &mut in_block_comment, &mut kept);
        }
        kept.push('\n');
    }
    kept
}

fn push_code(mut line: &str, in_block_comment: &mut bool, kept: &mut String) {
    loop {
        if *in_block_comment {
            let Some((_, rest)) = line.split_once("*/") else {
                return;
            };
            (line, *in_block_comment) = (rest, false);
        }
        let Some((code, rest)) = line.split_once('/') else {
            return kept.push_str(line);
        };
        kept.push_str(code);
        match rest.as_bytes().first() {
            Some(b'/') => return,
            Some(b'*') => {
                kept.push(' ');
                (line, *in_block_comment) = (&rest[1..], true);
            }
            _ => {
                kept.push('/');
                line = rest;
            }
        }
    }
}
