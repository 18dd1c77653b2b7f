//! What `ptxas` makes of the kernels, and the memory that they move on the emulator.

use tilewright::{Arch, Device, bf16};
use tilewright_sass::{Code, Gemm, assemble};

use crate::case::{Case, kernels};

#[test]
fn no_kernel_spills_or_draws_a_warning_and_softmax_overlaps_the_products() {
    if !tilewright_testing::has_cuda_tools() {
        return;
    }
    for (kernel, size) in kernels() {
        let (name, found) = (
            kernel.entry(),
            assemble(kernel.for_gpu(), kernel.arch().name()).unwrap(),
        );
        assert_eq!((found.stack_bytes, found.spill_bytes), (0, 0), "{name}");
        // One of them would be that `wgmma` is serialised.
        assert!(found.warnings.is_empty(), "{name}: {:?}", found.warnings);
        if kernel.arch() == Arch::Sm90a {
            // The first tile of keys has the other half, as no values are summed beside it.
            let [overlapped, all] = exponentials(&found.code);
            assert!(
                overlapped >= 32 && 2 * overlapped >= all,
                "{name}: {overlapped} of {all}"
            );
            let [instructions, tensor_cycles] = in_a_step(&found.code, size);
            println!(
                "{name}: a step has {instructions} instructions and {tensor_cycles} tensor cycles"
            );
            assert!(size == 64 || instructions < tensor_cycles * 2 / 3, "{name}");
        }
    }
}

/// Those between the waits for the scores and for the sums, and all.
fn exponentials(code: &Code) -> [usize; 2] {
    let all = code.instructions();
    let mut runs = all.split_inclusive(|each| each.opcode().starts_with("WARPGROUP.DEPBAR"));
    runs.find(|run| run[run.len() - 1].text().contains("0x1"));
    let overlapped = runs
        .next()
        .expect("the older product has a wait of its own");
    [overlapped, all].map(|run| {
        run.iter()
            .filter(|each| each.opcode() == "MUFU.EX2")
            .count()
    })
}

/// The instructions of a warp of each consumer in a step that needs no mask, and the cycles of their products.
fn in_a_step(code: &Code, size: usize) -> [usize; 2] {
    let consumers = if size == 64 { 3 } else { 2 };
    let gemm = Gemm {
        tile: [64 * consumers, size, 64],
        element_bytes: 2,
        threads: 128 * (1 + consumers),
    };
    let trip = code.main_loop(&gemm).unwrap().multiplying.listing;
    let is_mask = |run: &&[String]| run.iter().filter(|text| text.contains("FSEL")).count() >= 32;
    let runs = trip.split_inclusive(|text| text.contains("BRA") || text.contains("BSYNC"));
    assert_eq!(runs.clone().filter(is_mask).count(), 1);
    let instructions: usize = runs.filter(|run| !is_mask(run)).map(<[_]>::len).sum();
    // A `wgmma` multiplies two columns a cycle.
    let widths = trip
        .iter()
        .filter_map(|text| text.split_once("HGMMA.64x")?.1.split_once('x'));
    let cycles: usize = widths
        .map(|(width, _)| width.parse::<usize>().unwrap() / 2)
        .sum();
    [consumers * instructions, consumers * cycles]
}

/// The bytes read from global memory, in tokens of 128.
fn tokens_read(case: Case, arch: Arch) -> u64 {
    let reports = case.check::<bf16>(&Device::emulator(), arch).reports;
    reports[0].traffic("").global_bytes_read / (128 * size_of::<bf16>() as u64)
}

#[test]
fn tiles_that_the_mask_hides_are_not_loaded() {
    let case = Case::causal(384, 384, 128);
    assert_eq!(tokens_read(case, Arch::Sm90a), 384 + 2 * 128 * (1 + 2 + 3));
    assert_eq!(
        tokens_read(case, Arch::Sm80),
        384 + 2 * 64 * (1..=6).sum::<u64>()
    );
}

#[test]
fn a_decoding_step_reads_the_cache_once_for_a_whole_group() {
    let case = Case {
        key_heads: 2,
        group: 4,
        ..Case::causal(1, 256, 128)
    };
    for arch in [Arch::Sm80, Arch::Sm90a] {
        assert_eq!(tokens_read(case, arch), 8 + 2 * 2 * 256);
    }
}
