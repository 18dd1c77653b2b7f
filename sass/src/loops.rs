//! The loops in machine code.
//!
//! Addresses do not show them: `ptxas` moves the retry of a wait to the end of a kernel, from where
//! it branches back.

use std::collections::{BTreeMap, BTreeSet};

use crate::Instruction;

/// The instructions that can run between two visits to a header, which is the only way in.
#[derive(Debug)]
pub(crate) struct Loop {
    header: usize,
    body: BTreeSet<usize>,
}

pub(crate) struct Loops<'a> {
    code: &'a [Instruction],
    /// Each instruction's place in an order that only the branches which close a loop go against.
    rank: Vec<usize>,
    loops: Vec<Loop>,
    /// The innermost of them that wait, by their headers.
    retries: BTreeSet<usize>,
}

impl<'a> Loops<'a> {
    /// Those that can be reached from the instruction with the index `start`, but for calls.
    pub(crate) fn from(code: &'a [Instruction], start: usize) -> Self {
        let order = postorder(code, start);
        let (mut rank, mut predecessors) = (vec![0; code.len()], vec![Vec::new(); code.len()]);
        for (place, &index) in order.iter().rev().enumerate() {
            rank[index] = place;
            for &next in &code[index].successors {
                predecessors[next].push(index);
            }
        }
        let closed_at = |&header: &usize| {
            let ends = predecessors[header].iter().copied();
            let mut pending = Vec::from_iter(ends.filter(|&end| rank[end] >= rank[header]));
            let mut body = (!pending.is_empty()).then(|| BTreeSet::from([header]))?;
            while let Some(index) = pending.pop() {
                if rank[index] > rank[header] && body.insert(index) {
                    pending.extend(&predecessors[index]);
                }
            }
            Some(Loop { header, body })
        };
        let loops = order.iter().filter_map(closed_at).collect();
        let mut found = Self {
            code,
            rank,
            loops,
            retries: BTreeSet::new(),
        };
        let retries = found.innermost(|inner| found.count(inner, Instruction::is_wait) > 0);
        found.retries = retries.into_iter().map(Loop::header).collect();
        found
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Loop> {
        self.loops.iter()
    }

    /// The loops that pass a test, and hold no other that does.
    pub(crate) fn innermost(&self, test: impl Fn(&Loop) -> bool) -> Vec<&Loop> {
        let passing = Vec::from_iter(self.loops.iter().filter(|candidate| test(candidate)));
        let is_innermost = |outer: &&Loop| !passing.iter().any(|inner| outer.holds(inner));
        passing.iter().copied().filter(is_innermost).collect()
    }

    pub(crate) fn body(&self, of: &Loop) -> impl Iterator<Item = &'a Instruction> {
        of.body.iter().map(|&index| &self.code[index])
    }

    pub(crate) fn count(&self, of: &Loop, test: fn(&Instruction) -> bool) -> usize {
        self.body(of)
            .filter(|&instruction| test(instruction))
            .count()
    }

    /// The longest way once round a loop that does all its loads and products, and on which every
    /// wait succeeds at once. A loop inside it counts as one trip.
    pub(crate) fn longest_trip(&self, of: &Loop) -> Vec<&'a Instruction> {
        let inside = self.all().filter(|inner| of.holds(inner));
        let retries = Vec::from_iter(inside.filter(|inner| self.retries.contains(&inner.header)));
        let is_retry = |index| retries.iter().any(|retry| retry.body.contains(index));
        let mut from_last = Vec::from_iter(&of.body);
        from_last.sort_by_key(|&&index| std::cmp::Reverse(self.rank[index]));

        // From each instruction to the end of the trip: the way's rank among ways, and its next step.
        // A retry may branch to the header too, so the way with the most work comes first.
        let mut best = BTreeMap::<usize, ((usize, isize, usize), usize)>::new();
        for index in from_last {
            let instruction = &self.code[*index];
            let ways = instruction.successors.iter().filter_map(|&next| {
                let ends = (next == of.header).then_some((0, 0, 0));
                Some((ends.or_else(|| Some(best.get(&next)?.0))?, next))
            });
            if let Some(((work, retries, length), next)) = ways.max() {
                let is_work = instruction.uses_tensor_cores() || instruction.loads_global_memory();
                let way = (
                    work + usize::from(is_work),
                    retries - isize::from(is_retry(index)),
                    length + 1,
                );
                best.insert(*index, (way, next));
            }
        }
        let next = |index: &usize| Some(best[index].1).filter(|&next| next != of.header);
        std::iter::successors(Some(of.header), next)
            .map(|index| &self.code[index])
            .collect()
    }
}

impl Loop {
    pub(crate) fn header(&self) -> usize {
        self.header
    }

    /// Whether another loop lies inside it.
    pub(crate) fn holds(&self, other: &Self) -> bool {
        self.header != other.header && self.body.contains(&other.header)
    }
}

/// The instructions that can run, each after those that a depth-first search reaches from it.
fn postorder(code: &[Instruction], start: usize) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; code.len()]);
    let mut path = Vec::from_iter((start < code.len()).then_some(start));
    while let Some(&index) = path.last() {
        is_seen[index] = true;
        match code[index].successors.iter().find(|&&next| !is_seen[next]) {
            Some(&next) => path.push(next),
            None => order.extend(path.pop()),
        }
    }
    order
}
