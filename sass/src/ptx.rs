//! The little that is read from the PTX itself. Judging the rest is left to `ptxas`.

use std::collections::HashMap;

use crate::Error;

/// The oldest architecture that CUDA 13 assembles for.
const OLDEST: u32 = 75;

/// What a kernel's declaration says of the threads in a block.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Threads {
    /// It has no launch bounds.
    #[default]
    Unstated,
    /// `.maxntid`.
    AtMost(usize),
    /// `.reqntid`.
    Exactly(usize),
}

/// What a module declares.
#[derive(Debug)]
pub(crate) struct Outline<'a> {
    pub(crate) target: &'a str,
    /// In the order of the text.
    pub(crate) entries: Vec<&'a str>,
    pub(crate) threads: HashMap<&'a str, Threads>,
    pub(crate) has_dynamic_shared: bool,
}

impl<'a> Outline<'a> {
    pub(crate) fn of(ptx: &'a str) -> Result<Self, Error> {
        let mut words = words(ptx).peekable();
        let mut take = || words.next().unwrap_or_default();
        let [".version", _, ".target", target] = [take(), take(), take(), take()] else {
            return Err(Error::NotPtx);
        };
        let (mut entries, mut threads) = (Vec::new(), HashMap::new());
        let mut has_dynamic_shared = false;
        while let Some(word) = words.next() {
            match word {
                ".entry" => entries.extend(words.next()),
                ".extern" => has_dynamic_shared |= words.peek() == Some(&".shared"),
                ".maxntid" | ".reqntid" => {
                    let mut count = 1_usize;
                    while let Some(extent) = words.peek().and_then(|word| number(word)) {
                        count = count.saturating_mul(extent);
                        words.next();
                    }
                    let bound = match word {
                        ".reqntid" => Threads::Exactly(count),
                        _ => Threads::AtMost(count),
                    };
                    threads.extend(entries.last().map(|&entry| (entry, bound)));
                }
                _ => {}
            }
        }
        if entries.is_empty() {
            return Err(Error::NoKernel);
        }
        Ok(Self {
            target,
            entries,
            threads,
            has_dynamic_shared,
        })
    }

    /// Its target, unless `ptxas` no longer assembles for that.
    pub(crate) fn default_arch(&self) -> String {
        match capability(self.target) {
            Some(..OLDEST) => format!("sm_{OLDEST}"),
            _ => self.target.to_owned(),
        }
    }
}

/// The 90 of `sm_90a`.
pub(crate) fn capability(arch: &str) -> Option<u32> {
    let name = arch.strip_prefix("sm_")?;
    name.strip_suffix(['a', 'f']).unwrap_or(name).parse().ok()
}

fn number(word: &str) -> Option<usize> {
    match word.strip_prefix("0x") {
        Some(digits) => usize::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}

/// The names, numbers and directives outside comments and strings.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "_$%.".contains(letter);
    std::iter::from_fn(move || {
        loop {
            let mut skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")].into_iter();
            let length = rest.find(|letter| !is_in_word(letter));
            let (word, after) = rest.split_at(length.unwrap_or(rest.len()));
            if !word.is_empty() {
                rest = after;
                return Some(word);
            }
            rest = match skipped.find(|(start, _)| rest.starts_with(start)) {
                Some((start, end)) => rest[start.len()..].split_once(end)?.1,
                None => &rest[rest.chars().next()?.len_utf8()..],
            };
        }
    })
}

#[test]
fn comments_and_strings_declare_nothing() {
    let outline = Outline::of(
        "// .entry é\r\n.version 7.0 /* .target sm_80 */ .target sm_52, debug
         .file 1 \"a//b .entry c\" .extern .shared .b8 all[];
         .entry first(.param .u32 n) .maxntid 0x40, 2, 1 {} .entry second() {}
         .entry third .reqntid 96 {} // .maxntid 1",
    )
    .unwrap();
    assert_eq!(outline.entries, ["first", "second", "third"]);
    let bounds = [
        ("first", Threads::AtMost(128)),
        ("third", Threads::Exactly(96)),
    ];
    assert_eq!(outline.threads, bounds.into());
    assert!(outline.has_dynamic_shared);
    assert_eq!(outline.default_arch(), "sm_75");
}
