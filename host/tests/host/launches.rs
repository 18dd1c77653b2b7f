//! Typed and foreign launches.

use tilewright_host::emulator::FaultKind;
use tilewright_host::{
    Device, DeviceTensor, EmulatedGpu, Function, LaunchShape, Parameters, Plain, Sequence, Stream,
    bf16, f16,
};
use tilewright_layout::launch::{Arch, MapElement, PixelWindow, TensorMap};

use crate::kernels::*;
use crate::{Outcome, assert_refused, device};

pub(crate) fn hopper() -> Device {
    Some(device())
        .filter(|device| device.supports(Arch::Sm90a))
        .unwrap_or_else(|| {
            eprintln!("this GPU is no Hopper, so the test runs on the emulator");
            Device::emulator()
        })
}

/// Boxes of four words, over rows of four.
fn rows_map<'a>(rows: &DeviceTensor<u32>, extents: &'a [u64], boxes: &'a [u32]) -> TensorMap<'a> {
    TensorMap::tiled(rows.device_slice().address(), 4, extents, &[16], boxes, 0)
}

#[test]
fn a_prepared_launch_runs_again() -> Outcome {
    let device = device();
    let mut values = DeviceTensor::from_slice(&device, &[2], &[1_u32, 2])?;
    let pointer = values.device_pointer();
    // SAFETY: the tensor outlives the work, and each block reads only the element that it writes.
    let (alias, stream) = (
        unsafe {
            tilewright_host::TensorViewMut::<u32, _>::from_raw_parts(&device, pointer, &[2], &[1])
        }?,
        Stream::new(&device)?,
    );
    // SAFETY: as above.
    let launch = unsafe {
        device.prepare::<affine>(
            KERNELS,
            2,
            (alias.device_slice(), values.device_slice_mut(), 10, 1),
        )
    }?;
    assert_eq!((launch.kernel(), launch.grid()), ("affine", [2, 1, 1]));
    (0..3).try_for_each(|_| stream.run(&launch))?;
    assert_eq!(values.to_vec()?, [1111, 2111]);
    Ok(())
}

#[test]
fn an_empty_grid_launches_nothing() -> Outcome {
    let device = device();
    let stream = Stream::new(&device)?;
    let source = DeviceTensor::zeros(&device, &[0, 3])?;
    run_affine(&stream, &source, &mut source.deep_copy()?, (1, 1))?;
    assert!(stream.take_reports().is_empty());
    Ok(stream.synchronize()?)
}

#[test]
fn shared_memory_above_48_kb_needs_no_asking() -> Outcome {
    let device = device();
    let mut size = DeviceTensor::zeros(&device, &[1])?;
    // SAFETY: it has one thread.
    unsafe {
        Stream::new(&device)?.launch::<last_shared_word>(KERNELS, 1, (size.device_slice_mut(),))
    }?;
    assert_eq!(size.to_vec()?, [100 << 10]);
    Ok(())
}

#[test]
fn limits_and_arguments_are_checked() -> Outcome {
    let device = device();
    let stream = Stream::new(&device)?;
    let (source, mut target) = (
        DeviceTensor::zeros(&device, &[3])?,
        DeviceTensor::full(&device, &[2], 9)?,
    );
    // SAFETY: nothing is launched.
    unsafe {
        assert_refused!(
            stream.launch::<too_much_shared>(KERNELS, 1, ()),
            Launch,
            "too_much_shared",
            "307200"
        );
        assert_refused!(
            stream.launch::<racy>(KERNELS, (1, 65536), ()),
            Launch,
            "[1, 65536, 1]",
            "65535"
        );
        assert_refused!(
            stream.launch::<racy>(KERNELS, 1 << 32, ()),
            Launch,
            "4294967296"
        );
        assert_refused!(
            stream.launch::<racy>(&[], 1, ()),
            Launch,
            "racy",
            "build.rs"
        );
    }
    assert_refused!(
        run_affine(&stream, &source.view().slice(0, 1..)?, &mut target, (1, 1)),
        Argument,
        "affine",
        "multiple of 8"
    );
    let stranger = DeviceTensor::zeros(&Device::emulator(), &[2])?;
    assert_refused!(
        run_affine(&stream, &stranger, &mut target, (1, 1)),
        WrongDevice,
        "a tensor belongs to emulator"
    );
    assert_eq!(target.to_vec()?, [9, 9]);
    Ok(())
}

