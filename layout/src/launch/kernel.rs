//! Typed handles of compiled kernels.

use super::Argument;

/// A GPU architecture that kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arch {
    /// Ampere. Its PTX also serves every later GPU.
    Sm80,
    /// Hopper with `wgmma`, which runs on compute capability 9.0 only.
    Sm90a,
}

impl Arch {
    /// The name that PTX uses, such as `sm_90a`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm90a => "sm_90a",
        }
    }
}

impl core::fmt::Display for Arch {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.pad(self.name())
    }
}

/// The handle of one entry point, which `#[kernel]` implements.
pub trait Kernel {
    /// The kernel's parameters as a tuple, without its shared memory.
    type Arguments: Argument;
    /// The entry's name in the PTX.
    const ENTRY: &'static str;
    /// The architecture that it is compiled for.
    const ARCH: Arch;
    /// Threads in a block, all along x.
    const THREADS: u32;
    /// Blocks in a cluster, all along x.
    const CLUSTER: u32;
    /// Bytes of dynamic shared memory that a block takes.
    const SHARED_BYTES: usize;
    /// The name of each argument, for errors.
    #[doc(hidden)]
    const ARGUMENT_NAMES: &'static [&'static str] = &[];
}

/// One compiled entry point, as the builder writes it.
#[derive(Clone, Copy, Debug)]
pub struct Ptx {
    entry: &'static str,
    arch: Arch,
    for_gpu: &'static str,
    for_emulator: &'static str,
}

impl Ptx {
    #[doc(hidden)]
    pub const fn new(
        entry: &'static str,
        arch: Arch,
        for_gpu: &'static str,
        for_emulator: &'static str,
    ) -> Self {
        Self {
            entry,
            arch,
            for_gpu,
            for_emulator,
        }
    }

    /// The entry's name.
    pub const fn entry(&self) -> &'static str {
        self.entry
    }

    /// The architecture that it is compiled for.
    pub const fn arch(&self) -> Arch {
        self.arch
    }

    /// The module as a GPU gets it: a panic is a bare `trap`.
    pub const fn for_gpu(&self) -> &'static str {
        self.for_gpu
    }

    /// The same instructions, with source lines and the code that formats panic messages.
    pub const fn for_emulator(&self) -> &'static str {
        self.for_emulator
    }
}

/// The kernels that this package's build script compiled, as a `&'static [Ptx]`.
///
/// ```ignore
/// static KERNELS: &[Ptx] = tilewright_layout::include_ptx!();
/// ```
#[macro_export]
macro_rules! include_ptx {
    () => {{
        #[allow(unused_imports)]
        use $crate::launch::{Arch, Ptx};
        const KERNELS: &[Ptx] = &::core::include!(::core::concat!(
            ::core::env!("OUT_DIR"),
            "/tilewright-ptx/kernels.rs"
        ));
        KERNELS
    }};
}
