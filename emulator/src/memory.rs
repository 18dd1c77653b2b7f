//! Global memory: allocations with unmapped gaps between them.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Error;
use crate::check::Watch;

/// Above 2³², so that a pointer cut to 32 bits points at nothing.
const FIRST_ADDRESS: u64 = 0x7000_0000_0000;
/// Allocations start on a multiple of this, and at least this far after the previous one.
const GAP: u64 = 1 << 24;
/// The memory of an H100.
const CAPACITY: u64 = 80 << 30;

/// The device's global memory.
///
/// Fresh bytes are `0xFF`, which is NaN in every floating-point type. No address is used twice,
/// so a use after [`free`](Self::free) is an error.
#[derive(Default)]
pub struct Memory {
    /// Sorted by address.
    allocations: Vec<Allocation>,
    address_space_used: u64,
    /// The addresses of the variables of each module that has been launched.
    pub(crate) modules: HashMap<u64, Vec<u64>>,
}

/// Atomic words let clusters on several host threads share memory, whatever races a kernel has.
/// They hold the complement of the data, so that untouched pages read as `0xFF` and cost nothing.
pub(crate) struct Allocation {
    start: u64,
    size: u64,
    words: Box<[AtomicU64]>,
    pub(crate) watch: Watch,
}

impl Memory {
    /// A memory with nothing allocated.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allocates `size` bytes, aligned to at least 256, and returns their address.
    ///
    /// # Errors
    /// If the total would pass an H100's 80 GiB, or the host has too little memory.
    pub fn allocate(&mut self, size: u64) -> Result<u64, Error> {
        let refuse = |why: &str| Error::Memory(format!("cannot allocate {size} bytes: {why}"));
        let free = CAPACITY - self.allocations.iter().map(|a| a.size).sum::<u64>();
        if size > free {
            return Err(refuse(&format!("the emulated device has {free} free")));
        }
        let words = usize::try_from(size.div_ceil(8))
            .ok()
            .and_then(|count| bytemuck::try_zeroed_slice_box(count).ok())
            .ok_or_else(|| refuse("the host is out of memory"))?;
        let start = FIRST_ADDRESS + self.address_space_used;
        self.address_space_used += size.next_multiple_of(GAP) + GAP;
        self.allocations.push(Allocation {
            start,
            size,
            words,
            watch: Watch::default(),
        });
        Ok(start)
    }

    /// Frees the allocation that starts at `address`.
    ///
    /// # Errors
    /// If none starts there.
    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        let index = self
            .allocations
            .binary_search_by_key(&address, |a| a.start)
            .map_err(|_| {
                Error::Memory(format!(
                    "cannot free {address:#x}: no allocation starts there"
                ))
            })?;
        self.allocations.remove(index);
        Ok(())
    }

    /// Fills `bytes` from the memory at `address`.
    ///
    /// # Errors
    /// If the range is not inside one allocation.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.find(address, bytes.len())
            .map_err(Error::Memory)?
            .read(address, bytes);
        Ok(())
    }

    /// Copies `bytes` to the memory at `address`.
    ///
    /// # Errors
    /// If the range is not inside one allocation.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.find(address, bytes.len())
            .map_err(Error::Memory)?
            .write(address, bytes);
        Ok(())
    }

    /// Forgets which allocations the previous launch read and wrote.
    pub(crate) fn reset_watches(&mut self) {
        for allocation in &mut self.allocations {
            allocation.watch = Watch::default();
        }
    }

    /// The allocation that holds the whole range, or where the range lies instead.
    #[inline]
    pub(crate) fn find(&self, address: u64, size: usize) -> Result<&Allocation, String> {
        let after = self
            .allocations
            .partition_point(|a| a.start - GAP / 2 <= address);
        let nearest = after.checked_sub(1).map(|index| &self.allocations[index]);
        let holds = |a: &&Allocation| {
            address >= a.start && address.saturating_add(size as u64) <= a.start + a.size
        };
        nearest
            .filter(holds)
            .ok_or_else(|| describe_miss(nearest, address, size))
    }
}

#[cold]
fn describe_miss(nearest: Option<&Allocation>, address: u64, size: usize) -> String {
    match nearest {
        Some(a) if address < a.start + a.size + GAP / 2 => format!(
            "{size} bytes at offset {} of the {}-byte allocation at {:#x}",
            address.wrapping_sub(a.start) as i64,
            a.size,
            a.start
        ),
        _ => format!("{size} bytes at {address:#x}, where nothing is allocated"),
    }
}

impl Allocation {
    pub(crate) fn end(&self) -> u64 {
        self.start + self.size
    }

    fn word(&self, address: u64) -> &AtomicU64 {
        &self.words[((address - self.start) / 8) as usize]
    }

    /// An aligned value of up to 16 bytes, with unspecified bits above it.
    #[inline]
    pub(crate) fn load(&self, address: u64, size: usize) -> u128 {
        let word = |address| u128::from(!self.word(address).load(Ordering::Acquire));
        let high = if size > 8 { word(address + 8) } else { 0 };
        high << 64 | word(address) >> (address % 8 * 8)
    }

    pub(crate) fn read(&self, mut address: u64, mut bytes: &mut [u8]) {
        while !bytes.is_empty() {
            let skip = address as usize % 8;
            let (head, rest) = bytes.split_at_mut(bytes.len().min(8 - skip));
            let word = !self.word(address).load(Ordering::Acquire);
            head.copy_from_slice(&word.to_le_bytes()[skip..skip + head.len()]);
            address += head.len() as u64;
            bytes = rest;
        }
    }

    pub(crate) fn write(&self, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (head, rest) = bytes.split_at(bytes.len().min(8 - address as usize % 8));
            let value = little_endian(head);
            if head.len() == 8 {
                self.word(address).store(!value, Ordering::Release);
            } else {
                self.update(address, head.len(), |_| value);
            }
            address += head.len() as u64;
            bytes = rest;
        }
    }

    /// Changes `size` bytes within one word atomically, and returns what they were.
    pub(crate) fn update(&self, address: u64, size: usize, change: impl Fn(u64) -> u64) -> u64 {
        let shift = address % 8 * 8;
        let mask = u64::MAX >> (64 - 8 * size);
        let field = |word: u64| !word >> shift & mask;
        let before = self
            .word(address)
            .update(Ordering::SeqCst, Ordering::SeqCst, |word| {
                word & !(mask << shift) | (!change(field(word)) & mask) << shift
            });
        field(before)
    }
}

/// The value of at most eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.allocations.iter().map(|a| a.start..a.start + a.size))
            .finish()
    }
}
