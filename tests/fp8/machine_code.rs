//! What `ptxas` makes of the kernels, and what the emulator counts in them.

use tilewright::{DeviceTensor, GroupedGemm, Ptx, ScaledGemm, Stream, bf16, e4m3};

use crate::{hopper, tensor};

pub(crate) fn products(kernels: &[Ptx]) -> impl Iterator<Item = &Ptx> {
    let is_product = |name: &str| name.contains("scaled_gemm_") || name.contains("grouped_gemm_");
    kernels.iter().filter(move |ptx| is_product(ptx.entry()))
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
