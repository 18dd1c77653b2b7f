//! Allocations. Pinned, registered and managed memory is the host's, with a mirror that kernels run on.

use std::alloc::{self, Layout};

use crate::driver::Driver;
use crate::stream::Work;
use crate::{Code, Handle, Outcome, Refusal, give};

const PAGE: usize = 4096;
/// The emulator's allocations start on a multiple of this.
const ALIGN: u64 = 256;
pub(crate) const TOTAL: usize = 80 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Pinned,
    /// The caller's own, which is pinned where it lies.
    Registered,
    Managed,
}

#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    pub(crate) kind: Kind,
    pub(crate) start: u64,
    pub(crate) bytes: usize,
    /// Where the emulator has it.
    pub(crate) emulated: u64,
    /// Tells it from a later allocation at the same address.
    pub(crate) id: Handle,
}

impl Allocation {
    fn layout(&self) -> Layout {
        Layout::from_size_align(self.bytes, PAGE).expect("the emulator allows no such size")
    }
}

impl Driver {
    fn allocate(&mut self, kind: Kind, bytes: usize) -> Outcome<u64> {
        self.current()?;
        self.forbid_in_strict_capture()?;
        require!(
            bytes > 0,
            InvalidValue,
            "an allocation cannot be of zero bytes"
        );
        // A real driver does not refuse these: it pages, and may hang the machine.
        assert!(
            kind == Kind::Device || bytes <= self.free_bytes(),
            "fake CUDA driver: {bytes} bytes of {kind:?} memory must never be asked for"
        );
        let emulated = self
            .memory
            .allocate(bytes as u64)
            .map_err(|error| Refusal(Code::OutOfMemory, error.to_string()))?;
        let mut allocation = Allocation {
            kind,
            start: emulated,
            bytes,
            emulated,
            id: self.handle(),
        };
        if kind != Kind::Device {
            // SAFETY: the size is not zero.
            let host = unsafe { alloc::alloc(allocation.layout()) };
            require!(
                !host.is_null(),
                OutOfMemory,
                "the host has no {bytes} bytes"
            );
            // SAFETY: they were just allocated.
            unsafe { host.write_bytes(0xFF, bytes) };
            allocation.start = host as u64;
        }
        self.allocations.insert(allocation.start, allocation);
        Ok(allocation.start)
    }

    fn register(&mut self, start: u64, bytes: usize) -> Outcome {
        self.current()?;
        self.forbid_in_strict_capture()?;
        require!(
            start != 0 && bytes > 0,
            InvalidValue,
            "the range is null or empty"
        );
        let inside = self.allocations.range(start..start + bytes as u64).next();
        require!(
            inside.is_none() && self.allocation(start).is_none(),
            AlreadyRegistered,
            "the driver has some of the {bytes} bytes at {start:#x} already"
        );
        // The mirror is no better aligned than the original.
        let skipped = start % ALIGN;
        let emulated = self.memory.allocate(skipped + bytes as u64)? + skipped;
        let (kind, id) = (Kind::Registered, self.handle());
        self.allocations.insert(
            start,
            Allocation {
                kind,
                start,
                bytes,
                emulated,
                id,
            },
        );
        Ok(())
    }

    fn free_bytes(&self) -> usize {
        let on_device = self
            .allocations
            .values()
            .filter(|allocation| matches!(allocation.kind, Kind::Device | Kind::Managed));
        TOTAL.saturating_sub(on_device.map(|allocation| allocation.bytes).sum())
    }

    fn free(&mut self, start: u64, kinds: &[Kind]) -> Outcome {
        self.current()?;
        self.forbid_in_strict_capture()?;
        let is_right = self
            .allocations
            .get(&start)
            .is_some_and(|allocation| kinds.contains(&allocation.kind));
        require!(
            is_right,
            InvalidValue,
            "no allocation of {kinds:?} memory starts at {start:#x}"
        );
        let allocation = self.allocations.remove(&start).expect("it was found");
        self.memory
            .free(allocation.emulated / ALIGN * ALIGN)
            .expect("it was allocated");
        if matches!(allocation.kind, Kind::Pinned | Kind::Managed) {
            // SAFETY: `allocate` got it with this layout.
            unsafe { alloc::dealloc(start as *mut u8, allocation.layout()) };
        }
        Ok(())
    }

