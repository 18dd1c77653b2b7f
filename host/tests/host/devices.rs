//! Opening devices, and what only a driver shows.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tilewright_host::{
    Device, DeviceChoice, DeviceTensor, Function, LaunchShape, ManagedTensor, Parameters, Stream,
};
use tilewright_layout::launch::Arch;

use crate::kernels::{HOPPER_PTX, KERNELS, PTX, affine, run_affine};
use crate::{Outcome, alone_on_fake_driver, assert_refused, counting, device, gpu, is_alone};

#[test]
fn devices_are_named_in_text() -> Outcome {
    assert_eq!(
        [
            "auto".parse::<DeviceChoice>()?,
            "cuda".parse()?,
            "cuda:3".parse()?
        ],
        [
            DeviceChoice::Auto,
            DeviceChoice::Cuda(0),
            DeviceChoice::Cuda(3)
        ]
    );
    assert_refused!(
        "gpu".parse::<DeviceChoice>(),
        UnknownDevice,
        "`gpu`",
        "cuda:N"
    );
    assert_refused!(Device::cuda(99), NoGpu, "GPU 99", "`emulator`");

    let emulator = Device::open("emulator".parse()?)?;
    assert_eq!(
        (
            emulator.to_string(),
            emulator.multiprocessors(),
            emulator.max_shared_bytes()
        ),
        ("emulator".to_owned(), 132, 232_448)
    );
    assert!(emulator.supports(Arch::Sm80) && emulator.arch() == Some(Arch::Sm90a));
    Ok(())
}

#[test]
fn with_no_gpu_auto_says_why_and_what_to_do() {
    if is_alone(&[("CUDA_VISIBLE_DEVICES", "")]) {
        // SAFETY: loading the driver has no precondition.
        let advice = match unsafe { libloading::Library::new("libcuda.so.1") } {
            Ok(_) => "nvidia-smi",
            Err(_) => "found no NVIDIA driver: libcuda.so.1",
        };
        let auto = Device::auto();
        assert!(
            auto.is_emulator()
                && auto.to_string().starts_with("emulator (")
                && auto.to_string().contains(advice),
            "{auto}"
        );
        assert_refused!(Device::cuda(0), NoGpu, advice);
    }
}

#[test]
fn tests_get_the_emulator_unless_they_are_told_otherwise() {
    if Device::auto().is_emulator() {
        return tilewright_testing::skip("it needs a GPU, or host/fake-driver/run");
    }
    if is_alone(&[("TILEWRIGHT_DEVICE", "")]) {
        assert_eq!(device().is_emulator(), !cfg!(feature = "cuda"));
    }
}

#[test]
fn every_gpu_is_used_from_any_thread() -> Outcome {
    let devices: Vec<_> = (0..)
        .map_while(|ordinal| Device::cuda(ordinal).ok())
        .filter(|gpu| gpu.arch().is_some() && !device().is_emulator())
        .chain([device()])
        .collect();
    let work = |device: &Device| {
        let mut target = DeviceTensor::zeros(device, &[2])?;
        run_affine(
            &Stream::new(device)?,
            &counting::<tilewright_host::kind::Device>(device, &[2]),
            &mut target,
            (2, 1),
        )?;
        Ok::<_, tilewright_host::Error>(target)
    };
    let results = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| Vec::from_iter(devices.iter().map(work))))
            .map(|thread| thread.join().unwrap())
    });
    for result in results.into_iter().flatten() {
        assert_eq!(result?.to_device(&devices[0])?.to_vec()?, [1, 3]);
    }
    Ok(())
}

/// The fake driver aborts if it is asked for this memory.
#[test]
fn managed_memory_beyond_what_is_free_is_not_asked_for() -> Outcome {
    if let Some(gpu) = alone_on_fake_driver("") {
        let _held = DeviceTensor::<u8>::zeros(&gpu, &[1000])?;
        let free = (80 << 30) - 1000;
        assert_refused!(
            ManagedTensor::<u8>::zeros(&gpu, &[free + 1]),
            Allocation,
            &format!("{} bytes", free + 1),
            &format!("has {free} bytes free")
        );
    }
    Ok(())
}

#[test]
fn only_a_driver_knows_a_kernels_local_bytes() -> Outcome {
    let local_bytes = |device: &Device| {
        let stop = Function::load(device, PTX, "stop")?;
        // SAFETY: it is not run.
        unsafe { stop.prepare(LaunchShape::new(1, 1), Parameters::new(device)) }
            .map(|launch| launch.local_bytes())
    };
    assert_eq!(local_bytes(&Device::emulator())?, None);
    if let Some(gpu) = alone_on_fake_driver("local=24") {
        assert_eq!(local_bytes(&gpu)?, Some(24));
    }
    Ok(())
}

