//! One case: the peer's best is found, and then each of our variants is checked and timed against it.

use anyhow::{Context, Result, anyhow, bail};
use tilewright::host::{Pace, Scalar, Stopwatch, Timing};
use tilewright::{Algorithm, DeviceTensor};

use super::check::Reference;
use super::gpu::Gpu;
use super::operations::{Choice, Operation};
use super::rival::Rival;
use super::say;
use crate::bench::cases::Case;
use crate::bench::data::Dense;
use crate::bench::protocol::{Message, Orders};
use crate::bench::results::{Outcome, Speed, Variant};

/// A larger result fills the GPU with no split, and a split's workspace would be large.
const MOST_ELEMENTS_TO_SPLIT: usize = 1 << 23;

#[derive(Clone, Copy)]
pub(super) struct Contest<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) orders: &'a Orders,
    pub(super) case: &'a Case,
}

/// A contest with its tensors, of which there are several equal sets.
struct Field<'a, O: Operation<T, Out>, T: Scalar, Out: Scalar> {
    contest: Contest<'a>,
    operation: &'a O,
    tensors: Vec<Dense>,
    /// By input, and then by set.
    inputs: Vec<Vec<DeviceTensor<T>>>,
    extras: Vec<O::Extra>,
    /// Both sides write these while they are timed.
    results: Vec<DeviceTensor<Out>>,
    /// The addresses of each set's tensors.
    addresses: Vec<Vec<u64>>,
    /// What the peer computed, as a vector.
    peers_result: Option<DeviceTensor<Out>>,
}

impl Contest<'_> {
    pub(super) fn hold<T: Scalar, Out: Scalar>(
        self,
        operation: &impl Operation<T, Out>,
    ) -> Result<Outcome> {
        let mut field = Field::new(self, operation)?;
        let (mut rival, failure) = match self.gpu.survive(field.best_rival())? {
            Ok(rival) => (Some(rival), None),
            Err(failure) => (None, Some(failure)),
        };
        let mut variants = Vec::new();
        for (choice, mut variant) in field.variants()? {
            if variant.failure.is_none() {
                let measured = field.measure(choice, &mut variant, rival.as_mut());
                variant.failure = self.gpu.survive(measured)?.err();
            }
            variants.push(variant);
        }
        Ok(Outcome {
            case: self.case.clone(),
            peer: rival.map(|rival| rival.peer),
            variants,
            failure,
            skipped: None,
        })
    }

    /// Says what runs next, unless that is known to take the process down.
    fn start(&self, culprit: &str) -> Result<()> {
        if let Some(reason) = self.orders.ban(culprit, &self.case.name) {
            bail!(reason);
        }
        say(&Message::Running(Some(culprit.to_owned())));
        Ok(())
    }
}

impl<'a, O: Operation<T, Out>, T: Scalar, Out: Scalar> Field<'a, O, T, Out> {
    fn new(contest: Contest<'a>, operation: &'a O) -> Result<Self> {
        let (device, method) = (contest.gpu.device(), contest.gpu.method);
        // A sample starts with an empty cache, so it needs no more sets than it has launches.
        let wanted =
            (method.flush_bytes as f64 / contest.case.problem.least_bytes()).ceil() as usize;
        let sets = wanted.min(if method.times {
            Stopwatch::MOST_RUNS + 1
        } else {
            1
        });

        let tensors = operation.tensors();
        let (result, inputs) = tensors.split_last().expect("there is a result");
        let results = Result::<Vec<_>>::from_iter((0..sets).map(|_| result.zeros(device)))?;
        let inputs = (inputs.iter().enumerate()).map(|(number, input)| {
            input.filled(device, sets, &|offset| operation.element(number, offset))
        });
        let inputs = Result::<Vec<Vec<_>>>::from_iter(inputs)?;
        let addresses = results.iter().enumerate().map(|(set, result)| {
            let inputs = inputs.iter().map(|input| input[set].device_pointer());
            inputs.chain([result.device_pointer()]).collect()
        });
        Ok(Self {
            addresses: addresses.collect(),
            extras: operation.extras(device, sets)?,
            peers_result: None,
            contest,
            operation,
            tensors,
            inputs,
            results,
        })
    }

    fn result_layout(&self) -> &Dense {
        &self.tensors[self.tensors.len() - 1]
    }

    /// So that an element which is not written shows.
    fn poison(&mut self) -> Result<()> {
        Ok(self.results[0].fill(f32::NAN.cast())?)
    }

    /// Checks the first set's result. Gives its error, and a copy if one is wanted.
    fn check(&mut self, keeps: bool) -> Result<(f64, Option<DeviceTensor<Out>>)> {
        self.contest.gpu.stream.synchronize()?;
        let (operation, tensors) = (self.operation, &self.tensors);
        let reference = Reference {
            expected: &|offset| operation.expected(tensors, offset),
            depth: operation.depth(),
            tolerance: operation.tolerance(),
        };
        tensors[tensors.len() - 1].flattened(&mut self.results[0], |result| {
            let error = reference.check(result, self.peers_result.as_ref())?;
            Ok((error, keeps.then(|| result.deep_copy()).transpose()?))
        })
    }

    fn best_rival(&mut self) -> Result<Rival<'a>> {
        let (contest, gpu) = (self.contest, self.contest.gpu);
        contest.start(O::PEER).context(O::PEER)?;
        let inputs = &self.addresses[0][..self.inputs.len()];
        let rivals = self
            .operation
            .rivals(gpu, inputs, &self.extras[0], self.addresses.len());
        let (mut rivals, mut refusal) = (rivals.context(O::PEER)?, anyhow!("it has no kernel"));
        // A candidate may be refused only when it is launched.
        rivals.retain_mut(|rival| {
            let queued = (rival.queue)(&self.addresses[0]);
            queued.map_err(|error| refusal = error).is_ok()
        });

