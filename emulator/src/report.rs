//! What a launch did: its printed output and its profile.

use std::ops::AddAssign;

use crate::SourceLine;

/// The result of a launch that finished with no fault.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The entry that ran.
    pub kernel: String,
    /// The threads in each of its blocks.
    pub threads: u32,
    /// The shared memory of each block, static and dynamic.
    pub shared_bytes: u32,
    /// What the kernel printed, in the order of its clusters.
    pub output: String,
    /// Each instruction that ran, in the order of the PTX.
    pub profile: Vec<InstructionProfile>,
}

/// What one instruction did, summed over the grid.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct InstructionProfile {
    /// The instruction's name, with its modifiers.
    pub opcode: String,
    /// The line of the PTX, from 1.
    pub ptx_line: u32,
    /// The line that it was compiled from, if the PTX says.
    pub source: Option<SourceLine>,
    /// How often a warp executed it with at least one thread.
    pub executions: u64,
    /// The memory that it moved.
    pub traffic: Traffic,
}

/// Counts of memory traffic. TMA and `wgmma` add bytes but no requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Bytes read from global memory.
    pub global_bytes_read: u64,
    /// Bytes written to global memory.
    pub global_bytes_written: u64,
    /// Accesses of a warp to global memory.
    pub global_requests: u64,
    /// The 32-byte sectors that those requests touched.
    pub global_sectors: u64,
    /// Those of the sectors that are beyond the fewest that could hold each request's bytes.
    pub wasted_sectors: u64,
    /// Bytes read from shared memory.
    pub shared_bytes_read: u64,
    /// Bytes written to shared memory.
    pub shared_bytes_written: u64,
    /// Accesses of a warp to shared memory.
    pub shared_requests: u64,
    /// The passes over the banks that those requests needed beyond the fewest for their width.
    pub bank_conflicts: u64,
}

impl Report {
    /// How many warp instructions ran whose opcode starts with `prefix`; `""` counts all.
    pub fn executions(&self, prefix: &str) -> u64 {
        self.matching(prefix).map(|line| line.executions).sum()
    }

    /// The traffic of the instructions whose opcode starts with `prefix`; `""` sums all.
    pub fn traffic(&self, prefix: &str) -> Traffic {
        let mut total = Traffic::default();
        self.matching(prefix).for_each(|line| total += line.traffic);
        total
    }

    fn matching(&self, prefix: &str) -> impl Iterator<Item = &InstructionProfile> {
        self.profile
            .iter()
            .filter(move |line| line.opcode.starts_with(prefix))
    }
}

impl Traffic {
    /// The mean sectors of a global request: 4 for a warp that loads 32 adjacent words.
    pub fn sectors_per_request(&self) -> Option<f64> {
        (self.global_requests > 0).then(|| self.global_sectors as f64 / self.global_requests as f64)
    }
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.global_bytes_read += other.global_bytes_read;
        self.global_bytes_written += other.global_bytes_written;
        self.global_requests += other.global_requests;
        self.global_sectors += other.global_sectors;
        self.wasted_sectors += other.wasted_sectors;
        self.shared_bytes_read += other.shared_bytes_read;
        self.shared_bytes_written += other.shared_bytes_written;
        self.shared_requests += other.shared_requests;
        self.bank_conflicts += other.bank_conflicts;
    }
}
