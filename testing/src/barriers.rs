//! Judges a survey of a kernel's barriers, fences and waits against a list of those that are spare.

use std::collections::BTreeMap;

use tilewright_emulator::Survey;

/// Some instructions: how their source file's path ends, how their names start, and the most that one kernel has.
pub type Listed = (&'static str, &'static str, usize);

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
        let (source, has_run) = (found.source.unwrap(), found.executions > 0);
        let list = if has_run { spare } else { unreached };
        let listed = (list.iter()).find(|(file, start, _)| {
            source.file.ends_with(file) && found.opcode.starts_with(start)
        });
        let count = counts.entry((listed, has_run)).or_default();
        *count += 1;
        if listed.is_none_or(|&(.., most)| *count > most) {
            unlisted.push(format!(
                "{kernel}: {} at {source}, run {} times",
                found.opcode, found.executions
            ));
        }
    }
    unlisted
}
