//! The issue cycles of the parts of a matrix product that uses `wgmma`.

use serde::Serialize;

use crate::finish::Epilogue;
use crate::path::{NOTHING, Path, Route, Span, loop_spans};
use crate::{Finishes, Gemm, Instruction, gemm};

/// The least cycles that one warp needs for each part of a kernel.
///
/// Each instruction states how long its warp must stall before the next, and a figure here is the
/// sum along a path. It leaves out waits for memory, barriers and the special-function unit, called
/// functions, and the scheduler's other warps. So it is a static count, not a timing.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct IssueCycles {
    /// From the kernel's entry to the producer's first load.
    pub prologue: Option<usize>,
    /// The loop that loads, if it is not the one that multiplies.
    pub producer: Option<Producer>,
    /// One step along K of the loop that multiplies.
    pub consumer: usize,
    /// What an H100's tensor cores need for a step, for all the warpgroups that share it.
    pub tensor: usize,
    /// An estimate of the time that a step's operands take to arrive, at 62.5 bytes a cycle.
    pub load: usize,
    /// From the end of one tile to the next one's first `wgmma`, if a block does several.
    pub tile_start: Option<usize>,
    /// From the end of the main loop to the end of a tile.
    ///
    /// These are the paths that do the most, so they include adding up a tile that is divided along K.
    pub finish: Finishes,
    /// The same for a tile that is not divided.
    pub undivided_finish: Finishes,
}

/// The loop that fills the stages of a pipeline.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Producer {
    /// The cycles of one step along K.
    pub step: usize,
    /// The memory barriers in a trip round it. Each waits for longer than its stall count says.
    pub membars: usize,
}

impl IssueCycles {
    pub(crate) fn count(code: &[Instruction], gemm: &Gemm) -> Option<Self> {
        let loops = loop_spans(code);
        let working = Route::seeking([Instruction::is_wgmma, |next| {
            next.loads_global_memory() || next.is_arrival()
        }]);
        let trips = (loops.iter()).filter_map(|span| working.through(code, span.clone()));
        let (multiplying, others): (Vec<_>, Vec<_>) = trips
            .filter(|trip| trip.has(Instruction::is_wait))
            .partition(|trip| trip.has(Instruction::is_wgmma));
        let consumer = multiplying.first()?;
        let producer = (others.iter()).find(|trip| trip.has(Instruction::loads_global_memory));

        let accumulators = gemm::accumulators(consumer.instructions());
        let products = consumer.instructions().filter_map(Instruction::as_wgmma);
        let tensor: usize = products.map(|product| product.tensor_cycles()).sum();
        let steps = consumer.span();
        let holds_steps = |span: &&Span| span.start() < steps.start() && steps.end() < span.end();
        let tiles = loops.iter().find(holds_steps);
        let epilogue = Epilogue::new(code, steps.end() + 1, tiles, &loops);
        Some(Self {
            prologue: producer.and_then(|trip| prologue(code, trip)),
            producer: producer.map(|trip| Producer {
                step: in_a_step(trip, trip.cycles()),
                membars: trip.count(|next| next.name() == "MEMBAR"),
            }),
            consumer: in_a_step(consumer, consumer.cycles()),
            tensor: in_a_step(consumer, gemm.warpgroups_in_a_step(accumulators) * tensor),
            load: gemm.load_cycles(),
            tile_start: tiles.and_then(|tiles| tile_start(code, tiles)),
            finish: epilogue.finishes(accumulators),
            undivided_finish: epilogue.undivided_finishes(accumulators),
        })
    }
}

/// A loop may be unrolled, but each of its steps waits once.
fn in_a_step(trip: &Path<'_>, cycles: usize) -> usize {
    cycles / trip.count(Instruction::is_wait)
}

/// It is that of the thread which initialises the barriers, since all others wait for that one.
fn prologue(code: &[Instruction], producer: &Path<'_>) -> Option<usize> {
    let (first_load, _) = (producer.steps()).find(|(_, next)| next.loads_global_memory())?;
    let route = Route::seeking([Instruction::initialises_a_barrier, NOTHING]);
    Some(route.through(code, 0..=first_load)?.cycles())
}