/// A fault spoils a GPU's context for the whole process.
#[test]
fn a_kernels_fault_is_a_typed_error() -> Outcome {
    if !is_alone(&[]) {
        return Ok(());
    }
    let device = device();
    let (stream, bystander) = (Stream::new(&device)?, DeviceTensor::full(&device, &[1], 3)?);
    let stop = Function::load(&device, PTX, "stop")?;
    // SAFETY: it touches no memory.
    let launch = unsafe { stop.prepare(LaunchShape::new(1, 1), Parameters::new(&device)) }?;
    let outcome = stream.run(&launch).and_then(|()| stream.synchronize());
    if device.is_emulator() {
        assert_refused!(outcome, Fault, "trap", "`stop`");
        assert_eq!(bystander.to_vec()?, [3]);
    } else {
        assert_refused!(outcome, GpuFault, "`emulator`");
        let mut untouched = [0];
        assert_refused!(bystander.copy_to_slice(&mut untouched), GpuFault);
        assert_eq!(untouched, [0]);
    }
    Ok(())
}

/// What the driver gives for a kernel that `FAKE_DRIVER` makes fail, and for a later load.
fn pretended_fault(pretence: &str, words: &str) -> Outcome {
    if let Some(gpu) = alone_on_fake_driver(pretence) {
        let (stream, source) = (Stream::new(&gpu)?, DeviceTensor::zeros(&gpu, &[1])?);
        let mut target = source.deep_copy()?;
        run_affine(&stream, &source, &mut target, (1, 1))?;
        assert_refused!(stream.synchronize(), GpuFault, words);
        assert_refused!(Function::load(&gpu, PTX, "stop"), GpuFault, words);
        assert_refused!(DeviceTensor::<u8>::zeros(&gpu, &[1]), GpuFault, words);
    }
    Ok(())
}

#[test]
fn a_contained_error_ends_the_context() -> Outcome {
    pretended_fault("fault=affine code=226", "226); only a new process")
}

#[test]
fn a_leak_of_tensor_memory_ends_the_context() -> Outcome {
    pretended_fault(
        "fault=affine code=721",
        "721); run it on the device `emulator`",
    )
}

#[test]
fn ptx_that_is_too_new_for_the_driver_says_so() -> Outcome {
    if let Some(gpu) = alone_on_fake_driver("version=12020") {
        let load = |version| Function::load(&gpu, &PTX.replacen("8.0", version, 1), "stop");
        load("8.2")?;
        assert_refused!(load("8.3"), Launch, "is 8.2", "newer NVIDIA driver");
    }
    Ok(())
}

#[test]
fn a_stack_that_the_gpu_has_no_memory_for_is_refused() {
    if let Some(gpu) = alone_on_fake_driver("") {
        assert_refused!(
            gpu.reserve_stack(400 << 10),
            Allocation,
            "409600 bytes of stack",
            "every thread"
        );
    }
}

/// The emulator takes more than the driver's assembler does.
#[test]
fn the_tests_own_ptx_assembles() {
    // A GPU's driver assembles it in the other tests.
    if device().is_emulator() && tilewright_testing::has_cuda_tools() {
        tilewright_testing::assemble(PTX, "sm_80");
        tilewright_testing::assemble(HOPPER_PTX, "sm_90a");
    }
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_launch_on_a_gpu_allocates_nothing() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    // Threads that contend for a lock allocate to wait for it.
    if !is_alone(&[]) {
        return Ok(());
    }
    let (stream, source, mut target) = (
        Stream::new(&gpu)?,
        DeviceTensor::full(&gpu, &[1], 2)?,
        DeviceTensor::zeros(&gpu, &[1])?,
    );
    run_affine(&stream, &source, &mut target, (1, 0))?;
    let before = ALLOCATIONS.get();
    run_affine(&stream, &source, &mut target, (2, 0))?;
    // SAFETY: it has one thread.
    let launch = unsafe {
        gpu.prepare::<affine>(
            KERNELS,
            1,
            (source.device_slice(), target.device_slice_mut(), 3, 0),
        )
    }?;
    stream.run(&launch)?;
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(target.to_vec()?, [6]);
    Ok(())
}
