//! Random calls match float64, write nothing outside their results, and draw no finding.

use proptest::prelude::*;
use tilewright::host::EmulatedGpu;
use tilewright::{Arch, Attention, AttentionInput, Device, DeviceTensor, bf16, f16};

use crate::case::{Case, kernels};
use crate::placed::Placement;
use crate::{archs, device, for_cases};

fn cases() -> impl Strategy<Value = Case> {
    let tokens = || {
        let near_an_edge =
            (1..=8_usize, 0..3_usize).prop_map(|(tiles, past)| 32 * tiles + past - 1);
        prop_oneof![1 => Just(1), 1 => 0..9_usize, 2 => near_an_edge, 2 => 9..280_usize]
    };
    let size = || prop_oneof![3 => prop::sample::select(&[64, 128, 256][..]), 2 => (1..=32_usize).prop_map(|n| 8 * n)];
    let sizes = prop_oneof![4 => size().prop_map(|size| [size; 2]), 1 => [size(), size()]];
    let heads = prop::sample::select(
        &[
            [1, 1, 1],
            [2, 1, 1],
            [1, 2, 1],
            [1, 1, 3],
            [2, 2, 1],
            [1, 2, 2],
            [2, 1, 2],
        ][..],
    );
    let scale = prop::option::weighted(0.3, prop_oneof![1 => Just(0.0), 4 => -1.0..1.0_f32]);
    let placements = [true, true, true, false].map(Placement::any);
    let log_sum_exp = prop::option::weighted(0.7, Placement::any(false));
    (
        heads,
        [tokens(), tokens()],
        sizes,
        any::<bool>(),
        scale,
        placements,
        log_sum_exp,
    )
        .prop_map(
            |(
                [batch, key_heads, group],
                [queries, keys],
                sizes,
                is_causal,
                scale,
                placements,
                log_sum_exp,
            )| Case {
                batch,
                key_heads,
                group,
                queries,
                keys,
                sizes,
                is_causal,
                scale,
                placements,
                log_sum_exp,
            },
        )
}

fn check_cases<T: AttentionInput>(arch: Arch, seed: u8) {
    let device = device();
    if archs(&device).contains(&arch) {
        for_cases(seed, 16, cases(), |case| {
            drop(case.check::<T>(&device, arch))
        });
    }
}

#[test]
fn on_hopper() {
    check_cases::<f16>(Arch::Sm90a, 1);
    check_cases::<bf16>(Arch::Sm90a, 2);
}

#[test]
fn on_ampere() {
    check_cases::<f16>(Arch::Sm80, 3);
    check_cases::<bf16>(Arch::Sm80, 4);
}

#[test]
fn every_kernel_runs_with_no_bank_conflict() {
    let device = device();
    let archs = archs(&device);
    for (kernel, size) in kernels()
        .into_iter()
        .filter(|(kernel, _)| archs.contains(&kernel.arch()))
    {
        // Each ring wraps, and a persistent block has tiles with few keys and with many.
        let case = Case {
            batch: 2,
            ..Case::causal(200, 300, size)
        };
        for report in case.check_kernel(&device, kernel.entry()).reports {
            assert_eq!(report.traffic("").bank_conflicts, 0, "{}", kernel.entry());
        }
    }
}

#[test]
fn only_what_a_kernel_cannot_follow_is_copied() {
    let device = device();
    let repeated = |axis| Placement {
        repeated: Some(axis),
        ..Placement::PACKED
    };
    let by_column = Placement {
        order: [0, 1, 3, 2],
        ..Placement::PACKED
    };
    let head_bytes = 20 * 16 * size_of::<f16>();
    for (placement, copied_heads) in [
        (Placement::BY_TOKEN, 0),
        (Placement::IN_CACHE, 0),
        (repeated(0), 0),
        (repeated(1), 0),
        (repeated(2), 6),
        (repeated(3), 6),
        (by_column, 6),
        (Placement::UNALIGNED, 6),
        (
            Placement {
                offset: 1,
                ..repeated(1)
            },
            2,
        ),
    ] {
        let mut case = Case {
            batch: 2,
            key_heads: 3,
            ..Case::plain(20, 20, 16)
        };
        case.placements[..3].fill(placement);
        for arch in archs(&device) {
            let outcome = case.check::<f16>(&device, arch);
            assert_eq!(
                outcome.workspace_bytes,
                3 * copied_heads * head_bytes,
                "{placement:?}"
            );
        }
    }
}

#[test]
fn each_device_gets_the_kernel_for_its_own_architecture() {
    for (arch, kernel) in [
        (Arch::Sm80, "attention_multistage_f16_128"),
        (Arch::Sm90a, "attention_hopper_f16_128"),
    ] {
        let mut gpu = EmulatedGpu::default();
        gpu.arch = arch;
        let device = Device::emulate(gpu);
        let [x, mut result] =
            [(); 2].map(|()| DeviceTensor::<f16>::zeros(&device, &[1, 1, 2, 80]).unwrap());
        let plan = Attention::new(&x, &x, &x).plan(&mut result).unwrap();
        assert_eq!(Vec::from_iter(plan.kernels()), [kernel]);
    }
}
