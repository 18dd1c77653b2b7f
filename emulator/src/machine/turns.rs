//! Gives the warps of a cluster their turns, until it ends or has to wait for another.

use super::warp::Warp;
use super::watchdog::Spent;
use super::{Block, Cluster, Counter, Flow, Step};
use crate::check::{Outcome, Problem};
use crate::{Fault, FaultKind, lanes};

/// The most instructions that a warp runs in one turn.
const TURN: u32 = 4096;
/// Waits on mbarriers time out after this many rounds even while other warps run.
const ROUNDS_PER_TIMEOUT: u64 = 64;
/// Threads that time out this often with nothing changing are deadlocked.
const FRUITLESS_TIMEOUTS: u32 = 1024;
/// After this many, the emulator looks for a loop that counts its tries.
const SUSPECT_TIMEOUTS: u32 = 8;

/// Why a cluster has stopped running.
pub(crate) enum Pause {
    Ended(Ending),
    /// For a value in global memory. If nothing else happened, this was the effort of its polls.
    Waiting {
        idle_effort: Option<u64>,
    },
}

pub(crate) struct Ending {
    pub(crate) output: String,
    pub(crate) fault: Option<Box<Fault>>,
}

impl Cluster<'_> {
    /// Runs until it ends or waits for another cluster.
    pub(crate) fn run(&mut self, counters: &mut Vec<Counter>) -> Pause {
        std::mem::swap(&mut self.counters, counters);
        self.polls.resume();
        let (before, tries) = (
            Vec::from_iter(self.blocks.iter().map(|block| block.spent)),
            self.watchdog.tries,
        );
        let outcome = self.run_rounds();
        std::mem::swap(&mut self.counters, counters);
        if outcome.is_err() || self.has_ended() {
            return Pause::Ended(self.end(outcome.err()));
        }
        self.polls.pause();
        // How long it waits depends on the other clusters, so that costs none of its budget.
        let refund = |(block, before): (&mut Block<'_>, Spent)| {
            (std::mem::replace(&mut block.spent, before).effort).saturating_sub(before.effort)
        };
        let is_idle = !self.polls.has_news && self.watchdog.tries == tries;
        let idle_effort = is_idle.then(|| self.blocks.iter_mut().zip(before).map(refund).sum());
        Pause::Waiting { idle_effort }
    }

    /// Whether what it waits for has changed, or it need wait no more.
    pub(crate) fn may_go_on(&self) -> bool {
        self.polls.has_changed() || self.has_ended()
    }

    /// Ends a cluster whose wait no other will end, for this reason.
    pub(crate) fn give_up(&mut self, why: &str) -> Ending {
        let (actor, address) = self.polls.latest;
        let message =
            format!("the thread waits for the value at {address:#x} to change, but {why}");
        self.end(Some(actor.problem(FaultKind::Deadlock, message)))
    }

    fn has_ended(&self) -> bool {
        self.blocks.iter().all(|block| block.threads_left == 0) || self.grid.is_abandoned(self.turn)
    }

    fn end(&mut self, stop: Option<Box<Problem>>) -> Ending {
        // What follows a read of garbage is mostly its consequence, but a race is its cause.
        let garbage = self
            .blocks
            .iter_mut()
            .find_map(|block| block.shadow.uninitialized_read.take());
        let is_race = stop
            .as_ref()
            .is_some_and(|problem| problem.kind == FaultKind::SharedRace);
        let problem = if is_race { stop } else { garbage.or(stop) };
        Ending {
            output: String::from_utf8_lossy(&self.output).into_owned(),
            fault: problem.map(|problem| self.fault(*problem)),
        }
    }

    fn run_rounds(&mut self) -> Outcome {
        let (mut round, mut timeouts, mut changes) = (0, 0, (0, 0));
        while !self.has_ended() {
            round += 1;
            let mut longest = 0;
            for warp in 0..self.warps.len() {
                longest = longest.max(self.take_turn(warp)?);
            }
            let progressed = self.deliver_awaited_signals()? || longest > 0;
            if !progressed {
                let latest = (self.effects, self.watchdog.tries);
                timeouts = if std::mem::replace(&mut changes, latest) == latest {
                    timeouts + 1
                } else {
                    0
                };
                self.watchdog.is_watching |= timeouts > SUSPECT_TIMEOUTS;
                if timeouts > FRUITLESS_TIMEOUTS {
                    return Err(self.explain_stall());
                }
            }
            if !progressed || round % ROUNDS_PER_TIMEOUT == 0 {
                self.warps.iter_mut().for_each(Warp::time_out);
            }
            // A warp that has used a whole turn is at work, whatever the others wait for.
            self.polls.has_news |= longest == TURN;
            if longest < TURN && self.polls.is_waiting() {
                self.warps.iter_mut().for_each(Warp::time_out);
                break;
            }
        }
        Ok(())
    }

    /// Returns how many instructions finished.
    fn take_turn(&mut self, warp: usize) -> Outcome<u32> {
        let (code, block) = (&self.grid.program.code, warp / self.warps_per_block);
        let mut executed = 0;
        self.warps[warp].wake();
        while executed < TURN
            && let Some(path) = self.warps[warp].next_path()
        {
            let instruction = &code[path.pc as usize];
            self.warps[warp].select(instruction.function);
            let lanes = instruction.guard.map_or(path.lanes, |guard| {
                self.warps[warp].holds(guard, path.lanes)
            });
            let step = Step {
                warp,
                block,
                lanes,
                pc: path.pc,
                instruction,
            };
            if let Some(bits) = instruction
                .compared_bits
                .filter(|_| self.watchdog.is_watching)
            {
                self.watch_comparison(step, bits);
            }
            let (staying, leaving) = match if lanes == 0 {
                Flow::Next
            } else {
                self.execute(step)?
            } {
                Flow::Next => (0, 0),
                Flow::Redirected => (0, lanes),
                Flow::Blocked(staying, wait) => {
                    self.warps[warp].block(path, staying, wait);
                    (staying, 0)
                }
            };
            executed += u32::from(staying != path.lanes);
            self.charge(
                step,
                (staying != path.lanes).then(|| step.actor(lanes::first(path.lanes))),
            )?;
            self.counters[path.pc as usize].executions += u64::from(staying != lanes);
            let onward = path.lanes & !staying & !leaving;
            if onward != 0 {
                self.warps[warp].go(code, path.pc, path.pc + 1, onward);
            }
        }
        self.blocks[block].executed += u64::from(executed);
        Ok(executed)
    }
}
