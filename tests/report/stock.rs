//! Guards what `tilewright report` finds in every stock kernel. These are counts, not speeds.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::report;

#[derive(Deserialize)]
struct Findings {
    kernels: Vec<Kernel>,
}

#[derive(Debug, Deserialize)]
struct Kernel {
    name: String,
    tile: Option<[usize; 3]>,
    threads: usize,
    stack_bytes: usize,
    spill_bytes: usize,
    generic_accesses: usize,
    warnings: Vec<String>,
    occupancy: Occupancy,
    uses: BTreeSet<String>,
    main_loop: Option<MainLoop>,
    issue_cycles: Option<IssueCycles>,
    emulated: Emulated,
    triton: Option<Triton>,
}

#[derive(Debug, Deserialize)]
struct Occupancy {
    blocks: usize,
}

#[derive(Debug, Deserialize)]
struct MainLoop {
    product: String,
    producer: Option<serde::de::IgnoredAny>,
    instructions_per_product: f64,
    global_loads: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct IssueCycles {
    prologue: Option<usize>,
    producer: Option<Producer>,
    consumer: usize,
    tensor: usize,
    load: usize,
    tile_start: Option<usize>,
    finish: Finishes,
    undivided_finish: Finishes,
}

#[derive(Debug, Deserialize)]
struct Producer {
    step: usize,
    membars: usize,
}

#[derive(Debug, Deserialize)]
struct Finishes {
    plain: Option<usize>,
    bias_relu: Option<usize>,
    bias_gelu: Option<usize>,
}

#[derive(Debug, Deserialize)]
struct Emulated {
    global_bytes: u64,
    least_global_bytes: u64,
    main_loop_bank_conflicts: u64,
}

#[derive(Debug, Deserialize)]
struct Triton {
    main_loop: MainLoop,
}

impl MainLoop {
    /// Those of one product, whose first modifier is its shape.
    fn multiply_adds(&self) -> f64 {
        match self.product.split('.').nth(1).unwrap() {
            "884" => 256.0,
            "1688" => 1024.0,
            "16816" => 2048.0,
            "16832" => 4096.0,
            shape => {
                assert!(shape.contains('x'), "{shape} is not a known shape");
                let extents = shape.split('x').map(|own| own.parse::<f64>().unwrap());
                extents.product()
            }
        }
    }
}

impl Kernel {
    fn main_loop(&self) -> &MainLoop {
        let found = self.main_loop.as_ref();
        found.unwrap_or_else(|| panic!("{} has no main loop", self.name))
    }

    fn issue_cycles(&self) -> &IssueCycles {
        let found = self.issue_cycles.as_ref();
        found.unwrap_or_else(|| panic!("{} has no issue cycles", self.name))
    }

    /// The other families have other loops and finishes, which their own tests count.
    fn is_gemm_or_conv_on_wgmma(&self) -> bool {
        tilewright_testing::is_of_gemm_conv_or_convert(&self.name)
            && self.uses.iter().any(|name| name.ends_with("GMMA"))
    }

    /// A product in fp8, in groups or with 4-bit weights, or attention.
    fn is_another_product(&self) -> bool {
        !tilewright_testing::is_of_gemm_conv_or_convert(&self.name)
            && !self.name.starts_with("quantize_")
    }

    /// Each of its threads reads the scales or the ends of groups that it needs.
    fn has_scales_or_groups(&self) -> bool {
        self.name.starts_with("scaled_gemm_") || self.name.starts_with("grouped_gemm_")
    }

    fn loads_only_by_tma(&self) -> bool {
        let loads = &self.main_loop().global_loads;
        !loads.is_empty() && loads.iter().all(|load| load.starts_with("UTMALDG"))
    }

    fn is_hopper_gemm(&self) -> bool {
        self.is_for_aligned_operands()
            && self.name.starts_with("hopper")
            && self.name.contains("gemm")
    }

