//! Timing work on a GPU, by events.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{DeviceTensor, Error, Result, Stream};

/// A copy of this size touches twice the L2 cache of the largest GPU.
const FLUSH_BYTES: usize = 128 << 20;
const MOST_FLUSHES: f64 = 64.0;

/// How long a [`Stopwatch`] spends on each candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pace {
    /// 15 samples of about 10 ms, after 3 to warm up: for a figure that will be quoted.
    Full,
    /// 7 samples of about 3 ms, after one to warm up.
    Quick,
    /// 3 samples of about 3 ms: enough to choose among many.
    Search,
}

impl Pace {
    /// The seconds in a sample, the rounds that warm up, and the rounds that count.
    const fn schedule(self) -> (f64, usize, usize) {
        match self {
            Self::Full => (0.01, 3, 15),
            Self::Quick => (0.003, 1, 7),
            Self::Search => (0.003, 0, 3),
        }
    }
}

/// The GPU's time for one run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// The median of the samples.
    pub median: Duration,
    /// The distance between their quartiles, over the median.
    pub spread: f64,
}

/// Times work on a GPU, as `tilewright bench` does.
///
/// A sample is a copy that empties the L2 cache, one run that is not timed, and then many runs between
/// two events. The copy is repeated until it outlasts the host's queuing, so the host is not timed.
///
/// The work is a closure that queues one run on the stream, and does not wait. It is given the run's number
/// in its sample, from 0. To keep the cache cold, use that to rotate through several sets of tensors.
///
/// ```no_run
/// use tilewright_host::{Device, DeviceTensor, Stopwatch, Stream};
///
/// let stream = Stream::new(&Device::cuda(0)?)?;
/// let source = DeviceTensor::<f32>::zeros(stream.device(), &[1 << 26])?;
/// let mut target = source.deep_copy()?;
/// let timing = Stopwatch::new(&stream)?.time(&stream, |_| stream.copy(&source, &mut target))?;
/// println!("{:?}", timing.median);
/// # Ok::<(), tilewright_host::Error>(())
/// ```
#[derive(Debug)]
pub struct Stopwatch {
    /// The source and the target of the copy.
    spare: Mutex<[DeviceTensor<u8>; 2]>,
    flush_time: Duration,
}

/// A candidate's state in a comparison.
struct Lane {
    runs: usize,
    /// What the host took to queue one of them.
    host_seconds: f64,
    samples: Vec<f64>,
}

impl Stopwatch {
    /// The most timed runs in a sample, all of which fit the driver's queue. So it is also the highest
    /// number that a run is given.
    pub const MOST_RUNS: usize = 64;

    /// One for the stream's device, of whose memory it holds 256 MiB.
    ///
    /// # Errors
    /// [`Error::NoClock`] on the emulator, or if the memory cannot be had.
    pub fn new(stream: &Stream) -> Result<Self> {
        Self::with_flush(stream, FLUSH_BYTES)
    }

