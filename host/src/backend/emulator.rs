//! The emulator as a device. Work is done when it is given, so there is nothing to wait for.

use std::collections::{BTreeMap, HashMap};
use std::ptr::with_exposed_provenance_mut;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tilewright_emulator::{
    self as emulator, Launch, Memory, Module, Options, Report, Swizzle, TensorType,
};
use tilewright_layout::launch::{MapElement, PixelWindow, TensorMap};

use super::{Backend, Block, Handle, Loaded, Object};
use crate::launch::Encoded;
use crate::memory::{HostBytes, Place, Space, Transfer};
use crate::sequence::Node;
use crate::{Error, Result};

pub(crate) struct Emulator {
    options: Options,
    next_handle: AtomicUsize,
    stack_bytes: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    memory: Memory,
    /// Pinned and managed memory by its device address. It lives on the host, and is mirrored in
    /// `memory` around each launch whose parameters point into it.
    mirrored: BTreeMap<u64, HostBytes>,
    /// Each with the stack to reserve for the entry that it was loaded for.
    modules: HashMap<Handle, (Module, Option<u64>)>,
}

impl Emulator {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            next_handle: AtomicUsize::new(1),
            stack_bytes: AtomicUsize::new(0),
            state: Mutex::default(),
        }
    }

    fn handle(&self) -> Handle {
        self.next_handle.fetch_add(1, Ordering::Relaxed)
    }
}

/// # Safety
/// The bytes must be initialised, and not written while the slice is in use.
unsafe fn host_bytes<'a>(address: usize, len: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(with_exposed_provenance_mut(address), len) }
}

/// # Safety
/// The bytes must be initialised, and used by nothing else while the slice is.
unsafe fn host_bytes_mut<'a>(address: usize, len: usize) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(with_exposed_provenance_mut(address), len) }
}

/// A map's element type and swizzle, whose discriminants are the driver's.
pub(super) fn map_codes(map: &TensorMap<'_>) -> Result<(TensorType, Swizzle)> {
    let refuse = |problem| Error::Emulator(emulator::Error::TensorMap(problem));
    let element = match (map.element, map.element_bytes) {
        (MapElement::Unsigned, 1) => TensorType::U8,
        (MapElement::Unsigned, 2) => TensorType::U16,
        (MapElement::Unsigned, 4) => TensorType::U32,
        (MapElement::Unsigned, 8) => TensorType::U64,
        (MapElement::I32, 4) => TensorType::I32,
        (MapElement::I64, 8) => TensorType::I64,
        (MapElement::F16, 2) => TensorType::F16,
        (MapElement::Bf16, 2) => TensorType::Bf16,
        (MapElement::F32, 4) => TensorType::F32,
        (MapElement::F64, 8) => TensorType::F64,
        (MapElement::Unsigned, other) => {
            return Err(refuse(format!(
                "an element has {other} bytes, not 1, 2, 4 or 8"
            )));
        }
        (element, bytes) => {
            return Err(refuse(format!(
                "an element of type {element:?} does not have {bytes} bytes"
            )));
        }
    };
    let swizzle = match map.swizzle_bytes {
        0 => Swizzle::None,
        32 => Swizzle::Bytes32,
        64 => Swizzle::Bytes64,
        128 => Swizzle::Bytes128,
        other => {
            return Err(refuse(format!(
                "the swizzle is {other} bytes, not 0, 32, 64 or 128"
            )));
        }
    };
    Ok((element, swizzle))
}

/// The emulator's form of a map.
pub(super) fn describe_map(map: &TensorMap<'_>) -> Result<emulator::TensorMap> {
    let (element, swizzle) = map_codes(map)?;
    let TensorMap {
        address,
        extents,
        stride_bytes,
        box_extents,
        ..
    } = *map;
    let address = address.address;
    let described = match (map.window, box_extents) {
        (None, _) => {
            emulator::TensorMap::tiled(element, address, extents, stride_bytes, box_extents)
        }
        (
            Some(PixelWindow {
                lower,
                upper,
                strides,
            }),
            &[channels, pixels],
        ) => emulator::TensorMap::im2col(
            element,
            address,
            extents,
            stride_bytes,
            [channels, pixels],
            lower,
            upper,
        )
        .element_strides(&[&[1], strides, &[1]].concat()),
        (Some(_), _) => {
            return Err(Error::Emulator(emulator::Error::TensorMap(format!(
                "an im2col box has channels and pixels, not the extents {box_extents:?}"
            ))));
        }
    };
    Ok(described.swizzle(swizzle))
}

impl Backend for Emulator {
    fn allocate(&self, space: Space, bytes: usize) -> Result<Block, String> {
        static ZEROS: [u8; 1 << 16] = [0; _];
        let state = &mut *self.state.lock();
        let host = (space != Space::Device)
            .then(|| HostBytes::zeros(bytes))
            .transpose()?;
        let device = state
            .memory
            .allocate(bytes as u64)
            .map_err(|error| error.to_string())?;
        let block = Block {
            host: host.as_ref().map_or(0, HostBytes::address),
            device,
        };
        match host {
            Some(host) => drop(state.mirrored.insert(device, host)),
            None => (0..bytes).step_by(ZEROS.len()).for_each(|start| {
                let zeros = &ZEROS[..ZEROS.len().min(bytes - start)];
                state
                    .memory
                    .write(device + start as u64, zeros)
                    .expect("it was just allocated");
            }),
        }
        Ok(block)
    }