#[test]
fn hopper_kernels_are_refused_on_ampere() -> Outcome {
    let mut gpu = EmulatedGpu::default();
    gpu.arch = Arch::Sm80;
    let device = Device::emulate(gpu);
    let mut ranks = DeviceTensor::zeros(&device, &[2])?;
    // SAFETY: nothing is launched.
    let refused =
        unsafe { device.prepare::<cluster_ranks>(KERNELS, 2, (ranks.device_slice_mut(),)) };
    assert_refused!(refused, Architecture, "cluster_ranks", "sm_90a", "8.0");
    Ok(())
}

#[test]
fn clusters_come_from_the_kernel_or_the_launch() -> Outcome {
    let device = hopper();
    let stream = Stream::new(&device)?;
    let mut ranks = DeviceTensor::zeros(&device, &[4])?;
    // SAFETY: each block writes an element of its own.
    unsafe {
        assert_refused!(
            stream.launch::<cluster_ranks>(KERNELS, 3, (ranks.device_slice_mut(),)),
            Launch,
            "multiple of the cluster"
        );
        stream.launch::<cluster_ranks>(KERNELS, 4, (ranks.device_slice_mut(),))?;
    }
    assert_eq!(ranks.to_vec()?, [0, 1, 0, 1]);

    let count = Function::load(&device, HOPPER_PTX, "count_ranks")?;
    let parameters = Parameters::new(&device).pointer_mut(ranks.device_slice_mut())?;
    // SAFETY: it adds atomically, at a rank below four.
    let launch = unsafe { count.prepare(LaunchShape::new(8, 1).cluster(4), parameters) }?;
    stream.run(&launch)?;
    Sequence::record(&device, |recorder| recorder.run(&launch))?.run(&stream)?;
    assert_eq!(ranks.to_vec()?, [4, 5, 4, 5]);
    Ok(())
}

#[test]
fn tensor_maps_come_before_words() -> Outcome {
    let device = hopper();
    let stream = Stream::new(&device)?;
    let rows = DeviceTensor::from_slice(&device, &[3, 4], &Vec::from_iter(0..12))?;
    let mut row = DeviceTensor::zeros(&device, &[4])?;
    // SAFETY: it has one thread, and the grid of the empty map is empty.
    unsafe {
        stream.launch::<fetch_box>(
            KERNELS,
            1,
            (row.device_slice_mut(), rows_map(&rows, &[4, 3], &[4, 1]), 2),
        )?;
        stream.launch::<fetch_box>(
            KERNELS,
            0,
            (row.device_slice_mut(), rows_map(&rows, &[4, 0], &[4, 1]), 0),
        )?;
    }
    assert_eq!(row.to_vec()?, [8, 9, 10, 11]);
    assert_refused!(
        Parameters::new(&device).tensor_map(&rows_map(&rows, &[4, 3], &[4, 257])),
        Emulator,
        "257"
    );
    assert_refused!(
        Parameters::new(&device).tensor_map(&rows_map(&rows, &[4, 3], &[4])),
        Emulator,
        "tensor map"
    );

    let parameters = Parameters::new(&device)
        .value(1_u32)
        .tensor_map(&rows_map(&rows, &[4, 3], &[4, 1]))?
        .pointer_mut(row.device_slice_mut())?;
    // SAFETY: it has one thread.
    stream.run(&unsafe {
        Function::load(&device, HOPPER_PTX, "fetch_row")?
            .prepare(LaunchShape::new(1, 1), parameters)
    }?)?;
    assert_eq!(row.to_vec()?, [4, 5, 6, 7]);
    Ok(())
}

