//! The shape of a launch, and the limits on it.

use tilewright_isa::{
    BLOCK_EXTENTS, BLOCK_THREADS, DEFAULT_SHARED_BYTES, GRID_EXTENTS, Gpu, QUARTERS, REGISTERS,
    Target, cluster_blocks, is_hopper_or_later,
};

use crate::Entry;
use crate::program::{Op, Program};

/// What to launch: an entry, its grid and its arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    pub(crate) entry: String,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    cluster: Option<[u32; 3]>,
    pub(crate) shared_bytes: u32,
    pub(crate) parameters: Vec<u8>,
    pub(crate) starts_early: bool,
    pub(crate) stack_bytes: Option<u64>,
}

/// The registers of one lane in a quarter of a multiprocessor.
const QUARTER_REGISTERS: u64 = (REGISTERS / QUARTERS / 32) as u64;
const MAX_PARAMETER_BYTES: usize = 32764;

/// The GPU that a module of this target is run as.
pub(crate) fn gpu_for(target: &str) -> &'static Gpu {
    match target.parse().map(Target::capability) {
        Ok(capability) if !is_hopper_or_later(capability) => &Gpu::A100,
        _ => &Gpu::H100,
    }
}

/// The most clusters that are resident at once. `shared_bytes` includes the system's part.
pub(crate) fn resident_clusters(
    Gpu { groups, limits, .. }: &Gpu,
    blocks: u64,
    threads: u64,
    shared_bytes: u32,
    registers: Option<u32>,
) -> u64 {
    let by_registers = registers.map_or(u64::MAX, |count| {
        QUARTER_REGISTERS / u64::from(count) * QUARTERS as u64
    });
    let per_processor = (by_registers.min(limits.warps as u64) / threads.div_ceil(32))
        .min(limits.shared_bytes as u64 / u64::from(shared_bytes))
        .clamp(1, limits.blocks as u64);
    (groups.iter())
        .map(|&group| u64::from(group) * per_processor / blocks)
        .sum()
}

/// The registers that each thread starts with, where `setmaxnreg` makes `ptxas` fix them: as many
/// as the entry allows, up to the most that it ever asks for.
pub(crate) fn registers_at_launch(program: &Program, entry: &Entry) -> Option<u32> {
    let requests = program
        .code
        .iter()
        .filter_map(|instruction| match instruction.op {
            Op::SetRegisters { count, .. } if instruction.function == entry.function => Some(count),
            _ => None,
        });
    let bounds = entry
        .required_block
        .or(entry.max_block)
        .zip(entry.min_blocks_per_processor);
    let by_bounds = bounds.map(|(block, blocks)| {
        let warps = volume(block).div_ceil(32).saturating_mul(blocks.into());
        (QUARTER_REGISTERS / warps.div_ceil(4).max(1) / 8 * 8) as u32
    });
    let allowed = by_bounds.into_iter().chain(entry.max_registers).min()?;
    Some(allowed.min(requests.max()?).max(1).next_multiple_of(8))
}

pub(crate) fn volume(extents: [u32; 3]) -> u64 {
    extents
        .into_iter()
        .map(u64::from)
        .fold(1, u64::saturating_mul)
}

