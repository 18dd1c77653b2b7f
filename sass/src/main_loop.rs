//! What a product's main loop issues.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::instruction::count_by_name;
use crate::loops::{Loop, Loops};
use crate::{Gemm, Instruction, gemm};

const WARPS_IN_A_GROUP: usize = 4;

/// The loop over K. In a warp-specialised kernel it is two: the consumers' and the producer's.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct MainLoop {
    /// The instruction that multiplies, such as `HGMMA.64x256x16.F32.BF16`.
    pub product: String,
    /// How many of them a trip has.
    pub products: usize,
    /// The loop that has them.
    pub multiplying: Trip,
    /// The loop that loads, if that is another.
    pub producer: Option<Trip>,
    /// All that a block's warps issue in their loops, over the products among it.
    pub instructions_per_product: f64,
    /// The opcodes by which both loops read global memory.
    pub global_loads: BTreeSet<String>,
}

/// One trip round a loop.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Trip {
    /// The warps that run it in one step along K.
    pub warps: usize,
    /// How many each of them issues.
    pub instructions: usize,
    /// How many of those have each name.
    pub by_name: BTreeMap<String, usize>,
    /// Their texts, in order.
    #[serde(skip)]
    pub listing: Vec<String>,
    /// One for each step along K, which tells how far the loop is unrolled.
    #[serde(skip)]
    waits: usize,
}

impl MainLoop {
    pub(crate) fn find(code: &[Instruction], gemm: &Gemm) -> Option<Self> {
        let is_product = if code.iter().any(Instruction::uses_tensor_cores) {
            Instruction::uses_tensor_cores
        } else {
            Instruction::is_multiply_add
        };
        let loops = Loops::from(code, 0);
        let has = |candidate: &Loop, test| loops.count(candidate, test) > 0;
        // An activation has multiply-adds too, but its loop has no barrier.
        let main = (loops.innermost(|candidate| has(candidate, is_product)))
            .into_iter()
            .max_by_key(|candidate| {
                let has_barrier = has(candidate, |next| next.name() == "BAR" || next.is_wait());
                (has_barrier, loops.count(candidate, is_product))
            })?;
        // Consumers may load scales into their registers, but they fill no stage.
        let fills_a_stage = |next: &Instruction| next.is_bulk_load() || next.name() == "LDGSTS";
        let produces = |candidate: &Loop| {
            !has(main, fills_a_stage)
                && candidate.header() != main.header()
                && !candidate.holds(main)
                && has(candidate, Instruction::is_wait)
                && has(candidate, Instruction::loads_global_memory)
        };
        let producer = (loops.innermost(produces).into_iter())
            .max_by_key(|candidate| loops.count(candidate, Instruction::loads_global_memory));

        let loads = Vec::from_iter(
            (producer.into_iter().chain([main]))
                .flat_map(|found| loops.body(found))
                .filter(|instruction| instruction.loads_global_memory()),
        );
        let warps = gemm.threads.div_ceil(32);
        let consumers = match producer {
            Some(_) => warps.saturating_sub(1) / WARPS_IN_A_GROUP * WARPS_IN_A_GROUP,
            None => warps,
        };
        // One thread starts the bulk copies, while the rest of its group waits.
        let by_threads = |next: &Instruction| next.loads_global_memory() && !next.is_bulk_load();
        let producers = match producer {
            Some(found) if has(found, by_threads) => warps - consumers,
            _ => 1,
        };

        let trip = loops.longest_trip(main);
        let products = Vec::from_iter(trip.iter().filter(|next| is_product(next)));
        // The consumers of a ping-pong kernel take turns, so not all have a part in a step.
        let sharing = match gemm::accumulators(trip.iter().copied()) {
            0 => consumers,
            count => consumers.min(WARPS_IN_A_GROUP * gemm.warpgroups_in_a_step(count)),
        };
        let multiplying = Trip::new(&trip, sharing);
        let producer = producer.map(|found| Trip::new(&loops.longest_trip(found), producers));
        let issued =
            multiplying.issued_in_a_step() + producer.as_ref().map_or(0.0, Trip::issued_in_a_step);
        Some(Self {
            product: products.first()?.opcode().to_owned(),
            products: products.len(),
            instructions_per_product: issued / multiplying.in_a_step(products.len()),
            multiplying,
            producer,
            global_loads: loads.iter().map(|load| load.opcode().to_owned()).collect(),
        })
    }
}