#[test]
fn an_im2col_map_passes_its_window_on() -> Outcome {
    let device = hopper();
    // Two images of 3×5 pixels, each of which holds its number, from 1, four times.
    let words = Vec::from_iter((0..120).map(|word| 1 + word / 4));
    let images = DeviceTensor::<u32>::from_slice(&device, &[2, 3, 5, 4], &words)?;
    let with_window = |lower, upper, strides| {
        let (address, window) = (
            images.device_slice().address(),
            PixelWindow {
                lower,
                upper,
                strides,
            },
        );
        let map = TensorMap::im2col(
            address,
            4,
            &[4, 5, 3, 2],
            &[16, 80, 240],
            &[4, 8],
            0,
            window,
        );
        Parameters::new(&device).tensor_map(&map)
    };

    let mut pixels = DeviceTensor::<u32>::zeros(&device, &[8, 4])?;
    let parameters =
        with_window(&[-2, 0], &[0, -1], &[3, 1])?.pointer_mut(pixels.device_slice_mut())?;
    let fetch = Function::load(&device, HOPPER_PTX, "fetch_pixels")?;
    // SAFETY: it has one thread.
    Stream::new(&device)?.run(&unsafe { fetch.prepare(LaunchShape::new(1, 1), parameters) }?)?;
    // Columns −1, 2 and 5 of the first two rows, and then of the next image.
    let expected = [0, 3, 0, 0, 8, 0, 0, 18].map(|pixel| [pixel; 4]);
    assert_eq!(pixels.to_vec()?, expected.as_flattened());

    assert_refused!(
        with_window(&[-129, 0], &[0, 0], &[1, 1]),
        Emulator,
        "-129",
        "127"
    );
    assert_refused!(
        with_window(&[0, 0], &[0, 0], &[9, 1]),
        Emulator,
        "9",
        "1 to 8"
    );
    assert_refused!(
        with_window(&[0], &[0, 0], &[1, 1]),
        Emulator,
        "[0]",
        "rank 4"
    );
    assert_refused!(
        with_window(&[0, 0], &[0, 0], &[1]),
        Emulator,
        "4 element strides"
    );
    Ok(())
}

#[test]
fn a_reducing_store_adds_in_the_type_of_its_map() -> Outcome {
    fn doubled<T: Plain + bytemuck::Pod>(
        element: MapElement,
        value: T,
    ) -> tilewright_host::Result<T> {
        let (device, len) = (hopper(), 16 / size_of::<T>());
        let mut sums = DeviceTensor::full(&device, &[len], value)?;
        let [low, high]: [u64; 2] =
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&vec![value; len]));
        let (extents, boxes) = ([len as u64, 1, 1, 1, 1], [len as u32, 1, 1, 1, 1]);
        let address = sums.device_slice_mut().address();
        let map = TensorMap::tiled(address, size_of::<T>(), &extents, &[16; 4], &boxes, 0);
        let parameters = Parameters::new(&device)
            .tensor_map(&map.of_type(element))?
            .value(low)
            .value(high);
        let add_box = Function::load(&device, HOPPER_PTX, "add_box")?;
        // SAFETY: it has one thread.
        let launch = unsafe { add_box.prepare(LaunchShape::new(1, 1), parameters) }?;
        Stream::new(&device)?.run(&launch)?;
        sums.get(&[len - 1])
    }
    assert_eq!(doubled(MapElement::Unsigned, 3_u32)?, 6);
    assert_eq!(doubled(MapElement::I32, -3)?, -6);
    assert_eq!(doubled(MapElement::F32, 1.5_f32)?, 3.0);
    assert_eq!(doubled(MapElement::F16, f16::from_f32(1.5))?.to_f32(), 3.0);
    assert_eq!(
        doubled(MapElement::Bf16, bf16::from_f32(1.5))?.to_f32(),
        3.0
    );
    assert_refused!(
        doubled(MapElement::F64, 1.5_f32),
        Emulator,
        "F64",
        "4 bytes"
    );
    Ok(())
}

