//! What `ptxas -v` prints.

const ENTRY: &str = "Compiling entry function '";

/// The part of a log that is about one kernel and the functions that it calls.
pub(crate) struct Figures<'a>(&'a str);

impl<'a> Figures<'a> {
    pub(crate) fn of(log: &'a str, entry: &str) -> Option<Self> {
        let (_, rest) = log.split_once(&format!("{ENTRY}{entry}'"))?;
        rest.split(ENTRY).next().map(Self)
    }

    /// The sum of the numbers before a unit. A function that was not inlined has its own.
    pub(crate) fn total(&self, unit: &str) -> Option<usize> {
        let before = (self.0.match_indices(unit)).map(|(place, _)| &self.0[..place]);
        let numbers = before.filter_map(|text| text.rsplit(' ').next()?.parse().ok());
        numbers.reduce(|sum: usize, number| sum + number)
    }

    pub(crate) fn registers(&self) -> Option<usize> {
        let (_, rest) = self.0.split_once(": Used ")?;
        rest.split_once(" registers")?.0.parse().ok()
    }
}

/// The warnings and remarks on performance, but for those that name only other `entries`.
pub(crate) fn warnings(log: &str, entry: &str, entries: &[&str]) -> Vec<String> {
    let warning = |line: &str| {
        let (origin, text) = line.split_once(": ")?;
        // The remarks are mere information, but for their numbers.
        (origin.contains("warning") || text.starts_with("(C7")).then_some(())?;
        let names = |name: &str| text.contains(&format!("'{name}'"));
        (names(entry) || !entries.iter().any(|other| names(other))).then_some(())?;
        let place = origin.find("line ").zip(origin.find(';'));
        Some(
            match place.and_then(|(start, end)| origin.get(start..end)) {
                Some(place) => format!("{place}: {text}"),
                None => text.to_owned(),
            },
        )
    };
    log.lines().filter_map(warning).collect()
}

#[test]
fn each_kernel_has_its_own_figures_and_remarks() {
    let log = "\
ptxas kernel.ptx, line 18; warning : .minnctapersm is ignored
ptxas info    : (C7515) Potential Performance Loss: serialized in the function 'a'
ptxas info    : Compiling entry function 'warning' for 'sm_90'
ptxas info    : Function properties for warning
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 4 registers
ptxas info    : Compiling entry function 'a' for 'sm_90'
    256 bytes stack frame, 0 bytes spill stores, 4 bytes spill loads
ptxas info    : Used 24 registers, used 0 barriers, 400 bytes smem
ptxas info    : Function properties for called
    16 bytes stack frame, 16 bytes spill stores, 16 bytes spill loads";
    let found = |entry| {
        let figures = Figures::of(log, entry).unwrap();
        let totals = [" bytes spill ", " bytes smem"].map(|unit| figures.total(unit));
        let warnings = warnings(log, entry, &["a", "warning"]);
        assert_eq!(warnings[0], "line 18: .minnctapersm is ignored");
        (figures.registers(), totals, warnings.len())
    };
    assert_eq!(found("warning"), (Some(4), [Some(0), None], 1));
    assert_eq!(found("a"), (Some(24), [Some(36), Some(400)], 2));
}
