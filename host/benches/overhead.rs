//! What this crate adds to the driver's own transfers and launches. It needs a GPU:
//! `cargo bench -p tilewright-host`.

#[path = "../tests/host/kernels.rs"]
#[allow(dead_code, reason = "one of its kernels is enough here")]
mod kernels;
#[path = "../tests/host/raw.rs"]
mod raw;

use std::ffi::CString;
use std::time::Instant;

use tilewright_host::{Device, DeviceTensor, PinnedTensor, Stream};

use kernels::{KERNELS, PTX, affine, run_affine};
use raw::{driver, make_current};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 21;
/// Few enough that the driver's queue never fills, so that only the host's time is taken.
const LAUNCHES: usize = 200;

fn main() -> Outcome {
    match Device::cuda(0) {
        Ok(gpu) => run(&gpu)?,
        Err(error) => println!("nothing was measured: {error}"),
    }
    Ok(())
}

fn run(gpu: &Device) -> Outcome {
    make_current(gpu);
    let is_fake = gpu.name().starts_with("fake driver");
    let bytes = if is_fake { 1 << 10 } else { 256 << 20 };
    let stream = Stream::new(gpu)?;
    let (transfers, [raw, typed, prepared]) = (transfers(&stream, bytes)?, launches(&stream)?);
    if is_fake {
        println!("the benchmark ran, but gives no figures on {gpu}");
        return Ok(());
    }
    println!("{gpu}, medians of {ROUNDS} rounds");
    for (direction, [raw, ours]) in ["upload", "download"].into_iter().zip(transfers) {
        let (rate, share) = (bytes as f64 / ours / 1e9, 100.0 * raw / ours);
        println!("pinned {direction}: {rate:.1} GB/s, {share:.1}% of cuMemcpyAsync (target: 95%)");
    }
    for (name, seconds) in [("Stream::launch", typed), ("Stream::run", prepared)] {
        let (ours, extra) = (seconds * 1e6, (seconds - raw) * 1e6);
        println!("{name}: {ours:.2} µs, {extra:+.2} µs against cuLaunchKernel (target: under 2)");
    }
    Ok(())
}

/// The median time of `work`, which starts on an idle stream.
fn median(stream: &Stream, mut work: impl FnMut() -> Outcome) -> Outcome<f64> {
    let mut times = [0.0; ROUNDS];
    for time in &mut times {
        let start = Instant::now();
        work()?;
        *time = start.elapsed().as_secs_f64();
        stream.synchronize()?;
    }
    times.sort_by(f64::total_cmp);
    Ok(times[ROUNDS / 2])
}

/// Seconds for the driver and for us, up and then down.
fn transfers(stream: &Stream, bytes: usize) -> Outcome<[[f64; 2]; 2]> {
    let mut pinned = PinnedTensor::<u8>::zeros(stream.device(), &[bytes])?;
    let mut device = DeviceTensor::<u8>::zeros(stream.device(), &[bytes])?;
    let finished = |copy: &mut dyn FnMut() -> Outcome| {
        median(stream, || Ok(copy().map(|()| stream.synchronize())??))
    };
    let handle = stream.as_raw().expect("it is a GPU's");
    let raw = |source: u64, target: u64| {
        finished(&mut || {
            // SAFETY: both pointers are to `bytes` bytes, and each copy is waited for.
            unsafe { driver!(cuMemcpyAsync(target, source, bytes, handle)) };
            Ok(())
        })
    };
    let (near, far) = (pinned.device_pointer(), device.device_pointer());
    Ok([
        [
            raw(near, far)?,
            finished(&mut || Ok(stream.copy(&pinned, &mut device)?))?,
        ],
        [
            raw(far, near)?,
            finished(&mut || Ok(stream.copy(&device, &mut pinned)?))?,
        ],
    ])
}

/// Seconds to queue one launch: the driver's, a typed one and a prepared one.
fn launches(stream: &Stream) -> Outcome<[f64; 3]> {
    let gpu = stream.device();
    let (source, mut target) = (
        DeviceTensor::zeros(gpu, &[1])?,
        DeviceTensor::zeros(gpu, &[1])?,
    );
    let each = |launch: &mut dyn FnMut() -> Outcome| {
        median(stream, || (0..LAUNCHES).try_for_each(|_| launch()))
            .map(|time| time / LAUNCHES as f64)
    };

    let (text, handle) = (CString::new(PTX)?, stream.as_raw().expect("it is a GPU's"));
    let (mut module, mut function, null) = (0_usize, 0_usize, 0_usize);
    // SAFETY: the texts end in zeros, and the results are written to locals.
    unsafe {
        driver!(cuModuleLoadDataEx(
            &raw mut module,
            text.as_ptr(),
            0_u32,
            null,
            null
        ));
        driver!(cuModuleGetFunction(
            &raw mut function,
            module,
            c"affine".as_ptr()
        ));
    }
    let words = [source.device_pointer(), target.device_pointer(), 1, 1];
    let parameters = [words.as_ptr()];
    let raw = each(&mut || {
        // SAFETY: the kernel takes these four words, and has one thread.
        unsafe {
            driver!(cuLaunchKernel(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                handle,
                parameters.as_ptr(),
                null
            ))
        };
        Ok(())
    })?;
    let typed = each(&mut || Ok(run_affine(stream, &source, &mut target, (1, 1))?))?;
    // SAFETY: it has one thread.
    let launch = unsafe {
        gpu.prepare::<affine>(
            KERNELS,
            1,
            (source.device_slice(), target.device_slice_mut(), 1, 1),
        )
    }?;
    Ok([raw, typed, each(&mut || Ok(stream.run(&launch)?))?])
}
