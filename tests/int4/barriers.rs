//! Leaving any barrier, fence or wait out of a kernel is reported, or it is listed as spare.

use std::num::NonZeroUsize;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use tilewright::host::EmulatedGpu;
use tilewright::host::emulator::{ClusterOrder, Survey};
use tilewright::{Arch, Device, DeviceTensor, Int4Format, KERNELS, Ptx, Stream, bf16};
use tilewright_testing::barriers::{Listed, unlisted};

use crate::weights::Weights;

const SPARE: [Listed; 9] = [
    // One follows `mbarrier.init`, where the block's barrier is enough by the manual.
    ("gemm/hopper.rs", "fence.proxy.async", 1),
    // The consumers' own is needed only if K is 0, when they never wait for the producer.
    ("gemm/hopper.rs", "griddepcontrol.wait", 1),
    // A step waits before it rewrites the unpacked weights, which the emulator does not check, and
    // again before it frees the last stage. Either would do for the stage.
    ("int4/hopper.rs", "wgmma.wait_group", 4),
    // A stage is handed on after a warp barrier, though the lanes have just met at that wait.
    ("int4/hopper.rs", "bar.warp.sync", 2),
    // The fence that frees a tile's last stage but one already follows the reads of the last.
    ("int4/hopper.rs", "fence.proxy.async", 1),
    // The last wait has only empty groups left.
    ("int4/multistage.rs", "cp.async.wait_group", 1),
    // The acquire after the last arrival is needed only if two parts arrive at once.
    ("reduced.rs", "fence.acq_rel.gpu", 2),
    // After a TMA store, only so that `ptxas` sees the warp converge.
    ("stores.rs", "bar.warp.sync", 1),
    // The last frees the staging for a block's next tile, and these launches give each block one.
    ("stores.rs", "bar.sync", 1),
];

#[test]
#[ignore = "slow: five kernels, each without each of its barriers"]
fn in_every_kernel() {
    let survey = Survey::default();
    let kernels = [
        (Arch::Sm80, 16),
        (Arch::Sm80, 64),
        (Arch::Sm90a, 16),
        (Arch::Sm90a, 64),
        (Arch::Sm90a, 256),
    ];
    // Tiles that lap the pipeline, many short ones, a result that TMA cannot store, and each part last.
    let ways = [
        ([256, 1536], 1, ClusterOrder::Forward),
        ([384, 128], 1, ClusterOrder::Forward),
        ([255, 64], 1, ClusterOrder::Forward),
        ([128, 384], 3, ClusterOrder::Forward),
        ([128, 384], 3, ClusterOrder::Reversed),
    ];
    for ((arch, m), ([n, k], splits, order)) in kernels
        .into_iter()
        .flat_map(|kernel| ways.map(|way| (kernel, way)))
    {
        let mut gpu = EmulatedGpu::default();
        gpu.multiprocessors = splits;
        gpu.options.resident_clusters = NonZeroUsize::new(1);
        (gpu.options.cluster_order, gpu.options.survey) = (order, Some(survey.clone()));
        let (device, format) = (Device::emulate(gpu), Int4Format::new(k, n, 32).unwrap());
        let packed =
            Weights::<bf16>::random(format, false, &mut SmallRng::seed_from_u64(4)).on(&device);
        let [a, mut d] =
            [k, n].map(|columns| DeviceTensor::full(&device, &[m, columns], bf16::ONE).unwrap());
        let product = packed.after(&a).arch(arch).splits(splits);
        product.run(&Stream::new(&device).unwrap(), &mut d).unwrap();
    }
    let names = KERNELS
        .iter()
        .map(Ptx::entry)
        .filter(|name| name.starts_with("int4"));
    let missed = Vec::from_iter(names.flat_map(|name| unlisted(name, &survey, &SPARE, &[])));
    assert!(missed.is_empty(), "nothing missed these: {missed:#?}");
}
