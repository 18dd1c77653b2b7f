//! Judges a survey of a kernel's barriers, fences and waits against a list of those that are spare.

use std::collections::BTreeMap;

use tilewright_emulator::{InstructionProfile, Survey};

/// Some instructions: how their source file's path ends, how their names start, and the most that one kernel has.
pub type Listed = (&'static str, &'static str, usize);

fn entry_for(found: &InstructionProfile, list: &[Listed]) -> Option<Listed> {
    let source = found.source.as_ref().unwrap();
    let is_its =
        |(file, start, _): &Listed| source.file.ends_with(file) && found.opcode.starts_with(start);
    list.iter().copied().find(is_its)
}

/// Stops the survey from trying again those that a kernel's `spare` list already allows for.
///
/// They still count as spare, so this saves time and cannot hide one from [`unlisted`].
pub fn concede_listed(survey: &Survey, spare: impl Fn(&str) -> Vec<Listed>) {
    let mut by_entry = BTreeMap::<_, Vec<_>>::new();
    for (kernel, found) in survey.spare() {
        if let Some(listed) = entry_for(&found, &spare(&kernel)) {
            by_entry.entry((kernel, listed)).or_default().push(found);
        }
    }
    for ((kernel, (.., most)), all) in by_entry {
        if all.len() <= most {
            all.iter().for_each(|found| survey.concede(&kernel, found));
        }
    }
}

/// The instructions of a kernel that no launch missed, beyond those that are listed as `spare`, or
/// as `unreached` if none ran them.
pub fn unlisted(
    kernel: &str,
    survey: &Survey,
    spare: &[Listed],
    unreached: &[Listed],
) -> Vec<String> {
    let (mut counts, mut unlisted) = (BTreeMap::<_, usize>::new(), Vec::new());
    for (_, found) in survey
        .spare()
        .into_iter()
        .filter(|(name, _)| name == kernel)
    {
        let (source, has_run) = (found.source.as_ref().unwrap(), found.executions > 0);
        let listed = entry_for(&found, if has_run { spare } else { unreached });
        let count = counts.entry((listed, has_run)).or_default();
        *count += 1;
        if listed.is_none_or(|(.., most)| *count > most) {
            unlisted.push(format!(
                "{kernel}: {} at {source}, run {} times",
                found.opcode, found.executions
            ));
        }
    }
    unlisted
}
