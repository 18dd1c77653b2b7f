//! Paths that run forwards through machine code, in the order of addresses.
//!
//! `ptxas` moves the retry of a wait to the end of a kernel, from where it branches back. So on
//! such a path every wait succeeds at once, and a loop runs once at most.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use crate::Instruction;

/// The indices of a stretch of instructions.
pub(crate) type Span = RangeInclusive<usize>;

/// A kind of instruction.
pub(crate) type Kind = fn(&Instruction) -> bool;

/// Which of the paths through a span is meant. Among equals it is the one of fewest cycles.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    /// It has as many as it can of the first kind, and then of the second.
    pub(crate) seeks: [Kind; 2],
    pub(crate) avoids: Kind,
}

pub(crate) const NOTHING: Kind = |_| false;

/// Instructions that run one after another.
pub(crate) struct Path<'a> {
    code: &'a [Instruction],
    indices: Vec<usize>,
}

/// How well a path suits a route: the greater, the better.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
struct Merit {
    sought: [usize; 2],
    cycles: Reverse<usize>,
}

impl Route {
    pub(crate) const QUICKEST: Self = Self::seeking([NOTHING; 2]);

    pub(crate) const fn seeking(seeks: [Kind; 2]) -> Self {
        let avoids = NOTHING;
        Self { seeks, avoids }
    }

    /// The best path from the first instruction of a span to its last, in time linear in the span.
    pub(crate) fn through(self, code: &[Instruction], span: Span) -> Option<Path<'_>> {
        let (first, last) = span.clone().into_inner();
        // For each instruction from which the last can be reached: the best way, and its next step.
        let mut onward = vec![None::<(Merit, Option<usize>)>; last.checked_sub(first)? + 1];
        for index in span.rev() {
            let instruction = &code[index];
            let ahead = (instruction.successors.iter()).filter(|&&next| next > index);
            let ways =
                ahead.filter_map(|&next| Some(((*onward.get(next - first)?)?.0, Some(next))));
            let end = (index == last).then(Default::default);
            if let Some((rest, next)) = end.or_else(|| ways.max())
                && !(self.avoids)(instruction)
            {
                onward[index - first] = Some((self.prepend(instruction, rest), next));
            }
        }
        onward[0]?;
        let indices = std::iter::successors(Some(first), |index| onward[index - first]?.1);
        let indices = indices.collect();
        Some(Path { code, indices })
    }

    fn prepend(self, instruction: &Instruction, mut merit: Merit) -> Merit {
        for (count, is_sought) in merit.sought.iter_mut().zip(self.seeks) {
            *count += usize::from(is_sought(instruction));
        }
        merit.cycles.0 += instruction.stall();
        merit
    }
}

impl<'a> Path<'a> {
    /// Each instruction with its index.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (usize, &'a Instruction)> {
        self.indices.iter().map(|&index| (index, &self.code[index]))
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &'a Instruction> {
        self.steps().map(|(_, instruction)| instruction)
    }

    pub(crate) fn span(&self) -> Span {
        self.indices[0]..=self.indices[self.indices.len() - 1]
    }

    pub(crate) fn count(&self, kind: Kind) -> usize {
        self.instructions().filter(|&next| kind(next)).count()
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.instructions().any(kind)
    }

    pub(crate) fn cycles(&self) -> usize {
        self.instructions().map(Instruction::stall).sum()
    }
}

/// The span from each backward branch's target to the branch, inner loops before outer ones.
///
/// The branch back from a retry is left out, since no path leads from its target to it.
pub(crate) fn loop_spans(code: &[Instruction]) -> Vec<Span> {
    let backward = code.iter().enumerate().flat_map(|(index, instruction)| {
        let targets = instruction.successors.iter();
        targets.filter_map(move |&target| (target <= index).then_some(target..=index))
    });
    let is_loop = |span: &Span| Route::QUICKEST.through(code, span.clone()).is_some();
    let mut spans = Vec::from_iter(backward.filter(is_loop));
    spans.sort_by_key(|span| span.end() - span.start());
    spans
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;

    #[test]
    fn a_route_seeks_and_avoids_before_it_saves_cycles() {
        let code = Code::sketch(
            "@P0 BRA `(.join); @P1 BRA `(.other); FADD #4; MUFU.EX2 #4; BRA `(.join);
             .other:; FADD #15; .join:; EXIT",
        );
        let cycles = |route: Route| Some(route.through(code.instructions(), 0..=6)?.cycles());
        let adding = Route::seeking([|next| next.name() == "FADD", NOTHING]);
        let without = |avoids| Route { avoids, ..adding };
        assert_eq!(cycles(Route::QUICKEST), Some(2));
        assert_eq!(cycles(adding), Some(12));
        assert_eq!(cycles(without(|next| next.name() == "MUFU")), Some(18));
        assert_eq!(cycles(without(|next| next.name() == "EXIT")), None);
    }

    #[test]
    fn the_way_back_from_a_retry_is_no_loop() {
        let code = Code::sketch(
            ".step:; SYNCS.PHASECHK; @!P0 BRA `(.retry); .ready:; MOV; @P1 BRA `(.step); EXIT;
             .retry:; SYNCS.PHASECHK; @!P0 BRA `(.retry); BRA `(.ready)",
        );
        assert_eq!(loop_spans(code.instructions()), [5..=6, 0..=3]);
    }
}