fn tile_start(code: &[Instruction], tiles: &Span) -> Option<usize> {
    let first_product = tiles.clone().find(|&index| code[index].is_wgmma())?;
    let path = Route::QUICKEST.through(code, *tiles.start()..=first_product)?;
    Some(path.cycles())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;

    const WAIT: &str = "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R0 #2";
    const WIDE: &str = "HGMMA.64x256x16.F32.BF16 R24, gdesc[UR4], R24";

    fn count(lines: &str, tile: [usize; 3], element_bytes: usize) -> Option<IssueCycles> {
        Code::sketch(lines).issue_cycles(&Gemm {
            tile,
            element_bytes,
            threads: 384,
        })
    }

    /// The finishes of a persistent kernel whose threads have 128 accumulators. The branch that
    /// ends a tile takes no cycles.
    fn finishes(epilogue: &str) -> [Option<usize>; 3] {
        let lines = format!(
            ".tile:; MOV; .step:; {WAIT}; {WIDE}; @P1 BRA `(.step);
             {epilogue}; @P2 BRA `(.tile) #0; EXIT"
        );
        let found = count(&lines, [128, 256, 64], 2).unwrap().finish;
        [found.plain, found.bias_relu, found.bias_gelu]
    }

    #[test]
    fn each_part_of_a_warp_specialised_kernel_is_counted() {
        let lines = format!(
            "S2R #3; @P0 BRA `(.roles); SYNCS.EXCH.64 #10; .roles:; @P0 BRA `(.produce);
             .tile:; @P3 BRA `(.step); IMAD #9;
             .step:; {WAIT}; @!P0 BRA `(.retry); .ready:; {WIDE}; {WIDE};
             @P4 BRA `(.released); SYNCS.ARRIVE.TRANS64 #4; .released:; @P1 BRA `(.step);
             F2FP.BF16 #6; UTMASTG.2D; @P2 BRA `(.tile); EXIT;
             .produce:; {WAIT}; UTMALDG.2D #5; MEMBAR.ALL.CTA #6; {WAIT}; UTMALDG.2D #5;
             @P1 BRA `(.produce) #2; EXIT;
             .retry:; {WAIT}; @!P0 BRA `(.retry); BRA `(.ready)"
        );
        let finish = Finishes {
            plain: Some(8),
            bias_relu: None,
            bias_gelu: None,
        };
        let expected = IssueCycles {
            prologue: Some(3 + 1 + 10 + 1 + 2 + 5),
            // Its trip of 22 cycles is two steps.
            producer: Some(Producer {
                step: 11,
                membars: 1,
            }),
            consumer: 11,
            tensor: 2 * 2 * 128,
            // 24,576 bytes.
            load: 393,
            tile_start: Some(5),
            finish,
            undivided_finish: finish,
        };
        assert_eq!(count(&lines, [128, 256, 32], 2), Some(expected));
    }

    #[test]
    fn the_tensor_time_follows_the_tile_the_width_and_where_a_is() {
        let two =
            "HGMMA.64x64x16.F32 R24, gdesc[UR4], R24; HGMMA.64x64x16.F32 R56, gdesc[UR8], R56";
        let half = "QGMMA.64x128x32.F32.E4M3.E4M3 R24, gdesc[UR4], RZ";
        for (products, [rows, columns], expected) in [
            // In a ping-pong kernel, one of the block's two consumers has the step.
            (WIDE, [64, 256], 128),
            ("HGMMA.64x112x16.F32 R24, gdesc[UR4], R24", [256, 112], 224),
            // With A and B swapped.
            ("HGMMA.64x112x16.F32 R24, gdesc[UR4], R24", [112, 256], 224),
            ("HGMMA.64x16x16.F32 R24, gdesc[UR4], R24", [64, 16], 20),
            ("HGMMA.64x16x16.F32 R24, R4, gdesc[UR4], R24", [64, 16], 8),
            (
                "HGMMA.64x96x8.F32.TF32 R24, gdesc[UR4], R24",
                [192, 96],
                144,
            ),
            (
                "IGMMA.64x128x32.S8.S8 R24, gdesc[UR4], R24",
                [128, 128],
                128,
            ),
            (two, [128, 64], 64),
            // Each of two warpgroups takes its columns in halves.
            (&[half, half].join("; "), [128, 256], 256),
        ] {
            let lines = format!(".step:; {WAIT}; {products}; @P1 BRA `(.step); EXIT");
            let found = count(&lines, [rows, columns, 16], 2).unwrap();
            assert_eq!(found.tensor, expected, "{products}");
            assert_eq!((found.producer, found.tile_start), (None, None));
        }
    }

    #[test]
    fn the_load_time_follows_the_bytes_of_a_step() {
        let lines = format!(".step:; {WAIT}; {WIDE}; @P1 BRA `(.step); EXIT");
        let load = |depth, bytes| count(&lines, [128, 256, depth], bytes).unwrap().load;
        assert_eq!([load(64, 2), load(32, 4), load(64, 1)], [786, 786, 393]);
    }

    #[test]
    fn only_a_loop_that_waits_and_runs_wgmma_is_counted() {
        for step in [format!("{WAIT}; DMMA.16x8x8 R4, R8"), WIDE.to_owned()] {
            let lines = format!(".step:; {step}; @P1 BRA `(.step); EXIT");
            assert_eq!(count(&lines, [64, 256, 16], 2), None);
        }
        assert_eq!(count("", [0; 3], 0), None);
    }

    #[test]
    fn each_finish_takes_its_own_branches() {
        let found = finishes(
            "@P0 BRA `(.activate); FADD #2; .activate:;
             BRXU UR4 (*\"BRANCH_TARGETS .relu,.gelu,.store\"*);
             .relu:; FMNMX #4; BRA `(.store); .gelu:; FADD #8; MUFU.EX2 #8;
             .store:; @P1 BRA `(.narrow); F2FP.BF16 #5; STG.E.128; BRA `(.end); .narrow:; STG.E; .end:",
        );
        assert_eq!(found, [Some(10), Some(17), Some(28)]);
        let in_the_conversion = finishes("FADD; F2FP.RELU.BF16 #2");
        assert_eq!(in_the_conversion, [Some(3), Some(3), None]);
    }

    #[test]
    fn an_undivided_tile_skips_the_exchange_of_parts() {
        let lines = format!(
            ".tile:; MOV; .step:; {WAIT}; {WIDE}; @P1 BRA `(.step);
             @P0 BRA `(.whole); STG.E.128 #10; BAR.RED.OR; FADD #10; .whole:;
             @P0 BRA `(.store); SHFL.IDX #2; FADD; FMNMX; .store:; F2FP; @P2 BRA `(.tile) #0; EXIT"
        );
        let found = count(&lines, [128, 256, 64], 2).unwrap();
        let both = [found.finish, found.undivided_finish].map(|own| [own.plain, own.bias_relu]);
        assert_eq!(both, [[Some(24), Some(28)], [Some(3), Some(7)]]);
    }

    #[test]
    fn a_loop_through_shared_memory_repeats_until_it_has_moved_the_accumulators() {
        // The outer loop stores 32 words in a trip, and the inner one loads 2.
        let stores = ["STS.128"; 8].join("; ");
        let found = finishes(&format!(
            "MOV; .band:; {stores}; .pair:; LDS.64; F2FP; @P0 BRA `(.pair); @P1 BRA `(.band)"
        ));
        assert_eq!(found[0], Some(1 + 4 * 9 + 64 * 3));
    }

    #[test]
    fn a_block_of_one_tile_finishes_at_the_first_exit_that_has_stored_it() {
        let lines = format!(
            ".step:; {WAIT}; {WIDE}; @P1 BRA `(.step);
             @P0 EXIT; STG.E.128 #4; @P2 EXIT; MOV #9; EXIT"
        );
        let found = count(&lines, [64, 256, 16], 2).unwrap();
        assert_eq!(found.finish.plain, Some(6));
    }

    /// There are 2²⁰⁰⁰ paths here.
    #[test]
    fn a_branch_for_every_element_is_no_burden() {
        let element = |index| format!("@P0 BRA `(.{index}); FADD; FMNMX; .{index}:; F2FP");
        let found = finishes(&Vec::from_iter((0..2000).map(element)).join(";"));
        assert_eq!(found, [Some(4000), Some(8000), None]);
    }
}
