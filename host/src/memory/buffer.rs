//! One allocation, and the rules for when the host may touch it.
//!
//! A borrow of a tensor ends when work is queued, not when it is done. So the host waits before it
//! touches or frees memory that a device can reach. Sequences borrow nothing at all, so they check
//! that no [`HostAccess`] is open.

use std::alloc::{self, Layout};
use std::any::Any;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::{Place, Space};
use crate::backend::{Block, Handle, Object, Owner};
use crate::{Device, Error, Plain, Result};

/// The alignment of a GPU's allocations, and so of ours.
pub(super) const ALIGN: usize = 256;

/// Zeroed host memory, reached only through its address.
pub(crate) struct HostBytes {
    start: usize,
    layout: Layout,
}

impl HostBytes {
    pub(crate) fn zeros(bytes: usize) -> Result<Self, String> {
        // Aligned by hand, since only a plain allocation gets its zero pages lazily.
        let layout =
            Layout::array::<u8>(bytes.saturating_add(ALIGN)).map_err(|error| error.to_string())?;
        // SAFETY: the size is not zero.
        match unsafe { alloc::alloc_zeroed(layout) }.expose_provenance() {
            0 => Err("the host is out of memory".to_owned()),
            start => Ok(Self { start, layout }),
        }
    }

    pub(crate) fn address(&self) -> usize {
        self.start.next_multiple_of(ALIGN)
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.size() - ALIGN
    }
}

impl Drop for HostBytes {
    fn drop(&mut self) {
        // SAFETY: `zeros` allocated it with this layout.
        unsafe { alloc::dealloc(with_exposed_provenance_mut(self.start), self.layout) }
    }
}

/// Who frees a buffer's memory.
enum Source {
    Backend,
    Host(#[expect(dead_code, reason = "it is kept to be dropped")] Box<dyn Any + Send + Sync>),
    /// Nobody here: it is empty, or borrowed.
    Other,
}

pub(crate) struct Buffer {
    pub(crate) id: u64,
    pub(crate) space: Space,
    pub(crate) device: Option<Device>,
    pub(crate) block: Block,
    pub(crate) bytes: usize,
    source: Source,
    host_accesses: AtomicUsize,
    /// For pinned memory, an event after its last use on each stream. Waiting for only these lets
    /// the host fill one buffer while the device works on another.
    uses: Mutex<Vec<(Handle, Owner)>>,
}

impl Buffer {
    fn new(
        space: Space,
        device: Option<&Device>,
        block: Block,
        bytes: usize,
        source: Source,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let (host_accesses, uses) = Default::default();
        Arc::new(Self {
            id,
            space,
            device: device.cloned(),
            block,
            bytes,
            source,
            host_accesses,
            uses,
        })
    }

    /// Allocates zeros. Every space but the host's needs a device.
    pub(crate) fn zeros(space: Space, device: Option<&Device>, bytes: usize) -> Result<Arc<Self>> {
        let refuse = |reason| Error::Allocation {
            bytes,
            kind: space.name(),
            reason,
        };
        let device = device.filter(|_| space != Space::Host);
        if bytes == 0 {
            return Ok(Self::borrowed(
                space,
                device,
                Block {
                    host: ALIGN,
                    device: 0,
                },
                0,
            ));
        }
        let Some(device) = device else {
            let memory = HostBytes::zeros(bytes).map_err(refuse)?;
            let block = Block {
                host: memory.address(),
                device: 0,
            };
            return Ok(Self::new(
                Space::Host,
                None,
                block,
                bytes,
                Source::Host(Box::new(memory)),
            ));
        };
        let block = device.backend().allocate(space, bytes).map_err(|reason| {
            // A GPU that has faulted refuses everything, which is no lack of memory.
            device.synchronize().err().unwrap_or_else(|| refuse(reason))
        })?;
        let buffer = Self::new(space, Some(device), block, bytes, Source::Backend);
        device
            .shared
            .buffers
            .lock()
            .insert(block.device, Arc::downgrade(&buffer));
        Ok(buffer)
    }

    pub(crate) fn from_vec<T: Plain>(mut elements: Vec<T>) -> Arc<Self> {
        let block = Block {
            host: elements.as_mut_ptr().expose_provenance(),
            device: 0,
        };
        let bytes = elements.len() * size_of::<T>();
        Self::new(
            Space::Host,
            None,
            block,
            bytes,
            Source::Host(Box::new(elements)),
        )
    }

    /// Memory that someone else frees.
    pub(crate) fn borrowed(
        space: Space,
        device: Option<&Device>,
        block: Block,
        bytes: usize,
    ) -> Arc<Self> {
        Self::new(space, device, block, bytes, Source::Other)
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.block.device) < self.bytes as u64
    }

    /// Where a copy finds its first byte.
    pub(crate) fn place(&self) -> Place {
        match self.space {
            Space::Device => Place::Device(self.block.device),
            _ => Place::Host(self.block.host),
        }
    }

    /// Waits until no work uses it, and keeps sequences off it while the result lives.
    pub(crate) fn access(self: &Arc<Self>) -> Result<Option<Arc<HostAccess>>> {
        let Some(device) = &self.device else {
            return Ok(None);
        };
        let access = (self.space != Space::Device).then(|| {
            let _gate = device.shared.gate.lock();
            self.host_accesses.fetch_add(1, Ordering::Relaxed);
            Arc::new(HostAccess(Arc::clone(self)))
        });
        if self.space == Space::Pinned {
            let mut uses = self.uses.lock();
            for (_, event) in uses.iter() {
                device.backend().await_event(event.handle, None)?;
            }
            uses.clear();
        } else {
            device.synchronize()?;
        }
        Ok(access)
    }

    pub(crate) fn is_open_on_host(&self) -> bool {
        self.host_accesses.load(Ordering::Acquire) > 0
    }

    /// Notes that work which uses it was just queued on a stream.
    pub(crate) fn used_on(&self, stream: Handle) -> Result<()> {
        let (Space::Pinned, Some(device)) = (self.space, &self.device) else {
            return Ok(());
        };
        let (backend, mut uses) = (device.backend(), self.uses.lock());
        // Nothing was queued, and an event would tie the graph to work outside it.
        if backend.is_capturing(stream)? {
            return Ok(());
        }
        match uses.iter().find(|(user, _)| *user == stream) {
            Some((_, event)) => {
                // A new stream may have the handle of one whose work is still running.
                backend.await_event(event.handle, Some(stream))?;
                backend.record_event(event.handle, stream)
            }
            None => {
                let event = Owner::new(backend, Object::Event, backend.create_event()?);
                backend.record_event(event.handle, stream)?;
                uses.push((stream, event));
                Ok(())
            }
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let (Source::Backend, Some(device)) = (&self.source, &self.device) {
            device.shared.buffers.lock().remove(&self.block.device);
            // SAFETY: `zeros` allocated it, and this was its last user.
            unsafe { device.backend().free(self.space, self.block) };
        }
    }
}

/// The host is using a pinned or managed buffer.
pub(crate) struct HostAccess(Arc<Buffer>);

impl Drop for HostAccess {
    fn drop(&mut self) {
        self.0.host_accesses.fetch_sub(1, Ordering::Release);
    }
}
