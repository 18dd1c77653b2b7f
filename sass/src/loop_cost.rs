//! What any loop issues.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Instruction;
use crate::instruction::count_by_name;
use crate::loops::{Loop, Loops};

const INSTRUCTION_BYTES: usize = 16;
/// The retry of a wait may work out its barrier's address and phase again.
const LONGEST_RETRY: usize = 8;

/// What one warp issues in one trip round a loop.
///
/// The trip is the longest that does all the loop's loads and products. Every wait on it succeeds
/// at once, an inner loop runs once, and a call counts as one instruction.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct LoopCost {
    /// That of its first instruction, as `nvdisasm` lists it.
    pub address: usize,
    /// The loops that are around it.
    pub depth: usize,
    /// Whether it does nothing but wait on an `mbarrier`.
    pub only_waits: bool,
    /// The instructions of a trip.
    pub instructions: usize,
    /// The sum of their [stalls](Instruction::stall), which leaves out every wait for memory.
    pub issue_cycles: usize,
    /// How many of them have each name.
    pub by_name: BTreeMap<String, usize>,
    /// Their texts, in order.
    #[serde(skip)]
    pub listing: Vec<String>,
}

impl LoopCost {
    /// Those of the function whose first instruction has the index `start`.
    pub(crate) fn all(code: &[Instruction], start: usize) -> Vec<Self> {
        let loops = Loops::from(code, start);
        let cost = |found: &Loop| {
            let trip = loops.longest_trip(found);
            let works = |next: &Instruction| {
                next.uses_tensor_cores() || next.loads_global_memory() || next.is_arrival()
            };
            Self {
                address: found.header() * INSTRUCTION_BYTES,
                depth: loops.all().filter(|outer| outer.holds(found)).count(),
                only_waits: loops.count(found, Instruction::is_wait) == 1
                    && loops.count(found, works) == 0
                    && trip.len() <= LONGEST_RETRY,
                instructions: trip.len(),
                issue_cycles: trip.iter().map(|next| next.stall()).sum(),
                by_name: count_by_name(&trip),
                listing: trip.iter().map(|next| next.text().to_owned()).collect(),
            }
        };
        loops.all().map(cost).collect()
    }
}

#[test]
fn every_loop_is_counted_with_those_of_called_functions() {
    let code = crate::Code::sketch(
        "kernel:; MOV; .tile:; MOV #2; .step:; LDG #4; @P0 BRA `(.skip); FADD #8; .skip:;
         SYNCS.PHASECHK; @!P0 BRA `(.retry); .ready:; @P1 BRA `(.step) #5;
         CALL.REL `($kernel$called); @P2 BRA `(.tile); EXIT;
         .retry:; SYNCS.PHASECHK #2; @!P0 BRA `(.retry); BRA `(.ready);
         $kernel$called:; .inner:; IMAD #6; @P0 BRA `(.inner); RET.REL R2 `(kernel);
         .end:; BRA `(.end)",
    );
    let found = code.loops().into_iter().map(|own| {
        let figures = [own.address, own.depth, own.instructions, own.issue_cycles];
        (figures, own.only_waits)
    });
    let expected = [
        ([0x10, 0, 9, 24], false),
        ([0x20, 1, 6, 20], false),
        ([0xb0, 2, 2, 3], true),
        ([0xe0, 0, 2, 7], false),
    ];
    assert_eq!(Vec::from_iter(found), expected);
}