    /// The others are for operands that make no aligned vectors.
    fn is_for_aligned_operands(&self) -> bool {
        (self.name.starts_with("hopper") || self.name.starts_with("multistage"))
            && !self.name.ends_with("by_element")
            && !self.name.contains("_any")
    }
}

/// Every stock kernel, assembled once for all tests. Gives nothing without the CUDA tools.
fn kernels() -> Option<&'static [Kernel]> {
    static FINDINGS: OnceLock<Result<Findings, String>> = OnceLock::new();
    if !tilewright_testing::has_cuda_tools() {
        return None;
    }
    let findings = FINDINGS.get_or_init(|| {
        let file = NamedTempFile::new().unwrap();
        let output = report().arg("--json").arg(file.path()).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        Ok(serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap())
    });
    let kernels = &findings.as_ref().unwrap().kernels;
    assert_eq!(kernels.len(), tilewright::KERNELS.len());
    Some(kernels)
}

/// Fails with the complaints about all the chosen kernels.
#[track_caller]
fn check(is_chosen: fn(&Kernel) -> bool, complaint: fn(&Kernel) -> Option<String>) {
    let Some(kernels) = kernels() else { return };
    let chosen = Vec::from_iter(kernels.iter().filter(|kernel| is_chosen(kernel)));
    assert!(!chosen.is_empty());
    let complaints = (chosen.iter())
        .filter_map(|kernel| Some(format!("\n{}: {}", kernel.name, complaint(kernel)?)));
    let complaints = String::from_iter(complaints);
    assert!(complaints.is_empty(), "{complaints}");
}

#[test]
fn no_kernel_has_a_stack_frame_or_spills() {
    check(
        |_| true,
        |kernel| {
            let (stack, spills) = (kernel.stack_bytes, kernel.spill_bytes);
            (stack + spills > 0).then(|| format!("{stack} bytes of stack, {spills} of spills"))
        },
    );
}

#[test]
fn no_kernel_draws_a_warning() {
    check(|_| true, |kernel| kernel.warnings.first().cloned());
}

#[test]
fn no_kernel_has_a_generic_load_or_store() {
    check(
        |_| true,
        |kernel| (kernel.generic_accesses > 0).then(|| kernel.generic_accesses.to_string()),
    );
}

#[test]
fn every_kernel_fits_a_multiprocessor() {
    check(
        |_| true,
        |kernel| (kernel.occupancy.blocks == 0).then(|| "no block fits".to_owned()),
    );
}

#[test]
fn hopper_gemms_multiply_with_wgmma_and_load_with_tma() {
    check(Kernel::is_hopper_gemm, |kernel| {
        let found = kernel.main_loop();
        let is_integer = kernel.name.contains("_i8");
        let product = if is_integer { "IGMMA" } else { "HGMMA" };
        let is_right = found.product.starts_with(product) && kernel.loads_only_by_tma();
        (!is_right).then(|| format!("{found:?}"))
    });
}

#[test]
fn a_producer_that_uses_only_tma_keeps_up_with_the_tensor_cores_or_the_loads() {
    check(
        |kernel| {
            kernel.is_gemm_or_conv_on_wgmma() && kernel.loads_only_by_tma()
                || kernel.has_scales_or_groups()
        },
        |kernel| {
            let cycles = kernel.issue_cycles();
            let allowed = cycles.tensor.max(cycles.load);
            let keeps_up = (cycles.producer.as_ref()).is_some_and(|found| found.step <= allowed);
            (!keeps_up).then(|| format!("{cycles:?}"))
        },
    );
}

#[test]
fn every_layer_of_resnet_50_gets_a_producer_that_keeps_up() {
    let Some(kernels) = kernels() else { return };
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    let output = command.args(["bench", "--plan"]).output().unwrap();
    let plans =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let layers = Vec::from_iter(
        plans
            .map(Result::unwrap)
            .filter(|plan| plan["pass"].is_string()),
    );
    assert!(layers.len() >= 3 * 23, "{output:?}");
    for plan in layers {
        let kernel = kernels.iter().find(|kernel| plan["kernel"] == kernel.name);
        let cycles = kernel.unwrap().issue_cycles();
        let step = cycles.producer.as_ref().unwrap().step;
        assert!(step <= cycles.tensor.max(cycles.load), "{plan}: {cycles:?}");
    }
}