impl Launch {
    /// A launch of `grid` blocks of `block` threads, with no parameters or dynamic shared memory.
    pub fn new(entry: impl Into<String>, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            entry: entry.into(),
            grid,
            block,
            cluster: None,
            shared_bytes: 0,
            parameters: Vec::new(),
            starts_early: false,
            stack_bytes: None,
        }
    }

    /// Sets the blocks of a cluster. The default is what the entry requires, or one.
    #[must_use]
    pub fn cluster(self, cluster: [u32; 3]) -> Self {
        Self {
            cluster: Some(cluster),
            ..self
        }
    }

    /// Sets the bytes of dynamic shared memory.
    #[must_use]
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self {
            shared_bytes,
            ..self
        }
    }

    /// Limits each thread's stack, as the driver does where it cannot tell a kernel's need: see
    /// [`Module::stack_to_reserve`](crate::Module::stack_to_reserve). A call past it is a fault.
    #[must_use]
    pub fn stack_bytes(self, bytes: u64) -> Self {
        Self {
            stack_bytes: Some(bytes),
            ..self
        }
    }

    /// Sets the bytes of all the parameters, each at its [`offset`](crate::Parameter::offset).
    #[must_use]
    pub fn parameters(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            parameters: bytes.into(),
            ..self
        }
    }

    /// Makes it a programmatic dependent launch, which on a GPU may start before the previous
    /// kernel has ended. A use of global memory that no `griddepcontrol.wait` precedes is then a fault.
    #[must_use]
    pub fn start_early(self) -> Self {
        Self {
            starts_early: true,
            ..self
        }
    }

    /// Checks what the driver checks, and returns the shape of a cluster.
    pub(crate) fn validate(
        &self,
        entry: &Entry,
        Gpu {
            name: gpu, limits, ..
        }: &Gpu,
        static_shared: u64,
    ) -> Result<[u32; 3], String> {
        let Self {
            grid,
            block,
            shared_bytes,
            ..
        } = *self;
        let cluster = self.cluster.or(entry.required_cluster).unwrap_or([1; 3]);
        let within = |extents: [u32; 3], max: [u32; 3]| {
            (0..3).all(|axis| (1..=max[axis]).contains(&extents[axis]))
        };
        let (threads, declared) = (volume(block), entry.parameter_bytes());
        let max_cluster = cluster_blocks(limits.capability) as u64;
        let max_shared = limits.block_shared_bytes() as u64;
        Err(if !within(grid, GRID_EXTENTS) {
            format!("the grid {grid:?} must be from [1, 1, 1] to {GRID_EXTENTS:?}")
        } else if !within(block, BLOCK_EXTENTS) || threads > BLOCK_THREADS as u64 {
            format!(
                "the block {block:?} must be within {BLOCK_EXTENTS:?} and have from 1 to {BLOCK_THREADS} threads"
            )
        } else if let Some(max) = entry.max_block.filter(|&max| threads > volume(max)) {
            format!("the block {block:?} has more threads than its `.maxntid` {max:?}")
        } else if let Some(required) = entry.required_block.filter(|&required| block != required) {
            format!("the block {block:?} is not its `.reqntid` {required:?}")
        } else if let Some(required) = entry
            .required_cluster
            .filter(|&required| cluster != required)
        {
            format!("the cluster {cluster:?} is not its `.reqnctapercluster` {required:?}")
        } else if !(1..=max_cluster).contains(&volume(cluster)) {
            format!("the cluster {cluster:?} must have from 1 to {max_cluster} blocks on an {gpu}")
        } else if let Some(max) = entry
            .max_cluster_blocks
            .filter(|&max| volume(cluster) > max.into())
        {
            format!("the cluster {cluster:?} has more blocks than its `.maxclusterrank` {max}")
        } else if (0..3).any(|axis| grid[axis] % cluster[axis] != 0) {
            format!("the grid {grid:?} is not a multiple of the cluster {cluster:?}")
        } else if static_shared > DEFAULT_SHARED_BYTES as u64 {
            format!(
                "it has {static_shared} bytes of static shared memory, and the limit is {DEFAULT_SHARED_BYTES}"
            )
        } else if static_shared + u64::from(shared_bytes) > max_shared {
            format!(
                "{shared_bytes} bytes of dynamic and {static_shared} of static shared memory are more than an {gpu}'s {max_shared}"
            )
        } else if declared > MAX_PARAMETER_BYTES {
            format!(
                "it takes {declared} bytes of parameters, and the limit is {MAX_PARAMETER_BYTES}"
            )
        } else if self.parameters.len() != declared {
            format!(
                "it takes {declared} bytes of parameters, and {} were given",
                self.parameters.len()
            )
        } else {
            return Ok(cluster);
        })
    }
}
