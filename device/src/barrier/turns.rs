//! Teams of warpgroups that take turns, as in a ping-pong loop.

use core::marker::PhantomData;

use tilewright_layout::{Const, Count, Invariant, unroll};

use super::MBarrier;
use crate::shared::Barriers;
use crate::thread::{lane_idx, sync_warp};
use crate::{Shared, Warpgroup};

/// Lets `Teams` teams of `Size` consecutive warpgroups through a section of code in rotation.
///
/// While one team has the tensor cores, the others can do the rest of their work. With one team
/// it costs nothing. Needs sm_90a.
#[derive(Debug)]
pub struct Turns<Teams, Size = Const<1>> {
    address: u32,
    teams: Invariant<(Teams, Size)>,
}

impl<Teams: Count, Size: Count> Turns<Teams, Size> {
    const ROTATES: bool = Teams::COUNT > 1;

    /// This warpgroup's place in the rotation, which starts with the first team of its role.
    ///
    /// Call it once: the handle keeps the phase.
    ///
    /// # Panics
    /// If the role has more warpgroups than the teams do, or too few to fill several teams.
    #[inline]
    #[track_caller]
    pub fn of(&self, warpgroup: Warpgroup) -> Turn<Teams> {
        let members = Teams::COUNT * Size::COUNT;
        if warpgroup.index() >= members || (Self::ROTATES && warpgroup.in_role() < members) {
            is_another_role(members, warpgroup.in_role());
        }
        let team = warpgroup.index() / Size::COUNT;
        Turn {
            own: self.barrier(team),
            next: self.barrier((team + 1) % Teams::COUNT),
            parity: u32::from(team == 0),
            until_own: team as u32,
            teams: PhantomData,
        }
    }

    #[inline]
    fn barrier(&self, team: usize) -> MBarrier {
        // SAFETY: each team has one within `BYTES`. A lone team never uses its own.
        unsafe { MBarrier::at(self.address + (team * MBarrier::BYTES) as u32) }
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn is_another_role(members: usize, role: usize) -> ! {
    panic!("the teams that take turns have {members} warpgroups, but their role has {role}")
}

// SAFETY: the barriers lie within these bytes.
unsafe impl<Teams: Count, Size: Count> Shared for Turns<Teams, Size> {
    const BYTES: usize = Self::ROTATES as usize * Teams::COUNT * MBarrier::BYTES;
    const ALIGN: usize = MBarrier::BYTES;
    const BARRIERS: Barriers = match Self::ROTATES {
        true => Barriers::in_memory(Teams::COUNT * Size::COUNT * Warpgroup::THREADS),
        false => Barriers::NONE,
    };

    #[inline]
    unsafe fn place(address: u32) -> Self {
        Self {
            address,
            teams: PhantomData,
        }
    }

    #[inline]
    unsafe fn initialize(address: u32) {
        if const { Self::ROTATES } {
            // SAFETY: the caller's promise is the same.
            let turns = unsafe { Self::place(address) };
            unroll::<Teams>(|team| turns.barrier(team).init(Size::COUNT * Warpgroup::WARPS));
        }
    }
}

/// One team's place among [`Turns`]. All the team's threads must make the same calls.
#[derive(Debug)]
pub struct Turn<Teams> {
    own: MBarrier,
    next: MBarrier,
    parity: u32,
    /// The pieces of work that other teams get before this one's next.
    until_own: u32,
    teams: Invariant<Teams>,
}

impl<Teams: Count> Turn<Teams> {
    /// Waits until the team before has passed. The first team's first wait returns at once.
    #[inline]
    pub fn wait(&mut self) {
        if const { Teams::COUNT > 1 } {
            self.own.wait(self.parity);
            self.parity ^= 1;
        }
    }

    /// Lets the next team through. Call it once after each [`wait`](Self::wait).
    #[inline]
    pub fn pass(&mut self) {
        if const { Teams::COUNT > 1 } {
            sync_warp();
            self.next.arrive_if(lane_idx() == 0);
        }
    }

    /// Deals a piece of work to the teams in rotation, and says whether this team gets it.
    #[inline]
    pub fn deal(&mut self) -> bool {
        let is_own = Teams::COUNT == 1 || self.until_own == 0;
        self.until_own = if is_own {
            Teams::COUNT as u32
        } else {
            self.until_own
        } - 1;
        is_own
    }
}
