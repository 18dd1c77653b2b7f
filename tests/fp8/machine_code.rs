//! What `ptxas` makes of the kernels, and what the emulator counts in them.

use tilewright::{DeviceTensor, GroupedGemm, KERNELS, Ptx, ScaledGemm, Stream, bf16, e4m3};
use tilewright_sass::{Gemm, assemble};

use crate::{hopper, tensor};

pub(crate) fn products(kernels: &[Ptx]) -> impl Iterator<Item = &Ptx> {
    let is_product = |name: &str| name.contains("scaled_gemm_") || name.contains("grouped_gemm_");
    kernels.iter().filter(move |ptx| is_product(ptx.entry()))
}

/// With `--nocapture`, it prints the counts of docs/fp8.md and docs/grouped.md.
#[test]
fn no_kernel_spills_or_warns_and_the_tensor_cores_set_the_pace() {
    if !tilewright_testing::has_cuda_tools() {
        return;
    }
    let quantizers = KERNELS
        .iter()
        .filter(|ptx| ptx.entry().contains("quantize_"));
    let all = Vec::from_iter(products(KERNELS).chain(quantizers));
    assert_eq!(all.len(), 12);
    for ptx in all {
        let (name, kernel) = (ptx.entry(), assemble(ptx.for_gpu(), "sm_90a").unwrap());
        // Its warnings include that it serialised `wgmma`.
        let faults = (kernel.spill_bytes, kernel.stack_bytes, &*kernel.warnings);
        assert_eq!(faults, (0, 0, &[][..]), "{name}");
        let tile = match name {
            _ if name.contains("quantize_") => continue,
            _ if name.contains("64x32") => [64, 32, 128],
            _ if name.contains("128x128") => [128, 128, 128],
            _ if name.contains("bf16") => [128, 256, 64],
            _ => [128, 256, 128],
        };
        let gemm = Gemm {
            tile,
            element_bytes: 128 / tile[2],
            threads: 128 + 2 * tile[0],
        };
        let cycles = kernel.code.issue_cycles(&gemm).unwrap();
        println!("{name}: {cycles:?}");
        assert!(tile[0] == 64 || cycles.tensor == 4 * tile[1], "{name}");
        // Two warpgroups share each scheduler. The smallest tile is for products that memory limits.
        assert!(
            2 * cycles.consumer < cycles.tensor || tile[0] == 64,
            "{name}"
        );
        assert_eq!(cycles.producer.unwrap().membars, 0, "{name}");
    }
}

#[test]
fn main_loops_have_no_bank_conflict_and_move_their_sums_to_f32_in_each_step() {
    let Some(device) = &hopper(1).filter(|device| device.is_emulator()) else {
        return tilewright_testing::skip("only the emulator has a profile");
    };
    let stream = Stream::new(device).unwrap();
    let (one, ends) = (
        tensor(device, &[], |_| 1.0),
        tensor(device, &[1], |_| 128.0),
    );
    let mut d = DeviceTensor::<bf16>::zeros(device, &[128, 256]).unwrap();
    let (a, b) = (
        tensor::<e4m3>(device, &[128, 384], |_| 1.0),
        tensor::<e4m3>(device, &[1, 256, 384], |_| 1.0),
    );
    let b = b.view().permute(&[0, 2, 1]).unwrap();
    let matrix = b.view().select(0, 0).unwrap();
    ScaledGemm::new(&a, &matrix, &one, &one)
        .run(&stream, &mut d)
        .unwrap();
    GroupedGemm::scaled(&a, &b, &ends, &one, &one)
        .run(&stream, &mut d)
        .unwrap();
    let (a, b) = (
        tensor(device, &[128, 384], |_| 1.0),
        tensor(device, &[1, 384, 256], |_| 1.0),
    );
    GroupedGemm::new(&a, &b, &ends)
        .run(&stream, &mut d)
        .unwrap();

    let reports = stream.take_reports();
    let in_f32 = Vec::from_iter(
        reports
            .iter()
            .map(|report| 32 * report.executions("fma.rn.f32")),
    );
    assert_eq!(in_f32, [3 * 128 * 256, 3 * 128 * 256, 0]);
    for report in reports {
        let traffic = report.traffic("");
        assert!(
            traffic.shared_requests > 0 && traffic.bank_conflicts == 0,
            "{traffic:?}"
        );
    }
}
