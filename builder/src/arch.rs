//! The architectures, as `tilewright_layout::launch::Arch` has them.
//!
//! Depending on that crate would compile it once more, for build scripts.

use std::str::FromStr;

use anyhow::{Context, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Arch {
    Sm80,
    Sm90a,
}

impl Arch {
    /// In the order of the other type's discriminants, by which an entry states its own.
    pub(crate) const ALL: [Self; 2] = [Self::Sm80, Self::Sm90a];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm90a => "sm_90a",
        }
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.map(Self::name).join(" and ");
        let arch = Self::ALL.into_iter().find(|arch| arch.name() == name);
        arch.with_context(|| format!("unknown architecture `{name}`: there are {known}"))
    }
}
