//! Leaving any barrier, fence or wait out of a kernel is reported, or it is listed as spare.

use std::num::NonZeroUsize;

use tilewright::host::EmulatedGpu;
use tilewright::host::emulator::Survey;
use tilewright::{Arch, Device, bf16};
use tilewright_testing::barriers::{Listed, unlisted};

use crate::case::{Case, kernels};

const SPARE: [Listed; 6] = [
    // One follows `mbarrier.init`, where the block's barrier is enough by the manual.
    ("hopper.rs", "fence.proxy.async", 1),
    // The consumers write nothing before the producer, which has waited too, hands them a stage.
    ("hopper.rs", "griddepcontrol.wait", 1),
    // Before a stage or a turn is handed on, in case lanes read for themselves, and after each kind of store.
    ("hopper.rs", "bar.warp.sync", 9),
    // Turns only keep the consumers' products apart in time.
    ("hopper.rs", "mbarrier.try_wait", 2),
    // With no keys the first group of copies is empty, and the last wait has only empty ones left.
    ("multistage.rs", "cp.async.commit_group", 1),
    ("multistage.rs", "cp.async.wait_group", 1),
];

#[test]
#[ignore = "slow: six kernels, each without each of its barriers"]
fn in_every_kernel_of_one_type() {
    let of_one_type = kernels()
        .into_iter()
        .filter(|(kernel, _)| kernel.entry().contains("bf16"));
    let missed = Vec::from_iter(of_one_type.flat_map(|(kernel, size)| {
        let (survey, mut gpu) = (Survey::default(), EmulatedGpu::default());
        gpu.multiprocessors = 1;
        gpu.options.resident_clusters = NonZeroUsize::new(1);
        gpu.options.survey = Some(survey.clone());
        let device = Device::emulate(gpu);
        // Each consumer fills both buffers of its queue of stores, and then reuses the first.
        Case {
            batch: 3,
            ..Case::plain(192, 300, size)
        }
        .check_kernel(&device, kernel.entry());
        if kernel.arch() == Arch::Sm80 {
            Case::plain(64, 0, size).check::<bf16>(&device, Arch::Sm80);
        }
        unlisted(kernel.entry(), &survey, &SPARE, &[])
    }));
    assert!(missed.is_empty(), "nothing missed these: {missed:#?}");
}
