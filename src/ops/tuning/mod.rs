//! A search over the recipes on the user's own GPU.

mod file;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tilewright_host::{Device, DeviceTensor, Stopwatch, Stream};

use self::file::{Found, Section};
use super::options::Overrides;
use super::problem::Problem;
use super::variant::MENU;
use super::view::View;
use super::{Plan, Recipe};
use crate::{Error, KERNELS, Result};

/// The recipes with the lowest estimates are timed, if within this factor of the lowest.
const MOST_TIMED: usize = 24;
const MOST_SLOWDOWN: u32 = 3;

/// Times are worth keeping only for the very kernels that were timed.
static BUILD: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    KERNELS
        .iter()
        .for_each(|ptx| ptx.for_gpu().hash(&mut hasher));
    format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish())
});

/// The recipes that a search found fastest on one model of GPU, with this build's kernels.
///
/// An operation's `search` adds to it, and its `tuning` option uses it. Shapes that it lacks get the
/// cost function's choice.
///
/// ```no_run
/// use tilewright::{Device, DeviceTensor, Gemm, Stream, Tuning, bf16};
///
/// let device = Device::cuda(0)?;
/// let mut tuning = Tuning::load("tuning.json", &device).unwrap_or_else(|error| {
///     eprintln!("ignored: {error}");
///     Tuning::new(&device)
/// });
/// let a = DeviceTensor::full(&device, &[1024, 1024], bf16::ONE)?;
/// let mut d = DeviceTensor::<bf16>::zeros(&device, &[1024, 1024])?;
/// Gemm::new(&a, &a).search(&Stream::new(&device)?, &mut d, &mut tuning)?;
/// tuning.save("tuning.json")?;
/// let plan = Gemm::new(&a, &a).tuning(&tuning).plan(&mut d)?;
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tuning(Arc<Section>);

impl Tuning {
    /// Nothing yet, for this device's model.
    pub fn new(device: &Device) -> Self {
        Self(Arc::new(Section {
            card: card(device),
            build: BUILD.clone(),
            fastest: BTreeMap::new(),
        }))
    }

    /// Reads what a file has for this device's model and this build.
    ///
    /// # Errors
    /// [`Error::Tuning`], if it cannot be read, is damaged, has a later format, or is stale: it has
    /// only other cards or builds. Report it, and go on without.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let (path, wanted) = (path.as_ref(), Self::new(device));
        let mut sections = file::read(path).map_err(|error| refuse(path, error))?;
        match sections
            .iter()
            .position(|section| section.key() == wanted.0.key())
        {
            Some(found) => {
                let section = sections.swap_remove(found);
                let is_unknown = |found: &&Found| {
                    let kernel = found.recipe.split(',').next();
                    !MENU.iter().any(|variant| Some(variant.name) == kernel)
                };
                match section.fastest.values().find(is_unknown) {
                    Some(Found { recipe, .. }) => Err(refuse(
                        path,
                        format!("it is damaged: no kernel does {recipe:?}"),
                    )),
                    None => Ok(Self(Arc::new(section))),
                }
            }
            None => {
                let words = |own: &Section| format!("{} with build {}", own.card, own.build);
                let others = Vec::from_iter(sections.iter().map(words));
                let wanted = words(&wanted.0);
                Err(refuse(
                    path,
                    format!("it is stale: it has {others:?}, and this is {wanted}"),
                ))
            }
        }
    }

    /// Adds it to a file, which is replaced in one step. What else the file holds is kept.
    ///
    /// A damaged file is first renamed, with `.unread` and a number after its name, which is given
    /// back. Programs that save at once take turns, by an empty file with `.lock` after the name.
    ///
    /// # Errors
    /// [`Error::Tuning`], if the file cannot be written or has a later format.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<Option<PathBuf>> {
        let path = path.as_ref();
        // A link to a shared file must stay a link.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        file::add(&self.0, &target).map_err(|error| refuse(path, error))
    }

    pub(super) fn choose(&self, problem: &Problem<'_>) -> Result<Option<Recipe>> {
        let found = self.0.fastest.get(&describe(problem));
        let Some(found) = found.filter(|_| self.0.card == card(problem.device())) else {
            return Ok(None);
        };
        let recipe = |choice| Recipe::new(problem.operation, &choice).ok();
        let mut recipes = problem.choices()?.into_iter().filter_map(recipe);
        Ok(recipes.find(|recipe| recipe.to_string() == found.recipe))
    }

    /// Times the likeliest recipes, and keeps the fastest.
    pub(super) fn search(
        &mut self,
        problem: &Problem<'_>,
        stream: &Stream,
    ) -> Result<Vec<(Recipe, Duration)>> {
        let device = problem.device();
        let refuse = |reason| Error::Search {
            device: device.name().to_owned(),
            reason,
        };
        if device.is_emulator() {
            return Err(refuse(
                "an emulator's time says nothing of a kernel's speed",
            ));
        }
        if self.0.card != card(device) {
            return Err(refuse("the tuning is for another model of GPU"));
        }
        let mut recipes = problem.recipes()?;
        let slowest = recipes[0].estimate().saturating_mul(MOST_SLOWDOWN);
        recipes.truncate(MOST_TIMED);
        recipes.retain(|recipe| recipe.estimate() <= slowest);
        let timed = time(problem, &recipes, stream)?;

        let found = Found {
            recipe: timed[0].0.to_string(),
            microseconds: timed[0].1.as_secs_f64() * 1e6,
        };
        // With an alpha of zero, no recipe's own kernel ran.
        if problem.operation.finish().0.has_product() {
            let section = Arc::make_mut(&mut self.0);
            section.fastest.insert(describe(problem), found);
        }
        Ok(timed)
    }
}

