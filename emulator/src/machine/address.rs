//! Turns an address in any state space into a place, or into the fault that it is.

use super::Cluster;
use crate::FaultKind;
use crate::check::{Actor, Outcome, SharedAccess};
use crate::grid::SHARED_START;
use crate::memory::Allocation;
use crate::program::{
    KERNEL_PARAMETERS, LOCAL_WINDOW, PARAMETER_WINDOW, RANK_SHIFT, SHARED_WINDOW, Space,
};

/// A range of bytes that is known to exist.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Global(&'a Allocation, u64),
    Shared(SharedPlace),
    Local(usize),
    Parameter(usize),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct SharedPlace {
    pub(super) block: usize,
    pub(super) offset: u32,
}

impl SharedPlace {
    /// Its address in `.shared::cluster`.
    pub(super) fn address(self) -> u32 {
        (self.block as u32) << RANK_SHIFT | self.offset
    }

    pub(super) fn of(address: u32) -> Self {
        Self {
            block: (address >> RANK_SHIFT) as usize,
            offset: address % (1 << RANK_SHIFT),
        }
    }

    pub(super) fn at(self, offset: u32) -> Self {
        Self { offset, ..self }
    }
}

#[inline]
pub(super) fn require_alignment(actor: Actor, address: u64, alignment: usize) -> Outcome {
    if address & (alignment as u64 - 1) == 0 {
        return Ok(());
    }
    Err(actor.problem(
        FaultKind::Misaligned,
        format!("the address {address:#x} is not a multiple of {alignment}"),
    ))
}

impl<'a> Cluster<'a> {
    #[inline(always)]
    pub(super) fn locate(
        &self,
        actor: Actor,
        space: Space,
        address: u64,
        size: usize,
        alignment: usize,
    ) -> Outcome<Place<'a>> {
        let (space, address) = match (space, address >> 32 << 32) {
            (Space::Generic, SHARED_WINDOW) => (Space::SharedCluster, address - SHARED_WINDOW),
            (Space::Generic, LOCAL_WINDOW) => (Space::Local, address - LOCAL_WINDOW),
            (Space::Generic, PARAMETER_WINDOW) => (Space::Parameter, address - PARAMETER_WINDOW),
            _ => (space, address),
        };
        let outside = |message| actor.problem(FaultKind::OutOfBounds, message);
        let place = match space {
            Space::Generic | Space::Global | Space::Constant => Place::Global(
                self.grid.memory.find(address, size).map_err(outside)?,
                address,
            ),
            Space::Shared | Space::SharedCluster => {
                Place::Shared(self.find_shared(actor, space, address, size)?)
            }
            Space::Parameter if address >= KERNEL_PARAMETERS => {
                let (offset, total) = (
                    address - KERNEL_PARAMETERS,
                    self.grid.launch.parameters.len(),
                );
                if offset.saturating_add(size as u64) > total as u64 {
                    return Err(outside(format!(
                        "{size} bytes at offset {offset} of {total} bytes of parameters"
                    )));
                }
                Place::Parameter(offset as usize)
            }
            Space::Local | Space::Parameter => {
                let stack = self.warps[usize::from(actor.warp)].threads[usize::from(actor.lane)]
                    .stack
                    .extent();
                if address < stack.start || address.saturating_add(size as u64) > stack.end {
                    return Err(outside(format!(
                        "{size} bytes at local address {address:#x}, and the thread's stack is {stack:#x?}"
                    )));
                }
                Place::Local(address as usize)
            }
        };
        require_alignment(actor, address, alignment).map(|()| place)
    }

    #[inline(always)]
    fn find_shared(
        &self,
        actor: Actor,
        space: Space,
        address: u64,
        size: usize,
    ) -> Outcome<SharedPlace> {
        // A GPU uses the low 32 bits of a shared address, however wide its register.
        let SharedPlace { block, offset } = SharedPlace::of(address as u32);
        let own = self.warps[usize::from(actor.warp)].block;
        let reachable = block == own || space == Space::SharedCluster && block < self.blocks.len();
        if reachable
            && offset >= SHARED_START
            && offset as usize + size <= self.grid.shared_end as usize
        {
            return Ok(SharedPlace { block, offset });
        }
        let message = if reachable {
            let (start, total) = (
                i64::from(offset) - i64::from(SHARED_START),
                self.grid.shared_end - SHARED_START,
            );
            format!("{size} bytes at offset {start} of {total} bytes of shared memory")
        } else {
            let owner = if space == Space::Shared {
                "block"
            } else {
                "cluster"
            };
            format!(
                "{size} bytes at shared address {address:#x}, which is outside the {owner}'s shared memory"
            )
        };
        Err(actor.problem(FaultKind::OutOfBounds, message))
    }

    pub(super) fn locate_shared(
        &self,
        actor: Actor,
        space: Space,
        address: u64,
        size: usize,
        alignment: usize,
    ) -> Outcome<SharedPlace> {
        match self.locate(actor, space, address, size, alignment)? {
            Place::Shared(place) => Ok(place),
            _ => Err(actor.problem(
                FaultKind::OutOfBounds,
                format!("the address {address:#x} is not in shared memory"),
            )),
        }
    }

    pub(super) fn shared(&mut self, place: SharedPlace, size: usize) -> &mut [u8] {
        &mut self.blocks[place.block].shared[place.offset as usize..][..size]
    }

    /// Checks and records an access within 16 aligned bytes.
    #[inline]
    pub(super) fn note_shared(
        &mut self,
        place: SharedPlace,
        size: usize,
        access: &SharedAccess,
    ) -> Outcome {
        self.blocks[place.block]
            .shadow
            .access(&self.order, place.offset, size, access)
    }
}
