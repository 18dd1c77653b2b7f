//! Runs each example with the emulator's checks on, and sees what NVIDIA's assembler makes of it.

use anyhow::Result;
use tilewright_example_kernels::swiglu::{SwiGluHost, swiglu as swiglu_kernel};
use tilewright_host::{Device, DeviceTensor, Stream};
use tilewright_kernels::gemm::{Division, Shares};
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

/// The error of a launch of SwiGLU on a schedule for these counts of tiles.
fn refusal(shapes: [[usize; 3]; 4], tiles: [usize; 4]) -> Result<tilewright_host::Error> {
    let stream = emulator()?;
    let [x, gate, up, hidden] = shapes.map(|shape @ [rows, columns, _]| {
        DeviceTensor::zeros_strided(stream.device(), &shape, &[columns, 1, rows * columns])
    });
    let (x, gate, up, mut hidden) = (x?, gate?, up?, hidden?);
    let schedule = Shares::new(tiles, Division::Split(1), 1, 1)?;
    let output = hidden.lend_mut()?;
    let weights = (gate.lend()?, up.lend()?);
    let arguments = (x.lend()?, weights, schedule, SwiGluHost { output });
    // SAFETY: the schedule gives each tile of the result to one block.
    Ok(unsafe { stream.launch::<swiglu_kernel>(KERNELS, 1, arguments) }.unwrap_err())
}

#[test]
fn a_schedule_with_too_few_tiles_is_refused() -> Result<()> {
    let shapes = [[130, 72, 2], [136, 72, 2], [136, 72, 2], [130, 136, 2]];
    for tiles in [[1, 2, 2, 2], [2, 1, 2, 2], [2, 2, 1, 2], [2, 2, 2, 1]] {
        let error = refusal(shapes, tiles)?;
        assert!(error.to_string().contains("too few tiles"), "{error}");
    }
    Ok(())
}

#[test]
fn a_misaligned_tensor_is_named() -> Result<()> {
    for (odd, name) in ["a", "b.0", "b.1", "finish.output"].into_iter().enumerate() {
        let mut shapes = [[8, 8, 1]; 4];
        shapes[odd][1] = 9;
        let error = refusal(shapes, [1; 4])?;
        let expected = format!(
            "cannot launch `swiglu`: in `{name}`, a matrix's leading dimension is 18 bytes, \
             but the kernel needs a multiple of 16"
        );
        assert_eq!(error.to_string(), expected);
    }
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
