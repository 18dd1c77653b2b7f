//! Tells a loop that is long from one that is endless.
//!
//! A counted loop compares a number with a bound, and the distance between them shrinks. Each new
//! least distance is a step towards the end, and lets the loops inside that one start afresh. There
//! can only be finitely many such steps, so a block that is given its budget anew at each still stops.

use super::{Cluster, Step};
use crate::FaultKind;
use crate::check::{Actor, Outcome};
use crate::lanes;
use crate::numeric::Scalar;
use crate::program::{Control, Op, WgmmaOp};

/// Loops are watched, which takes time, only in a block that has spent this effort or has waited.
const LONG: u64 = 10_000_000;
/// The effort that each instruction of the budget allows.
const EFFORT_PER_INSTRUCTION: u64 = 4;
/// The effort between two looks at a block.
const INTERVAL: u64 = 1 << 18;
/// A bound that is more iterations away than this is taken to stand for none.
const MAX_ITERATIONS: u64 = 1 << 30;
/// The same for a loop that only waits.
const MAX_TRIES: u64 = 1 << 24;
/// Twice the `cp.async` that it takes to fill the shared memory of the largest cluster.
const MAX_BACKLOG: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Watchdog {
    pub(super) is_watching: bool,
    is_long: bool,
    /// Whether a loop has come nearer to its end since the last look at a block.
    has_neared: bool,
    /// Counts the steps of loops that are short enough to be a wait that gives up.
    pub(super) tries: u64,
}

/// What a block has spent since a loop last came nearer to its end.
#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    instructions: u64,
    /// About the host's time, in that of a simple instruction.
    pub(super) effort: u64,
    next_look: u64,
}

/// The least distance at each of a warp's comparisons, outermost loop first.
#[derive(Default)]
pub(super) struct Distances(Vec<(Comparison, u64)>);

/// Its depths of calls and of loops, and its instruction.
type Comparison = ((usize, u32), u32);

impl Distances {
    /// Returns the iterations that are left at this pace, if the distance is less than ever.
    fn update(&mut self, comparison: Comparison, distance: u64) -> Option<u64> {
        let left = match self.0.binary_search_by_key(&comparison, |entry| entry.0) {
            Ok(index) if distance >= self.0[index].1 => return None,
            Ok(index) => {
                Some(distance / (std::mem::replace(&mut self.0[index].1, distance) - distance))
            }
            Err(index) => {
                self.0.insert(index, (comparison, distance));
                None
            }
        };
        let outer = self.0.partition_point(|entry| entry.0.0 <= comparison.0);
        if left <= Some(MAX_ITERATIONS) {
            self.0.truncate(outer);
        }
        left
    }
}

/// The effort of an instruction for each of its lanes, beyond the one that any takes.
fn effort_per_lane(op: &Op) -> u64 {
    match op {
        Op::Load(access) | Op::Store(access) if access.strength.scope.is_none() => 2,
        Op::Load(_) | Op::Store(_) | Op::Atomic { .. } | Op::Fence(_) => 12,
        Op::Barrier(_) | Op::ClusterArrive { .. } | Op::ClusterWait | Op::Mbarrier(..) => 2,
        Op::Copy(_) | Op::MoveMatrices { .. } | Op::Mma(_) | Op::ProxyFence(_) => 4,
        Op::Collective(_) | Op::WarpBarrier => 1,
        Op::Control(Control::Call { .. }) => 32,
        Op::Wgmma(WgmmaOp::Multiply(wgmma)) => wgmma.mma.shape[1] as u64 / 2,
        Op::Bulk(_) | Op::Peer(_) | Op::Map(_) => 256,
        _ => 0,
    }
}

impl Cluster<'_> {
    /// Follows the distance between two integers that the step compares.
    pub(super) fn watch_comparison(&mut self, step: Step<'_>, bits: u32) {
        let (warp, instruction) = (&mut self.warps[step.warp], step.instruction);
        // A counter that has run below zero is going away from its bound, whatever its type.
        let value = |source: usize, lane: usize| {
            Scalar::Signed(bits).extend(warp[instruction.sources[source]][lane]) as i64
        };
        let distances = lanes::each(step.lanes).map(|lane| value(0, lane).abs_diff(value(1, lane)));
        let Some(distance) = distances.max() else {
            return;
        };
        let calls = warp.threads[lanes::first(step.lanes)].stack.depth();
        let comparison = ((calls, instruction.loop_depth), step.pc);
        if let Some(left) = warp.distances.update(comparison, distance) {
            self.watchdog.has_neared |= left <= MAX_ITERATIONS;
            self.watchdog.tries += u64::from(left <= MAX_TRIES);
        }
    }

    /// Counts a step, which `actor` has finished if there is one.
    #[inline]
    pub(super) fn charge(&mut self, step: Step<'_>, actor: Option<Actor>) -> Outcome {
        let spent = &mut self.blocks[step.block].spent;
        let Some(actor) = actor else {
            spent.effort += 4;
            return Ok(());
        };
        spent.instructions += 1;
        spent.effort +=
            1 + effort_per_lane(&step.instruction.op) * u64::from(step.lanes.count_ones());
        if spent.effort < spent.next_look {
            return Ok(());
        }
        self.look_at(step.block, actor)
    }

    #[cold]
    fn look_at(&mut self, block: usize, actor: Actor) -> Outcome {
        let (watchdog, budget) = (&mut self.watchdog, self.grid.options.instruction_budget);
        if std::mem::take(&mut watchdog.has_neared) && watchdog.is_long {
            (self.blocks.iter_mut()).for_each(|block| block.spent = Spent::default());
        }
        let spent = &mut self.blocks[block].spent;
        watchdog.is_long |= spent.effort >= LONG;
        watchdog.is_watching |= watchdog.is_long;
        spent.next_look = spent.effort + INTERVAL.min(budget.saturating_sub(spent.instructions));
        let is_spent = spent.instructions > budget
            || watchdog.is_long && spent.effort / EFFORT_PER_INSTRUCTION > budget;
        let message = if is_spent && watchdog.is_long {
            format!(
                "no loop has come nearer to its end while the block spent its budget of {budget} warp instructions"
            )
        } else if is_spent {
            format!("the block is still running after its budget of {budget} warp instructions")
        } else if spent.effort >= INTERVAL && self.backlog() > MAX_BACKLOG {
            format!(
                "asynchronous work piles up: over {MAX_BACKLOG} copies and groups have had no wait"
            )
        } else {
            return Ok(());
        };
        Err(actor.problem(FaultKind::EndlessLoop, message))
    }

    /// The asynchronous operations and groups that are kept until a wait, and each row of a bulk copy.
    fn backlog(&self) -> usize {
        let threads = self.warps.iter().flat_map(|warp| &warp.threads);
        let of_threads =
            threads.map(|thread| thread.copies.backlog(|_| 1) + thread.stores.backlog());
        let of_warps = self
            .warps
            .iter()
            .map(|warp| warp.wgmma_groups.backlog(|_| 1));
        let signals = self.mbarriers.values().flat_map(|barrier| &barrier.signals);
        of_threads
            .chain(of_warps)
            .chain(signals.map(|signal| signal.backlog()))
            .sum()
    }
}