    /// One that empties the cache by copying this many bytes, and so holds twice as many.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn with_flush(stream: &Stream, bytes: usize) -> Result<Self> {
        if stream.device().is_emulator() {
            return Err(no_clock(stream));
        }
        let buffer = || DeviceTensor::zeros(stream.device(), &[bytes.max(1)]);
        let mut stopwatch = Self {
            spare: Mutex::new([buffer()?, buffer()?]),
            flush_time: Duration::MAX,
        };
        let copy = stopwatch.compare(stream, Pace::Quick, [()], |(), _| stopwatch.flush(stream))?;
        stopwatch.flush_time = copy[0].median;
        Ok(stopwatch)
    }

    /// The bytes that its copy reads and writes in a second: what a kernel that is bound by memory
    /// can hope for.
    pub fn copy_rate(&self) -> f64 {
        2.0 * self.spare.lock()[0].len() as f64 / self.flush_time.as_secs_f64()
    }

    /// Times one piece of work, at the [full](Pace::Full) pace.
    ///
    /// # Errors
    /// As [`compare`](Self::compare).
    pub fn time<E: From<Error>>(
        &self,
        stream: &Stream,
        mut queue: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Timing, E> {
        Ok(self.compare(stream, Pace::Full, [()], |(), run| queue(run))?[0])
    }

    /// Times each candidate [briefly](Pace::Search), and gives them back with the fastest first.
    /// Those that tie keep their order.
    ///
    /// # Errors
    /// As [`compare`](Self::compare).
    pub fn search<C, E: From<Error>>(
        &self,
        stream: &Stream,
        candidates: impl IntoIterator<Item = C>,
        mut queue: impl FnMut(&mut C, usize) -> Result<(), E>,
    ) -> Result<Vec<(C, Timing)>, E> {
        let mut candidates = Vec::from_iter(candidates);
        let timings = self.compare(stream, Pace::Search, &mut candidates, |candidate, run| {
            queue(candidate, run)
        })?;
        let mut ranked = Vec::from_iter(candidates.into_iter().zip(timings));
        ranked.sort_by_key(|(_, timing)| timing.median);
        Ok(ranked)
    }

    /// Gives each candidate's time, in their order. They take turns, back and forth, so that a drift
    /// of the GPU's clocks meets all alike.
    ///
    /// # Errors
    /// The first that `queue` gives; or if the stream is another device's or is recording, or a kernel faults.
    pub fn compare<C, E: From<Error>>(
        &self,
        stream: &Stream,
        pace: Pace,
        candidates: impl IntoIterator<Item = C>,
        mut queue: impl FnMut(&mut C, usize) -> Result<(), E>,
    ) -> Result<Vec<Timing>, E> {
        let (sample_seconds, _, rounds) = pace.schedule();
        let (mut lanes, mut slowest) = (Vec::new(), 0.0_f64);
        for mut candidate in candidates {
            let mut lane = Lane {
                runs: 1,
                host_seconds: 0.0,
                samples: Vec::new(),
            };
            let seconds = self.sample(stream, &mut lane, |run| queue(&mut candidate, run))?;
            lane.runs = ((sample_seconds / seconds) as usize).clamp(1, Self::MOST_RUNS);
            slowest = slowest.max(seconds);
            lanes.push((candidate, lane));
        }
        // A run that outlasts all the samples together is steady enough, and warms the GPU by itself.
        let (_, warm_up_rounds, rounds) = match slowest > sample_seconds * rounds as f64 {
            true => Pace::Search.schedule(),
            false => pace.schedule(),
        };
        let count = lanes.len();
        for round in 0..warm_up_rounds + rounds {
            for turn in 0..count {
                let (candidate, lane) = &mut lanes[[turn, count - 1 - turn][round % 2]];
                let seconds = self.sample(stream, lane, |run| queue(candidate, run))?;
                lane.samples
                    .extend((round >= warm_up_rounds).then_some(seconds));
            }
        }
        Ok(Vec::from_iter(
            lanes.into_iter().map(|(_, lane)| Timing::of(lane.samples)),
        ))
    }

    fn flush(&self, stream: &Stream) -> Result<()> {
        let [source, target] = &mut *self.spare.lock();
        stream.copy(source, target)
    }

    /// The seconds of one run.
    fn sample<E: From<Error>>(
        &self,
        stream: &Stream,
        lane: &mut Lane,
        mut queue: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<f64, E> {
        let queuing = lane.host_seconds * (lane.runs + 1) as f64;
        let flushes =
            (2.0 * queuing / self.flush_time.as_secs_f64()).min(MOST_FLUSHES) as usize + 1;
        (0..flushes).try_for_each(|_| self.flush(stream))?;

        let began = Instant::now();
        // The first run would pay for writing back what the copies left in the cache.
        queue(0)?;
        let start = stream.event()?;
        (1..=lane.runs).try_for_each(&mut queue)?;
        let end = stream.event()?;
        lane.host_seconds = began.elapsed().as_secs_f64() / (lane.runs + 1) as f64;

        let elapsed = end.elapsed_since(&start)?.filter(|time| !time.is_zero());
        Ok(elapsed.ok_or_else(|| no_clock(stream))?.as_secs_f64() / lane.runs as f64)
    }
}

fn no_clock(stream: &Stream) -> Error {
    Error::NoClock {
        device: stream.device().name().to_owned(),
    }
}

impl Timing {
    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| samples[quarter * samples.len() / 4]);
        Self {
            median: Duration::from_secs_f64(median),
            spread: (high - low) / median,
        }
    }
}
