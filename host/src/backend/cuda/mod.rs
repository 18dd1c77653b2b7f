//! A GPU, through the CUDA driver.

mod bindings;
mod context;
mod driver;
mod graph;
mod module;
mod types;

use std::ffi::c_void;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::time::Duration;

use parking_lot::Mutex;
use smallvec::SmallVec;
use tilewright_emulator::Report;
use tilewright_layout::launch::TensorMap;

use driver::call;
use types::*;

use super::{Backend, Block, DEFAULT_STREAM, Handle, Loaded, Object};
use crate::Result;
use crate::launch::Encoded;
use crate::memory::{HostBytes, Place, Space, Transfer};
use crate::sequence::Node;

pub(crate) struct Gpu {
    context: Handle,
    shared_bytes: i32,
}

fn raw<T>(handle: Handle) -> *mut T {
    with_exposed_provenance_mut(handle)
}

/// The driver wants null for an empty list.
fn list<T>(items: &[T]) -> *const T {
    items.first().map_or(std::ptr::null(), |_| items.as_ptr())
}

/// A launch's `kernelParams`, which the driver only reads.
fn pointers(launch: &Encoded) -> SmallVec<[*mut c_void; 16]> {
    launch
        .values
        .iter()
        .map(|value| value.as_ptr().cast_mut().cast())
        .collect()
}

/// Under unified addressing, one kind of pointer names any memory.
fn unified(place: Place) -> u64 {
    match place {
        Place::Host(address) => address as u64,
        Place::Device(address) => address,
    }
}

/// The 3-D form is the one that graphs take, and unlike the 2-D one it allows any pitch.
fn pitched_copy(transfer: &Transfer) -> Memcpy3D {
    let height = transfer.pitch.extent;
    let side = |place, pitch| {
        // Graphs on some systems refuse managed memory that is called unified.
        let (memory_type, host, device) = match place {
            Place::Host(address) => (CU_MEMORYTYPE_HOST, address, 0),
            Place::Device(address) => (CU_MEMORYTYPE_DEVICE, 0, address),
        };
        CopySide {
            memory_type,
            host,
            device,
            pitch,
            height,
            ..CopySide::default()
        }
    };
    Memcpy3D {
        source: side(transfer.source, transfer.pitch.source),
        target: side(transfer.target, transfer.pitch.target),
        width_bytes: transfer.width,
        height,
        depth: 1,
    }
}

impl Gpu {
    /// Refuses what the driver would try to provide by paging, which can hang the whole machine.
    fn check_room(&self, space: Space, bytes: usize) -> Result<(), String> {
        match space {
            Space::Managed => match self.free_bytes().map_err(|error| error.to_string())? {
                free if bytes > free => Err(format!("the GPU has {free} bytes free")),
                _ => Ok(()),
            },
            // What the host will not even promise as pageable memory, it cannot lock.
            Space::Pinned => std::hint::black_box(HostBytes::zeros(bytes)).map(drop),
            _ => Ok(()),
        }
    }

    fn free_bytes(&self) -> Result<usize> {
        let (_current, mut free, mut total) = (self.enter()?, 0, 0);
        // SAFETY: the results are written to locals.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }?;
        Ok(free)
    }

    fn allocate_zeros(&self, space: Space, bytes: usize) -> Result<Block> {
        let _current = self.enter()?;
        let (mut host, mut device) = (null_mut::<c_void>(), 0);
        // SAFETY: results are written to locals, and only the new memory is cleared.
        unsafe {
            if space == Space::Pinned {
                call!(cuMemHostAlloc(
                    &mut host,
                    bytes,
                    CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP
                ))?;
                host.write_bytes(0, bytes);
                // Under unified addressing, which every 64-bit system has, the pointers are equal.
                let host = host.expose_provenance();
                return Ok(Block {
                    host,
                    device: host as u64,
                });
            } else if space == Space::Managed {
                call!(cuMemAllocManaged(&mut device, bytes, CU_MEM_ATTACH_GLOBAL))?;
            } else {
                call!(cuMemAlloc_v2(&mut device, bytes))?;
            }
            let block = Block {
                host: if space == Space::Managed {
                    device as usize
                } else {
                    0
                },
                device,
            };
            call!(cuMemsetD8Async(device, 0, bytes, raw(DEFAULT_STREAM)))
                .and_then(|()| self.synchronize(Some(DEFAULT_STREAM)))
                .inspect_err(|_| self.free(space, block))?;
            Ok(block)
        }
    }
}