#[test]
fn foreign_kernels_take_ordinary_parameters_and_3d_blocks() -> Outcome {
    let device = device();
    let positions = Function::load(&device, PTX, "positions")?;
    let mut target = DeviceTensor::<u32>::zeros(&device, &[2, 2, 4])?;
    let two = Parameters::new(&device)
        .value(200_u8)
        .pointer_mut(target.device_slice_mut())?;
    let (shape, three) = (LaunchShape::new(1, (4, 2, 2)), two.clone().value(800_u16));
    // SAFETY: each thread writes an element of its own.
    unsafe {
        assert_refused!(positions.prepare(shape, two), Launch, "[1, 8, 2]", "[1, 8]");
        assert_refused!(
            positions.prepare(LaunchShape::new(1, (4, 4, 2)), three.clone()),
            Launch,
            "[4, 4, 2]",
            "16 threads"
        );
        assert_refused!(
            positions.prepare(LaunchShape::new(1, 0), three.clone()),
            Launch,
            "[0, 1, 1]"
        );
        Stream::new(&device)?.run(&positions.prepare(shape, three)?)?;
    }
    assert_eq!(
        target.view().select(2, 3)?.to_vec()?,
        [1003, 1013, 1103, 1113]
    );
    assert_refused!(Function::load(&device, PTX, "absent"), Launch, "absent");
    assert_refused!(
        Function::load(&device, "int main() {}", "main"),
        Launch,
        "line 1"
    );
    Ok(())
}

#[test]
fn the_emulator_reports_profiles_and_hazards() -> Outcome {
    let device = Device::emulator();
    let stream = Stream::new(&device)?;
    let (source, mut target) = (
        DeviceTensor::full(&device, &[5], 2)?,
        DeviceTensor::zeros(&device, &[5])?,
    );
    run_affine(&stream, &source, &mut target, (3, 1))?;
    let [report] = &stream.take_reports()[..] else {
        panic!("one launch has one report")
    };
    assert_eq!(report.traffic("st.global").global_bytes_written, 20);

    // SAFETY: the emulator's memory is safe under any race.
    let error = unsafe { stream.launch::<racy>(KERNELS, 1, ()) }.unwrap_err();
    assert_eq!(
        error.fault().map(|fault| fault.kind),
        Some(FaultKind::SharedRace)
    );
    assert!(error.to_string().contains("kernels.rs:42"), "{error}");
    assert_eq!(target.to_vec()?, [7; 5]);

    let mut gpu = EmulatedGpu::default();
    gpu.options.checks.shared_races = false;
    // SAFETY: as above.
    Ok(unsafe { Stream::new(&Device::emulate(gpu))?.launch::<racy>(KERNELS, 1, ()) }?)
}

fn count_calls(device: &Device, depth: u32) -> tilewright_host::Result<u32> {
    let (function, mut calls) = (
        Function::load(device, PTX, "count_calls")?,
        DeviceTensor::zeros(device, &[])?,
    );
    let parameters = Parameters::new(device)
        .pointer_mut(calls.device_slice_mut())?
        .value(depth);
    // SAFETY: it has one thread.
    Stream::new(device)?.run(&unsafe { function.prepare(LaunchShape::new(1, 1), parameters) }?)?;
    calls.get(&[])
}

#[test]
fn a_call_through_a_pointer_has_more_stack_than_the_drivers_default() -> Outcome {
    assert_eq!(count_calls(&device(), 1)?, 2);
    Ok(())
}

#[test]
fn deep_recursion_needs_its_stack_reserved() -> Outcome {
    let emulator = Device::emulator();
    assert_refused!(
        count_calls(&emulator, 4),
        Fault,
        "stack",
        "8192",
        "reserve_stack"
    );
    for device in [emulator, device()] {
        device.reserve_stack(13 << 10)?;
        device.reserve_stack(16)?;
        assert_eq!(count_calls(&device, 4)?, 5);
        assert_refused!(device.reserve_stack(1 << 20), Allocation, "stack", "524288");
    }
    Ok(())
}
