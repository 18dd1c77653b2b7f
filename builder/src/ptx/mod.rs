//! From a module of rustc's to a module for each kernel, as a GPU and as the emulator get it.
//!
//! Build scripts are not optimised, so work that kernels can share is done once.

mod entry;
mod lines;
mod module;
mod prune;
mod split;
mod statement;
mod traps;
mod version;

pub(crate) use self::entry::{Entry, LISTING, entries};
pub(crate) use self::lines::KernelFiles;
pub(crate) use self::module::Module;
pub(crate) use self::split::{Device, Splitter};
