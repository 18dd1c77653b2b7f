//! A search over the recipes on the user's own GPU, and the file that keeps what it found.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tilewright_host::{Device, Sequence, Stream};

use super::recipe::{Problem, Signature};
use super::strategy::Strategy;
use super::{Plan, Recipe};
use crate::{Error, KERNELS, Result};

const VERSION: u64 = 1;
/// A file of a million shapes is smaller.
const MOST_FILE_BYTES: u64 = 256 << 20;

/// The recipes with the lowest estimates are timed, if within this factor of the lowest.
const MOST_TIMED: usize = 24;
const MOST_SLOWDOWN: u32 = 3;
/// A sample is a recorded sequence of runs, so that the host's speed does not count.
const SAMPLE: Duration = Duration::from_millis(1);
const MOST_RUNS: u128 = 50;
const SAMPLES: usize = 5;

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

/// A file has a section for each card and build, so machines can share one.
#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    sections: Vec<Section>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Section {
    card: String,
    build: String,
    /// By the problem's description.
    fastest: BTreeMap<String, Found>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Found {
    recipe: String,
    microseconds: f64,
}

impl Section {
    fn key(&self) -> (&str, &str) {
        (&self.card, &self.build)
    }
}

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
        let mut sections = read(path).map_err(|error| refuse(path, error))?;
        match sections
            .iter()
            .position(|section| section.key() == wanted.0.key())
        {
            Some(found) => Ok(Self(Arc::new(sections.swap_remove(found)))),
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
    /// A file that cannot be understood is first renamed, with `.unread` and a number after its name.
    ///
    /// # Errors
    /// [`Error::Tuning`], if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.write(path).map_err(|error| refuse(path, error))
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        let mut sections = match read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let names =
                    (1..).map(|number| path.with_added_extension(format!("unread{number}")));
                let mut free = names.filter(|name| !name.exists());
                fs::rename(path, free.next().expect("the numbers have no end"))?;
                Vec::new()
            }
            other => other?,
        };
        match sections
            .iter_mut()
            .find(|section| section.key() == self.0.key())
        {
            Some(section) => section.fastest.extend(self.0.fastest.clone()),
            None => sections.push(Section::clone(&self.0)),
        }
        let file = File {
            version: VERSION,
            sections,
        };
        let mut text = atomic_write_file::AtomicWriteFile::open(path)?;
        writeln!(text, "{}", serde_json::to_string_pretty(&file)?)?;
        text.commit()
    }

    pub(super) fn choose(
        &self,
        problem: &Problem<'_>,
        strategies: &[Strategy],
    ) -> Option<Strategy> {
        let found = self.0.fastest.get(&describe(problem))?;
        let is_found = |strategy: &&Strategy| strategy.to_string() == found.recipe;
        let own = strategies.iter().find(is_found).copied();
        own.filter(|_| self.0.card == card(problem.device()))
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
        let timed = recipes
            .into_iter()
            .map(|recipe| Ok((time(problem, &recipe, stream)?, recipe)));
        let mut timed = Result::<Vec<_>>::from_iter(timed)?;
        timed.sort_by_key(|(time, _)| *time);

        let found = Found {
            recipe: timed[0].1.to_string(),
            microseconds: timed[0].0.as_secs_f64() * 1e6,
        };
        Arc::make_mut(&mut self.0)
            .fastest
            .insert(describe(problem), found);
        Ok(timed
            .into_iter()
            .map(|(time, recipe)| (recipe, time))
            .collect())
    }
}

/// The median time of one run.
fn time(problem: &Problem<'_>, recipe: &Recipe, stream: &Stream) -> Result<Duration> {
    let plan = Plan::new(problem, recipe)?;
    let runs = (SAMPLE.as_nanos() / recipe.estimate().as_nanos().max(1)).clamp(1, MOST_RUNS) as u32;
    let sequence = Sequence::record(problem.device(), |recorder| {
        (0..runs).try_for_each(|_| plan.run(recorder))
    })?;
    plan.run(stream)?;
    let sample = |_| {
        let start = stream.event()?;
        sequence.run(stream)?;
        Ok(stream
            .event()?
            .elapsed_since(&start)?
            .expect("a GPU has a clock"))
    };
    let mut samples = Result::<Vec<_>>::from_iter((0..SAMPLES).map(sample))?;
    samples.sort_unstable();
    Ok(samples[SAMPLES / 2] / runs)
}

fn card(device: &Device) -> String {
    format!(
        "{}, {} multiprocessors",
        device.name(),
        device.multiprocessors()
    )
}

fn describe(problem: &Problem<'_>) -> String {
    let target = &problem.job.target;
    let addends = [(", with C", target.c), (", with a bias", target.bias)];
    let addends = addends
        .into_iter()
        .filter(|(_, addend)| !addend.is_absent());
    let addends = String::from_iter(addends.map(|(words, _)| words));
    format!(
        "{}{addends}, {:?}",
        Signature::of(&problem.job),
        target.activation
    )
}

fn read(path: &Path) -> io::Result<Vec<Section>> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }

    let unreadable = |reason: String| io::Error::new(ErrorKind::InvalidData, reason);
    let damaged = |error| unreadable(format!("it is damaged: {error}"));
    if path.metadata()?.len() > MOST_FILE_BYTES {
        return Err(unreadable(format!(
            "it is larger than {MOST_FILE_BYTES} bytes"
        )));
    }
    let text = fs::read_to_string(path)?;
    // Editors on Windows start a file with a byte-order mark.
    let text = text.trim_start_matches('\u{feff}');
    let Header { version } = serde_json::from_str(text).map_err(damaged)?;
    if version != VERSION {
        return Err(unreadable(format!(
            "it has format version {version}, and this build reads {VERSION}"
        )));
    }
    Ok(serde_json::from_str::<File>(text)
        .map_err(damaged)?
        .sections)
}

fn refuse(path: &Path, reason: impl ToString) -> Error {
    Error::Tuning {
        path: path.to_owned(),
        reason: reason.to_string(),
    }
}
