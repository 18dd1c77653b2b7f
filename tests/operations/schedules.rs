//! Products that are divided along K give the same bits however their blocks are run.

use std::num::NonZeroUsize;

use tilewright::host::EmulatedGpu;
use tilewright::host::emulator::ClusterOrder;
use tilewright::{Device, DeviceTensor, Gemm, Sequence, Stream, bf16};

use crate::device;

/// Sums of these round differently in different orders.
fn fractions(device: &Device, shape: [usize; 2]) -> DeviceTensor<bf16> {
    let elements = (0..shape[0] * shape[1]).map(|number| bf16::from_f32((number as f32).sin()));
    DeviceTensor::from_slice(device, &shape, &Vec::from_iter(elements)).unwrap()
}

/// The bits of two runs in a row, in a workspace that starts full of `filling`.
fn bits(
    device: &Device,
    [m, n, k]: [usize; 3],
    splits: Option<usize>,
    name: &str,
    filling: u8,
) -> [Vec<u32>; 2] {
    let (a, b) = (
        fractions(device, [m, k]),
        fractions(device, [n, k]).transposed(),
    );
    let mut d = DeviceTensor::<f32>::zeros(device, &[m, n]).unwrap();
    let gemm = Gemm::new(&a, &b);
    let gemm = splits.into_iter().fold(gemm, Gemm::splits);
    let recipes = gemm.recipes(&d).unwrap();
    let recipe = recipes.iter().find(|recipe| recipe.to_string() == name);
    let recipe = recipe.unwrap_or_else(|| panic!("there is no {name}"));
    let mut workspace = DeviceTensor::full(device, &[recipe.workspace_bytes()], filling).unwrap();
    let stream = Stream::new(device).unwrap();
    [(); 2].map(|()| {
        d.fill(f32::NAN).unwrap();
        let plan = gemm.clone().plan_with(recipe, &mut workspace, &mut d);
        plan.unwrap().run(&stream).unwrap();
        d.to_vec().unwrap().into_iter().map(f32::to_bits).collect()
    })
}

#[test]
fn one_resident_cluster_is_enough_in_any_order_and_any_workspace() {
    let machines = [
        (None, ClusterOrder::Forward, 0x00),
        (NonZeroUsize::new(1), ClusterOrder::Forward, 0xff),
        (NonZeroUsize::new(1), ClusterOrder::Reversed, 0xff),
        (NonZeroUsize::new(1), ClusterOrder::Shuffled(5), 0x01),
    ];
    for (extents, splits, name) in [
        (
            [72, 24, 640],
            Some(5),
            "hopper_small_gemm_bf16_row_col_64x16, split-K in 5",
        ),
        (
            [72, 24, 640],
            Some(5),
            "hopper_small_gemm_bf16_row_col_64x16, split-K in 5 with a second kernel",
        ),
        (
            [136, 40, 576],
            None,
            "hopper_small_gemm_bf16_row_col_64x16, stream-K",
        ),
        (
            [136, 72, 704],
            None,
            "hopper_gemm_bf16_row_col_128x80, stream-K",
        ),
        (
            [136, 264, 320],
            None,
            "hopper_cluster_gemm_bf16_row_col, stream-K",
        ),
    ] {
        let runs = machines.map(|(resident_clusters, order, filling)| {
            let mut gpu = EmulatedGpu::default();
            gpu.multiprocessors = 7;
            gpu.options.resident_clusters = resident_clusters;
            gpu.options.cluster_order = order;
            bits(&Device::emulate(gpu), extents, splits, name, filling)
        });
        let runs = runs.as_flattened();
        assert!(
            runs[0].iter().all(|&bits| f32::from_bits(bits).is_finite()),
            "{name}"
        );
        assert!(runs.iter().all(|run| *run == runs[0]), "{name}");
    }
}

#[test]
fn a_recorded_split_gives_the_same_bits_on_every_run() {
    let device = device();
    let a = fractions(&device, [8, 4096]);
    let mut d = DeviceTensor::<f32>::zeros(&device, &[8, 8]).unwrap();
    let sequence = Sequence::record(&device, |recorder| {
        let transposed = a.view().transposed();
        Gemm::new(&a, &transposed).splits(7).run(recorder, &mut d)
    });
    let (sequence, stream) = (sequence.unwrap(), Stream::new(&device).unwrap());
    assert_eq!(d.to_vec().unwrap(), [0.0; 64], "recording runs nothing");

    let runs = [(); 3].map(|()| {
        d.fill(f32::NAN).unwrap();
        sequence.run(&stream).unwrap();
        d.to_vec().unwrap()
    });
    // The mean of a squared sine is a half.
    assert!((runs[0][0] - 2048.0).abs() < 2.0, "{}", runs[0][0]);
    assert!(runs[0] == runs[1] && runs[1] == runs[2]);
}

#[test]
fn a_single_small_run_does_not_stop_to_allocate_a_workspace() {
    let device = device();
    let (a, stream) = (fractions(&device, [8, 2048]), Stream::new(&device).unwrap());
    let b = a.view().transposed();
    let result = |run: &dyn Fn(&mut DeviceTensor<f32>)| {
        let mut d = DeviceTensor::zeros(&device, &[8, 8]).unwrap();
        run(&mut d);
        d.to_vec().unwrap()
    };
    let once = result(&|d| Gemm::new(&a, &b).run(&stream, d).unwrap());
    let whole = result(&|d| Gemm::new(&a, &b).splits(1).run(&stream, d).unwrap());
    let kept = result(&|d| Gemm::new(&a, &b).plan(d).unwrap().run(&stream).unwrap());
    assert_eq!(once, whole);
    assert_ne!(kept, whole, "a plan that is kept splits K");
}
