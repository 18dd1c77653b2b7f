//! The GPU, and what lasts from one case to the next.

use std::cell::OnceCell;

use anyhow::{Result, anyhow};
use cudarc::driver::result::{ctx, device, mem_get_info, primary_ctx};
use cudarc::driver::sys::{CUdevice_attribute, cuDriverGetVersion};
use tilewright::host::Stopwatch;
use tilewright::{Device, DeviceTensor, Stream, Tuning};

use super::cublas::Cublas;
use super::cudnn::Cudnn;
use super::say;
use crate::bench::protocol::{Message, Method, Orders};
use crate::bench::results::Machine;
use crate::target::load_tuning;

/// cuBLAS advises 32 MiB for Hopper, but cuDNN's candidates for ResNet-50's stem take up to 465.
pub(super) const WORKSPACE_BYTES: usize = 512 << 20;

pub(super) struct Gpu {
    pub(super) stream: Stream,
    pub(super) machine: Machine,
    pub(super) method: Method,
    /// Absent if nothing is timed.
    pub(super) stopwatch: Option<Stopwatch>,
    pub(super) tuning: Option<Tuning>,
    /// For the peers.
    pub(super) workspace: DeviceTensor<u8>,
    cublas: OnceCell<Result<Cublas>>,
    cudnn: OnceCell<Result<Cudnn>>,
}

impl Gpu {
    pub(super) fn open(orders: &Orders) -> Result<Self> {
        let (device, method) = (Device::cuda(0)?, orders.method);
        // SAFETY: the device is the driver's. The peers run in the context that is current.
        unsafe { ctx::set_current(primary_ctx::retain(device::get(0)?)?) }?;
        let stream = Stream::new(&device)?;
        let stopwatch = method
            .times
            .then(|| Stopwatch::with_flush(&stream, method.flush_bytes));
        let stopwatch = stopwatch.transpose()?;

        let (mut version, clock) = (0, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
        // SAFETY: the version is written to a local, and the device is the driver's.
        let kilohertz = unsafe {
            cuDriverGetVersion(&mut version).result()?;
            device::get_attribute(device::get(0)?, clock)?
        };
        // The operations of one multiprocessor in a cycle, in bf16, f32 and fp8.
        let rates = match device.compute_capability() {
            (8, 0) => [Some(2048.0), Some(128.0), None],
            (9, 0) => [4096.0, 256.0, 8192.0].map(Some),
            _ => [None; 3],
        };
        let cycles = device.multiprocessors() as f64 * f64::from(kilohertz) * 1e3;
        let peak = |index: usize| rates[index].map(|rate| rate * cycles / 1e12);
        Ok(Self {
            tuning: (orders.tuning.as_ref()).and_then(|path| load_tuning(path, &device)),
            machine: Machine {
                gpu: device.name().to_owned(),
                driver: format!("{}.{}", version / 1000, version % 1000 / 10),
                peak_bf16_tflops: peak(0),
                peak_f32_tflops: peak(1),
                peak_fp8_tflops: peak(2),
                copy_gbps: stopwatch.as_ref().map(|own| own.copy_rate() / 1e9),
            },
            workspace: DeviceTensor::zeros(&device, &[WORKSPACE_BYTES])?,
            cublas: OnceCell::new(),
            cudnn: OnceCell::new(),
            stream,
            method,
            stopwatch,
        })
    }

    pub(super) fn device(&self) -> &Device {
        self.stream.device()
    }

    pub(super) fn raw_stream<T>(&self) -> *mut T {
        self.stream.as_raw().expect("it is a GPU's").cast()
    }

    pub(super) fn free_bytes(&self) -> Result<usize> {
        Ok(mem_get_info()?.0)
    }

    pub(super) fn cublas(&self) -> Result<&Cublas> {
        loaded(self.cublas.get_or_init(Cublas::load))
    }

    pub(super) fn cudnn(&self) -> Result<&Cudnn> {
        loaded(self.cudnn.get_or_init(|| Cudnn::load(self)))
    }

    /// Turns an error into its text, unless it has left the GPU unusable.
    pub(super) fn survive<T>(&self, result: Result<T>) -> Result<Result<T, String>> {
        let outcome = match (result, self.device().synchronize()) {
            (result, Ok(())) => result.map_err(|error| format!("{error:#}")),
            (Err(error), Err(_)) => return Err(error),
            (Ok(_), Err(fault)) => return Err(fault.into()),
        };
        say(&Message::Running(None));
        Ok(outcome)
    }
}

fn loaded<T>(library: &Result<T>) -> Result<&T> {
    library.as_ref().map_err(|error| anyhow!("{error:#}"))
}

/// A device's address, as the libraries take it.
pub(super) fn pointer(address: u64) -> *mut std::ffi::c_void {
    std::ptr::with_exposed_provenance_mut(address as usize)
}