#[test]
fn bias_with_relu_takes_at_most_twice_the_plain_finish() {
    check(Kernel::is_gemm_or_conv_on_wgmma, |kernel| {
        let cycles = kernel.issue_cycles();
        let is_quick = |finish: &Finishes| match (finish.plain, finish.bias_relu) {
            (Some(plain), Some(fused)) => fused <= 2 * plain,
            // ReLU is known by its floating-point instructions.
            (Some(_), None) => kernel.uses.contains("IGMMA"),
            (None, _) => false,
        };
        (!is_quick(&cycles.finish) || !is_quick(&cycles.undivided_finish))
            .then(|| format!("{cycles:?}"))
    });
}

/// The reference is another implementation of the same method. It assembles each kernel again, so
/// it gets only one for each tile, size of block and way to load.
#[test]
fn issue_cycles_are_those_of_the_reference_script() {
    let Some((script, kernels)) = tilewright_testing::shared_file("stalls.py").zip(kernels())
    else {
        return;
    };
    if Command::new("python3").arg("--version").output().is_err() {
        return tilewright_testing::skip("python3 is missing");
    }
    let mut kinds = BTreeSet::new();
    let chosen = Vec::from_iter(kernels.iter().filter(|kernel| {
        kernel.is_gemm_or_conv_on_wgmma()
            && kinds.insert((kernel.tile, kernel.threads, kernel.loads_only_by_tma()))
    }));
    assert!(!chosen.is_empty());
    chosen.par_iter().with_max_len(1).for_each(|kernel| {
        let file = NamedTempFile::with_suffix(".ptx").unwrap();
        let ptx = (tilewright::KERNELS.iter()).find(|ptx| ptx.entry() == kernel.name);
        std::fs::write(&file, ptx.unwrap().for_gpu()).unwrap();
        let consumers = format!("--consumers={}", kernel.tile.unwrap()[0] / 64);
        let mut command = Command::new("python3");
        command.arg(&script).arg(consumers).arg(file.path());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(
            format!("{}: {}\n", kernel.name, in_words(kernel.issue_cycles())),
            String::from_utf8(output.stdout).unwrap()
        );
    });
}

