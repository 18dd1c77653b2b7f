//! Devices and their primary contexts.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};

use tilewright_isa::Gpu;

use crate::driver::Driver;
use crate::{Code, Handle, Outcome, Refusal, give, give_text, pretence};

/// `CU_LIMIT_STACK_SIZE`.
const STACK_SIZE: u32 = 0;

/// Two, of different architectures, so that tests meet ordinals and foreign contexts.
static GPUS: [Gpu; 2] = [Gpu::H100, Gpu::A100];

pub(crate) struct Context {
    ordinal: i32,
    retains: usize,
    pub(crate) default_stream: Handle,
    pub(crate) stack_bytes: usize,
    /// After a kernel's fault, every call in the context gives it.
    pub(crate) fault: Option<Refusal>,
}

thread_local! {
    static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

fn gpu(ordinal: i32) -> Outcome<&'static Gpu> {
    GPUS.get(ordinal as usize ^ usize::from(pretence::is_ampere_first()))
        .ok_or_else(|| Refusal(Code::InvalidDevice, format!("there is no device {ordinal}")))
}

impl Driver {
    /// The calling thread's context, which must be healthy.
    pub(crate) fn current(&self) -> Outcome<Handle> {
        let current = CURRENT.get();
        let context = self
            .contexts
            .get(&current)
            .filter(|context| context.retains > 0);
        require!(
            context.is_some(),
            InvalidContext,
            "this thread has no current context"
        );
        self.contexts[&current]
            .fault
            .clone()
            .map_or(Ok(current), Err)
    }

    pub(crate) fn gpu(&self) -> Outcome<&'static Gpu> {
        gpu(self.contexts[&self.current()?].ordinal)
    }

    /// The most blocks in a cluster on the current GPU, if it has clusters.
    pub(crate) fn cluster_blocks(&self) -> Outcome<Option<u32>> {
        let blocks = tilewright_isa::cluster_blocks(self.gpu()?.limits.capability);
        Ok(self.is_hopper()?.then_some(blocks as u32))
    }

    pub(crate) fn is_hopper(&self) -> Outcome<bool> {
        Ok(tilewright_isa::is_hopper_or_later(
            self.gpu()?.limits.capability,
        ))
    }

    fn primary(&mut self, ordinal: i32) -> Outcome<(Handle, &mut Context)> {
        gpu(ordinal)?;
        let known = self
            .contexts
            .iter()
            .find(|(_, context)| context.ordinal == ordinal);
        let handle = known
            .map(|(&handle, _)| handle)
            .unwrap_or_else(|| self.handle());
        if !self.contexts.contains_key(&handle) {
            let default_stream = self.new_stream(handle);
            self.contexts.insert(
                handle,
                Context {
                    ordinal,
                    retains: 0,
                    default_stream,
                    stack_bytes: 1024,
                    fault: None,
                },
            );
        }
        Ok((handle, crate::driver::find(&mut self.contexts, handle)?))
    }
}

exports! {
    fn cuInit(driver, flags: u32) {
        require!(flags == 0, InvalidValue, "the flags must be 0");
        let is_hidden = std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| list.is_empty());
        require!(!is_hidden, NoDevice, "CUDA_VISIBLE_DEVICES is empty");
        driver.is_initialized = true;
        Ok(())
    }

    fn cuDriverGetVersion(_, version: *mut i32) {
        give(version, pretence::version())
    }

    fn cuGetProcAddress(_, symbol: *const c_char, function: *mut *const c_void, version: i32, flags: u64) {
        require!(!symbol.is_null() && flags <= 2, InvalidValue, "the symbol is null, or a flag is unknown");
        require!(version <= pretence::version(), InvalidValue, "version {version} is newer than the driver");
        let symbol = CStr::from_ptr(symbol);
        require!(symbol == c"cuGraphAddDependencies" && version >= 12030, NotSupported, "{symbol:?} of version {version}");
        give(function, crate::graph::cuGraphAddDependencies_v2 as *const c_void)
    }

    fn cuDeviceGetCount(_, count: *mut i32) {
        give(count, GPUS.len() as i32)
    }

    fn cuDeviceGet(_, device: *mut i32, ordinal: i32) {
        gpu(ordinal)?;
        give(device, ordinal)
    }

    fn cuDeviceGetName(_, name: *mut c_char, len: i32, device: i32) {
        let text = format!("fake driver: an emulated {}, not a GPU", gpu(device)?.name);
        give_text(name, len.max(0) as usize, &text)
    }

    fn cuDeviceGetAttribute(_, value: *mut i32, attribute: u32, device: i32) {
        const CLOCK_RATE: u32 = 13;
        const MULTIPROCESSOR_COUNT: u32 = 16;
        const COMPUTE_CAPABILITY_MAJOR: u32 = 75;
        const COMPUTE_CAPABILITY_MINOR: u32 = 76;
        const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;
        const MEMORY_POOLS_SUPPORTED: u32 = 115;
        let gpu = gpu(device)?;
        give(value, match attribute {
            CLOCK_RATE => 1_000_000,
            MULTIPROCESSOR_COUNT => gpu.multiprocessors() as i32,
            COMPUTE_CAPABILITY_MAJOR => gpu.limits.capability.0 as i32,
            COMPUTE_CAPABILITY_MINOR | MEMORY_POOLS_SUPPORTED => 0,
            MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => gpu.limits.block_shared_bytes() as i32,
            _ => return Err(Refusal(Code::NotSupported, format!("attribute {attribute}"))),
        })
    }

    fn cuDevicePrimaryCtxRetain(driver, context: *mut Handle, device: i32) {
        let (handle, primary) = driver.primary(device)?;
        primary.retains += 1;
        give(context, handle)
    }

    fn cuDevicePrimaryCtxRelease_v2(driver, device: i32) {
        let (_, primary) = driver.primary(device)?;
        require!(primary.retains > 0, InvalidContext, "the context is not retained");
        primary.retains -= 1;
        Ok(())
    }

    fn cuCtxGetCurrent(_, context: *mut Handle) {
        give(context, CURRENT.get())
    }

    fn cuCtxGetLimit(driver, value: *mut usize, limit: u32) {
        require!(limit == STACK_SIZE, NotSupported, "limit {limit}");
        give(value, driver.contexts[&driver.current()?].stack_bytes)
    }

    fn cuCtxSetLimit(driver, limit: u32, value: usize) {
        require!(limit == STACK_SIZE, NotSupported, "limit {limit}");
        driver.forbid_in_any_capture(Code::CaptureUnsupported)?;
        let (context, gpu) = (driver.current()?, driver.gpu()?);
        let threads = gpu.limits.threads() * gpu.multiprocessors() as usize;
        require!(value <= 512 << 10, InvalidValue, "a thread cannot have {value} bytes of stack");
        require!(value * threads <= crate::memory::TOTAL, OutOfMemory, "{threads} stacks of {value} bytes");
        crate::driver::find(&mut driver.contexts, context)?.stack_bytes = value;
        Ok(())
    }

    fn cuCtxSetCurrent(driver, context: Handle) {
        require!(context == 0 || driver.contexts.contains_key(&context), InvalidContext, "{context:#x} is no context");
        CURRENT.set(context);
        Ok(())
    }
}
