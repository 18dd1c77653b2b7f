//! Choosing and opening a device.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tilewright_emulator::Options;
use tilewright_isa::{Architecture, Gpu};
use tilewright_layout::launch::Arch;

use super::{Device, FIRST_EMULATOR};
use crate::backend::Properties;
use crate::backend::emulator::Emulator;
use crate::{Error, Result};

/// A device as a user names it: `auto`, `cuda`, `cuda:N` or `emulator`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// See [`Device::auto`].
    #[default]
    Auto,
    /// The GPU of this ordinal.
    Cuda(usize),
    /// The emulator, with its defaults.
    Emulator,
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "cuda" => Ok(Self::Cuda(0)),
            "emulator" => Ok(Self::Emulator),
            _ => text
                .strip_prefix("cuda:")
                .and_then(|ordinal| ordinal.parse().ok())
                .map(Self::Cuda)
                .ok_or_else(|| Error::UnknownDevice(text.to_owned())),
        }
    }
}

/// The GPU that the emulator stands for. The default is an H100, with every check on.
///
/// ```
/// use tilewright_host::{Device, EmulatedGpu};
///
/// // With two multiprocessors, a persistent kernel's blocks do many tiles each.
/// let mut gpu = EmulatedGpu::default();
/// gpu.multiprocessors = 2;
/// gpu.options.instruction_budget = 1_000_000;
/// assert_eq!(Device::emulate(gpu).multiprocessors(), 2);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EmulatedGpu {
    /// How launches are run and checked.
    pub options: Options,
    /// An H100 for `Sm90a`, and an A100 for `Sm80`.
    pub arch: Arch,
    /// What [`Device::multiprocessors`] reports. Zero counts as one.
    pub multiprocessors: usize,
}

impl Default for EmulatedGpu {
    fn default() -> Self {
        Self {
            options: Options::default(),
            arch: Arch::Sm90a,
            multiprocessors: Gpu::H100.multiprocessors() as usize,
        }
    }
}

impl Device {
    /// Opens the chosen device.
    ///
    /// # Errors
    /// As [`cuda`](Self::cuda).
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        match choice {
            DeviceChoice::Auto => Ok(Self::auto()),
            DeviceChoice::Cuda(ordinal) => Self::cuda(ordinal),
            DeviceChoice::Emulator => Ok(Self::emulator()),
        }
    }

    /// Opens the [choice](DeviceChoice) in the variable `TILEWRIGHT_DEVICE`.
    ///
    /// This is the call for tests. With the variable unset it gives the emulator, so that a GPU does
    /// not switch off their checks. With the feature `cuda` the default is `auto` instead.
    ///
    /// # Errors
    /// If it names no device, or a GPU that is not there.
    pub fn from_env() -> Result<Self> {
        match std::env::var_os("TILEWRIGHT_DEVICE").filter(|text| !text.is_empty()) {
            Some(text) => Self::open(text.to_string_lossy().parse()?),
            None if cfg!(feature = "cuda") => Ok(Self::auto()),
            None => Ok(Self {
                reason: Some("set TILEWRIGHT_DEVICE=cuda to use a GPU".into()),
                ..Self::emulator()
            }),
        }
    }

    /// GPU 0 if it runs our kernels, and otherwise the emulator. [`reason`](Self::reason) says why.
    pub fn auto() -> Self {
        let (device, reason) = match open_gpu(0) {
            Ok(gpu) if gpu.arch().is_some() => (gpu, "the first GPU".to_owned()),
            Ok(gpu) => (
                Self::emulator(),
                format!("{gpu} is older than compute capability 8.0"),
            ),
            Err(reason) => (Self::emulator(), reason),
        };
        Self {
            reason: Some(reason.into()),
            ..device
        }
    }

    /// Opens a GPU in its primary context, which the CUDA runtime and PyTorch use too.
    ///
    /// # Errors
    /// [`Error::NoGpu`] if it is not there, or NVIDIA's driver is not.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        open_gpu(ordinal).map_err(|reason| Error::NoGpu { ordinal, reason })
    }

    /// A new emulated H100, with a memory of its own and every check on.
    pub fn emulator() -> Self {
        Self::emulate(EmulatedGpu::default())
    }

    /// A new emulated GPU, with a memory of its own.
    pub fn emulate(gpu: EmulatedGpu) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(FIRST_EMULATOR);
        let limits = Architecture::ALL[gpu.arch as usize].gpu().limits;
        let multiprocessors = gpu.multiprocessors.max(1);
        let properties = Properties {
            name: "emulator".to_owned(),
            capability: limits.capability,
            multiprocessors,
            shared_bytes: limits.block_shared_bytes(),
        };
        Self::new(
            NEXT_ID.fetch_add(1, Ordering::Relaxed),
            properties,
            Arc::new(Emulator::new(gpu.options)),
        )
    }
}

/// A GPU stays open, so that its context and its kernels are set up once.
fn open_gpu(ordinal: usize) -> Result<Device, String> {
    static OPEN: parking_lot::Mutex<Vec<Device>> = parking_lot::Mutex::new(Vec::new());
    let mut open = OPEN.lock();
    if let Some(device) = open.iter().find(|device| device.ordinal() == Some(ordinal)) {
        return Ok(device.clone());
    }
    let (gpu, properties) = crate::backend::cuda::Gpu::open(ordinal)?;
    let device = Device::new(ordinal as u64, properties, Arc::new(gpu));
    open.push(device.clone());
    Ok(device)
}