/// As the reference script prints them.
fn in_words(cycles: &IssueCycles) -> String {
    let named = |name: &str, figure: Option<usize>| Some(format!("{name} {}", figure?));
    let parts = [
        named("prologue", cycles.prologue),
        (cycles.producer.as_ref())
            .map(|Producer { step, membars }| format!("producer {step} ({membars} MEMBAR)")),
        named("consumer", Some(cycles.consumer)),
        named("tensor", Some(cycles.tensor)),
        named("tile start", cycles.tile_start),
        named("plain", cycles.finish.plain),
        named("bias+ReLU", cycles.finish.bias_relu),
        named("bias+GELU", cycles.finish.bias_gelu),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

#[test]
fn on_aligned_operands_main_loops_have_no_bank_conflict() {
    check(Kernel::is_for_aligned_operands, |kernel| {
        let conflicts = kernel.emulated.main_loop_bank_conflicts;
        (conflicts > 0).then(|| conflicts.to_string())
    });
}

#[test]
fn on_aligned_operands_main_loops_load_16_bytes_or_in_bulk() {
    check(Kernel::is_for_aligned_operands, |kernel| {
        let loads = &kernel.main_loop().global_loads;
        let is_wide = |load: &String| {
            load.starts_with("UTMALDG") || load.split('.').any(|modifier| modifier == "128")
        };
        (loads.is_empty() || !loads.iter().all(is_wide)).then(|| format!("{loads:?}"))
    });
}

#[test]
fn the_other_products_feed_tensor_cores_with_wide_loads_and_no_bank_conflict() {
    check(Kernel::is_another_product, |kernel| {
        let found = kernel.main_loop();
        let has_load = |kind: &str| found.global_loads.iter().any(|load| load.starts_with(kind));
        let is_fed = match kernel.name.contains("multistage") {
            true => found.product.starts_with("HMMA") && has_load("LDGSTS.E.BYPASS.128"),
            false => {
                found.product.contains("GMMA") && found.producer.is_some() && has_load("UTMALDG")
            }
        };
        let conflicts = kernel.emulated.main_loop_bank_conflicts;
        (!is_fed || conflicts > 0).then(|| format!("{conflicts} conflicts in {found:?}"))
    });
}

#[test]
fn all_but_convolutions_move_each_operand_once() {
    check(
        |kernel| !kernel.name.contains("_conv_"),
        |kernel @ Kernel { emulated, .. }| {
            let least = emulated.least_global_bytes;
            let most = match &kernel.name[..] {
                // It reads a region once to measure it, and again to quantise it.
                "quantize_regions" => 2 * least,
                // The emulator counts the bytes of every thread that reads the same scale.
                _ if kernel.has_scales_or_groups() => least + least / 8,
                _ => least,
            };
            (!(least..=most).contains(&emulated.global_bytes)).then(|| format!("{emulated:?}"))
        },
    );
}

#[test]
fn every_tensor_core_gemm_on_aligned_operands_has_a_peer_from_triton() {
    check(
        |kernel| {
            kernel.is_for_aligned_operands()
                && kernel.name.contains("gemm")
                && kernel.main_loop().product.contains("MMA")
                // Triton has no other tiles.
                && kernel.tile.unwrap().iter().all(|extent| extent.is_power_of_two())
        },
        |kernel| {
            let advice = "add its tile to tests/report/triton/generate.py, and run that";
            (kernel.triton.is_none()).then(|| format!("{:?}: {advice}", kernel.tile))
        },
    );
}

#[test]
fn main_loops_issue_no_more_for_each_product_than_tritons() {
    check(
        |kernel| {
            kernel.is_for_aligned_operands()
                && kernel.triton.is_some()
                && !kernel.uses.contains("DMMA")
        },
        |kernel| {
            let (ours, theirs) = (kernel.main_loop(), &kernel.triton.as_ref()?.main_loop);
            // Triton halves the widest `wgmma` on integers.
            let [ours, theirs] =
                [ours, theirs].map(|found| found.instructions_per_product / found.multiply_adds());
            (ours > theirs).then(|| format!("{:.3} times as many", ours / theirs))
        },
    );
}

/// A product of `f64` is so slow that what counts is only whether the tensor cores are kept fed.
#[test]
fn f64_main_loops_issue_for_under_a_third_of_their_products_time() {
    check(
        |kernel| kernel.is_for_aligned_operands() && kernel.uses.contains("DMMA"),
        |kernel| {
            // A quarter of an H100's multiprocessor does 32 multiply-adds in a cycle.
            let found = kernel.main_loop();
            let cycles = found.multiply_adds() / 32.0;
            (found.instructions_per_product > cycles / 3.0).then(|| format!("{found:?}"))
        },
    );
}

#[test]
fn the_text_has_only_the_kernels_asked_for_and_their_loops() {
    if !tilewright_testing::has_cuda_tools() {
        return;
    }
    let name = "hopper_small_gemm_f16_row_col";
    let output = report().args([name, "--loops"]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    for expected in [
        name,
        "producer's loop",
        "Triton's main loop",
        "HGMMA.",
        "issue cycles",
    ] {
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
    assert!(!text.contains("row_row"), "{text}");
}

#[test]
fn a_missing_assembler_or_kernel_is_named() {
    let empty = tempfile::tempdir().unwrap();
    for (name, expected) in [
        ("gemm", "cannot run ptxas, which must be on the PATH"),
        ("fft", "no stock kernel has a name that holds fft"),
    ] {
        let output = report()
            .arg(name)
            .env("PATH", empty.path())
            .output()
            .unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(error.contains(expected), "{error}");
        assert_eq!(output.status.code(), Some(1));
    }
}