    unsafe fn free(&self, _: Space, block: Block) {
        let mut state = self.state.lock();
        state.mirrored.remove(&block.device);
        state
            .memory
            .free(block.device)
            .expect("a block is freed once");
    }

    unsafe fn copy(&self, _: Handle, transfer: &Transfer) -> Result<()> {
        let memory = &mut self.state.lock().memory;
        let mut row = vec![0; transfer.width];
        for (source, target) in transfer.rows() {
            // SAFETY: the caller keeps both ends valid, and away from the host.
            unsafe {
                match source {
                    Place::Host(address) => {
                        row.copy_from_slice(host_bytes(address, transfer.width))
                    }
                    Place::Device(address) => memory.read(address, &mut row)?,
                }
                match target {
                    Place::Host(address) => {
                        host_bytes_mut(address, row.len()).copy_from_slice(&row)
                    }
                    Place::Device(address) => memory.write(address, &row)?,
                }
            }
        }
        Ok(())
    }

    fn tensor_map(&self, map: &TensorMap<'_>) -> Result<[u8; TensorMap::BYTES]> {
        Ok(describe_map(map)?.encode()?)
    }

    fn load(&self, ptx: &str, entry: &str) -> Result<Loaded> {
        let module = Module::parse(ptx).map_err(|error| Error::launch(entry, error))?;
        let Some(declared) = module.entry(entry) else {
            let names: Vec<_> = module.entries().iter().map(|entry| &entry.name).collect();
            return Err(Error::launch(
                entry,
                format!("the module's entries are {names:?}"),
            ));
        };
        let max_threads = declared
            .max_block
            .map_or(tilewright_isa::BLOCK_THREADS, |block| {
                block
                    .iter()
                    .map(|&n| n as usize)
                    .fold(1, usize::saturating_mul)
            });
        let (handle, stack) = (self.handle(), module.stack_to_reserve(declared));
        self.state.lock().modules.insert(handle, (module, stack));
        Ok(Loaded {
            module: handle,
            function: handle,
            max_threads,
            local_bytes: None,
        })
    }

    fn reserve_stack(&self, bytes: usize) -> Result<()> {
        self.stack_bytes.fetch_max(bytes, Ordering::Relaxed);
        Ok(())
    }

    unsafe fn launch(&self, _: Handle, launch: &Encoded) -> Result<Option<Report>> {
        let State {
            memory,
            mirrored,
            modules,
        } = &mut *self.state.lock();
        let (name, loaded) = (&launch.code.entry, launch.code.loaded);
        let (module, stack) = &modules[&loaded.function];
        let entry = module.entry(name).expect("`load` found it");
        let mut parameters = Vec::new();
        for (value, declared) in launch.values.iter().zip(&entry.parameters) {
            parameters.resize(declared.offset, 0);
            parameters.extend(value);
        }

        let named = |&(&start, host): &(&u64, &HostBytes)| {
            launch
                .values
                .words()
                .iter()
                .any(|word| (start..start + host.len() as u64).contains(word))
        };
        let mirrors: Vec<_> = mirrored.iter().filter(named).collect();
        for &(&start, host) in &mirrors {
            // SAFETY: the host does not write what is lent to a kernel.
            memory.write(start, unsafe { host_bytes(host.address(), host.len()) })?;
        }

        let mut request = Launch::new(name, launch.grid, launch.block)
            .shared_bytes(launch.shared_bytes)
            .parameters(parameters);
        if let Some(cluster) = launch.cluster {
            request = request.cluster(cluster);
        }
        if let Some(least) = *stack {
            request =
                request.stack_bytes(least.max(self.stack_bytes.load(Ordering::Relaxed) as u64));
        }
        if launch.starts_early {
            request = request.start_early();
        }
        let result = module.launch(memory, &request, &self.options);
        // A GPU's `printf` goes to standard output too.
        match &result {
            Ok(report) => print!("{}", report.output),
            Err(error) => print!("{}", error.fault().map_or("", |fault| &fault.output)),
        }
        let report = result?;

        for (&start, host) in mirrors {
            let mut after = vec![0; host.len()];
            memory.read(start, &mut after)?;
            // SAFETY: the host may be reading what was lent for reading, but that is unchanged.
            unsafe {
                if after != host_bytes(host.address(), host.len()) {
                    host_bytes_mut(host.address(), host.len()).copy_from_slice(&after);
                }
            }
        }
        Ok(Some(report))
    }

    fn synchronize(&self, _: Option<Handle>) -> Result<()> {
        Ok(())
    }

    fn create_stream(&self) -> Result<Handle> {
        Ok(self.handle())
    }

    fn create_event(&self) -> Result<Handle> {
        Ok(self.handle())
    }

    fn record_event(&self, _: Handle, _: Handle) -> Result<()> {
        Ok(())
    }

    fn await_event(&self, _: Handle, _: Option<Handle>) -> Result<()> {
        Ok(())
    }

    fn elapsed(&self, _: Handle, _: Handle) -> Result<Option<Duration>> {
        Ok(None)
    }

    fn create_graph(&self, _: &[Node]) -> Result<Option<Handle>> {
        Ok(None)
    }

    unsafe fn launch_graph(&self, _: Handle, _: Handle) -> Result<()> {
        unreachable!("the emulator creates no graph")
    }

    fn destroy(&self, object: Object, handle: Handle) {
        if let Object::Module = object {
            self.state.lock().modules.remove(&handle);
        }
    }
}
