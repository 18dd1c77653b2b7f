//! `setmaxnreg`: warps hand registers to each other through their block's pool.
//!
//! A multiprocessor has four register files, and each warp of a warpgroup is in a different one.

use super::warp::Wait;
use super::{Cluster, Flow, Step};
use crate::FaultKind;
use crate::check::Outcome;

impl Cluster<'_> {
    pub(super) fn set_registers(
        &mut self,
        step: Step<'_>,
        count: u32,
        grows: bool,
    ) -> Outcome<Flow> {
        // `ptxas` drops the instruction if the kernel does not say how many it starts with.
        let Some(at_launch) = self.grid.registers else {
            return Ok(Flow::Next);
        };
        let warp = &mut self.warps[step.warp];
        let held = warp.budget.map_or(at_launch, |(count, _)| count);
        if count != held && (count > held) != grows {
            let verb = if grows { "raise" } else { "lower" };
            let message = format!("it cannot {verb} a thread's {held} registers to {count}");
            return Err(step.leader().problem(FaultKind::InvalidOperand, message));
        }
        let free =
            &mut self.blocks[step.block].free_registers[step.warp % self.warps_per_block % 4];
        let Some(left) = (*free + held).checked_sub(count) else {
            let (wanted, free) = (count - held, *free);
            return Ok(Flow::Blocked(step.lanes, Wait::Registers { wanted, free }));
        };
        (*free, warp.budget) = (left, Some((count, step.leader())));
        self.effects += 1;
        Ok(Flow::Next)
    }

    /// The four warps of a warpgroup must have executed the same `setmaxnreg`.
    pub(super) fn check_budgets(&self, block: usize) -> Outcome {
        for group in self.warps[self.warps_of(block)].chunks(4) {
            if let Some((count, actor)) = group.iter().find_map(|warp| warp.budget)
                && self.checks.divergence
                && (group.len() < 4
                    || group
                        .iter()
                        .any(|warp| warp.budget.map(|own| own.0) != Some(count)))
            {
                let message = "only part of a warpgroup has executed this `setmaxnreg`";
                return Err(actor.problem(FaultKind::Divergence, message));
            }
        }
        Ok(())
    }
}
