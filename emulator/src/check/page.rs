//! The records of 256 bytes of global memory, and what they held before the launch.
//!
//! Most pages are results, whose bytes are each stored once. Those take little room.

use super::global::{GlobalAccess, Granule, Record};
use super::{Effect, GRANULE, Outcome, byte_mask};
use crate::memory::Allocation;

const GRANULES: usize = 16;
pub(super) const PAGE_BYTES: u64 = GRANULES as u64 * GRANULE;

pub(super) struct Page {
    records: Records,
    original: Original,
}

enum Records {
    /// Weak stores that do not overlap: each as it would be in the first granule, with its bytes in each.
    Stores(Vec<(Record, [u16; GRANULES])>),
    Any(Box<[Granule; GRANULES]>),
}

/// The last page of an allocation may have fewer bytes.
enum Original {
    Filled { byte: u8, len: usize },
    Mixed(Box<[u8]>),
}

impl Page {
    pub(super) fn new(allocation: &Allocation, start: u64) -> Self {
        let len = PAGE_BYTES.min(allocation.end() - start) as usize;
        let bytes = &mut [0; PAGE_BYTES as usize][..len];
        allocation.read(start, bytes);
        let original = match bytes[0] {
            byte if bytes.iter().all(|&other| other == byte) => Original::Filled { byte, len },
            _ => Original::Mixed((*bytes).into()),
        };
        let records = Records::Stores(Vec::new());
        Self { records, original }
    }

    pub(super) fn into_original(self) -> Vec<u8> {
        match self.original {
            Original::Filled { byte, len } => vec![byte; len],
            Original::Mixed(bytes) => bytes.into(),
        }
    }

    /// Checks and records an access. `changed` has the bytes of its granule that a weak store changes.
    pub(super) fn access(
        &mut self,
        access: &GlobalAccess<'_>,
        address: u64,
        size: usize,
        changed: u16,
    ) -> Outcome {
        let index = (address % PAGE_BYTES / GRANULE) as usize;
        let stores = match &mut self.records {
            Records::Any(granules) => {
                return granules[index].access(access, address, size, changed);
            }
            Records::Stores(stores) => stores,
        };
        let bytes = byte_mask(address, size);
        if (access.effect, access.scope) == (Effect::Write, None)
            && stores.len() < GRANULES
            && stores.iter().all(|(_, stored)| stored[index] & bytes == 0)
        {
            let record = Record::new(access, address, size).moved(-(index as i32), 0);
            let known = stores.iter().position(|(other, _)| *other == record);
            let at = known.unwrap_or_else(|| {
                stores.reserve_exact(1);
                stores.push((record, [0; GRANULES]));
                stores.len() - 1
            });
            stores[at].1[index] |= bytes;
            return Ok(());
        }
        self.records = Records::Any(Box::new(std::array::from_fn(|index| {
            let own = stores.iter().filter(|(_, bytes)| bytes[index] != 0);
            Granule::of_stores(own.map(|(record, bytes)| record.moved(index as i32, bytes[index])))
        })));
        self.access(access, address, size, changed)
    }
}
