//! Gives a module's variables their addresses and first values.

use super::SHARED_START;
use crate::program::{Constant, FUNCTION_WINDOW, Program, Space};
use crate::{Entry, Error, Memory, Module};

/// The addresses of the module's global and constant variables, which its first launch allocates.
pub(super) fn load(module: &Module, memory: &mut Memory) -> Result<Vec<u64>, Error> {
    if let Some(addresses) = memory.modules.get(&module.id) {
        return Ok(addresses.clone());
    }
    let variables = &module.program.variables;
    let mut addresses = vec![0; variables.len()];
    let in_memory = || {
        variables
            .iter()
            .enumerate()
            .filter(|(_, variable)| variable.space != Space::Shared)
    };
    for (index, variable) in in_memory() {
        addresses[index] = memory.allocate(variable.size.unwrap_or(0))?;
    }
    for (index, variable) in in_memory() {
        let mut bytes = vec![0; variable.size.unwrap_or(0) as usize];
        for (element, &(constant, shift)) in bytes
            .chunks_mut(variable.element_bytes)
            .zip(&variable.initial)
        {
            element.copy_from_slice(
                &(link(constant, &addresses) >> shift).to_le_bytes()[..element.len()],
            );
        }
        memory.write(addresses[index], &bytes)?;
    }
    memory.modules.insert(module.id, addresses.clone());
    Ok(addresses)
}

/// The value of a constant that is the same for every thread.
pub(crate) fn link(constant: Constant, addresses: &[u64]) -> u64 {
    match constant {
        Constant::Value(value) => value,
        Constant::Variable { index, offset } => addresses[index].wrapping_add(offset),
        Constant::Function(index) => FUNCTION_WINDOW + 16 * index as u64,
        Constant::Frame(_) | Constant::Special(..) => 0,
    }
}

/// Lays out the shared variables that `entry` can reach, and returns the bytes before the dynamic part.
pub(super) fn place_shared(program: &Program, entry: &Entry, addresses: &mut [u64]) -> u64 {
    let mut functions = vec![false; program.functions.len()];
    let mut variables = vec![false; program.variables.len()];
    let mut pending = vec![Constant::Function(entry.function)];
    while let Some(constant) = pending.pop() {
        match constant {
            Constant::Function(index) if !std::mem::replace(&mut functions[index], true) => {
                pending.extend(
                    program.functions[index]
                        .constants
                        .iter()
                        .map(|&(_, constant)| constant),
                );
            }
            Constant::Variable { index, .. } if !std::mem::replace(&mut variables[index], true) => {
                pending.extend(
                    program.variables[index]
                        .initial
                        .iter()
                        .map(|&(constant, _)| constant),
                );
            }
            _ => {}
        }
    }
    let shared = program
        .variables
        .iter()
        .enumerate()
        .filter(|&(index, variable)| variables[index] && variable.space == Space::Shared);
    let (dynamic, fixed): (Vec<_>, Vec<_>) =
        shared.partition(|(_, variable)| variable.size.is_none());
    let mut end = u64::from(SHARED_START);
    for (index, variable) in fixed {
        addresses[index] = end.next_multiple_of(variable.alignment);
        end = addresses[index] + variable.size.unwrap_or(0);
    }
    end = dynamic.iter().fold(end, |end, (_, variable)| {
        end.next_multiple_of(variable.alignment.max(16))
    });
    dynamic
        .into_iter()
        .for_each(|(index, _)| addresses[index] = end);
    end - u64::from(SHARED_START)
}
