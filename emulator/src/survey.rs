//! Finds the barriers, fences and waits that a kernel can do without.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::machine::Counter;
use crate::program::{BulkOp, CopyOp, MbarrierOp, Op, Program, WgmmaOp};
use crate::{Entry, Error, InstructionProfile};

/// Asks which of a kernel's barriers, fences and waits the checks can do without.
///
/// With a clone in [`Options::survey`](crate::Options::survey), each launch is first tried once
/// for each of them, with that one left out, and undone. It needs `global_conflicts` on.
#[derive(Debug, Clone, Default)]
pub struct Survey(Arc<Mutex<Findings>>);

#[derive(Debug, Default)]
struct Findings {
    /// By kernel and instruction; none once a launch has failed without it.
    spare: BTreeMap<(String, u32), Option<InstructionProfile>>,
    /// The kernel and the line of PTX of each that is tried no more.
    conceded: BTreeSet<(String, u32)>,
}

impl Survey {
    /// Each that no launch has missed so far, with its kernel. Its `executions` are those of all
    /// the launches, so they are zero if none reached it.
    pub fn spare(&self) -> Vec<(String, InstructionProfile)> {
        let findings = self.findings();
        let spare = (findings.spare.iter())
            .filter_map(|((kernel, _), spare)| Some((kernel.clone(), spare.clone()?)));
        spare.collect()
    }

    /// Saves the time of trying later launches without this instruction. It stays among the spare.
    #[doc(hidden)]
    pub fn concede(&self, kernel: &str, instruction: &InstructionProfile) {
        let conceded = &mut self.findings().conceded;
        conceded.insert((kernel.to_owned(), instruction.ptx_line));
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `trial` runs a launch with an instruction left out, and gives its counts unless it fails.
    pub(crate) fn conduct(
        &self,
        program: &Program,
        entry: &Entry,
        mut trial: impl FnMut(Option<u32>) -> Result<Option<Vec<Counter>>, Error>,
    ) -> Result<(), Error> {
        let totals = trial(None)?.unwrap_or_default();
        for ((pc, instruction), total) in (0..).zip(&program.code).zip(totals) {
            let has_run = total.executions > 0;
            if !orders(&instruction.op) || !has_run && instruction.function != entry.function {
                continue;
            }
            let key = (entry.name.clone(), pc);
            let first = || Some(Counter::default().profile(program, pc));
            match self
                .findings()
                .spare
                .entry(key.clone())
                .or_insert_with(first)
            {
                Some(spare) => spare.executions += total.executions,
                None => continue,
            }
            let line = (entry.name.clone(), instruction.line);
            let is_conceded = self.findings().conceded.contains(&line);
            if has_run && !is_conceded && trial(Some(pc))?.is_none() {
                self.findings().spare.insert(key, None);
            }
        }
        Ok(())
    }
}

/// Whether it is a barrier, a fence or a wait, or makes the group or the arrival for one.
fn orders(op: &Op) -> bool {
    matches!(
        op,
        Op::WarpBarrier
            | Op::Barrier(_)
            | Op::ClusterArrive { .. }
            | Op::ClusterWait
            | Op::Fence(_)
            | Op::ProxyFence(_)
            | Op::InitializationFence
            | Op::AwaitPredecessor
            | Op::Mbarrier(
                _,
                MbarrierOp::Arrive { .. }
                    | MbarrierOp::ArriveAfterCopies { .. }
                    | MbarrierOp::Wait { .. },
                _
            )
            | Op::Copy(CopyOp::Commit | CopyOp::Wait { .. })
            | Op::Bulk(BulkOp::Commit | BulkOp::Wait { .. })
            | Op::Wgmma(WgmmaOp::Fence | WgmmaOp::Commit | WgmmaOp::Wait { .. })
    )
}

/// Clones are equal.
impl PartialEq for Survey {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Survey {}