impl Trip {
    fn new(instructions: &[&Instruction], warps: usize) -> Self {
        Self {
            warps,
            instructions: instructions.len(),
            by_name: count_by_name(instructions),
            listing: instructions
                .iter()
                .map(|next| next.text().to_owned())
                .collect(),
            waits: instructions.iter().filter(|next| next.is_wait()).count(),
        }
    }

    /// What a count for one warp's trip comes to for all its warps in one step.
    fn in_a_step(&self, count: usize) -> f64 {
        (count * self.warps) as f64 / self.waits.max(1) as f64
    }

    fn issued_in_a_step(&self) -> f64 {
        self.in_a_step(self.instructions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;

    fn find(lines: &str, threads: usize) -> Option<MainLoop> {
        Code::sketch(lines).main_loop(&Gemm {
            tile: [128, 128, 16],
            element_bytes: 2,
            threads,
        })
    }

    #[test]
    fn the_longer_arm_of_a_branch_counts_and_the_outer_loop_does_not() {
        let found = find(
            "MOV; .tile:; MOV; .step:; BAR.SYNC; @P0 BRA `(.edge); LDGSTS.E.128; BRA `(.join);
             .edge:; ISETP; SEL; LDGSTS.E.64; .join:; HMMA.16816; HMMA.16816; @P1 BRA `(.step);
             STG; @P2 BRA `(.tile); EXIT",
            256,
        )
        .unwrap();
        assert_eq!((found.multiplying.instructions, found.products), (8, 2));
        assert_eq!(found.instructions_per_product, 4.0);
        assert_eq!(
            Vec::from_iter(found.global_loads),
            ["LDGSTS.E.128", "LDGSTS.E.64"]
        );
    }

    #[test]
    fn a_producer_counts_by_its_warps_and_a_retry_does_not() {
        let kernel = |load: &str| {
            format!(
                "@P0 BRA `(.consume);
                 .produce:; SYNCS.PHASECHK; @!P0 BRA `(.produce); {load};
                 .again:; SYNCS.PHASECHK; @!P0 BRA `(.again); {load}; MOV; @P1 BRA `(.produce); EXIT;
                 .consume:; SYNCS.PHASECHK; @!P0 BRA `(.retry); .ready:; HGMMA; BRA.U UP0, `(.consume); EXIT;
                 .retry:; SYNCS.PHASECHK; @!P0 BRA `(.retry); BRA `(.ready)"
            )
        };
        // Eight consumers issue 4 in a step. The producer's 8 are two steps.
        for (load, expected) in [("UTMALDG.2D", 4.5), ("LDGSTS.E.128", 6.0)] {
            let found = find(&kernel(load), 384).unwrap();
            assert_eq!(found.multiplying.instructions, 4);
            assert_eq!(found.producer.unwrap().instructions, 8);
            assert_eq!(found.instructions_per_product, expected);
        }
    }

    #[test]
    fn consumers_that_load_scales_still_have_a_producer() {
        let lines =
            "@P0 BRA `(.consume); .produce:; SYNCS.PHASECHK; UTMALDG.2D; @P1 BRA `(.produce); EXIT;
             .consume:; LDG.E; LDG.E; SYNCS.PHASECHK; QGMMA; @P1 BRA `(.consume); EXIT";
        let found = find(lines, 384).unwrap();
        let producer = found.producer.unwrap();
        assert_eq!((producer.warps, producer.instructions), (1, 3));
        assert_eq!(found.multiplying.warps, 8);
    }

    #[test]
    fn consumers_that_take_turns_do_not_share_a_step() {
        let lines = "@P0 BRA `(.consume); .produce:; SYNCS.PHASECHK; UTMALDG.2D; @P1 BRA `(.produce); EXIT;
             .consume:; SYNCS.PHASECHK; HGMMA.64x128x16 R24, gdesc[UR4], R24; @P1 BRA `(.consume); EXIT";
        let sharing = |threads| find(lines, threads).unwrap().multiplying.warps;
        assert_eq!([sharing(384), sharing(640)], [8, 8]);
    }

    #[test]
    fn an_epilogue_is_not_taken_for_the_main_loop() {
        let found = find(
            ".step:; BAR.SYNC; FFMA; @P0 BRA `(.step); .drain:; FFMA; FFMA; @P0 BRA `(.drain); EXIT",
            32,
        );
        assert_eq!(found.unwrap().products, 1);
        assert!(find("FFMA; EXIT", 32).is_none());
    }
}
