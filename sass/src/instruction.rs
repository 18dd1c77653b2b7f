//! One instruction, and what kind it is.

use std::collections::{BTreeMap, HashMap};

/// The stall count is bits 105 to 108 of an instruction's 128.
const STALL_SHIFT: u32 = 105 - 64;
const STALL_MASK: u64 = 0xF;

/// One instruction.
#[derive(Debug)]
pub struct Instruction {
    text: String,
    opcode: String,
    stall: usize,
    /// The instructions that may run after it.
    pub(crate) successors: Vec<usize>,
}

/// The operands of a `wgmma`, as far as they set its cost.
pub(crate) struct Wgmma<'a> {
    /// The N of its shape, 64 × N × K.
    pub(crate) width: usize,
    /// The first register of its accumulators.
    pub(crate) accumulators: &'a str,
    pub(crate) has_a_in_shared_memory: bool,
}

impl Instruction {
    /// `labels` gives the index of the instruction that each stands before.
    pub(crate) fn decode(
        index: usize,
        text: &str,
        upper_half: u64,
        labels: &HashMap<&str, usize>,
    ) -> Self {
        let is_guarded = text.starts_with('@');
        let opcode = text.split_whitespace().nth(is_guarded.into());
        let opcode = opcode.unwrap_or_default();
        let targets = text
            .split(['(', ')', ',', ' ', '"'])
            .filter_map(|word| labels.get(word).copied());
        let (mut successors, goes_on) = match name(opcode) {
            // Only a warp that has diverged takes it.
            "BRA" if opcode.contains(".DIV") => (Vec::new(), true),
            // A second operand is a condition.
            "BRA" => (targets.collect(), text.contains(',')),
            "BRX" | "BRXU" => (targets.collect(), false),
            "EXIT" | "RET" | "BPT" => (Vec::new(), false),
            _ => (Vec::new(), true),
        };
        successors.extend((goes_on || is_guarded).then_some(index + 1));
        Self {
            text: text.to_owned(),
            opcode: opcode.to_owned(),
            stall: (upper_half >> STALL_SHIFT & STALL_MASK) as usize,
            successors,
        }
    }

    /// All of it, such as `@P0 LDG.E.128 R4, desc[UR4][R2.64]`.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its name with its modifiers, such as `LDG.E.128`.
    pub fn opcode(&self) -> &str {
        &self.opcode
    }

    /// Its name without modifiers, such as `LDG`.
    pub fn name(&self) -> &str {
        name(&self.opcode)
    }

    /// The least cycles that pass before its warp issues another instruction.
    pub fn stall(&self) -> usize {
        self.stall
    }

    /// Whether it must find out at run time which memory its address is in.
    pub fn is_generic_access(&self) -> bool {
        matches!(self.name(), "LD" | "ST" | "ATOM")
    }

    pub(crate) fn has_modifier(&self, modifier: &str) -> bool {
        self.opcode.split('.').skip(1).any(|own| own == modifier)
    }

    pub(crate) fn uses_tensor_cores(&self) -> bool {
        self.name().ends_with("MMA")
    }

    pub(crate) fn is_wgmma(&self) -> bool {
        self.name().ends_with("GMMA")
    }

    /// From a text such as `HGMMA.64x256x16.F32.BF16 R24, gdesc[UR24], R24`.
    pub(crate) fn as_wgmma(&self) -> Option<Wgmma<'_>> {
        let shape = self.opcode.split('.').find(|part| part.starts_with("64x"));
        let width = shape.filter(|_| self.is_wgmma())?.split('x').nth(1)?;
        let mut operands = self.text.split_once(&self.opcode)?.1.split(',');
        Some(Wgmma {
            width: width.parse().ok()?,
            accumulators: operands.next()?.trim(),
            has_a_in_shared_memory: operands.next()?.trim().starts_with("gdesc"),
        })
    }

    pub(crate) fn is_multiply_add(&self) -> bool {
        matches!(self.name(), "FFMA" | "DFMA")
    }

    pub(crate) fn initialises_a_barrier(&self) -> bool {
        self.opcode.starts_with("SYNCS.EXCH")
    }

    /// Whether it arrives on an mbarrier.
    pub(crate) fn is_arrival(&self) -> bool {
        self.opcode.starts_with("SYNCS.ARRIVE")
    }

    /// Whether it tests an mbarrier.
    pub(crate) fn is_wait(&self) -> bool {
        self.opcode.starts_with("SYNCS.PHASECHK")
    }

    pub(crate) fn is_bulk_load(&self) -> bool {
        self.name() == "UTMALDG" || self.opcode.starts_with("UBLKCP.S.G")
    }

    pub(crate) fn loads_global_memory(&self) -> bool {
        matches!(self.name(), "LDG" | "LDGSTS") || self.is_bulk_load()
    }
}

pub(crate) fn count_by_name(instructions: &[&Instruction]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for instruction in instructions {
        *counts.entry(instruction.name().to_owned()).or_default() += 1;
    }
    counts
}

fn name(opcode: &str) -> &str {
    opcode.split_once('.').map_or(opcode, |(name, _)| name)
}
