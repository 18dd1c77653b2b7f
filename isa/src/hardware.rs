//! The architectures that kernels are compiled for, and the limits of NVIDIA's GPUs.
//!
//! The limits are those of the CUDA programming guide's table of compute capabilities.

/// The most threads in a block.
pub const BLOCK_THREADS: usize = 1024;
/// The largest extents of a block.
pub const BLOCK_EXTENTS: [u32; 3] = [1024, 1024, 64];
/// The largest extents of a grid.
pub const GRID_EXTENTS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The most shared memory that is declared statically, or that a launch gets without opting in.
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;
/// The 32-bit registers of a multiprocessor.
pub const REGISTERS: usize = 65536;
/// Each quarter of a multiprocessor has its own registers, and gives them to whole warps.
pub const QUARTERS: usize = 4;

/// What kernels are compiled for. `tilewright_layout::launch::Arch` names the same, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Architecture {
    /// Ampere. Its PTX also serves every later GPU.
    Sm80,
    /// Hopper with `wgmma`.
    Sm90a,
}

impl Architecture {
    /// All of them, oldest first.
    pub const ALL: [Self; 2] = [Self::Sm80, Self::Sm90a];

    /// The name that PTX uses.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm90a => "sm_90a",
        }
    }

    /// The GPU that stands for it, in compile-time checks and in the emulator.
    pub const fn gpu(self) -> &'static Gpu {
        match self {
            Self::Sm80 => &Gpu::A100,
            Self::Sm90a => &Gpu::H100,
        }
    }

    /// Whether its kernels run on a GPU of this compute capability.
    pub fn runs_on(self, capability: (u32, u32)) -> bool {
        let own = self.gpu().limits.capability;
        capability == own || capability > own && !self.name().ends_with('a')
    }
}

/// One model of GPU.
#[derive(Debug)]
pub struct Gpu {
    /// Such as `H100`.
    pub name: &'static str,
    /// The multiprocessors of each group. A cluster lies within one group.
    pub groups: &'static [u32],
    /// What each multiprocessor holds.
    pub limits: Limits,
}

impl Gpu {
    /// The A100.
    pub const A100: Self = Self {
        name: "A100",
        groups: &[108],
        limits: Limits::of((8, 0)).unwrap(),
    };
    /// The H100 SXM.
    pub const H100: Self = Self {
        name: "H100",
        groups: &[16, 16, 16, 16, 16, 16, 18, 18],
        limits: Limits::of((9, 0)).unwrap(),
    };

    /// The multiprocessors of all its groups.
    pub fn multiprocessors(&self) -> u32 {
        self.groups.iter().sum()
    }
}

/// What one multiprocessor of a compute capability holds.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Such as `(9, 0)`.
    pub capability: (u32, u32),
    /// The most resident warps.
    pub warps: usize,
    /// The most resident blocks.
    pub blocks: usize,
    /// The shared memory of all those blocks.
    pub shared_bytes: usize,
    /// What the driver keeps of it in each block.
    pub reserved_shared_bytes: usize,
    /// A block gets a multiple of this many bytes.
    pub shared_unit: usize,
}

impl Limits {
    /// Those of a compute capability, if it is known.
    pub const fn of(capability: (u32, u32)) -> Option<Self> {
        let (warps, blocks, shared_kib) = match capability {
            (7, 0 | 2) => (64, 32, 96),
            (7, 5) => (32, 16, 64),
            (8, 0) => (64, 32, 164),
            (8, 6) => (48, 16, 100),
            (8, 7) => (48, 16, 164),
            (8, 9) | (12, 0 | 1) => (48, 24, 100),
            (9, 0) | (10, 0 | 3) => (64, 32, 228),
            _ => return None,
        };
        let (reserved_shared_bytes, shared_unit) = match capability {
            (..8, _) => (0, 256),
            _ => (1024, 128),
        };
        Some(Self {
            capability,
            warps,
            blocks,
            shared_bytes: shared_kib << 10,
            reserved_shared_bytes,
            shared_unit,
        })
    }

    /// The most resident threads.
    pub const fn threads(&self) -> usize {
        32 * self.warps
    }

    /// The most shared memory that one block can use.
    pub const fn block_shared_bytes(&self) -> usize {
        self.shared_bytes - self.reserved_shared_bytes
    }
}

/// Whether a compute capability has clusters, TMA, barriers that count bytes, and early launches.
pub const fn is_hopper_or_later(capability: (u32, u32)) -> bool {
    capability.0 >= 9
}

/// The most blocks in a cluster that every GPU of a compute capability runs.
pub const fn cluster_blocks(capability: (u32, u32)) -> usize {
    if is_hopper_or_later(capability) { 8 } else { 1 }
}
