//! Checking a launch when it is queued, and emulating it when it is waited for.

use std::ffi::c_void;

use tilewright_emulator::{Entry, Error, FaultKind, Launch, Options};

use crate::driver::{Driver, find};
use crate::memory::{Allocation, Kind};
use crate::stream::Work;
use crate::{Code, Handle, Outcome, Refusal, array, pretence};

pub const CLUSTER_DIMENSION: u32 = 4;
pub const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
pub const PARAM_BUFFER_POINTER: usize = 1;
pub const PARAM_BUFFER_SIZE: usize = 2;

/// The fields that `CUlaunchConfig` and `CUDA_KERNEL_NODE_PARAMS` have in common.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct Config {
    pub shape: Shape,
    pub stream: Handle,
    pub attributes: *const Attribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
pub struct Attribute {
    pub id: u32,
    pub padding: u32,
    pub value: [u32; 16],
}

#[derive(Clone)]
pub(crate) struct Kernel {
    function: Handle,
    shape: Shape,
    cluster: Option<[u32; 3]>,
    parameters: Vec<u8>,
    starts_early: bool,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error.fault().map(|fault| fault.kind) {
            Some(FaultKind::OutOfBounds) => Code::IllegalAddress,
            Some(FaultKind::Misaligned) => Code::MisalignedAddress,
            _ => Code::LaunchFailed,
        };
        Self(code, error.to_string())
    }
}

/// Copies the parameters, from an array of pointers or from the buffer that `extra` names.
unsafe fn gather(
    entry: &Entry,
    pointers: *const *const c_void,
    extra: *const usize,
) -> Outcome<Vec<u8>> {
    let mut bytes = vec![0; entry.parameter_bytes()];
    require!(
        pointers.is_null() || extra.is_null(),
        InvalidValue,
        "both kernelParams and extra are given"
    );
    // SAFETY: the caller gave a pointer to each parameter, or a list of pairs that ends in null.
    unsafe {
        if extra.is_null() {
            for (parameter, &pointer) in entry
                .parameters
                .iter()
                .zip(array(pointers, entry.parameters.len())?)
            {
                bytes[parameter.offset..][..parameter.size]
                    .copy_from_slice(array(pointer.cast(), parameter.size)?);
            }
            return Ok(bytes);
        }
        let pairs = || {
            (0..)
                .map(|pair| extra.add(2 * pair))
                .take_while(|&name| *name != 0)
        };
        let setting = |wanted| {
            pairs()
                .find(|&name| *name == wanted)
                .map_or(0, |name| *name.add(1))
        };
        let size = array(setting(PARAM_BUFFER_SIZE) as *const usize, 1)?[0];
        require!(
            size == bytes.len(),
            InvalidValue,
            "`{}` takes {} bytes of parameters, not {size}",
            entry.name,
            bytes.len()
        );
        Ok(array(setting(PARAM_BUFFER_POINTER) as *const u8, size)?.to_vec())
    }
}

impl Driver {
    pub(crate) unsafe fn checked_kernel(
        &mut self,
        handle: Handle,
        shape: Shape,
        pointers: *const *const c_void,
        extra: *const usize,
    ) -> Outcome<Kernel> {
        let Shape {
            grid,
            block,
            shared_bytes,
        } = shape;
        let function = self.function(handle)?;
        let within = |extents: [u32; 3], limits: [u32; 3]| {
            (0..3).all(|axis| (1..=limits[axis]).contains(&extents[axis]))
        };
        require!(
            within(grid, [i32::MAX as u32, 65535, 65535]),
            InvalidValue,
            "the grid is {grid:?}"
        );
        require!(
            within(block, [1024, 1024, 64])
                && block.iter().product::<u32>() <= function.max_threads(),
            InvalidValue,
            "the block is {block:?}"
        );
        let allowed = function.max_dynamic_shared;
        require!(
            shared_bytes <= allowed,
            InvalidValue,
            "{shared_bytes} bytes of dynamic shared memory are above the function's attribute, {allowed}"
        );
        // SAFETY: the caller's pointers are passed on.
        let parameters = unsafe { gather(&function.entry, pointers, extra) }?;
        let (required, mut kernel) = (
            function.entry.required_cluster,
            Kernel {
                function: handle,
                shape,
                cluster: None,
                starts_early: false,
                parameters,
            },
        );
        required.map_or(Ok(()), |cluster| self.set_cluster(&mut kernel, cluster))?;
        Ok(kernel)
    }

