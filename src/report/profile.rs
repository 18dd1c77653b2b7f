//! The emulator's counts of memory traffic, by source line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Error;
use crate::Stream;
use crate::host::emulator::{Report, Traffic};

/// Where launches on the emulator used memory badly.
///
/// It prints as the lines with bank conflicts and those with wasted sectors, each worst first.
#[derive(Clone, Debug)]
pub struct Profile {
    /// Each kernel, with the threads and the shared bytes of its blocks.
    pub(super) blocks: BTreeSet<(String, u32, u32)>,
    lines: Vec<Line>,
}

/// What the instructions of one kind did that come from one place in a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Line {
    /// The kernel's entry.
    pub kernel: String,
    /// Such as `kernels/src/lib.rs:27:5`, or `PTX line 698` where the PTX names no source.
    pub place: String,
    /// Such as `ld.shared.b32`.
    pub opcode: String,
    /// Summed over the launches.
    pub traffic: Traffic,
}

impl Profile {
    /// Sums what [`Stream::take_reports`] gives: the launches since the last call, up to 64.
    ///
    /// # Errors
    /// If there are none, as on a GPU.
    pub fn take(stream: &Stream) -> Result<Self, Error> {
        match &stream.take_reports()[..] {
            [] => Err(Error::NoLaunch),
            launches => Ok(Self::of(launches)),
        }
    }

    /// Sums the emulator's reports of some launches.
    pub fn of(launches: &[Report]) -> Self {
        let mut sums = BTreeMap::<_, Traffic>::new();
        for launch in launches {
            let accesses = (launch.profile.iter()).filter(|own| own.traffic != Traffic::default());
            for access in accesses {
                let place = match &access.source {
                    Some(source) => source.to_string(),
                    None => format!("PTX line {}", access.ptx_line),
                };
                let key = (&launch.kernel, place, &access.opcode);
                *sums.entry(key).or_default() += access.traffic;
            }
        }
        let line = |((kernel, place, opcode), traffic)| Line {
            kernel: String::clone(kernel),
            place,
            opcode: String::clone(opcode),
            traffic,
        };
        let block = |launch: &Report| (launch.kernel.clone(), launch.threads, launch.shared_bytes);
        Self {
            blocks: launches.iter().map(block).collect(),
            lines: sums.into_iter().map(line).collect(),
        }
    }

    /// The lines that have bank conflicts, worst first.
    pub fn bank_conflicts(&self) -> Vec<&Line> {
        self.worst_first(|traffic| traffic.bank_conflicts)
    }

    /// The lines that touch more sectors of global memory than their bytes need, worst first.
    pub fn wasted_sectors(&self) -> Vec<&Line> {
        self.worst_first(|traffic| traffic.wasted_sectors)
    }

    fn worst_first(&self, count: fn(&Traffic) -> u64) -> Vec<&Line> {
        let mut lines = Vec::from_iter(self.lines.iter().filter(|line| count(&line.traffic) > 0));
        lines.sort_by_key(|line| Reverse(count(&line.traffic)));
        lines
    }
}
