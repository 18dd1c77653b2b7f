//! Times work on the GPU, by events.

use std::cell::RefCell;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tilewright::{DeviceTensor, Stream};

use super::say;
use crate::bench::data::Dense;
use crate::bench::protocol::{Message, Method};

/// The launches in a sample all fit the driver's queue.
pub(super) const MOST_LAUNCHES: usize = 64;
const MOST_FLUSHES: f64 = 64.0;

/// Work to be timed.
pub(super) struct Runner<'a> {
    /// What is to blame if it hangs.
    pub(super) name: &'a str,
    /// Queues it once. The count starts at 0 in each sample, and chooses the set of tensors.
    pub(super) queue: Box<dyn FnMut(usize) -> Result<()> + 'a>,
}

/// How long a race is.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    sample_seconds: f64,
    warm_up_rounds: usize,
    rounds: usize,
}

impl Pace {
    pub(super) const FULL: Self = Self::new(0.01, 3, 15);
    pub(super) const QUICK: Self = Self::new(0.003, 1, 7);
    /// To choose among a peer's candidates.
    pub(super) const HEAT: Self = Self::new(0.003, 0, 3);

    const fn new(sample_seconds: f64, warm_up_rounds: usize, rounds: usize) -> Self {
        Self {
            sample_seconds,
            warm_up_rounds,
            rounds,
        }
    }
}

/// The time of one launch.
#[derive(Clone, Copy)]
pub(super) struct Time {
    pub(super) median: f64,
    pub(super) spread: f64,
}

pub(super) struct Stopwatch {
    /// A copy between these empties the L2 cache.
    spare: RefCell<Vec<DeviceTensor<f32>>>,
    flush_seconds: f64,
}

/// A runner's state in a race.
#[derive(Clone)]
struct Lane {
    launches: usize,
    /// What the host took to queue one of them.
    host_seconds: f64,
    samples: Vec<f64>,
}

impl Stopwatch {
    pub(super) fn new(stream: &Stream, method: Method) -> Result<Self> {
        let buffer = Dense::row_major(&[method.flush_bytes / size_of::<f32>()]);
        let mut stopwatch = Self {
            spare: RefCell::new(buffer.random(stream.device(), 0, 2)?),
            flush_seconds: f64::INFINITY,
        };
        let copy = Runner {
            name: "copy",
            queue: Box::new(|_| stopwatch.flush(stream)),
        };
        let time = stopwatch.race(stream, &mut [copy], Pace::FULL)?[0];
        stopwatch.flush_seconds = time.median;
        say(&Message::Running(None));
        Ok(stopwatch)
    }

    pub(super) fn copy_gbps(&self) -> f64 {
        2.0 * self.spare.borrow()[0].byte_len() as f64 / self.flush_seconds / 1e9
    }

    fn flush(&self, stream: &Stream) -> Result<()> {
        let [source, target] = &mut self.spare.borrow_mut()[..] else {
            unreachable!("there are two")
        };
        Ok(stream.copy(source, target)?)
    }

    /// Times the runners in turn, round after round, so that a drift of the clocks meets all alike.
    pub(super) fn race(
        &self,
        stream: &Stream,
        runners: &mut [Runner<'_>],
        pace: Pace,
    ) -> Result<Vec<Time>> {
        let lane = Lane {
            launches: 1,
            host_seconds: 0.0,
            samples: Vec::new(),
        };
        let mut entrants = Vec::from_iter(runners.iter_mut().map(|runner| (runner, lane.clone())));
        let mut slowest: f64 = 0.0;
        for (runner, lane) in &mut entrants {
            let seconds = self.sample(stream, runner, lane)?;
            lane.launches = ((pace.sample_seconds / seconds) as usize).clamp(1, MOST_LAUNCHES);
            slowest = slowest.max(seconds);
        }
        // Where one launch outlasts a whole race, it is steady enough and warms the GPU by itself.
        let pace = match slowest > pace.sample_seconds * pace.rounds as f64 {
            true => Pace::HEAT,
            false => pace,
        };
        let count = entrants.len();
        for round in 0..pace.warm_up_rounds + pace.rounds {
            for turn in 0..count {
                let (runner, lane) = &mut entrants[if round % 2 == 0 {
                    turn
                } else {
                    count - 1 - turn
                }];
                let seconds = self.sample(stream, runner, lane)?;
                lane.samples
                    .extend((round >= pace.warm_up_rounds).then_some(seconds));
            }
        }
        Ok(entrants
            .into_iter()
            .map(|(_, lane)| Time::of(lane.samples))
            .collect())
    }

    fn sample(&self, stream: &Stream, runner: &mut Runner<'_>, lane: &mut Lane) -> Result<f64> {
        say(&Message::Running(Some(runner.name.to_owned())));
        // These also keep the GPU busy until every launch is queued, so the host is not timed.
        let queuing = lane.host_seconds * (lane.launches + 1) as f64;
        let flushes = (2.0 * queuing / self.flush_seconds).min(MOST_FLUSHES) as usize + 1;
        (0..flushes).try_for_each(|_| self.flush(stream))?;

        let began = Instant::now();
        // The first launch would pay for writing back what the copies left in the cache.
        (runner.queue)(0)?;
        let start = stream.event()?;
        (1..=lane.launches).try_for_each(&mut runner.queue)?;
        let end = stream.event()?;
        lane.host_seconds = began.elapsed().as_secs_f64() / (lane.launches + 1) as f64;

        let elapsed = end.elapsed_since(&start)?.context("it is not a GPU")?;
        ensure!(
            !elapsed.is_zero(),
            "the events of {} give no time",
            stream.device()
        );
        Ok(elapsed.as_secs_f64() / lane.launches as f64)
    }
}

impl Time {
    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| samples[quarter * samples.len() / 4]);
        Self {
            median,
            spread: (high - low) / median,
        }
    }
}
