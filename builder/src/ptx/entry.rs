//! Entries: what `#[kernel]` says of each in a comment, and the directives that follow from it.

use std::fmt::Write;
use std::str::FromStr;

use anyhow::{Context, Result};
use tilewright_isa::Architecture;

use super::module::Item;
use super::statement::Statement;

/// Begins the comment that lists a kernel.
pub(crate) const LISTING: &str = "// tilewright_entry ";
/// What inline PTX calls the entry's parameter.
const PARAMETER: &str = "tilewright_parameter";

#[derive(Clone, Debug, Hash)]
pub(crate) struct Entry {
    /// The path of its handle in Rust.
    pub(crate) path: String,
    /// The hash of its name, under which the kernel crate files it.
    key: u64,
    pub(crate) arch: Architecture,
    threads: usize,
    cluster: usize,
    /// Zero if the author set none.
    blocks_per_sm: usize,
    parameter_bytes: usize,
    tensor_maps: usize,
    words: usize,
    /// Only a sign that the kernel has changed: it follows most edits to a tile or to stages.
    shared_bytes: usize,
}

/// The kernels that a module of PTX lists, of every architecture.
pub(crate) fn entries(module: &str) -> Result<Vec<Entry>> {
    let listed = module
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix(LISTING));
    let parse = |line| {
        Entry::parse(line).with_context(|| {
            format!(
                "tilewright-device and the builder differ in version: `{line}` describes no entry"
            )
        })
    };
    listed.map(parse).collect()
}

fn number<T: FromStr>(field: &str) -> Option<T> {
    field.parse().ok()
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ');
        // The comment stands in a module of its own, beside the handle.
        let (module, _) = fields.next()?.rsplit_once("::")?;
        let entry = Self {
            path: format!("{module}::{}", fields.next()?),
            key: number(fields.next()?)?,
            arch: *Architecture::ALL.get(number::<usize>(fields.next()?)?)?,
            threads: number(fields.next()?)?,
            cluster: number(fields.next()?)?,
            blocks_per_sm: number(fields.next()?)?,
            parameter_bytes: number(fields.next()?)?,
            tensor_maps: number(fields.next()?)?,
            words: number(fields.next()?)?,
            shared_bytes: number(fields.next()?)?,
        };
        fields.next().is_none().then_some(entry)
    }

    /// Its name in rustc's module, where its own could clash with a function's.
    pub(super) fn symbol(&self) -> String {
        format!("{}_{:016x}", self.name(), self.key)
    }

    /// The line of Rust that defines it.
    pub(crate) fn definition(&self) -> String {
        let (symbol, key, arch) = (self.symbol(), self.key, self.arch as u32);
        let (tensor_maps, words, shared_bytes) = (self.tensor_maps, self.words, self.shared_bytes);
        format!(
            "tilewright_device::__define_entry!({symbol}, {key}, {arch}, {tensor_maps}, {words}); \
             // {shared_bytes} bytes of shared memory"
        )
    }

    pub(crate) fn name(&self) -> &str {
        self.path.rsplit("::").next().unwrap_or_default()
    }

    /// Gives the entry its name, the true alignment of its parameter, and its launch bounds.
    pub(super) fn complete(&self, item: &mut Item) -> Result<()> {
        let (name, symbol) = (self.name(), self.symbol());
        let parameter = format!("{name}_param_0");
        let body = item.body.as_mut().context("an entry has no body")?;
        for statement in &mut *body {
            if let Statement::Text(text) = statement {
                *text = text.replace(&symbol, name).replace(PARAMETER, &parameter);
            }
        }

        let mut head = format!(".visible .entry {name}(");
        if self.parameter_bytes > 0 {
            let align = if self.tensor_maps > 0 { 64 } else { 8 };
            write!(
                head,
                "\n\t.param .align {align} .b8 {parameter}[{}]\n",
                self.parameter_bytes
            )?;
        }
        write!(head, ")\n.maxntid {}, 1, 1", self.threads)?;
        // ptxas ignores `setmaxnreg` unless it can tell how many registers a thread starts with.
        let sets_registers = body
            .iter()
            .any(|statement| statement.operation() == "setmaxnreg");
        let blocks = self.blocks_per_sm.max(sets_registers.into());
        if blocks > 0 {
            write!(head, "\n.minnctapersm {blocks}")?;
        }
        if self.cluster > 1 {
            write!(
                head,
                "\n.explicitcluster\n.reqnctapercluster {}, 1, 1",
                self.cluster
            )?;
        }
        item.head = head;
        Ok(())
    }
}
