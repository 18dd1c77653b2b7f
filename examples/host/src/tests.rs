//! Runs each example with the emulator's checks on, and sees what NVIDIA's assembler makes of it.

use anyhow::Result;
use tilewright_host::{Device, DeviceTensor, Stream};
use tilewright_kernels::gemm::Division;
use tilewright_layout::launch::Arch;

use crate::{EXAMPLES, KERNELS, epilogue, gemm, swiglu};

fn emulator() -> Result<Stream> {
    Ok(Stream::new(&Device::emulator())?)
}

#[test]
fn every_example_matches_its_reference_with_no_finding() -> Result<()> {
    for (name, run) in EXAMPLES {
        run(&emulator()?).map_err(|error| error.context(name))?;
    }
    Ok(())
}

#[test]
fn a_finish_that_adds_up_no_parts_refuses_a_divided_tile() -> Result<()> {
    let error = epilogue::embed_rows(&emulator()?, Division::Split(2)).unwrap_err();
    assert!(format!("{error:#}").contains("needs `Reduced`"), "{error}");
    Ok(())
}

#[test]
fn stacked_weights_of_different_shapes_are_refused() -> Result<()> {
    let stream = emulator()?;
    let [x, gate, up] = [8, 16, 8].map(|rows| DeviceTensor::zeros(stream.device(), &[rows, 64, 1]));
    let error = swiglu::gated(&stream, &x?, &gate?, &up?).unwrap_err();
    assert!(error.to_string().contains("the same shape"), "{error}");
    Ok(())
}

#[test]
fn each_step_of_the_gemm_does_less_than_the_last() -> Result<()> {
    let steps = gemm::multiply(&emulator()?, gemm::PROFILED)?;
    assert_eq!(steps.len(), 5);
    // TMA and `wgmma` take over all the loads of the last step.
    assert_eq!(steps[4].sectors_loaded, 0, "{:?}", steps[4]);
    for [before, after] in steps[..4].array_windows() {
        assert!(
            2 * after.sectors_loaded <= before.sectors_loaded,
            "{after:?}"
        );
        assert!(2 * after.instructions <= before.instructions, "{after:?}");
        assert_eq!(after.bank_conflicts, 0, "{after:?}");
    }
    Ok(())
}

#[test]
fn no_kernel_spills_or_has_a_stack_frame() {
    if !tilewright_testing::has_cuda_tools() {
        return;
    }
    for kernel in KERNELS {
        let gpus = match kernel.arch() {
            Arch::Sm80 => &["sm_80", "sm_90"][..],
            arch => &[arch.name()],
        };
        for gpu in gpus {
            let report = tilewright_testing::assemble(kernel.for_gpu(), gpu);
            println!("{report}");
            assert!(
                report.contains(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")
            );
        }
    }
}
