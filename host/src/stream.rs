//! Queues of work.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;
use tilewright_emulator::Report;
use tilewright_layout::launch::{Argument, Kernel, Ptx};

use crate::backend::{Handle, Object, Owner};
use crate::kind::{DeviceAccessible, Staged};
use crate::launch::Encoded;
use crate::memory::{Buffer, Region, Transfer, Walk};
use crate::sequence::{Lane, Step};
use crate::{Access, Device, Dim3, DynTensor, Error, Plain, Prepared, Result, Writable};

/// The reports that a stream keeps.
const MAX_REPORTS: usize = 64;

/// A queue of work on one device, which is done in order.
///
/// A GPU works while the host goes on, and reports a kernel's fault at the next wait. Work on two
/// streams is ordered only by [`Event`](crate::Event)s. The emulator does each step when it is given.
///
/// ```
/// use tilewright_host::{Device, DeviceTensor, PinnedTensor, Stream};
///
/// let device = Device::from_env()?;
/// let (uploads, downloads) = (Stream::new(&device)?, Stream::new(&device)?);
/// let mut there = DeviceTensor::zeros(&device, &[3])?;
/// let mut back = PinnedTensor::zeros(&device, &[3])?;
///
/// uploads.copy(&PinnedTensor::full(&device, &[3], 7)?, &mut there)?;
/// downloads.wait_for(&uploads.event()?)?;
/// downloads.copy(&there, &mut back)?;
/// assert_eq!(back.to_vec()?, [7; 3]);
/// # Ok::<(), tilewright_host::Error>(())
/// ```
#[derive(Debug)]
pub struct Stream {
    device: Device,
    target: Target,
    reports: Mutex<VecDeque<Report>>,
    /// Copies of its launches, while they are asked for.
    kept: Mutex<Option<Vec<Prepared<'static>>>>,
}

#[derive(Debug)]
pub(crate) enum Target {
    Owned(Owner),
    Borrowed(Handle),
    Recording(Lane),
}

impl Stream {
    /// Creates a stream that does not synchronise with CUDA's default one.
    ///
    /// # Errors
    /// If the driver refuses.
    pub fn new(device: &Device) -> Result<Self> {
        let owner = Owner::new(
            device.backend(),
            Object::Stream,
            device.backend().create_stream()?,
        );
        Ok(Self::with_target(device, Target::Owned(owner)))
    }

    /// Queues work on someone else's `CUstream` or `cudaStream_t`. Null is the default stream.
    ///
    /// # Safety
    /// It must belong to the primary context of `device`, and outlive the result.
    pub unsafe fn from_raw(device: &Device, stream: *mut c_void) -> Self {
        Self::with_target(device, Target::Borrowed(stream.expose_provenance()))
    }

    pub(crate) fn with_target(device: &Device, target: Target) -> Self {
        Self {
            device: device.clone(),
            target,
            reports: Mutex::default(),
            kept: Mutex::default(),
        }
    }

