//! Counts sectors and bank conflicts, a warp's access at a time.

use super::address::Place;
use crate::check::Effect;
use crate::lanes::{self, Mask};
use crate::program::Program;
use crate::{InstructionProfile, Traffic};

const SECTOR_BYTES: u64 = 32;
/// Shared memory serves this many bytes in a pass: a word from each of 32 banks.
const PASS_BYTES: u64 = 128;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counter {
    pub(crate) executions: u64,
    pub(crate) traffic: Traffic,
}

impl Counter {
    /// These counts, as those of the instruction at `pc`.
    pub(crate) fn profile(self, program: &Program, pc: u32) -> InstructionProfile {
        let instruction = &program.code[pc as usize];
        InstructionProfile {
            opcode: instruction.opcode.to_string(),
            ptx_line: instruction.line,
            source: program.source_line(pc),
            executions: self.executions,
            traffic: self.traffic,
        }
    }
}

/// The addresses of one instruction, whose lanes each access `size` aligned bytes.
pub(super) struct Request {
    size: u64,
    addresses: [u64; 32],
    global: Mask,
    shared: Mask,
}

impl Request {
    pub(super) fn new(size: usize) -> Self {
        Self {
            size: size as u64,
            addresses: [0; 32],
            global: 0,
            shared: 0,
        }
    }

    pub(super) fn add(&mut self, lane: usize, place: Place<'_>) {
        let (mask, address) = match place {
            Place::Global(_, address) => (&mut self.global, address),
            Place::Shared(place) => (&mut self.shared, place.address().into()),
            Place::Local(_) | Place::Parameter(_) => return,
        };
        *mask |= 1 << lane;
        self.addresses[lane] = address;
    }

    /// Whether other threads can see the memory that it touches.
    pub(super) fn is_visible(&self) -> bool {
        self.global | self.shared != 0
    }

    pub(super) fn count(&self, effect: Effect, traffic: &mut Traffic) {
        let bytes =
            |mask: Mask, counts: bool| u64::from(mask.count_ones()) * self.size * u64::from(counts);
        let (reads, writes) = (effect != Effect::Write, effect != Effect::Read);
        let sectors = self.distinct(self.global, SECTOR_BYTES, |_| ());
        *traffic += Traffic {
            global_bytes_read: bytes(self.global, reads),
            global_bytes_written: bytes(self.global, writes),
            global_requests: (self.global != 0).into(),
            global_sectors: sectors,
            wasted_sectors: sectors.saturating_sub(self.fewest_sectors()),
            shared_bytes_read: bytes(self.shared, reads),
            shared_bytes_written: bytes(self.shared, writes),
            shared_requests: (self.shared != 0).into(),
            bank_conflicts: self.bank_conflicts(),
        };
    }

    /// Lanes that use the same address need its bytes once.
    fn fewest_sectors(&self) -> u64 {
        (self.distinct(self.global, self.size, |_| ()) * self.size).div_ceil(SECTOR_BYTES)
    }

    /// Calls `each` with, and counts, the different `unit`-byte pieces that the lanes touch.
    fn distinct(&self, mask: Mask, unit: u64, mut each: impl FnMut(u64)) -> u64 {
        let (mut seen, mut count, mut highest) = ([0; 32], 0, 0);
        for piece in lanes::each(mask).map(|lane| self.addresses[lane] >> unit.ilog2()) {
            if piece > highest || !seen[..count].iter().rev().any(|&old| old == piece) {
                (seen[count], highest) = (piece, highest.max(piece));
                count += 1;
                each(piece);
            }
        }
        count as u64
    }

    /// Wide accesses are served a half or a quarter of the warp at a time, and only lanes that
    /// are served together can conflict.
    fn bank_conflicts(&self) -> u64 {
        let unit = self.size.max(4);
        let together = PASS_BYTES / unit;
        let groups = (0..32)
            .step_by(together as usize)
            .map(|first| self.shared & Mask::MAX >> (32 - together) << first);
        let extra_passes = |group| {
            let mut passes = [0_u8; 32];
            self.distinct(group, unit, |piece| {
                passes[(piece & (together - 1)) as usize] += 1
            });
            u64::from(passes.into_iter().fold(1, u8::max) - 1)
        };
        groups.filter(|&group| group != 0).map(extra_passes).sum()
    }
}
