//! Architectures, and the sets of them that have a feature.

use std::fmt;
use std::str::FromStr;

/// A module's `.target`, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    number: u32,
    /// `a` adds the features of that one architecture, and `f` those of its family.
    suffix: Option<char>,
}

impl Target {
    /// The compute capability that it is named after.
    pub fn capability(self) -> (u32, u32) {
        (self.number / 10, self.number % 10)
    }
}

/// The targets that have a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Targets {
    first: Target,
    later_too: bool,
}

impl Targets {
    /// Reads `sm_90a`, which is that alone, or `sm_80+`. `sm_90a+` has only targets with a suffix.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let first = text.strip_suffix('+');
        Ok(Self {
            first: first.unwrap_or(text).parse()?,
            later_too: first.is_some(),
        })
    }

    pub(crate) fn contain(self, target: Target) -> bool {
        let Target { number, suffix } = self.first;
        let is_later = target.number >= number && (suffix.is_none() || target.suffix.is_some());
        target == self.first || self.later_too && is_later
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |name: &str| {
            let digits = name.strip_suffix(['a', 'f']).unwrap_or(name);
            Some(Self {
                number: digits.parse().ok()?,
                suffix: name[digits.len()..].chars().next(),
            })
        };
        let name = text.strip_prefix("sm_").or(text.strip_prefix("compute_"));
        name.and_then(parse)
            .ok_or_else(|| format!("`{text}` is not a target, such as sm_80 or sm_90a"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, String::from_iter(self.suffix))
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.later_too && self.first.suffix.is_none() {
            true => write!(f, "{} or higher", self.first),
            false => self.first.fmt(f),
        }
    }
}
