//! Makes each `.loc` name the author's own line, or else that of the generic kernel or part.
//!
//! A `.loc` names the innermost inlined function, which is nearly always a library's. With
//! `-Zverbose-asm` a comment beside it gives the calls around that: `a.rs:3:9 @[ b.rs:7:5 ]`.

use std::collections::HashMap;
use std::path::Path;

use super::statement::Location;

/// The source files of kernels and their parts, each by the name that rustc gives it.
///
/// Those inside the workspace are the author's, and have relative names.
#[derive(Debug, Default)]
pub(crate) struct KernelFiles {
    names: Vec<String>,
    numbers: HashMap<String, u32>,
    /// How many are the author's, which come first.
    own: u32,
}

impl FromIterator<String> for KernelFiles {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        let is_own = |name: &String| Path::new(name).is_relative();
        let (mut names, others): (Vec<_>, Vec<_>) = names.into_iter().partition(is_own);
        let own = names.len() as u32;
        names.extend(others);
        let numbers = names.iter().cloned().zip(1..).collect();
        Self {
            names,
            numbers,
            own,
        }
    }
}

impl KernelFiles {
    /// The innermost place in the comment that is the author's, or else the innermost in these files.
    pub(super) fn locate(&self, comment: &str) -> Option<Location> {
        let places = comment.split(" @[ ").filter_map(|frame| {
            let (rest, column) = frame.trim_end_matches([' ', ']']).rsplit_once(':')?;
            // Code merged from several lines has line 0 and no column, and matches no file here.
            let (name, line) = rest.rsplit_once(':')?;
            Some(Location {
                file: *self.numbers.get(name)?,
                line: line.parse().ok()?,
                column: column.parse().ok()?,
            })
        });
        places.min_by_key(|place| place.file > self.own)
    }

    /// The `.file` directive for a location's number.
    pub(super) fn directive(&self, file: u32) -> String {
        let name = self.names[file as usize - 1]
            .replace('\\', "/")
            .replace('"', "\\\"");
        format!(".file {file} \"{name}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_libraries_and_merged_lines() {
        let files = KernelFiles::from_iter(["k/src/a b.rs".into(), "k/src/lib.rs".into()]);
        let chain =
            "src/lib.rs:1:2 @[ k/src/lib.rs:0 @[ k/src/a b.rs:7:5 @[ k/src/lib.rs:9:1 ] ] ]";
        let place = Location {
            file: 1,
            line: 7,
            column: 5,
        };
        assert_eq!(files.locate(chain), Some(place));
        assert_eq!(files.locate("k/src/a b.rs:7:5"), Some(place));
        assert_eq!(
            files.locate("src/lib.rs:1:2 @[ device/src/lib.rs:3:4 ]"),
            None
        );
    }

    #[test]
    fn a_part_from_a_library_has_its_own_line_unless_the_author_calls_it() {
        let files = KernelFiles::from_iter(["/l/part.rs".into(), "k/src/lib.rs".into()]);
        let line_of = |chain| files.locate(chain).map(|place| (place.file, place.line));
        assert_eq!(
            line_of("/device/copy.rs:1:2 @[ /l/part.rs:3:4 @[ /l/part.rs:5:6 ] ]"),
            Some((2, 3))
        );
        assert_eq!(
            line_of("/l/part.rs:3:4 @[ k/src/lib.rs:9:1 @[ /l/part.rs:5:6 ] ]"),
            Some((1, 9))
        );
    }
}
