//! What can be known of any kernel with no GPU. These are counts, not speeds.
//!
//! A [`Kernel`] has the registers, spills, occupancy and loops of the machine code, and needs
//! NVIDIA's `ptxas` and `nvdisasm` on the `PATH`. A [`Profile`] has the bank conflicts and wasted
//! sectors of launches on the emulator, at their source lines, and needs no tool. Both print as text.
//!
//! ```no_run
//! use tilewright::report::{Kernel, Options};
//!
//! let ptx = std::fs::read_to_string("softmax.ptx")?;
//! for kernel in Kernel::of_ptx(&ptx, &Options::default())? {
//!     println!("{kernel}");
//!     assert_eq!(kernel.spill_bytes, 0);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod kernel;
mod profile;
mod text;

use std::fmt;

pub use kernel::{Kernel, Options};
pub use profile::{Line, Profile};
pub use tilewright_sass as sass;

use crate::{Ptx, Stream};

/// Why there is no report.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The CUDA tools are missing, or the PTX is refused.
    #[error(transparent)]
    Assembler(#[from] sass::Error),
    /// The stream has no launch to report on.
    #[error(
        "no kernel has run on this stream since its reports were last taken, or it is a GPU's: \
         only `Device::emulator()` profiles launches"
    )]
    NoLaunch,
    /// A kernel of this name ran, and its PTX was not given.
    #[error("the kernel `{0}` was launched, but is not among the kernels given")]
    UnknownKernel(String),
    /// No block can have this many threads.
    #[error("a block has 1 to 1024 threads, not {0}")]
    Threads(usize),
}

/// As `Display`, since this is what `main` and a failed test print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Asserts that the launches on an emulator's stream had no bank conflict, and that their kernels,
/// which are among `kernels`, spill no register. It [takes](Profile::take) the stream's reports.
///
/// ```no_run
/// # fn test(stream: &tilewright::Stream) {
/// # static KERNELS: &[tilewright::Ptx] = &[];
/// tilewright::report::assert_no_spill_or_conflict(KERNELS, &stream);
/// # }
/// ```
///
/// # Panics
/// With the lines that conflict or the kernels that spill; and on any [`Error`], so that it never
/// passes for want of a launch or of `ptxas`.
#[track_caller]
pub fn assert_no_spill_or_conflict(kernels: &[Ptx], stream: &Stream) {
    let profile = Profile::take(stream).expect("cannot profile");
    assert!(profile.bank_conflicts().is_empty(), "{profile}");
    let kernels = Kernel::of_launches(kernels, &profile).expect("cannot look for spills");
    let spilling = kernels.iter().filter(|kernel| kernel.spill_bytes > 0);
    let text = String::from_iter(spilling.map(|kernel| format!("\n{kernel}")));
    assert!(text.is_empty(), "registers spill:{text}");
}
