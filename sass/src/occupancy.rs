//! How many blocks a multiprocessor holds, by the rules of the CUDA programming guide.

use serde::Serialize;
use tilewright_isa::{Limits, QUARTERS, REGISTERS, Target};

/// The blocks that one multiprocessor holds at once, with all its shared memory in use as such.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// With 0, the kernel cannot be launched.
    pub blocks: usize,
    /// Their warps over the most that it can hold.
    pub share: f64,
    /// `warps`, `registers` or `shared`.
    pub limited_by: &'static str,
}

impl Occupancy {
    /// For an architecture such as `sm_90a`, or nothing if its limits are not known.
    pub fn of(arch: &str, threads: usize, registers: usize, shared_bytes: usize) -> Option<Self> {
        let most = Limits::of(arch.parse::<Target>().ok()?.capability())?;
        let unit = most.shared_unit;
        let units = (shared_bytes.saturating_add(most.reserved_shared_bytes)).div_ceil(unit);
        let warps = threads.div_ceil(32).max(1);
        let registers_of_a_warp = (32 * registers.max(1)).next_multiple_of(256);
        let limits = [
            ((most.warps / warps).min(most.blocks), "warps"),
            (
                REGISTERS / QUARTERS / registers_of_a_warp * QUARTERS / warps,
                "registers",
            ),
            (most.shared_bytes / unit / units.max(1), "shared"),
        ];
        let (blocks, limited_by) = limits.into_iter().min_by_key(|&(blocks, _)| blocks)?;
        Some(Self {
            blocks,
            share: (blocks * warps) as f64 / most.warps as f64,
            limited_by,
        })
    }
}

#[test]
fn each_resource_can_be_the_limit() {
    let limit = |arch, threads, registers, shared_bytes| {
        let found = Occupancy::of(arch, threads, registers, shared_bytes).unwrap();
        (found.blocks, found.limited_by)
    };
    assert_eq!(limit("sm_80", 256, 32, 0), (8, "warps"));
    assert_eq!(limit("sm_80", 256, 128, 0), (2, "registers"));
    assert_eq!(limit("sm_80", 256, 129, 0), (1, "registers"));
    assert_eq!(limit("sm_80", 256, 64, 96 << 10), (1, "shared"));
    assert_eq!(limit("sm_90a", 256, 64, 96 << 10), (2, "shared"));
    assert_eq!(limit("sm_90a", 256, 64, 114 << 10), (1, "shared"));
    assert_eq!(limit("sm_90a", 256, 64, usize::MAX), (0, "shared"));
    assert_eq!(limit("sm_89", 256, 32, 0), (6, "warps"));
    assert_eq!(limit("sm_75", 32, 32, 0), (16, "warps"));
    assert_eq!(limit("sm_75", 32, 32, 32 << 10), (2, "shared"));
    assert_eq!(Occupancy::of("sm_990", 256, 32, 0), None);
}
