//! Cuts out an entry with the functions and data that it reaches.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Write;

use anyhow::{Error, Result, bail, ensure};
use tilewright_isa::Version;

use super::module::{Item, Module};
use super::statement::Statement;
use super::version::Versions;
use super::{Entry, prune, traps};

const SHARED_MEMORY: &str = "tilewright_shared";
/// The only names that the driver supplies.
const SYSTEM_CALLS: [&str; 4] = ["__assertfail", "free", "malloc", "vprintf"];

pub(crate) struct Splitter<'a> {
    module: &'a Module,
    panics: HashSet<&'a str>,
    /// By the item's position in the module.
    printed: HashMap<(usize, Device), Printed>,
    versions: Versions<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Device {
    Gpu,
    Emulator,
}

impl Device {
    pub(crate) const ALL: [Self; 2] = [Self::Gpu, Self::Emulator];

    /// The name of the file that has an entry's module for this device.
    pub(crate) fn file_name(self, entry: &Entry) -> String {
        match self {
            Self::Gpu => format!("{}.ptx", entry.name()),
            Self::Emulator => format!("{}.emulator.ptx", entry.name()),
        }
    }
}

/// An item as one device gets it.
struct Printed {
    text: String,
    /// The positions of the items that it mentions.
    references: BTreeSet<usize>,
    files: BTreeSet<u32>,
}

impl<'a> Splitter<'a> {
    pub(crate) fn new(module: &'a Module) -> Self {
        Self {
            module,
            panics: traps::panicking_functions(&module.items),
            printed: HashMap::new(),
            versions: Versions::new(module),
        }
    }

    pub(crate) fn module_for(&mut self, entry: &Entry, device: Device) -> Result<String> {
        // In order of position, since rustc declares each name before its first use.
        let mut reached = BTreeSet::new();
        let mut pending = self.module.positions(&entry.symbol()).to_vec();
        ensure!(
            !pending.is_empty(),
            "rustc gave no code for `{}`",
            entry.path
        );
        while let Some(position) = pending.pop() {
            if !reached.insert(position) {
                continue;
            }
            if !self.printed.contains_key(&(position, device)) {
                let printed = self.print(&self.module.items[position], entry, device)?;
                self.printed.insert((position, device), printed);
            }
            pending.extend(&self.printed[&(position, device)].references);
        }
        let items: Vec<_> = reached
            .iter()
            .map(|&position| &self.printed[&(position, device)])
            .collect();

        let target = entry.arch.name().parse().map_err(Error::msg)?;
        let needed = reached.iter().map(|&at| self.versions.of(at, target));
        let version = needed.fold(self.module.version.max(Version::LOWEST), Ord::max);
        let mut text = format!("// {}, compiled by tilewright\n\n", entry.path);
        writeln!(text, ".version {version}\n.target {}", entry.arch.name())?;
        writeln!(text, ".address_size 64\n")?;
        if items.iter().any(|item| item.text.contains(SHARED_MEMORY)) {
            writeln!(text, ".extern .shared .align 1024 .b8 {SHARED_MEMORY}[];")?;
        }
        for &file in BTreeSet::from_iter(items.iter().flat_map(|item| &item.files)) {
            writeln!(text, "{}", self.module.files.directive(file))?;
        }
        text.extend(items.iter().map(|item| item.text.as_str()));
        Ok(text)
    }

    fn print(&self, item: &Item, entry: &Entry, device: Device) -> Result<Printed> {
        let mut item = item.clone();
        if device == Device::Gpu {
            check_defined(&item, entry)?;
        }
        if let Some(body) = &mut item.body {
            if device == Device::Gpu {
                body.retain(|statement| statement.location().is_none());
                traps::replace_panics(body, &self.panics);
            }
            prune::tidy(body);
            traps::free_granted_registers(body);
        }
        let references = item.symbols().flat_map(|name| self.module.positions(name));
        let references = references.copied().collect();
        if item.name == entry.symbol() {
            entry.complete(&mut item)?;
        }
        let locations = item.statements().filter_map(Statement::location);
        Ok(Printed {
            files: locations.map(|location| location.file).collect(),
            text: format!("{item}\n"),
            references,
        })
    }
}

/// Refuses now what would otherwise fail only when a GPU loads it.
fn check_defined(Item { name, head, .. }: &Item, entry: &Entry) -> Result<()> {
    if head.starts_with(".extern") && !head.contains(".shared") && !SYSTEM_CALLS.contains(&&**name)
    {
        bail!(
            "the kernel `{}` uses `{name}`, which no crate defines: kernels are linked with no C library",
            entry.path
        );
    }
    Ok(())
}
