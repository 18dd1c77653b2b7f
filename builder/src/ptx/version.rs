//! The version of PTX that inline assembly needs, which rustc does not know.

use std::collections::HashMap;

use tilewright_isa::{Feature, Target, Version};

use super::module::Module;
use super::statement::words;

/// Remembers each answer. All the items of a module have one target.
pub(super) struct Versions<'a> {
    module: &'a Module,
    items: HashMap<usize, Version>,
    features: HashMap<&'a str, Version>,
}

impl<'a> Versions<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        Self {
            module,
            items: HashMap::new(),
            features: HashMap::new(),
        }
    }

    /// The lowest version that has all that the item at this position uses.
    pub(super) fn of(&mut self, position: usize, target: Target) -> Version {
        *self.items.entry(position).or_insert_with(|| {
            let mut version = Version::default();
            let mut note = |text: &'a str| {
                // On the builder's targets, no count of operands needs more than 8.0.
                let find = || Feature::new(text, 0).version(target);
                version = version.max(*self.features.entry(text).or_insert_with(find));
            };
            for statement in self.module.items[position].statements() {
                let (opcode, operands) = statement.parts();
                match opcode.as_bytes() {
                    [b'.', ..] => operands.split(' ').for_each(&mut note),
                    // Only these read special registers, whose names end in no number.
                    [b'm', b'o', b'v', ..] | [b'c', b'v', b't', ..]
                        if !operands.ends_with(|last: char| last.is_ascii_digit()) =>
                    {
                        words(operands).for_each(&mut note)
                    }
                    _ => {}
                }
                note(opcode);
            }
            version
        })
    }
}