        if let Some(stopwatch) = gpu.stopwatch.as_ref().filter(|_| rivals.len() > 1) {
            let ranked = stopwatch.search(&gpu.stream, rivals, |rival, run| {
                announce(O::PEER, run);
                (rival.queue)(&self.addresses[run % self.addresses.len()])
            })?;
            rivals = ranked.into_iter().map(|(rival, _)| rival).collect();
        }
        for mut rival in rivals {
            if !self.operation.peer_agrees() {
                return Ok(rival);
            }
            contest.start(O::PEER)?;
            self.poison()?;
            (rival.queue)(&self.addresses[0])?;
            match self.check(true) {
                Ok((_, copy)) => {
                    self.peers_result = copy;
                    return Ok(rival);
                }
                Err(error) => refusal = error,
            }
        }
        Err(refusal.context(O::PEER))
    }

    fn plan(&mut self, choice: Choice<'_>) -> Result<Option<super::operations::Ours<'_>>> {
        let inputs = Vec::from_iter(self.inputs.iter().map(|sets| &sets[0]));
        self.operation
            .prepare(&inputs, &self.extras[0], &mut self.results[0], choice)
    }

    /// The different launches that are to be timed, the library's own choice first.
    fn variants(&mut self) -> Result<Vec<(Choice<'a>, Variant)>> {
        let gpu = self.contest.gpu;
        let algorithms = (Algorithm::ALL.iter().copied())
            .filter(|algorithm| gpu.method.sweeps && gpu.device().supports(algorithm.arch()));
        let may_split = gpu.method.sweeps && self.result_layout().len() <= MOST_ELEMENTS_TO_SPLIT;
        let mut found = Vec::<(Choice<'a>, Variant)>::new();
        for algorithm in [None].into_iter().chain(algorithms.map(Some)) {
            let mut pending = vec![None];
            while let Some(splits) = pending.pop() {
                let choice = Choice {
                    algorithm,
                    splits,
                    tuning: gpu.tuning.as_ref(),
                };
                let planned = self.plan(choice).map(|ours| Some(ours?.variant));
                let variant = match gpu.survive(planned)? {
                    Ok(Some(variant)) => variant,
                    Ok(None) if algorithm.is_some() => continue,
                    refused => Variant {
                        kernel: algorithm.map_or("the default", Algorithm::name).to_owned(),
                        failure: Some(refused.err().unwrap_or("no kernel takes it".to_owned())),
                        ..Variant::default()
                    },
                };
                if may_split && splits.is_none() && algorithm.is_some() && variant.splits > 0 {
                    pending.extend([2 * variant.splits, variant.splits.div_ceil(2)].map(Some));
                }
                if (found.iter()).all(|(_, other)| other.to_string() != variant.to_string()) {
                    found.push((choice, variant));
                }
            }
        }
        Ok(found)
    }

    fn measure(
        &mut self,
        choice: Choice<'_>,
        variant: &mut Variant,
        rival: Option<&mut Rival<'_>>,
    ) -> Result<()> {
        let (Contest { gpu, case, .. }, kernel) = (self.contest, variant.kernel.clone());
        self.contest.start(&kernel)?;
        // The first run also loads code, which takes device memory for good.
        for _ in 0..2 {
            self.poison()?;
            let before = gpu.free_bytes()?;
            let mut ours = self.plan(choice)?.expect("it was planned before");
            (ours.queue)(&gpu.stream)?;
            gpu.stream.synchronize()?;
            variant.allocated_bytes = before.saturating_sub(gpu.free_bytes()?);
        }
        variant.relative_error = Some(self.check(false)?.0);
        let Some(stopwatch) = &gpu.stopwatch else {
            return Ok(());
        };

        let plans = self.results.iter_mut().enumerate().map(|(set, result)| {
            let inputs = Vec::from_iter(self.inputs.iter().map(|sets| &sets[set]));
            Ok(self
                .operation
                .prepare(&inputs, &self.extras[set], result, choice)?
                .expect("it was planned before"))
        });
        let (mut plans, sets) = (Result::<Vec<_>>::from_iter(plans)?, self.addresses.len());
        let pace = match gpu.method.is_quick {
            true => Pace::Quick,
            false => Pace::Full,
        };
        let sides = [None].into_iter().chain(rival.map(Some));
        let times = stopwatch.compare(&gpu.stream, pace, sides, |side, run| match side {
            None => {
                announce(&kernel, run);
                (plans[run % sets].queue)(&gpu.stream)
            }
            Some(rival) => {
                announce(O::PEER, run);
                (rival.queue)(&self.addresses[run % sets])
            }
        })?;

        let speed = |time: &Timing, problem| {
            Speed::new(
                time.median.as_secs_f64(),
                time.spread,
                &problem,
                &gpu.machine,
            )
        };
        variant.speed = Some(speed(&times[0], case.problem));
        variant.peer_speed = (times.get(1)).map(|time| speed(time, case.problem.of_peer()));
        variant.ratio =
            (times.get(1)).map(|theirs| theirs.median.div_duration_f64(times[0].median));
        Ok(())
    }
}

/// At the start of each sample, says what is to blame if it hangs.
fn announce(culprit: &str, run: usize) {
    if run == 0 {
        say(&Message::Running(Some(culprit.to_owned())));
    }
}
