//! The choice among all the ways to do an operation.

use std::rc::Rc;

use tilewright_host::Device;
use tilewright_layout::launch::Arch;

use super::conv::Lowering;
use super::job::Job;
use super::options::Overrides;
use super::route::{Operation, Route};
use super::strategy::Strategy;
use super::view::View;
use super::{Algorithm, Recipe, cost};
use crate::{Error, Result};

/// An operation with its tensors and the caller's wishes.
#[derive(Debug)]
pub(super) struct Problem<'a> {
    pub(super) operation: Operation,
    pub(super) overrides: &'a Overrides,
    pub(super) result: View,
    pub(super) inputs: Vec<&'a View>,
}

/// A route, with a strategy for each of its products.
#[derive(Debug)]
pub(super) struct Choice {
    pub(super) lowering: Lowering,
    pub(super) route: Rc<Route>,
    pub(super) strategies: Vec<Strategy>,
    /// Which product is the largest.
    largest: usize,
    pub(super) microseconds: f64,
}

impl Choice {
    pub(super) fn main(&self) -> Option<(Job, Strategy)> {
        Some((
            *self.route.jobs().nth(self.largest)?,
            self.strategies[self.largest],
        ))
    }

    fn has_workspace(&self) -> bool {
        self.route.workspace.bytes > 0 || self.strategies.iter().any(Strategy::has_workspace)
    }
}

impl Problem<'_> {
    pub(super) const fn device(&self) -> &Device {
        &self.result.device
    }

    /// What a search found, or else the recipe with the lowest estimate.
    pub(super) fn recipe(&self) -> Result<Recipe> {
        #[cfg(feature = "tune")]
        if let Some(tuning) = &self.overrides.tuning
            && let Some(found) = tuning.choose(self)?
        {
            return Ok(found);
        }
        Recipe::new(self.operation, &self.choices()?[0])
    }

    /// All that fit a kernel's limits, with the lowest estimate first.
    pub(super) fn recipes(&self) -> Result<Vec<Recipe>> {
        let choices = self.choices()?;
        let first = Recipe::new(self.operation, &choices[0])?;
        let others =
            (choices[1..].iter()).filter_map(|choice| Recipe::new(self.operation, choice).ok());
        Ok([first].into_iter().chain(others).collect())
    }

    /// At least one, with the lowest estimate first.
    pub(super) fn choices(&self) -> Result<Vec<Choice>> {
        let (mut all, mut refusal) = (Vec::new(), None);
        for lowering in self.operation.lowerings(self.overrides) {
            match self.choices_by(lowering) {
                Ok(choices) => all.extend(choices),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        if let Some(error) = refusal.filter(|_| all.is_empty()) {
            return Err(error);
        }
        all.sort_by_cached_key(|choice| {
            let allocates = self.overrides.is_for_one_run && choice.has_workspace();
            let allocation = if allocates { cost::ALLOCATION } else { 0.0 };
            // Positive floats are in the order of their bits.
            (choice.microseconds + allocation).to_bits()
        });
        Ok(all)
    }

    /// Each strategy for the largest product, with the best for each of the others.
    fn choices_by(&self, lowering: Lowering) -> Result<Vec<Choice>> {
        let Some(route) = self.operation.route(lowering, 0)?.map(Rc::new) else {
            return Ok(Vec::new());
        };
        let jobs = Vec::from_iter(route.jobs());
        let by_size =
            |&a: &usize, &b: &usize| jobs[a].multiply_adds().total_cmp(&jobs[b].multiply_adds());
        let largest = (0..jobs.len()).rev().max_by(by_size).unwrap_or(0);
        let (mut strategies, mut others, mut menu) = (Vec::new(), route.overhead(), Vec::new());
        for (index, job) in jobs.iter().enumerate() {
            let is_idle = job.a.matrices.extents[1] == 0
                && matches!(self.operation, Operation::Convolution(_));
            // An algorithm that was insisted on need not suit the lesser products, or one of nothing.
            let relaxed = || Overrides {
                algorithm: None,
                ..self.overrides.clone()
            };
            let all = match self.strategies(job, self.overrides) {
                Err(_) if is_idle || index != largest => self.strategies(job, &relaxed())?,
                all => all?,
            };
            if index == largest {
                menu = all;
                strategies.push(menu[0].1);
                continue;
            }
            let (time, best) =
                (all.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))).expect("it has a strategy");
            others += time;
            strategies.push(best);
        }
        let choice = |strategies: Vec<Strategy>, time: f64| Choice {
            lowering,
            route: route.clone(),
            strategies,
            largest,
            microseconds: others + time,
        };
        if jobs.is_empty() {
            return Ok(vec![choice(strategies, 0.0)]);
        }
        Ok(Vec::from_iter(menu.into_iter().map(|(time, strategy)| {
            strategies[largest] = strategy;
            choice(strategies.clone(), time)
        })))
    }

    /// At least one, each with its estimate.
    fn strategies(&self, job: &Job, overrides: &Overrides) -> Result<Vec<(f64, Strategy)>> {
        let ([rows, columns, matrices], device) = (job.target.d.extents, self.device());
        let depth = job.a.matrices.extents[1];
        let extents = [
            ("M", rows),
            ("N", columns),
            ("K", depth),
            ("the batch", matrices),
        ];
        let is_too_large = |(_, extent): &(_, usize)| *extent > i32::MAX as usize;
        if let Some((what, extent)) = extents.into_iter().find(is_too_large) {
            return Err(Error::TooLarge { what, extent });
        }

        let arch = overrides.arch.or(device.arch()).unwrap_or(Arch::Sm80);
        let all = Strategy::all(job, overrides, arch, device.multiprocessors());
        if all.is_empty() {
            return Err(Error::Algorithm {
                algorithm: overrides.algorithm.unwrap_or(Algorithm::Flexible),
                dtype: job.a.matrices.dtype,
            });
        }
        Ok(Vec::from_iter(
            all.into_iter().map(|own| (cost::estimate(&own, job), own)),
        ))
    }
}
