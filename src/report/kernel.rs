//! What a kernel's machine code says of it.

use std::collections::BTreeSet;

use serde::Serialize;
use tilewright_sass::{Assembled, Gemm, IssueCycles, LoopCost, MainLoop, Occupancy, Threads};

use super::{Error, Profile};
use crate::Ptx;

/// A block of this size fits however many registers a thread has.
const ASSUMED_THREADS: usize = 256;
const MOST_THREADS: usize = 1024;

/// What PTX does not say of its kernels.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// What to assemble for, such as `sm_90a`. The default is the PTX's `.target`.
    pub arch: Option<String>,
    /// The threads in a block, where a kernel's launch bounds allow that many. The default is the
    /// most that they allow, or 256 with no bounds.
    pub threads: Option<usize>,
    /// The shared memory that a launch gives each block, beyond the kernel's own variables.
    pub dynamic_shared_bytes: Option<usize>,
    /// The matrix product that the kernels compute, to count its main loop and its other parts.
    pub gemm: Option<Gemm>,
}

/// The counts from one kernel's machine code.
///
/// It prints as a summary with a line for each loop, and with `{:#}` lists their instructions too.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Kernel {
    /// Its entry's name.
    pub name: String,
    /// What it was assembled for.
    pub arch: String,
    /// In a block.
    pub threads: usize,
    /// Of a block, static and dynamic.
    pub shared_bytes: usize,
    /// For each thread, at entry. `setmaxnreg` then moves them between warpgroups.
    pub registers: usize,
    /// The stack frame of each thread.
    pub stack_bytes: usize,
    /// Spill stores and loads together.
    pub spill_bytes: usize,
    /// The loads, stores and atomics that find out at run time which memory their address is in.
    pub generic_accesses: usize,
    /// Those of `ptxas`, and its remarks on performance, such as that it serialised `wgmma`.
    pub warnings: Vec<String>,
    /// Absent for an architecture whose limits are not known.
    pub occupancy: Option<Occupancy>,
    /// What the occupancy rests on that neither the PTX nor the options said.
    pub assumptions: Vec<String>,
    /// In the whole kernel.
    pub instructions: usize,
    /// The names of the instructions that it has.
    pub uses: BTreeSet<String>,
    /// In the order of their addresses.
    pub loops: Vec<LoopCost>,
    /// With [`Options::gemm`].
    pub main_loop: Option<MainLoop>,
    /// With [`Options::gemm`], for a kernel that uses `wgmma`.
    pub issue_cycles: Option<IssueCycles>,
    /// The wall time that `ptxas` took over the whole module.
    pub ptxas_seconds: f64,
}

impl Kernel {
    /// Assembles every kernel of a module, from any compiler.
    ///
    /// # Errors
    /// If `ptxas` or `nvdisasm` is missing, the module is refused or has no kernel, or an option is
    /// out of range.
    pub fn of_ptx(ptx: &str, options: &Options) -> Result<Vec<Self>, Error> {
        if let Some(threads) = options.threads
            && !(1..=MOST_THREADS).contains(&threads)
        {
            return Err(Error::Threads(threads));
        }
        let module = tilewright_sass::assemble_module(ptx, options.arch.as_deref())?;
        let count = |kernel| Self::count(kernel, options);
        Ok(module.into_iter().map(count).collect())
    }

    /// Assembles each kernel that ran in a profile, with the threads and shared memory that it had.
    ///
    /// # Errors
    /// If `ptxas` or `nvdisasm` is missing, or a kernel that ran is not among `kernels`.
    pub fn of_launches(kernels: &[Ptx], profile: &Profile) -> Result<Vec<Self>, Error> {
        let count = |&(ref name, threads, shared_bytes): &(String, u32, u32)| {
            let ptx = kernels.iter().find(|ptx| ptx.entry() == name);
            let ptx = ptx.ok_or_else(|| Error::UnknownKernel(name.clone()))?;
            let kernel = tilewright_sass::assemble(ptx.for_gpu(), ptx.arch().name())?;
            let dynamic = (shared_bytes as usize).saturating_sub(kernel.static_shared_bytes);
            let options = Options {
                threads: Some(threads as usize),
                dynamic_shared_bytes: Some(dynamic),
                ..Options::default()
            };
            Ok(Self::count(kernel, &options))
        };
        profile.blocks.iter().map(count).collect()
    }

    fn count(kernel: Assembled, options: &Options) -> Self {
        let mut assumptions = Vec::new();
        let threads = match (kernel.threads, options.threads) {
            (Threads::Exactly(threads), _) | (Threads::Unstated, Some(threads)) => threads,
            (Threads::AtMost(most), given) => most.min(given.unwrap_or(MOST_THREADS)),
            (Threads::Unstated, None) => {
                assumptions.push(format!("{ASSUMED_THREADS} threads in a block"));
                ASSUMED_THREADS
            }
        };
        if kernel.has_dynamic_shared && options.dynamic_shared_bytes.is_none() {
            assumptions.push("no dynamic shared memory".to_owned());
        }
        let shared_bytes =
            (kernel.static_shared_bytes).saturating_add(options.dynamic_shared_bytes.unwrap_or(0));
        let code = kernel.code.instructions();
        Self {
            threads,
            shared_bytes,
            registers: kernel.registers,
            stack_bytes: kernel.stack_bytes,
            spill_bytes: kernel.spill_bytes,
            generic_accesses: code.iter().filter(|next| next.is_generic_access()).count(),
            warnings: kernel.warnings,
            occupancy: Occupancy::of(&kernel.arch, threads, kernel.registers, shared_bytes),
            assumptions,
            instructions: code.len(),
            uses: code.iter().map(|next| next.name().to_owned()).collect(),
            loops: kernel.code.loops(),
            main_loop: options.gemm.and_then(|gemm| kernel.code.main_loop(&gemm)),
            issue_cycles: (options.gemm).and_then(|gemm| kernel.code.issue_cycles(&gemm)),
            ptxas_seconds: kernel.ptxas_time.as_secs_f64(),
            name: kernel.name,
            arch: kernel.arch,
        }
    }
}
