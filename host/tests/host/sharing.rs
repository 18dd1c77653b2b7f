//! Sharing a thread, a stream and memory with another user of the driver.

use std::ffi::c_void;

use tilewright_host::{Device, DeviceTensor, PinnedTensor, Sequence, Stream, TensorViewMut};

use crate::kernels::{KERNELS, affine, run_affine};
use crate::raw::{driver, make_current};
use crate::{Outcome, alone_on_fake_driver, assert_refused, gpu, is_alone};

/// `CU_STREAM_CAPTURE_MODE_GLOBAL`, the strictest mode and PyTorch's default.
const GLOBAL: u32 = 0;

fn current() -> usize {
    let mut context = 0_usize;
    // SAFETY: the result is written to a local.
    unsafe { driver!(cuCtxGetCurrent(&raw mut context)) };
    context
}

/// A stream that is not ours, in the thread's context.
fn foreign_stream(gpu: &Device) -> (Stream, *mut c_void) {
    let mut handle = std::ptr::null_mut::<c_void>();
    // SAFETY: the result is written to a local, and the stream is never destroyed.
    unsafe {
        driver!(cuStreamCreate(&raw mut handle, 1_u32));
        (Stream::from_raw(gpu, handle), handle)
    }
}

#[test]
fn the_current_context_is_left_as_it_was_found() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    let work = || -> Outcome {
        let (stream, source) = (Stream::new(&gpu)?, DeviceTensor::full(&gpu, &[1], 2)?);
        let mut target = source.deep_copy()?;
        Sequence::record(&gpu, |steps| {
            run_affine(steps, &source, &mut target, (3, 0))
        })?
        .run(&stream)?;
        run_affine(&stream, &source, &mut target, (3, 1))?;
        assert_eq!(target.to_vec()?, [7]);
        Ok(())
    };
    work()?;
    assert_eq!(current(), 0);
    for other in (0..2).map_while(|ordinal| Device::cuda(ordinal).ok()) {
        let callers = make_current(&other);
        work()?;
        assert_eq!(current(), callers);
    }
    Ok(())
}

#[test]
fn a_kernel_is_loaded_and_launched_while_its_stream_is_captured() -> Outcome {
    let Some(gpu) = gpu().filter(|_| is_alone(&[])) else {
        return Ok(());
    };
    make_current(&gpu);
    let (stream, handle) = foreign_stream(&gpu);
    let mut source = PinnedTensor::full(&gpu, &[1], 2)?;
    let mut target = DeviceTensor::zeros(&gpu, &[1])?;
    // The use of pinned memory leaves an event, which the graph must not wait for.
    stream.copy(&source, &mut target)?;

    let (mut graph, mut executable, mut mode) = (0_usize, 0_usize, GLOBAL);
    // SAFETY: the results are written to locals, and the kernel has one thread.
    unsafe {
        driver!(cuStreamBeginCapture_v2(handle, GLOBAL));
        let arguments = (source.device_slice(), target.device_slice_mut(), 3, 1);
        stream.launch::<affine>(KERNELS, 1, arguments)?;
        driver!(cuStreamEndCapture(handle, &raw mut graph));
        driver!(cuGraphInstantiateWithFlags(
            &raw mut executable,
            graph,
            0_u64
        ));
        driver!(cuThreadExchangeStreamCaptureMode(&raw mut mode));
    }
    assert_eq!((mode, target.to_vec()?), (GLOBAL, vec![2]));

    source.fill(5)?;
    // SAFETY: both tensors outlive the wait that follows.
    unsafe { driver!(cuGraphLaunch(executable, handle)) };
    assert_eq!(target.to_vec()?, [16]);
    Ok(())
}

#[test]
fn to_allocate_during_a_capture_is_an_error() {
    if let Some(gpu) = alone_on_fake_driver("") {
        make_current(&gpu);
        // SAFETY: the stream is alive.
        unsafe { driver!(cuStreamBeginCapture_v2(foreign_stream(&gpu).1, GLOBAL)) };
        assert_refused!(DeviceTensor::<u8>::zeros(&gpu, &[1]), Driver, "capture");
    }
}

#[test]
fn kernels_reach_host_memory_that_the_caller_has_registered() -> Outcome {
    let Some(gpu) = alone_on_fake_driver("") else {
        return Ok(());
    };
    make_current(&gpu);
    let mut words = vec![9_u32; 4];
    let (pointer, source) = (words[1..].as_mut_ptr(), DeviceTensor::full(&gpu, &[2], 2)?);
    // SAFETY: the words outlive the view, and are not read until the kernel is done.
    unsafe {
        driver!(cuMemHostRegister_v2(pointer, 8_usize, 0_u32));
        let mut target = TensorViewMut::<u32, _>::from_raw_parts(&gpu, pointer as u64, &[2], &[1])?;
        let arguments = (source.device_slice(), target.device_slice_mut(), 3, 1);
        Stream::new(&gpu)?.launch::<affine>(KERNELS, 2, arguments)?;
        gpu.synchronize()?;
        driver!(cuMemHostUnregister(pointer));
    }
    assert_eq!(words, [9, 7, 7, 9]);
    Ok(())
}

#[test]
fn the_fake_driver_can_leave_launches_out() -> Outcome {
    if let Some(gpu) = alone_on_fake_driver("nolaunch") {
        let source = DeviceTensor::full(&gpu, &[1], 2)?;
        let mut target = source.deep_copy()?;
        run_affine(&Stream::new(&gpu)?, &source, &mut target, (3, 1))?;
        assert_eq!(target.to_vec()?, [2]);
    }
    Ok(())
}
