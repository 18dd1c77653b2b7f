//! Recorded sequences.

use tilewright_host::{Device, DeviceTensor, Error, PinnedTensor, Sequence, StagedTensor, Stream};

use crate::kernels::run_affine;
use crate::{Outcome, assert_refused, counting, device};

#[test]
fn a_sequence_is_recorded_once_and_run_many_times() -> Outcome {
    let device = device();
    let (stream, mut state) = (Stream::new(&device)?, StagedTensor::full(&device, &[2], 1)?);
    let sequence = Sequence::record(&device, |recorder| {
        // The sequence keeps this alive.
        let mut scratch = DeviceTensor::zeros(&device, &[2])?;
        recorder.upload(&mut state)?;
        run_affine(recorder, &state, &mut scratch, (10, 2))?;
        recorder.copy(&scratch, &mut state)?;
        recorder.download(&mut state)
    })?;
    assert_eq!(state.to_vec()?, [1, 1], "recording runs nothing");

    sequence.run(&stream)?;
    sequence.run(&stream)?;
    assert_eq!(state.staging().to_vec()?, [122, 122]);
    state.staging_mut().set(&[1], 5)?;
    sequence.run(&stream)?;
    drop(sequence);
    stream.synchronize()?;
    assert_eq!(state.staging().to_vec()?, [1222, 52]);
    Ok(())
}

#[test]
fn a_pitched_image_is_copied_to_a_tensor_and_back() -> Outcome {
    let device = device();
    let image: PinnedTensor<u32> = counting(&device, &[2, 4]);
    let mut tensor = DeviceTensor::zeros(&device, &[2, 3])?;
    let mut result = DeviceTensor::zeros_strided(&device, &[2, 3], &[5, 1])?;
    let sequence = Sequence::record(&device, |recorder| {
        recorder.copy(&image.view().slice(1, ..3)?, &mut tensor)?;
        recorder.copy(&tensor, &mut result)
    })?;
    sequence.run(&Stream::new(&device)?)?;
    assert_eq!(tensor.to_vec()?, [0, 1, 2, 4, 5, 6]);
    result.set_layout(&[8], &[1])?;
    assert_eq!(result.to_vec()?, [0, 1, 2, 0, 0, 4, 5, 6]);
    Ok(())
}

#[test]
fn a_barrier_joins_branches() -> Outcome {
    let device = device();
    let source: DeviceTensor<u32> = counting(&device, &[2]);
    let mut halves = DeviceTensor::zeros(&device, &[2, 2])?;
    let mut result = DeviceTensor::zeros(&device, &[4])?;
    let sequence = Sequence::record(&device, |recorder| {
        recorder.barrier();
        run_affine(
            recorder,
            &source,
            &mut halves.view_mut().select(0, 0)?,
            (1, 10),
        )?;
        run_affine(
            &recorder.branch(),
            &source,
            &mut halves.view_mut().select(0, 1)?,
            (1, 20),
        )?;
        recorder.barrier();
        recorder.barrier();
        run_affine(&recorder.branch(), &halves, &mut result, (2, 0))
    })?;
    sequence.run(&Stream::new(&device)?)?;
    assert_eq!(result.to_vec()?, [20, 22, 40, 42]);
    Ok(())
}

#[test]
fn a_sequence_does_not_run_under_a_host_view() -> Outcome {
    let device = device();
    let (stream, mut target) = (Stream::new(&device)?, PinnedTensor::zeros(&device, &[1])?);
    let sequence = Sequence::record(&device, |recorder| {
        recorder.copy(&DeviceTensor::full(&device, &[1], 4)?, &mut target)
    })?;
    let view = target.on_host()?.select(0, 0)?;
    assert_refused!(sequence.run(&stream), InUse, "on_host");
    assert_eq!(view[[]], 0);
    drop(view);
    sequence.run(&stream)?;
    assert_eq!(target.get(&[0])?, 4);
    Ok(())
}

#[test]
fn what_cannot_be_recorded_is_refused() -> Outcome {
    let device = device();
    let nothing = Sequence::record(&device, |_| Ok::<_, Error>(()))?;
    nothing.run(&Stream::new(&device)?)?;
    assert_refused!(
        nothing.run(&Stream::new(&Device::emulator())?),
        WrongDevice,
        "a sequence"
    );
    assert_refused!(
        Sequence::record(&device, |recorder| recorder.synchronize()),
        Recording
    );
    assert_refused!(
        Sequence::record(&device, |recorder| recorder.event().map(drop)),
        Recording
    );
    assert_refused!(
        Sequence::record(&device, |recorder| nothing.run(recorder)),
        Recording
    );
    Ok(())
}

#[test]
fn a_branch_takes_no_work_after_its_recording() -> Outcome {
    let device = device();
    let source: DeviceTensor<u32> = counting(&device, &[2]);
    let (mut target, mut kept) = (DeviceTensor::full(&device, &[2], 9)?, Vec::new());
    let sequence = Sequence::record(&device, |recorder| {
        kept.push(recorder.branch());
        Ok::<_, Error>(())
    })?;
    let failed = Sequence::record(&device, |recorder| {
        kept.push(recorder.branch());
        recorder.synchronize()
    });
    assert_refused!(failed, Recording);
    for branch in &kept {
        assert_refused!(
            branch.copy(&source, &mut target),
            RecordingEnded,
            "recording has ended"
        );
        assert_refused!(
            run_affine(branch, &source, &mut target, (1, 1)),
            RecordingEnded
        );
        assert_refused!(sequence.run(branch), RecordingEnded);
        assert_refused!(branch.synchronize(), RecordingEnded);
    }
    sequence.run(&Stream::new(&device)?)?;
    assert_eq!(target.to_vec()?, [9, 9]);
    Ok(())
}