/// The recipes and their times, with the fastest first. They share one workspace.
fn time(
    problem: &Problem<'_>,
    recipes: &[Recipe],
    stream: &Stream,
) -> Result<Vec<(Recipe, Duration)>> {
    let bytes = recipes.iter().map(Recipe::workspace_bytes).max();
    let workspace = DeviceTensor::<u8>::zeros(problem.device(), &[bytes.unwrap_or(0)])?;
    let view = View::new("the workspace", &workspace);
    let plans = recipes
        .iter()
        .map(|recipe| Plan::within(problem, recipe, &view));
    let plans = Result::<Vec<_>>::from_iter(plans)?;
    // An empty result takes no launch.
    if plans[0].kernels().count() == 0 {
        return Ok(vec![(recipes[0].clone(), Duration::ZERO)]);
    }
    let ranked = Stopwatch::new(stream)?.search(stream, plans, |plan, _| plan.run(stream))?;
    Ok(Vec::from_iter(ranked.iter().map(|(plan, timing)| {
        (plan.recipe().clone(), timing.median)
    })))
}

fn card(device: &Device) -> String {
    format!(
        "{}, {} multiprocessors",
        device.name(),
        device.multiprocessors()
    )
}

fn describe(problem: &Problem<'_>) -> String {
    let (target, has) = problem.operation.finish();
    let addends = [", with C", ", with a bias"].into_iter().zip(has);
    let addends = String::from_iter(addends.filter_map(|(words, has)| has.then_some(words)));
    // What is fastest among a few must not pass for the fastest of all.
    let Overrides {
        arch,
        algorithm,
        splits,
        ..
    } = problem.overrides;
    let limits = [
        arch.map(|arch| format!(", for {}", arch.name())),
        algorithm.map(|algorithm| format!(", by {algorithm:?}")),
        splits.map(|splits| format!(", in {splits} splits")),
    ];
    let limits = String::from_iter(limits.into_iter().flatten());
    format!(
        "{}{addends}, {:?}{limits}",
        problem.operation, target.activation
    )
}

fn refuse(path: &Path, reason: impl ToString) -> Error {
    Error::Tuning {
        path: path.to_owned(),
        reason: reason.to_string(),
    }
}