    pub(crate) fn set_cluster(&self, kernel: &mut Kernel, cluster: [u32; 3]) -> Outcome {
        let (grid, blocks) = (
            kernel.shape.grid,
            cluster.into_iter().fold(1, u32::saturating_mul),
        );
        require!(
            self.cluster_blocks()?
                .is_some_and(|most| (1..=most).contains(&blocks)),
            InvalidClusterSize,
            "this GPU has no cluster of {cluster:?}"
        );
        require!(
            (0..3).all(|axis| grid[axis].is_multiple_of(cluster[axis])),
            InvalidClusterSize,
            "the cluster {cluster:?} does not divide the grid {grid:?}"
        );
        require!(
            kernel
                .cluster
                .replace(cluster)
                .is_none_or(|required| required == cluster),
            InvalidClusterSize,
            "the kernel requires another cluster"
        );
        Ok(())
    }

    pub(crate) fn start_early(&self, kernel: &mut Kernel) -> Outcome {
        require!(
            self.is_hopper()?,
            NotSupported,
            "a programmatic dependency needs compute capability 9.0"
        );
        kernel.starts_early = true;
        Ok(())
    }

    /// Points each word that points into memory of the host at its mirror, and lists those.
    /// A tensor map already holds its mirror's address.
    fn redirect(&self, parameters: &mut [u8]) -> Vec<Allocation> {
        let mut mirrored = Vec::new();
        for allocation in self
            .allocations
            .values()
            .filter(|allocation| allocation.kind != Kind::Device)
        {
            let mut is_named = false;
            for word in parameters.as_chunks_mut().0 {
                let offsets = [allocation.start, allocation.emulated]
                    .map(|start| u64::from_le_bytes(*word).wrapping_sub(start));
                if let Some(offset) = offsets
                    .into_iter()
                    .find(|&offset| offset < allocation.bytes as u64)
                {
                    (*word, is_named) = ((allocation.emulated + offset).to_le_bytes(), true);
                }
            }
            mirrored.extend(is_named.then_some(allocation));
        }
        mirrored
    }

    pub(crate) fn run(&mut self, kernel: &Kernel) -> Outcome {
        let Kernel {
            function,
            shape,
            cluster,
            mut parameters,
            starts_early,
        } = kernel.clone();
        let function = find(&mut self.functions, function)?;
        let is_unsized = function.has_unsized_stack;
        let (name, module) = (
            function.entry.name.clone(),
            find(&mut self.modules, function.module)?.clone(),
        );
        let (context, module) = module;
        if pretence::faults(&name) {
            let reason = format!("FAKE_DRIVER asks that {name} fail");
            return Err(Refusal(pretence::fault_code(), reason));
        }
        while pretence::hangs(&name) {
            std::thread::park();
        }
        if pretence::is_idle() {
            return Ok(());
        }
        let mut mirrors = Vec::new();
        for allocation in self.redirect(&mut parameters) {
            let mut before = vec![0; allocation.bytes];
            self.read(allocation.start, &mut before)?;
            self.memory.write(allocation.emulated, &before)?;
            mirrors.push((allocation, before));
        }

        let launch = Launch::new(name, shape.grid, shape.block)
            .cluster(cluster.unwrap_or([1; 3]))
            .shared_bytes(shape.shared_bytes)
            .parameters(parameters);
        // The driver sizes the stack itself if it can, and otherwise uses the context's limit.
        let launch = match is_unsized {
            true => launch.stack_bytes(self.contexts[&context].stack_bytes as u64),
            false => launch,
        };
        let launch = if starts_early {
            launch.start_early()
        } else {
            launch
        };
        let mut options = Options::default();
        options.checks.proxy_fences = pretence::checks_proxy_fences();
        print!(
            "{}",
            module.launch(&mut self.memory, &launch, &options)?.output
        );

        for (allocation, before) in mirrors {
            let mut after = vec![0; allocation.bytes];
            self.memory.read(allocation.emulated, &mut after)?;
            if after != before {
                self.write(allocation.start, &after)?;
            }
        }
        Ok(())
    }
}

exports! {
    fn cuLaunchKernelEx(driver, config: *const Config, function: Handle, pointers: *const *const c_void, extra: *const usize) {
        if pretence::drops_launches() {
            return Ok(());
        }
        let config = &array(config, 1)?[0];
        let mut kernel = driver.checked_kernel(function, config.shape, pointers, extra)?;
        for &Attribute { id, value: [x, y, z, ..], .. } in array(config.attributes, config.attribute_count as usize)? {
            match id {
                CLUSTER_DIMENSION => driver.set_cluster(&mut kernel, [x, y, z])?,
                PROGRAMMATIC_STREAM_SERIALIZATION if x == 0 => {}
                PROGRAMMATIC_STREAM_SERIALIZATION => driver.start_early(&mut kernel)?,
                _ => return Err(Refusal(Code::NotSupported, format!("launch attribute {id}"))),
            }
        }
        driver.queue(config.stream, [Work::Kernel(kernel)])
    }

    fn cuLaunchKernel(
        driver, function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, pointers: *const *const c_void, extra: *const usize,
    ) {
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
        let kernel = driver.checked_kernel(function, shape, pointers, extra)?;
        driver.queue(stream, [Work::Kernel(kernel)])
    }
}
