//! Ranks instructions so that diverged lanes meet again, however the compiler ordered the blocks.
//!
//! A warp runs its lowest-ranked path first. Ranks follow the control flow, and put all of a loop
//! before what follows it, so a path that is ahead waits where the others will join it.

use crate::program::{Control, Instruction, MbarrierOp, Op};

pub(super) fn rank(code: &mut [Instruction], start: u32) {
    let successors: Vec<Vec<usize>> = (0..code.len())
        .map(|index| successors(code, index, start))
        .collect();
    let order = reverse_postorder(&successors);
    let mut position = vec![usize::MAX; code.len()];
    let mut predecessors = vec![Vec::new(); code.len()];
    for (place, &node) in order.iter().enumerate() {
        position[node] = place;
        successors[node]
            .iter()
            .for_each(|&next| predecessors[next].push(node));
    }

    // Each key lists the headers of the loops around an instruction, outermost first.
    let mut keys: Vec<Vec<usize>> = vec![Vec::new(); code.len()];
    for (place, &header) in order.iter().enumerate() {
        let mut pending = predecessors[header].clone();
        while let Some(node) = pending.pop() {
            if position[node] > place && keys[node].last() != Some(&place) {
                keys[node].push(place);
                pending.extend(&predecessors[node]);
            }
        }
        keys[header].push(place);
        // Only a jump back makes it a loop's header, and so a part of that loop.
        code[header].loop_depth = u32::from(
            predecessors[header]
                .iter()
                .any(|&node| position[node] >= place),
        );
    }

    let mut ranked = order.clone();
    ranked.sort_by_key(|&node| &keys[node]);
    for (place, &node) in ranked.iter().enumerate() {
        let rank = 2 * place as u32;
        code[node].rank = rank;
        code[node].loop_depth += keys[node].len() as u32 - 1;
        keys[node]
            .iter()
            .for_each(|&header| code[order[header]].loop_rank = rank + 1);
    }
}

/// Marks the tests of mbarriers whose failure leads straight back to them.
pub(super) fn mark_retries(code: &mut [Instruction], start: u32) {
    for index in 0..code.len() {
        let Op::Mbarrier(_, MbarrierOp::Wait { .. }, _) = code[index].op else {
            continue;
        };
        let (result, mut next) = (code[index].targets[0], index + 1);
        // Compilers branch back on failure, or onwards on success and then back.
        for _ in 0..2 {
            let Some(Instruction {
                op: Op::Control(Control::Branch(target)),
                guard,
                ..
            }) = code.get(next)
            else {
                break;
            };
            next = match guard {
                Some(guard) if guard.register != result => break,
                Some(guard) if !guard.negated => next + 1,
                _ => (target - start) as usize,
            };
        }
        code[index].is_retried = next == index;
    }
}

fn successors(code: &[Instruction], index: usize, start: u32) -> Vec<usize> {
    let jumps = match &code[index].op {
        Op::Control(Control::Branch(target)) => std::slice::from_ref(target),
        Op::Control(Control::IndexedBranch(targets)) => targets,
        Op::Control(Control::Return | Control::Exit | Control::Trap) => &[],
        _ => return vec![index + 1],
    };
    let falls_through = code[index].guard.map(|_| index + 1);
    jumps
        .iter()
        .map(|target| (target - start) as usize)
        .chain(falls_through)
        .collect()
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut seen = vec![false; successors.len()];
    let mut order = Vec::new();
    let mut stack = vec![(0, successors[0].iter())];
    seen[0] = true;
    while let Some((node, rest)) = stack.last_mut() {
        if let Some(&next) = rest.find(|&&next| !seen[next]) {
            seen[next] = true;
            stack.push((next, successors[next].iter()));
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order.reverse();
    order
}
