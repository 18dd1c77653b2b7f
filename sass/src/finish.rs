//! The issue cycles of a tile's finish, or epilogue.
//!
//! One kernel has many finishes, behind branches. Each is known by the instructions that it needs.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Instruction;
use crate::path::{Kind, NOTHING, Path, Route, Span};

/// The cycles from the end of the main loop to the end of a tile, with a 16-bit result where the
/// kernel can give one. Each is absent if no path has that finish's instructions.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finishes {
    /// The path with the most conversions and wide stores, and no exponential.
    pub plain: Option<usize>,
    /// The path with the most additions and maxima, and no exponential.
    pub bias_relu: Option<usize>,
    /// The path with the most additions and exponentials.
    pub bias_gelu: Option<usize>,
}

/// The code between a main loop and the end of its tile.
pub(crate) struct Epilogue<'a> {
    code: &'a [Instruction],
    start: usize,
    /// The instructions with which a tile may end.
    ends: Vec<usize>,
    /// Those within it.
    loops: Vec<&'a Span>,
}

impl<'a> Epilogue<'a> {
    /// It runs from `start` to the end of the loop over tiles, or to an exit if there is none.
    pub(crate) fn new(
        code: &'a [Instruction],
        start: usize,
        tiles: Option<&Span>,
        loops: &'a [Span],
    ) -> Self {
        let exits = (start..code.len()).filter(|&index| code[index].name() == "EXIT");
        let is_inside = |span: &&Span| {
            start <= *span.start() && tiles.is_none_or(|tiles| span.end() <= tiles.end())
        };
        Self {
            code,
            start,
            ends: tiles.map_or_else(|| exits.collect(), |tiles| vec![*tiles.end()]),
            loops: loops.iter().filter(is_inside).collect(),
        }
    }

    /// For threads that have this many accumulators each.
    pub(crate) fn finishes(&self, accumulators: usize) -> Finishes {
        let relu_work: Kind = |next| is_addition(next) || is_maximum(next);
        let gelu_work: Kind = |next| is_addition(next) || is_exponential(next);
        self.along(
            [relu_work, gelu_work],
            [is_exponential, NOTHING],
            accumulators,
        )
    }

    /// The same on paths that exchange no partial sums, and with the bias that takes most shuffles.
    pub(crate) fn undivided_finishes(&self, accumulators: usize) -> Finishes {
        let relu_work: Kind = |next| is_addition(next) || is_maximum(next) || next.name() == "SHFL";
        let gelu_work: Kind =
            |next| is_addition(next) || is_exponential(next) || next.name() == "SHFL";
        let not_simple: Kind = |next| is_exponential(next) || is_vote(next);
        self.along([relu_work, gelu_work], [not_simple, is_vote], accumulators)
    }

    /// `avoids` is for the finishes without GELU, and for that with it.
    fn along(
        &self,
        [relu_work, gelu_work]: [Kind; 2],
        avoids: [Kind; 2],
        accumulators: usize,
    ) -> Finishes {
        let finish = |needs: Kind, work: Kind, avoids: Kind| {
            let path = self.path(work, avoids).filter(|path| path.has(needs))?;
            Some(self.cycles(&path, accumulators))
        };
        Finishes {
            plain: finish(is_output, is_output, avoids[0]),
            bias_relu: finish(is_maximum, relu_work, avoids[0]),
            bias_gelu: finish(is_exponential, gelu_work, avoids[1]),
        }
    }

    fn path(&self, work: Kind, avoids: Kind) -> Option<Path<'a>> {
        let seeks = [work, is_output];
        let to_end = |&end| Route { seeks, avoids }.through(self.code, self.start..=end);
        // An early exit stores less. Of those that store as much, this takes the first.
        let paths = self.ends.iter().rev().filter_map(to_end);
        paths.max_by_key(|path| path.count(is_output))
    }

    /// A finish that goes through shared memory does so in loops, whose trips the code does not
    /// state. Those of one depth are taken to run until they have moved every accumulator.
    fn cycles(&self, path: &Path<'_>, accumulators: usize) -> usize {
        let mut by_depth = BTreeMap::<usize, (usize, usize)>::new();
        for (index, instruction) in path.steps() {
            let around = self.loops.iter().filter(|span| span.contains(&index));
            let (cycles, words) = by_depth.entry(around.count()).or_default();
            *cycles += instruction.stall();
            *words += shared_words(instruction);
        }
        let repeated = |(depth, (cycles, words))| match (depth, words) {
            (0, _) | (_, 0) => cycles,
            _ => cycles * usize::max(accumulators / words, 1),
        };
        by_depth.into_iter().map(repeated).sum()
    }
}

/// Whether it packs results or stores them widely.
fn is_output(instruction: &Instruction) -> bool {
    matches!(instruction.name(), "F2FP" | "UTMASTG" | "UTMAREDG")
        || instruction.opcode().starts_with("STG.E.128")
}

/// A barrier that reduces, by which a warpgroup learns whether its part of a tile was the last.
fn is_vote(instruction: &Instruction) -> bool {
    instruction.name() == "BAR" && instruction.has_modifier("RED")
}

fn is_addition(instruction: &Instruction) -> bool {
    instruction.name() == "FADD"
}

/// Whether it is one of the ways to write ReLU.
fn is_maximum(instruction: &Instruction) -> bool {
    matches!(instruction.name(), "FSEL" | "FMNMX") || instruction.has_modifier("RELU")
}

fn is_exponential(instruction: &Instruction) -> bool {
    instruction.name() == "MUFU" && ["EX2", "TANH"].iter().any(|f| instruction.has_modifier(f))
}

/// The 32-bit words that it moves for each thread, to or from shared memory.
fn shared_words(instruction: &Instruction) -> usize {
    match instruction.name() {
        "LDS" | "STS" if instruction.has_modifier("128") => 4,
        "LDS" | "STS" if instruction.has_modifier("64") => 2,
        "LDS" | "STS" => 1,
        _ => 0,
    }
}
