//! What a GPU and the emulator have in common. Everything above this module is written once.

pub(crate) mod cuda;
pub(crate) mod emulator;

use std::sync::Arc;
use std::time::Duration;

use tilewright_emulator::Report;
use tilewright_layout::launch::TensorMap;

use crate::Result;
use crate::launch::Encoded;
use crate::memory::{Space, Transfer};
use crate::sequence::Node;

/// A stream, an event, a module, a function or a graph, as its backend names it.
pub(crate) type Handle = usize;

/// CUDA's default stream, on which the operations that wait are run.
pub(crate) const DEFAULT_STREAM: Handle = 0;

/// The facts about a device that launches are checked against.
#[derive(Debug)]
pub(crate) struct Properties {
    pub(crate) name: String,
    pub(crate) capability: (u32, u32),
    pub(crate) multiprocessors: usize,
    pub(crate) shared_bytes: usize,
}

/// Where the two sides find an allocation. A side that cannot reach it has zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Block {
    pub(crate) host: usize,
    pub(crate) device: u64,
}

/// An entry of a loaded module.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loaded {
    pub(crate) module: Handle,
    pub(crate) function: Handle,
    pub(crate) max_threads: usize,
    pub(crate) local_bytes: Option<usize>,
}

/// A kind of object that a backend creates.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Object {
    Stream,
    Event,
    Module,
    Graph,
}

/// A device. Handles must be ones that it gave and that are not yet destroyed.
pub(crate) trait Backend: Send + Sync {
    /// Allocates zeros, aligned to 256 bytes. `bytes` is not zero.
    fn allocate(&self, space: Space, bytes: usize) -> Result<Block, String>;

    /// Waits for all work, then frees.
    ///
    /// # Safety
    /// The block must be from `allocate` with this space, and is not used again.
    unsafe fn free(&self, space: Space, block: Block);

    /// # Safety
    /// Both sides must be valid, and the host must leave them alone, until the stream has done it.
    unsafe fn copy(&self, stream: Handle, transfer: &Transfer) -> Result<()>;

    fn tensor_map(&self, map: &TensorMap<'_>) -> Result<[u8; TensorMap::BYTES]>;

    fn load(&self, ptx: &str, entry: &str) -> Result<Loaded>;

    /// Raises the stack of kernels whose need the driver cannot tell. It is never lowered.
    fn reserve_stack(&self, bytes: usize) -> Result<()>;

    /// # Safety
    /// As `copy`, for all that the kernel touches.
    unsafe fn launch(&self, stream: Handle, launch: &Encoded) -> Result<Option<Report>>;

    /// Waits for one stream, or for the whole device.
    fn synchronize(&self, stream: Option<Handle>) -> Result<()>;

    fn create_stream(&self) -> Result<Handle>;

    /// Whether its owner is capturing a stream's work into a graph, so that none of it runs now.
    fn is_capturing(&self, _stream: Handle) -> Result<bool> {
        Ok(false)
    }

    fn create_event(&self) -> Result<Handle>;

    fn record_event(&self, event: Handle, stream: Handle) -> Result<()>;

    /// Makes a stream, or the host, wait for an event.
    fn await_event(&self, event: Handle, stream: Option<Handle>) -> Result<()>;

    /// The time between two finished events, where the device has a clock that means something.
    fn elapsed(&self, start: Handle, end: Handle) -> Result<Option<Duration>>;

    /// Builds a graph, where the device has them.
    fn create_graph(&self, nodes: &[Node]) -> Result<Option<Handle>>;

    /// # Safety
    /// As `copy` and `launch`, for each node.
    unsafe fn launch_graph(&self, stream: Handle, graph: Handle) -> Result<()>;

    fn destroy(&self, object: Object, handle: Handle);
}

/// Destroys a backend's object when dropped.
pub(crate) struct Owner {
    backend: Arc<dyn Backend>,
    object: Object,
    pub(crate) handle: Handle,
}

impl Owner {
    pub(crate) fn new(backend: &Arc<dyn Backend>, object: Object, handle: Handle) -> Self {
        Self {
            backend: Arc::clone(backend),
            object,
            handle,
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.backend.destroy(self.object, self.handle);
    }
}

impl std::fmt::Debug for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}({:#x})", self.object, self.handle)
    }
}
