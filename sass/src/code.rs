//! Machine code, as `nvdisasm` lists it.

use std::collections::{BTreeSet, HashMap};

use crate::{Gemm, Instruction, IssueCycles, LoopCost, MainLoop};

/// A kernel's instructions.
#[derive(Debug)]
pub struct Code {
    instructions: Vec<Instruction>,
    /// The index at which the kernel starts, and each function that it calls.
    functions: BTreeSet<usize>,
}

impl Code {
    /// Reads what `nvdisasm -hex` prints for one kernel, and passes over all but its labels and
    /// instructions. A listing made without `-hex` has no stall counts, so they read as 0.
    pub fn parse(listing: &str) -> Self {
        let (mut listed, mut labels) = (Vec::<(&str, u64)>::new(), HashMap::new());
        for line in listing.lines().map(str::trim) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, listed.len());
            } else if let Some((comment, rest)) = line.split_once("*/") {
                if let Some((text, _)) = rest.rsplit_once(';') {
                    listed.push((text.trim(), 0));
                } else if let Some(digits) = comment.strip_prefix("/* 0x")
                    && let Some((_, upper_half)) = listed.last_mut()
                {
                    // The upper half of an instruction's encoding has a line to itself.
                    *upper_half = u64::from_str_radix(digits.trim(), 16).unwrap_or(0);
                }
            }
        }
        let decode = |(index, &(text, upper_half))| {
            let mut instruction = Instruction::decode(index, text, upper_half, &labels);
            instruction.successors.retain(|&next| next < listed.len());
            instruction
        };
        let functions = labels.iter().filter(|(label, _)| !label.starts_with('.'));
        Self {
            instructions: listed.iter().enumerate().map(decode).collect(),
            functions: functions.map(|(_, &start)| start).chain([0]).collect(),
        }
    }

    /// In the order of their addresses.
    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    /// What each of its loops issues, in the order of their addresses.
    pub fn loops(&self) -> Vec<LoopCost> {
        let of_function = |&start| LoopCost::all(&self.instructions, start);
        let mut loops = Vec::from_iter(self.functions.iter().flat_map(of_function));
        loops.sort_by_key(|found| found.address);
        loops.dedup_by_key(|found| found.address);
        loops
    }

    /// What a matrix product issues in its loop over K, or nothing if no loop multiplies.
    pub fn main_loop(&self, gemm: &Gemm) -> Option<MainLoop> {
        MainLoop::find(&self.instructions, gemm)
    }

    /// The issue cycles of a matrix product's parts, or nothing unless a loop waits on an
    /// `mbarrier` and runs `wgmma`.
    pub fn issue_cycles(&self, gemm: &Gemm) -> Option<IssueCycles> {
        IssueCycles::count(&self.instructions, gemm)
    }
}

#[cfg(test)]
impl Code {
    /// Labels and instructions, separated by semicolons. `MOV #3` stalls for 3 cycles, and `MOV` for 1.
    pub(crate) fn sketch(lines: &str) -> Self {
        let listed = lines.split(';').map(str::trim).map(|line| {
            let (text, stall) = line.split_once(" #").unwrap_or((line, "1"));
            let upper_half = stall.parse::<u64>().unwrap() << 41;
            match text {
                label if label.ends_with(':') => format!("{label}\n"),
                _ => format!("/*0000*/ {text} ; /* 0x0 */\n/* {upper_half:#018x} */\n"),
            }
        });
        Self::parse(&String::from_iter(listed))
    }
}

#[test]
fn a_listing_gives_stall_counts_and_successors() {
    let code = Code::parse(
        r#"
        .section .text.kernel,"ax",@progbits
kernel:
        /*0000*/        LDC R1, c[0x0][0x28] ;                  /* 0x00000a00ff017b82 */
                                                                /* 0x000ff00000000800 */
        /*0010*/   @!P0 BRA `(.L_x_1) ;                         /* 0x0000000000088947 */
                                                                /* 0x000fea0003800000 */
        /*0020*/        BRXU UR4 -0x30 (*"BRANCH_TARGETS .L_x_0,.L_x_1"*); /* 0xffffffc818907958 */
                                                                /* 0x002fda0003f05070 */
.L_x_0:
        /*0030*/        EXIT ;                                  /* 0x000000000000794d */
                                                                /* 0x000fe20000300000 */
.L_x_1:
        /*0040*/        NOP;
.L_x_2:"#,
    );
    let found = code.instructions().iter();
    assert_eq!(
        Vec::from_iter(found.map(|next| (next.name(), next.stall(), &next.successors[..]))),
        [
            ("LDC", 8, &[1][..]),
            ("BRA", 5, &[4, 2]),
            ("BRXU", 13, &[3, 4]),
            ("EXIT", 1, &[]),
            ("NOP", 0, &[]),
        ]
    );
}