// SAFETY, for each call below: the context is current, handles are live by the trait's contract,
// results are written to locals, and memory is the caller's promise.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Backend for Gpu {
    fn allocate(&self, space: Space, bytes: usize) -> Result<Block, String> {
        self.check_room(space, bytes)?;
        self.allocate_zeros(space, bytes)
            .map_err(|error| error.to_string())
    }

    unsafe fn free(&self, space: Space, block: Block) {
        // After a fault nothing runs and nothing can be freed, so errors are of no use here.
        let Ok(_current) = self.enter() else { return };
        let _ = self.synchronize(None).and_then(|()| match space {
            Space::Pinned => unsafe { call!(cuMemFreeHost(raw(block.host))) },
            _ => unsafe { call!(cuMemFree_v2(block.device)) },
        });
    }

    unsafe fn copy(&self, stream: Handle, transfer: &Transfer) -> Result<()> {
        let _current = self.enter()?;
        let (source, target) = (unified(transfer.source), unified(transfer.target));
        match transfer.pitch.extent {
            1 => unsafe { call!(cuMemcpyAsync(target, source, transfer.width, raw(stream))) },
            _ => unsafe { call!(cuMemcpy3DAsync_v2(&pitched_copy(transfer), raw(stream))) },
        }
    }

    fn tensor_map(&self, map: &TensorMap<'_>) -> Result<[u8; TensorMap::BYTES]> {
        self.encode_map(map)
    }

    fn load(&self, ptx: &str, entry: &str) -> Result<Loaded> {
        self.load_entry(ptx, entry)
    }

    fn reserve_stack(&self, bytes: usize) -> Result<()> {
        // Another thread must not raise the limit between the two calls.
        static ALONE: Mutex<()> = Mutex::new(());
        let (_current, _alone, mut limit) = (self.enter()?, ALONE.lock(), 0);
        unsafe { call!(cuCtxGetLimit(&mut limit, CU_LIMIT_STACK_SIZE)) }?;
        if bytes <= limit {
            return Ok(());
        }
        match unsafe { call!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes)) } {
            Err(error @ crate::Error::Driver { .. }) => Err(crate::Error::Allocation {
                bytes,
                kind: "stack",
                reason: format!("every thread that the GPU can hold takes that much: {error}"),
            }),
            other => other,
        }
    }

    unsafe fn launch(&self, stream: Handle, launch: &Encoded) -> Result<Option<Report>> {
        let _current = self.enter()?;
        let attributes: SmallVec<[_; 2]> =
            (launch.cluster.map(LaunchAttribute::cluster).into_iter())
                .chain(launch.starts_early.then_some(LaunchAttribute::START_EARLY))
                .collect();
        let config = LaunchConfig {
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            stream: raw(stream),
            attributes: list(&attributes),
            attribute_count: attributes.len() as u32,
        };
        let (function, mut parameters) = (raw(launch.code.loaded.function), pointers(launch));
        match unsafe {
            call!(cuLaunchKernelEx(
                &config,
                function,
                parameters.as_mut_ptr(),
                null_mut()
            ))
        } {
            Err(error @ crate::Error::Driver { .. }) => {
                Err(crate::Error::launch(&launch.code.entry, error))
            }
            other => other.map(|()| None),
        }
    }

    fn synchronize(&self, stream: Option<Handle>) -> Result<()> {
        let _current = self.enter()?;
        match stream {
            Some(stream) => unsafe { call!(cuStreamSynchronize(raw(stream))) },
            None => unsafe { call!(cuCtxSynchronize()) },
        }
    }

    fn create_stream(&self) -> Result<Handle> {
        let (_current, mut stream) = (self.enter()?, null_mut());
        unsafe { call!(cuStreamCreate(&mut stream, CU_STREAM_NON_BLOCKING)) }?;
        Ok(stream.expose_provenance())
    }

    fn is_capturing(&self, stream: Handle) -> Result<bool> {
        let (_current, mut status) = (self.enter()?, 0);
        unsafe { call!(cuStreamIsCapturing(raw(stream), &mut status)) }?;
        Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    fn create_event(&self) -> Result<Handle> {
        let (_current, mut event) = (self.enter()?, null_mut());
        unsafe { call!(cuEventCreate(&mut event, 0)) }?;
        Ok(event.expose_provenance())
    }

    fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        let _current = self.enter()?;
        unsafe { call!(cuEventRecord(raw(event), raw(stream))) }
    }

    fn await_event(&self, event: Handle, stream: Option<Handle>) -> Result<()> {
        let _current = self.enter()?;
        match stream {
            Some(stream) => unsafe { call!(cuStreamWaitEvent(raw(stream), raw(event), 0)) },
            None => unsafe { call!(cuEventSynchronize(raw(event))) },
        }
    }

    fn elapsed(&self, start: Handle, end: Handle) -> Result<Option<Duration>> {
        let (_current, mut milliseconds) = (self.enter()?, 0.0_f32);
        unsafe { call!(cuEventElapsedTime(&mut milliseconds, raw(start), raw(end))) }?;
        Ok(Some(Duration::from_secs_f64(
            f64::from(milliseconds.max(0.0)) / 1e3,
        )))
    }

    fn create_graph(&self, nodes: &[Node]) -> Result<Option<Handle>> {
        Ok(Some(self.instantiate(nodes)?.expose_provenance()))
    }

    unsafe fn launch_graph(&self, stream: Handle, graph: Handle) -> Result<()> {
        let _current = self.enter()?;
        unsafe { call!(cuGraphLaunch(raw(graph), raw(stream))) }
    }

    fn destroy(&self, object: Object, handle: Handle) {
        let Ok(_current) = self.enter() else { return };
        // The driver itself keeps a stream, an event or a graph until its work is done.
        let _ = match object {
            Object::Stream => unsafe { call!(cuStreamDestroy_v2(raw(handle))) },
            Object::Event => unsafe { call!(cuEventDestroy_v2(raw(handle))) },
            Object::Graph => unsafe { call!(cuGraphExecDestroy(raw(handle))) },
            Object::Module => self
                .synchronize(None)
                .and_then(|()| unsafe { call!(cuModuleUnload(raw(handle))) }),
        };
    }
}
