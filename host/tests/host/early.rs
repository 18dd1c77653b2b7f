//! Programmatic dependent launch.

use tilewright_host::emulator::FaultKind;
use tilewright_host::{
    Device, DeviceTensor, EmulatedGpu, Function, LaunchShape, Parameters, Result, Sequence, Stream,
};
use tilewright_layout::launch::Arch;

use crate::kernels::{HOPPER_PTX, KERNELS, affine};
use crate::launches::hopper;
use crate::{Outcome, alone_on_fake_driver, assert_refused};

/// Queues `value = 2 * value + addend`, to start early.
fn double_and_add(
    stream: &Stream,
    value: &mut DeviceTensor<u32>,
    addend: u32,
    waits: bool,
) -> Result<()> {
    let function = Function::load(stream.device(), HOPPER_PTX, "double_and_add")?;
    let parameters = Parameters::new(stream.device())
        .pointer_mut(value.device_slice_mut())?
        .value(addend)
        .value(u32::from(waits));
    // SAFETY: it has one thread, and omits its wait only where it is emulated.
    stream.run(&unsafe {
        function
            .prepare(LaunchShape::new(1, 1), parameters)?
            .start_early()
    })
}

/// Two launches in a sequence, of which the second does not wait.
fn hasty_sequence(device: &Device) -> Result<()> {
    let (stream, mut value) = (Stream::new(device)?, DeviceTensor::zeros(device, &[1])?);
    let sequence = Sequence::record(device, |recorder| {
        double_and_add(recorder, &mut value, 1, true)?;
        double_and_add(recorder, &mut value, 1, false)
    })?;
    sequence.run(&stream)?;
    stream.synchronize()
}

#[test]
fn early_launches_keep_their_order_in_a_stream_and_in_a_sequence() -> Outcome {
    let device = hopper();
    let (stream, one) = (Stream::new(&device)?, DeviceTensor::full(&device, &[1], 1)?);
    let mut value = DeviceTensor::zeros(&device, &[1])?;
    for bit in [1, 1, 0] {
        double_and_add(&stream, &mut value, bit, true)?;
    }
    assert_eq!(value.to_vec()?, [0b110]);

    // They follow nothing, a copy, a kernel and a barrier.
    let sequence = Sequence::record(&device, |recorder| {
        double_and_add(recorder, &mut value, 0, true)?;
        recorder.copy(&one, &mut value)?;
        double_and_add(recorder, &mut value, 0, true)?;
        double_and_add(recorder, &mut value, 1, true)?;
        recorder.barrier();
        double_and_add(recorder, &mut value, 0, true)
    })?;
    sequence.run(&stream)?;
    assert_eq!(value.to_vec()?, [0b1010]);
    Ok(())
}

#[test]
fn the_emulator_reports_an_early_launch_that_does_not_wait() {
    let error = hasty_sequence(&Device::emulator()).unwrap_err();
    assert_eq!(
        error.fault().map(|fault| fault.kind),
        Some(FaultKind::MissingDependencyWait)
    );
}

#[test]
fn before_hopper_a_launch_does_not_start_early() -> Outcome {
    let mut a100 = EmulatedGpu::default();
    a100.arch = Arch::Sm80;
    let older = (0..).map_while(|ordinal| Device::cuda(ordinal).ok());
    for device in older
        .filter(|gpu| gpu.compute_capability().0 == 8)
        .chain([Device::emulate(a100)])
    {
        let (source, mut target) = (
            DeviceTensor::full(&device, &[1], 2)?,
            DeviceTensor::zeros(&device, &[1])?,
        );
        let arguments = (source.device_slice(), target.device_slice_mut(), 3, 0);
        // SAFETY: it has one thread, and this device starts nothing early.
        Stream::new(&device)?.run(&unsafe {
            device
                .prepare::<affine>(KERNELS, 1, arguments)?
                .start_early()
        })?;
        assert_eq!(target.to_vec()?, [6]);
    }
    Ok(())
}

/// The fake driver faults where a launch starts early and does not wait, which shows that it was told.
#[test]
fn a_graph_gets_a_programmatic_edge() {
    if let Some(device) = alone_on_fake_driver("version=12030") {
        assert_refused!(hasty_sequence(&device), GpuFault);
    }
}

#[test]
fn an_older_driver_starts_a_launch_early_only_outside_a_graph() -> Outcome {
    if let Some(device) = alone_on_fake_driver("version=12020") {
        hasty_sequence(&device)?;
        let (stream, mut value) = (Stream::new(&device)?, DeviceTensor::zeros(&device, &[1])?);
        double_and_add(&stream, &mut value, 1, false)?;
        assert_refused!(stream.synchronize(), GpuFault);
    }
    Ok(())
}
