//! What the benchmark finds, as its JSON has it.

use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::problem::{Element, Problem};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Machine {
    pub(super) gpu: String,
    /// The CUDA version that its driver supports.
    pub(super) driver: String,
    /// At its highest clock. Known for compute capabilities 8.0 and 9.0.
    pub(super) peak_bf16_tflops: Option<f64>,
    pub(super) peak_f32_tflops: Option<f64>,
    pub(super) peak_fp8_tflops: Option<f64>,
    /// Measured, counting the bytes read and the bytes written.
    pub(super) copy_gbps: Option<f64>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Outcome {
    #[serde(flatten)]
    pub(super) case: Case,
    /// The fastest of the peer's candidates that gives the right result.
    pub(super) peer: Option<Peer>,
    /// First what the library chooses by itself, and then those of a sweep.
    pub(super) variants: Vec<Variant>,
    /// What went wrong outside our variants.
    pub(super) failure: Option<String>,
    /// Why this GPU cannot run it, which is no failure.
    pub(super) skipped: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Peer {
    pub(super) name: String,
    pub(super) workspace_bytes: usize,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct Variant {
    pub(super) kernel: String,
    /// The kernel, and whatever is swapped, repacked or split.
    pub(super) recipe: String,
    /// Zero if the operation does not tell.
    pub(super) splits: usize,
    pub(super) workspace_bytes: usize,
    /// The fall in the device's free memory while it was planned and run.
    pub(super) allocated_bytes: usize,
    /// The local memory of each thread, which is its spills and stack, in what the driver compiled.
    /// Of several launches, the largest.
    pub(super) local_bytes: Option<usize>,
    /// Against float64, in the Frobenius norm.
    pub(super) relative_error: Option<f64>,
    pub(super) speed: Option<Speed>,
    /// In alternation with this variant.
    pub(super) peer_speed: Option<Speed>,
    /// Our speed over the peer's.
    pub(super) ratio: Option<f64>,
    pub(super) failure: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Speed {
    /// The median.
    pub(super) seconds: f64,
    /// The distance between the quartiles, over the median.
    pub(super) spread: f64,
    pub(super) tflops: f64,
    pub(super) gbps: f64,
    /// The least time that the machine's peaks allow, over this one.
    pub(super) roofline_share: Option<f64>,
}

impl Speed {
    pub(super) fn new(seconds: f64, spread: f64, problem: &Problem, machine: &Machine) -> Self {
        let (tflops, gbps) = (
            problem.operations() / seconds / 1e12,
            problem.least_bytes() / seconds / 1e9,
        );
        let peak = match problem.of_peer() {
            Problem::Gemm(product) if product.element == Element::F32 => machine.peak_f32_tflops,
            Problem::Gemm(product) if product.element == Element::E4m3 => machine.peak_fp8_tflops,
            Problem::Convert(_) => Some(f64::INFINITY),
            _ => machine.peak_bf16_tflops,
        };
        let peaks = peak.zip(machine.copy_gbps);
        Self {
            seconds,
            spread,
            tflops,
            gbps,
            roofline_share: peaks.map(|(peak, copy)| (tflops / peak).max(gbps / copy)),
        }
    }
}

impl Outcome {
    pub(super) fn failed(case: &Case, failure: String) -> Self {
        Self {
            case: case.clone(),
            peer: None,
            variants: Vec::new(),
            failure: Some(failure),
            skipped: None,
        }
    }

    pub(super) fn skipped(case: &Case, reason: &str) -> Self {
        Self {
            failure: None,
            skipped: Some(reason.to_owned()),
            ..Self::failed(case, String::new())
        }
    }

    /// That of the library's own choice.
    pub(super) fn ratio(&self) -> Option<f64> {
        self.variants.first()?.ratio
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = String> {
        let of_variants = (self.variants.iter())
            .filter_map(|variant| Some(format!("{variant}: {}", variant.failure.as_ref()?)));
        self.failure.iter().cloned().chain(of_variants)
    }
}

impl std::fmt::Display for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.splits {
            0 | 1 => write!(f, "{}", self.kernel),
            splits => write!(f, "{} / {splits}", self.kernel),
        }
    }
}

#[test]
fn the_roofline_is_the_nearer_of_two_peaks() {
    let share = |problem: &Problem| {
        let machine = Machine {
            gpu: String::new(),
            driver: String::new(),
            peak_bf16_tflops: Some(1000.0),
            peak_f32_tflops: Some(50.0),
            peak_fp8_tflops: Some(2000.0),
            copy_gbps: Some(3000.0),
        };
        Speed::new(1e-3, 0.0, problem, &machine)
            .roofline_share
            .unwrap()
    };
    // In a millisecond: 16·10⁹ operations in bf16, 2·10⁹ in f32, and a transposition of 32 MB.
    let cases = super::cases::squares(1000);
    for (index, expected) in [(1, 0.016), (2, 0.04), (5, 0.032 / 3.0)] {
        assert!((share(&cases[index].problem) - expected).abs() < 1e-12);
    }
    // 16·10⁹ operations in fp8; and 2000² weights of 4 bits, their 16 groups' scales, A and D.
    let cases = super::cases::of_language_models(1000);
    for (index, expected) in [(1, 0.008), (6, (2e6 + 128e3 + 8e3) / 3e9)] {
        assert!((share(&cases[index].problem) - expected).abs() < 1e-12);
    }
}
