//! Leaving any barrier, fence or wait out of a kernel is reported, or it is listed as spare.

use std::num::NonZeroUsize;

use tilewright::host::emulator::{ClusterOrder, Survey};
use tilewright::host::{EmulatedGpu, Scalar};
use tilewright::{
    Device, DeviceTensor, GroupedGemm, Plan, ScaledGemm, Stream, WideFloat, bf16, e4m3, f16,
};
use tilewright_testing::barriers::{Listed, unlisted};

const SPARE: [Listed; 12] = [
    // One follows `mbarrier.init`, where the block's barrier is enough by the manual.
    ("hopper.rs", "fence.proxy.async", 1),
    // Each kind of store waits at the end for those of all kinds, so any one wait would do.
    ("hopper.rs", "cp.async.bulk.wait_group.read", 3),
    // A cluster's producer waits at the end for each stage, and the last is freed after the others.
    ("hopper.rs", "mbarrier.try_wait", 3),
    // After each kind of TMA store, only so that `ptxas` sees the warp converge.
    ("stores.rs", "bar.warp.sync", 3),
    // A stage is handed on after a warp barrier, in case lanes read for themselves.
    ("promoting.rs", "bar.warp.sync", 1),
    ("main_loop.rs", "bar.warp.sync", 2),
    // A product follows another in the same accumulators.
    ("promoting.rs", "wgmma.fence", 1),
    ("main_loop.rs", "wgmma.fence", 1),
    // LLVM peels the first step, which has no earlier product to wait for.
    ("main_loop.rs", "wgmma.wait_group", 1),
    // Threads stage 16-bit results in the first buffer of TMA's queue, which is free once a tile is stored.
    ("ragged.rs", "cp.async.bulk.wait_group.read", 2),
    ("ragged.rs", "bar.sync", 2),
    // The acquire after the last arrival is needed only if two parts arrive at once.
    ("reduced.rs", "fence.acq_rel.gpu", 1),
];

/// The cost function gives a divided tile to a smaller kernel, which has the same source for it.
const UNREACHED_IN_PAIRS: [Listed; 2] = [
    ("reduced.rs", "fence.acq_rel.gpu", 3),
    ("reduced.rs", "bar.", 3),
];

/// A survey of one kernel, on devices that run one cluster at a time.
struct Trial {
    kernel: &'static str,
    survey: Survey,
}

impl Trial {
    fn device(&self, multiprocessors: usize, order: ClusterOrder) -> Device {
        let mut gpu = EmulatedGpu::default();
        gpu.multiprocessors = multiprocessors;
        gpu.options.resident_clusters = NonZeroUsize::new(1);
        gpu.options.cluster_order = order;
        gpu.options.survey = Some(self.survey.clone());
        Device::emulate(gpu)
    }

    /// Multiplies with this M, N and K. Rows of D with a gap of 1 are stored by threads, and others by TMA.
    fn multiply<Out: WideFloat>(&self, device: &Device, [m, n, k]: [usize; 3], gap: usize) {
        fn by_rows<T: Scalar>(device: &Device, shape: &[usize]) -> DeviceTensor<T> {
            DeviceTensor::zeros(device, shape).unwrap()
        }
        let mut d = DeviceTensor::<Out>::zeros_strided(device, &[m, n], &[n + gap, 1]).unwrap();
        let run = |plan: tilewright::Result<Plan<'_, ()>>| {
            let plan = plan.unwrap();
            assert_eq!(Vec::from_iter(plan.kernels()), [self.kernel]);
            plan.run(&Stream::new(device).unwrap()).unwrap();
            device.synchronize().unwrap();
        };
        // The first group ends within a tile, so the stores change between TMA and threads.
        let ends = DeviceTensor::from_slice(device, &[2], &[m as i32 / 2 + 8, m as i32]).unwrap();
        let (a, scale) = (by_rows::<e4m3>(device, &[m, k]), by_rows(device, &[]));
        if self.kernel.starts_with("scaled") {
            let b = by_rows::<e4m3>(device, &[n, k]).transposed();
            run(ScaledGemm::new(&a, &b, &scale, &scale).plan(&mut d))
        } else if self.kernel.contains("e4m3") {
            let (b, scales) = (
                by_rows(device, &[2, n, k]).permute(&[0, 2, 1]).unwrap(),
                by_rows(device, &[2]),
            );
            run(GroupedGemm::scaled(&a, &b, &ends, &scale, &scales).plan(&mut d))
        } else {
            let (a, b) = (
                by_rows(device, &[m, k]),
                by_rows(device, &[2, n, k]).permute(&[0, 2, 1]).unwrap(),
            );
            run(GroupedGemm::new(&a, &b, &ends).plan(&mut d))
        }
    }
}

#[test]
#[ignore = "slow: a kernel of each kind, without each of its barriers"]
fn in_each_kind_of_product() {
    // With the multiprocessors, the extents of several tiles, the K that wraps the ring, and a tile to divide.
    let kernels = [
        (
            "scaled_gemm_e4m3_e4m3_128x256_pairs",
            2,
            [512, 256],
            768,
            None,
        ),
        (
            "scaled_gemm_e4m3_e4m3_128x128",
            1,
            [384, 128],
            1024,
            Some([128, 128]),
        ),
        ("grouped_gemm_bf16_col", 1, [512, 256], 384, None),
        ("grouped_gemm_e4m3_col", 1, [512, 256], 768, None),
    ];
    let missed = Vec::from_iter(kernels.into_iter().flat_map(
        |(kernel, blocks, [m, n], k, tile)| {
            let trial = Trial {
                kernel,
                survey: Survey::default(),
            };
            let device = trial.device(blocks, ClusterOrder::Forward);
            for gap in [0, 1] {
                trial.multiply::<bf16>(&device, [m, n, 128], gap);
                trial.multiply::<f16>(&device, [m, n, 128], gap);
                trial.multiply::<f32>(&device, [m, n, 128], gap);
            }
            trial.multiply::<bf16>(&device, [m, n, k], 0);
            for ([m, n], order) in tile.into_iter().flat_map(|tile| {
                [
                    (tile, ClusterOrder::Forward),
                    (tile, ClusterOrder::Reversed),
                ]
            }) {
                trial.multiply::<bf16>(&trial.device(3 * blocks, order), [m, n, 6144], 0);
            }
            let unreached: &[_] = if blocks == 2 {
                &UNREACHED_IN_PAIRS
            } else {
                &[]
            };
            unlisted(kernel, &trial.survey, &SPARE, unreached)
        },
    ));
    assert!(missed.is_empty(), "nothing missed these: {missed:#?}");
}