    /// Its `CUstream`, for other libraries. The emulator's and a recorder's streams have none.
    pub fn as_raw(&self) -> Option<*mut c_void> {
        let handle = self
            .handle("")
            .ok()
            .filter(|_| !self.device.is_emulator())?;
        Some(std::ptr::with_exposed_provenance_mut(handle))
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Queues `grid` blocks of the kernel `K`, which is one of `kernels`. An empty grid does nothing.
    ///
    /// `tilewright new` writes a whole project around a call like this:
    ///
    /// ```text
    /// static KERNELS: &[Ptx] = include_ptx!();
    /// unsafe { stream.launch::<transpose>(KERNELS, (4, 2), (source.lend()?, target.lend_mut()?)) }?;
    /// ```
    ///
    /// # Errors
    /// As [`Device::prepare`] and [`run`](Self::run).
    ///
    /// # Safety
    /// As [`Device::prepare`]: the kernel must have no data race.
    pub unsafe fn launch<K: Kernel>(
        &self,
        kernels: &[Ptx],
        grid: impl Into<Dim3>,
        arguments: <K::Arguments as Argument>::Host<'_>,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        self.run(&unsafe { self.device.prepare::<K>(kernels, grid, arguments) }?)
    }

    /// Queues a prepared launch.
    ///
    /// # Errors
    /// If it is another device's, or the emulator catches a [fault](Error::Fault).
    pub fn run(&self, launch: &Prepared<'_>) -> Result<()> {
        self.device
            .check_owner("a prepared launch", launch.device.id())?;
        if let Some(kept) = &mut *self.kept.lock() {
            kept.push(launch.unbound());
        }
        let launch = &launch.encoded;
        if launch.grid.contains(&0) {
            return Ok(());
        }
        if let Target::Recording(lane) = &self.target {
            return lane.push([Step::Launch(Box::new(launch.clone()))], &launch.buffers);
        }
        // SAFETY: the launch borrows its tensors now, and they are waited for before later uses.
        self.using(&launch.buffers, |stream| unsafe {
            self.queue_launch(stream, launch)
        })
    }

    /// Does `work`, and gives copies of the launches that it queued here.
    ///
    /// # Safety
    /// They borrow nothing, so each may be run only while its tensors' memory is valid and lent as it was.
    #[doc(hidden)]
    pub unsafe fn keeping_launches<R>(
        &self,
        work: impl FnOnce() -> R,
    ) -> (R, Vec<Prepared<'static>>) {
        *self.kept.lock() = Some(Vec::new());
        (work(), self.kept.lock().take().unwrap_or_default())
    }

    /// Queues a copy between tensors of one shape and any strides, on the copy engine.
    ///
    /// Contiguous tensors and pitched images are one transfer. A transposition is one for each line,
    /// which `tilewright::convert` does in one launch.
    ///
    /// # Errors
    /// If the shapes differ, or a tensor is another device's.
    pub fn copy<T: Plain>(
        &self,
        source: &DynTensor<T, impl DeviceAccessible, impl Access>,
        target: &mut DynTensor<T, impl DeviceAccessible, impl Writable>,
    ) -> Result<()> {
        self.copy_regions(&source.region, &target.region)
    }

    /// Queues a copy from a tensor's staging memory to its device memory.
    ///
    /// # Errors
    /// If it is another device's.
    pub fn upload<T: Plain>(&self, tensor: &mut DynTensor<T, Staged, impl Writable>) -> Result<()> {
        self.copy_regions(&tensor.staging_region(), &tensor.region)
    }

    /// Queues a copy from a tensor's device memory to its staging memory.
    ///
    /// # Errors
    /// If it is another device's.
    pub fn download<T: Plain>(
        &self,
        tensor: &mut DynTensor<T, Staged, impl Writable>,
    ) -> Result<()> {
        self.copy_regions(&tensor.region, &tensor.staging_region())
    }

    /// Waits until its work is done.
    ///
    /// # Errors
    /// If a kernel faulted on the GPU, or it is recording.
    pub fn synchronize(&self) -> Result<()> {
        self.device
            .backend()
            .synchronize(Some(self.handle("be waited for")?))
    }

    /// Takes what the emulator reported of each launch since the last call, up to the latest 64:
    /// its printed text and its profile. A GPU reports nothing.
    pub fn take_reports(&self) -> Vec<Report> {
        self.reports.lock().drain(..).collect()
    }

    /// The backend's stream, for an `action` that cannot be recorded.
    pub(crate) fn handle(&self, action: &'static str) -> Result<Handle> {
        match &self.target {
            Target::Owned(owner) => Ok(owner.handle),
            Target::Borrowed(handle) => Ok(*handle),
            Target::Recording(lane) if lane.has_ended() => Err(Error::RecordingEnded),
            Target::Recording(_) => Err(Error::Recording(action)),
        }
    }

    /// Queues work, and makes the host wait for it before it next touches `buffers`.
    pub(crate) fn using(
        &self,
        buffers: &[Arc<Buffer>],
        queue: impl FnOnce(Handle) -> Result<()>,
    ) -> Result<()> {
        let stream = self.handle("run a sequence")?;
        let queued = queue(stream);
        let noted = buffers.iter().try_for_each(|buffer| buffer.used_on(stream));
        if noted.is_err() {
            self.synchronize()?;
        }
        queued.and(noted)
    }

    /// # Safety
    /// The host must leave the kernel's memory alone until it is done.
    pub(crate) unsafe fn queue_launch(&self, stream: Handle, launch: &Encoded) -> Result<()> {
        // SAFETY: the caller's promise.
        if let Some(report) = unsafe { self.device.backend().launch(stream, launch) }? {
            let mut reports = self.reports.lock();
            if reports.len() == MAX_REPORTS {
                reports.pop_front();
            }
            reports.push_back(report);
        }
        Ok(())
    }

    /// The caller has `target` borrowed mutably.
    fn copy_regions(&self, source: &Region, target: &Region) -> Result<()> {
        for owner in [source, target].into_iter().filter_map(Region::device) {
            self.device.check_owner("a tensor", owner.id())?;
        }
        target.check_source(source)?;
        if target.geometry.len() == 0 {
            return Ok(());
        }
        let buffers = [source, target].map(|side| Arc::clone(&side.buffer));
        let mut transfers = Walk::new(source, target).transfers();
        if let Target::Recording(lane) = &self.target {
            return lane.push(transfers.map(Step::Copy), &buffers);
        }
        self.using(&buffers, |stream| {
            // SAFETY: both tensors are borrowed now, and are waited for before later uses.
            transfers.try_for_each(|transfer: Transfer| unsafe {
                self.device.backend().copy(stream, &transfer)
            })
        })
    }
}
