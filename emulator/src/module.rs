//! A parsed module and its entries.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::program::Program;
use crate::{Error, Launch, Memory, Options, Report, decode, grid, parse};

/// A PTX module, decoded and ready to launch.
pub struct Module {
    /// Tells modules apart in a [`Memory`], which keeps their variables.
    pub(crate) id: u64,
    pub(crate) program: Program,
    target: String,
    entries: Vec<Entry>,
}

/// A kernel of a module, with what its declaration asks of a launch.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its name in the PTX.
    pub name: String,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// `.maxntid`, whose product bounds the threads of a block.
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`.
    pub required_cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`.
    pub max_cluster_blocks: Option<u32>,
    /// `.minnctapersm`.
    pub min_blocks_per_processor: Option<u32>,
    /// `.maxnreg`.
    pub(crate) max_registers: Option<u32>,
    pub(crate) function: usize,
}

/// Where a parameter lies in a launch's parameter bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in the PTX.
    pub name: String,
    /// Its first byte.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
    /// What its offset is a multiple of.
    pub alignment: usize,
}

impl Module {
    /// Reads and decodes PTX. An instruction that the emulator does not cover is an error only
    /// when a thread reaches it.
    ///
    /// # Errors
    /// [`Error::Parse`], with the line, if the text is malformed.
    pub fn parse(text: &str) -> Result<Self, Error> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let syntax = parse::parse(text)?;
        let (program, entries) = decode::module(&syntax)?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            id,
            program,
            target: syntax.target.to_owned(),
            entries,
        })
    }

    /// The architecture in `.target`, such as `sm_90a`.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// The module's kernels, in the order of the text.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The kernel of this name.
    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// Runs a kernel to its end. The module's variables live in `memory` from its first launch on.
    ///
    /// # Errors
    /// [`Error::Launch`] if a GPU would refuse the launch, and [`Error::Fault`] at the first thing
    /// that the kernel does wrong, when `memory` keeps what had been written.
    pub fn launch(
        &self,
        memory: &mut Memory,
        launch: &Launch,
        options: &Options,
    ) -> Result<Report, Error> {
        grid::run(self, memory, launch, options)
    }
}

impl Entry {
    /// The size of all the parameters, with the padding between them.
    pub fn parameter_bytes(&self) -> usize {
        self.parameters
            .last()
            .map_or(0, |last| last.offset + last.size)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            target, entries, ..
        } = self;
        f.debug_struct("Module")
            .field("target", target)
            .field("entries", entries)
            .finish_non_exhaustive()
    }
}
