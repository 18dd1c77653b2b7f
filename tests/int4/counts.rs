//! What the machine code and the emulator's profile say of the kernels. These are counts, not speeds.

use tilewright::host::EmulatedGpu;
use tilewright::host::emulator::Report;
use tilewright::{Arch, Device, DeviceTensor, Int4Format, Int4Gemm, KERNELS, Stream, bf16};
use tilewright_sass::{Gemm, assemble};

/// Runs a product of zeros. Gives its report, and the bytes of its packed tensors.
fn profile(
    arch: Arch,
    multiprocessors: usize,
    [m, n, k]: [usize; 3],
    group: usize,
) -> (Report, usize) {
    let mut gpu = EmulatedGpu::default();
    (gpu.arch, gpu.multiprocessors) = (arch, multiprocessors);
    let (device, format) = (Device::emulate(gpu), Int4Format::new(k, n, group).unwrap());
    let words = DeviceTensor::zeros(&device, &format.words_shape()).unwrap();
    let [a, scales, mut d] = [&[m, k][..], &format.scales_shape(), &[m, n]]
        .map(|shape| DeviceTensor::<bf16>::zeros(&device, shape).unwrap());
    let stream = Stream::new(&device).unwrap();
    let product = Int4Gemm::new(&a, format, &words, &scales);
    product.run(&stream, &mut d).unwrap();
    let [report] = stream
        .take_reports()
        .try_into()
        .expect("it takes one launch");
    (report, words.byte_len() + scales.byte_len())
}

#[test]
fn one_row_moves_little_more_than_the_packed_bytes() {
    // Some of the 64 tiles of N = K = 8192, with their share of an A100's or an H100's multiprocessors.
    let shares = [(Arch::Sm80, 384, 5), (Arch::Sm90a, 128, 2)];
    let cases = shares
        .into_iter()
        .flat_map(|share| [32, 128, 8192].map(|group| (share, group)));
    for ((arch, n, multiprocessors), group) in cases {
        let (report, packed_bytes) = profile(arch, multiprocessors, [1, n, 8192], group);
        let traffic = report.traffic("");
        let ratio =
            (traffic.global_bytes_read + traffic.global_bytes_written) as f64 / packed_bytes as f64;
        println!("{arch}, groups of {group}: {ratio:.4}");
        assert!(report.executions("atom") > 0, "K is not divided");
        assert!(
            (1.0..=1.05).contains(&ratio),
            "{arch}, groups of {group}: {ratio}"
        );
    }
}

#[test]
fn no_main_loop_has_a_bank_conflict() {
    for (arch, m, name) in [
        (Arch::Sm80, 16, "int4_multistage_bf16_m16"),
        (Arch::Sm80, 64, "int4_multistage_bf16_m64"),
        (Arch::Sm90a, 16, "int4_hopper_bf16_m16"),
        (Arch::Sm90a, 64, "int4_hopper_bf16_m64"),
        (Arch::Sm90a, 256, "int4_hopper_bf16_m256"),
    ] {
        let [shallow, deep] = [128, 512].map(|k| profile(arch, 1, [m, 256, k], 32).0);
        assert_eq!([&shallow.kernel, &deep.kernel], [name; 2]);
        let [shallow, deep] = [shallow, deep].map(|report| report.traffic(""));
        assert!(deep.shared_requests > shallow.shared_requests, "{name}");
        assert_eq!(deep.bank_conflicts, shallow.bank_conflicts, "{name}");
    }
}

#[test]
fn no_kernel_spills_or_warns_or_is_serialised() {
    if !tilewright_testing::has_cuda_tools() {
        return;
    }
    let kernels = Vec::from_iter(
        KERNELS
            .iter()
            .filter(|kernel| kernel.entry().contains("int4")),
    );
    for kernel in &kernels {
        let (name, is_for_hopper) = (kernel.entry(), kernel.arch() == Arch::Sm90a);
        let assembled = assemble(kernel.for_gpu(), kernel.arch().name()).unwrap();
        let rows: usize = name.rsplit_once("_m").unwrap().1.parse().unwrap();
        let depth = if rows == 16 || (rows == 64 && is_for_hopper) {
            128
        } else {
            64
        };
        let threads = if is_for_hopper { 384 } else { 128 };
        let gemm = Gemm {
            tile: [128, rows, depth],
            element_bytes: 2,
            threads,
        };
        let main_loop = assembled.code.main_loop(&gemm).unwrap();
        let cycles = assembled
            .code
            .issue_cycles(&gemm)
            .map(|cycles| [cycles.consumer, cycles.tensor]);
        let trip = &main_loop.multiplying;
        println!(
            "{name}: {} registers; a step has {} instructions, {:?} cycles: {:?}",
            assembled.registers, trip.instructions, cycles, trip.by_name
        );

        // `ptxas` remarks on it when it serialises `wgmma`.
        assert_eq!(assembled.warnings, [""; 0], "{name}");
        assert_eq!(
            (assembled.spill_bytes, assembled.stack_bytes),
            (0, 0),
            "{name}"
        );
    }
    assert_eq!(kernels.len(), 10);
}
