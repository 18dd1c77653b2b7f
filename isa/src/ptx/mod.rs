//! The version of PTX and the target that each instruction needs.

mod rule;
mod target;

use std::fmt;
use std::str::FromStr;

pub use target::Target;

use crate::Architecture;

/// A module's `.version`, as its major and minor numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// The least that a kernel is given: the first with `wgmma` and TMA, which CUDA 12.0 loads.
    pub const LOWEST: Self = Self(8, 0);
}

/// Something that a module uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Feature<'a> {
    text: &'a str,
    operands: usize,
}

impl<'a> Feature<'a> {
    /// An opcode with its modifiers and its count of operands, as `ld.global.f32` and 2. With no
    /// operands, it may be a special register (`%tid`), a directive (`.noreturn`) or a target.
    /// The operands of `.entry` are the bytes of its parameters.
    pub fn new(text: &'a str, operands: usize) -> Self {
        Self { text, operands }
    }

    /// The lowest version that has it, which is 0.0 if it is unknown or as old as 64-bit addresses.
    pub fn version(self, target: Target) -> Version {
        let versions = rule::matching(self, target).map(|rule| rule.version);
        versions.max().unwrap_or_default()
    }

    /// Checks that a module of this version and target may use it.
    ///
    /// # Errors
    /// A sentence that says what it needs.
    pub fn check(self, version: Version, target: Target) -> Result<(), String> {
        let targets = rule::matching(self, target).map(|rule| rule.targets);
        let unmet = targets.filter(|targets| !targets.contain(target)).max();
        let (text, needed) = (self.text, self.version(target));
        let (needs, has) = match (unmet, needed > version) {
            (None, false) => return Ok(()),
            (None, true) => (format!(".version {needed} or later"), version.to_string()),
            (Some(targets), false) => (targets.to_string(), target.to_string()),
            (Some(targets), true) => (
                format!("{targets} and .version {needed} or later"),
                format!("{target} and {version}"),
            ),
        };
        Err(format!("`{text}` needs {needs}, and the module has {has}"))
    }
}

impl FromStr for Architecture {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.map(Self::name).join(" and ");
        let found = Self::ALL.into_iter().find(|arch| arch.name() == name);
        found.ok_or_else(|| format!("unknown architecture `{name}`: there are {known}"))
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse =
            |(major, minor): (&str, &str)| Some(Self(major.parse().ok()?, minor.parse().ok()?));
        (text.split_once('.').and_then(parse))
            .ok_or_else(|| format!("`{text}` is not a version of PTX, such as 8.0"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