    /// The allocation that holds an address. Any other address is pageable host memory.
    pub(crate) fn allocation(&self, address: u64) -> Option<Allocation> {
        let (_, &nearest) = self.allocations.range(..=address).next_back()?;
        (address - nearest.start < nearest.bytes as u64).then_some(nearest)
    }

    /// As `allocation`, refusing a range that runs past its end.
    pub(crate) fn holding(&self, address: u64, bytes: usize) -> Outcome<Option<Allocation>> {
        let found = self.allocation(address);
        let fits =
            found.is_none_or(|found| bytes as u64 <= found.start + found.bytes as u64 - address);
        require!(
            fits && address != 0,
            InvalidValue,
            "{bytes} bytes at {address:#x} are not inside one allocation"
        );
        Ok(found)
    }

    pub(crate) fn fill(&mut self, address: u64, value: u8, bytes: usize) -> Outcome {
        require!(
            self.allocation(address).is_some(),
            IllegalAddress,
            "memory was freed before it was set"
        );
        let chunk = vec![value; bytes.min(1 << 20)];
        (0..bytes).step_by(1 << 20).try_for_each(|start| {
            self.write(
                address + start as u64,
                &chunk[..chunk.len().min(bytes - start)],
            )
        })
    }

    fn is_emulated(&self, address: u64) -> bool {
        self.allocation(address)
            .is_some_and(|allocation| allocation.kind == Kind::Device)
    }

    pub(crate) fn read(&self, address: u64, bytes: &mut [u8]) -> Outcome {
        if self.is_emulated(address) {
            return Ok(self.memory.read(address, bytes)?);
        }
        // SAFETY: the driver's caller gave this host memory.
        unsafe {
            bytes
                .as_mut_ptr()
                .copy_from(address as *const u8, bytes.len())
        };
        Ok(())
    }

    pub(crate) fn write(&mut self, address: u64, bytes: &[u8]) -> Outcome {
        if self.is_emulated(address) {
            return Ok(self.memory.write(address, bytes)?);
        }
        // SAFETY: the driver's caller gave this host memory.
        unsafe { bytes.as_ptr().copy_to(address as *mut u8, bytes.len()) };
        Ok(())
    }
}

exports! {
    fn cuMemAlloc_v2(driver, pointer: *mut u64, bytes: usize) {
        give(pointer, driver.allocate(Kind::Device, bytes)?)
    }

    fn cuMemAllocManaged(driver, pointer: *mut u64, bytes: usize, flags: u32) {
        require!(matches!(flags, 1 | 2), InvalidValue, "the flags must be CU_MEM_ATTACH_GLOBAL or CU_MEM_ATTACH_HOST");
        give(pointer, driver.allocate(Kind::Managed, bytes)?)
    }

    fn cuMemHostAlloc(driver, pointer: *mut u64, bytes: usize, flags: u32) {
        require!(flags < 8, InvalidValue, "{flags:#x} has an unknown flag");
        give(pointer, driver.allocate(Kind::Pinned, bytes)?)
    }

    fn cuMemHostRegister_v2(driver, pointer: u64, bytes: usize, flags: u32) {
        require!(flags < 4, NotSupported, "registration flags {flags:#x}");
        driver.register(pointer, bytes)
    }

    fn cuMemHostUnregister(driver, pointer: u64) {
        driver.free(pointer, &[Kind::Registered])
    }

    fn cuMemGetInfo_v2(driver, free: *mut usize, total: *mut usize) {
        driver.current()?;
        give(free, driver.free_bytes())?;
        give(total, TOTAL)
    }

    fn cuMemFree_v2(driver, pointer: u64) {
        driver.free(pointer, &[Kind::Device, Kind::Managed])
    }

    fn cuMemFreeHost(driver, pointer: u64) {
        driver.free(pointer, &[Kind::Pinned])
    }

    fn cuMemsetD8Async(driver, address: u64, value: u8, bytes: usize, stream: Handle) {
        require!(driver.holding(address, bytes)?.is_some(), InvalidValue, "{address:#x} is not the driver's memory");
        driver.queue(stream, [Work::Fill { address, value, bytes }])
    }
}
