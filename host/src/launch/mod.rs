//! Launches, checked and encoded.

mod foreign;
mod parameters;
mod refusal;
mod shape;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use smallvec::SmallVec;
use tilewright_layout::launch::{Argument, Kernel, Ptx};

pub use foreign::Function;
pub use parameters::Parameters;
use parameters::Values;
pub use shape::{Dim3, LaunchShape};

use crate::backend::{Loaded, Object, Owner};
use crate::memory::Buffer;
use crate::{Device, Error, Result};

/// An entry that is loaded on a device.
#[derive(Debug)]
pub(crate) struct Code {
    pub(crate) entry: String,
    pub(crate) loaded: Loaded,
    _module: Owner,
}

impl Code {
    fn load(device: &Device, ptx: &str, entry: &str) -> Result<Arc<Self>> {
        let loaded = device.backend().load(ptx, entry)?;
        let module = Owner::new(device.backend(), Object::Module, loaded.module);
        Ok(Arc::new(Self {
            entry: entry.to_owned(),
            loaded,
            _module: module,
        }))
    }
}

/// A launch as a backend takes it.
#[derive(Clone)]
pub(crate) struct Encoded {
    pub(crate) code: Arc<Code>,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    /// Only for a kernel that does not state its own.
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) shared_bytes: u32,
    /// Whether it is a programmatic dependent launch.
    pub(crate) starts_early: bool,
    pub(crate) values: Values,
    /// The allocations that its arguments point into.
    pub(crate) buffers: SmallVec<[Arc<Buffer>; 8]>,
}

/// A launch that is checked and encoded, and borrows its tensors for `'a`.
///
/// [`Stream::run`](crate::Stream::run) queues it any number of times, with no further encoding.
///
/// ```compile_fail,E0502
/// # use tilewright_host::*;
/// # fn misuse(stream: &Stream, function: &Function, mut output: PinnedTensor<f32>) -> Result<()> {
/// let parameters = Parameters::new(stream.device()).pointer_mut(output.device_slice_mut())?;
/// let launch = unsafe { function.prepare(LaunchShape::new(1, 1), parameters) }?;
/// let view = output.on_host()?; // It is still lent to the launch.
/// stream.run(&launch)
/// # }
/// ```
#[derive(Clone)]
pub struct Prepared<'a> {
    pub(crate) device: Device,
    pub(crate) encoded: Encoded,
    tensors: PhantomData<&'a ()>,
}

impl Prepared<'_> {
    /// A copy that no longer borrows its tensors.
    pub(crate) fn unbound(&self) -> Prepared<'static> {
        Prepared {
            device: self.device.clone(),
            encoded: self.encoded.clone(),
            tensors: PhantomData,
        }
    }

    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.encoded.code.entry
    }

    /// The blocks along x, y and z.
    pub fn grid(&self) -> [u32; 3] {
        self.encoded.grid
    }

    /// The bytes of local memory that each thread has, in the machine code that the driver
    /// compiled: its stack and its spilled registers. The emulator compiles nothing, and gives `None`.
    pub fn local_bytes(&self) -> Option<usize> {
        self.encoded.code.loaded.local_bytes
    }

    /// Lets the kernel start before the previous kernel of its stream has ended, which CUDA calls a
    /// programmatic dependent launch.
    ///
    /// It changes nothing below compute capability 9.0, nor in a [`Sequence`](crate::Sequence) with a
    /// driver older than CUDA 12.3.
    ///
    /// # Safety
    /// A `griddepcontrol.wait` must happen before each of the kernel's accesses to global memory,
    /// which the emulator checks. Some thread must execute one even if there is no such access,
    /// since later kernels wait only for this one.
    #[must_use]
    pub unsafe fn start_early(mut self) -> Self {
        self.encoded.starts_early =
            tilewright_isa::is_hopper_or_later(self.device.compute_capability());
        self
    }
}

impl fmt::Debug for Prepared<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared")
            .field("kernel", &self.kernel())
            .field("grid", &self.grid())
            .finish_non_exhaustive()
    }
}

impl Device {
    /// Checks and encodes a launch of `grid` blocks of the kernel `K`, which is one of `kernels`.
    /// The kernel is loaded the first time.
    ///
    /// # Errors
    /// If this device cannot run the kernel, the launch passes a limit, a tensor is another
    /// device's, or an argument is not as aligned or as contiguous as its type states.
    ///
    /// # Safety
    /// `kernels` must be the build of the crate that defines `K`, and on this grid and these
    /// arguments the kernel must have no data race.
    pub unsafe fn prepare<'a, K: Kernel>(
        &self,
        kernels: &[Ptx],
        grid: impl Into<Dim3>,
        arguments: <K::Arguments as Argument>::Host<'a>,
    ) -> Result<Prepared<'a>> {
        let code = self.cached(kernels, K::ENTRY)?;
        let parameters = Parameters::encode::<K>(self, arguments)?;
        let shape = LaunchShape::new(grid, K::THREADS as usize)
            .cluster(K::CLUSTER as usize)
            .shared_bytes(K::SHARED_BYTES);
        let mut prepared = shape.prepare(code, parameters)?;
        prepared.encoded.cluster = None;
        Ok(prepared)
    }

    fn cached(&self, kernels: &[Ptx], entry: &str) -> Result<Arc<Code>> {
        let Some(ptx) = kernels.iter().find(|ptx| ptx.entry() == entry) else {
            let count = kernels.len();
            return Err(Error::launch(
                entry,
                format!(
                    "it is not among the {count} compiled kernels; check the features and architectures in build.rs"
                ),
            ));
        };
        if !self.supports(ptx.arch()) {
            return Err(Error::Architecture {
                kernel: entry.to_owned(),
                arch: ptx.arch(),
                device: self.name().to_owned(),
                capability: self.compute_capability(),
            });
        }
        let text = if self.is_emulator() {
            ptx.for_emulator()
        } else {
            ptx.for_gpu()
        };
        let key = (text.as_ptr().addr(), ptx.entry());
        let known = || self.shared.kernels.lock().get(&key).cloned();
        if let Some(code) = known() {
            return Ok(code);
        }
        // Assembling takes a while, and must not hold up other threads' launches. But it is done
        // once: to unload a second copy would wait for the device, which breaks a stream capture.
        let _alone = self.shared.loading.lock();
        if let Some(code) = known() {
            return Ok(code);
        }
        let code = Code::load(self, text, entry)?;
        self.shared.kernels.lock().insert(key, Arc::clone(&code));
        Ok(code)
    }
}
